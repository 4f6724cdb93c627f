"""What happened, in the order of time: the service's attempts to open, and what stores reported.

An attempt is a row of `commands`, so it is there from the moment it is made. The store's result only gives it
an outcome, and is not listed beside it.
"""

import heapq
import re
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import Field

from gateway.cloud.access import CHAT
from gateway.cloud.commands.sending import WAS_SENT, view_stored
from gateway.cloud.database.booking_tables import customers
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row, audit, commands, events, gateways, wishes
from gateway.cloud.history.events import Record, RecordQuery, owner_in, view_event
from gateway.cloud.paging import Page, PlainText, bad_cursor, between, matching

IS_ATTEMPT = commands.c.action.in_(("open", "hold_open"))
NOT_AN_ATTEMPT = ~sa.exists().where(
    IS_ATTEMPT,
    commands.c.id == events.c.command_id,
    commands.c.gateway == events.c.gateway,
    commands.c.action == events.c.name,
)
# The time and the id of the last attempt, and of the last event, that earlier pages had.
_CURSOR = re.compile(r"(?:(\d{1,12}\.\d+)/([\w.:-]+))?,(?:(\d{1,12})/(\d{1,18}))?", re.ASCII)


class Entry(Record):
    """An attempt of this service has the claims of its latest answer, and `sent`."""

    at: float = Field(description="For an attempt, when it was made")
    caller: str | None = Field(default=None, description="Who asked this service for the command")
    sent: bool | None = Field(
        default=None, description="False if the store was away, or the booking forbade it"
    )
    duration_s: float | None = None
    store_name: str | None = None
    door_name: str | None = None
    customer_name: str | None = None


class TimelineQuery(RecordQuery):
    customer: PlainText | None = Field(default=None, description="A customer's id, or a `sub`")
    order: Literal["oldest", "newest"] = "newest"


async def search(database: Database, query: TimelineQuery) -> Page[Entry]:
    if not (cursor := _CURSOR.fullmatch(query.after or ",")):
        raise bad_cursor()
    places, newest_first = cursor[0].split(","), query.order == "newest"

    def some(rows: sa.Select[Any], at: sa.Column[Any], place: tuple[Any, Any] | None) -> sa.Select[Any]:
        key = (at, at.table.c.id)
        rows = rows.where(*matching(at.table, query, "gateway", "door", "outcome", "sub", "booking"))
        rows = rows.where(*between(at, query.since, query.until))
        if place:
            last = sa.tuple_(*(sa.literal(value, each.type) for value, each in zip(place, key, strict=True)))
            rows = rows.where(sa.tuple_(*key) < last if newest_first else sa.tuple_(*key) > last)
        return rows.order_by(*(each.desc() if newest_first else each for each in key)).limit(query.limit + 1)

    tried = some(
        _attempts(query), commands.c.created_at, (float(cursor[1]), cursor[2]) if cursor[1] else None
    )
    told = some(_events(query), events.c.at, (int(cursor[3]), int(cursor[4])) if cursor[3] else None)

    def read(connection: sa.Connection) -> Page[Entry]:
        sources = (
            [(_attempt(row), 0, f"{row.created_at!r}/{row.id}") for row in connection.execute(tried)],
            [(_event(row), 1, f"{row.at}/{row.id}") for row in connection.execute(told)],
        )
        found = list(heapq.merge(*sources, key=lambda each: each[0].at, reverse=newest_first))
        for _, source, place in found[: query.limit]:
            places[source] = place
        entries = [entry for entry, *_ in found[: query.limit]]
        _add_names(connection, entries)
        return Page(items=entries, next=",".join(places) if len(found) > query.limit else None)

    return await database.read(read)


def _attempts(query: TimelineQuery) -> sa.Select[Any]:
    asked = (audit.c.command_id == commands.c.id) & (audit.c.action == commands.c.action)
    caller = sa.select(audit.c.caller).where(asked).limit(1).scalar_subquery()
    rows = sa.select(commands, caller.label("caller"), WAS_SENT.label("sent"))
    rows = rows.where(sa.false() if query.alarm else IS_ATTEMPT)
    if query.name:
        rows = rows.where(commands.c.action == query.name)
    if query.customer:
        rows = rows.where((commands.c.sub == query.customer) | (commands.c.customer == query.customer))
    return rows


def _events(query: TimelineQuery) -> sa.Select[Any]:
    caller = sa.select(wishes.c.caller).where(wishes.c.command_id == events.c.command_id).limit(1)
    rows = sa.select(events, caller.scalar_subquery().label("caller"))
    rows = rows.where(NOT_AN_ATTEMPT, *matching(events, query, "name", "alarm"))
    if query.customer:
        # As a union, each part can use its index. The last is what followed, such as the door's opening.
        ids, other = sa.select((theirs := events.alias()).c.id), commands.alias()
        parts = (
            ids.where(theirs.c.sub == query.customer),
            ids.where(theirs.c.customer == query.customer),
            ids.where(theirs.c.command_id.in_(sa.select(other.c.id).filter_by(sub=query.customer))),
        )
        rows = rows.where(events.c.id.in_(sa.union(*parts)))
    return rows


def _attempt(row: Row) -> Entry:
    ours = {"at": row.created_at, "sent": row.sent, "duration_s": row.arguments.get("duration_s")}
    ours |= {"caller": row.caller or (CHAT.name if row.customer else None), "sub": row.sub, **owner_in(row)}
    return Entry(**view_stored(row).model_dump(exclude={"token"}, exclude_none=True) | ours)


def _event(row: Row) -> Entry:
    claims = view_event(row).model_dump(exclude={"id", "token"}, exclude_unset=True)
    return Entry(**claims | {"caller": row.caller})


def _add_names(connection: sa.Connection, entries: list[Entry]) -> None:
    named = sa.select(*gateways.c["id", "name", "door_names"])
    named = named.where(gateways.c.id.in_({entry.gateway for entry in entries}))
    stores = {row.id: row for row in connection.execute(named)}
    people = customers.select().where(customers.c.id.in_({entry.customer for entry in entries}))
    names = {row.id: row.name for row in connection.execute(people)}
    for entry in entries:
        entry.customer_name = names.get(entry.customer)
        if store := stores.get(entry.gateway):
            entry.store_name, entry.door_name = store.name, (store.door_names or {}).get(entry.door)
