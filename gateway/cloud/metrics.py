"""Prometheus metrics. They name no store, so they stay small for any fleet."""

import time
from collections.abc import Iterator

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from sqlalchemy.exc import DBAPIError

from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import commands, conditions, deliveries, gateways, wishes
from gateway.cloud.stores.records import is_following

_GAUGES = {
    "stores": "Stores that have been added",
    "stores_online": "Stores that are online",
    "stores_with_gaps": "Stores with results or events that have not arrived",
    "alerts_active": "Alerts without an all-clear",
    "commands_unsettled": "Commands without a final answer",
    "wishes_pending": "Wishes that no store has confirmed or refused yet",
    "deliveries_waiting": "Webhooks and alerts that have not been delivered",
    "oldest_delivery_seconds": "How long the oldest of them has waited",
    "broker_connected": "1 if a process of the service hears the broker",
    "database_up": "1 if this process reaches the database. If not, the other gauges are old",
}


class Metrics:
    """Counters are this process's own. Gauges come from the database, and are the same in each process."""

    def __init__(self, database: Database) -> None:
        self._database, self._registry = database, CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._gauges = {
            name: Gauge(f"door_fleet_{name}", text, registry=self._registry) for name, text in _GAUGES.items()
        }
        self._messages = Counter(
            "door_fleet_messages", "Messages from stores", ["kind"], registry=self._registry
        )
        self._openings = Histogram(
            "door_fleet_opening_seconds", "Requests to open a door", ["outcome"], registry=self._registry
        )

    def received(self, kind: str) -> None:
        self._messages.labels(kind).inc()

    def opened(self, outcome: str, seconds: float) -> None:
        self._openings.labels(outcome).observe(seconds)

    async def text(self) -> bytes:
        try:
            values = await self._database.read(lambda connection: dict(_measure(connection)))
        except DBAPIError:
            values = {"database_up": 0}
        for name, value in values.items():
            self._gauges[name].set(value)
        return generate_latest(self._registry)


def _measure(connection: sa.Connection) -> Iterator[tuple[str, float]]:
    for name, table, which in (
        ("stores", gateways, sa.true()),
        ("stores_online", gateways, gateways.c.online),
        ("stores_with_gaps", gateways, gateways.c.seq > gateways.c.complete_to),
        ("alerts_active", conditions, conditions.c.active),
        ("commands_unsettled", commands, commands.c.settle_at.is_not(None)),
        ("wishes_pending", wishes, wishes.c.due_at.is_not(None)),
        ("deliveries_waiting", deliveries, sa.true()),
    ):
        yield (
            name,
            connection.execute(sa.select(sa.func.count()).select_from(table).where(which)).scalar_one(),
        )
    oldest = connection.scalar(sa.select(deliveries.c.created_at).order_by(deliveries.c.id).limit(1))
    yield "oldest_delivery_seconds", time.time() - oldest if oldest else 0
    yield "broker_connected", is_following(connection)
    yield "database_up", 1
