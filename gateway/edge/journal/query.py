"""Reading the journal from outside the service. Nothing here writes, repairs or creates a file."""

import contextlib
import math
import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gateway.edge.journal.database import JOURNAL_FILE, check_version, is_damage
from gateway.edge.journal.door_state import known_alarms
from gateway.edge.journal.journal import ENTRY_COLUMNS, Entry
from gateway.errors import UserError
from gateway.protocol.names import Alarm, EventName
from gateway.protocol.tokens import Claims, stored_claims

_PAGE = 500
_LAST_SEQ = 2**62


class Damaged(UserError):
    pass


class Summary(NamedTuple):
    epoch: str
    began_at: float | None
    pruned_before: float | None
    lost: bool
    latest_date: float | None
    last_seq: int | None
    undelivered: int
    undelivered_since: float | None


class Stored(NamedTuple):
    seq: int
    kind: str
    token: str

    def claims(self) -> Claims:
        """With its `type`: "result" or "event"."""
        try:
            return {"type": self.kind, **stored_claims(self.token)}
        except (ValueError, IndexError):
            raise Damaged(f"record {self.seq} of the journal is damaged; run `door-gateway doctor`") from None


@dataclass(frozen=True, kw_only=True)
class Filter:
    door: str | None = None
    sub: str | None = None
    sub_or_credential: str | None = None
    names: Collection[str] = ()  # outcomes and events
    command_id: str | None = None
    since: float = -math.inf
    until: float = math.inf
    first_seq: int = 0
    last_seq: int = _LAST_SEQ


class JournalReader:
    """Methods raise UserError. Each query connects anew, so a paused reader holds up no checkpoint."""

    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / JOURNAL_FILE

    def exists(self) -> bool:
        try:
            return self.path.stat().st_size > 0
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError as error:
            raise UserError(f"{self.path}: cannot be read ({error.strerror}); try with sudo") from None

    def verify(self) -> None:
        if self.rows("PRAGMA quick_check(1)") != [("ok",)]:
            raise Damaged(f"{self.path}: damaged: it fails SQLite's check")

    def summary(self) -> Summary:
        row = self._own_row(
            """SELECT epoch, began_at, pruned_before, lost,
                      (SELECT max(dated_at) FROM records), (SELECT max(seq) FROM records),
                      (SELECT count(*) FROM outbox),
                      (SELECT at FROM records WHERE seq = (SELECT min(seq) FROM outbox))
               FROM journal"""
        )
        return Summary(*row)

    def position(self) -> tuple[str, int]:
        """The epoch and the latest seq. Unlike `summary`, it takes no longer with a long outbox."""
        epoch, seq = self._own_row("SELECT epoch, (SELECT coalesce(max(seq), 0) FROM records) FROM journal")
        return epoch, seq

    def alarms(self) -> list[tuple[Alarm, str]]:
        """Those that this release knows."""
        tables = filter(self.has_table, ("alarms", "later_alarms"))
        return known_alarms([row for name in tables for row in self.rows(f"SELECT name, place FROM {name}")])

    def command(self, command_id: str) -> tuple[Entry, int | None] | None:
        """With the seq of its result, if it has one."""
        rows = self.rows(f"SELECT {', '.join(ENTRY_COLUMNS)}, seq FROM commands WHERE id = ?", command_id)
        return (Entry(*rows[0][:-1]), rows[0][-1]) if rows else None

    def records(self, wanted: Filter, limit: int | None = None) -> Iterator[Stored]:
        """Oldest first. With a limit, the latest so many."""
        where, values = _conditions(wanted, bool(wanted.sub_or_credential) and self.has_table("echoed"))
        matching = f"FROM records NOT INDEXED WHERE seq BETWEEN ? AND ? AND {where} ORDER BY seq"
        query = f"SELECT seq, kind, token {matching}"
        first, last = max(wanted.first_seq, self._first_seq(wanted.since)), wanted.last_seq
        if limit is not None:
            latest = f"SELECT min(seq), max(seq) FROM (SELECT seq {matching} DESC LIMIT ?)"
            ((first, last),) = self.rows(latest, first, last, *values, min(limit, _LAST_SEQ))
        while page := self.rows(f"{query} LIMIT {_PAGE}", first, last, *values):
            yield from map(Stored._make, page)
            if len(page) < _PAGE:
                return
            first = page[-1][0] + 1

    def has_table(self, name: str) -> bool:
        """A stored journal lacks the added tables until the service has opened it."""
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def _own_row(self, query: str) -> Any:
        if not (rows := self.rows(query)):
            raise Damaged(f"{self.path}: damaged: it has no epoch")
        return rows[0]

    def _first_seq(self, since: float) -> int:
        """From the index, which spares a read of all that is older."""
        if since == -math.inf:
            return 0
        indexed = "SELECT min(seq + 0) FROM records INDEXED BY by_age WHERE dated_at"
        firsts = self.rows(f"{indexed} >= ? UNION ALL {indexed} IS NULL", since)
        return min((seq for (seq,) in firsts if seq is not None), default=_LAST_SEQ)

    def rows(self, query: str, *values: object) -> list[Any]:
        try:
            with contextlib.closing(sqlite3.connect(self._address(), uri=True)) as db:
                check_version(self.path, *db.execute("PRAGMA user_version").fetchone())
                db.create_function("claim", 2, _claim, deterministic=True)
                return db.execute(query, values).fetchall()
        except (sqlite3.Error, OSError) as error:
            if is_damage(error) or "no such" in str(error):
                raise Damaged(f"{self.path}: damaged: {error}") from None
            raise UserError(f"{self.path}: cannot be read ({error}); try with sudo") from None

    def _address(self) -> str:
        # Even read-only, SQLite would make -wal and -shm files, which the service might be unable to use.
        if not Path(f"{self.path}-wal").exists():
            options = "&immutable=1"
        else:
            options = "&readonly_shm=1" if Path(f"{self.path}-shm").exists() else ""
        return f"{self.path.absolute().as_uri()}?mode=ro{options}"


def _conditions(wanted: Filter, has_echoed: bool) -> tuple[str, list[object]]:
    terms: list[str] = ["at >= ?", "at < ?"]
    values: list[object] = [wanted.since, wanted.until]
    for column, value in (("door", wanted.door), ("command_id", wanted.command_id)):
        if value is not None:
            terms.append(f"{column} = ?")
            values.append(value)
    if wanted.names:
        names = f"({', '.join('?' * len(wanted.names))})"
        terms.append(f"(name IN {names} OR {_presented('outcome')} IN {names})")
        values += [*map(str, wanted.names)] * 2
    of_sub = ["command_id IN (SELECT id FROM commands WHERE sub = ?)", f"{_presented('sub')} = ?"]
    of_credential = [f"{_presented('credential')} = ?"]
    if has_echoed:
        of_credential.append("command_id IN (SELECT id FROM echoed WHERE claim = 'credential' AND value = ?)")
    for ways, value in ((of_sub, wanted.sub), (of_sub + of_credential, wanted.sub_or_credential)):
        if value is not None:
            terms.append(f"({' OR '.join(ways)})")
            values += [value] * len(ways)
    return " AND ".join(terms), values


def _presented(claim: str) -> str:
    """SQL for a claim of the event `presented`, which has no column. Other tokens are not decoded."""
    return f"CASE name WHEN '{EventName.PRESENTED}' THEN claim(token, '{claim}') END"


def _claim(token: str, name: str) -> str | None:
    with contextlib.suppress(ValueError, IndexError):
        return value if isinstance(value := stored_claims(token).get(name), str) else None
    return None
