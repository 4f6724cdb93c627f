"""Taking in an assistant's database: in place, or from elsewhere with `door-gateway fleet import`.

Up to version 2 an assistant had tables of its own for openings, passes and its audit trail. A reader gives
the chat's rows as today's tables have them, and `_merge` adds those that are missing.
"""

import contextlib
import functools
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from gateway.cloud import audit
from gateway.cloud.access import CHAT
from gateway.cloud.bookings.changes import find_forgotten, lock_bookings
from gateway.cloud.commands import wishes
from gateway.cloud.config import Config
from gateway.cloud.database import tables
from gateway.cloud.database.booking_tables import bookings, customers, stores
from gateway.cloud.database.chat_tables import turns
from gateway.cloud.database.connection import make_engine, place_of
from gateway.cloud.database.tables import commands, credentials, events, gateways, imported, insert
from gateway.cloud.signing_key import SigningKey
from gateway.cloud.stores.holdings import check_soon
from gateway.cloud.stores.records import lock_store, save
from gateway.errors import UserError

Values = dict[str, Any]
Rows = Iterator[tuple[sa.Table, Values]]
_OLD_TABLES = ("bookings", "stores", "customers", "turns", "openings", "passes", "audit")
_JSON_COLUMNS = ("doors", "memory", "claims")


@contextlib.contextmanager
def converting_in_place(connection: sa.Connection, config: Config) -> Iterator[None]:
    """Goes around the migrations, which then find an empty database."""
    if not _is_old(connection):
        yield
        return
    present = [name for name in _OLD_TABLES if sa.inspect(connection).has_table(name)]
    for name in present:
        # A renamed table would keep its indexes, whose names the migrations use again.
        connection.exec_driver_sql(f"CREATE TABLE old_{name} AS SELECT * FROM {name}")
        connection.exec_driver_sql(f"DROP TABLE {name}")
    yield
    key = SigningKey(config)
    _merge(connection, key, _read_old(connection, key, "old_"))
    for name in (*(f"old_{name}" for name in present), "alembic_version"):
        connection.exec_driver_sql(f"DROP TABLE {name}")


def import_database(connection: sa.Connection, config: Config, url: str, caller: str) -> Counter[str]:
    """Returns how many rows each table gained. It only reads the database at `url`. Raises UserError."""
    (engine, place), key = _reading(url), SigningKey(config)
    try:
        with engine.begin() as source:
            if _is_old(source):
                rows = _read_old(source, key)
            elif not sa.inspect(source).has_table(imported.name):
                raise UserError(f"{place}: this is not an assistant's database")
            elif _instance(source) == _instance(connection):
                raise UserError(f"{place}: this is the service's own database, or a copy of it")
            else:
                rows = _read_converted(source)
            added = _merge(connection, key, rows)
    except DBAPIError as error:
        raise UserError(f"{place}: cannot be imported, and nothing was changed: {error.orig}") from None
    finally:
        engine.dispose()
    audit.record(connection, caller, "import", **added)
    return added


def _reading(url: str) -> tuple[sa.Engine, str]:
    if not url.startswith("sqlite:///"):
        engine = make_engine(url)
        options = {"isolation_level": "REPEATABLE READ", "postgresql_readonly": True}
        return engine.execution_options(**options), place_of(engine)
    path = Path(url.removeprefix("sqlite:///"))
    read_only = f"{path.absolute().as_uri()}?mode=ro"
    return sa.create_engine("sqlite://", creator=lambda: sqlite3.connect(read_only, uri=True)), str(path)


def _is_old(connection: sa.Connection) -> bool:
    names = set(sa.inspect(connection).get_table_names())
    return names >= {"alembic_version", "turns", "openings"} and "fleet_version" not in names


def _instance(connection: sa.Connection) -> object:
    return connection.scalar(sa.select(tables.service.c.instance))


