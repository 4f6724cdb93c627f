"""The time by which credentials and schedules are judged, also while the network is down.

After a boot without a network, the system clock is only what was last saved. It is never used then.
"""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

MEMORY_NAME = "clock"  # in the journal
# A Pi's crystal drifts by a few seconds a day. Opening hours can bear a month of that.
COUNTED_FOR_S = 30 * 86400
# A hardware clock and the Pi's own crystal drift apart while nothing synchronises them.
RTC_SLACK_S = 60
# A hardware clock that has lost its power can come back with any date.
LONGEST_CUT_S = 180 * 86400
_EARLIEST = 1_735_689_600  # 2025, before this program was written


class Uptime(NamedTuple):
    """A moment by the system's own count, which no step of the wall clock changes."""

    boot: str
    seconds: float

    def since(self, earlier: "Uptime") -> float:
        """The least time that has passed. Nothing counted while the power was off."""
        return max(0, self.seconds - earlier.seconds) if self.boot == earlier.boot else self.seconds


class TimeSource(Enum):
    SYNCHRONISED = auto()
    RTC = auto()
    LAST_KNOWN = auto()  # the true time may be any amount later


class EntryTime(NamedTuple):
    at: float  # seconds since 1970
    source: TimeSource


class TimeMemory(NamedTuple):
    """What a restart must not forget."""

    noted: Uptime
    known_time: float | None = None  # the latest time known to have passed, when this was noted
    synchronised_s: float | None = None  # the uptime at the last synchronisation in that boot
    rtc_s: float | None = None  # the uptime when a hardware clock was last believed in that boot
    agreed: Mapping[str, bool] = {}  # by hardware clock: whether it was right when that was last known
    flat: bool = False  # the hardware clock had lost the time at the last boot that showed this

    @classmethod
    def from_stored(cls, stored: list[Any], clock: str) -> "TimeMemory":
        noted, known_time, synchronised_s, its_clock, *rtc = stored[:7]
        # What counted as a synchronisation under another `clock` may not count now.
        return cls(Uptime(*noted), known_time, *((synchronised_s, *rtc) if its_clock == clock else ()))

    def to_stored(self, clock: str) -> list[Any]:
        return [*self[:3], clock, *self[3:]]

    def at(self, uptime: Uptime) -> "TimeMemory":
        known = None if self.known_time is None else self.known_time + uptime.since(self.noted)
        if uptime.boot == self.noted.boot:
            return self._replace(noted=uptime, known_time=known)
        return TimeMemory(uptime, known, agreed=self.agreed, flat=self.flat)

    def is_recent(self, uptime_s: float | None) -> bool:
        return uptime_s is not None and self.noted.seconds - uptime_s < COUNTED_FOR_S


class RtcProblem(Enum):
    MISSING = "there is no hardware clock"
    LOST_TIME = "the hardware clock has lost the time, as with a flat battery"
    AHEAD = "the hardware clock is far ahead"
    DIFFERS = "the hardware clock was wrong, and has not agreed with a synchronised clock since"
    UNPROVEN = "the hardware clock was never seen to agree with a synchronised clock"


def judge_time(
    memory: TimeMemory, wall: float, since_synchronised_s: float | None, fresh: bool, offline_clock: str
) -> tuple[EntryTime | None, TimeMemory]:
    """The time, if it is known, and what to remember. `fresh` means that commands trust `wall` too."""
    if since_synchronised_s is not None:
        memory = memory._replace(synchronised_s=memory.noted.seconds - since_synchronised_s)
    known = memory.known_time
    by_rtc = offline_clock in ("auto", "rtc") and memory.is_recent(memory.rtc_s)
    if fresh or (memory.is_recent(memory.synchronised_s) and not by_rtc):
        return EntryTime(wall, TimeSource.SYNCHRONISED), memory._replace(known_time=wall)
    if known is not None and (by_rtc or offline_clock == "last_known"):
        return EntryTime(known, TimeSource.RTC if by_rtc else TimeSource.LAST_KNOWN), memory
    return None, memory


def judge_rtc(
    memory: TimeMemory, readings: Mapping[str, float], fresh: bool, offline_clock: str
) -> tuple[RtcProblem | None, TimeMemory]:
    """Why no hardware clock can be believed, if so, and what to remember. Call after `judge_time`."""
    known, agreed = memory.known_time, dict(memory.agreed)
    # Otherwise the power was off for a time that nothing counted.
    exact = memory.is_recent(memory.synchronised_s) or memory.is_recent(memory.rtc_s)
    problem, believed = RtcProblem.MISSING, []
    for name, reading in readings.items():
        ahead_s = 0 if known is None else reading - known
        if fresh:
            agreed[name] = abs(ahead_s) <= RTC_SLACK_S
        if ahead_s > LONGEST_CUT_S:
            problem = RtcProblem.AHEAD
        elif reading < _EARLIEST or ahead_s < -RTC_SLACK_S or (exact and ahead_s > RTC_SLACK_S):
            # This lasts, because the system may now write its saved time into it, which would look right.
            agreed[name] = False
            lost = reading < _EARLIEST or not exact
            problem = RtcProblem.LOST_TIME if lost else RtcProblem.DIFFERS
        elif not agreed.get(name, offline_clock == "rtc"):
            problem = RtcProblem.DIFFERS if name in agreed else RtcProblem.UNPROVEN
        else:
            believed.append(reading)
    flat = memory.flat if exact else not believed and (memory.flat or problem is RtcProblem.LOST_TIME)
    memory = memory._replace(agreed=agreed, flat=flat)
    if not believed:
        return RtcProblem.LOST_TIME if flat and readings else problem, memory
    # At a boot the time must not go back, or what had expired would open again.
    known = max(believed) if exact or known is None else max(*believed, known)
    return None, memory._replace(known_time=known, rtc_s=memory.noted.seconds)
