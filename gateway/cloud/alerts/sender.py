"""Choosing which alerts a receiver gets next.

The most urgent go first. Those of one subject stay in order, so that no all-clear passes its alert.

Most services do not say whether they refuse one message or all. So a new alert is always tried at once, and
never shares a message with one that was refused. Those are tried again in smaller and smaller groups, until
one that is never taken stands alone.
"""

import asyncio
import json
import logging
import time
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import NoReturn

import sqlalchemy as sa

from gateway.cloud.alerts.receivers import AlertReceiver
from gateway.cloud.alerts.text import Alert
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row, deliveries, gateways
from gateway.cloud.workers import POLL_S, complain, logging_failures, until_stored
from gateway.common.backoff import Backoff

log = logging.getLogger(__name__)

# More than this many new alerts share messages.
_SEPARATELY, _MOST_LINES = 10, 64
_LONGEST_PAUSE_S = 30
# After this many refusals, the cause is not just a bad moment.
_TRIES = 4

_EARLIER = deliveries.alias("earlier")
_FIRST_OF_ITS_SUBJECT = ~sa.exists().where(
    _EARLIER.c.receiver == deliveries.c.receiver,
    _EARLIER.c.subject == deliveries.c.subject,
    _EARLIER.c.id < deliveries.c.id,
)


class AlertSender:
    def __init__(self, receiver: AlertReceiver, database: Database) -> None:
        self._receiver, self._database = receiver, database
        self._waiting = deliveries.select().filter_by(receiver=receiver.id).limit(_MOST_LINES)
        self._backoff, self._retry_at = Backoff(2 * POLL_S, _LONGEST_PAUSE_S), 0.0
        self._retried_at_once, self._free_at = _MOST_LINES, 0.0
        # When the receiver last began to refuse. It is None once it has taken a message.
        self.refusing_since: float | None = None

    async def run(self) -> NoReturn:
        with logging_failures("checking the stores of a receiver"):
            await self._warn_of_unknown_stores()
        while True:
            with logging_failures("delivering alerts"):
                while (rows := await self._next_message()) and await self._deliver(rows):
                    pass
            await asyncio.sleep(POLL_S)

    async def _next_message(self) -> list[Row]:
        await asyncio.sleep(self._free_at - time.monotonic())  # A fire may come meanwhile.
        column, is_retry = deliveries.c, deliveries.c.attempts > 0
        due = self._waiting.where(column.due_at <= time.time(), _FIRST_OF_ITS_SUBJECT)
        order: list[sa.ColumnElement[int] | sa.ColumnElement[bool]] = [column.priority.desc(), is_retry]
        if self.refusing_since is not None:
            # The others take turns, so that an urgent one that is never taken does not use up every try.
            cannot_wait = ~is_retry | ((column.priority > 0) & (column.attempts < _TRIES))
            due = due.where(cannot_wait) if time.monotonic() < self._retry_at else due
            order = [sa.case((cannot_wait, column.priority), else_=-1).desc(), is_retry, column.due_at]
        if not (firsts := await self._database.select(due.order_by(*order, column.id))):
            return []
        first = firsts[0]
        alike = [
            row for row in firsts if (row.priority, not row.attempts) == (first.priority, not first.attempts)
        ]
        subjects = [row.subject for row in alike]
        ids = [row.id for row in alike]
        later = self._waiting.where(column.subject.in_(subjects), column.id.not_in(ids)).order_by(column.id)
        rows = sorted(alike + await self._database.select(later), key=lambda row: subjects.index(row.subject))
        if len(rows) <= _SEPARATELY and not (first.attempts or self._receiver.gap_s):
            return rows[:1]
        rows = rows[: self._retried_at_once if first.attempts else _MOST_LINES]
        return rows[: self._receiver.how_many_fit(_alerts(rows))]

    async def _deliver(self, rows: list[Row]) -> bool:
        if await self._send(rows):
            await self._delete(rows)
            return True
        self._retried_at_once = max(1, len(rows) // 4)
        await self._postpone(rows)
        return len(rows) == 1 and rows[0].attempts + 1 >= _TRIES and await self._pass_over(rows[0])

    async def _pass_over(self, refused: Row) -> bool:
        """An alert that is still refused after later news of its subject was taken would only mislead."""
        following = self._waiting.where(deliveries.c.subject == refused.subject, deliveries.c.id > refused.id)
        if not (later := await self._database.select(following.order_by(deliveries.c.id))):
            return False
        news = min(later, key=lambda row: row.attempts)
        if not await self._send([news]):
            await self._postpone([news])
            return False
        # If the receiver has only just come back, the news is sent once more, in its place.
        if not (taken := await self._send([refused])):
            log.error("%s refuses an alert of %s, which is dropped", self._receiver.place, refused.subject)
            self.refusing_since = None
        await self._delete([refused, news] if not taken and news is later[0] else [refused])
        return True

    async def _send(self, rows: list[Row]) -> bool:
        await asyncio.sleep(self._free_at - time.monotonic())
        refusal = await self._receiver.send(_alerts(rows))
        now = time.monotonic()
        self._free_at = now + self._receiver.gap_s
        if refusal:
            self.refusing_since, self._retry_at = self.refusing_since or now, now + self._backoff.failed()
            complain(self._receiver.id, f"{self._receiver.place}: an alert will be sent again: {refusal}")
        else:
            self.refusing_since, self._retried_at_once = None, min(4 * self._retried_at_once, _MOST_LINES)
            self._backoff.reset()
        return not refusal

    async def _postpone(self, rows: list[Row]) -> None:
        due_at = time.time() + self._backoff.after(rows[0].attempts + 1)
        again = deliveries.update().where(_among(rows))
        await self._database.change(again.values(attempts=deliveries.c.attempts + 1, due_at=due_at))

    async def _delete(self, rows: list[Row]) -> None:
        await until_stored(partial(self._database.change, deliveries.delete().where(_among(rows))))

    async def _warn_of_unknown_stores(self) -> None:
        if self._receiver.stores:
            known = [row.id for row in await self._database.select(sa.select(gateways.c.id))]
            for pattern in self._receiver.stores:
                if not any(fnmatchcase(each, pattern) for each in known):
                    log.warning("%s: stores: no store has the id %r yet", self._receiver.place, pattern)


def _alerts(rows: Sequence[Row]) -> list[Alert]:
    return [Alert(**json.loads(row.body)) for row in rows]


def _among(rows: Sequence[Row]) -> sa.ColumnElement[bool]:
    return deliveries.c.id.in_([row.id for row in rows])
