"""The assistant against the real gateway, a broker and the simulator, as the demo starts them."""

import contextlib
import json
import shutil
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from anyio.from_thread import start_blocking_portal

from gateway.assistant import service
from gateway.assistant.config import Config, McpSettings, ModelSettings
from gateway.assistant.tokens import Identity
from gateway.cloud import service as cloud
from gateway.cloud.database.connection import Database
from gateway.common.settings import load_settings
from gateway.demo import folder, store
from gateway.demo.run import RULES
from tests.assistant.scripted import ScriptedModel

LOCKER, LOCKER_RELAY = "locker-12", 8


class Shop:
    def __init__(self, demo, portal):
        self.demo, self.door, self.folder = demo, demo.door, demo.folder
        self._portal = portal
        self._locker = demo.site.doors[LOCKER]
        self._before = self._locker_before = 0

    def reset(self):
        self.demo.site.clear()
        self.set_broker(running=True)
        self.rest()
        self._before, self._locker_before = self.door.pulses, self._locker.pulses

    def set_broker(self, *, running):
        self._portal.call(self.demo.broker.start if running else self.demo.broker.stop)

    def scan(self, token):
        self.demo.site.readers[folder.READER].scan(token)

    @property
    def releasing(self):
        return self.door.board.relay(1) or self.door.board.relay(LOCKER_RELAY)

    @property
    def locker_pulses(self):
        return self._locker.pulses - self._locker_before

    def lock_down(self):
        self._portal.call(self.demo.client.lockdown, folder.GATEWAY)

    def resume(self):
        self._portal.call(self.demo.client.resume, folder.GATEWAY)

    def rest(self):
        if self.releasing:  # a lockdown ends the pulse, which saves waiting for it
            self.lock_down()
            self.resume()
        self._portal.call(self.demo.at_rest)

    @property
    def pulses(self):
        return self.door.pulses - self._before


@pytest.fixture(scope="session")
def _shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop")
    ports = folder.prepare(path, pulse_s=1.2)
    with (path / "gateway.toml").open("a") as file:
        file.write("max_opens_per_minute = 600\n")
        file.write(f'[doors.{LOCKER}]\nboard = "main"\nrelay = {LOCKER_RELAY}\npulse_s = 1\n')
    enrolment = json.loads((path / "enrolment.json").read_text())
    folder.write_json(path / "enrolment.json", enrolment | {"doors": [folder.DOOR, LOCKER, "back"]})
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(store.running(path, ports)) as demo,
    ):
        demo.door.travel_s = 0
        demo.site.add_door(LOCKER, demo.door.board, LOCKER_RELAY)
        with contextlib.closing(Database(f"sqlite:///{path}/customers.db")) as database:
            portal.call(store.add_customers, database)
        yield Shop(demo, portal)


@pytest.fixture
def shop(_shop):
    _shop.reset()
    return _shop


@pytest.fixture
def model():
    with ScriptedModel() as server:
        yield server


class Customer:
    def __init__(self, cloud, assistant, stop, shop, test):
        self.cloud, self.assistant, self.stop, self._shop = cloud, assistant, stop, shop
        self.identity = Identity("customer-1")
        self._test = test

    async def say(self, *texts, message_id=None):
        """Returns the last answer. A second pulse can be counted only after the first has ended."""
        for text in texts:
            if self._shop.releasing:
                self._shop.rest()
            # The gateway outlives the test, and remembers ids.
            unique = f"{self._test}-{message_id or uuid.uuid4()}"
            answer = await self.assistant.chat.answer(self.identity, unique, text)
        return answer

    async def rebook(self, starts_in=timedelta(), doors=()):
        """Replaces their booking with one of two hours, or with none if `starts_in` is None."""
        seats, now = self.assistant.bookings, datetime.now(UTC)
        for booking in await self.bookings():
            await seats.remove(booking.id)
        if starts_in is not None:
            start = now + starts_in
            await seats.book("customer-1", "demo", start, start + timedelta(hours=2), uuid.uuid4().hex, doors)

    async def bookings(self):
        return await self.assistant.bookings.bookings("customer-1", datetime.now(UTC))


@pytest.fixture
async def start(shop, model, tmp_path, monkeypatch):
    """Starts an assistant. Those of one test share a database, as workers do."""
    for limit in (
        "chat.turn.WORDING_TIMEOUT_S",
        "chat.turn.DOOR_TIMEOUT_S",
        "tools.doors.UNLOCKED_FOR_S",
    ):
        monkeypatch.setattr(f"gateway.assistant.{limit}", 15)  # for a loaded machine
    monkeypatch.setattr("gateway.cloud.stores.presence.ASK_S", 15)
    shutil.copy(shop.folder / "customers.db", tmp_path / "ready.db")
    async with contextlib.AsyncExitStack() as stack:

        async def start(
            api=None, *, mcp=None, gateways=None, model_settings=None, fleet=None, wechat=None, **settings
        ):
            config = load_settings(shop.folder / "assistant.toml", Config)
            is_new = "database" in settings
            settings = {
                "database": f"sqlite:///{tmp_path}/ready.db",
                "rules_dir": RULES,
                "pass_minutes": 0,
                "support": None,
            } | settings
            chosen = {"api": api, "url": model.url, **(model_settings or {})} if api else {}
            config = Config(
                assistant=config.assistant.model_copy(update=settings),
                gateways=config.gateways.model_copy(update=gateways or {}),
                model=ModelSettings(**chosen),
                mcp=McpSettings(**mcp or {}),
                wechat=wechat,
            )
            if fleet is not None:
                operator = config.fleet.model_copy(update={"database": settings["database"]} | fleet)
                config = config.model_copy(update={"fleet": operator})
            process = await stack.enter_async_context(contextlib.AsyncExitStack())
            shared = await process.enter_async_context(cloud.running(config))
            if is_new:
                await store.add_customers(shared.database)
            assistant = await process.enter_async_context(service.running(config, shared))
            return Customer(shared, assistant, process.aclose, shop, tmp_path.name)

        yield start
