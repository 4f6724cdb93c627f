"""Delivering webhooks to one receiver, signed as Standard Webhooks describes."""

import asyncio
import base64
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

import httpx2
import sqlalchemy as sa
from standardwebhooks.webhooks import Webhook

from gateway.cloud.alerts.outbox import receiver_id
from gateway.cloud.config import WebhookSettings
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row, deliveries
from gateway.cloud.signing_key import SigningKey
from gateway.cloud.workers import POLL_S, complain, logging_failures, until_stored
from gateway.common.backoff import Backoff
from gateway.common.files import read_secret
from gateway.errors import UserError

# A message that has had no answer for `_SLOW_S` makes room for another, up to `_MOST_AT_ONCE`.
_AT_ONCE, _MOST_AT_ONCE, _SLOW_S = 16, 96, 1
_LEAST_SECRET_BYTES = 24
_TIMEOUT_S = 15
_LONGEST_PAUSE_S, _LONGEST_RECEIVER_PAUSE_S = 600, 30


class WebhookSigner:
    """Raises UserError."""

    def __init__(self, secret_file: Path) -> None:
        secret = read_secret(secret_file).strip()
        try:
            # Like the libraries that verify, this takes base64 without its padding.
            raw = (
                base64.b64decode(secret.removeprefix("whsec_") + "==") if secret.startswith("whsec_") else b""
            )
        except ValueError:
            raw = b""
        if len(raw) < _LEAST_SECRET_BYTES:
            raise UserError(
                f"{secret_file}: must hold whsec_ and then a secret in base64, of at least "
                f'{_LEAST_SECRET_BYTES} bytes; make one with: echo "whsec_$(openssl rand -base64 32)"'
            )
        self._webhook = Webhook(raw)

    def headers(self, message_id: str, body: str) -> dict[str, str]:
        now = datetime.now(UTC)
        return {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._webhook.sign(message_id, now, body),
        }


class WebhookReceiver:
    """Raises UserError."""

    def __init__(self, settings: WebhookSettings) -> None:
        self.id = receiver_id("webhook", settings.url)
        self._url, self._host = settings.url, urlsplit(settings.url).hostname
        self.place = f"the webhook at {self._host}"
        self._signer = WebhookSigner(settings.secret_file)

    async def deliver(self, database: Database, key: SigningKey) -> NoReturn:
        """A message that hangs or is refused waits by itself. If none gets through, all others wait too."""
        backoff, failures, resume_at = Backoff(POLL_S, _LONGEST_RECEIVER_PAUSE_S), 0, 0.0
        posts: dict[asyncio.Task[bool], tuple[Row, float]] = {}
        async with httpx2.AsyncClient(timeout=None, trust_env=False) as http, asyncio.TaskGroup() as tasks:
            while True:
                now, rows = time.monotonic(), []
                recent = sum(now - began_at < _SLOW_S for _, began_at in posts.values())
                room = min(_AT_ONCE - recent, _MOST_AT_ONCE - len(posts))
                if room > 0 and now >= resume_at:
                    with logging_failures("delivering webhooks"):
                        rows = await database.select(self._due([row.id for row, _ in posts.values()], room))
                    if (
                        len(rows) < room
                    ):  # Old messages that it refuses do not show that the receiver is down.
                        failures = 0
                posts |= {tasks.create_task(self._post(http, key, row)): (row, now) for row in rows}
                if not posts:
                    await asyncio.sleep(POLL_S)
                    continue
                await asyncio.wait(posts, timeout=POLL_S, return_when=asyncio.FIRST_COMPLETED)
                await asyncio.wait(posts, timeout=POLL_S / 20)  # Those that end together share a commit.
                if not (
                    ended := [(posts.pop(task)[0], task.result()) for task in list(posts) if task.done()]
                ):
                    continue
                await until_stored(partial(database.run, partial(_store, ended=ended)))
                if any(taken for _, taken in ended):
                    backoff.reset()
                    failures, resume_at = 0, 0
                elif (failures := failures + len(ended)) >= _AT_ONCE and rows:
                    failures, resume_at = 0, time.monotonic() + backoff.failed()

    def _due(self, under_way: list[int], most: int) -> sa.Executable:
        due = deliveries.select().filter_by(receiver=self.id).where(deliveries.c.due_at <= time.time())
        return due.where(deliveries.c.id.not_in(under_way)).order_by(deliveries.c.due_at).limit(most)

    async def _post(self, http: httpx2.AsyncClient, key: SigningKey, row: Row) -> bool:
        if (body := key.decrypt(row.body) if row.encrypted else row.body) is None:
            return True  # It held a pass under an earlier key, and a newer one is announced.
        headers = self._signer.headers(row.message_id, body)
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
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            cause = str(error) or "it did not answer"
        complain(self.id, f"a webhook to {self._host} failed, and will be sent again: {cause}")
        return False


def _store(connection: sa.Connection, ended: list[tuple[Row, bool]]) -> None:
    connection.execute(
        deliveries.delete().where(deliveries.c.id.in_([row.id for row, taken in ended if taken]))
    )
    for row, taken in ended:
        if not taken:
            due_at = time.time() + Backoff(1, _LONGEST_PAUSE_S).after(row.attempts + 1)
            again = deliveries.update().filter_by(id=row.id)
            connection.execute(again.values(attempts=row.attempts + 1, due_at=due_at))
