"""The events `link_lost` and `link_restored`. A link that fails often must not fill the journal."""

import asyncio
import math
from collections import deque

from gateway.edge.events.recorder import Recorder
from gateway.edge.system.tasks import Tasks
from gateway.protocol.names import EventName

# So many losses in this time get events of their own. Further ones are summarised.
SINGLE_LOSSES, WINDOW_S = 3, 600.0
# A summary ends once the link has stayed up this long. The time doubles for each summary that follows.
FIRST_STEADY_S = 15.0
# It also ends at this age, so that a link which never becomes steady is still reported.
LONGEST_SUMMARY_S = 900.0
_MAX_CAUSE = 300


class LinkHistory:
    """Each `link_lost` is followed by one `link_restored`, unless the gateway stops first."""

    def __init__(self, recorder: Recorder, tasks: Tasks) -> None:
        self._recorder, self._tasks = recorder, tasks
        self._loop = asyncio.get_running_loop()
        self._losses = deque([-math.inf], maxlen=SINGLE_LOSSES)  # when the latest ones began
        self._down_since: float | None = None
        self._steady_s = 0.0  # 0 while losses are reported singly
        self._waiting: asyncio.TimerHandle | None = None
        # Since the last `link_lost`:
        self._lost_at, self._count, self._down_s, self._cause = 0.0, 0, 0.0, ""
        recorder.on_stop.append(self._end_summary)

    def down(self, cause: str) -> None:
        """Call when commands can no longer arrive, and for each attempt that fails."""
        if self._down_since is not None:
            return
        self._down_since = now = self._loop.time()
        self._cause = cause.partition("; ")[0][:_MAX_CAUSE]  # without the advice
        self._stop_waiting()
        if not self._count:
            flapping = now - self._losses[0] < WINDOW_S
            self._steady_s = min(max(FIRST_STEADY_S, 2 * self._steady_s), WINDOW_S) if flapping else 0
            self._lost_at = now
            self._recorder.event(EventName.LINK_LOST, cause=self._cause, flapping=flapping or None)
        self._count += 1
        self._losses.append(now)

    def up(self) -> None:
        if self._down_since is None:
            return
        now = self._loop.time()
        self._down_s += now - self._down_since
        self._down_since = None
        if self._steady_s and now - self._lost_at < LONGEST_SUMMARY_S:
            self._waiting = self._tasks.call_at(now + self._steady_s, self._end_summary)
        else:
            self._end_summary()

    def _end_summary(self) -> None:
        """Report now what is being held back, if the link is up."""
        self._stop_waiting()
        if self._count and self._down_since is None:
            self._recorder.event(
                EventName.LINK_RESTORED, cause=self._cause, down_s=round(self._down_s, 1), count=self._count
            )
            self._count, self._down_s = 0, 0.0

    def _stop_waiting(self) -> None:
        if self._waiting:
            self._waiting.cancel()
            self._waiting = None
