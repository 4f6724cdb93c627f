"""Wishes: changes that the service goes on sending until the store confirms them, or refuses them for good.

This module makes and lists them, and `wish_sender` sends them. The functions that take a store's row need it
locked by `lock_store`.
"""

import time
from collections.abc import Collection, Sequence
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from gateway.client import UNNAMED_LOCKDOWN, content_hash
from gateway.cloud.claims import doors_of
from gateway.cloud.commands import settings
from gateway.cloud.commands.sending import CommandResult, view_stored
from gateway.cloud.database.connection import Database
from gateway.cloud.database.rows import add_row, find_rows, run_built
from gateway.cloud.database.tables import Row, commands, wishes
from gateway.cloud.limits import StoredJson
from gateway.cloud.paging import Name, Page, Paging, matching, page_by_id
from gateway.cloud.problems import not_found
from gateway.cloud.stores.records import door_ids

State = Literal["pending", "stored", "failed", "replaced"]
MODES = ("lockdown", "resume")
# The claim that carries each action's version.
VERSIONS = {"set_schedule": "schedule_version", "configure": "config_version"}
SERVICE, ANOTHER_SENDER = "(service)", "(another sender)"
OWN_LOCKDOWN = "fleet."
# More ids would not fit in a command.
_MOST_ENDS = 300
# The process that took the request sends it first, so that it can answer with the result.
_HEAD_START_S = 1
_ADD = wishes.insert().returning(wishes)
_PENDING = (
    sa.select(wishes.c.id)
    .filter_by(gateway=sa.bindparam("store"), state="pending", action=sa.bindparam("action"))
    .limit(1)
)


class Wish(BaseModel):
    id: int
    gateway: str
    action: str
    door: str | None
    credential: str | None
    content: StoredJson = Field(description="The `hours`, `settings` or `sub` that were asked for")
    version: int | None
    state: State
    reason: str | None
    detail: str | None
    caller: str
    made_here: bool = Field(description="False if the store had it from another sender")
    created_at: float
    changed_at: float
    command_id: str | None = Field(description="The latest command that was sent for it")


class WishWithResult(Wish):
    result: CommandResult | None = Field(description="What became of that command")


class WishQuery(Paging):
    gateway: Name | None = None
    door: Name | None = None
    action: Name | None = None
    state: State | None = None


def add(
    connection: sa.Connection,
    store: Row,
    caller: str,
    action: str,
    door: str | None = None,
    *,
    credential: str | None = None,
    content: dict[str, Any] | None = None,
    ends: list[str] | None = None,
) -> int:
    """Replaces the pending wishes that it overrules, and returns its id."""
    if action == "lockdown" and door is not None:
        _exclude_from_resume(connection, store, door)
    now, theirs = time.time(), None
    if action == "configure" and content:
        before = connection.scalar(
            _newest(store.id, action, ("pending", "stored")).with_only_columns(wishes.c.theirs)
        )
        whole, theirs = settings.merged(content["settings"], before)
        content = {"settings": whole}
    row = {
        "ends": (_known_lockdowns(connection, store) if ends is None else ends)
        if action == "resume"
        else None,
        "theirs": theirs,
        "is_restoring": caller == SERVICE,
        "gateway": store.id,
        "action": action,
        "door": door,
        "credential": credential,
        "content": content or {},
        "version": _next_version(connection, store, action, door) if action in VERSIONS else None,
        "state": "pending",
        "caller": caller,
        "due_at": now if caller == SERVICE else now + _HEAD_START_S,
        "created_at": now,
        "changed_at": now,
    }
    wish = add_row(connection, wishes, row)
    replace_earlier(connection, wish, "pending")
    return int(wish.id)


def add_for_credentials(
    connection: sa.Connection, gateway: str, caller: str, subjects: Sequence[tuple[str, str | None, str]]
) -> Sequence[Row]:
    """Grants and revocations that are due at once, each as its action, door and credential."""
    same: dict[str, Any] = {"gateway": gateway, "content": {}, "state": "pending", "caller": caller}
    same |= {
        "is_restoring": caller == SERVICE,
        **dict.fromkeys(("due_at", "created_at", "changed_at"), time.time()),
    }
    rows = [same | dict(zip(("action", "door", "credential"), each, strict=True)) for each in subjects]
    return connection.execute(_ADD, rows).all() if rows else []


def adopt(
    connection: sa.Connection,
    gateway: str,
    action: str,
    door: str | None,
    content: dict[str, Any],
    **more: Any,
) -> None:
    """Lists what another sender has made."""
    row: dict[str, Any] = {
        "gateway": gateway,
        "action": action,
        "door": door,
        "content": content,
        "state": "stored",
    }
    row |= {
        "caller": ANOTHER_SENDER,
        "made_here": False,
        **dict.fromkeys(("created_at", "changed_at"), time.time()),
    }
    replace_earlier(connection, add_row(connection, wishes, row | more), "stored")


