"""Commands: each is stored before it is sent, and settled later if it has no final answer.

An answer is final only if it has a `seq`, which says that the store has it on disk.
"""

import logging
import time
import uuid
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.exc import DBAPIError

from gateway.client import AsyncClient, Result
from gateway.cloud import audit
from gateway.cloud.access import CHAT, Caller
from gateway.cloud.claims import Claims, claims_of
from gateway.cloud.database.connection import Database
from gateway.cloud.database.rows import run_built
from gateway.cloud.database.tables import Row, commands, gateways, insert
from gateway.cloud.problems import as_invalid_request, key_reused, not_found
from gateway.cloud.stores.holdings import check_soon
from gateway.cloud.stores.presence import Presence
from gateway.cloud.stores.records import REVISION, Stores, revision_of

log = logging.getLogger(__name__)

LIFETIME_S = 10
# Settling withdraws a command that has not arrived, so it must not begin before the expiry.
_SETTLE_AFTER_S = 1
# A store's clock may be this far behind ours, and it would still take the command.
_CLOCK_SKEW_S = 5
_ASK_AGAIN_S, _LONGEST_PAUSE_S = 2, 3600

# A command in this state may still act.
UNSETTLED = commands.c.settle_at.is_not(None) & (
    sa.func.coalesce(commands.c.answered_at, 0) < commands.c.expires_at + _CLOCK_SKEW_S
)
# An attempt for which nothing was sent has a row too, with no lifetime.
WAS_SENT = commands.c.expires_at > commands.c.created_at
_AWAITS_IT = (
    commands.c.id == sa.bindparam("command"),
    commands.c.gateway == sa.bindparam("store"),
    commands.c.action == sa.bindparam("does"),
    commands.c.door.is_not_distinct_from(sa.bindparam("at")),
    commands.c.settle_at.is_not(None),
)
_OUTCOME_SO_FAR = sa.select(commands.c.outcome).where(*_AWAITS_IT)
_ANSWER = commands.update().where(*_AWAITS_IT)


class CommandResult(BaseModel):
    """The claims of the store's signed result. Without an answer, `token` is null and the outcome unknown."""

    model_config = ConfigDict(extra="allow")
    command_id: str
    gateway: str
    action: str
    door: str | None = None
    sub: str | None = None
    outcome: str = Field(description="`confirmed`, `failed` or `unknown`")
    evidence: str | None = None
    reason: str | None = None
    detail: str | None = None
    epoch: str | None = None
    seq: int | None = None
    final: bool = Field(description="The store has stored this outcome, so it never changes")
    token: str | None = Field(description="The signed result, to keep as proof")


def new_command(
    gateway: str, action: str, door: str | None, sub: str | None, **arguments: Any
) -> dict[str, Any]:
    now = time.time()
    return {
        "id": str(uuid.uuid4()),
        "gateway": gateway,
        "action": action,
        "door": door,
        "sub": sub,
        "arguments": arguments,
        "created_at": now,
        "expires_at": round(now + LIFETIME_S, 3),
        "settle_at": now + LIFETIME_S + _SETTLE_AFTER_S,
    }


def store_answer(connection: sa.Connection, result: Result) -> None:
    """Only a final answer replaces one that said `confirmed`, because that release was seen."""
    answer: dict[str, Any] = {"token": result.token, "outcome": result.outcome, "answered_at": time.time()}
    which = {"command": result.command_id, "store": result.gateway, "does": result.action, "at": result.door}
    if result.seq is not None:
        answer["settle_at"] = None
    elif connection.scalar(_OUTCOME_SO_FAR, which) == "confirmed":
        del answer["token"], answer["outcome"]
    run_built(connection, _ANSWER, which | answer)


def note_unanswered(connection: sa.Connection, gateway: str) -> None:
    """The check finds out whether the store is gone, or hears us and does not answer."""
    check_soon(connection, gateway, unanswered_at=sa.func.coalesce(gateways.c.unanswered_at, time.time()))


def answer_of(command: Row) -> Claims | None:
    """The claims of the latest answer, if there was one."""
    return claims_of(command.token) if command.token else command.claims or None


def view_stored(command: Row, detail: str | None = None) -> CommandResult:
    if claims := answer_of(command):
        return _view_answer(command.gateway, claims, command.token)
    described = {name: value for name in ("door", "sub") if (value := getattr(command, name)) is not None}
    return CommandResult(
        command_id=command.id,
        gateway=command.gateway,
        action=command.action,
        outcome="unknown",
        reason="no_answer",
        detail=detail or "the store has not answered; the service goes on asking",
        final=False,
        token=None,
        **described,
    )


def _view_answer(gateway: str, claims: Claims, token: str | None) -> CommandResult:
    return CommandResult.model_validate(
        claims | {"gateway": gateway, "final": "seq" in claims, "token": token}
    )


