"""Pruning the journal in the background."""

import asyncio
import contextlib

from gateway.edge.journal.journal import JournalError
from gateway.edge.journal.pruning import prune
from gateway.edge.system.clock import Clock
from gateway.edge.system.storage import Storage

_EVERY_S = 3600
_BETWEEN_BATCHES_S = 0.05


async def keep_pruning(storage: Storage, clock: Clock, retention_s: float) -> None:
    uptime = clock.uptime()
    while True:
        more, now = False, clock.wall() if clock.trusted else clock.cloud_time
        with contextlib.suppress(JournalError):
            more = await storage.call(prune, storage.journal, uptime, now, clock.trusted, retention_s)
        await asyncio.sleep(_BETWEEN_BATCHES_S if more else min(_EVERY_S, retention_s / 4))
        # The batches of one round leave one mark.
        uptime = uptime if more else clock.uptime()
