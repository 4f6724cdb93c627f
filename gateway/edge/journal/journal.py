"""The journal's operations. Each is one transaction. They block, and run on one thread."""

import contextlib
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gateway.edge.core.journal_span import JournalSpan
from gateway.edge.core.messages import Event, Result
from gateway.edge.core.verdict import Verdict
from gateway.edge.journal import database, door_state
from gateway.edge.journal.state_files import LAST_SEQ_FILE
from gateway.protocol.names import Kind
from gateway.protocol.tokens import Claims

# Given what the journal still remembers, the answer for an id that it may have forgotten.
Forgotten = Callable[[JournalSpan], Verdict | None]


ENTRY_COLUMNS = ("id", "action", "door", "sub", "key_id", "via", "expires_at", "received_at")
_ENTRIES = f"SELECT commands.{', commands.'.join(ENTRY_COLUMNS)}, echoed.claim, echoed.value"


class JournalError(Exception):
    """The operation failed. A write may or may not have been stored."""


class Entry(NamedTuple):
    """A command as the journal keeps it."""

    id: str
    action: str | None
    door: str | None
    sub: str | None
    key_id: str | None
    via: str
    expires_at: float | None
    received_at: float
    # One more claim that tells this command from another, such as a grant's credential. It has its own table.
    echoed_name: str | None = None
    echoed_value: str | int | None = None

    @property
    def subject(self) -> tuple[str | int | None, ...]:
        """What must match for two tokens with one id to be the same command."""
        return self.action, self.door, self.sub, self.echoed_value


class Record(NamedTuple):
    """A stored result or event."""

    seq: int
    is_result: bool
    name: str  # the outcome or the event
    token: str
    message: Result | Event | None = None  # only while it is new


class Known(NamedTuple):
    entry: Entry
    result: Record | None


