"""Forgetting old records, one batch at a time. Each function returns whether more remain."""

import sqlite3

from gateway.edge.journal.journal import Journal

_BATCH = 200
_TOTAL = 0  # the row of `running_time` that holds the total so far


def prune_by_clock(journal: Journal, now: float, retention_s: float) -> bool:
    """`now` is from a trusted clock."""
    with journal.transaction() as db:
        dated = db.execute(
            """UPDATE records SET dated_at = ?
               WHERE seq IN (SELECT seq FROM records WHERE dated_at IS NULL LIMIT ?)""",
            (now, _BATCH),
        ).rowcount
        return _BATCH in (dated, _forget(journal, db, "dated_at < :cutoff", now - retention_s))


def prune_by_running_time(journal: Journal, ran_s: float, cloud_time: float, retention_s: float) -> bool:
    """Without a trusted clock, a record is old only once the gateway itself has run for that long.

    `ran_s` is the running time since the last call. `cloud_time` makes no record old. It only
    keeps an id whose `exp` is still ahead.
    """
    with journal.transaction() as db:
        row = db.execute("SELECT total_s FROM running_time WHERE seq = ?", (_TOTAL,)).fetchone()
        total_s = ran_s + (row[0] if row else 0)
        db.execute("REPLACE INTO running_time VALUES (?, ?)", (_TOTAL, total_s))
        db.execute("INSERT OR IGNORE INTO running_time VALUES (?, ?)", (journal.last_seq or _TOTAL, total_s))
        query = "SELECT coalesce(max(seq), 0) FROM running_time WHERE total_s < ?"
        (old_seq,) = db.execute(query, (total_s - retention_s,)).fetchone()
        db.execute("DELETE FROM running_time WHERE seq > ? AND seq < ?", (_TOTAL, old_seq))
        return _forget(journal, db, f"records.seq <= {old_seq:d}", cloud_time - retention_s) == _BATCH


def _forget(journal: Journal, db: sqlite3.Connection, is_old: str, cutoff: float) -> int:
    # An id stays while its exp is ahead. The newest record stays so that its seq is never used again.
    old = db.execute(
        f"""SELECT records.seq, id, expires_at FROM records
            LEFT JOIN commands ON kind = 'result' AND id = command_id
            WHERE {is_old} AND coalesce(expires_at < :cutoff, TRUE)
              AND records.seq < (SELECT max(seq) FROM records) LIMIT :batch""",
        {"cutoff": cutoff, "batch": _BATCH},
    ).fetchall()
    for table in ("records", "outbox"):
        db.executemany(f"DELETE FROM {table} WHERE seq = ?", ((row[0],) for row in old))
    for table in ("commands", "echoed"):
        db.executemany(f"DELETE FROM {table} WHERE id = ?", ((row[1],) for row in old))
    # It follows what was dropped, so that a clock which is set too far ahead fails no later command.
    if expiries := [row[2] for row in old if row[2] is not None]:
        pruned_before = max(max(expiries) + 1e-3, journal.span.pruned_before or 0)
        db.execute("UPDATE journal SET pruned_before = ?", (pruned_before,))
        journal.reload(db)
    return len(old)
