"""Delivering alerts to one receiver through Apprise, in order, so that no all-clear passes its alert."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NoReturn

from apprise import Apprise, NotifyFormat, NotifyType

from gateway.cloud.alerts import text as alert_text
from gateway.cloud.alerts.outbox import receiver_id
from gateway.cloud.alerts.text import Alert
from gateway.cloud.config import AlertSettings
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import deliveries
from gateway.cloud.workers import POLL_S, complain, logging_failures, until_stored
from gateway.common.backoff import Backoff
from gateway.common.files import read_secret
from gateway.errors import UserError

# More than this many waiting alerts share messages, because chat services limit how many they take.
_SEPARATELY = 10
_MOST_LINES, _LINE_CHARS = 50, 300
_LONGEST_PAUSE_S = 30


class AlertReceiver:
    """Raises UserError, which never quotes the URL: most hold a secret."""

    def __init__(self, settings: AlertSettings, number: int) -> None:
        url = (read_secret(settings.url_file) if settings.url_file else settings.url or "").strip()
        self.id = receiver_id(f"alert-{settings.language}", url)
        self.place, self._language = f"alerts.{number}", settings.language
        self._apprise = Apprise()
        if not self._apprise.add(url):
            raise UserError(
                f"{settings.url_file or self.place}: not a URL that Apprise can use, such as "
                '"json://alerts.example.com/doors"; `apprise --details` lists the forms'
            )
        # Apprise blocks, and a receiver that hangs must not take a thread that others need.
        self._thread = ThreadPoolExecutor(1, "alerts")

    async def send(self, alerts: list[Alert]) -> bool:
        def notify() -> bool:
            return bool(
                self._apprise.notify(
                    "\n".join(alert_text.line(alert, self._language) for alert in alerts),
                    alert_text.title(alerts, self._language),
                    NotifyType.FAILURE if any(alert.active for alert in alerts) else NotifyType.SUCCESS,
                    body_format=NotifyFormat.TEXT,
                )
            )

        return await asyncio.get_running_loop().run_in_executor(self._thread, notify)

    async def deliver(self, database: Database) -> NoReturn:
        backoff, pause_s = Backoff(2 * POLL_S, _LONGEST_PAUSE_S), POLL_S
        waiting = deliveries.select().filter_by(receiver=self.id).order_by(deliveries.c.id)
        while True:
            with logging_failures("delivering alerts"):
                while rows := await database.select(waiting.limit(_MOST_LINES)):
                    rows = rows[: self._lines_that_fit() if len(rows) > _SEPARATELY else 1]
                    if not await self.send([Alert(**json.loads(row.body)) for row in rows]):
                        complain(self.id, f"{self.place}: an alert was not taken, and will be sent again")
                        pause_s = backoff.failed()
                        break
                    backoff.reset()
                    pause_s = POLL_S
                    sent = deliveries.delete().where(deliveries.c.id.in_([row.id for row in rows]))
                    await until_stored(partial(database.change, sent))
            await asyncio.sleep(pause_s)

    def _lines_that_fit(self) -> int:
        """A service cuts a message that is too long for it."""
        return max(1, min(int(each.body_maxlen) for each in self._apprise) // _LINE_CHARS)
