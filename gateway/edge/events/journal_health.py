"""The journal's date, and the alarm `journal_fault`: it fails, or was lost and cannot be used yet."""

import contextlib

from gateway.edge.core.journal_span import LOSS_WINDOW_S
from gateway.edge.events.recorder import Recorder
from gateway.edge.journal.dating import date_journal
from gateway.edge.journal.journal import JournalError
from gateway.edge.system.clock import Clock
from gateway.edge.system.storage import Storage
from gateway.protocol.names import Alarm

_LOST = f"the journal was lost; nothing opens for {LOSS_WINDOW_S} s"


class JournalHealth:
    def __init__(self, storage: Storage, recorder: Recorder, clock: Clock) -> None:
        self._storage, self._recorder, self._clock = storage, recorder, clock
        self.disputed_at: float | None = None  # monotonic: since when the date waits for the cloud's word
        self._error: str | None = None
        self._epoch: str | None = None
        self._complete_from = 0.0  # monotonic
        self._dated_by: float | None = None  # how far the clock was then from the monotonic one
        storage.on_error.append(self._failed)
        recorder.on_stored.append(self._worked)

    async def check(self, *, cloud_agrees: bool = False) -> None:
        """End the wait after a loss, and date the journal after each step of the clock. Call each second."""
        now, journal = self._clock.now(), self._storage.journal
        if journal.epoch is None:
            return
        if journal.epoch != self._epoch:
            self._epoch, self._dated_by, self.disputed_at = journal.epoch, None, None
            self._complete_from = now.monotonic + (LOSS_WINDOW_S if journal.span.lost else 0)
        wall, offset_s = now.wall if now.trusted else None, now.wall - now.monotonic
        stepped = now.trusted and (self._dated_by is None or abs(offset_s - self._dated_by) > 1)
        if now.monotonic >= self._complete_from and (journal.span.lost or stepped or cloud_agrees):
            with contextlib.suppress(JournalError):
                disputed = await self._storage.call(
                    date_journal, journal, self._epoch, self._clock.uptime(), wall, cloud_agrees
                )
                self._dated_by = offset_s if now.trusted else None
                self.disputed_at = now.monotonic if disputed else None
        self._report()

    def _failed(self, error: str) -> None:
        self._error = error
        self._report()
        if self._recorder.idle:
            # Only a write can show that the journal works again.
            self._recorder.event(Alarm.JOURNAL_FAULT, active=True, detail=error)

    def _worked(self) -> None:
        self._error = None
        self._report()

    def _report(self) -> None:
        problem = self._error or (_LOST if self._storage.journal.span.lost else None)
        self._recorder.alarm(Alarm.JOURNAL_FAULT, bool(problem), detail=problem)
