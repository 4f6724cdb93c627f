"""One credential on its way from a reader to its door: its use, and its event."""

import asyncio
import secrets
from collections.abc import Callable

from gateway.edge.core.credentials import REVOKED, Credential
from gateway.edge.core.relay import ReleaseReason
from gateway.edge.core.verdict import Verdict
from gateway.edge.doors.request import ReleaseRequest
from gateway.edge.entry.credentials import Credentials
from gateway.edge.journal.journal import JournalError
from gateway.protocol.names import Outcome, Reason, Via
from gateway.protocol.tokens import Claims

# After this long the person may have left, and the door would open for whoever comes next.
MAX_AGE_S = 5.0
TOO_LATE = Verdict.failed(Reason.BUSY, f"the code waited in the gateway for over {MAX_AGE_S:g} s")


def presented_claims(reader: str, via: Via, credential: Credential | None) -> Claims:
    known = (
        {"door": credential.door, "credential": credential.id, "sub": credential.sub} if credential else {}
    )
    return {"reader": reader, "via": via.value, **known}


class Presentation:
    """A `ReleaseSource`. `refuse` reports one that spent no use, and `show` signals the outcome."""

    def __init__(
        self,
        credentials: Credentials,
        reader: str,
        credential: Credential,
        at: float,
        *,
        refuse: Callable[[Verdict], None],
        show: Callable[[Outcome], None],
    ) -> None:
        self._id = secrets.token_hex(8)
        self._credentials, self._credential = credentials, credential
        self._door = credentials.doors[credential.door]
        self._claims = presented_claims(reader, credential.via, credential)
        self._at, self._refuse, self._show = at, refuse, show
        self._time = asyncio.get_running_loop().time

    async def run(self) -> None:
        seconds = self._door.settings.pulse_s
        self._credentials.running[self._id] = self._credential
        try:
            await self._door.release(
                ReleaseRequest(reason=ReleaseReason.CREDENTIAL, source=self, seconds=seconds)
            )
        finally:
            del self._credentials.running[self._id]
            self._credentials.revoked.discard(self._id)

    def refusal(self) -> Verdict | None:
        if self._time() - self._at > MAX_AGE_S:
            return TOO_LATE
        return (
            REVOKED if self._id in self._credentials.revoked else self._credentials.refusal(self._credential)
        )

    async def commit(self, refusal: Verdict | None) -> Verdict | None:
        if refusal is None:
            try:
                refusal = await self._credentials.take(self._id, self._claims)
            except JournalError as error:
                # The use may have been stored all the same, and must then be given back.
                return await self.finish(Verdict.failed(Reason.JOURNAL_UNAVAILABLE, str(error)))
        if refusal:
            self._refuse(refusal)
        return refusal

    def end_stage(self, stage: str) -> None:
        """Its event has no timings."""

    async def finish(self, verdict: Verdict) -> Verdict:
        self._show(verdict.outcome)
        claims = {**self._claims, **self._door.alarm_claims()}
        await self._credentials.finish(self._id, claims, verdict)
        return verdict
