"""Pruning the journal in the background."""

import asyncio
import contextlib
from functools import partial

from gateway.edge.journal.journal import JournalError
from gateway.edge.journal.pruning import prune_by_clock, prune_by_running_time
from gateway.edge.system.clock import Clock
from gateway.edge.system.storage import Storage

_EVERY_S = 3600
_WAIT_FOR_TIME_S = 1.0
_BETWEEN_BATCHES_S = 0.05


async def keep_pruning(storage: Storage, clock: Clock, retention_s: float) -> None:
    every_s = min(_EVERY_S, retention_s)
    counted_at, more = clock.now().monotonic, False
    while True:
        now = clock.now()
        if now.trusted:
            work = partial(prune_by_clock, storage.journal, now.wall, retention_s)
        elif clock.cloud_time is not None and (more or now.monotonic - counted_at >= every_s):
            # Never at the start: by now several tokens have said what time it is.
            ran_s = now.monotonic - counted_at
            work = partial(prune_by_running_time, storage.journal, ran_s, clock.cloud_time, retention_s)
        else:
            await asyncio.sleep(_WAIT_FOR_TIME_S)
            continue
        counted_at, more = now.monotonic, False
        with contextlib.suppress(JournalError):
            more = await storage.call(work)
        await asyncio.sleep(_BETWEEN_BATCHES_S if more else every_s)
