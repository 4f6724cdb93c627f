"""Webhooks and alerts that wait to be delivered.

Each is stored in the transaction of its cause, and deleted after it was delivered. So none is lost, and one
can come twice if the service dies in between.
"""

import hashlib
import json
import time
import uuid
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from gateway.cloud.database.tables import deliveries
from gateway.cloud.signing_key import SigningKey


def receiver_id(kind: str, url: str) -> str:
    """A URL may hold a secret, so the database has only its hash."""
    return f"{kind}-{hashlib.sha256(url.encode()).hexdigest()[:16]}"


class Outbox:
    def __init__(self, key: SigningKey, webhooks: Sequence[str], alerts: Sequence[str]) -> None:
        self._key, self._webhooks, self._alerts = key, webhooks, alerts

    def add_webhook(
        self, connection: sa.Connection, kind: str, data: dict[str, Any], at: float, *, secret: bool = False
    ) -> None:
        if self._webhooks:
            body = json.dumps({"type": kind, "timestamp": at, "data": data})
            _add(connection, self._webhooks, self._key.encrypt(body) if secret else body, encrypted=secret)

    def add_alert(self, connection: sa.Connection, alert: dict[str, Any]) -> None:
        if self._alerts:
            _add(connection, self._alerts, json.dumps(alert), encrypted=False)


def _add(connection: sa.Connection, receivers: Sequence[str], body: str, *, encrypted: bool) -> None:
    now = time.time()
    row = {"message_id": f"msg_{uuid.uuid4().hex}", "body": body, "encrypted": encrypted, "attempts": 0}
    rows = [{**row, "receiver": each, "created_at": now, "due_at": now} for each in receivers]
    connection.execute(deliveries.insert(), rows)
