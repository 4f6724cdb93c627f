"""The list of stores: adding, removing and searching, and keeping this process's client up to date."""

import asyncio
import time
from collections.abc import Container
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field

from gateway.client import AsyncClient, Enrolment
from gateway.cloud import audit
from gateway.cloud.claims import doors_of
from gateway.cloud.database.connection import Database
from gateway.cloud.database.rows import run_built
from gateway.cloud.database.tables import Row, conditions, credentials, gateways, insert, joins, service
from gateway.cloud.paging import Page, Paging, PlainText, bad_cursor, page_of
from gateway.cloud.problems import Problem, as_invalid_request, not_found
from gateway.cloud.signing_key import SigningKey

OPENINGS_FAIL = "openings_fail"
_LOAD_AT_ONCE = 200
# A store that only an imported pass has named has no keys, and counts as unknown until its record comes.
_HAS_KEYS = gateways.c.enrolment[("keys", 0)].as_string().is_not(None)
REVISION = sa.select(gateways.c.revision).where(gateways.c.id == sa.bindparam("store"), _HAS_KEYS)
_LOCKED = gateways.select().filter_by(id=sa.bindparam("store")).with_for_update(key_share=True)


class Door(BaseModel):
    """As in the store's status. While the store is offline or unknown, `lock` and `contact` are `unknown`."""

    model_config = ConfigDict(extra="allow")
    lock: str = "unknown"
    contact: str = "unknown"
    mode: str = "unknown"
    alarms: list[str] = []


class Store(BaseModel):
    gateway: str
    name: str | None
    time_zone: str | None
    door_names: dict[str, str]
    online: bool
    stale: bool = Field(description="It has not been heard since the service last reached the broker")
    last_seen: float | None
    version: str | None
    attention: list[str] = Field(
        description="Of `offline`, `not_answering`, `alarm`, `openings_fail`, `differs`, `lockdown`, "
        "`hold_open`, `never_seen`, `upgrade`"
    )
    differs: list[str] = Field(description="What it does not hold as it should, the most urgent first")
    restoring: dict[str, int] | None = Field(
        description="`done` and `total`, while it gets back what it lost"
    )
    not_answering: str | None = Field(description="The cause")
    lost_records: int = Field(description="Results and events that it could no longer give")
    keys_version: int | None
    signing_key: str = Field(description="The `kid` with which the service signs for it")
    alarms: list[str] = Field(description="Active alarms that are not a single door's")
    doors: dict[str, Door]
    features: list[str]
    clock_trusted: bool | None
    config_version: int | None


class StoreQuery(Paging):
    q: PlainText | None = Field(default=None, description="Part of the id or of the name")
    order: Literal["id", "attention"] = "id"
    attention: bool | None = Field(default=None, description="Only those that need attention, or that do not")


_IS_HEARD = gateways.c.last_seen >= sa.select(service.c.listening_since).scalar_subquery()
# The most urgent first.
_ATTENTION = {
    "offline": ~gateways.c.online & gateways.c.last_seen.is_not(None),
    "not_answering": gateways.c.online & gateways.c.not_answering.is_not(None),
    "alarm": gateways.c.has_alarm,
    OPENINGS_FAIL: gateways.c.id.in_(
        sa.select(conditions.c.gateway).where(conditions.c.active, conditions.c.name == OPENINGS_FAIL)
    ),
    "differs": gateways.c.differs_since.is_not(None),
    "lockdown": gateways.c.in_lockdown,
    "hold_open": gateways.c.has_hold,
    "never_seen": gateways.c.last_seen.is_(None),
    "upgrade": gateways.c.online & ~gateways.c.has_digest & _IS_HEARD,
}
_RANK = sa.case(*((test, rank) for rank, test in enumerate(_ATTENTION.values())), else_=len(_ATTENTION))
_VIEW = sa.select(
    gateways,
    _RANK.label("rank"),
    _IS_HEARD.label("is_heard"),
    *(test.label(f"has_{name}_") for name, test in _ATTENTION.items()),
)


def lock_store(connection: sa.Connection, gateway: str) -> Row:
    """The store's row. Until the transaction ends, no other process changes its wishes or credentials."""
    if not (rows := run_built(connection, _LOCKED, {"store": gateway})):
        raise not_found("gateway", gateway)
    return rows[0]


def door_ids(store: Row) -> list[str]:
    """The status may name a door that was added after the enrolment."""
    return list(dict.fromkeys([*store.enrolment["doors"], *doors_of(store.status)]))