class Commands:
    def __init__(self, database: Database, client: AsyncClient, stores: Stores, presence: Presence) -> None:
        self._database, self._client, self._stores, self._presence = database, client, stores, presence
        self._insert = (
            insert(database.engine, commands)
            .on_conflict_do_nothing()
            .returning(commands, REVISION.label("revision"))
        )

    async def reserve(
        self, caller: Caller, asked: dict[str, Any], also: Callable[[sa.Connection], None] | None = None
    ) -> Row | None:
        """Stores an `open` or a `hold_open`. None if its id or its request key is taken.

        `also` runs in the same transaction, and undoes it by raising.
        """

        def store(connection: sa.Connection) -> tuple[Row | None, int]:
            command = next(
                iter(run_built(connection, self._insert, asked | {"store": asked["gateway"]})), None
            )
            if command is None or command.revision is None:
                return None, revision_of(connection, asked["gateway"])  # For an unknown store it raises.
            if also:
                also(connection)
            details = {
                "door": command.door,
                "sub": command.sub,
                "command_id": command.id,
                **command.arguments,
            }
            audit.record(connection, caller.name, command.action, command.gateway, **details)
            return command, command.revision

        command, revision = await self._database.run_short(store)
        await self._stores.catch_up_to(revision)
        return command

    async def note_unsent(self, asked: dict[str, Any], reason: str, caller: Caller = CHAT) -> None:
        """Keeps an attempt for which no command was sent, for the timeline and the counts."""
        claims = {name: asked[name] for name in ("action", "door", "sub") if asked[name]}
        claims |= {"command_id": asked["id"], "outcome": "failed", "reason": reason}
        row = asked | {"expires_at": 0, "settle_at": None, "outcome": "failed", "claims": claims}

        def store(connection: sa.Connection) -> None:
            connection.execute(insert(connection, commands).values(row).on_conflict_do_nothing())
            if caller != CHAT:  # The chat notes its own steps.
                details = {"door": row["door"], "command_id": row["id"], "reason": reason}
                audit.record(connection, caller.name, asked["action"], asked["gateway"], **details)

        await self._database.run(store)

    async def send(self, command: Row) -> Result:
        """Sends what `reserve` stored, and stores the answer."""
        send = self._client.open if command.action == "open" else self._client.hold_open
        result = await send(command.gateway, command.door, **_identity(command), **command.arguments)
        await self.keep(result)
        return result

    async def release(
        self,
        caller: Caller,
        key: str,
        asked: dict[str, Any],
        also: Callable[[sa.Connection], None] | None = None,
    ) -> CommandResult:
        """Sends the `open` or `hold_open` that `new_command` has made.

        The same key always gives the same id and expiry. So a retry cannot release twice, and after the
        expiry it only asks what happened.
        """
        asked = asked | {"request_key": caller.request_key(key)}
        if (command := await self.reserve(caller, asked, also)) is None:
            (command,) = await self._database.select(
                commands.select().filter_by(request_key=asked["request_key"])
            )
            if any(
                command._mapping[n] != asked[n] for n in ("gateway", "action", "door", "sub", "arguments")
            ):
                raise key_reused()
            if command.settle_at is None:
                return view_stored(command)
        if (result := await self.send(command)).token:
            return _view_answer(command.gateway, claims_of(result.token), result.token)
        return view_stored(command, result.detail)

    async def keep(self, result: Result) -> None:
        """A failing database must not hide an outcome from the caller. Settling stores it later."""
        if result.token:
            try:
                await self._database.run(lambda connection: store_answer(connection, result))
            except DBAPIError as error:
                log.warning("%s: its result could not be stored yet: %s", result.command_id, error.orig)

    async def get(self, command_id: str) -> CommandResult:
        if rows := await self._database.select(commands.select().where(commands.c.id == command_id)):
            return view_stored(rows[0])
        raise not_found("command", command_id)

    async def inspect(self, caller: Caller, gateway: str, report: str, query: Any) -> CommandResult:
        """Asks for a report. It changes nothing, so it is neither stored nor settled."""

        def note(connection: sa.Connection) -> int:
            revision = revision_of(connection, gateway)
            audit.record(connection, caller.name, "inspect", gateway, report=report)
            return revision

        await self._stores.catch_up_to(await self._database.run(note))
        with as_invalid_request():
            result = await self._client.inspect(gateway, report, query)
        if result.token:
            return _view_answer(gateway, claims_of(result.token), result.token)
        described = {name: getattr(result, name) for name in ("command_id", "outcome", "reason", "detail")}
        return CommandResult(gateway=gateway, action="inspect", final=False, token=None, **described)

    async def stores_to_settle(self) -> list[str]:
        due = sa.select(commands.c.gateway).where(commands.c.settle_at <= time.time())
        return await self._presence.that_may_answer(due)

    async def settle_next(self, gateway: str) -> bool:
        """Returns whether more may be due."""
        due = commands.select().where(commands.c.gateway == gateway, commands.c.settle_at <= time.time())
        # A wish may be waiting for a command that is not an opening.
        due = due.order_by(commands.c.action == "open", commands.c.settle_at)
        rows = await self._database.select(due.limit(1))
        return bool(rows) and (await self.settle(rows[0])).token is not None

    async def settle(self, command: Row) -> Result:
        """Asks what became of a command, and stores the answer. If it never arrived, it now cannot act."""
        echoed = {name: value for name, value in command.arguments.items() if name != "duration_s"}
        result = await self._client.settle(
            command.gateway, command.door, action=command.action, **_identity(command), **echoed
        )
        # A store that answers without a `seq` may have lost its journal, and would then do so for ever.
        age_s = time.time() - command.expires_at if result.token else 0
        again_at = time.time() + min(max(_ASK_AGAIN_S, age_s / 2), _LONGEST_PAUSE_S)

        def store(connection: sa.Connection) -> None:
            if result.token:
                store_answer(connection, result)
            else:
                note_unanswered(connection, command.gateway)
            unsettled = commands.update().where(
                commands.c.id == command.id, commands.c.settle_at.is_not(None)
            )
            connection.execute(unsettled.values(settle_at=again_at))

        await self._database.run(store)
        return result


def _identity(command: Row) -> dict[str, Any]:
    return {"command_id": command.id, "expires_at": command.expires_at, "sub": command.sub}
