"""The time for credentials and schedules, with the part of it that outlives the process."""

import asyncio
import contextlib
import math
from collections.abc import Callable

from gateway.edge.core.entry_time import (
    MEMORY_NAME,
    RTC_SLACK_S,
    EntryTime,
    RtcProblem,
    TimeMemory,
    TimeSource,
    Uptime,
    judge_rtc,
    judge_time,
)
from gateway.edge.events.recorder import Recorder
from gateway.edge.journal import entry_state
from gateway.edge.journal.journal import JournalError
from gateway.edge.system.clock import Clock
from gateway.edge.system.storage import Storage
from gateway.protocol.names import MAX_CLOCK_SKEW_S, Alarm

# A power cut loses this much of the latest known time. The longer one is for when nothing is judged by it.
_SAVE_EVERY_S, _UNUSED_SAVE_EVERY_S = 60, 3600
# Longer than the slack, so that a hardware clock which has stopped is not followed.
_READ_EVERY_S = 2 * RTC_SLACK_S
_READ_AGAIN_S = 10
# After most boots, the network gives the time sooner than this.
_ALARM_AFTER_BOOT_S = 30


class OfflineClock:
    """`needed` says whether the store has a reader or a schedule."""

    def __init__(
        self,
        clock: Clock,
        offline_clock: str,
        storage: Storage,
        recorder: Recorder,
        needed: Callable[[], bool],
    ) -> None:
        self._clock, self._setting, self._storage = clock, offline_clock, storage
        self._recorder, self._needed = recorder, needed
        self._memory = TimeMemory(self.uptime())
        self._loaded = False
        self._problem: RtcProblem | None = None
        self._read_at, self._read_fresh = -math.inf, False
        self._saved: TimeMemory | None = None
        self._saved_epoch: str | None = None
        self._keeping = asyncio.Lock()

    def uptime(self) -> Uptime:
        return Uptime(*self._clock.uptime())

    def now(self) -> EntryTime | None:
        """None while the time is unknown."""
        clock, memory = self._clock, self._memory.at(self.uptime())
        time, self._memory = judge_time(
            memory, clock.wall(), clock.since_synchronised_s, clock.trusted, self._setting
        )
        return time

    def date(self) -> float | None:
        """The time, if it is good enough to count two years from."""
        return self._clock.wall() if self._clock.trusted else None

    async def run(self) -> None:
        while True:
            await self.keep()
            await asyncio.sleep(1)

    async def keep(self, *, stopping: bool = False) -> None:
        """Read what the last process knew and the hardware clock, and store what the next process needs."""
        journal = self._storage.journal
        async with self._keeping:
            with contextlib.suppress(JournalError):
                # Until the journal has been read, nothing shows whether a hardware clock is behind.
                if not self._loaded:
                    await self._load()
                if self._setting in ("auto", "rtc") and not stopping:
                    await self._read_rtc()
                self._report(self.now())
                if stopping or journal.epoch != self._saved_epoch or self._is_news(self._memory):
                    memory = self._memory
                    stored = memory.to_stored(self._clock.setting)
                    await self._storage.call(entry_state.save, journal, MEMORY_NAME, stored)
                    self._saved, self._saved_epoch = memory, journal.epoch

    async def _load(self) -> None:
        journal = self._storage.journal
        if stored := await self._storage.call(entry_state.load, journal, MEMORY_NAME):
            memory = TimeMemory.from_stored(stored, self._clock.setting)
        else:
            known_time = await self._storage.call(entry_state.latest_date, journal)
            memory = TimeMemory(self.uptime(), known_time)
        if self._memory.synchronised_s is None:
            self._memory = memory
        self._memory, self._loaded = self._memory._replace(agreed=memory.agreed, flat=memory.flat), True

    async def _read_rtc(self) -> None:
        # A driver may be loaded late, and the system sets a wrong hardware clock soon after it synchronises.
        settled = self._problem is None or (self._problem is RtcProblem.MISSING and self._clock.trusted)
        passed_s = self.uptime().seconds - self._read_at
        if (
            passed_s >= (_READ_EVERY_S if settled else _READ_AGAIN_S)
            or self._read_fresh != self._clock.trusted
        ):
            readings = await self._clock.read_hardware()
            self.now()
            self._read_at, self._read_fresh = self._memory.noted.seconds, self._clock.trusted
            self._problem, self._memory = judge_rtc(self._memory, readings, self._read_fresh, self._setting)

    def _report(self, time: EntryTime | None) -> None:
        unknown = (time is None or time.source is TimeSource.LAST_KNOWN) and self._needed()
        if not unknown or self._memory.noted.seconds >= _ALARM_AFTER_BOOT_S:
            why = self._problem.value if self._problem else f'offline_clock is "{self._setting}"'
            self._recorder.alarm(Alarm.CLOCK_UNKNOWN, unknown, detail=f"not synchronised, and {why}")

    def _is_news(self, memory: TimeMemory) -> bool:
        if (saved := self._saved) is None or _proofs(saved) != _proofs(memory):
            return True
        passed_s = memory.noted.since(saved.noted)
        stepped_s = abs((memory.known_time or 0) - (saved.known_time or 0) - passed_s)
        used = self._setting == "last_known" or memory.rtc_s is not None
        return memory.known_time is not None and (
            stepped_s > MAX_CLOCK_SKEW_S or passed_s >= (_SAVE_EVERY_S if used else _UNUSED_SAVE_EVERY_S)
        )


def _proofs(memory: TimeMemory) -> object:
    return memory.synchronised_s is None, memory.rtc_s is None, memory.agreed, memory.flat
