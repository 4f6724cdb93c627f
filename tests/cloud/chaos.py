"""Two processes of the fleet service on PostgreSQL and mosquitto, with each part killed in turn under load.

Run the long form with `python -m tests.cloud.chaos`. docs/testing.md gives the method.
"""

import argparse
import asyncio
import collections
import contextlib
import itertools
import json
import random
import shutil
import sqlite3
import sys
import tempfile
import time
from enum import StrEnum
from pathlib import Path
from types import SimpleNamespace

import httpx2

from gateway.cloud.access import ApiKeys, Role
from gateway.cloud.alerts import words
from gateway.cloud.database.connection import Database
from gateway.edge.journal.database import JOURNAL_FILE
from gateway.protocol.names import EventName
from gateway.protocol.tokens import stored_claims
from tests.cloud.process import FleetProcess
from tests.cloud.real import RealStore
from tests.cloud.receiver import Receiver
from tests.cloud.rig import Api, eventually, new_key
from tests.support.mosquitto import Mosquitto
from tests.support.postgres import Postgres

PARTS = ("database", "first", "broker", "second")
PATIENCE_S = 90
MOST_UNREAD = 40


class _Store(RealStore):
    def __init__(self, folder, key, broker, name):
        super().__init__(SimpleNamespace(folder=folder / name, key=key, gateways={"prefix": "doors"}), broker)
        self.name, self.record = name, self.enrolment.to_dict() | {"gateway": name}
        self.tables["gateway"]["id"] = name
        self.tables["boards.main"] |= {"poll_s": 1, "timeout_s": 3}
        self.tables["doors.front"] |= {"max_opens_per_minute": 10**6}
        self.tables["https"] = None

    @property
    def tokens(self):
        with contextlib.closing(sqlite3.connect(self.state_dir / JOURNAL_FILE)) as journal:
            return [token for (token,) in journal.execute("SELECT token FROM records")]

    def alarm(self, name, active):
        self.gateway.recorder.alarm(name, active)


