"""The date since which the journal is complete, and its correction if a fast clock gave it."""

from gateway.edge.journal import entry_state, running_time
from gateway.edge.journal.journal import Journal
from gateway.protocol.names import MAX_CLOCK_SKEW_S

BEGAN_AFTER_LOSS = "began_after_loss"
_COMPLETE_FROM = "complete_from_s"  # in running time
_FIRST_DATE = "first_date"


def date_journal(
    journal: Journal, epoch: str, uptime: tuple[str, float], now: float | None, cloud_agrees: bool
) -> bool:
    """End the wait after a loss, and date the journal if `now` is known. Raises JournalError.

    Returns whether an earlier date waits for the cloud to agree. A clock that was fast looks like one that
    is slow now, and under a slow one an id from a lost journal would be fresh again.
    """
    with journal.transaction() as db:
        if epoch != journal.epoch:
            return False
        total_s, span = running_time.count(db, uptime), journal.span
        began_at, disputed = span.began_at, False
        if span.lost:
            entry_state.write(db, BEGAN_AFTER_LOSS, True)
            entry_state.write(db, _COMPLETE_FROM, total_s)
            entry_state.write(db, _FIRST_DATE, None)
        if now is not None:
            latest = now - (total_s - (entry_state.read(db, _COMPLETE_FROM) or 0))
            first = entry_state.read(db, _FIRST_DATE)
            if began_at is None or (cloud_agrees and latest < began_at):
                began_at = latest
            elif first is not None and latest >= first - MAX_CLOCK_SKEW_S:
                began_at = first  # the clock agrees with it again
            elif latest < began_at - MAX_CLOCK_SKEW_S:
                disputed = bool(entry_state.read(db, BEGAN_AFTER_LOSS))
                if not disputed:
                    entry_state.write(db, _FIRST_DATE, first or began_at)
                    began_at = latest
        if span.lost or began_at != span.began_at:
            db.execute("UPDATE journal SET lost = 0, began_at = ?", (began_at,))
    with journal.connection() as db:
        journal.reload(db)
    return disputed