def _read_old(source: sa.Connection, key: SigningKey, prefix: str = "") -> Rows:
    def read(name: str, order: str) -> Iterable[Values]:
        if not sa.inspect(source).has_table(prefix + name):  # Version 1 has no passes.
            return ()
        names = [each["name"] for each in sa.inspect(source).get_columns(prefix + name)]
        columns = [sa.column(each, sa.JSON if each in _JSON_COLUMNS else None) for each in names]
        return map(
            dict, source.execute(sa.table(prefix + name, *columns).select().order_by(order)).mappings()
        )

    places, made = {row["id"]: row for row in read("stores", "id")}, {"created_at": time.time()}
    yield from ((stores, row) for row in places.values())
    yield from ((customers, row | made) for row in read("customers", "id"))
    for row in read("bookings", "id"):
        place, named = places[row["store"]], row.get("doors")
        row |= {"doors": [each["id"] for each in named or ()] or [place["door"]], "named_doors": named}
        yield bookings, row | made | {"gateway": place["gateway"], "until": row["ends_at"], "state": "stored"}
    yield from ((turns, row) for row in read("turns", "position"))
    for row in read("openings", "at"):
        final = (row["claims"] or {}).get("seq") is not None
        row |= {"id": row.pop("command_id"), "action": "open", "arguments": {}, "created_at": row.pop("at")}
        row |= {"request_key": CHAT.request_key(row.pop("request"))}
        row |= {"outcome": (row["claims"] or {}).get("outcome", "unknown")}
        yield commands, row | {"settle_at": None if final else row["expires_at"]}
    for row in read("passes", "valid_until"):
        token, state, at = row.pop("token"), row.pop("state"), min(row["valid_until"], time.time())
        row |= {"kind": "pass", "request_key": CHAT.request_key(row.pop("command_id"))}
        row |= {"state": "stored", "secret": key.encrypt(token)} if state == "issued" else {"state": state}
        yield (
            credentials,
            row | {"key_id": key.id, "created_at": at, "changed_at": at, "issued_by": CHAT.name},
        )
    for row in read("audit", "id"):
        details = {"detail": row.pop("detail"), "ms": row.pop("ms")}
        yield tables.audit, row | {"caller": CHAT.name, "action": row.pop("step"), "details": details}


def _read_converted(source: sa.Connection) -> Rows:
    """An assistant that has run alone since it was upgraded."""
    for table in (stores, customers, bookings, turns, commands, credentials, tables.audit):
        wanted = table.select().order_by(*([turns.c.position] if table is turns else table.primary_key))
        if "customer" in table.c:
            wanted = wanted.where(table.c.customer.is_not(None))
        yield from ((table, dict(row)) for row in source.execute(wanted).mappings())


def _merge(connection: sa.Connection, key: SigningKey, rows: Rows) -> Counter[str]:
    lock_bookings(connection)
    added: Counter[str] = Counter()
    is_erased = functools.cache(lambda name: name and find_forgotten(connection, key, "customer", name))
    for table, given in rows:
        if is_erased(given.get("id" if table is customers else "customer")):
            continue
        serial = table in (credentials, tables.audit)
        row = {
            name: value for name, value in given.items() if name in table.c and not (serial and name == "id")
        }
        if _is_missing(connection, table, row):
            _add(connection, table, row)
            added[table.name] += 1
    return added


def _is_missing(connection: sa.Connection, table: sa.Table, row: Values) -> bool:
    names = {credentials: ["credential"], tables.audit: ["command_id", "at", "action"]}.get(table)
    key = {name: row[name] for name in names or table.primary_key.columns.keys()}
    present = connection.execute(table.select().filter_by(**key)).mappings().first()
    if table in (stores, customers, bookings):
        # What was imported before may have been changed or cancelled here since.
        noting = insert(connection, imported).values(kind=table.name, id=row["id"]).on_conflict_do_nothing()
        if not connection.scalar(noting.returning(imported.c.id)):
            return False
        if present and any(present[name] != value for name, value in row.items() if name != "created_at"):
            raise UserError(f"{table.name}: {row['id']!r} differs in the two databases; nothing was imported")
    return present is None


def _add(connection: sa.Connection, table: sa.Table, row: Values) -> None:
    if table is turns:
        last = sa.select(sa.func.max(turns.c.position)).filter_by(customer=row["customer"])
        row["position"] = max(row["position"], (connection.scalar(last) or 0) + 1)
    if table is credentials and not connection.scalar(sa.select(gateways.c.id).filter_by(id=row["gateway"])):
        save(connection, CHAT.name, {"gateway": row["gateway"], "doors": [row["door"]], "keys": []})
    # Two openings of one request can only be the first that each database saw from an MCP host.
    if table is commands and connection.scalar(
        sa.select(commands.c.id).filter_by(request_key=row["request_key"])
    ):
        row["request_key"] = None
    for name, words in (
        (("phone", "number"), ("wechat_openid", "wechat_openid")) if table is customers else ()
    ):
        if row.get(name) and connection.scalar(sa.select(customers.c.id).filter_by(**{name: row[name]})):
            raise UserError(f"customers: another one has the {words} of {row['id']!r}; nothing was imported")
    connection.execute(table.insert(), row)
    if table in (commands, credentials):  # The fleet may have its records already.
        its = (
            events.c.command_id == row["id"]
            if table is commands
            else events.c.credential == row["credential"]
        )
        connection.execute(
            events.update().where(its).values(customer=row["customer"], booking=row.get("booking"))
        )
    if table is credentials and row["kind"] != "pass":  # The store may not have it yet.
        check_soon(connection, row["gateway"], check_all=True)
    if table is credentials and row["state"] == "revoking":
        store = lock_store(connection, row["gateway"])
        wishes.add(connection, store, CHAT.name, "revoke", row["door"], credential=row["credential"])
