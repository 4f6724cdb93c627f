"""Listening to all stores, which the leading process does."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from typing import NoReturn

import sqlalchemy as sa

from gateway.client import AsyncClient, ConnectionChange, Event, Notice, Result, Status, Unverified
from gateway.client.messages import read_status
from gateway.cloud.alerts.alert_state import BROKER, Conditions
from gateway.cloud.config import Config
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import service
from gateway.cloud.history.events import History
from gateway.cloud.history.gaps import GapFiller
from gateway.cloud.history.intake import Intake
from gateway.cloud.history.statuses import SILENT_AFTER_S, Statuses
from gateway.cloud.metrics import Metrics
from gateway.cloud.stores.records import Stores
from gateway.cloud.workers import complain, repeat, run_together, until_stored

CHECK_GAPS_EVERY_S, CHECK_SILENCE_EVERY_S, ASK_EVERY_S = 2.0, 10.0, 3.0
# A start, or a broker's restart, takes a moment whatever `offline_after_s` says.
_LEAST_BROKER_ABSENCE_S = 5
# A store's return may be waiting in a backlog. But a backlog that never ends must not silence the alert.
_WAIT_FOR_BACKLOG_S = 30


class Follower:
    def __init__(
        self,
        config: Config,
        database: Database,
        client: AsyncClient,
        stores: Stores,
        history: History,
        conditions: Conditions,
        metrics: Metrics,
        *,
        may_inspect: bool,
        on_connection_change: Callable[[bool], None],
    ) -> None:
        self._config, self._database, self._client, self._stores = config, database, client, stores
        self._conditions, self._metrics = conditions, metrics
        self._on_connection_change = on_connection_change
        self._statuses = Statuses(
            database, history.write, conditions, config.fleet.offline_after_s, may_inspect
        )
        self._gaps = GapFiller(database, client, stores, history, conditions, may_inspect=may_inspect)
        self._intake = Intake(history, self._gaps.stored)
        self.connected = False
        self._changed_at = time.monotonic()
        self._stored: tuple[bool, float] | None = None

    async def run(self) -> None:
        await run_together(
            self._follow() if self._config.gateways.has_broker else repeat(self._ask, ASK_EVERY_S),
            self._intake.write(),
            repeat(self._statuses.write_changes, 0.1),
            repeat(self._statuses.write_times, 1),
            repeat(self._watch_absences),
            repeat(self._watch_silence, CHECK_SILENCE_EVERY_S),
            self._fill_gaps(),
        )

    async def _ask(self) -> None:
        """Over HTTPS a store sends nothing unasked. So all its records are gaps, which its status shows."""
        self._notice(ConnectionChange(connected=True))
        for gateway in list(self._stores.enrolments):
            if (answer := await self._client.status(gateway)).status and answer.token:
                status = read_status({**answer.status, "iss": gateway}, answer.token.encode(), retained=False)
                await self._take(status)

    async def _follow(self) -> NoReturn:
        await until_stored(self._stores.load_changes)  # The client drops messages of stores that it lacks.
        ((instance,),) = await self._database.select(sa.select(service.c.instance))
        client_id = self._config.gateways.follow_client_id or f"door-fleet-{instance}"
        self._changed_at = time.monotonic()
        while True:
            following = self._client.follow(
                client_id=client_id, results=True, find_gaps=False, on_notice=self._notice
            )
            try:
                async with following as messages:
                    async for message in messages:
                        await self._take(message)
            except PermissionError as error:
                complain("subscription", f"{error}; let this login read results, events and status")
            self._notice(ConnectionChange(connected=False))
            await asyncio.sleep(5)

    async def _take(self, message: Event | Result | Status) -> None:
        self._metrics.received(type(message).__name__.lower())
        if isinstance(message, Status):
            self._statuses.note(message)
            self._gaps.heard(message)
        else:
            can_be_fetched = self._gaps.can_be_asked.get(message.gateway, False)
            await self._intake.take(message, can_be_fetched=can_be_fetched)

    async def _fill_gaps(self) -> NoReturn:
        async def check() -> None:
            if self.connected and not self._intake.is_behind:
                await self._gaps.check(self._changed_at)

        with contextlib.closing(self._gaps):
            await repeat(check, CHECK_GAPS_EVERY_S)

    def _notice(self, notice: Notice) -> None:
        if isinstance(notice, Unverified):
            self._metrics.received("unverified")
        elif isinstance(notice, ConnectionChange) and notice.connected != self.connected:
            self.connected, self._changed_at = notice.connected, time.monotonic()
            self._on_connection_change(notice.connected)

    async def _watch_absences(self) -> None:
        """Without the broker every store looks absent, so that is one alert, and the stores get none."""
        state = connected, changed_at = self.connected, self._changed_at
        absent_s = time.monotonic() - changed_at
        lost = absent_s >= max(self._config.fleet.offline_after_s, _LEAST_BROKER_ABSENCE_S)
        if state != self._stored and (connected or lost):
            at = time.time() - absent_s
            if connected:
                await self._statuses.allow_reconnecting()
            await self._database.run(lambda each: self._conditions.set(each, "", BROKER, not connected, at))
            self._stored = state
        if connected and state == (self.connected, self._changed_at):
            await self._statuses.alert_absent(_WAIT_FOR_BACKLOG_S if self._intake.is_behind else 0)

    async def _watch_silence(self) -> None:
        listened_s = time.monotonic() - self._changed_at
        if self.connected and listened_s > SILENT_AFTER_S and not self._intake.is_behind:
            await self._statuses.mark_silent()
