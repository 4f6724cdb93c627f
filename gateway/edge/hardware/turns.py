"""Who may use a link next. A link carries one exchange at a time, and the most urgent goes first."""

import asyncio
import heapq
import itertools
from collections import deque
from collections.abc import Callable
from enum import IntEnum
from functools import cached_property

from gateway.edge.hardware.polling_loop import Timer, new_timer

# Longer than a commit on an SD card. A slower disk must not keep the doors from being watched.
_MAX_NO_POLLS_S = 0.05


class Priority(IntEnum):
    OFF = 0
    LATCH_READBACK = 1
    PULSE = 2
    READBACK = 3
    POLL = 4


Taker = Callable[[float], bool]  # is given the turn and the time, and returns whether it still wants it


class Turns:
    def __init__(self) -> None:
        self.quiet_at = 0.0  # when the silence between two frames is over
        self._taken_at: float | None = None
        self._waiting: list[tuple[Priority, int, Taker]] = []  # all but polls
        self._polls: deque[Taker] = deque()
        self._arrivals = itertools.count()
        self._interrupted: asyncio.Future[None] | None = None
        self._expected = 0
        self._no_polls_from = self._no_polls_until = 0.0

    def free(self, now: float) -> bool:
        """Whether an exchange that is no poll could start without any wait."""
        return self._taken_at is None and now >= self.quiet_at and not self._waiting

    def held_s(self, now: float) -> float:
        """How long the present turn has lasted."""
        return 0 if self._taken_at is None else now - self._taken_at

    def take_if_free(self, priority: Priority) -> bool:
        now = asyncio.get_running_loop().time()
        if self.free(now) and (priority < Priority.POLL or (not self._polls and now >= self._no_polls_until)):
            self._taken_at = now
            return True
        return False

    async def take(self, priority: Priority) -> None:
        """The caller must `pass_on` afterwards."""
        if self.take_if_free(priority):
            return
        granted = asyncio.get_running_loop().create_future()

        def taker(_now: float) -> bool:
            if wanted := not granted.done():
                granted.set_result(None)
            return wanted

        if priority is Priority.POLL:
            self._polls.append(taker)
        else:
            heapq.heappush(self._waiting, (priority, next(self._arrivals), taker))
            if self._interrupted and not self._interrupted.done():
                self._interrupted.set_result(None)
        self._plan_grant()
        try:
            await granted
        except asyncio.CancelledError:
            if not granted.cancelled():
                self.pass_on()
            raise

    def queue_poll(self, taker: Taker) -> None:
        """Like `take`, without a task."""
        self._polls.append(taker)
        self._plan_grant()

    def pass_on(self, next_poll: Taker | None = None) -> None:
        self._taken_at = None
        if next_poll is not None:
            self._polls.append(next_poll)
        self._plan_grant()

    async def stay_silent(self, seconds: float) -> bool:
        """Keep the turn. Returns False as soon as anything more urgent than a poll waits."""
        if self._waiting:
            return False
        self._interrupted = asyncio.get_running_loop().create_future()
        interrupted, _ = await asyncio.wait([self._interrupted], timeout=seconds)
        return not interrupted

    def expect_write(self, now: float) -> None:
        """Start no poll until `write_arrived`, so that the link is free when a commit ends.

        However many writes are expected, polls keep at least half of the time.
        """
        self._expected += 1
        if now - self._no_polls_until >= self._no_polls_until - self._no_polls_from:
            self._no_polls_from, self._no_polls_until = now, now + _MAX_NO_POLLS_S

    def write_arrived(self, now: float) -> None:
        self._expected -= 1
        if not self._expected and now < self._no_polls_until:
            self._no_polls_until = now
            self._plan_grant()

    @cached_property
    def _granting(self) -> Timer:
        return new_timer(self._grant)

    def _plan_grant(self) -> None:
        if self._taken_at is None and (self._polls or self._waiting):
            # Choose only once the silence is over, so that a pulse which arrives during it still goes first.
            held_back = self._no_polls_until > self.quiet_at and not self._waiting
            self._granting.at = self._no_polls_until if held_back else self.quiet_at

    def _grant(self, now: float) -> None:
        while self._taken_at is None:
            if self._waiting:
                taker = heapq.heappop(self._waiting)[2]
            elif self._polls and now >= self._no_polls_until:
                taker = self._polls.popleft()
            else:
                self._plan_grant()
                return
            self._taken_at = now
            if not taker(now):
                self._taken_at = None
