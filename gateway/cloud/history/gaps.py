"""Fetching from each store the results and events that never arrived.

The client fills the gaps that it sees while it runs. This also finds those from a time when no process ran,
because it compares the `seq` in a store's status with what the database has.
"""

import logging
import time

import sqlalchemy as sa

from gateway.client import AsyncClient, Enrolment, Event, Result, read_record
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row, events, gateways
from gateway.cloud.history.events import History
from gateway.cloud.history.intake import store_records
from gateway.cloud.stores.records import Stores

log = logging.getLogger(__name__)

# A status may overtake the records that it counts.
PATIENCE_S = 5
_AFTER_SILENCE_S, _AFTER_REFUSAL_S = 10, 600
_BEHIND = gateways.c.seq > gateways.c.complete_to


class GapFiller:
    def __init__(self, database: Database, client: AsyncClient, stores: Stores, history: History) -> None:
        self._database, self._client, self._stores, self._history = database, client, stores, history

    async def stores_with_gaps(self) -> list[str]:
        due = gateways.c.fill_at <= time.time()
        unchecked = _BEHIND & gateways.c.online & (gateways.c.fill_at.is_(None) | due)
        if not await self._database.select(sa.select(gateways.c.id).where(unchecked).limit(1)):
            return []
        arrived = sa.select(sa.func.count()).where(
            events.c.gateway == gateways.c.id,
            events.c.epoch == gateways.c.epoch,
            events.c.seq > gateways.c.complete_to,
            events.c.seq <= gateways.c.seq,
        )
        complete = arrived.scalar_subquery() == gateways.c.seq - gateways.c.complete_to

        def check(connection: sa.Connection) -> list[str]:
            stores = gateways.update().where(unchecked)
            connection.execute(stores.where(complete).values(complete_to=gateways.c.seq, fill_at=None))
            connection.execute(
                stores.where(gateways.c.fill_at.is_(None)).values(fill_at=time.time() + PATIENCE_S)
            )
            return list(connection.scalars(sa.select(gateways.c.id).where(unchecked)))

        found: list[str] = await self._history.write(check)
        return found

    async def fill(self, gateway: str) -> bool:
        """Asks from the first missing record on. What the store no longer has is given up."""
        for store in await self._database.select(gateways.select().filter_by(id=gateway).where(_BEHIND)):
            if "inspect" not in store.status.get("features", ()):
                await self._note(store, fill_at=time.time() + _AFTER_REFUSAL_S)
            elif (refusal := await self._fetch(store)) is None:
                await self._note(store, complete_to=store.seq, fill_at=None)
            else:
                log.warning(
                    "%s: missing events were not fetched (%s: %s)", gateway, refusal.reason, refusal.detail
                )
                pause_s = _AFTER_REFUSAL_S if refusal.reason == "not_permitted" else _AFTER_SILENCE_S
                await self._note(store, fill_at=time.time() + pause_s)
        return False

    async def _fetch(self, store: Row) -> Result | None:
        """Returns the answer that held no page, if there was one."""
        have = sa.select(events.c.seq).filter_by(gateway=store.id, epoch=store.epoch).order_by(events.c.seq)
        complete_to = store.complete_to
        for (seq,) in await self._database.select(have.where(events.c.seq > complete_to)):
            complete_to += seq == complete_to + 1
        if complete_to >= store.seq:
            return None
        query = {"epoch": store.epoch, "after_seq": complete_to}
        async for page in self._client.inspect_pages(store.id, "messages", query):
            if page.report is None:
                return page
            read = (_verified(token, self._stores.enrolments[store.id]) for token in page.report["messages"])
            if verified := [message for message in read if message]:
                await store_records(self._history, verified)
                if (verified[-1].seq or 0) >= store.seq:
                    break
        return None

    async def _note(self, store: Row, **changes: float | None) -> None:
        same_journal = gateways.update().filter_by(id=store.id, epoch=store.epoch).values(changes)
        await self._database.change(same_journal)


def _verified(token: str, enrolment: Enrolment) -> Event | Result | None:
    if (message := read_record(token, enrolment)) is None:
        log.warning("%s: a fetched record was not signed by a key in its enrolment record", enrolment.gateway)
    return message
