"""The work that one process does for all: following the stores, and sending what waits.

The process that holds a lease in the database leads, and another takes over when the lease runs out. For a
moment two may lead. That is safe, because each write can be repeated.
"""

import asyncio
import contextlib
import logging
import time
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

import sqlalchemy as sa

from gateway.client import ConnectionChange, Event, Notice, Result, Status, Unverified
from gateway.cloud.alerts.alert_state import BROKER
from gateway.cloud.database.tables import service
from gateway.cloud.history.gaps import GapFiller
from gateway.cloud.history.intake import Intake
from gateway.cloud.history.statuses import SILENT_AFTER_S, Statuses
from gateway.cloud.pruning import prune
from gateway.cloud.workers import complain, for_each_store, logging_failures, repeat, until_stored

if TYPE_CHECKING:
    from gateway.cloud.service import Fleet

log = logging.getLogger(__name__)

LEASE_S, RENEW_S = 5.0, 1.0
CHECK_GAPS_EVERY_S, CHECK_SILENCE_EVERY_S, _PRUNE_EVERY_S = 2.0, 10.0, 3600
# A start, or a broker's restart, takes a moment whatever `offline_after_s` says.
_LEAST_BROKER_ABSENCE_S = 5
# A store's return may be waiting in a backlog. But a backlog that never ends must not silence the alert.
_WAIT_FOR_BACKLOG_S = 30


class Lease:
    def __init__(self, fleet: "Fleet") -> None:
        self._fleet, self._name = fleet, uuid.uuid4().hex
        self._leader: Leader | None = None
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
        following = self._leader is not None and self._leader.connected
        free = service.update().where((service.c.leader == self._name) | (service.c.lease_until < now))
        held = await self._fleet.database.change(
            free.values(leader=self._name, lease_until=now + LEASE_S, following=following)
        )
        if self._task and (self._task.done() or not held):
            await self._stop()
        if held and not self._task:
            log.info("this process now follows the stores")
            self._leader = Leader(self._fleet, self._changed.set)
            self._task = asyncio.create_task(self._leader.run())

    async def release(self) -> None:
        """So that another process, or this one after a restart, need not wait for the lease to run out."""
        if self._task:
            await self._stop()
            with logging_failures("ending the lease"):
                ours = service.update().filter_by(leader=self._name)
                await self._fleet.database.change(ours.values(lease_until=0, following=False))

    async def _stop(self) -> None:
        assert self._task is not None
        task, self._task, self._leader = self._task, None, None
        task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            log.error("following the stores failed, and begins again", exc_info=task.exception())


class Leader:
    def __init__(self, fleet: "Fleet", on_connection_change: Callable[[], None]) -> None:
        self._fleet, self._settings = fleet, fleet.config.fleet
        self._on_connection_change = on_connection_change
        self._statuses = Statuses(
            fleet.database, fleet.history.write, fleet.conditions, self._settings.offline_after_s
        )
        self._gaps = GapFiller(fleet.database, fleet.client, fleet.stores, fleet.history)
        self._intake = Intake(fleet.history)
        self._can_be_asked: dict[str, bool] = {}
        self.connected = False
        self._changed_at = time.monotonic()
        self._stored: tuple[bool, float] | None = None

    async def run(self) -> None:
        fleet = self._fleet
        async with asyncio.TaskGroup() as tasks:
            for work in (
                self._follow(),
                self._intake.write(),
                repeat(self._statuses.write_changes, 0.1),
                repeat(self._statuses.write_times, 1),
                repeat(self._watch_absences),
                repeat(self._watch_silence, CHECK_SILENCE_EVERY_S),
                repeat(self._prune, _PRUNE_EVERY_S),
                until_stored(fleet.restorer.move_to_new_key),
                for_each_store(fleet.commands.stores_to_settle, fleet.commands.settle_next),
                for_each_store(fleet.sender.stores_with_wishes, fleet.sender.send_next),
                for_each_store(fleet.restorer.stores_with_passes_to_reissue, fleet.restorer.reissue_passes),
                for_each_store(self._stores_with_gaps, self._gaps.fill, CHECK_GAPS_EVERY_S),
                *(each.deliver(fleet.database, fleet.key) for each in fleet.webhooks),
                *(each.deliver(fleet.database) for each in fleet.alerts),
            ):
                tasks.create_task(work)

    async def _follow(self) -> NoReturn:
        fleet = self._fleet
        await until_stored(fleet.stores.load_changes)  # The client drops messages of stores that it lacks.
        ((instance,),) = await fleet.database.select(sa.select(service.c.instance))
        client_id = fleet.config.gateways.follow_client_id or f"door-fleet-{instance}"
        self._changed_at = time.monotonic()
        while True:
            following = fleet.client.follow(client_id=client_id, results=True, on_notice=self._notice)
            try:
                async with following as messages:
                    async for message in messages:
                        await self._take(message)
            except PermissionError as error:
                complain("subscription", f"{error}; let this login read results, events and status")
            self._notice(ConnectionChange(connected=False))
            await asyncio.sleep(5)

    async def _take(self, message: Event | Result | Status) -> None:
        self._fleet.metrics.received(type(message).__name__.lower())
        if isinstance(message, Status):
            self._statuses.note(message)
            self._can_be_asked[message.gateway] = "inspect" in message.features & self._fleet.key.actions
        else:
            await self._intake.take(message, can_be_fetched=self._can_be_asked.get(message.gateway, False))

    async def _stores_with_gaps(self) -> list[str]:
        return [] if self._intake.is_behind or not self.connected else await self._gaps.stores_with_gaps()

    def _notice(self, notice: Notice) -> None:
        if isinstance(notice, Unverified):
            self._fleet.metrics.received("unverified")
        elif isinstance(notice, ConnectionChange) and notice.connected != self.connected:
            self.connected, self._changed_at = notice.connected, time.monotonic()
            self._on_connection_change()

    async def _watch_absences(self) -> None:
        """Without the broker every store looks absent, so that is one alert, and the stores get none."""
        state = connected, changed_at = self.connected, self._changed_at
        absent_s = time.monotonic() - changed_at
        lost = absent_s >= max(self._settings.offline_after_s, _LEAST_BROKER_ABSENCE_S)
        if state != self._stored and (connected or lost):
            at = time.time() - absent_s
            if connected:
                await self._statuses.allow_reconnecting()
            await self._fleet.database.run(
                lambda each: self._fleet.conditions.set(each, "", BROKER, not connected, at)
            )
            self._stored = state
        if connected and state == (self.connected, self._changed_at):
            await self._statuses.alert_absent(_WAIT_FOR_BACKLOG_S if self._intake.is_behind else 0)

    async def _watch_silence(self) -> None:
        listened_s = time.monotonic() - self._changed_at
        if self.connected and listened_s > SILENT_AFTER_S and not self._intake.is_behind:
            await self._statuses.mark_silent()

    async def _prune(self) -> None:
        await prune(self._fleet.database, time.time() - self._settings.retention_days * 86400)