def require_door(store: Row, door: str | None) -> None:
    if door is not None and door not in door_ids(store):
        raise not_found("door", door)


def may_still_open() -> sa.ColumnElement[bool]:
    """A condition on `credentials`."""
    return sa.and_(
        credentials.c.state.in_(("pending", "stored", "revoking")),
        credentials.c.valid_until.is_(None) | (credentials.c.valid_until > time.time()),
        credentials.c.uses.is_(None) | (credentials.c.used < credentials.c.uses),
    )


def is_following(connection: sa.Connection) -> bool:
    """Whether a live process hears the broker."""
    return bool(connection.scalar(sa.select(service.c.following & (service.c.lease_until > time.time()))))


def revision_of(connection: sa.Connection, gateway: str) -> int:
    if (revision := connection.scalar(REVISION, {"store": gateway})) is None:
        raise not_found("gateway", gateway)
    return int(revision)


def save(
    connection: sa.Connection, caller: str, record: dict[str, Any], name: str | None = None, **described: Any
) -> bool:
    """Returns whether the store is new.

    `described` may have `time_zone` and `door_names`. A store that is replaced keeps what is not given.
    """
    now, gateway = time.time(), record["gateway"]
    values = {"enrolment": record, "revision": _next_revision(connection)}
    values |= {} if name is None else {"name": name.strip() or None}
    values |= {column: value for column, value in described.items() if value is not None}
    added_at = connection.scalar(
        insert(connection, gateways)
        .values(id=gateway, added_at=now, **values)
        .on_conflict_do_update(index_elements=["id"], set_=values)
        .returning(gateways.c.added_at)
    )
    action = "add_gateway" if added_at == now else "replace_gateway"
    audit.record(connection, caller, action, gateway, keys=[key["kid"] for key in record["keys"]], name=name)
    return bool(added_at == now)


def note_key_ids(connection: sa.Connection, gateway: str, key_ids: list[str]) -> None:
    """The new revision makes every process choose its key for this store again."""
    changes = {"key_ids": key_ids, "revision": _next_revision(connection)}
    connection.execute(gateways.update().filter_by(id=gateway).values(changes))


def note_doors(connection: sa.Connection, gateway: str, doors: dict[str, Any]) -> None:
    """Brings the enrolment record up to date, after a door or a reader was added on site."""
    revision = _next_revision(connection)
    changes = {"enrolment": lock_store(connection, gateway).enrolment | doors, "revision": revision}
    connection.execute(gateways.update().filter_by(id=gateway).values(changes))


