"""Putting and ending a booking, in the caller's transaction. A Problem comes before any write."""

import secrets
import time
from collections.abc import Iterable
from typing import Any, Literal

import sqlalchemy as sa

from gateway.cloud import audit
from gateway.cloud.bookings import codes
from gateway.cloud.bookings.models import NO_END, BookingRequest
from gateway.cloud.database.booking_tables import bookings, customers, forgotten
from gateway.cloud.database.rows import add_if_new, add_row, find_row
from gateway.cloud.database.tables import Row, gateways, insert
from gateway.cloud.problems import Problem, invalid
from gateway.cloud.signing_key import SigningKey
from gateway.cloud.stores.records import door_ids

_LOCK = sa.select(sa.func.pg_advisory_xact_lock(0x626F6F6B))
_STORES = (
    gateways.select()
    .where(gateways.c.id.in_(sa.bindparam("ids", expanding=True)))
    .order_by(gateways.c.id)
    .with_for_update(key_share=True)
)
_FORGOTTEN = forgotten.select().where(forgotten.c.digest.in_(sa.bindparam("digests", expanding=True)))


def lock_bookings(connection: sa.Connection) -> None:
    """Changes to customers and bookings take turns, as they do anyway on SQLite. Take this before a store."""
    if connection.dialect.name == "postgresql":
        connection.execute(_LOCK)


def lock_stores(connection: sa.Connection, ids: Iterable[str]) -> dict[str, Row]:
    """Those that exist."""
    return {row.id: row for row in connection.execute(_STORES, {"ids": list(ids)})}


def find_booking(connection: sa.Connection, booking_id: str) -> Row | None:
    return find_row(connection, bookings, id=booking_id)


def put_booking(
    connection: sa.Connection, key: SigningKey, caller: str, booking_id: str, wanted: BookingRequest
) -> Literal["created", "changed", "unchanged"]:
    lock_bookings(connection)
    old = find_booking(connection, booking_id)
    if old and old.store:
        raise Problem(409, "built_in_seat", f"{booking_id!r} is a seat that the chat manages; use another id")
    last = old or find_forgotten(connection, key, "booking", booking_id)
    refuse_if_stale(wanted.version, last, has_ended=not old or old.cancelled_at is not None)
    store = _store_of(wanted, lock_stores(connection, {wanted.gateway, (old or wanted).gateway}))
    found = codes.plan(connection, key, store, booking_id, wanted)
    row: dict[str, Any] = wanted.model_dump(exclude={"pin", "card"})
    row |= {"until": wanted.ends_at or NO_END, "cancelled_at": None}
    row |= {"codes": len(found.new) + sum(each.kind != "pass" for each in found.kept)}
    if last and wanted.version is None:
        row["version"] = last.version
    if old and not found.new and not found.ended and all(old._mapping[name] == row[name] for name in row):
        return "unchanged"
    row["state"] = None
    if not old or old.customer != wanted.customer or old.cancelled_at is not None:
        row |= {"sub": secrets.token_hex(10), "issued_by": caller, "created_at": time.time()}
        person = {"id": wanted.customer, "created_at": time.time()}
        add_if_new(connection, customers, person)
    if old:
        booking = connection.execute(bookings.update().filter_by(id=old.id).returning(bookings), row).one()
    else:
        booking = add_row(connection, bookings, row | {"id": booking_id})
    codes.carry_out(connection, key, store, caller, booking, found)
    terms = {name: row[name] for name in ("customer", "doors", "starts_at", "ends_at", "version")}
    audit.record(connection, caller, "put_booking", store.id, booking=booking_id, **terms)
    return "changed" if old else "created"


def end_booking(connection: sa.Connection, caller: str, booking: Row) -> None:
    """Needs `lock_bookings`. A repeat sends again a revocation that the store has refused."""
    lock_stores(connection, {row.gateway for row in codes.of_bookings(connection, [booking.id])})
    rows = codes.of_bookings(connection, [booking.id])
    codes.end(connection, caller, [row for row in rows if not row.retired or row.reason])
    if booking.cancelled_at is None:
        now = time.time()
        ended = {"cancelled_at": now, "until": min(now, booking.until), "state": None}
        connection.execute(bookings.update().filter_by(id=booking.id), ended)
        audit.record(
            connection, caller, "end_booking", booking.gateway, booking=booking.id, customer=booking.customer
        )


def refuse_if_stale(version: int | None, last: Row | None, *, has_ended: bool = False) -> None:
    """After its end, the same version is a repeat of the request before, and must not bring it back."""
    if version is not None and last and last.version is not None and version < last.version + has_ended:
        what = "was ended at" if has_ended else "has"
        detail = f"version: the booking {what} version {last.version}; a newer request needs a higher one"
        raise Problem(409, "stale_version", detail)


def forget(
    connection: sa.Connection, key: SigningKey, kind: str, name: str, version: int | None = None
) -> None:
    values = {"at": time.time(), "version": version}
    adding = insert(connection, forgotten).values(digest=key.digests(kind, name)[0], **values)
    connection.execute(adding.on_conflict_do_update(index_elements=["digest"], set_=values))


def find_forgotten(connection: sa.Connection, key: SigningKey, kind: str, name: str) -> Row | None:
    rows = connection.execute(_FORGOTTEN, {"digests": key.digests(kind, name)})
    return max(rows, key=lambda row: row.at, default=None)


def _store_of(wanted: BookingRequest, stores: dict[str, Row]) -> Row:
    if (store := stores.get(wanted.gateway)) is None:
        detail = f"there is no store {wanted.gateway!r}; use an id that GET /v1/gateways lists"
        raise invalid("gateway", detail, "unknown_gateway")
    known = door_ids(store)
    if unknown := [door for door in wanted.doors if door not in known]:
        detail = f"{store.id} has no door {unknown[0]!r}; choose from: {', '.join(known[:20])}"
        raise invalid("doors", detail, "unknown_door")
    return store
