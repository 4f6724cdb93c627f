"""The history: every stored result and event of every store, once."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Sequence
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field

from gateway.client import Event, Result
from gateway.cloud.alerts.alert_state import Conditions
from gateway.cloud.alerts.openings import OPENINGS
from gateway.cloud.alerts.outbox import Outbox
from gateway.cloud.claims import claims_of, text_of, time_of
from gateway.cloud.commands.sending import store_answer
from gateway.cloud.credentials.issuing import count_use
from gateway.cloud.database.connection import Database, lock_names
from gateway.cloud.database.rows import find_row
from gateway.cloud.database.tables import Row, commands, credentials, events, gateways
from gateway.cloud.history.losses import add_once
from gateway.cloud.paging import Id, Name, Page, Paging, PlainText, Time, between, matching, page_by_id
from gateway.cloud.stores.holdings import note_change


class Record(BaseModel):
    """The claims of a result, which has `action`, or of an event, which has `event`."""

    model_config = ConfigDict(extra="allow")
    gateway: str
    epoch: str | None = None
    seq: int | None = None
    event: str | None = None
    action: str | None = None
    door: str | None = None
    command_id: str | None = None
    sub: str | None = None
    outcome: str | None = None
    evidence: str | None = None
    reason: str | None = None
    active: bool | None = None
    customer: str | None = None
    booking: str | None = None


class StoredEvent(Record):
    id: str = Field(description="Give it as `after` to get what was stored later")
    at: float = Field(description="`iat` if the store's clock was trusted, and otherwise when it arrived")
    token: str


class RecordQuery(Paging):
    gateway: Name | None = None
    door: Name | None = None
    name: Name | None = Field(default=None, description="An event's name, or a result's action")
    outcome: Literal["confirmed", "failed", "unknown"] | None = None
    alarm: bool | None = None
    sub: PlainText | None = None
    customer: PlainText | None = None
    booking: PlainText | None = None
    since: Time | None = None
    until: Time | None = None


class EventQuery(RecordQuery):
    command_id: Id | None = None
    credential: Id | None = None
    order: Literal["oldest", "newest"] = Field(
        default="oldest", description="By when the service stored them"
    )


class History:
    def __init__(self, database: Database, outbox: Outbox, conditions: Conditions) -> None:
        self._database, self._outbox, self._conditions = database, outbox, conditions
        self._writing = asyncio.Lock()

    async def write(self, work: Callable[[sa.Connection], Any]) -> Any:
        """Runs a transaction that writes what stores reported. These take turns.

        So events are committed in the order of their ids, and a reader that pages by id skips none.
        And two that change many stores cannot deadlock.
        """
        async with self._writing:
            return await self._database.run(work)

    async def store(self, messages: Sequence[Event | Result]) -> None:
        """Stores those that are new, each with its webhook and its alert."""

        def store(connection: sa.Connection) -> None:
            lock_names(connection, shared=True)
            for message in messages:
                self._store(connection, message)

        await self.write(store)

    def _store(self, connection: sa.Connection, message: Event | Result) -> None:
        claims, token, now = message.claims or {}, message.token or "", time.time()
        at, is_result = time_of(claims, now), isinstance(message, Result)
        row: dict[str, Any] = {
            "gateway": message.gateway,
            # An event without a number is known by its token.
            "epoch": (message.seq and message.epoch) or hashlib.sha256(token.encode()).hexdigest(),
            "seq": message.seq or 0,
            "at": int(at),
            "received_at": now,
            "name": text_of(claims, "action" if is_result else "event") or "",
            "alarm": isinstance(message, Event) and message.active is not None,
            "token": token,
            **{
                name: text_of(claims, name) for name in ("outcome", "door", "command_id", "sub", "credential")
            },
        }
        owner = _owner_of(connection, row)
        row |= {"customer": None, "booking": None} | owner
        if not add_once(connection, self._conditions, row):
            return
        kind = f"result.{row['outcome']}" if is_result else f"event.{row['name']}"
        self._outbox.add_webhook(connection, kind, {**claims, **owner}, at)
        if isinstance(message, Result) and row["door"] == message.door:
            store_answer(connection, message)
        if isinstance(message, Result) and _is_anothers_change(connection, message):
            note_change(connection, message)
        if row["name"] == "presented" and row["credential"] and row["outcome"] != "failed":
            count_use(connection, message.gateway, row["door"], row["credential"])
        if isinstance(message, Event) and row["alarm"]:
            if _is_news(connection, message, at):
                self._conditions.alarm(connection, message, at)
        elif row["name"] in OPENINGS and (row["outcome"] == "confirmed" or _is_news(connection, message, at)):
            self._conditions.opening(connection, message, at)

    async def search(self, query: EventQuery) -> Page[StoredEvent]:
        names = ("gateway", "door", "name", "outcome", "alarm", "command_id", "credential", "sub")
        statement = events.select().where(
            *matching(events, query, *names, "customer", "booking"),
            *between(events.c.at, query.since, query.until),
        )
        newest_first = query.order == "newest"
        return await page_by_id(
            self._database, events, statement, query, view_event, newest_first=newest_first
        )


def _owner_of(connection: sa.Connection, record: dict[str, Any]) -> dict[str, str]:
    """The customer and the booking of its credential or its command."""
    table, column = (credentials, "credential") if record["credential"] else (commands, "id")
    if not (name := record["credential"] or record["command_id"]):
        return {}
    found = find_row(connection, table, **{column: name})
    return owner_in(found) if found and found.gateway == record["gateway"] else {}


def owner_in(row: Row) -> dict[str, Any]:
    return {name: value for name in ("customer", "booking") if (value := getattr(row, name))}


def _is_anothers_change(connection: sa.Connection, result: Result) -> bool:
    if result.action not in ("revoke", "lockdown", "resume") or result.outcome != "confirmed":
        return False
    return not connection.scalar(sa.select(commands.c.id).filter_by(id=result.command_id))


def _is_news(connection: sa.Connection, message: Event | Result, at: float) -> bool:
    """What happened before the store was added alerts nobody, and nor does the journal of a replaced Pi."""
    store = find_row(connection, gateways, id=message.gateway)
    if store is None or at < store.added_at:
        return False
    if store.epoch not in (None, message.epoch):
        return bool(at >= store.last_seen)
    dated = (message.claims or {}).get("clock_trusted") is not False
    return dated or not 0 < (message.seq or 0) <= store.first_seq


def view_event(row: Row) -> StoredEvent:
    claims = claims_of(row.token)
    ours = {
        "id": str(row.id),
        "gateway": row.gateway,
        "at": time_of(claims, row.received_at),
        "token": row.token,
    }
    return StoredEvent(**claims | ours | owner_in(row))
