"""Keeping one door released within its hours."""

import asyncio
import logging
import math

from gateway.common.backoff import Backoff
from gateway.edge.core.entry_time import TimeSource
from gateway.edge.core.relay import HOLD_PULSE_S, ReleaseReason
from gateway.edge.core.verdict import Verdict
from gateway.edge.doors.door import Door
from gateway.edge.doors.request import ReleaseRequest
from gateway.edge.entry.offline_clock import OfflineClock
from gateway.edge.system.tasks import Tasks
from gateway.protocol.hours import Hours
from gateway.protocol.names import Mode, ModeReason, Outcome, Reason

log = logging.getLogger(__name__)

# The door is told only this much of its future, again and again. So it follows a step of the clock.
_AHEAD_S = 2 * HOLD_PULSE_S
# The first pulse may wait this long for the board, and still end within the hours.
_WAIT_S = 1.0
# A lock that does not stay released is tried less and less often.
_FIRST_RETRY_S, _LONGEST_RETRY_S = 1.0, 60.0

_OVER = Verdict.failed(Reason.OUTSIDE_HOURS, "the schedule's hours end too soon")


class ScheduledDoor:
    """A `ReleaseSource`. It commits nothing: the schedule is stored, and `mode_changed` is its record."""

    def __init__(self, door: Door, clock: OfflineClock, tasks: Tasks) -> None:
        self.hours: Hours | None = None
        self._door, self._clock, self._tasks = door, clock, tasks
        self._time = asyncio.get_running_loop().time
        self._request: ReleaseRequest[Verdict] | None = None
        self._retry_at, self._backoff = -math.inf, Backoff(_FIRST_RETRY_S, _LONGEST_RETRY_S)
        self._problem: Reason | None = None

    def advance(self, command_id: str | None = None) -> None:
        """Call several times a second, and with its id after a command has changed the hours."""
        door, now, remaining_s = self._door, self._time(), self._remaining_s()
        held = ReleaseReason.SCHEDULE in door.relay.held
        if not remaining_s or door.mode.current is Mode.LOCKDOWN:
            self._retry_at = -math.inf
            self._backoff.reset()
            if held or self._request:
                on_time = self.hours and not command_id
                door.end_schedule(ModeReason.TIME_OVER if on_time else ModeReason.SCHEDULE, command_id)
        elif held:
            door.relay.move_end(ReleaseReason.SCHEDULE, now + remaining_s)
            if now >= self._retry_at + _AHEAD_S:
                self._backoff.reset()
        elif not self._request and now >= self._retry_at and remaining_s > 2 * _WAIT_S:
            self._request = ReleaseRequest(
                reason=ReleaseReason.SCHEDULE,
                source=self,
                seconds=remaining_s - _WAIT_S,
                command_id=command_id,
            )
            self._tasks.spawn(door.release(self._request))

    def refusal(self) -> Verdict | None:
        return _OVER if self._request and self._remaining_s() < self._request.seconds else None

    async def commit(self, refusal: Verdict | None) -> Verdict | None:
        return refusal and await self.finish(refusal)

    def end_stage(self, stage: str) -> None:
        if stage == "write":
            self._retry_at = self._time() + self._backoff.failed()

    async def finish(self, verdict: Verdict) -> Verdict:
        self._request = None
        if verdict.outcome is Outcome.FAILED:
            self._retry_at = max(self._retry_at, self._time() + _FIRST_RETRY_S)
            if verdict.reason is not self._problem:
                log.warning("the schedule of %r: %s", self._door.name, verdict)
        self._problem = verdict.reason
        return verdict

    def _remaining_s(self) -> float:
        time = self._clock.now() if self.hours else None
        if not self.hours or not time or time.source is TimeSource.LAST_KNOWN:
            return 0
        return self.hours.remaining_s(time.at, _AHEAD_S)
