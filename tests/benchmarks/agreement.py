"""The service with real gateways: restoring a wiped store, and one new grant among few and many."""

import asyncio
import contextlib
import json
import random
import shutil
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx2
import sqlalchemy as sa

from gateway.cloud.access import ApiKeys, Role
from gateway.cloud.config import Config
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import credentials, gateways
from gateway.cloud.signing_key import SigningKey
from gateway.cloud.stores import holdings, records
from gateway.common.settings import load_settings
from gateway.edge.core.credentials import Credential
from gateway.edge.core.trust import Signer
from gateway.edge.journal.grants import Grants
from gateway.edge.journal.journal import Journal
from gateway.protocol.names import Via
from tests.benchmarks.figures import FULL, Figure, ratio, spread_ms
from tests.cloud.process import FleetProcess
from tests.cloud.rig import new_key
from tests.support.store import Store
from tests.support.waiting import wait_for

_FEW, _PATIENCE_S = 50, 300


def restore(rig):
    count = 10_000 if rig.plan == FULL else 1_000
    with RealFleet(rig, {"wiped": count, "other": 0}) as fleet:
        store, seconds = fleet.stores["wiped"], []
        fleet.post("/v1/gateways/wiped/lockdown")
        fleet.wait_for_agreement()
        store.stop()
        shutil.rmtree(store.state_dir)
        started = store.start() and time.monotonic()
        wait_for((store.state_dir / "lockdown.json").exists, "the lockdown")
        lockdown_s, restoring = time.monotonic() - started, None
        while time.monotonic() < started + 20:
            terms = {"gateway": "other", "door": "front", "valid_until": time.time() + 600}
            seconds.append(fleet.post("/v1/passes", terms))
            restoring = fleet.http.get("/v1/gateways/wiped").json()["restoring"] or restoring
            time.sleep(0.05)
        assert restoring["total"] > count * 0.9, restoring
    yield Figure(f"Wiped with {count:,} PINs: its lockdown is back", round(lockdown_s, 2), 2, "s", restoring)
    slowest_ms, detail = round(max(seconds) * 1000), {**spread_ms(seconds), "samples": len(seconds)}
    yield Figure("Meanwhile: a pass for another store, the slowest", slowest_ms, 200, "ms", detail)


def agreement(rig):
    with RealFleet(rig, {"many": rig.plan.grants, "few": _FEW}) as fleet:
        spans = {"many": [], "few": []}
        for _ in range(rig.plan.warm_up_rounds + rig.plan.scale_rounds):
            for name in random.sample(list(spans), 2):
                time.sleep(random.uniform(0.02, 0.06))
                spans[name].append(
                    fleet.post("/v1/grants", {"gateway": name, "door": "front", "kind": "pin"})
                )
        fleet.wait_for_agreement()
    many, few = (each[rig.plan.warm_up_rounds :] for each in spans.values())
    yield ratio(f"A new grant, with {rig.plan.grants:,} against {_FEW}", 1.2, many, "few", few)


class RealFleet(contextlib.ExitStack):
    """One process on SQLite, and a gateway for each name, with so many PINs."""

    def __init__(self, rig, counts, make_store=Store):
        super().__init__()
        self._rig, self._counts, self._make_store, self.stores = rig, counts, make_store, {}

    def __enter__(self):
        rig, key = self._rig, new_key()
        with contextlib.ExitStack() as unless_started:
            unless_started.push(super().__enter__())
            self.service = service = FleetProcess(rig.folder, key, {}, {"url": rig.broker.url})
            self.key = SigningKey(load_settings(service.config, Config))
            self.database = self.enter_context(
                contextlib.closing(Database(f"sqlite:///{rig.folder}/fleet.db"))
            )
            api_key = asyncio.run(ApiKeys(self.database).add("benchmark", "benchmark", Role.ADMIN))
            for name, count in self._counts.items():
                self.stores[name] = store = self.enter_context(
                    self._make_store(rig.folder / name, broker=rig.broker)
                )
                store.tables["gateway"]["id"] = name
                (store.folder / "cloud.jwks").write_text(json.dumps({"keys": [key.public().to_jwk()]}))
                self._fill(name, store, count)
            with ThreadPoolExecutor(3) as pool:
                list(pool.map(Store.start, self.stores.values()))
            self.enter_context(service)
            headers = {"Authorization": f"Bearer {api_key}"}
            self.http = self.enter_context(
                httpx2.Client(base_url=service.url, headers=headers, timeout=60, trust_env=False)
            )
            self.wait_for_agreement()
            unless_started.pop_all()
        return self

    def post(self, path, body=None):
        started = time.monotonic()
        reply = self.http.post(path, json=body, headers={"Idempotency-Key": uuid.uuid4().hex})
        assert reply.json()["state"] == "stored", reply.text
        return time.monotonic() - started

    def wait_for_agreement(self):
        def agreed():
            time.sleep(0.5)
            busy = gateways.c.digest.is_(None) | gateways.c.check_at.is_not(None)
            with self.database.engine.connect() as connection:
                return not connection.scalar(sa.select(sa.exists().where(busy)))

        wait_for(agreed, "agreement", _PATIENCE_S)

    def _fill(self, name, store, count):
        """What so many confirmed grants leave on both sides, without a sync for each."""
        store.state_dir.mkdir()
        journal, key, now = Journal(store.state_dir, sign=None, outbox=False), self.key.rights, time.time()
        with journal.connection() as db:
            db.execute("PRAGMA synchronous = OFF")
        grants, rows, items = Grants(journal), [], []
        terms = {"door": "front", "valid_from": None, "valid_until": now + 86400, "uses": None}
        for number, pin in enumerate(random.sample(range(10**6, 10**7), count)):
            grant = Credential(
                via=Via.PIN, id=f"{name}-{number}", sub=None, signer=Signer(key.kid, key.x), **terms
            )
            assert grants.add(grant, str(pin), None, {key.kid: key}, now) is None
            same = {"credential": grant.id, "kind": "pin", **terms}
            items.append(((grant.id, "front"), None, same | {"key_x": key.x}))
            row = {
                "gateway": name,
                "secret": self.key.encrypt(str(pin)),
                "key_id": key.kid,
                "state": "stored",
            }
            rows.append(same | row | {"created_at": now, "changed_at": now})
        journal.close()
        with self.database.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN")
            records.save(connection, "benchmark", store.enrolment.to_dict() | {"gateway": name})
            if rows:
                connection.execute(credentials.insert(), rows)
            holdings.put(connection, name, items)
