"""The thread that waits for the disk, so that a slow disk cannot hold up the loop."""

import asyncio
import contextlib
import queue
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
# A fast disk is done within this time. Waiting for it costs less than leaving the loop and coming back.
_BRIEF_WAIT_S = 0.002


class Disk(Protocol):
    def run(self, work: Callable[[], T]) -> asyncio.Future[T]:
        """Work runs one piece at a time, in the order given."""


class DiskThread:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._work_to_do: queue.SimpleQueue[Callable[[], Any] | None] = queue.SimpleQueue()
        self._outcomes: queue.SimpleQueue[tuple[Any, Exception | None]] = queue.SimpleQueue()
        self._futures: deque[asyncio.Future[Any]] = deque()  # in the order of the work
        self._loop_is_waiting = False
        self._waking = 0  # deliveries whose callers have not run yet; later work must not overtake them
        # A daemon, unlike an executor's threads: a hung disk must not keep the process from exiting.
        threading.Thread(target=self._work, name="disk", daemon=True).start()

    def run(self, work: Callable[[], T]) -> asyncio.Future[T]:
        done: asyncio.Future[T] = asyncio.Future(loop=self._loop)
        self._loop_is_waiting = not self._futures and not self._waking
        self._futures.append(done)
        self._work_to_do.put(work)
        if self._loop_is_waiting:
            try:
                self._deliver(*self._outcomes.get(timeout=_BRIEF_WAIT_S))
            except queue.Empty:
                self._loop.call_soon(self._deliver_all)
            self._loop_is_waiting = False
        return done

    def close(self) -> None:
        self._work_to_do.put(None)

    def _work(self) -> None:
        while work := self._work_to_do.get():
            try:
                self._outcomes.put((work(), None))
            except Exception as error:
                self._outcomes.put((None, error))
            if not self._loop_is_waiting:
                with contextlib.suppress(RuntimeError):  # the loop has closed
                    self._loop.call_soon_threadsafe(self._deliver_all)

    def _deliver_all(self) -> None:
        while not self._outcomes.empty():
            self._deliver(*self._outcomes.get())
            self._waking += 1
            self._loop.call_soon(self._woke)

    def _woke(self) -> None:
        self._waking -= 1

    def _deliver(self, result: object, error: Exception | None) -> None:
        if (done := self._futures.popleft()).cancelled():
            return
        if error:
            done.set_exception(error)
        else:
            done.set_result(result)
