"""Grants and revocations in the journal. These block, and raise JournalError."""

import dataclasses
import json
import math
import sqlite3
from collections.abc import Mapping
from typing import Any, NamedTuple

from gateway.edge.core.credentials import REVOKED, Credential
from gateway.edge.core.trust import Signer
from gateway.edge.core.verdict import Verdict
from gateway.edge.journal import holdings
from gateway.edge.journal.code_key import CodeKey
from gateway.edge.journal.journal import Journal
from gateway.edge.journal.uses import EVERY_DOOR, is_revoked, spent_refusal
from gateway.protocol.hours import Hours
from gateway.protocol.keys import PublicKey
from gateway.protocol.names import Reason, Via

MAX_LIVE_GRANTS = 100_000

_COLUMNS = "credential, door, kind, sub, valid_from, valid_until, uses, hours, key_id, key_x"
_EXISTS = Verdict.failed(
    Reason.CREDENTIAL_EXISTS, "this door has another grant with this id; a grant never changes"
)
_IN_USE = Verdict.failed(
    Reason.CODE_IN_USE, "another grant for this door has this code for some of this time"
)
_NO_CODE_TO_KEEP = Verdict.failed(
    Reason.UNKNOWN_CREDENTIAL, "this door has no readable grant of that id and kind to replace; send the code"
)
_REPLACED_IS_REVOKED = Verdict.failed(
    Reason.REVOKED, "the grant to replace was revoked, and its code with it"
)


class Found(NamedTuple):
    grant: Credential
    refusal: Verdict | None  # if it is already known to be revoked, used up or unreadable


class _Stored(NamedTuple):
    grant: Credential
    code_hash: bytes | None  # None if its key is lost
    ends_at: float


class Grants:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.code_key = CodeKey(journal)

    def find(self, via: Via, digits: str) -> list[Found]:
        """The grants with this code, for any door, newest first."""
        code_hash = self.code_key.hash(via, digits)
        with self._journal.connection() as db:
            query = f"SELECT {_COLUMNS} FROM grants WHERE code_hash = ? ORDER BY rowid DESC"
            found = [_read(row) for row in db.execute(query, (code_hash,))]
            if len(found) == 1:
                return found  # there is nothing to choose, and the commit of its use checks the rest
            return [Found(grant, spent_refusal(db, grant) or refusal) for grant, refusal in found]

    def add(
        self,
        grant: Credential,
        digits: str | None,
        replaces: str | None,
        trusted: Mapping[str, PublicKey],
        now: float | None,
    ) -> Verdict | None:
        """Returns the refusal, if any. While the time is unknown, no grant counts as expired.

        Without digits, it keeps the code of the grant that it replaces.
        """
        code_hash = None if digits is None else self.code_key.hash(grant.via, digits, storing=True)
        with holdings.changing(self._journal) as db:
            if is_revoked(db, grant):
                return REVOKED
            stored, old = (_stored(db, each, grant.door) for each in (grant.id, replaces))
            if code_hash is None:
                if old and not stored and is_revoked(db, old.grant):
                    return _REPLACED_IS_REVOKED
                if not old or not old.code_hash or old.grant.via is not grant.via:
                    return _NO_CODE_TO_KEEP
                code_hash = old.code_hash
            if stored:
                same_terms = dataclasses.replace(stored.grant, signer=grant.signer) == grant
                if not same_terms or stored.code_hash not in (code_hash, None):
                    return _EXISTS
                ends_at = stored.ends_at
            elif spent_refusal(db, grant):
                ends_at = 0
            else:
                ends_at = math.inf if grant.valid_until is None else grant.valid_until
            if stored != (grant, code_hash, ends_at):
                if ends_at > (now or 0) and _code_in_use(db, grant, code_hash, replaces, trusted, now or 0):
                    return _IN_USE
                if not stored and not (old and old.ends_at > (now or 0)) and _is_full(db, now or 0):
                    detail = f"the gateway holds {MAX_LIVE_GRANTS:,} live grants; revoke some, or use passes"
                    return Verdict.failed(Reason.CREDENTIALS_FULL, detail)
                db.execute(
                    f"REPLACE INTO grants ({_COLUMNS}, code_hash, ends_at) VALUES ({', '.join('?' * 12)})",
                    (*_row(grant), code_hash, ends_at),
                )
                db.execute("DELETE FROM lost_codes WHERE credential = ? AND door = ?", (grant.id, grant.door))
            if replaces:
                _revoke(db, replaces, grant.door, None)
        return None

    def revoke(self, credential: str, door: str | None, dated_at: float | None) -> bool:
        """Returns whether there is such a grant, live or not."""
        with holdings.changing(self._journal) as db:
            return _revoke(db, credential, door, dated_at)


def _revoke(db: sqlite3.Connection, credential: str, door: str | None, dated_at: float | None) -> bool:
    db.execute("REPLACE INTO revocations VALUES (?, ?, ?)", (credential, door or EVERY_DOOR, dated_at))
    query = "UPDATE grants SET ends_at = 0 WHERE credential = ? AND door = coalesce(?, door)"
    return db.execute(query, (credential, door)).rowcount > 0


def _stored(db: sqlite3.Connection, credential: str | None, door: str) -> _Stored | None:
    query = f"""SELECT CASE WHEN key_check IS NULL THEN code_hash END, ends_at, {_COLUMNS}
                FROM grants LEFT JOIN lost_codes USING (credential, door) WHERE credential = ? AND door = ?"""
    row = db.execute(query, (credential, door)).fetchone()
    return _Stored(_read(row[2:]).grant, row[0], row[1]) if row else None


def _code_in_use(
    db: sqlite3.Connection,
    grant: Credential,
    code_hash: bytes,
    replaces: str | None,
    trusted: Mapping[str, PublicKey],
    now: float,
) -> bool:
    query = f"""SELECT {_COLUMNS} FROM grants INDEXED BY grants_by_code
                WHERE code_hash = ? AND door = ? AND credential NOT IN (?, ?)
                  AND ends_at > ? AND coalesce(valid_from < ?, TRUE)"""
    starts_at = max(now, grant.valid_from or 0)
    rows = db.execute(query, (code_hash, grant.door, grant.id, replaces or "", starts_at, grant.valid_until))
    return any(not _read(row).grant.key_refusal(trusted) for row in rows.fetchall())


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
