"""Counting the uses of passes and grants. These block, and raise JournalError."""

import json
import sqlite3

from gateway.edge.core.credentials import REVOKED, USED_UP, Credential
from gateway.edge.core.journal_span import LOSS_WINDOW_S
from gateway.edge.core.messages import Event
from gateway.edge.core.verdict import Verdict
from gateway.edge.journal import entry_state, holdings, running_time
from gateway.edge.journal.dating import BEGAN_AFTER_LOSS
from gateway.edge.journal.journal import Journal, Record
from gateway.protocol.names import MAX_CLOCK_SKEW_S, Outcome, Reason
from gateway.protocol.tokens import Claims

EVERY_DOOR = ""

_BATCH = 200
_ITS_OWN = "credential = :id AND door = :door"
_FORGOTTEN_BEFORE = "forgotten_before"


class Uses:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._uncertain: dict[str, Record] = {}  # by presentation: those whose commit reported an error

    def take(self, presentation: str, credential: Credential, claims: Claims) -> Verdict | None:
        """Commit a use, or return the refusal. The use is open until `finish`."""
        with self._journal.connection() as db:
            if refusal := self._lost_refusal(db, credential) or spent_refusal(db, credential):
                return refusal
            row = presentation, credential.id, credential.door, json.dumps(claims)
            db.execute("INSERT INTO open_uses VALUES (?, ?, ?, ?)", row)
        return None

    def finish(self, presentation: str, event: Event) -> Record:
        """Store its event and its count together. After an error, call again: nothing happens twice."""
        with self._journal.transaction() as db:
            record = self._uncertain.get(presentation)
            query = "SELECT 1 FROM records WHERE seq = ? AND token = ?"
            if not record or not db.execute(query, (record.seq, record.token)).fetchone():
                if db.execute("DELETE FROM open_uses WHERE id = ?", (presentation,)).rowcount:
                    _count(db, event)
                record = self._uncertain[presentation] = self._journal.add_record(db, event)
        del self._uncertain[presentation]
        return record

    def unfinished(self) -> dict[str, Claims]:
        """The claims that were given to `take`, for each presentation that has no event."""
        with self._journal.connection() as db:
            return {
                name: json.loads(claims) for name, claims in db.execute("SELECT id, claims FROM open_uses")
            }

    def prune(self, now: float) -> bool:
        """Forget a batch of what is two years old. Returns whether more remains."""
        with holdings.changing(self._journal) as db:
            cutoff = running_time.cutoff(db, now, running_time.LONGEST_KEPT_S)
            counts = [_date(db, table, now) for table in ("revocations", "uses")]
            query = "SELECT credential, door, dated_at FROM revocations WHERE dated_at < ? LIMIT ?"
            revocations = db.execute(query, (cutoff, _BATCH)).fetchall()
            # A grant that can still open keeps its count.
            query = """SELECT credential, door, dated_at FROM uses LEFT JOIN grants USING (credential, door)
                       WHERE dated_at < ? AND coalesce(ends_at, 0) < ? LIMIT ?"""
            uses = db.execute(query, (cutoff, cutoff, _BATCH)).fetchall()
            for table, rows in (("revocations", revocations), ("uses", uses)):
                for credential, door, _ in rows:
                    db.execute(f"DELETE FROM {table} WHERE credential = ? AND door = ?", (credential, door))
                    query = "DELETE FROM grants WHERE credential = ? AND ? IN (door, ?)"
                    db.execute(query, (credential, door, EVERY_DOOR))
            if dates := [row[2] for row in revocations + uses]:
                # If the clock goes back, their passes are within their time again.
                entry_state.write(
                    db, _FORGOTTEN_BEFORE, max(*dates, entry_state.read(db, _FORGOTTEN_BEFORE) or 0)
                )
            expired = db.execute(
                """DELETE FROM grants WHERE rowid IN
                   (SELECT rowid FROM grants WHERE ends_at > 0 AND ends_at < ? LIMIT ?)""",
                (cutoff, _BATCH),
            ).rowcount
            return _BATCH in (*counts, len(revocations), len(uses), expired)

    def _lost_refusal(self, db: sqlite3.Connection, credential: Credential) -> Verdict | None:
        """Only a complete journal can show that a pass is neither revoked nor used up."""
        if (issued_at := credential.issued_at) is None:
            return None
        if (created_at := self._journal.span.began_at) is None:
            detail = "the journal has no date yet: it is new, and waits for a synchronised clock"
        elif issued_at < created_at - MAX_CLOCK_SKEW_S and (
            issued_at < created_at - MAX_CLOCK_SKEW_S - LOSS_WINDOW_S
            or not entry_state.read(db, BEGAN_AFTER_LOSS)
        ):
            detail = "the pass is older than this journal; issue it again"
        elif issued_at <= (entry_state.read(db, _FORGOTTEN_BEFORE) or -MAX_CLOCK_SKEW_S) + MAX_CLOCK_SKEW_S:
            detail = "the pass is older than the revocations and counts that are kept; issue it again"
        else:
            return None
        return Verdict.failed(Reason.CREDENTIALS_LOST, detail)


def is_revoked(db: sqlite3.Connection, credential: Credential) -> bool:
    query = "SELECT 1 FROM revocations WHERE credential = ? AND door IN (?, ?)"
    return db.execute(query, (credential.id, credential.door, EVERY_DOOR)).fetchone() is not None


def spent_refusal(db: sqlite3.Connection, credential: Credential) -> Verdict | None:
    if is_revoked(db, credential):
        return REVOKED
    if credential.uses is None:
        return None
    query = f"""SELECT (SELECT count(*) FROM open_uses WHERE {_ITS_OWN})
                       + coalesce((SELECT used FROM uses WHERE {_ITS_OWN}), 0)"""
    (used,) = db.execute(query, {"id": credential.id, "door": credential.door}).fetchone()
    return USED_UP if used >= credential.uses else None


def _count(db: sqlite3.Connection, event: Event) -> None:
    if event.more["outcome"] == Outcome.FAILED:
        return  # It let nobody in.
    key = {"id": event.more["credential"], "door": event.door}
    (used,) = db.execute(f"SELECT coalesce(max(used), 0) + 1 FROM uses WHERE {_ITS_OWN}", key).fetchone()
    dated_at = event.stamp.at if event.stamp.clock_trusted else None
    db.execute("REPLACE INTO uses VALUES (?, ?, ?, 0, ?)", (*key.values(), used, dated_at))
    # A grant that is used up frees its code and its place.
    db.execute(f"UPDATE grants SET ends_at = 0 WHERE {_ITS_OWN} AND uses <= :used", {**key, "used": used})


def _date(db: sqlite3.Connection, table: str, now: float) -> int:
    return db.execute(
        f"""UPDATE {table} SET dated_at = ? WHERE (credential, door) IN
            (SELECT credential, door FROM {table} WHERE dated_at IS NULL LIMIT ?)""",
        (now, _BATCH),
    ).rowcount
