"""Noticing that a store's journal went back, and that records are gone for good."""

import logging
import time
from typing import Any

import sqlalchemy as sa

from gateway.cloud.alerts.alert_state import Conditions
from gateway.cloud.database.rows import add_if_new
from gateway.cloud.database.tables import Row, events, gateways
from gateway.cloud.database.tables import conditions as conditions_table
from gateway.cloud.stores.holdings import check_soon

log = logging.getLogger(__name__)

_FETCHED_AGAIN = 1000


def add_once(connection: sa.Connection, conditions: Conditions, row: dict[str, Any]) -> bool:
    """Stores a row of `events`, unless it is a repeat.

    After an old image was put back, a store uses numbers again. Such a record gets `~` after its `epoch`.
    """
    epoch, other = row["epoch"], None
    while not add_if_new(connection, events, row | {"epoch": epoch}):
        same_number = sa.select(*events.c["token", "received_at"]).filter_by(
            gateway=row["gateway"], epoch=epoch, seq=row["seq"]
        )
        other, epoch = connection.execute(same_number).one(), f"{epoch}~"
        # Anybody can turn a signature into another valid one.
        if other.token.rpartition(".")[0] == row["token"].rpartition(".")[0]:
            return False
    if other is None:
        return True
    this_journal = gateways.select().filter_by(id=row["gateway"], epoch=row["epoch"])
    store = connection.execute(this_journal.with_for_update(key_share=True)).first()
    if store and other.received_at > (store.rolled_back_at or 0):
        note_rollback(connection, conditions, store, row["seq"] - 1)
    return True


def note_rollback(connection: sa.Connection, conditions: Conditions, store: Row, seq: int) -> dict[str, Any]:
    """The records after `seq` are no longer in the store's journal. Returns the columns that it changed."""
    log.warning("%s: its journal went back from record %d to %d", store.id, store.seq, seq)
    now = time.time()
    conditions.report(connection, store.id, "rolled_back", now)
    # An alarm counts only if its number is not behind.
    connection.execute(conditions_table.update().filter_by(gateway=store.id).values(seq=0, covered_to=0))
    complete_to = min(store.complete_to, _surely_shared(connection, store, seq))
    changes = {"seq": seq, "complete_to": complete_to, "first_seq": min(store.first_seq, seq)}
    check_soon(connection, store.id, rolled_back_at=now, **changes)
    return changes


def _surely_shared(connection: sa.Connection, store: Row, seq: int) -> int:
    """The two journals may have parted before `seq`, so the latest records that we keep are fetched again."""
    if "inspect" not in (store.status or {}).get("features", ()):
        return seq
    kept = sa.select(sa.func.min(events.c.seq)).filter_by(gateway=store.id, epoch=store.epoch)
    return min(seq, max(seq - _FETCHED_AGAIN, (connection.scalar(kept) or seq + 1) - 1))


def note_loss(connection: sa.Connection, conditions: Conditions, store: Row, first: int, last: int) -> None:
    """The store can no longer give these records. Those from before it was added do not count."""
    first = max(first, store.first_seq + 1)
    present = sa.select(sa.func.count()).select_from(events).filter_by(gateway=store.id, epoch=store.epoch)
    if first <= last and (
        count := last - first + 1 - (connection.scalar(present.where(events.c.seq.between(first, last))) or 0)
    ):
        conditions.report(connection, store.id, "records_lost", time.time(), details={"count": count})
        raised = gateways.update().filter_by(id=store.id).values(lost_records=gateways.c.lost_records + count)
        connection.execute(raised)
