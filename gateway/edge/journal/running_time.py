"""The least time that has really passed. No clock can change it, so every age in the journal rests on it."""

import math
import sqlite3

from gateway.edge.journal import entry_state

TOTAL = 0  # the row of `running_time` that holds the total so far
LONGEST_KEPT_S = 731 * 86400
_BOOT = "total_at_boot"


def count(db: sqlite3.Connection, uptime: tuple[str, float]) -> float:
    """Bring the total up to date. Nothing is counted between the last call in a boot and the next call."""
    (boot, seconds), total_s = uptime, total(db)
    its_boot, at_boot_s = entry_state.read(db, _BOOT) or (None, 0)
    if boot == its_boot:
        total_s = max(total_s, at_boot_s + seconds)
    else:
        entry_state.write(db, _BOOT, [boot, total_s - seconds])
    db.execute("REPLACE INTO running_time VALUES (?, ?)", (TOTAL, total_s))
    return total_s


def total(db: sqlite3.Connection) -> float:
    row = db.execute("SELECT total_s FROM running_time WHERE seq = ?", (TOTAL,)).fetchone()
    return row[0] if row else 0.0


def cutoff(db: sqlite3.Connection, now: float, kept_s: float) -> float:
    """A date before this is old: the clock has been past it for `kept_s` of running time."""
    total_s, last_seq = total(db), db.execute("SELECT coalesce(max(seq), 0) FROM records").fetchone()[0]
    query = "SELECT earliest, seq FROM clock_marks ORDER BY total_s DESC LIMIT 1"
    marked, marked_seq = db.execute(query).fetchone() or (-math.inf, last_seq)
    # Whatever was dated since the last mark has a record with that date.
    query = "SELECT min(dated_at) FROM records NOT INDEXED WHERE seq > ?"
    if (earliest := min(now, db.execute(query, (marked_seq,)).fetchone()[0] or now)) < marked:
        db.execute("UPDATE clock_marks SET earliest = ?1 WHERE earliest > ?1", (earliest,))
    db.execute("REPLACE INTO clock_marks VALUES (?, ?, ?)", (total_s, now, last_seq))
    query = "SELECT total_s, earliest FROM clock_marks WHERE total_s <= ? ORDER BY total_s DESC LIMIT 1"
    if unused := db.execute(query, (total_s - max(kept_s, LONGEST_KEPT_S),)).fetchone():
        db.execute("DELETE FROM clock_marks WHERE total_s < ?", unused[:1])
    mark = db.execute(query, (total_s - kept_s,)).fetchone()
    return min(now - kept_s, mark[1]) if mark else -math.inf