def lockdown_id(wish: Row) -> str:
    """A restored database uses a wish's number again, but not its time."""
    return OWN_LOCKDOWN + content_hash([wish.id, wish.created_at])[:10]


def pending_for(
    connection: sa.Connection, gateway: str, credentials: Collection[str]
) -> set[tuple[str, str | None, str]]:
    found = connection.execute(wishes.select().where(wishes.c.credential.in_(credentials)))
    return {(w.action, w.door, w.credential) for w in found if (w.gateway, w.state) == (gateway, "pending")}


def replace_earlier(connection: sa.Connection, wish: Row, state: State) -> None:
    """Marks the wishes in that state that this one overrules entirely."""
    if wish.credential:
        # With the store among the conditions, SQLite would go through all of that store's wishes.
        found = find_rows(connection, wishes, credential=wish.credential)
        subject = wish.gateway, wish.door, state
        if not (
            earlier := [w.id for w in found if (w.gateway, w.door, w.state) == subject and w.id < wish.id]
        ):
            return
        same: list[sa.ColumnElement[bool]] = [wishes.c.id.in_(earlier)]
    else:
        same = [wishes.c.gateway == wish.gateway, wishes.c.state == state, wishes.c.id < wish.id]
        same.append(wishes.c.action.in_(MODES if wish.action in MODES else [wish.action]))
        if wish.door is not None:
            same.append(wishes.c.door == wish.door)
    overrule(connection, *same)


def overrule(connection: sa.Connection, *which: sa.ColumnElement[bool]) -> None:
    connection.execute(
        wishes.update().where(*which).values(state="replaced", due_at=None, changed_at=time.time())
    )


def is_pending(connection: sa.Connection, gateway: str, action: str, *more: sa.ColumnElement[bool]) -> bool:
    asked = {"store": gateway, "action": action}
    return bool(
        connection.scalar(_PENDING.where(*more), asked) if more else run_built(connection, _PENDING, asked)
    )


def reported_version(status: dict[str, Any] | None, action: str, door: str | None) -> int:
    holder = doors_of(status).get(door, {}) if door else status or {}
    return holder.get(VERSIONS[action]) or 0


async def get(database: Database, wish_id: int) -> WishWithResult:
    def read(connection: sa.Connection) -> WishWithResult:
        if (wish := connection.execute(wishes.select().where(wishes.c.id == wish_id)).first()) is None:
            raise not_found("wish", wish_id)
        command = connection.execute(commands.select().where(commands.c.id == wish.command_id)).first()
        return WishWithResult(**wish._mapping, result=view_stored(command) if command else None)

    return await database.read(read)


async def search(database: Database, query: WishQuery) -> Page[Wish]:
    statement = wishes.select().where(*matching(wishes, query, "gateway", "door", "action", "state"))
    return await page_by_id(database, wishes, statement, query, lambda row: Wish(**row._mapping))


def _newest(gateway: str, action: str, states: Collection[str]) -> sa.Select[*tuple[Any, ...]]:
    some = wishes.select().filter_by(gateway=gateway, action=action).where(wishes.c.state.in_(states))
    return some.order_by(wishes.c.id.desc())


def _known_lockdowns(connection: sa.Connection, store: Row) -> list[str] | None:
    """Our own count even if the store has yet to get them."""
    ours = connection.execute(_newest(store.id, "lockdown", ("pending", "replaced")).limit(20))
    known = {name for name, doors in (store.lockdowns or {}).items() if doors}
    known |= {*map(lockdown_id, ours), *((store.status or {}).get("lockdowns") or ())}
    if store.in_lockdown and not store.has_digest:
        known.add(UNNAMED_LOCKDOWN)
    return sorted(known) if len(known) <= _MOST_ENDS else None


def _next_version(connection: sa.Connection, store: Row, action: str, door: str | None) -> int:
    """Somebody may have set a higher one without this service, which the store's status then shows."""
    ours = connection.scalar(
        sa.select(sa.func.max(wishes.c.version)).filter_by(gateway=store.id, action=action, door=door)
    )
    return max(ours or 0, reported_version(store.status, action, door)) + 1


def _exclude_from_resume(connection: sa.Connection, store: Row, door: str) -> None:
    """A pending `resume` of every door would undo this door's lockdown. Each other door gets its own."""
    pending = wishes.update().filter_by(gateway=store.id, state="pending", action="resume", door=None)
    replaced = pending.values(state="replaced", due_at=None, changed_at=time.time()).returning(wishes)
    for resume in connection.execute(replaced).all():
        for other in door_ids(store):
            if other != door:
                add(
                    connection,
                    store,
                    resume.caller,
                    "resume",
                    other,
                    content=resume.content,
                    ends=resume.ends,
                )
