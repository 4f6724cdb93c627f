"""Grants and revocations in the journal. These block, and raise JournalError."""

import dataclasses
import hmac
import json
import logging
import math
import secrets
import sqlite3
from collections.abc import Mapping
from typing import Any, NamedTuple

from gateway.edge.core.credentials import REVOKED, Credential
from gateway.edge.core.trust import Signer
from gateway.edge.core.verdict import Verdict
from gateway.edge.journal.journal import Journal
from gateway.edge.journal.state_files import CODE_KEY_FILE
from gateway.edge.journal.uses import EVERY_DOOR, is_revoked, spent_refusal
from gateway.protocol.hours import Hours
from gateway.protocol.keys import PublicKey
from gateway.protocol.names import Reason, Via

log = logging.getLogger(__name__)

MAX_LIVE_GRANTS = 100_000
_CODE_KEY_CHARS = 64

_COLUMNS = "credential, door, kind, sub, valid_from, valid_until, uses, hours, key_id, key_x"
_EXISTS = Verdict.failed(
    Reason.CREDENTIAL_EXISTS, "this door has another grant with this id; a grant never changes"
)
_IN_USE = Verdict.failed(Reason.CODE_IN_USE, "another live grant for this door has this code")


class Found(NamedTuple):
    grant: Credential
    refusal: Verdict | None  # if it is already known to be revoked, used up or unreadable


class Grants:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._key: bytes | None = None

    def find(self, via: Via, digits: str) -> list[Found]:
        """The grants with this code, for any door, newest first."""
        with self._journal.connection() as db:
            query = f"SELECT {_COLUMNS} FROM grants WHERE code_hash = ? ORDER BY rowid DESC"
            found = [_read(row) for row in db.execute(query, (self._hash(db, via, digits),))]
            if len(found) == 1:
                return found  # there is nothing to choose, and the commit of its use checks the rest
            return [Found(grant, spent_refusal(db, grant) or refusal) for grant, refusal in found]

    def add(
        self, grant: Credential, digits: str, trusted: Mapping[str, PublicKey], now: float | None
    ) -> Verdict | None:
        """Returns the refusal, if any. While the time is unknown, no grant counts as expired."""
        with self._journal.connection() as db:
            code_hash = self._hash(db, grant.via, digits)
        with self._journal.transaction() as db:
            if is_revoked(db, grant):
                return REVOKED
            query = f"SELECT code_hash, ends_at, {_COLUMNS} FROM grants WHERE credential = ? AND door = ?"
            if row := db.execute(query, (grant.id, grant.door)).fetchone():
                stored_hash, ends_at, stored = row[0], row[1], _read(row[2:]).grant
                same_terms = dataclasses.replace(stored, signer=grant.signer) == grant
                if not same_terms or stored_hash not in (code_hash, None):
                    return _EXISTS
                if stored == grant and stored_hash:
                    return None
            elif spent_refusal(db, grant):
                ends_at = 0
            else:
                ends_at = math.inf if grant.valid_until is None else grant.valid_until
            if ends_at > (now or 0) and _code_in_use(db, grant, code_hash, trusted, now or 0):
                return _IN_USE
            if not row and _is_full(db, now or 0):
                detail = f"the gateway holds {MAX_LIVE_GRANTS:,} live grants; revoke some, or use passes"
                return Verdict.failed(Reason.CREDENTIALS_FULL, detail)
            db.execute(
                f"REPLACE INTO grants ({_COLUMNS}, code_hash, ends_at) VALUES ({', '.join('?' * 12)})",
                (*_row(grant), code_hash, ends_at),
            )
        return None

    def revoke(self, credential: str, door: str | None, dated_at: float | None) -> None:
        with self._journal.transaction() as db:
            db.execute(
                "REPLACE INTO revocations VALUES (?, ?, ?)", (credential, door or EVERY_DOOR, dated_at)
            )
            query = "UPDATE grants SET ends_at = 0 WHERE credential = ? AND door = coalesce(?, door)"
            db.execute(query, (credential, door))

    def _hash(self, db: sqlite3.Connection, via: Via, digits: str) -> bytes:
        self._key = self._key or self._load_key(db)
        return hmac.digest(self._key, f"{via} {digits}".encode(), "sha256")[:16]

    def _load_key(self, db: sqlite3.Connection) -> bytes:
        state_dir = self._journal.state_dir
        key, path = CODE_KEY_FILE.read(state_dir) or "", state_dir / CODE_KEY_FILE.name
        if len(key) != _CODE_KEY_CHARS:
            if count := db.execute("UPDATE grants SET code_hash = NULL").rowcount:
                log.error("%s is lost or damaged; send the %d grants again", path, count)
            CODE_KEY_FILE.write(state_dir, key := secrets.token_hex(_CODE_KEY_CHARS // 2))
            path.chmod(0o600)
        return key.encode("latin-1")


def _code_in_use(
    db: sqlite3.Connection, grant: Credential, code_hash: bytes, trusted: Mapping[str, PublicKey], now: float
) -> bool:
    query = f"""SELECT {_COLUMNS} FROM grants INDEXED BY grants_by_code
                WHERE code_hash = ? AND door = ? AND credential != ? AND ends_at > ?"""
    rows = db.execute(query, (code_hash, grant.door, grant.id, now)).fetchall()
    return any(not _read(row).grant.key_refusal(trusted) for row in rows)


def _is_full(db: sqlite3.Connection, now: float) -> bool:
    # Counting takes time, and the span of the row ids shows at once that most stores have room.
    (span,) = db.execute(
        "SELECT (SELECT max(rowid) FROM grants) - (SELECT min(rowid) FROM grants)"
    ).fetchone()
    if span is None or span + 1 < MAX_LIVE_GRANTS:
        return False
    (live,) = db.execute("SELECT count(*) FROM grants WHERE ends_at > ?", (now,)).fetchone()
    return bool(live >= MAX_LIVE_GRANTS)


def _row(grant: Credential) -> tuple[object, ...]:
    hours = json.dumps(grant.hours.to_claim()) if grant.hours else None
    limits = grant.valid_from, grant.valid_until, grant.uses, hours
    return grant.id, grant.door, grant.via.value, grant.sub, *limits, *grant.signer


def _read(row: tuple[Any, ...]) -> Found:
    credential, door, kind, sub, valid_from, valid_until, uses, hours, key_id, key_x = row
    refusal = None
    try:
        hours = hours and Hours.from_claim(json.loads(hours))
    except ValueError as error:  # an update of the system has removed its time zone
        hours, refusal = None, Verdict.failed(Reason.CLOCK_UNKNOWN, str(error))
    grant = Credential(
        via=Via(kind),
        id=credential,
        door=door,
        sub=sub,
        valid_from=valid_from,
        valid_until=valid_until,
        uses=uses,
        signer=Signer(key_id, key_x),
        hours=hours,
    )
    return Found(grant, refusal)
