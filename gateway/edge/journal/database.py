"""The journal's file: its schema, its version, and what happens when it is lost."""

import contextlib
import logging
import secrets
import sqlite3
from collections.abc import Callable
from pathlib import Path

from gateway.edge.journal.state_files import EPOCH_FILE, LAST_SEQ_FILE
from gateway.errors import UserError

log = logging.getLogger(__name__)

JOURNAL_FILE = "journal.sqlite"
Connect = Callable[[Path], sqlite3.Connection]

# One step per version. A released step never changes: add another.
MIGRATIONS = (
    """
    CREATE TABLE journal (
        epoch TEXT NOT NULL,
        began_at REAL,
        pruned_before REAL,
        lost INTEGER NOT NULL
    );
    -- An id is reserved by its row here. seq is NULL until its result is stored.
    CREATE TABLE commands (
        id TEXT PRIMARY KEY,
        action TEXT,
        door TEXT,
        sub TEXT,
        key_id TEXT,
        via TEXT NOT NULL,
        expires_at REAL,
        received_at REAL NOT NULL,
        seq INTEGER
    ) WITHOUT ROWID;
    CREATE INDEX unfinished ON commands (id) WHERE seq IS NULL;
    -- Signed results and events. name is the outcome or the event. at is the gateway's clock, right or wrong;
    -- dated_at is a time that can be believed, and NULL until there is one.
    CREATE TABLE records (
        seq INTEGER PRIMARY KEY,
        kind TEXT NOT NULL CHECK (kind IN ('result', 'event')),
        name TEXT NOT NULL,
        door TEXT,
        command_id TEXT,
        at REAL NOT NULL,
        dated_at REAL,
        token TEXT NOT NULL
    );
    CREATE INDEX by_age ON records (dated_at);
    CREATE TABLE outbox (seq INTEGER PRIMARY KEY);
    -- Alarms that are raised, so that the next process can clear them. place is a door, a board or empty.
    CREATE TABLE alarms (name TEXT, place TEXT, PRIMARY KEY (name, place)) WITHOUT ROWID;
    """,
)
VERSION = len(MIGRATIONS)

# An earlier release ignores these tables, so adding one needs no new version and a store can go back.
ADDED_TABLES = """
    -- Like alarms. door_state.py says which names go where.
    CREATE TABLE IF NOT EXISTS later_alarms (name TEXT, place TEXT, PRIMARY KEY (name, place)) WITHOUT ROWID;
    -- The one further claim that some actions compare and repeat, by the id in commands.
    CREATE TABLE IF NOT EXISTS echoed (id TEXT PRIMARY KEY, claim TEXT NOT NULL, value) WITHOUT ROWID;
    -- The last mode_changed of each door.
    CREATE TABLE IF NOT EXISTS modes (door TEXT PRIMARY KEY, mode TEXT, command_id TEXT) WITHOUT ROWID;
    -- Record seq existed once the gateway had run for total_s. Row 0 has the total.
    CREATE TABLE IF NOT EXISTS running_time (seq INTEGER PRIMARY KEY, total_s REAL NOT NULL);
    -- Since that running time, at record seq, the clock has said nothing before earliest.
    CREATE TABLE IF NOT EXISTS clock_marks (
        total_s REAL PRIMARY KEY, earliest REAL NOT NULL, seq INTEGER NOT NULL
    ) WITHOUT ROWID;
    -- PINs and cards. ends_at is valid_until, or infinity without one, and 0 once it is revoked or used up.
    CREATE TABLE IF NOT EXISTS grants (
        credential TEXT NOT NULL, door TEXT NOT NULL, kind TEXT NOT NULL, sub TEXT,
        valid_from REAL, valid_until REAL, uses INTEGER, hours TEXT,
        key_id TEXT NOT NULL, key_x TEXT NOT NULL, code_hash BLOB, ends_at REAL NOT NULL,
        UNIQUE (credential, door)
    );
    CREATE INDEX IF NOT EXISTS grants_by_code ON grants (code_hash);
    CREATE INDEX IF NOT EXISTS grants_by_end ON grants (ends_at);
    -- Grants whose hash was made with another key than the one in code-key. key_check tells which.
    CREATE TABLE IF NOT EXISTS lost_codes (
        credential TEXT, door TEXT, key_check TEXT NOT NULL, PRIMARY KEY (credential, door)
    ) WITHOUT ROWID;
    -- An empty door means every door. dated_at is NULL until there is a synchronised clock.
    CREATE TABLE IF NOT EXISTS revocations (
        credential TEXT, door TEXT, dated_at REAL, PRIMARY KEY (credential, door)
    ) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS revocations_by_age ON revocations (dated_at);
    -- Of passes and grants. Only an earlier release reads given_back.
    CREATE TABLE IF NOT EXISTS uses (
        credential TEXT, door TEXT, used INTEGER NOT NULL, given_back INTEGER NOT NULL, dated_at REAL,
        PRIMARY KEY (credential, door)
    ) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS uses_by_age ON uses (dated_at);
    -- A use that has no outcome yet, with the claims for its event. It counts, but is not yet in uses.
    CREATE TABLE IF NOT EXISTS open_uses (
        id TEXT PRIMARY KEY, credential TEXT NOT NULL, door TEXT NOT NULL, claims TEXT NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS entry_state (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
    -- holdings.py keeps these three.
    CREATE TABLE IF NOT EXISTS unsummed (
        credential TEXT, door TEXT, PRIMARY KEY (credential, door)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS summed (
        bucket INTEGER, credential TEXT, door TEXT, fingerprint INTEGER NOT NULL,
        PRIMARY KEY (bucket, credential, door)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS bucket_sums (bucket INTEGER PRIMARY KEY, total INTEGER NOT NULL);
""" + "".join(
    f"""CREATE TRIGGER IF NOT EXISTS {table}_{change.split()[0].lower()} AFTER {change} ON {table}
        BEGIN INSERT OR IGNORE INTO unsummed VALUES ({row}.credential, {row}.door); END;"""
    for table in ("grants", "revocations", "lost_codes")
    for change, row in (("INSERT", "new"), ("DELETE", "old"), ("UPDATE OF code_hash", "new"))
    if table == "grants" or "code_hash" not in change
)

