"""One credential on its way from a reader to its door: its use, and its event."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from gateway.edge.core.credentials import Credential
from gateway.edge.core.messages import Event
from gateway.edge.core.relay import ReleaseReason
from gateway.edge.core.verdict import Verdict
from gateway.edge.doors.release import ReleaseRequest, release
from gateway.edge.journal.journal import JournalError
from gateway.protocol.names import EventName, Outcome, Reason, Via
from gateway.protocol.tokens import Claims

if TYPE_CHECKING:
    from gateway.edge.gateway import Gateway

log = logging.getLogger(__name__)

# After this long the person may have left, and the door would open for whoever comes next.
MAX_AGE_S = 5.0
TOO_LATE = Verdict.failed(Reason.BUSY, f"the code waited in the gateway for over {MAX_AGE_S:g} s")
_RETRY_S = 1.0
_INTERRUPTED = Verdict.unknown(
    Reason.INTERRUPTED, "the gateway stopped after counting this use, and before its outcome"
)


def presented_claims(reader: str, via: Via, credential: Credential | None) -> Claims:
    known = (
        {"door": credential.door, "credential": credential.id, "sub": credential.sub} if credential else {}
    )
    return {"reader": reader, "via": via.value, **known}


class Presentation:
    """A `ReleaseSource`. `refuse` reports one that spent no use, and `show` signals the outcome."""

    def __init__(
        self,
        gateway: "Gateway",
        reader: str,
        credential: Credential,
        at: float,
        *,
        refuse: Callable[[Verdict], None],
        show: Callable[[Outcome], None],
    ) -> None:
        self.id = secrets.token_hex(8)
        self.credential = credential
        self.withdrawn: Verdict | None = None
        self._gateway, self._credentials = gateway, gateway.entry.credentials
        self._claims = presented_claims(reader, credential.via, credential)
        self._at, self._refuse, self._show = at, refuse, show
        self._time = asyncio.get_running_loop().time
        self._written = False

    async def run(self) -> None:
        door = self._gateway.doors[self.credential.door]
        request = ReleaseRequest(reason=ReleaseReason.CREDENTIAL, source=self, seconds=door.settings.pulse_s)
        self._credentials.running[self.id] = self
        try:
            await release(door, request)
        finally:
            del self._credentials.running[self.id]

    def refusal(self) -> Verdict | None:
        if self._time() - self._at > MAX_AGE_S:
            return TOO_LATE
        return self.withdrawn or self._credentials.refusal(self.credential)

    async def commit(self, refusal: Verdict | None) -> Verdict | None:
        if refusal is None:
            take = partial(self._credentials.uses.take, self.id, self.credential, self._claims)
            try:
                refusal = await self._gateway.storage.call(take)
            except JournalError as error:
                # The use may have been stored all the same, and must then be given back.
                return await self.finish(Verdict.failed(Reason.JOURNAL_UNAVAILABLE, str(error)))
        if refusal:
            self._refuse(refusal)
        return refusal

    def end_stage(self, stage: str) -> None:
        self._written |= stage == "write"

    async def finish(self, verdict: Verdict) -> Verdict:
        self._show(verdict.outcome)
        # A sensor that is wrong can make a shut door look released.
        alarms = self._gateway.doors[self.credential.door].supervisor.alarms
        claims = {**self._claims, "alarms": sorted(map(str, alarms))} if alarms else self._claims
        await _store_event(self._gateway, self.id, claims, verdict, self._written)
        return verdict


async def report_interrupted(gateway: "Gateway", presentation: str, claims: Claims) -> None:
    """The lock may have released, so the use stays counted."""
    await _store_event(gateway, presentation, claims, _INTERRUPTED, written=True)


async def _store_event(
    gateway: "Gateway", presentation: str, claims: Claims, verdict: Verdict, written: bool
) -> None:
    """Returns once the journal has taken it."""
    more = {**claims, **verdict.claims()}
    door = more.pop("door")
    event = Event(stamp=gateway.signer.stamp(), event=EventName.PRESENTED, door=door, more=more)
    level = logging.INFO if verdict.outcome is Outcome.CONFIRMED else logging.WARNING
    log.log(level, "%s %s for %r at %r: %s", more["via"], more["credential"], door, more["reader"], verdict)
    finish = partial(gateway.entry.credentials.uses.finish, presentation, event, written)
    while True:
        try:
            await gateway.storage.call(finish)
        except JournalError:
            await asyncio.sleep(_RETRY_S)
        else:
            return
