"""A customer's opening, as a command of the service. Whoever comes second for a message can only settle."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from gateway.assistant.calls import Caller, ToolResult
from gateway.assistant.records.audit import Audit
from gateway.assistant.records.turns import renew
from gateway.assistant.replies import Replies
from gateway.assistant.tokens import Tokens
from gateway.client import Result
from gateway.cloud.access import CHAT
from gateway.cloud.commands.sending import WAS_SENT, Commands, answer_of, new_command
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row, commands
from gateway.cloud.stores.presence import Presence
from gateway.cloud.workers import logging_failures

STATUS_TIMEOUT_S = 4
# The default pulse. After this long, "the door is unlocked" is repeated only if the lock still reads so.
UNLOCKED_FOR_S = 3
RELOCK_CHECK_S = 1.5


class _TurnIsOver(Exception):
    pass


class Doors:
    def __init__(
        self, database: Database, sender: Commands, presence: Presence, audit: Audit, tokens: Tokens
    ) -> None:
        self._database, self._commands, self._presence = database, sender, presence
        self._audit, self._tokens = audit, tokens
        self._sending: set[asyncio.Task[ToolResult | None]] = set()

    async def open(
        self,
        caller: Caller,
        gateway: str,
        door: str,
        request: str,
        say: Replies,
        *,
        booking: str,
        unless_away: bool,
    ) -> ToolResult | None:
        """None if nothing was sent for this caller, because the request is spent or the turn is over.

        `unless_away` sends nothing to a store that is known to be away. Without it, the command waits
        its whole lifetime for the store to return, which is best for a customer with no other way in.
        """
        if (unless_away and await self._presence.is_away(gateway)) or not await self._presence.can_send(
            gateway
        ):
            unsent = {"id": f"{caller.command_id}:unsent", "customer": caller.customer, "booking": booking}
            asked = new_command(gateway, "open", door, None) | unsent
            with logging_failures("noting an attempt"):  # The customer still gets a pass.
                await self._commands.note_unsent(asked, "not_connected")
            return ToolResult(status="refused", reason="not_connected", message=say("not_connected"))
        # A caller that gives up must not stop the command halfway to its record.
        task = asyncio.create_task(self._open(caller, gateway, door, request, booking, say))
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)
        return await asyncio.shield(task)

    async def _open(
        self, caller: Caller, gateway: str, door: str, request: str, booking: str, say: Replies
    ) -> ToolResult | None:
        # A `sub` is new each time, so none leads back to a customer. And should a message id return after its
        # record here is gone, the gateway reports a conflict, instead of the old result as today's.
        sub = self._tokens.digest(caller.command_id, repr(time.time()))
        asked = new_command(gateway, "open", door, sub)
        # The request's key is unique, so one request causes one command.
        asked |= {
            "id": caller.command_id,
            "request_key": CHAT.request_key(request),
            "customer": caller.customer,
            "booking": booking,
        }

        def if_the_turn_goes_on(connection: sa.Connection) -> None:
            if caller.in_chat and not renew(connection, caller.command_id):
                raise _TurnIsOver
            self._audit.hold(caller, "command", f"stored, to open {gateway}/{door}")
            self._audit.write_held(connection, caller)

        try:
            command = await self._commands.reserve(CHAT, asked, if_the_turn_goes_on)
        except _TurnIsOver:
            command = None
        if command is None:
            await self._audit.note(
                caller, "checks", "nothing sent: the request is spent, or the turn is over"
            )
            return await self.outcome(caller, say)
        started = time.monotonic()
        result = await self._commands.send(command)
        await self._note_result(caller, result, started)
        return await self._report_now(command, result.claims, say)

    async def outcome(self, caller: Caller, say: Replies) -> ToolResult | None:
        """What became of the caller's command, or None if there was none. Never opens."""
        if (command := await self.command(caller.command_id)) is None:
            return None
        if command.settle_at is not None:
            started = time.monotonic()
            if (settled := await self._commands.settle(command)).seq is not None:
                await self._note_result(caller, settled, started)
            command = await self.command(caller.command_id) or command
        return await self._report_now(command, answer_of(command), say)

    async def _report_now(self, command: Row, claims: Mapping[str, Any] | None, say: Replies) -> ToolResult:
        """A result that comes late, or is asked for again, may be of a door that has locked again."""
        result = report(command, claims, say)
        # The command may have waited for the store. The store's clock is believed within what we know.
        acted_at = min(
            max(command.created_at, (claims or {}).get("iat", 0)), command.answered_at or time.time()
        )
        if result.status != "confirmed" or time.time() - acted_at <= UNLOCKED_FOR_S:
            return result
        (state,) = await self.states(command.gateway, [command.door], RELOCK_CHECK_S)
        if state["lock"] == "released":
            return result
        message = say("relocked" if state["lock"] == "locked" else "probably_relocked")
        return result.model_copy(update={"message": message, "data": {"relocked": True}})

    async def command(self, command_id: str) -> Row | None:
        return await self._newest(id=command_id)

    async def latest(self, customer: str, gateway: str, door: str) -> Row | None:
        return await self._newest(customer=customer, gateway=gateway, door=door)

    async def states(
        self, gateway: str, doors: Sequence[str], timeout_s: float = STATUS_TIMEOUT_S
    ) -> list[dict[str, str]]:
        status = await self._presence.ask(gateway, timeout_s) or {}
        known = {"lock": ("locked", "released"), "contact": ("closed", "open")}
        return [
            {part: door[part] if door.get(part) in words else "unknown" for part, words in known.items()}
            for door in (status.get("doors", {}).get(each, {}) for each in doors)
        ]

    async def finish(self) -> None:
        await asyncio.gather(*self._sending, return_exceptions=True)

    async def _newest(self, **wanted: str) -> Row | None:
        newest = commands.select().filter_by(**wanted).where(WAS_SENT)
        newest = newest.order_by(commands.c.created_at.desc()).limit(1)
        return next(iter(await self._database.select(newest)), None)

    async def _note_result(self, caller: Caller, result: Result, started: float) -> None:
        with logging_failures("writing the audit trail"):  # The customer is still told the truth.
            detail = f"{result.outcome}: {result.evidence or result.reason}"
            await self._audit.note(caller, "readback", detail, started)


def report(command: Row, claims: Mapping[str, Any] | None, say: Replies) -> ToolResult:
    unsigned = {
        "command_id": command.id,
        "door": command.door,
        "outcome": "unknown",
        "reason": "no_answer",
        "signed": False,
    }
    door: dict[str, Any] = dict(claims or unsigned)
    # A `failed` that is not final, such as `id_conflict`, does not say whether the command opened the door.
    known = door["outcome"] == "confirmed" or (door["outcome"] == "failed" and door.get("seq") is not None)
    outcome: Any = door["outcome"] if known else "unknown"
    cause = door.get("evidence") or door.get("reason")
    message = say.outcome(outcome, cause, alarms=bool(door.get("alarms")))
    return ToolResult(status=outcome, reason=cause, message=message, door=door)
