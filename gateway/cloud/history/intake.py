"""Taking results and events from the broker into the database.

The broker keeps a message until we ask for the next one. So the caller waits here until the message is
stored, which takes one commit each. That is too slow when thousands of stores reconnect together. In such a
burst, records share commits if their store can be asked for them. `gaps` fetches any that a crash loses.
"""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from gateway.client import Event, Result
from gateway.cloud.history.events import History
from gateway.cloud.workers import logging_failures, until_stored

# More records than this in one second are a burst.
BURST = 20
_BATCH = 50
_SLOW_S, _CATCH_UP_S = 1, 2


class Intake:
    def __init__(self, history: History, on_stored: Callable[[list[Event | Result]], None]) -> None:
        self._history, self._on_stored = history, on_stored
        self._waiting: asyncio.Queue[Event | Result] = asyncio.Queue(2 * _BATCH)
        self._second, self._count = 0, 0
        self._writing_since: float | None = None
        self._behind_until = 0.0

    @property
    def is_behind(self) -> bool:
        """If so, a record that seems lost, or an absent store's status, may only be waiting to be read."""
        now = time.monotonic()
        return now < self._behind_until or now - (self._writing_since or now) > _SLOW_S

    async def take(self, message: Event | Result, *, can_be_fetched: bool) -> None:
        second = int(time.monotonic())
        self._second, self._count = second, self._count + 1 if second == self._second else 1
        await self._waiting.put(message)
        is_alarm = isinstance(message, Event) and message.active is not None
        if self._count <= BURST or is_alarm or not can_be_fetched or message.seq is None:
            await self._waiting.join()

    async def write(self) -> NoReturn:
        while True:
            batch = [await self._waiting.get()]
            batch += [self._waiting.get_nowait() for _ in range(min(self._waiting.qsize(), _BATCH - 1))]
            self._writing_since = started = time.monotonic()
            await store_records(self._history, batch)
            self._on_stored(batch)
            self._writing_since = None
            if len(batch) == _BATCH or time.monotonic() - started > _SLOW_S:
                self._behind_until = time.monotonic() + _CATCH_UP_S
            for _ in batch:
                self._waiting.task_done()


async def store_records(history: History, batch: list[Event | Result]) -> None:
    with logging_failures(f"storing {len(batch)} record(s), the first from {batch[0].gateway},"):
        await until_stored(partial(history.store, batch))
        return
    # A record that cannot be stored must not take the others with it.
    for message in batch if len(batch) > 1 else ():
        await store_records(history, [message])
