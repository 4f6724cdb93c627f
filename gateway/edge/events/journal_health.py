"""The alarm `journal_fault`: the journal fails, or it was lost and cannot be used yet."""

import contextlib

from gateway.edge.core.journal_span import LOSS_WINDOW_S
from gateway.edge.events.recorder import Recorder
from gateway.edge.journal.journal import JournalError
from gateway.edge.system.clock import Clock
from gateway.edge.system.storage import Storage
from gateway.protocol.names import Alarm

_LOST = f"the journal was lost; nothing opens for {LOSS_WINDOW_S} s"


class JournalHealth:
    def __init__(self, storage: Storage, recorder: Recorder, clock: Clock) -> None:
        self._storage, self._recorder, self._clock = storage, recorder, clock
        self._error: str | None = None
        self._epoch: str | None = None
        self._complete_from = 0.0  # monotonic
        storage.on_error.append(self._failed)
        recorder.on_stored.append(self._worked)

    async def check(self) -> None:
        """Date the journal, and end the wait after a loss. Call about once a second."""
        now, journal = self._clock.now(), self._storage.journal
        if journal.epoch is None:
            return
        if journal.epoch != self._epoch:
            self._epoch = journal.epoch
            self._complete_from = now.monotonic + (LOSS_WINDOW_S if journal.span.lost else 0)
        age_s = now.monotonic - self._complete_from
        if age_s >= 0 and (journal.span.lost or (journal.span.began_at is None and now.trusted)):
            began_at = now.wall - age_s if now.trusted else None
            with contextlib.suppress(JournalError):
                await self._storage.call(journal.begin, self._epoch, began_at)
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
