"""One command's whole conversation: send, send again, answer a challenge, settle.

Every token in it has the same id and expiry, so however many arrive, the gateway acts once at most.
Only a result that the gateway signed can make the outcome anything but `unknown`.
"""

import asyncio
import contextlib
import dataclasses
import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from gateway.client.keys import Signer, sign_command
from gateway.client.messages import Result, read_result, verify
from gateway.client.request import Request
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.names import Action, Kind, Outcome
from gateway.protocol.tokens import TokenRejected

log = logging.getLogger("gateway.client")

NO_ANSWER = "no_answer"
_RESEND_S = 2
# Whoever replays our first token draws a new challenge each time, and each answer costs a signature.
_MAX_CHALLENGES = 16


class Channel(Protocol):
    """Carries tokens to gateways. Promises nothing: it may lose, repeat or invent messages."""

    def add(self, gateway: str, url: str | None) -> None:
        """Raises ValueError, and then changes nothing."""

    def remove(self, gateway: str) -> None: ...

    def start(self) -> None: ...

    async def close(self) -> None: ...

    def attach(self, exchange: "Exchange") -> AbstractContextManager[Callable[[str], None]]:
        """Gives a function that sends a token without waiting. Answers go to the exchange until exit."""


class Exchange:
    def __init__(self, request: Request, enrolment: Enrolment, signer: Signer | None) -> None:
        self.request = request
        self.enrolment = enrolment
        self.trouble: str | None = None
        self._signer = signer
        self._loop = asyncio.get_running_loop()
        self._result: asyncio.Future[Result] = self._loop.create_future()
        self._wake = asyncio.Event()
        self._nonces: list[str] = []
        self._rejected: str | None = None
        # The wall clock is read once, so that a step in it cannot stretch the command's life.
        self._clock_offset = time.time() - self._loop.time()

    async def run(self, channel: Channel, settle_timeout_s: float, *, settle_only: bool) -> Result:
        """Raises only what the signer raises for the first token, when nothing has been sent."""
        life_s = 0 if settle_only else max(0, self.request.expires_at - self._now())
        if self.request.action == Action.STATUS:
            patience_s = life_s
        else:
            # This holds for `inspect` too: a report that starts just before the expiry comes after it.
            patience_s = max(life_s, self.request.judging_s) + settle_timeout_s
        with channel.attach(self) as send:
            # Apart from the waiting, so that a slow signer cannot hold up a result that has come.
            sender = asyncio.create_task(self._keep_sending(send, settle_only))
            either: list[asyncio.Future[Any]] = [sender, self._result]
            try:
                await asyncio.wait(either, timeout=patience_s, return_when=asyncio.FIRST_COMPLETED)
            finally:
                sender.cancel()
        if sender.done():
            sender.result()
        key = f"the key {self._signer.kid!r}" if self._signer else "the key that signed the set"
        hint = f"is the gateway online, and does it trust {key}?"
        self.give_up(NO_ANSWER, self._rejected or self.trouble or f"nothing came back; {hint}")
        return self._result.result()

    def receive(self, data: bytes) -> None:
        try:
            claims = verify(data, Kind.RESULT, self.enrolment)
        except TokenRejected as error:
            self._rejected = f"an answer did not verify ({error}); is the enrolment record up to date?"
            return
        if self._result.done() or not self.request.answered_by(claims):
            return
        if claims.get("outcome") != Outcome.PENDING:
            result = read_result(claims, data, self.request.expires_at)
            self._result.set_result(dataclasses.replace(result, **self.request.echoed))
            return
        nonce = claims.get("nonce")
        if isinstance(nonce, str) and nonce not in self._nonces and len(self._nonces) < _MAX_CHALLENGES:
            self._nonces.append(nonce)
            self.send_now()

    def send_now(self) -> None:
        self._wake.set()

    def give_up(self, reason: str, detail: str | None) -> None:
        if not self._result.done():
            self._result.set_result(self.request.unknown(reason, detail))

    async def _keep_sending(self, send: Callable[[str], None], settle_only: bool) -> None:
        expires_at = self.request.expires_at
        signed: dict[tuple[bool, str | None], str] = {}
        if self.request.key_set:
            signed[False, None] = self.request.key_set
        while True:
            self._wake.clear()
            now = self._now()
            settling = settle_only or now >= expires_at
            if settling and signed and self.request.unstored:
                await asyncio.wait([self._result])
                return
            nonce = self._nonces[-1] if self._nonces and not settling else None
            try:
                if (settling, nonce) not in signed:
                    assert self._signer is not None
                    claims = self.request.claims(expires_at if settling else now, nonce)
                    self.trouble = "the signer did not return in time"
                    signed[settling, nonce] = await sign_command(self._signer, claims)
                    self.trouble = None
            except Exception as error:
                if not signed:
                    raise
                # An earlier token is out, so the caller needs a result with the id, not an exception.
                log.warning("%s: the signer failed: %r", self.request.command_id, error)
                self.trouble = f"the signer failed: {error!r}"
            else:
                send(signed[settling, nonce])
            left_s = expires_at - self._now()
            # Ever more often towards the expiry, so that even a short life has several tries.
            pause_s = _RESEND_S if settling else min(_RESEND_S, max(left_s / 2, 0.25), left_s)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause_s):
                    await self._wake.wait()

    def _now(self) -> float:
        return self._loop.time() + self._clock_offset
