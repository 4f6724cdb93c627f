"""Keeping the sums of grants and revocations, and listing their buckets. These block, and raise JournalError.

Triggers note each change in `unsummed`. They belong to the file, so they also note what an earlier release
changes after a store went back to it.
"""

import contextlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

from gateway.edge.journal.journal import Journal
from gateway.protocol.holdings import bucket_of, fingerprint

Item = dict[str, Any]

_TOTAL = -1  # the row of `bucket_sums` that has the sum of all
_BATCH = 200
_PAGE_BYTES = 32 * 1024
_TERMS = ("kind", "sub", "valid_from", "valid_until", "uses", "hours", "key_id", "key_x")
_ITS_OWN = "credential = :credential AND door = :door"
_EVERY_ITEM = "SELECT credential, door FROM grants UNION ALL SELECT credential, door FROM revocations"


@contextlib.contextmanager
def changing(journal: Journal) -> Iterator[sqlite3.Connection]:
    """A transaction that may change grants or revocations. Their sums share its commit."""
    with journal.transaction() as db:
        yield db
        if _sum(db, _TOTAL) is None and db.execute(_EVERY_ITEM).fetchone():
            db.execute(f"INSERT OR IGNORE INTO unsummed {_EVERY_ITEM}")
            _add(db, _TOTAL, 0)
        for credential, door in db.execute("SELECT * FROM unsummed LIMIT ?", (_BATCH,)).fetchall():
            _sum_again(db, {"bucket": bucket_of(credential), "credential": credential, "door": door})
        total = _total(db)
    journal.holdings_sum = total


def read_total(journal: Journal) -> None:
    with journal.connection() as db:
        journal.holdings_sum = _total(db)


def catch_up(journal: Journal) -> None:
    """Sums one batch of what is left over."""
    with changing(journal):
        pass


def sums(journal: Journal) -> dict[str, Any]:
    with journal.connection() as db:
        rows = db.execute("SELECT * FROM bucket_sums WHERE bucket != ? AND total != 0", (_TOTAL,))
        return {"sums": {str(bucket): f"{total:x}" for bucket, total in rows}, "next": None}


def page(journal: Journal, buckets: Sequence[int], after: str) -> dict[str, Any]:
    """The items of these buckets. `after` is a place in the first."""
    items: list[Item] = []
    room = _PAGE_BYTES
    query = "SELECT credential, door FROM summed WHERE bucket = ? AND (credential, door) > (?, ?)"
    with journal.connection() as db:
        for index, bucket in enumerate(buckets):
            for credential, door in db.execute(query, (bucket, *after.partition(" ")[::2])).fetchall():
                if room < 0:
                    return {"items": items, "next": {"buckets": buckets[index:], "after": after}}
                if item := _item(db, {"credential": credential, "door": door}):
                    items.append(item)
                    room -= len(json.dumps(item))
                after = f"{credential} {door}"
            after = ""
    return {"items": items, "next": None}


def _total(db: sqlite3.Connection) -> int | None:
    if db.execute("SELECT 1 FROM unsummed").fetchone():
        return None
    total = _sum(db, _TOTAL)
    return 0 if total is None and not db.execute(_EVERY_ITEM).fetchone() else total


def _sum(db: sqlite3.Connection, bucket: int) -> int | None:
    row = db.execute("SELECT total FROM bucket_sums WHERE bucket = ?", (bucket,)).fetchone()
    return row[0] if row else None


def _add(db: sqlite3.Connection, bucket: int, change: int) -> None:
    db.execute("REPLACE INTO bucket_sums VALUES (?, ?)", (bucket, (_sum(db, bucket) or 0) ^ change))


def _sum_again(db: sqlite3.Connection, key: dict[str, Any]) -> None:
    place = f"bucket = :bucket AND {_ITS_OWN}"
    (old,) = db.execute(f"SELECT fingerprint FROM summed WHERE {place}", key).fetchone() or (0,)
    new = fingerprint(item) if (item := _item(db, key)) else 0
    if item:
        db.execute("REPLACE INTO summed VALUES (:bucket, :credential, :door, :new)", {**key, "new": new})
    else:
        db.execute(f"DELETE FROM summed WHERE {place}", key)
    for bucket in (key["bucket"], _TOTAL):
        _add(db, bucket, old ^ new)
    db.execute(f"DELETE FROM unsummed WHERE {_ITS_OWN}", key)


def _item(db: sqlite3.Connection, key: dict[str, Any]) -> Item | None:
    query = f"""SELECT {", ".join(_TERMS)}, nullif(code_hash IS NULL OR key_check IS NOT NULL, 0), used
                FROM grants LEFT JOIN lost_codes USING (credential, door)
                LEFT JOIN uses USING (credential, door) WHERE {_ITS_OWN}"""
    grant = zip((*_TERMS, "code_lost", "used"), db.execute(query, key).fetchone() or (), strict=False)
    item = {name: value for name, value in grant if value is not None}
    if "hours" in item:
        item["hours"] = json.loads(item["hours"])
    if "code_lost" in item:
        item["code_lost"] = True
    if db.execute(f"SELECT 1 FROM revocations WHERE {_ITS_OWN}", key).fetchone():
        item["revoked"] = True
    return {"credential": key["credential"], "door": key["door"] or None, **item} if item else None
