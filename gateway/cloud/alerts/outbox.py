"""Webhooks and alerts that wait to be delivered.

Each is stored in the transaction of its cause, and deleted after it was delivered. So none is lost, and one
can come twice if the service dies in between.
"""

import dataclasses
import hashlib
import json
import time
import uuid
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import sqlalchemy as sa

from gateway.cloud.alerts.text import PRIORITIES, Alert
from gateway.cloud.database.tables import Row, deliveries, gateways
from gateway.cloud.signing_key import SigningKey

STORE_WORDS = (gateways.c.name.label("store_name"), gateways.c.time_zone, gateways.c.door_names)


def receiver_id(kind: str, url: str) -> str:
    """A URL may hold a secret, so the database has only its hash."""
    return f"{kind}-{hashlib.sha256(url.encode()).hexdigest()[:16]}"


def alert_of(condition: Any, store: Row | None, at: float, **state: Any) -> Alert:
    """`condition` has the columns of its table, and `store` has `STORE_WORDS`."""
    door = (condition.details or {}).get("door")  # of a call for help
    return Alert(
        name=condition.name,
        at=at,
        gateway=condition.gateway,
        store_name=store.store_name if store else None,
        time_zone=store.time_zone if store else None,
        place=condition.source or condition.door,
        door=condition.door,
        door_name=(store.door_names or {}).get(condition.door or door) if store else None,
        **{"cause": condition.cause, "details": condition.details} | state,
    )


class Outbox:
    def __init__(
        self, key: SigningKey, webhooks: Sequence[str], alerts: Mapping[str, Sequence[str] | None]
    ) -> None:
        """`alerts` has, for each receiver, the patterns of its stores if it is limited to some."""
        self._key, self._webhooks, self._alerts = key, webhooks, alerts

    def add_webhook(
        self, connection: sa.Connection, kind: str, data: dict[str, Any], at: float, *, secret: bool = False
    ) -> None:
        if self._webhooks:
            body = json.dumps({"type": kind, "timestamp": at, "data": data})
            _add(connection, self._webhooks, self._key.encrypt(body) if secret else body, encrypted=secret)

    def alert_receivers(self, gateway: str) -> list[str]:
        return [
            receiver
            for receiver, stores in self._alerts.items()
            if not (stores and gateway) or any(fnmatchcase(gateway, each) for each in stores)
        ]

    def add_alert(self, connection: sa.Connection, condition: Any, at: float, **state: Any) -> None:
        store = connection.execute(sa.select(*STORE_WORDS).where(gateways.c.id == condition.gateway)).first()
        alert = alert_of(condition, store, at, **state)
        subject = f"{alert.gateway} {alert.name} {alert.place}".strip()
        receivers = self.alert_receivers(alert.gateway)
        if alert.reminder:  # They must not pile up for a receiver that is down.
            waiting = sa.select(deliveries.c.id).filter_by(subject=subject)
            receivers = [
                each for each in receivers if not connection.scalar(waiting.filter_by(receiver=each))
            ]
        if receivers:
            body, priority = json.dumps(dataclasses.asdict(alert)), PRIORITIES.get(alert.name, 0)
            _add(connection, receivers, body, encrypted=False, subject=subject, priority=priority)


def _add(connection: sa.Connection, receivers: Sequence[str], body: str, **columns: object) -> None:
    now = time.time()
    row = {"message_id": f"msg_{uuid.uuid4().hex}", "body": body, "attempts": 0, **columns}
    rows = [{**row, "receiver": each, "created_at": now, "due_at": now} for each in receivers]
    connection.execute(deliveries.insert(), rows)
