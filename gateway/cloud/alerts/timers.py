"""What is due after a time: unanswered openings, reminders, and all-clears that wait for a cause."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import sqlalchemy as sa

from gateway.cloud.alerts import openings
from gateway.cloud.alerts.absences import cause_of_absence
from gateway.cloud.alerts.alert_state import OFFLINE, Conditions
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import conditions

Work = Callable[[sa.Connection], Any]

_TIMED = conditions.select().order_by(conditions.c.remind_at).limit(100)
_DUE = _TIMED.where(conditions.c.remind_at <= sa.bindparam("now"), conditions.c.name != OFFLINE)
_RETURNED = _TIMED.where(conditions.c.remind_at.is_not(None), conditions.c.name == OFFLINE)


class Timers:
    def __init__(
        self, database: Database, write: Callable[[Work], Awaitable[Any]], state: Conditions
    ) -> None:
        self._database, self._write, self._state = database, write, state

    async def check(self) -> None:
        """It looks without a transaction, so that an opening does not wait for it."""
        while works := await self._database.read(self._find):
            await self._write(lambda connection: [work(connection) for work in works])

    def _find(self, connection: sa.Connection) -> list[Work]:
        now, state = time.time(), self._state
        works: list[Work] = [
            partial(state.unanswered, command=command) for command in openings.unanswered(connection)
        ]
        works += [partial(state.remind, alert=row) for row in connection.execute(_DUE, {"now": now})]
        for row in connection.execute(_RETURNED).all():
            is_due = row.remind_at <= now
            if (cause := cause_of_absence(connection, row, last_chance=is_due)) or is_due:
                works.append(partial(state.explain_return, gateway=row.gateway, cause=cause))
        return works
