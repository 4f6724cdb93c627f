"""Forgetting old records, one batch at a time."""

import sqlite3

from gateway.edge.journal import running_time
from gateway.edge.journal.journal import Journal
from gateway.edge.journal.running_time import TOTAL

_BATCH = 200


def prune(
    journal: Journal, uptime: tuple[str, float], now: float | None, trusted: bool, retention_s: float
) -> bool:
    """Returns whether more remains. Only running time makes a record old: `now` can only keep an id."""
    with journal.transaction() as db:
        total_s = running_time.count(db, uptime)
        db.execute("INSERT OR IGNORE INTO running_time VALUES (?, ?)", (journal.last_seq or TOTAL, total_s))
        if now is None:
            return False
        query = """UPDATE records SET dated_at = ?
                   WHERE seq IN (SELECT seq FROM records WHERE dated_at IS NULL LIMIT ?)"""
        dated = db.execute(query, (now, _BATCH)).rowcount if trusted else 0
        query = "SELECT coalesce(max(seq), 0) FROM running_time WHERE total_s < ?"
        (old_seq,) = db.execute(query, (total_s - retention_s,)).fetchone()
        db.execute("DELETE FROM running_time WHERE seq > ? AND seq < ?", (TOTAL, old_seq))
        return _BATCH in (dated, _forget(journal, db, old_seq, running_time.cutoff(db, now, retention_s)))


def _forget(journal: Journal, db: sqlite3.Connection, old_seq: int, cutoff: float) -> int:
    # An id stays while its exp is ahead. The newest record stays so that its seq is never used again.
    old = db.execute(
        """SELECT records.seq, id, expires_at FROM records
            LEFT JOIN commands ON kind = 'result' AND id = command_id
            WHERE records.seq <= :old_seq AND records.seq NOT IN outbox
              AND coalesce(expires_at < :cutoff, TRUE)
              AND records.seq < (SELECT max(seq) FROM records) LIMIT :batch""",
        {"old_seq": old_seq, "cutoff": cutoff, "batch": _BATCH},
    ).fetchall()
    db.executemany("DELETE FROM records WHERE seq = ?", ((row[0],) for row in old))
    for table in ("commands", "echoed"):
        db.executemany(f"DELETE FROM {table} WHERE id = ?", ((row[1],) for row in old))
    # It follows what was dropped, so that a clock which is set too far ahead fails no later command.
    if expiries := [row[2] for row in old if row[2] is not None]:
        pruned_before = max(max(expiries) + 1e-3, journal.span.pruned_before or 0)
        db.execute("UPDATE journal SET pruned_before = ?", (pruned_before,))
        journal.reload(db)
    return len(old)
