"""Shutting one reader to PINs or cards that are being guessed. A restart does not reset the count."""

import asyncio
import contextlib
import dataclasses

from gateway.edge.core.entry_time import Uptime
from gateway.edge.core.presenting import Guesses
from gateway.edge.core.verdict import Verdict
from gateway.edge.entry.offline_clock import OfflineClock
from gateway.edge.events.recorder import Recorder
from gateway.edge.journal import entry_state
from gateway.edge.journal.journal import JournalError
from gateway.edge.system.storage import Storage
from gateway.protocol.names import Alarm, Reason, Via

_WORDS = {Via.PIN: "PINs", Via.CARD: "cards"}


class Guessing:
    def __init__(self, reader: str, clock: OfflineClock, storage: Storage, recorder: Recorder) -> None:
        self._reader, self._clock, self._storage, self._recorder = reader, clock, storage, recorder
        self._name = f"guesses {reader}"
        self._time = asyncio.get_running_loop().time
        self._guesses: dict[Via, Guesses] = {}  # empty until the journal has been read
        self._unsaved = False

    async def refusal(self, via: Via) -> Verdict | None:
        """Raises JournalError."""
        await self._load()
        self._advance()
        if (until := self._guesses[via].locked_until) is None:
            return None
        detail = (
            f"too many unknown {_WORDS[via]}; this reader takes them again in {until - self._time():.0f} s"
        )
        return Verdict.failed(Reason.LOCKED_OUT, detail)

    async def note_unknown(self, via: Via) -> None:
        self._guesses[via].note_unknown(self._time())
        self._unsaved = True
        await self._keep()

    async def run(self) -> None:
        while True:
            await self._keep()
            await asyncio.sleep(1)

    async def _keep(self) -> None:
        """End lockouts, and store what has changed."""
        with contextlib.suppress(JournalError):
            await self._load()
            self._advance()
            if self._unsaved:
                await self._save()

    def _advance(self) -> None:
        for guesses in self._guesses.values():
            self._unsaved |= guesses.advance(self._time())
        shut = [_WORDS[via] for via, guesses in self._guesses.items() if guesses.locked_until is not None]
        detail = f"too many unknown {' and '.join(shut)}"
        self._recorder.alarm(Alarm.GUESSING, bool(shut), reader=self._reader, detail=detail)

    async def _load(self) -> None:
        if self._guesses:
            return
        stored = await self._storage.call(entry_state.load, self._storage.journal, self._name)
        if not self._guesses:
            self._guesses = {via: Guesses() for via in _WORDS}
            if stored:
                saved_at = self._time() - self._clock.uptime().since(Uptime(*stored["noted"]))
                self._guesses = {via: Guesses(*stored[via]).shifted(saved_at) for via in _WORDS}

    async def _save(self) -> None:
        # Times are stored relative to this moment, because the next process has another monotonic clock.
        now, self._unsaved = self._time(), False
        counts = {via.value: dataclasses.astuple(each.shifted(-now)) for via, each in self._guesses.items()}
        value = {"noted": self._clock.uptime(), **counts}
        try:
            await self._storage.call(entry_state.save, self._storage.journal, self._name, value)
        except JournalError:
            self._unsaved = True
            raise