class Stores:
    def __init__(
        self, database: Database, client: AsyncClient, key: SigningKey, url: str | None = None
    ) -> None:
        """`url` is the store's own, if there is no broker."""
        self._database, self._client, self._key, self._url = database, client, key, url
        self.enrolments: dict[str, Enrolment] = {}
        self.only: Container[str] | None = None  # If it is set, no other store is reached.
        self._revision = 0
        self._loading = asyncio.Lock()

    async def add(self, caller: str, record: dict[str, Any], name: str | None, **described: Any) -> bool:
        with as_invalid_request():
            checked = Enrolment.from_dict(record).to_dict()
        is_new = await self._database.run(lambda each: save(each, caller, checked, name, **described))
        await self.load_changes()
        return is_new

    async def remove(self, caller: str, gateway: str, *, force: bool = False) -> None:
        """Its events stay until they are too old."""
        live = sa.select(sa.func.count()).where(credentials.c.gateway == gateway, may_still_open())

        def delete(connection: sa.Connection) -> None:
            lock_store(connection, gateway)
            if not force and (count := connection.scalar(live)):
                detail = f"{count} passes, PINs or cards would go on opening its doors"
                raise Problem(409, "has_credentials", f"{detail}; revoke them first, or add ?force=true")
            _next_revision(connection)
            connection.execute(gateways.delete().where(gateways.c.id == gateway))
            connection.execute(conditions.delete().where(conditions.c.gateway == gateway))
            connection.execute(joins.delete().filter_by(gateway=gateway))
            audit.record(connection, caller, "remove_gateway", gateway)

        await self._database.run(delete)
        await self.load_changes()

    async def catch_up_to(self, revision: int) -> None:
        """Another process may have changed this store a moment ago."""
        if revision > self._revision:
            await self.load_changes()

    async def load_keys(self) -> None:
        """`fleet change-key` replaces the key's file while the service runs. Raises UserError."""
        if self._key.load():
            async with self._loading:
                self._revision = 0
            await self.load_changes()

    async def load_changes(self) -> None:
        async with self._loading:
            ((revision,),) = await self._database.select(sa.select(service.c.revision))
            if revision == self._revision:
                return
            changed = (
                sa.select(*gateways.c["enrolment", "revision", "key_ids"])
                .where(_HAS_KEYS)
                .order_by("revision")
            )
            loaded, count = self._revision, 0
            while rows := await self._database.select(
                changed.where(gateways.c.revision > loaded, gateways.c.revision <= revision).limit(
                    _LOAD_AT_ONCE
                )
            ):
                loaded, count = rows[-1].revision, count + len(rows)
                for row in rows:
                    enrolment = Enrolment.from_dict(row.enrolment)
                    if self.only is not None and enrolment.gateway not in self.only:
                        continue
                    signer = self._key.for_store(row.key_ids).signer
                    await self._client.add_gateway(enrolment, url=self._url, signer=signer)
                    self.enrolments[enrolment.gateway] = enrolment
            if count < revision - self._revision:  # A revision that no row has may be a removal.
                present = {row.id for row in await self._database.select(sa.select(gateways.c.id))}
                for gateway in self.enrolments.keys() - present:
                    del self.enrolments[gateway]
                    await self._client.remove_gateway(gateway)
            self._revision = revision

    async def get(self, gateway: str) -> Store:
        rows, stale = await self._select(_VIEW.where(gateways.c.id == gateway))
        if not rows:
            raise not_found("gateway", gateway)
        return _view(rows[0], stale, self._key)

    async def search(self, query: StoreQuery) -> Page[Store]:
        statement = _VIEW
        if words := (query.q or "").strip():
            columns = (gateways.c.id, gateways.c.name)
            statement = statement.where(sa.or_(*(each.icontains(words, autoescape=True) for each in columns)))
        if query.attention is not None:
            calm = _RANK.in_([len(_ATTENTION)])
            statement = statement.where(~calm if query.attention else calm)
        by_rank = query.order == "attention"
        if query.after:
            rank, _, gateway = query.after.partition(":")
            if rank not in map(str, range(len(_ATTENTION) + 1)):
                raise bad_cursor()
            after = (
                sa.tuple_(_RANK, gateways.c.id) > (int(rank), gateway) if by_rank else gateways.c.id > gateway
            )
            statement = statement.where(after)
        ordered = statement.order_by(*(["rank"] if by_rank else []), gateways.c.id)
        rows, stale = await self._select(ordered.limit(query.limit + 1))
        return page_of(
            rows, query.limit, lambda row: _view(row, stale, self._key), lambda row: f"{row.rank}:{row.id}"
        )

    async def _select(self, statement: sa.Executable) -> tuple[list[Row], bool]:
        return await self._database.read(lambda each: (list(each.execute(statement)), not is_following(each)))


def _next_revision(connection: sa.Connection) -> int:
    """It locks the row, so revisions are committed in order, and a process that reads them skips none."""
    raised = service.update().values(revision=service.c.revision + 1).returning(service.c.revision)
    return int(connection.execute(raised).scalar_one())


def _view(row: Row, stale: bool, key: SigningKey) -> Store:
    unheard = row.online and not row.is_heard
    status, reported = row.status or {}, doors_of(row.status)
    names = list(reported) if reported and not status.get("partial") else door_ids(row)
    unread = {} if row.online and not unheard else {"lock": "unknown", "contact": "unknown"}
    return Store(
        gateway=row.id,
        name=row.name,
        time_zone=row.time_zone,
        door_names=row.door_names or {},
        online=row.online,
        stale=stale or unheard,
        last_seen=row.last_seen,
        version=status.get("version"),
        attention=[name for name in _ATTENTION if row._mapping[f"has_{name}_"]],
        differs=row.differs or [],
        restoring=row.restoring,
        not_answering=row.not_answering if row.online else None,
        lost_records=row.lost_records,
        keys_version=status.get("keys_version"),
        signing_key=key.for_store(row.key_ids).kid,
        alarms=status.get("alarms", []),
        doors={name: Door.model_validate(reported.get(name, {}) | unread) for name in names},
        features=status.get("features", []),
        clock_trusted=status.get("clock_trusted"),
        config_version=status.get("config_version"),
    )
