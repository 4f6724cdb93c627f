"""Keeping each store's latest status, and noticing that a store is gone.

Ten thousand stores send 333 statuses a second, and most say nothing new. So statuses are collected here and
written in batches. One that is lost in a crash comes again, because the broker retains it.
"""

import itertools
import json
import math
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import sqlalchemy as sa

from gateway.client import Status
from gateway.client.presence import STALE_AFTER_S
from gateway.cloud.alerts.alert_state import OFFLINE, Conditions, active_in
from gateway.cloud.claims import digest_of, doors_of
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row, gateways
from gateway.cloud.history.losses import note_loss, note_rollback
from gateway.cloud.stores.records import note_key_ids

Write = Callable[[Callable[[sa.Connection], Any]], Awaitable[Any]]

_BATCH = 100
SILENT_AFTER_S = STALE_AFTER_S
# After the broker has returned, this is the least time that stores get to find it again.
RECONNECT_S = 15
# An alarm's event says more than the status does, so it gets a moment to arrive first.
COMPARE_AFTER_S = 3
# How much of its past is fetched from a store that was just added.
FIRST_RECORDS = 1000
# While a store takes one wish after another, its digest changes all the time.
_CHECK_A_BUSY_STORE_AFTER_S = 3

_UPDATE = gateways.update().where(gateways.c.id == sa.bindparam("gateway"))
_WRITTEN = (
    "online",
    "last_seen",
    "alert_at",
    "status",
    "has_alarm",
    "has_hold",
    "in_lockdown",
    "epoch",
    "seq",
    "first_seq",
    "complete_to",
    "has_digest",
    "check_at",
    "changed_at",
    "unanswered_at",
)


