"""Bookings in a chain of real gateways, after a long history and after one ten times as long."""

import contextlib
import random
import sqlite3
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import sqlalchemy as sa

from gateway.cloud.database.tables import credentials, gateways
from gateway.protocol.holdings import BUCKETS
from tests.benchmarks.agreement import RealFleet
from tests.benchmarks.figures import FULL, Figure, spread_ms
from tests.support.keypad import KeypadStore
from tests.support.programs import listening, stop
from tests.support.waiting import wait_for

_CONNECTIONS, _BOOKINGS_EACH, _PATIENCE_S = 8, 20, 600
# Stores, past bookings, single requests, and requests in the burst.
_FULL, _QUICK = (30, 300_000, 600, 1000), (3, 10_000, 30, 100)
# Every booking lasted two hours, and ended between a year and two days ago.
_HISTORY = (
    """WITH RECURSIVE counter(n) AS (SELECT :first UNION ALL SELECT n + :each FROM counter WHERE n < :last)
    INSERT OR IGNORE INTO customers (id, name, phone, created_at)
    SELECT printf('customer-%06d', n / :each), 'Customer ' || n, 13800000000 + n, :now FROM counter""",
    """WITH RECURSIVE counter(n) AS (SELECT :first UNION ALL SELECT n + 1 FROM counter WHERE n + 1 < :last),
    past AS (SELECT n, :now - 86400 * (2 + 363.0 * (:last - n) / (:last - :first)) AS ended FROM counter)
    INSERT INTO bookings (id, customer, gateway, doors, starts_at, ends_at, until, sub, codes, state,
        created_at)
    SELECT printf('past-%07d', n), printf('customer-%06d', n / :each), 'store-' || (n % :stores), '["front"]',
        ended - 7200, ended, ended, printf('%020x', n), 1, 'stored', ended - 86400 FROM past""",
    """INSERT INTO credentials (credential, held_as, bucket, gateway, door, kind, sub, customer, booking,
        valid_from, valid_until, used, secret, code_hash, key_id, state, announced, created_at, changed_at)
    SELECT sub, sub, abs(random() % :buckets), gateway, 'front', 'pin', sub, customer, id, starts_at, ends_at,
        1, :secret, hex(randomblob(16)), :kid, 'stored', 'stored', created_at, created_at
    FROM bookings NOT INDEXED WHERE id >= printf('past-%07d', :first) AND created_at > :now - 89 * 86400""",
)


def bookings(rig):
    stores, past, singles, burst = _FULL if rig.plan == FULL else _QUICK
    names, runs = [f"store-{number}" for number in range(stores)], []
    with RealFleet(rig, dict.fromkeys(names, 0), partial(KeypadStore, sensors=())) as fleet:
        for first, last in ((0, past), (past, 10 * past)):
            stop(fleet.service.process)
            _add_history(fleet, first, last)
            fleet.service.start()
            wait_for(lambda: _all_heard(fleet), "the stores", _PATIENCE_S)
            fleet.wait_for_agreement()
            wait_for(lambda: _has_all_records(fleet), "the stores' records", _PATIENCE_S)
            runs.append(_measure(fleet, last // _BOOKINGS_EACH, singles, burst))
            wait_for(lambda: _has_all_records(fleet), "the burst's records", _PATIENCE_S)
    for count, (spread, burst_s, detail) in zip((past, 10 * past), runs, strict=True):
        yield Figure(f"{count:,} past bookings: a PUT, 99th percentile", spread["p99"], 50, "ms", spread)
        yield Figure(f"The same: a burst of {burst:,} is stored", round(burst_s, 1), 60, "s", detail)
    (short, short_s, _), (long, long_s, _) = runs
    yield Figure("Ten times the history: a PUT", round(long["median"] / short["median"], 2), 1.2, "x")
    yield Figure("Ten times the history: the burst", round(long_s / short_s, 2), 1.2, "x")


def _add_history(fleet, first, last):
    values = {"first": first, "last": last, "each": _BOOKINGS_EACH, "stores": len(fleet.stores)}
    values |= {"now": time.time(), "buckets": BUCKETS}
    values |= {"secret": fleet.key.encrypt("12345678"), "kid": fleet.key.rights.kid}
    fleet.database.close()  # Only a file's one connection can do without the log. The engine connects again.
    with contextlib.closing(sqlite3.connect(fleet.database.engine.url.database)) as database:
        for pragma in ("journal_mode = OFF", "cache_size = -200000"):
            database.execute(f"PRAGMA {pragma}")
        for statement in _HISTORY:
            database.execute(statement, values)
        database.commit()
        database.execute("PRAGMA journal_mode = WAL")


def _all_heard(fleet):
    time.sleep(0.5)
    return listening(fleet.http.base_url.port) and all(
        each["online"] and not each["stale"] for each in fleet.http.get("/v1/gateways").json()["items"]
    )


def _has_all_records(fleet):
    """The service fetches a new store's past, for which each gateway starts a process on these same cores."""
    time.sleep(0.5)
    with fleet.database.engine.connect() as connection:
        return not connection.scalar(sa.select(sa.exists().where(gateways.c.seq > gateways.c.complete_to)))


def _measure(fleet, customers, singles, burst):
    def put(pause_s=0):
        time.sleep(pause_s)
        now, started = time.time(), time.monotonic()
        body = {"customer": f"customer-{random.randrange(customers):06}", "doors": ["front"], "pin": True}
        body |= {"gateway": random.choice(list(fleet.stores)), "starts_at": now, "ends_at": now + 7200}
        reply = fleet.http.put(f"/v1/bookings/{uuid.uuid4().hex}", json=body)
        assert reply.status_code == 201, reply.text
        return time.monotonic() - started

    def has_stored(count):
        time.sleep(0.2)
        with fleet.database.engine.connect() as connection:
            return connection.scalar(stored) == count

    with fleet.database.engine.connect() as connection:
        newer = credentials.c.id > connection.scalar(sa.select(sa.func.max(credentials.c.id)))
    stored = sa.select(sa.func.count()).where(newer, credentials.c.state == "stored")
    seconds = [put(random.uniform(0.01, 0.04)) for _ in range(singles)]
    wait_for(lambda: has_stored(singles), "the single bookings", _PATIENCE_S)
    service = psutil.Process(fleet.service.process.pid)
    started, cpu_s = time.monotonic(), sum(service.cpu_times()[:2])
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        list(pool.map(put, [0] * burst))
    detail = {"answered_s": round(time.monotonic() - started, 1)}
    wait_for(lambda: has_stored(singles + burst), "the burst", _PATIENCE_S)
    detail["service_cpu_s"] = round(sum(service.cpu_times()[:2]) - cpu_s, 1)
    return spread_ms(seconds), time.monotonic() - started, detail
