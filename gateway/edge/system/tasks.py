"""Background work that cannot fail silently."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class Tasks:
    """An unexpected error sets `failed`. The service then relocks and exits, to be restarted."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.stopping = False  # once it is set, nothing new may release a lock
        self._running: dict[asyncio.Task[Any], None] = {}
        self.failed: asyncio.Future[BaseException] = self._loop.create_future()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = self._loop.create_task(work)
        self._running[task] = None
        task.add_done_callback(self._ended)
        return task

    def call_at(self, when: float, work: Callable[[], None]) -> asyncio.TimerHandle:
        return self._loop.call_at(when, self._call, work)

    async def cancel(self) -> None:
        while running := list(self._running):
            for task in running:
                task.cancel()
            await asyncio.wait(running)

    def _call(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self._fail(error)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        del self._running[task]
        if not task.cancelled() and (error := task.exception()):
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        if not self.failed.done():
            self.failed.set_result(error)


class Wakeup:
    """A sleep, for one sleeper, that others can end early."""

    def __init__(self) -> None:
        self.woken = False
        self._sleeper: asyncio.Future[None] | None = None

    def wake(self) -> None:
        self.woken = True
        if self._sleeper and not self._sleeper.done():
            self._sleeper.set_result(None)

    async def sleep(self, seconds: float | None = None) -> None:
        """Returns at once if it was woken since the last sleep ended."""
        if not self.woken:
            loop = asyncio.get_running_loop()
            self._sleeper = loop.create_future()
            timer = None if seconds is None else loop.call_later(seconds, self.wake)
            try:
                await self._sleeper
            finally:
                if timer:
                    timer.cancel()
        self.woken = False
