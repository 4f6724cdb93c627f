"""An event loop that serves wires and their timers without a pass through asyncio's own machinery.

A full bus wakes the process twice for each read, with cold caches. Passes through the loop that did nothing
else would use all the processor time that an idle store may. So the selector runs these callbacks while it
waits, and returns when asyncio has work. The order of callbacks is one that asyncio could have chosen.
"""

import asyncio
import math
import os
import select
import selectors
from collections.abc import Callable
from time import monotonic
from typing import Any

NEVER = math.inf


def new_loop() -> asyncio.AbstractEventLoop:
    return _PollingLoop() if hasattr(select, "epoll") else asyncio.new_event_loop()


class Timer:
    """It runs `work`, with the time, once `at` has come. Setting `at` replaces the earlier setting."""

    def __init__(self, work: Callable[[float], None]) -> None:
        self.work, self.at = work, NEVER


class _AsyncioTimer(Timer):
    _handle: asyncio.TimerHandle | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "at":
            if self._handle:
                self._handle.cancel()
            if value < NEVER:
                loop = asyncio.get_running_loop()
                self._handle = loop.call_at(value, lambda: self.work(loop.time()))
        super().__setattr__(name, value)


def new_timer(work: Callable[[float], None]) -> Timer:
    """It lasts as long as the loop."""
    if isinstance(loop := asyncio.get_running_loop(), _PollingLoop):
        loop.selector.timers.append(timer := Timer(work))
        return timer
    return _AsyncioTimer(work)


def add_reader(descriptor: int, readable: Callable[[], None]) -> None:
    """`loop.remove_reader` undoes this."""
    loop = asyncio.get_running_loop()
    loop.add_reader(descriptor, readable)
    if isinstance(loop, _PollingLoop):
        loop.selector.readers[descriptor] = readable


class _Selector(selectors.DefaultSelector):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__()
        self.readers: dict[Any, Callable[[], None]] = {}
        self.timers: list[Timer] = []
        self.loop_has_work = False
        self._loop = loop
        self._epoll = select.epoll.fromfd(os.dup(self.fileno()))

    def unregister(self, fileobj: Any) -> selectors.SelectorKey:
        self.readers.pop(fileobj, None)
        return super().unregister(fileobj)

    def close(self) -> None:
        self._epoll.close()
        super().close()

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        now, timers, readers = monotonic(), self.timers, self.readers
        if timeout == 0:
            return self._leave_to_asyncio(now)
        until = now + (timeout or 3600)
        self.loop_has_work = False
        while now < until and not self.loop_has_work:
            first, at = None, until
            for timer in timers:
                if timer.at < at:
                    first, at = timer, timer.at
            ready = self._epoll.poll(at - now if at > now else 0, 1)
            if ready and (at <= now or ready[0][0] not in readers):
                return self._leave_to_asyncio(now)
            try:
                if ready:
                    readers[ready[0][0]]()
                elif first is not None:
                    _run_if_due(first)
            except Exception as error:
                self._loop.call_exception_handler({"message": "Exception in a callback", "exception": error})
            now = monotonic()
        return []

    def _leave_to_asyncio(self, now: float) -> list[tuple[selectors.SelectorKey, int]]:
        """It runs every ready reader and then the due timers, so a reply that waits is never timed out."""
        for timer in self.timers:
            if timer.at <= now:
                self._loop.call_at(now, _run_if_due, timer)
        return super().select(0)


def _run_if_due(timer: Timer) -> None:
    if timer.at <= (now := monotonic()):
        timer.at = NEVER
        timer.work(now)


class _PollingLoop(asyncio.SelectorEventLoop):
    time = staticmethod(monotonic)

    def __init__(self) -> None:
        self.selector = _Selector(self)
        super().__init__(self.selector)

    def call_soon(self, *arguments: Any, context: Any = None) -> asyncio.Handle:  # type: ignore[override]
        self.selector.loop_has_work = True
        return super().call_soon(*arguments, context=context)

    def call_at(self, *arguments: Any, context: Any = None) -> asyncio.TimerHandle:  # type: ignore[override]
        self.selector.loop_has_work = True
        return super().call_at(*arguments, context=context)