_MAGIC = b"SQLite format 3\0"
# A larger journal would delay the start. Damage to it is found when the page is used, or by `doctor`.
_CHECK_UP_TO_BYTES = 16 << 20


class JournalTooNew(UserError):
    pass


def is_damage(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, isolation_level=None, timeout=1, check_same_thread=False)


def connect_read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)


def refuse_newer(state_dir: Path) -> None:
    """Raises JournalTooNew, without changing the file."""
    path = state_dir / JOURNAL_FILE
    version = 0
    with contextlib.suppress(OSError, sqlite3.Error):
        if (header := _header(path)).startswith(_MAGIC):
            version = int.from_bytes(header[60:64], "big")
            if version <= VERSION and Path(f"{path}-wal").exists():
                with contextlib.closing(connect_read_only(path)) as db:
                    (version,) = db.execute("PRAGMA user_version").fetchone()
    check_version(path, version)


def check_version(path: Path, version: int) -> None:
    if version > VERSION:
        raise JournalTooNew(
            f"{path}: written by a newer door-gateway (format {version}; this one reads up to {VERSION}). "
            "It was left untouched; install the newer version again"
        )


def open_database(state_dir: Path, *, damaged: bool = False, opener: Connect = connect) -> sqlite3.Connection:
    """Open the journal, or begin one. Raises JournalTooNew, sqlite3.Error or OSError."""
    refuse_newer(state_dir)
    path = state_dir / JOURNAL_FILE
    header = _header(path)
    if not damaged and header.startswith(_MAGIC):
        try:
            return _open(state_dir, opener)
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
    _set_aside(state_dir, had_content=bool(header))
    return _open(state_dir, opener)


def _header(path: Path) -> bytes:
    # Closing any descriptor of a database drops this process's locks on it, so no connection may be open.
    try:
        with path.open("rb") as file:
            return file.read(100)
    except FileNotFoundError:
        return b""


def _open(state_dir: Path, opener: Connect) -> sqlite3.Connection:
    path = state_dir / JOURNAL_FILE
    with contextlib.ExitStack() as unless_opened:
        db = unless_opened.enter_context(contextlib.closing(opener(path)))
        db.execute("PRAGMA synchronous = FULL")
        # 256 KiB holds the pages that every command touches. The system caches the rest.
        db.execute("PRAGMA cache_size = -256")
        if db.execute("PRAGMA journal_mode = WAL").fetchone() != ("wal",):
            raise sqlite3.OperationalError("this file system cannot hold a write-ahead log")
        if path.stat().st_size <= _CHECK_UP_TO_BYTES and db.execute("PRAGMA quick_check(1)").fetchone() != (
            "ok",
        ):
            raise _damage()
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version < VERSION:
            _migrate(db, version)
        if (row := db.execute("SELECT epoch FROM journal").fetchone()) is None:
            raise _damage()
        if _last_seq(state_dir, row[0]) > (db.execute("SELECT max(seq) FROM records").fetchone()[0] or 0):
            raise _damage()
        db.executescript(f"BEGIN; {ADDED_TABLES} COMMIT;")
        if (remembered := EPOCH_FILE.read(state_dir)) != row[0]:
            if remembered is not None:
                db.execute("UPDATE journal SET lost = 1, began_at = NULL")
            EPOCH_FILE.write(state_dir, row[0])
        unless_opened.pop_all()
        return db


def _last_seq(state_dir: Path, epoch: str) -> int:
    with contextlib.suppress(OSError, ValueError):
        its_epoch, seq = (LAST_SEQ_FILE.read(state_dir) or "").split()
        if its_epoch == epoch:
            return int(seq)
    return 0


def _migrate(db: sqlite3.Connection, version: int) -> None:
    if version <= 0 and db.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise _damage()
    steps = list(MIGRATIONS[version:])
    if version == 0:
        steps.append(f"INSERT INTO journal (epoch, lost) VALUES ('{secrets.token_hex(8)}', 0);")
    db.executescript(f"BEGIN IMMEDIATE; {' '.join(steps)} PRAGMA user_version = {VERSION}; COMMIT;")


def _set_aside(state_dir: Path, had_content: bool) -> None:
    """Keep whatever is left of a journal, and leave a marker that no new one will match."""
    parts = [path for end in ("-wal", "-shm", "") if (path := state_dir / f"{JOURNAL_FILE}{end}").exists()]
    if not had_content and not any(path.stat().st_size for path in parts):
        return
    EPOCH_FILE.write(state_dir, "lost")
    name = f"damaged-{secrets.token_hex(4)}.sqlite"
    for path in parts:
        path.rename(state_dir / path.name.replace(JOURNAL_FILE, name))
    log.error("the journal is damaged; it was kept as %s", state_dir / name)


def _damage() -> sqlite3.DatabaseError:
    error = sqlite3.DatabaseError("the journal failed its check")
    error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
    return error
