"""What each store is known to hold of grants, revocations and lockdowns.

A store's confirmation changes this at once, and `agreement` corrects it from the store's report. So our own
changes never need a listing. Each function needs the store's row locked.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import sqlalchemy as sa

from gateway.client import Result, bucket_of, fingerprint
from gateway.cloud.database.rows import find_row, put_rows, run_built
from gateway.cloud.database.tables import Row, bucket_sums, credentials, gateways, holdings, insert
from gateway.cloud.stores.records import door_ids

Item = dict[str, Any]  # as in the report `holdings`
Place = tuple[str, str]  # an id and a door, which is empty for every door
Lockdowns = Mapping[str, Collection[str]]  # the doors of each by its id, and none once it was resumed

TOTAL = -1  # the bucket that has the sum of all
# A store forgets a revocation after two years.
REVOCATION_KEPT_S = 700 * 86400
# With an epoch, the id of a lockdown that only its result has shown.
UNREAD_LOCKDOWN = "unread:"
_ENDED_LOCKDOWNS_KEPT = 100
_LATE_RESULT_S = 3600
_KEY = ("gateway", "bucket", "credential", "door")
_LATEST = sa.bindparam("latest", type_=sa.Double)
_CHECK_ALL = gateways.update().values(
    check_at=sa.case((gateways.c.check_at < _LATEST, gateways.c.check_at), else_=_LATEST)
)
_CHECK_ONE = _CHECK_ALL.filter_by(id=sa.bindparam("store"))
_SUMS = sa.select(*bucket_sums.c["bucket", "total"]).filter_by(gateway=sa.bindparam("store"))
_SOME_SUMS = _SUMS.where(bucket_sums.c.bucket.in_(sa.bindparam("buckets", expanding=True)))


def check_soon(
    connection: sa.Connection, gateway: str | None, within_s: float = 0, **changes: object
) -> None:
    """Has the service ask a store, or with None every store, what it holds."""
    now, some = time.time(), _CHECK_ALL if gateway is None else _CHECK_ONE
    values = {"latest": now + within_s, "changed_at": now} | ({} if gateway is None else {"store": gateway})
    if changes:
        connection.execute(some.values(changes), values)
    else:
        run_built(connection, some, values)


def sums(connection: sa.Connection, gateway: str, buckets: Iterable[int] | None = None) -> dict[int, int]:
    wanted = _SUMS if buckets is None else _SOME_SUMS
    found = connection.execute(wanted, {"store": gateway, "buckets": list(buckets or ())})
    return {row.bucket: row.total for row in found}


def one(connection: sa.Connection, gateway: str, place: Place) -> Row | None:
    key = dict(zip(_KEY, (gateway, bucket_of(place[0]), *place), strict=True))
    return find_row(connection, holdings, **key)


def put(
    connection: sa.Connection,
    gateway: str,
    changes: Iterable[tuple[Place, Row | None, Item | None]],
    *,
    confirmed: bool = False,
    ends_at: float | None = None,
) -> None:
    """Each change has the place's present row, and what the store now holds there.

    A revocation is remembered when the store loses it, until the credential would have ended anyway.
    """
    now, rows = time.time(), []
    moved: dict[int, int] = defaultdict(int)
    for (name, door), old, item in changes:
        bucket, until = bucket_of(name), old.revoked_until if old else None
        for each in filter(None, (old.item if old else None, item)):
            moved[bucket] ^= fingerprint(each)
            moved[TOTAL] ^= fingerprint(each)
        if item and item.get("revoked") and until is None:
            until = min(item.get("valid_until") or ends_at or float("inf"), now + REVOCATION_KEPT_S)
        row = dict(zip(_KEY, (gateway, bucket, name, door), strict=True))
        rows.append(row | {"item": item, "revoked_until": until, "confirmed_at": now if confirmed else 0})
    if rows:
        put_rows(connection, holdings, rows)
    if moved:
        before = sums(connection, gateway, list(moved))
        totals = [{"gateway": gateway, "bucket": b, "total": before.get(b, 0) ^ x} for b, x in moved.items()]
        put_rows(connection, bucket_sums, totals)


def note_change(connection: sa.Connection, result: Result) -> None:
    """For what another sender had confirmed. The store may lose it before a check has read it.

    This one takes the store's lock itself.
    """
    locked = gateways.select().filter_by(id=result.gateway).with_for_update(key_share=True)
    if not (store := connection.execute(locked).first()):
        return
    if store.epoch != result.epoch or (store.rolled_back_at or 0) > time.time() - _LATE_RESULT_S:
        check_soon(connection, store.id, check_all=True)  # The present journal may never have had it.
    if result.credential:
        _note_revocation(connection, store.id, result.credential, result.door)
        return
    name, should = f"{UNREAD_LOCKDOWN}{result.epoch}", dict(store.lockdowns or {})
    named, doors = {result.door} if result.door else set(door_ids(store)), set(should.pop(name, ()))
    doors = doors | named if result.action == "lockdown" else doors - named
    save_lockdowns(connection, store.id, should | ({name: doors} if doors else {}))


def _note_revocation(connection: sa.Connection, gateway: str, name: str, door: str | None) -> None:
    now, key = time.time(), dict(zip(_KEY, (gateway, bucket_of(name), name, door or ""), strict=True))
    until = {"revoked_until": now + REVOCATION_KEPT_S}
    adding = insert(connection, holdings).values(**key, **until, confirmed_at=0)
    connection.execute(adding.on_conflict_do_update(index_elements=_KEY, set_=until))
    ours = credentials.update().filter_by(gateway=gateway, bucket=key["bucket"], held_as=name)
    ours = ours.where(credentials.c.state != "revoked", credentials.c.door == door if door else sa.true())
    connection.execute(ours.values(state="revoked", reason=None, secret=None, changed_at=now))


def save_lockdowns(connection: sa.Connection, gateway: str, lockdowns: Lockdowns, **more: object) -> None:
    ended = [name for name, doors in lockdowns.items() if not doors][:-_ENDED_LOCKDOWNS_KEPT]
    kept = {name: sorted(doors) for name, doors in lockdowns.items() if name not in ended}
    connection.execute(gateways.update().filter_by(id=gateway).values(lockdowns=kept, **more))
