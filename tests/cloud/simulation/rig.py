"""The real service and real gateways on one virtual time.

    with VirtualRig(folder) as rig:
        rig.run(scenario(rig))

Time passes only inside `run`. Within it, use `asyncio.sleep`, `until` and `eventually` as anywhere else.
"""

import asyncio
import contextlib
import functools
import sqlite3
import tempfile
from random import Random

import httpx2

from gateway.cloud.database.connection import Database
from gateway.cloud.web import create_app
from tests.cloud.receiver import Receiver
from tests.cloud.rig import Rig, new_key
from tests.cloud.simulation.network import Network
from tests.cloud.simulation.processes import Process, on_virtual_time
from tests.cloud.simulation.store import Store
from tests.simulation.loop import Time
from tests.support.waiting import until

_UPTIME_S = 1000.0


@functools.cache
def _empty_database():
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Database(f"sqlite:///{folder}/fleet.db")),
    ):
        return _copy_of(f"{folder}/fleet.db")


def _copy_of(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.serialize()


@functools.cache
def _application():
    """Making one takes longer than most tests."""
    app = create_app(None)
    return app, list(app.state.authenticators)


class VirtualRig(Rig):
    def __init__(self, folder, seed=0):
        super().__init__(folder, "mqtt://127.0.0.1", new_key(), Receiver(), Receiver())
        self.time, self.errors, self.stores = Time(), [], {}
        self.time.now = _UPTIME_S
        self.network = Network(self.time)
        self._chance, self._operator, self._process = Random(seed), Process(self.time, self.errors), None
        self._parts = contextlib.ExitStack()

    def __enter__(self):
        for receiver in (self.webhooks, self.alerts):
            self._parts.enter_context(receiver)
        return self

    def __exit__(self, failure, *_):
        with self._parts:
            self._operator.cancel_all()
            self.run(self.stop())
        if self.errors and not failure:
            raise self.errors[0]

    def run(self, work):
        with on_virtual_time(self.time, self._operator, self._chance), self.network.installed():
            task = self._operator.create_task(work)
            self.time.run(3600, until=task.done)
            return task.result()

    # The service

    async def _start(self):
        if not (file := self.folder / "fleet.db").exists():
            file.write_bytes(_empty_database())
        self._process = Process(self.time, self.errors)
        await self._process.call(super()._start())

    async def stop(self):
        if process := self._process:
            self._process = None
            await process.call(super().stop())
            process.cancel_all()
            await until(lambda: process.idle, "the service's tasks to end")
            process.kill()

    async def kill(self):
        """Nothing that it does from now on reaches the database or the broker."""
        if process := self._process:
            process.cut_off = True
            for client in self.network.clients():
                if client.loop is process:
                    client.silent = True
                    self.network.hang_up(client)
            await self.stop()

    @property
    def running(self):
        return self._process is not None

    def backup(self):
        return _copy_of(self.folder / "fleet.db")

    async def restore(self, backup):
        await self.stop()
        for path in self.folder.glob("fleet.db*"):
            path.unlink()
        (self.folder / "fleet.db").write_bytes(backup)

    def _make_app(self):
        app, authenticators = _application()
        app.state.fleet, app.state.authenticators = self.fleet, list(authenticators)
        return app

    def _transport(self):
        return _ToProcess(self._process, self.app)

    # The stores

    def new_store(self, gateway="store-1", doors=("front",), **door):
        """It is switched off, and the service does not know it."""
        self.stores[gateway] = self._parts.enter_context(
            Store(self.network, gateway, self.key, doors, **door)
        )
        return self.stores[gateway]

    async def add_store(self, gateway="store-1", doors=("front",), door=(), **described):
        store = self.new_store(gateway, doors, **dict(door))
        assert (await self.post("/v1/gateways", store.enrolment | described)).status_code == 201
        await asyncio.sleep(0.1)
        await store.switch_on()
        await self.shows(f"/v1/gateways/{gateway}", online=True)
        return store

    async def has_all_records(self, store):
        """Waits until the history has all that the store has by now, and returns the history."""
        await asyncio.sleep(0.1)
        return await self.has_events(len(store.stored()), store.name)

    async def lose(self, store):
        """Its link ends, and the service has the will."""
        store.disconnect()
        await self.shows(f"/v1/gateways/{store.name}", online=False)


class _ToProcess(httpx2.ASGITransport):
    """A request is served in the service's process, and ends with it."""

    def __init__(self, process, app):
        super().__init__(app)
        self._process = process

    async def handle_async_request(self, request):
        if self._process.dead:
            raise httpx2.ConnectError("the service is not running")
        return await self._process.call(super().handle_async_request(request))
