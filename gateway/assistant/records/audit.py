"""Every proposal, decision and outcome, under its command id, with phone numbers masked."""

import logging
import time
from typing import Any

import sqlalchemy as sa

from gateway.assistant import phones
from gateway.assistant.calls import Caller, Offer
from gateway.assistant.text import storable
from gateway.cloud.access import CHAT
from gateway.cloud.audit import IS_CHAT_STEP
from gateway.cloud.database.connection import Database
from gateway.cloud.database.rows import run_built
from gateway.cloud.database.tables import audit

log = logging.getLogger(__name__)
MAX_DETAIL_CHARS = 1000
_INSERT = audit.insert()


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[str, list[dict[str, Any]]] = {}

    def hold(self, caller: Caller, step: str, detail: str, started: float | None = None) -> None:
        """For a step that changes nothing. It shares the commit of the next one, while someone waits outside.

        `started` is the step's beginning on the monotonic clock.
        """
        ms = None if started is None else round((time.monotonic() - started) * 1000, 1)
        detail = phones.mask(storable(detail))[:MAX_DETAIL_CHARS]
        log.info("%s %s: %r", caller.command_id, step, detail)
        row: dict[str, Any] = {
            "command_id": caller.command_id,
            "customer": caller.customer,
            "caller": CHAT.name,
        }
        row |= {"at": time.time(), "action": step, "details": {"detail": detail, "ms": ms}}
        self._waiting.setdefault(caller.command_id, []).append(row)

    def write_held(self, connection: sa.Connection, caller: Caller) -> None:
        for row in self._waiting.pop(caller.command_id, ()):
            run_built(connection, _INSERT, row)

    async def note(self, caller: Caller, step: str, detail: str, started: float | None = None) -> None:
        self.hold(caller, step, detail, started)
        rows = self._waiting.pop(caller.command_id)
        await self._database.run(lambda connection: connection.execute(_INSERT, rows))

    async def note_change(self, caller: Caller, offer: Offer, *, settled: bool) -> None:
        """Before the owner of the bookings is asked, and again once its answer is known."""
        self.hold(caller, "change", f"{offer.tool}: {'settled' if settled else 'asked'}")
        rows = self._waiting.pop(caller.command_id)
        rows[-1]["details"] |= {"offer": offer.model_dump(), "settled": settled}
        await self._database.run(lambda connection: connection.execute(_INSERT, rows))

    async def unsettled_changes(self, customer: str) -> list[Offer]:
        """Those of the last hour that the owner may or may not have made, through any channel."""
        query = audit.select().filter_by(customer=customer, action="change", caller=CHAT.name)
        rows = await self._database.select(query.where(audit.c.at > time.time() - 3600).order_by(audit.c.id))
        latest = {row.details["offer"]["key"]: row.details for row in rows}
        return [Offer.model_validate(each["offer"]) for each in latest.values() if not each["settled"]]

    async def read(
        self, *, command_id: str | None = None, customer: str | None = None, limit: int = 200
    ) -> list[dict[str, Any]]:
        """The latest entries, oldest first."""
        query = audit.select().where(IS_CHAT_STEP).order_by(audit.c.at.desc(), audit.c.id.desc())
        if command_id is not None:
            query = query.where(audit.c.command_id == command_id)
        if customer is not None:
            query = query.where(audit.c.customer == customer)
        # Many logins use the phone number as the customer's id. A shorter run of digits is only an id.
        return [
            {"id": row.id, "command_id": row.command_id, "customer": phones.mask(row.customer, min_digits=10)}
            | {"at": row.at, "step": row.action, **row.details}
            for row in reversed(await self._database.select(query.limit(limit)))
        ]
