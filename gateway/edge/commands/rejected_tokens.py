"""Counting rejected tokens, and reporting them so that a flood cannot fill log or journal."""

import asyncio
from collections import Counter
from functools import partial

from gateway.edge.events.recorder import Recorder
from gateway.edge.system.tasks import Tasks
from gateway.protocol.names import EventName, Refusal
from gateway.protocol.tokens import TokenRejected

REPORT_EVERY_S = 60.0


class RejectedTokens:
    """The first of each reason is reported at once, and those that follow as one count a minute."""

    def __init__(self, recorder: Recorder, tasks: Tasks) -> None:
        self.counts: Counter[Refusal] = Counter()
        self._recorder = recorder
        self._tasks = tasks
        self._reported: Counter[Refusal] = Counter()
        self._latest: dict[Refusal, str] = {}  # the reasons that are being held back, with their last detail

    def note(self, refusal: TokenRejected) -> None:
        self.counts[refusal.reason] += 1
        held_back = refusal.reason in self._latest
        self._latest[refusal.reason] = refusal.detail
        if not held_back:
            self._report(refusal.reason)

    def _report(self, reason: Refusal) -> None:
        if count := self.counts[reason] - self._reported[reason]:
            self._reported[reason] += count
            self._recorder.event(
                EventName.REFUSED, reason=reason.value, detail=self._latest[reason], count=count
            )
            self._tasks.call_at(
                asyncio.get_running_loop().time() + REPORT_EVERY_S, partial(self._report, reason)
            )
        else:
            del self._latest[reason]
