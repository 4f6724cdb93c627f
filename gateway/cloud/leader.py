"""Choosing the one process that follows the stores and sends what waits, for all processes.

The process that holds a lease in the database leads, and another takes over when the lease runs out. For a
moment two may lead. That is safe, because each write can be repeated.
"""

import asyncio
import contextlib
import logging
import time
import uuid
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn

from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import service
from gateway.cloud.workers import logging_failures

log = logging.getLogger(__name__)

LEASE_S, RENEW_S = 5.0, 1.0
_HEAD_START_S = 15
# The leader's work. It is given a function by which it says whether it hears the stores.
Lead = Callable[[Callable[[bool], None]], Coroutine[Any, Any, None]]


class Lease:
    def __init__(self, database: Database, lead: Lead) -> None:
        self._database, self._lead, self._name = database, lead, uuid.uuid4().hex
        self._following = False
        self._listening_since = 0.0
        self._task: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()

    async def keep(self) -> NoReturn:
        """While the database is down the leader stays, because no other process could take over."""
        while True:
            self._changed.clear()
            with logging_failures("renewing the lease"):
                await self._renew()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), RENEW_S)

    async def _renew(self) -> None:
        now = time.time()
        free = service.update().where((service.c.leader == self._name) | (service.c.lease_until < now))
        since = {"listening_since": self._listening_since} if self._following else {}
        held = await self._database.change(
            free.values(leader=self._name, lease_until=now + LEASE_S, following=self._following, **since)
        )
        if self._task and (self._task.done() or not held):
            await self._stop()
        if held and not self._task:
            log.info("this process now follows the stores")
            self._listening_since = now
            self._task = asyncio.create_task(self._lead(self._note_following))

    def _note_following(self, following: bool) -> None:
        # A store that found the broker a moment before we did has been heard again.
        now = time.time()
        self._listening_since = max(self._listening_since, now - _HEAD_START_S) if following else now
        self._following = following
        self._changed.set()

    async def release(self) -> None:
        """So that another process, or this one after a restart, need not wait for the lease to run out."""
        if self._task:
            await self._stop()
            with logging_failures("ending the lease"):
                ours = service.update().filter_by(leader=self._name)
                await self._database.change(ours.values(lease_until=0, following=False))

    async def _stop(self) -> None:
        assert self._task is not None
        task, self._task, self._following = self._task, None, False
        task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            log.error("following the stores failed, and begins again", exc_info=task.exception())
