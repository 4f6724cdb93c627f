"""The time for credentials and schedules, with the part of it that outlives the process."""

import asyncio
import contextlib

from gateway.edge.core.entry_time import EntryTime, TimeMemory, Uptime, judge_time
from gateway.edge.journal import entry_state
from gateway.edge.journal.journal import JournalError
from gateway.edge.system.clock import Clock
from gateway.edge.system.storage import Storage
from gateway.protocol.names import MAX_CLOCK_SKEW_S

_NAME = "clock"
# A power cut loses this much of the latest known time. With "refuse", nothing is judged by that time.
_SAVE_EVERY_S = {"refuse": 3600, "rtc": 60, "last_known": 60}


class OfflineClock:
    def __init__(self, clock: Clock, offline_clock: str, storage: Storage) -> None:
        self._clock, self._setting, self._storage = clock, offline_clock, storage
        self._memory = TimeMemory(self.uptime())
        self._loaded = False
        self._saved: TimeMemory | None = None
        self._saved_epoch: str | None = None

    def uptime(self) -> Uptime:
        return Uptime(*self._clock.uptime())

    def now(self) -> EntryTime | None:
        """None while the time is unknown."""
        # Until the journal has been read, nothing shows whether a battery clock is behind.
        setting = self._setting if self._loaded else "refuse"
        time, self._memory = judge_time(
            self._memory, self.uptime(), self._clock.wall(), self._clock.since_synchronised_s, setting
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
        """Read what the last process knew, and store what the next one needs."""
        journal = self._storage.journal
        with contextlib.suppress(JournalError):
            if not self._loaded:
                await self._load()
            self.now()
            if stopping or journal.epoch != self._saved_epoch or self._is_news(self._memory):
                memory = self._memory
                await self._storage.call(entry_state.save, journal, _NAME, [*memory, self._clock.setting])
                self._saved, self._saved_epoch = memory, journal.epoch

    async def _load(self) -> None:
        journal = self._storage.journal
        if stored := await self._storage.call(entry_state.load, journal, _NAME):
            noted, known_time, synchronised_s, setting = stored[:4]
            # What counted as a synchronisation under another `clock` may not count now.
            memory = TimeMemory(
                Uptime(*noted), known_time, synchronised_s if setting == self._clock.setting else None
            )
        else:
            known_time = await self._storage.call(entry_state.latest_date, journal)
            memory = TimeMemory(self.uptime(), known_time)
        if self._memory.synchronised_s is None and not self._loaded:
            self._memory = memory
        self._loaded = True

    def _is_news(self, memory: TimeMemory) -> bool:
        if (saved := self._saved) is None or (saved.synchronised_s is None) != (
            memory.synchronised_s is None
        ):
            return True
        passed_s = memory.noted.since(saved.noted)
        stepped_s = abs((memory.known_time or 0) - (saved.known_time or 0) - passed_s)
        return memory.known_time is not None and (
            stepped_s > MAX_CLOCK_SKEW_S or passed_s >= _SAVE_EVERY_S[self._setting]
        )
