"""A press of an exit button that releases the lock."""

import asyncio
import logging

from gateway.edge.core.verdict import Verdict
from gateway.protocol.names import Outcome, Reason

log = logging.getLogger(__name__)

_WAIT_S = 2.0
_TOO_LATE = Verdict.failed(Reason.EXPIRED, "the exit press is too old")


class ExitPress:
    """It commits nothing first, so that it works with a failing disk. The event `exit_pressed` records it."""

    def __init__(self, door: str) -> None:
        self._door = door
        self._time = asyncio.get_running_loop().time
        self._until = self._time() + _WAIT_S

    def refusal(self) -> Verdict | None:
        return _TOO_LATE if self._time() > self._until else None

    async def commit(self, refusal: Verdict | None) -> Verdict | None:
        return refusal

    def end_stage(self, _stage: str) -> None:
        """A press reports no timings."""

    async def finish(self, verdict: Verdict) -> Verdict:
        if verdict.outcome is Outcome.FAILED:
            log.warning("the exit button of %r: %s", self._door, verdict)
        return verdict
