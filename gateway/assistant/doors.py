"""Sending an opening once: record, send, record. Whoever comes second can only settle."""

import asyncio
import logging
import time
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from gateway.assistant.bookings import Store
from gateway.assistant.catalogue import Caller, ToolResult
from gateway.assistant.replies import Replies
from gateway.assistant.store.audit import Audit
from gateway.assistant.store.openings import Opening, Openings
from gateway.assistant.tokens import Tokens
from gateway.client import AsyncClient, Result

log = logging.getLogger(__name__)
COMMAND_LIFETIME_S = 10
STATUS_TIMEOUT_S = 4
SETTLE_AFTER_S = 30
SETTLE_FOR_S = 24 * 3600


class Doors:
    def __init__(self, client: AsyncClient, openings: Openings, audit: Audit, tokens: Tokens) -> None:
        self._client = client
        self._audit = audit
        self._tokens = tokens
        self._sending: set[asyncio.Task[ToolResult | None]] = set()
        self.openings = openings

    async def open(self, caller: Caller, store: Store, request: str, say: Replies) -> ToolResult | None:
        """None if nothing was sent for this caller, because the request is spent or the turn is over."""
        # A caller that gives up must not stop the command halfway to its record.
        task = asyncio.create_task(self._open(caller, store, request, say))
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)
        return await asyncio.shield(task)

    async def _open(self, caller: Caller, store: Store, request: str, say: Replies) -> ToolResult | None:
        started, now = time.monotonic(), time.time()
        opening = Opening(
            command_id=caller.command_id,
            request=request,
            customer=caller.customer,
            gateway=store.gateway,
            door=store.door,
            # The ending is new each time. Should a message id return after its record here is gone, the
            # gateway then reports a conflict, instead of the old result as if it were today's.
            sub=f"{self._tokens.digest('sub', caller.customer)}.{self._tokens.digest(repr(now))[:8]}",
            at=now,
            expires_at=round(now + COMMAND_LIFETIME_S, 3),
        )
        if not await self.openings.reserve(opening, in_chat=caller.in_chat):
            return await self.outcome(caller, say)
        await self._audit.note(caller, "command", f"stored, to open {store.gateway}/{store.door}", started)
        started = time.monotonic()
        result = await self._client.open(store.gateway, store.door, **_identity(opening))
        return _report(opening, await self._record(caller, result, started), say)

    async def outcome(self, caller: Caller, say: Replies) -> ToolResult | None:
        """What became of the caller's command, or None if there was none. Never opens."""
        opening = await self.openings.get(caller.command_id)
        if opening is None:
            return None
        return _report(opening, opening.claims or await self._settle(caller, opening), say)

    async def settle_unanswered(self) -> None:
        """Completes the record of commands whose gateway was out of reach."""
        now = time.time()
        for opening in await self.openings.unanswered(now - SETTLE_FOR_S, now - SETTLE_AFTER_S):
            caller = Caller(
                customer=opening.customer, store=None, language="en", command_id=opening.command_id
            )
            await self._settle(caller, opening)

    async def state(self, store: Store) -> dict[str, str]:
        try:
            async with asyncio.timeout(STATUS_TIMEOUT_S):
                status = (await self._client.status(store.gateway)).status or {}
        except TimeoutError:
            status = {}
        door = status.get("doors", {}).get(store.door, {})
        known = {"lock": ("locked", "released"), "contact": ("closed", "open")}
        return {part: door[part] if door.get(part) in words else "unknown" for part, words in known.items()}

    async def finish(self) -> None:
        await asyncio.gather(*self._sending, return_exceptions=True)

    async def _settle(self, caller: Caller, opening: Opening) -> dict[str, Any] | None:
        started = time.monotonic()
        result = await self._client.settle(opening.gateway, opening.door, **_identity(opening))
        return await self._record(caller, result, started) if result.claims else None

    async def _record(self, caller: Caller, result: Result, started: float) -> dict[str, Any] | None:
        claims = dict(result.claims) if result.claims else None
        try:
            await self._audit.note(
                caller, "readback", f"{result.outcome}: {result.evidence or result.reason}", started
            )
            if claims:
                await self.openings.record(caller.command_id, claims)
        except SQLAlchemyError:
            # The customer is still told the truth, and the record is settled later.
            log.exception("%s: the result could not be stored", caller.command_id)
        return claims


def _identity(opening: Opening) -> dict[str, Any]:
    return {"command_id": opening.command_id, "expires_at": opening.expires_at, "sub": opening.sub}


def _report(opening: Opening, claims: dict[str, Any] | None, say: Replies) -> ToolResult:
    unsigned = {
        "command_id": opening.command_id,
        "outcome": "unknown",
        "reason": "no_answer",
        "signed": False,
    }
    door: dict[str, Any] = claims or unsigned
    # A conflict judges a token, not the command.
    final = door["outcome"] in ("confirmed", "failed") and door.get("reason") != "id_conflict"
    outcome: Any = door["outcome"] if final else "unknown"
    cause = door.get("evidence") or door.get("reason")
    return ToolResult(status=outcome, reason=cause, message=say.outcome(outcome, cause), door=door)