class Journal:
    def __init__(
        self,
        state_dir: Path,
        sign: Callable[[Kind, Claims], str],
        *,
        outbox: bool,
        opener: database.Connect = database.connect,
    ) -> None:
        # These may be read from any thread.
        self.epoch: str | None = None
        self.last_seq: int | None = None
        self.span = JournalSpan()
        self.holdings_sum: int | None = None  # of all grants and revocations; None until it is known
        self.state_dir = state_dir
        self._sign = sign
        self._outbox = outbox
        self._opener = opener
        self._db: sqlite3.Connection | None = None
        self._damaged = False
        self._last_seq_file: int | None = None
        self._next_seq = 0
        self._uncertain: dict[Event, Record] = {}  # whose commit reported an error

    def reserve_id(
        self, entry: Entry, forgotten: Forgotten, refusal: Result | None = None
    ) -> Known | Verdict | Record | None:
        """Store an id, with its refusal if it has one, unless the id is known or may have been forgotten."""
        # Someone is waiting, so the usual case is one statement.
        with self.connection(in_transaction=entry.echoed_name is not None) as db:
            verdict = forgotten(self.span)
            query = "INSERT INTO commands VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL) ON CONFLICT DO NOTHING"
            if not verdict and not refusal and db.execute(query, entry[: len(ENTRY_COLUMNS)]).rowcount:
                _note_echoed(db, entry)
                return None
            if found := self.find(db, entry.id) or verdict:
                return found
        assert refusal is not None
        return self.finish(entry, refusal)

    def look_up(self, command_id: str, forgotten: Forgotten) -> Known | Verdict | None:
        with self.connection() as db:
            return self.find(db, command_id) or forgotten(self.span)

    def finish(self, entry: Entry, result: Result) -> Record:
        """Store an id's result, or return the one that it has."""
        with self.transaction() as db:
            query = "UPDATE commands SET seq = ? WHERE id = ? AND seq IS NULL"
            if not db.execute(query, (self._next_seq, entry.id)).rowcount:
                if (known := self.find(db, entry.id)) and known.result:
                    return known.result
                db.execute(
                    "REPLACE INTO commands VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (*entry[: len(ENTRY_COLUMNS)], self._next_seq),
                )
                _note_echoed(db, entry)
            return self.add_record(db, result)

    def append(self, events: Sequence[Event]) -> list[Record]:
        """After a JournalError, pass the same objects again: none is then stored twice."""
        with self.transaction() as db:
            earlier = self._uncertain
            query = "SELECT 1 FROM records WHERE seq = ? AND token = ?"
            records = {}
            for event in events:
                if (tried := earlier.get(event)) and db.execute(query, (tried.seq, tried.token)).fetchone():
                    records[event] = tried
                else:
                    records[event] = self.add_record(db, event)
                    door_state.note(db, event)
            self._uncertain = records
        self._uncertain = {}
        return list(records.values())

    def door_state(self) -> door_state.Reported:
        with self.connection() as db:
            return door_state.load(db)

    def unfinished(self) -> list[Entry]:
        with self.connection() as db:
            query = f"""{_ENTRIES} FROM commands INDEXED BY unfinished LEFT JOIN echoed USING (id)
                        WHERE seq IS NULL"""
            return [Entry(*row) for row in db.execute(query)]

    def undelivered(self, after: int, limit: int, names: Iterable[str] = ()) -> list[Record]:
        """With `names`, only the events of those names."""
        names = list(map(str, names))
        named = f"AND name IN ({', '.join('?' * len(names))})" if names else ""
        with self.connection() as db:
            query = f"""SELECT seq, kind, name, token FROM outbox CROSS JOIN records USING (seq)
                        WHERE seq > ? {named} ORDER BY seq LIMIT ?"""
            rows = db.execute(query, (after, *names, limit))
            return [Record(seq, kind == "result", *rest) for seq, kind, *rest in rows]

    def outbox_depth(self) -> int:
        with self.connection() as db:
            return int(db.execute("SELECT count(*) FROM outbox").fetchone()[0])

    def delivered(self, epoch: str | None, seqs: Iterable[int]) -> None:
        with self.transaction() as db:
            if epoch == self.epoch:
                db.executemany("DELETE FROM outbox WHERE seq = ?", ((seq,) for seq in seqs))

    def close(self) -> None:
        self._close_last_seq()
        if db := self._db:
            self._db = None
            with contextlib.suppress(sqlite3.Error):
                db.close()

    # For the modules that keep further tables in the journal.

    def transaction(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        """Raises JournalError."""
        return self.connection(in_transaction=True)

    @contextlib.contextmanager
    def connection(self, *, in_transaction: bool = False) -> Iterator[sqlite3.Connection]:
        """Raises JournalError."""
        try:
            if (db := self._db) is None:
                db = self._db = database.open_database(
                    self.state_dir, damaged=self._damaged, opener=self._opener
                )
                self._damaged, self.holdings_sum = False, None
                self.reload(db)
            if not in_transaction:
                yield db
                return
            first_seq = self._next_seq
            db.execute("BEGIN")
            yield db
            db.execute("COMMIT")
            if self._next_seq != first_seq:
                self.last_seq = self._next_seq - 1
                self._note_last_seq()
        except (sqlite3.Error, OSError) as error:
            # An error can leave a transaction half undone. The next call starts from the file.
            self._damaged |= database.is_damage(error)
            self.close()
            raise JournalError(str(error)) from error

    def reload(self, db: sqlite3.Connection) -> None:
        epoch, began_at, pruned_before, lost = db.execute("SELECT * FROM journal").fetchone()
        self.epoch, self.span = epoch, JournalSpan(began_at, pruned_before, bool(lost))
        (self.last_seq,) = db.execute("SELECT max(seq) FROM records").fetchone()
        self._next_seq = (self.last_seq or 0) + 1

    def find(self, db: sqlite3.Connection, command_id: str) -> Known | None:
        query = f"""{_ENTRIES}, seq, name, token FROM commands LEFT JOIN echoed USING (id)
                    LEFT JOIN records USING (seq) WHERE id = ?"""
        if (row := db.execute(query, (command_id,)).fetchone()) is None:
            return None
        *entry, seq, name, token = row
        return Known(Entry(*entry), None if token is None else Record(seq, True, name, token))

    def add_record(self, db: sqlite3.Connection, message: Result | Event) -> Record:
        """Number and sign a message, and put it in the outbox. Call within a transaction."""
        seq, stamp, is_result = self._next_seq, message.stamp, isinstance(message, Result)
        name, claims = message.name, message.claims()
        claims.update(epoch=self.epoch, seq=seq)
        token = self._sign(Kind.RESULT if is_result else Kind.EVENT, claims)
        kind, dated_at = "result" if is_result else "event", stamp.at if stamp.clock_trusted else None
        db.execute(
            "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (seq, kind, name, message.door, message.command_id, stamp.at, dated_at, token),
        )
        if self._outbox:
            db.execute("INSERT INTO outbox VALUES (?)", (seq,))
        self._next_seq += 1
        return Record(seq, is_result, name, token, message)

    def _note_last_seq(self) -> None:
        """In place and without a sync, since someone is waiting. A number that is behind does no harm."""
        try:
            if self._last_seq_file is None:
                flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW
                self._last_seq_file = os.open(self.state_dir / LAST_SEQ_FILE.name, flags, 0o666)
            os.pwrite(self._last_seq_file, f"{self.epoch} {self.last_seq:020}\n".encode(), 0)
        except OSError:
            self._close_last_seq()

    def _close_last_seq(self) -> None:
        file, self._last_seq_file = self._last_seq_file, None
        if file is not None:
            with contextlib.suppress(OSError):
                os.close(file)


def _note_echoed(db: sqlite3.Connection, entry: Entry) -> None:
    if entry.echoed_name:
        db.execute("REPLACE INTO echoed VALUES (?, ?, ?)", (entry.id, entry.echoed_name, entry.echoed_value))
