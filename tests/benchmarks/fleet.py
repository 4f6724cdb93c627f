"""The fleet service with 10,000 simulated stores, against the same service with 10."""

import asyncio
import contextlib
import http.client
import itertools
import json
import multiprocessing
import random
import re
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import httpx2

from gateway.cloud.access import ApiKeys, Role
from gateway.cloud.database import tables
from gateway.cloud.database.connection import Database
from tests.benchmarks.figures import FULL, Figure, spread_ms
from tests.benchmarks.stand_ins import Network
from tests.cloud.process import FleetProcess
from tests.cloud.rig import eventually, new_key
from tests.support.mosquitto import Mosquitto

STATUS_EVERY_S = 30
PATIENCE_S = 300


def fleet(rig):
    stores, rounds = (10_000, 30) if rig.plan == FULL else (1_000, 5)
    return asyncio.run(_measure(rig.folder, stores, rounds))


class _Fleet:
    """One process on SQLite, with its own broker and stores."""

    async def start(self, stack, folder, count):
        folder.mkdir()
        # By default mosquitto drops what exceeds 1,000 waiting messages.
        broker = stack.enter_context(Mosquitto(folder, settings=["max_queued_messages 100000"]))
        network = Network(broker.url, key := new_key())
        self.stores = [network.add(f"store-{number}") for number in range(count)]
        rows = [
            {"id": store.name, "enrolment": store.enrolment, "revision": revision, "added_at": time.time()}
            for revision, store in enumerate(self.stores, 1)
        ]
        with contextlib.closing(Database(f"sqlite:///{folder}/fleet.db")) as database:
            self.api_key = await ApiKeys(database).add("benchmark", "benchmark", Role.ADMIN)
            await database.run(lambda connection: connection.execute(tables.gateways.insert(), rows))
            await database.change(tables.service.update().values(revision=count))
        self.service = stack.enter_context(FleetProcess(folder, key, {}, {"url": broker.url}))
        self.http = await stack.enter_async_context(httpx2.AsyncClient(timeout=60, trust_env=False))
        await eventually(lambda: self.service.healthy(self.http), "the service", PATIENCE_S)
        await stack.enter_async_context(network)
        await self.reaches("stores_online", count)
        self.beating = asyncio.create_task(self._beat())
        stack.callback(self.beating.cancel)
        return self

    async def _beat(self):
        """Spread evenly, as stores that started at different times would be."""
        started, gap_s = time.monotonic(), STATUS_EVERY_S / len(self.stores)
        shuffled = random.sample(self.stores, len(self.stores))
        for number, store in enumerate(itertools.cycle(shuffled)):
            await asyncio.sleep(max(0, started + number * gap_s - time.monotonic()))
            store.send_status()

    async def reaches(self, metric, value):
        async def ask():
            await asyncio.sleep(0.5)
            return (
                f"door_fleet_{metric} {value:.1f}\n"
                in (await self.http.get(f"{self.service.url}/metrics")).text
            )

        await eventually(ask, f"{metric} to be {value}", PATIENCE_S)

    async def time(self, pool, requests):
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(pool, _time_requests, self.service.url, self.api_key, requests)

    def openings(self, count):
        return [
            ("POST", f"/v1/gateways/{each.name}/doors/front/open")
            for each in random.choices(self.stores, k=count)
        ]

    async def reconnect(self):
        """Seconds until every store is online again, and the two events of its outage are stored."""
        self.beating.cancel()
        for store in self.stores:
            store.send_will()
        await self.reaches("stores_online", 0)
        started = time.monotonic()
        for store in self.stores:
            store.send_status()
            store.event("link_lost")
            store.event("link_restored")
            await asyncio.sleep(0)
        await self.reaches("stores_online", len(self.stores))
        online_s = time.monotonic() - started
        last_id = sum(len(store.records) for store in self.stores)

        async def stored():
            await asyncio.sleep(0.5)
            url, headers = (
                f"{self.service.url}/v1/events?order=newest&limit=1",
                {"Authorization": f"Bearer {self.api_key}"},
            )
            return int((await self.http.get(url, headers=headers)).json()["items"][0]["id"]) >= last_id

        await eventually(stored, "the events", PATIENCE_S)
        return online_s, time.monotonic() - started

    def peak_mib(self):
        status = Path(f"/proc/{self.service.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


def _time_requests(url, api_key, requests):
    """Runs in a process of its own, so that the simulated stores do not delay its clock."""
    seconds = []
    with contextlib.closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
        for method, path in requests:
            time.sleep(random.uniform(0.01, 0.05))
            headers = {"Authorization": f"Bearer {api_key}", "Idempotency-Key": uuid.uuid4().hex}
            started = time.monotonic()
            connection.request(method, path, headers=headers)
            reply = connection.getresponse()
            body = reply.read()
            seconds.append(time.monotonic() - started)
            assert reply.status == 200, json.loads(body)
    return seconds


async def _measure(folder, count, rounds):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        seconds = {}
        for size in (10, count):
            async with contextlib.AsyncExitStack() as running:
                side = await _Fleet().start(running, folder / f"fleet-{size}", size)
                await side.time(pool, side.openings(20))
                seconds[size] = await side.time(pool, side.openings(40 * rounds))
                assert sum(len(store.results) for store in side.stores) == 20 + 40 * rounds
                if size == count:
                    pages = await side.time(pool, [("GET", "/v1/gateways?order=attention")] * 20)
                    (online_s, stored_s), peak_mib = await side.reconnect(), side.peak_mib()
    few, many = spread_ms(seconds[10]), spread_ms(seconds[count])
    detail = {"many_ms": many, "ten_ms": few, "samples": 40 * rounds}
    return [
        Figure(
            f"Fleet: p99 of an opening, {count} stores against 10",
            round(many["p99"] / few["p99"], 2),
            2,
            "x",
            detail,
        ),
        Figure("Fleet: the first page of stores, slowest of 20", round(max(pages) * 1000), 300, "ms"),
        Figure(
            f"Fleet: {count} stores reconnect at once",
            round(stored_s, 1),
            60,
            "s",
            {"online_s": round(online_s, 1)},
        ),
        Figure("Fleet: peak memory", round(peak_mib), 400, "MiB"),
    ]