class Run(Api):
    def __init__(self, stores, callers, seed, absent_during):
        self.counts, self.broken = collections.Counter(), []
        self._size, self._callers, self._absent_during = stores, callers, absent_during
        self._random, self._numbers = random.Random(seed), itertools.count()
        self._answers = collections.defaultdict(list)  # by idempotency key
        self._wanted_alerts, self._polled = collections.Counter(), []
        self._loaded = True

    async def play(self, folder, rounds):
        async with contextlib.AsyncExitStack() as stack:
            await self._start(stack, folder)
            async with asyncio.TaskGroup() as tasks:
                polling = tasks.create_task(self._poll())
                load = [tasks.create_task(self._call()) for _ in range(self._callers)]
                load.append(tasks.create_task(self._report()))
                for part in PARTS * rounds:
                    await self._kill(part)
                self._loaded = False
                await asyncio.gather(*load)
                await self._judge()
                polling.cancel()
        self.broken += [each.log() for each in self._processes if "Traceback" in each.log()]
        return self

    async def _start(self, stack, folder):
        key = new_key()
        self._database, self._broker = stack.enter_context(Postgres()), stack.enter_context(Mosquitto(folder))
        self._webhooks, self._alerts = stack.enter_context(Receiver()), stack.enter_context(Receiver())
        settings = {"database": self._database.url, "offline_after_s": 1, "failed_openings": 100}
        self._processes = [
            stack.enter_context(
                FleetProcess(
                    folder, key, settings, {"url": self._broker.url}, [self._webhooks], [self._alerts]
                )
            )
            for _ in range(2)
        ]
        with contextlib.closing(Database(self._database.url.replace("://", "+psycopg://"))) as database:
            headers = {"Authorization": f"Bearer {await ApiKeys(database).add('chaos', 'chaos', Role.ADMIN)}"}
        self.http = await stack.enter_async_context(
            httpx2.AsyncClient(base_url=self._processes[0].url, headers=headers, timeout=30, trust_env=False)
        )
        names = [*(f"store-{number}" for number in range(self._size)), "absentee"]
        stores = [stack.enter_context(_Store(folder, key, self._broker, name)) for name in names]
        *self._stores, self._absentee = stores
        await self._recovered()
        for store in stores:
            await self.post(f"{self._random.choice(self._processes).url}/v1/gateways", store.record)
            await store.run()
            stack.push_async_callback(store.halt)
        for name in names:
            await self.shows(f"/v1/gateways/{name}", online=True)

    async def _recovered(self):
        for each in self._processes:
            await eventually(lambda each=each: each.healthy(self.http), "the service", PATIENCE_S)

    async def _kill(self, part):
        await asyncio.sleep(self._random.uniform(0.2, 1))
        victims = dict(
            zip(PARTS, (self._database, self._processes[0], self._broker, self._processes[1]), strict=True)
        )
        if absent := part in self._absent_during:
            await self._absentee.halt()
        victims[part].kill()
        self.counts[f"kills of the {part}"] += 1
        await asyncio.sleep(self._random.uniform(0.2, 1.5))
        await asyncio.to_thread(victims[part].start)
        await self._recovered()
        if absent:
            await self._absence_alert("The store is offline. Check its power and its internet connection.")
            await self._absentee.run()
            await self._absence_alert(words.ENDINGS["first_start"][0])  # Nothing notes how it stopped.

    async def _absence_alert(self, sentence):
        self._wanted_alerts[f"absentee: {sentence}"] += 1

        async def is_latest():
            await asyncio.sleep(0.2)
            lines = [line for line in self._alerts.alerts() if "absentee" in line]
            return lines[-1:] == [f"absentee: {sentence}"]

        await eventually(is_latest, sentence, PATIENCE_S)

    async def _pace(self):
        """On a slow machine, a fixed rate would only test an ever longer queue."""
        if sum(store.gateway.journal.last_seq for store in self._stores) - len(self._polled) > MOST_UNREAD:
            await asyncio.sleep(1)

    async def _call(self):
        """Sends each opening to both processes at once, and again until one of them has an answer."""
        while self._loaded:
            await self._pace()
            store, key = self._random.choice(self._stores), f"order-{next(self._numbers)}"
            while not self._answers[key]:
                await asyncio.gather(*(self._open_at(each, store, key) for each in self._processes))
                await asyncio.sleep(0.1)

    async def _open_at(self, process, store, key):
        with contextlib.suppress(httpx2.TransportError):
            reply = await self.post(
                f"{process.url}/v1/gateways/{store.name}/doors/front/open", {"sub": key}, key
            )
            if reply.status_code in (200, 409, 504):
                self._answers[key].append(reply.json())
            elif reply.status_code != 503:
                self.broken.append(f"{key}: {reply.text}")

    async def _report(self):
        """Each alarm has a name of its own, so that its alert can be told from the others."""
        active = collections.deque()
        while self._loaded or active:
            await self._pace()
            self._random.choice(self._stores).gateway.recorder.event(EventName.DOOR_OPENED, door="front")
            if self._loaded and self._random.random() < 0.2:
                (name,) = StrEnum("Alarm", [f"a{next(self._numbers)}"])
                active.append((store := self._random.choice(self._stores), name))
                store.alarm(name, True)
                for state in ("is active", "has ended"):
                    self._wanted_alerts[f"{store.name}: The alarm {name} {state}."] += 1
            if active and (not self._loaded or self._random.random() < 0.25):
                store, name = active.popleft()
                store.alarm(name, False)
            await asyncio.sleep(0.05)

    async def _poll(self):
        """Reads the events as a backend without webhooks would."""
        while True:
            after = {"after": self._polled[-1]["id"]} if self._polled else {}
            with contextlib.suppress(httpx2.TransportError):
                url = f"{self._random.choice(self._processes).url}/v1/events"
                self._polled += (await self.http.get(url, params=after)).json().get("items", [])
            await asyncio.sleep(0.2)

    async def _judge(self):
        signed = collections.Counter()

        async def drained():
            signed.clear()
            signed.update(token for store in (*self._stores, self._absentee) for token in store.tokens)
            metrics = (await self.http.get("/metrics")).text
            idle = ("deliveries_waiting", "commands_unsettled", "alerts_active")
            return len(self._polled) >= len(signed) and all(f"_{name} 0.0" in metrics for name in idle)

        await asyncio.sleep(3)  # The last opening relocks.
        try:
            await eventually(drained, "everything to be stored, settled and delivered", PATIENCE_S)
        except AssertionError as error:
            self.broken.append(str(error))
        for name, events in (
            ("stored", await self.items("/v1/events", limit=1000)),
            ("polled", self._polled),
        ):
            found = collections.Counter(each["token"] for each in events)
            if found != signed:
                self.broken.append(f"{name}: {len(signed - found)} lost, {len(found - signed)} twice")
        self.counts["results and events"] = len(signed)
        await self._judge_openings()
        self._judge_deliveries(len(signed))

    async def _judge_openings(self):
        """A board does not know for whom it pulses, so each must have had one pulse for each such result."""
        releases = collections.Counter()
        for store in self._stores:
            results = [each for each in map(stored_claims, store.tokens) if each.get("action") == "open"]
            subs = [each["sub"] for each in results if each["outcome"] == "confirmed"]
            releases.update(subs)
            if (pulses := sum(each.kind == "pulse" for each in store.board.requests)) != len(subs):
                self.broken.append(f"{store.name}: {pulses} pulses for {len(subs)} confirmed openings")
        for key, answers in self._answers.items():
            settled = await self.get(f"/v1/commands/{answers[0]['command_id']}")
            self.counts[f"openings {settled['outcome']}"] += 1
            self.counts["openings settled later"] += not any(each["final"] for each in answers)
            agree = all(each == settled for each in answers if each["final"])
            agree &= {each["command_id"] for each in answers} == {settled["command_id"]}
            if not agree or releases[key] != (settled["outcome"] == "confirmed"):
                self.broken.append(f"{key}: {releases[key]} releases, and the answers {answers}")

    def _judge_deliveries(self, records):
        posted = {(headers["webhook-id"], body) for headers, body, _ in self._webhooks.requests}
        distinct = {(each["data"]["iss"], each["data"]["seq"]) for each in self._webhooks.webhooks()}
        if not records == len(posted) == len(distinct):
            self.broken.append(
                f"{records} records gave {len(posted)} webhook ids for {len(distinct)} records"
            )
        alerts = collections.Counter(line for line in self._alerts.alerts() if "MQTT broker" not in line)
        self.broken += [f"missed: {line}" for line in self._wanted_alerts - alerts]
        self.broken += [f"false: {line}" for line in alerts.keys() - self._wanted_alerts.keys()]
        self.counts["alerts and all-clears"] = self._wanted_alerts.total()
        self.counts["alerts that came twice"] = (alerts - self._wanted_alerts).total()
        self.counts["webhooks that came twice"] = len(self._webhooks.requests) - len(posted)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.cloud.chaos", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="each kills all four parts; default: 3")
    parser.add_argument("--seed", type=int, default=1)
    options, started = parser.parse_args(), time.monotonic()
    folder = Path(tempfile.mkdtemp(prefix="fleet-chaos-"))
    print(f"The logs are in {folder}, which is deleted if all goes well.", flush=True)
    run = Run(stores=10, callers=4, seed=options.seed, absent_during=PARTS)
    asyncio.run(run.play(folder, options.rounds))
    if not run.broken:
        shutil.rmtree(folder)
    print(json.dumps({**run.counts, "seconds": round(time.monotonic() - started)}, indent=2))
    print(
        "\n".join(run.broken) or "No event was lost or stored twice, no opening doubled, and no alert missed."
    )
    return 1 if run.broken else 0


if __name__ == "__main__":
    sys.exit(main())
