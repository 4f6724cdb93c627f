"""Conversations. The database, not a worker's memory, decides who answers a message."""

import time
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy.exc import IntegrityError

from gateway.assistant.buttons import Button
from gateway.assistant.calls import Call, Offer
from gateway.assistant.text import Language
from gateway.cloud.database.chat_tables import turns
from gateway.cloud.database.connection import Database
from gateway.cloud.database.rows import run_built

LEASE_S = 10
HISTORY_TURNS = 12
HISTORY_S = 30 * 60
_NOTHING_ASKED = {"request": None, "asked_to_open": False, "asked_which_door": False, "asked_offer": False}

_NOW = sa.bindparam("now", type_=sa.Double)
_THEIRS, _THIS = turns.c.customer == sa.bindparam("owner"), turns.c.command_id == sa.bindparam("turn")
_NEWEST = turns.select().where(_THEIRS).order_by(turns.c.position.desc())
_HISTORY = _NEWEST.where(turns.c.at > _NOW - HISTORY_S).limit(HISTORY_TURNS)
_BEFORE_A_TURN = sa.select(
    _NEWEST.with_only_columns(turns.c.position).limit(1).label("position"),
    _NEWEST.with_only_columns(turns.c.leased_until).limit(1).label("last_lease"),
    sa.select(turns.c.leased_until).where(_THIS).label("lease"),
    sa.select(sa.func.count()).where(_THEIRS, turns.c.at > _NOW - 60).label("recent"),
)
_INSERT, _HELD = turns.insert(), turns.update().where(turns.c.leased_until > 0)
_END_LAPSED = _HELD.where(_THEIRS, turns.c.leased_until < _NOW).values(leased_until=0)
_RENEW = _HELD.where(_THIS).values(leased_until=_NOW + LEASE_S).returning(turns.c.position)


class Memory(BaseModel):
    """What a turn leaves for the next one."""

    language: Language
    request: str | None = None  # this turn's id, if it holds a request that caused no command
    door: str | None = None  # the door that the request names
    asked_to_open: bool = False
    asked_which_door: bool = False
    offered: Offer | None = None  # the last one, until it is answered
    asked_offer: bool = False  # the reply ended with it
    unfinished: Call | None = None  # we asked which booking it is for
    tried: bool = False  # this turn tried the door
    may_retry: bool = False  # this turn's opening was not confirmed
    door_pending: bool = False  # the door has come up, and no opening was confirmed since
    buttons: list[Button] = []
    answered_at: float = 0
    dialect: str = ""
    messages: list[dict[str, Any]] = []  # the turn as the model is shown it, after the customer's text


@dataclass(frozen=True)
class PastTurn:
    command_id: str
    at: float
    text: str
    reply: str | None
    memory: Memory | None


class TurnState(Enum):
    STARTED = auto()  # the caller holds the lease, and must answer
    WAIT = auto()  # a worker is busy with this message or the one before
    SEEN = auto()  # answered already, or its worker died
    TOO_MANY = auto()


class Turns:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def begin(self, command_id: str, customer: str, text: str, per_minute: int) -> TurnState:
        def begin(connection: sa.Connection) -> TurnState:
            now = time.time()
            asked = {"owner": customer, "turn": command_id, "now": now}
            (found,) = run_built(connection, _BEFORE_A_TURN, asked)
            if found.last_lease and found.last_lease < now:
                # End the lease of a worker that stopped renewing it. If it wakes, it can send nothing.
                connection.execute(_END_LAPSED, asked)
                (found,) = run_built(connection, _BEFORE_A_TURN, asked)
            if found.lease is not None:
                return TurnState.WAIT if found.lease else TurnState.SEEN
            if found.last_lease:
                return TurnState.WAIT
            if found.recent >= per_minute:
                return TurnState.TOO_MANY
            row = {"command_id": command_id, "customer": customer, "text": text, "at": now}
            row |= {"position": (found.position or 0) + 1, "leased_until": now + LEASE_S}
            run_built(connection, _INSERT, row)
            return TurnState.STARTED

        try:
            return await self._database.run_short(begin)
        except IntegrityError:
            return TurnState.WAIT

    async def renew(self, command_id: str) -> None:
        await self._database.run(lambda connection: renew(connection, command_id))

    async def end_lease(self, command_id: str) -> None:
        """From here on, no command can be sent for this turn."""
        await self._database.change(
            turns.update().where(turns.c.command_id == command_id).values(leased_until=0)
        )

    async def finish(self, command_id: str, reply: str, memory: Memory) -> None:
        done = {"reply": reply, "memory": memory.model_dump(), "leased_until": 0}
        await self._database.change(turns.update().where(turns.c.command_id == command_id).values(done))

    async def get(self, command_id: str) -> PastTurn | None:
        rows = await self._database.select(turns.select().where(turns.c.command_id == command_id))
        return _turn(rows[0]) if rows else None

    async def history(self, customer: str) -> list[PastTurn]:
        """Recent turns, oldest first."""
        rows = await self._database.look_up(_HISTORY, owner=customer, now=time.time())
        return [_turn(row) for row in reversed(rows)]

    async def drop_request(self, customer: str) -> None:
        """A message was refused unread, and may have been a "no"."""
        for turn in (await self.history(customer))[-1:]:
            if (old := turn.memory) and any(getattr(old, name) for name in _NOTHING_ASKED):
                memory = old.model_dump() | _NOTHING_ASKED
                await self._database.change(
                    turns.update().where(turns.c.command_id == turn.command_id).values(memory=memory)
                )


def renew(connection: sa.Connection, command_id: str) -> bool:
    """False once the turn is finished or its lease has ended."""
    return bool(run_built(connection, _RENEW, {"turn": command_id, "now": time.time()}))


def _turn(row: Any) -> PastTurn:
    memory = Memory.model_validate(row.memory) if row.memory else None
    return PastTurn(row.command_id, row.at, row.text, row.reply, memory)