class Statuses:
    def __init__(
        self,
        database: Database,
        write: Write,
        conditions: Conditions,
        offline_after_s: float,
        may_inspect: bool,
    ) -> None:
        self._database, self._change, self._conditions = database, write, conditions
        self._offline_after_s, self._may_inspect = offline_after_s, may_inspect
        self._grace_s = max(offline_after_s, RECONNECT_S)
        self._changed: dict[str, Status] = {}
        self._heard: dict[str, float] = {}  # Stores whose status was the same as before.
        self._digests: dict[str, int] = {}
        self._compare_at: dict[str, float] = {}

    def note(self, status: Status) -> None:
        gateway = status.gateway
        if status.online and not status.retained:
            digest = hash(json.dumps({**status.claims, "iat": None}))
            if self._digests.get(gateway) == digest:
                self._heard[gateway] = status.as_of or time.time()
                return
            self._digests[gateway] = digest
        else:
            self._digests.pop(gateway, None)
        self._changed[gateway] = status

    async def write_changes(self) -> None:
        while batch := dict(itertools.islice(self._changed.items(), _BATCH)):
            alarmed = await self._change(partial(self._write, batch=batch))
            for gateway, status in batch.items():
                if self._changed[gateway] is status:
                    del self._changed[gateway]
            for gateway in alarmed:
                self._compare_at.setdefault(gateway, time.monotonic() + COMPARE_AFTER_S)
        now = time.monotonic()
        if due := [gateway for gateway, at in self._compare_at.items() if at <= now][:_BATCH]:
            await self._change(lambda connection: self._compare(connection, due))
            for gateway in due:
                del self._compare_at[gateway]

    async def write_times(self) -> None:
        """Within a batch, the stores share the earliest of their times."""
        while batch := dict(itertools.islice(self._heard.items(), _BATCH // 2)):
            seen = gateways.update().where(gateways.c.id.in_(batch), gateways.c.online)
            online = await self._update(seen.values(last_seen=min(batch.values())))
            for gateway in batch:
                del self._heard[gateway]
                if gateway not in online:  # It was added again, so its next status must be written whole.
                    self._digests.pop(gateway, None)

    async def allow_reconnecting(self) -> None:
        """While the service was not listening, an absence may have been the broker's fault."""
        earliest = time.time() + self._grace_s
        await self._update(gateways.update().where(gateways.c.alert_at < earliest).values(alert_at=earliest))

    async def mark_silent(self) -> None:
        """For stores that the client has never heard. Call it only after listening for `SILENT_AFTER_S`."""
        now = time.time()
        silent = gateways.update().where(gateways.c.online, gateways.c.last_seen < now - SILENT_AFTER_S)
        alert_at = now + max(RECONNECT_S, self._offline_after_s - SILENT_AFTER_S)
        for gateway in await self._update(silent.values(online=False, alert_at=alert_at)):
            self._digests.pop(gateway, None)

    async def alert_absent(self, later_by_s: float) -> None:
        due = gateways.c.alert_at <= time.time() - later_by_s
        absent = sa.select(gateways.c.id, gateways.c.last_seen).where(due)
        if not await self._database.select(absent.limit(1)):
            return

        def alert(connection: sa.Connection) -> None:
            for store in connection.execute(absent.limit(2 * _BATCH)).all():
                if store.id not in self._changed:
                    self._conditions.set(connection, store.id, OFFLINE, True, store.last_seen)
                    connection.execute(_UPDATE, {"gateway": store.id, "alert_at": None})

        await self._change(alert)

    async def _update(self, statement: sa.Update) -> set[str]:
        """Returns the stores that it changed."""
        changed: set[str] = await self._change(
            lambda each: set(each.scalars(statement.returning(gateways.c.id)))
        )
        return changed

    def _write(self, connection: sa.Connection, batch: dict[str, Status]) -> set[str]:
        """Returns the stores whose alarms are to be compared with those that were alerted."""
        locked = gateways.select().where(gateways.c.id.in_(batch)).with_for_update(key_share=True)
        rows = []
        for store in connection.execute(locked).all():
            status = batch[store.id]
            changes = self._came(connection, store, status) if status.online else self._went(store, status)
            rows.append({"gateway": store.id, **{name: store._mapping[name] for name in _WRITTEN}, **changes})
        if rows:
            connection.execute(_UPDATE, rows)
        online = [row["gateway"] for row in rows if row["online"]]
        alarmed = {row["gateway"] for row in rows if row["online"] and row["has_alarm"]}
        for gateway, name in active_in(connection, online):
            if name == OFFLINE:
                self._conditions.set(connection, gateway, OFFLINE, False, time.time())
            else:
                alarmed.add(gateway)
        return alarmed

    def _came(self, connection: sa.Connection, store: Row, status: Status) -> dict[str, Any]:
        doors, seq = doors_of(status.claims).values(), status.seq or 0
        # The broker's copy does not show that a store has returned, unless it is newer than its absence.
        if status.retained and not store.online and store.last_seen:
            same_records = status.epoch == store.epoch and seq <= store.seq
            if same_records and (status.as_of or 0) <= store.last_seen:
                return {}
        went_back = status.epoch == store.epoch and status.seq is not None and seq < store.seq
        if went_back and not _is_later_run(status, store.status or {}):
            if store.online:
                return {}
            went_back = False
        if (key_ids := status.claims.get("key_ids")) and key_ids != store.key_ids:
            note_key_ids(connection, store.id, key_ids)
        changes = {
            **_check_if_changed(store, status),
            "has_digest": "digest" in status.claims,
            "unanswered_at": store.unanswered_at if store.online else None,
            "online": True,
            "last_seen": status.as_of or store.last_seen or time.time(),
            "alert_at": None,
            "status": status.claims,
            "has_alarm": bool(status.alarms) or any(door.get("alarms") for door in doors),
            "has_hold": any(door.get("mode") == "hold_open" for door in doors),
            "in_lockdown": any(door.get("mode") == "lockdown" for door in doors),
        }
        if went_back:
            return changes | note_rollback(connection, self._conditions, store, seq) | _check_within(store, 0)
        if status.epoch in (None, store.epoch):
            return {**changes, "seq": max(seq, store.seq)}
        changes |= {"epoch": status.epoch, "seq": seq}
        if store.epoch is None:
            fetched = FIRST_RECORDS if self._may_inspect and "inspect" in status.features else 0
            return {**changes, "first_seq": seq, "complete_to": max(0, seq - fetched)}
        note_loss(connection, self._conditions, store, store.complete_to + 1, store.seq)
        return {**changes, "first_seq": 0, "complete_to": 0}

    def _went(self, store: Row, status: Status) -> dict[str, Any]:
        """A will was signed when the store connected, so the last status says more about its doors."""
        if not store.online:
            return {"status": store.status or status.claims}
        now = time.time()
        if status.retained:
            return {"online": False, "alert_at": now + self._grace_s}
        left_at = (status.as_of or now) if status.stale else now
        return {"online": False, "alert_at": left_at + self._offline_after_s}

    def _compare(self, connection: sa.Connection, stores: list[str]) -> None:
        latest = sa.select(gateways.c.id, gateways.c.status).where(
            gateways.c.id.in_(stores), gateways.c.online
        )
        for store in connection.execute(latest).all():
            self._conditions.compare_with_status(connection, store.id, store.status)


def _is_later_run(status: Status, before: dict[str, Any]) -> bool:
    """Otherwise it is an old status that has come again."""
    dated = status.claims.get("clock_trusted") and before.get("clock_trusted")
    later = status.claims.get("iat", 0) > before.get("iat", 0) if dated else not status.retained
    return later and status.claims.get("run") != before.get("run")


def _check_if_changed(store: Row, status: Status) -> dict[str, Any]:
    if digest_of(status.claims) == store.digest:
        return {}
    same_run = status.claims.get("run") == (store.status or {}).get("run")
    return _check_within(store, _CHECK_A_BUSY_STORE_AFTER_S if same_run and store.check_at else 0)


def _check_within(store: Row, seconds: float) -> dict[str, Any]:
    now = time.time()
    return {"check_at": min(store.check_at or math.inf, now + seconds), "changed_at": now}
