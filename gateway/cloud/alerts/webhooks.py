"""Delivering webhooks to one receiver, signed as Standard Webhooks describes."""

import asyncio
import binascii
import time
from datetime import UTC, datetime
from typing import NoReturn
from urllib.parse import urlsplit

import httpx2
import sqlalchemy as sa
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from gateway.cloud.alerts.outbox import receiver_id
from gateway.cloud.config import WebhookSettings
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row, deliveries
from gateway.cloud.signing_key import SigningKey
from gateway.cloud.workers import POLL_S, complain, logging_failures
from gateway.common.backoff import Backoff
from gateway.common.files import read_secret
from gateway.errors import UserError

_AT_ONCE = 16
_TIMEOUT_S = 15
_LONGEST_PAUSE_S, _LONGEST_RECEIVER_PAUSE_S = 600, 30


class WebhookReceiver:
    """Raises UserError."""

    def __init__(self, settings: WebhookSettings) -> None:
        self.id = receiver_id("webhook", settings.url)
        self._url, self._host = settings.url, urlsplit(settings.url).hostname
        secret = read_secret(settings.secret_file).strip()
        try:
            if not secret.startswith("whsec_"):
                raise EmptyWebhookSecretError
            self._signer = Webhook(secret)
        except (EmptyWebhookSecretError, binascii.Error, ValueError):
            raise UserError(
                f"{settings.secret_file}: must hold whsec_ and then a secret in base64; "
                'make one with: echo "whsec_$(openssl rand -base64 32)"'
            ) from None

    async def deliver(self, database: Database, key: SigningKey) -> NoReturn:
        """A message that is refused waits by itself. If none gets through, the whole receiver waits too."""
        backoff = Backoff(POLL_S, _LONGEST_RECEIVER_PAUSE_S)
        async with httpx2.AsyncClient(timeout=None, trust_env=False) as http:
            while True:
                delivered = None
                with logging_failures("delivering webhooks"):
                    delivered = await self._deliver_due(database, key, http)
                if delivered:
                    backoff.reset()
                else:
                    await asyncio.sleep(POLL_S if delivered is None else backoff.failed())

    async def _deliver_due(self, database: Database, key: SigningKey, http: httpx2.AsyncClient) -> int | None:
        """Returns how many got through, or None if none was due."""
        due = deliveries.select().where(deliveries.c.receiver == self.id, deliveries.c.due_at <= time.time())
        if not (rows := await database.select(due.order_by(deliveries.c.due_at).limit(_AT_ONCE))):
            return None
        taken = await asyncio.gather(*(self._post(http, key, row) for row in rows))

        def store(connection: sa.Connection) -> None:
            done = [row.id for row, was_taken in zip(rows, taken, strict=True) if was_taken]
            connection.execute(deliveries.delete().where(deliveries.c.id.in_(done)))
            for row in rows:
                if row.id not in done:
                    due_at = time.time() + Backoff(1, _LONGEST_PAUSE_S).after(row.attempts + 1)
                    again = deliveries.update().filter_by(id=row.id)
                    connection.execute(again.values(attempts=row.attempts + 1, due_at=due_at))

        await database.run(store)
        # Old messages that it refuses again and again do not show that the receiver is down.
        return sum(taken) or (0 if len(rows) == _AT_ONCE else None)

    async def _post(self, http: httpx2.AsyncClient, key: SigningKey, row: Row) -> bool:
        if (body := key.decrypt(row.body) if row.encrypted else row.body) is None:
            return True  # It held a pass under an earlier key, and a newer one is announced.
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": row.message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(row.message_id, now, body),
        }
        try:
            async with (
                asyncio.timeout(_TIMEOUT_S),
                http.stream("POST", self._url, content=body, headers=headers) as reply,
            ):
                if reply.is_success:
                    async for _ in reply.aiter_raw():  # Read to the end, so that the connection is kept.
                        pass
                    return True
                cause = f"it answered {reply.status_code}"
        except (httpx2.HTTPError, TimeoutError) as error:
            cause = str(error) or "it did not answer"
        complain(self.id, f"a webhook to {self._host} failed, and will be sent again: {cause}")
        return False
