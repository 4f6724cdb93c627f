"""Fetching from each store the results and events that never arrived.

The client's `GapFinder` and `Backfill` do the work. This tells them where the database's records end, and
stores how far they have come, so that a gap outlasts a restart or a change of leader.
"""

import itertools
import logging
import time
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import sqlalchemy as sa

from gateway.client import AsyncClient, Event, Gap, Result, Status
from gateway.client.backfill import REFUSALS, Backfill
from gateway.client.gaps import GapFinder
from gateway.cloud.alerts.alert_state import Conditions
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row, events, gateways
from gateway.cloud.history.events import History
from gateway.cloud.history.intake import store_records
from gateway.cloud.history.losses import note_loss
from gateway.cloud.stores.records import Stores

log = logging.getLogger(__name__)

# A status may overtake the records that it counts.
PATIENCE_S = 5
# After this long, the search begins again from the database, and a store that refused is asked again.
_AFRESH_S = 600
_BATCH = 500
_BEHIND = sa.select(*gateways.c["id", "epoch", "seq", "complete_to", "added_at", "rolled_back_at"]).where(
    gateways.c.seq > gateways.c.complete_to, gateways.c.online
)
_ADVANCE = (
    gateways.update()
    .filter_by(id=sa.bindparam("gateway"), epoch=sa.bindparam("journal"), added_at=sa.bindparam("added"))
    .where(sa.func.coalesce(gateways.c.rolled_back_at, 0) == sa.bindparam("rolled_back"))
)


@dataclass(slots=True)
class _Search:
    store: Row  # as it was when the search began
    ends_at: float
    refused: bool = False

    def serves(self, store: Row) -> bool:
        same = all(
            getattr(store, n) == getattr(self.store, n) for n in ("epoch", "added_at", "rolled_back_at")
        )
        return same and time.monotonic() < self.ends_at


class GapFiller:
    def __init__(
        self,
        database: Database,
        client: AsyncClient,
        stores: Stores,
        history: History,
        conditions: Conditions,
        *,
        may_inspect: bool,
    ) -> None:
        self._database, self._client, self._stores, self._history = database, client, stores, history
        self._conditions, self._may_inspect = conditions, may_inspect
        self._lost: list[Gap] = []
        self._finder = GapFinder(PATIENCE_S)
        self._backfill = Backfill(
            self._pages, stores.enrolments, partial(store_records, history), self._not_fetched
        )
        self._searches: dict[str, _Search] = {}
        self.can_be_asked: dict[str, bool] = {}

    def heard(self, status: Status) -> None:
        self.can_be_asked[status.gateway] = self._may_inspect and "inspect" in status.features
        if status.online:
            self._backfill.resume(status.gateway)

    def stored(self, records: Iterable[Event | Result | Row]) -> None:
        """Call it after the commit, because what has arrived is never asked for again."""
        for record in records:
            search, seq = self._searches.get(record.gateway), record.seq or 0
            if search and record.epoch == search.store.epoch and seq > search.store.complete_to:
                self._finder.arrived(record.gateway, record.epoch, seq, time.monotonic())

    async def check(self, listening_since: float) -> None:
        for gateway in self._searches.keys() - self._stores.enrolments.keys():
            self._forget(gateway)
        behind = await self._database.select(_BEHIND)
        for start in range(0, len(behind), _BATCH):
            await self._compare(behind[start : start + _BATCH])
        overdue = self._finder.overdue(time.monotonic(), listening_since)
        # One pass over a store's journal takes fewer requests, and the database drops what it has.
        for _, (first, *later) in itertools.groupby(overdue, lambda gap: gap.gateway):
            # If the record before the gap differs from ours, the journal went back while we did not listen.
            before = {"gateway": first.gateway, "epoch": first.epoch, "seq": first.first_seq - 1}
            overlap = len(await self._database.select(sa.select(events.c.id).filter_by(**before)))
            last_seq = [first, *later][-1].last_seq
            self._backfill.fill(replace(first, first_seq=first.first_seq - overlap, last_seq=last_seq))

    def _not_fetched(self, gap: Gap) -> None:
        log.warning("%s", gap)
        if not gap.retrying:
            self._lost.append(gap)

    def _advance(self, connection: sa.Connection, advanced: list[dict[str, Any]], lost: list[Gap]) -> None:
        """In one commit, so that a gap never counts as filled without its loss."""
        for gap in lost:
            this = gateways.select().filter_by(id=gap.gateway, epoch=gap.epoch)
            if store := connection.execute(this).first():
                note_loss(connection, self._conditions, store, gap.first_seq, min(gap.last_seq, store.seq))
        connection.execute(_ADVANCE, advanced)

    def close(self) -> None:
        self._backfill.close()

    async def _compare(self, stores: Sequence[Row]) -> None:
        if new := [
            each for each in stores if not ((old := self._searches.get(each.id)) and old.serves(each))
        ]:
            await self._begin(new)
        advanced = []
        for store in stores:
            self._finder.announced(store.id, store.epoch, store.seq, time.monotonic())
            waiting = (gap.first_seq - 1 for gap in self._backfill.waiting(store.id))
            seq = min(store.seq, self._finder.complete_to(store.id, store.epoch), *waiting)
            if seq > store.complete_to:
                advanced.append(
                    {"gateway": store.id, "journal": store.epoch, "added": store.added_at, "complete_to": seq}
                    | {"rolled_back": store.rolled_back_at or 0}
                )
        if advanced:
            lost = list(self._lost)
            await self._history.write(partial(self._advance, advanced=advanced, lost=lost))
            del self._lost[: len(lost)]

    async def _begin(self, stores: Sequence[Row]) -> None:
        for store in stores:
            self._forget(store.id)
            self._searches[store.id] = _Search(store, time.monotonic() + _AFRESH_S)
            self._finder.announced(store.id, store.epoch, store.complete_to, time.monotonic())
        beyond = sa.select(*events.c["gateway", "epoch", "seq"]).where(
            gateways.c.id.in_([store.id for store in stores]),
            events.c.gateway == gateways.c.id,
            events.c.epoch == gateways.c.epoch,
            events.c.seq > gateways.c.complete_to,
            events.c.received_at >= sa.func.coalesce(gateways.c.rolled_back_at, 0),
        )
        self.stored(await self._database.select(beyond.order_by(events.c.seq)))

    def _forget(self, gateway: str) -> None:
        self._searches.pop(gateway, None)
        self._finder.forget(gateway)
        self._backfill.forget(gateway)

    async def _pages(self, gateway: str, report: str, query: Mapping[str, Any]) -> AsyncIterator[Result]:
        """After an exception `Backfill` keeps the gap. It must, because a key or an upgrade may come."""
        search = self._searches[gateway]
        if search.refused or not self.can_be_asked.get(gateway):
            raise PermissionError("the store's release or the service's key lacks inspect")
        async for page in self._client.inspect_pages(gateway, report, query):
            if page.reason in REFUSALS:
                search.refused = True
                raise PermissionError(page.detail)
            yield page
