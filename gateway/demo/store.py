"""Starting and stopping the pieces of the demo's store."""

import asyncio
import contextlib
import sys
import time
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from amqtt.broker import Broker

from firmware_sim import Door, Simulator, Site, Wire
from gateway.client import AsyncClient, load_enrolment, load_signer
from gateway.demo.folder import DOOR, GATEWAY, HOST, Ports
from gateway.errors import UserError

READY_TIMEOUT_S = 60
STOP_TIMEOUT_S = 10
CUSTOMER = "customer-1"
PHONES = {CUSTOMER: "13800000000", "customer-2": "13900000000"}


@dataclass(frozen=True, kw_only=True)
class DemoStore:
    folder: Path
    ports: Ports
    site: Site
    client: AsyncClient
    gateway: asyncio.subprocess.Process

    @property
    def door(self) -> Door:
        return self.site.doors[DOOR]

    async def at_rest(self) -> None:
        """Waits until the relay is off and the gateway reads the lock as locked."""
        deadline = time.monotonic() + READY_TIMEOUT_S
        while self.gateway.returncode is None and time.monotonic() < deadline:
            if not self.door.released and not self.door.board.relay(self.door.relay):
                # A question sent before the gateway has subscribed is lost, so ask again soon.
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(0.5):
                        status = (await self.client.status(GATEWAY)).status or {}
                    door = status.get("doors", {}).get(DOOR, {})
                    if door.get("lock") == "locked" and "board_offline" not in door.get("alarms", ()):
                        return
            await asyncio.sleep(0.05)
        raise self.trouble()

    def trouble(self) -> UserError:
        log = (self.folder / "gateway.log").read_text(encoding="utf-8", errors="replace")
        return UserError(f"the demo's gateway is not answering. The end of its log:\n{log[-2000:]}")


@contextlib.asynccontextmanager
async def running(folder: Path, ports: Ports) -> AsyncIterator[DemoStore]:
    site = Site()
    board = site.add_bus("store").add_board("main", "waveshare")
    site.add_door(DOOR, board, 1, lock_sensor=Wire(1, "on"), door_contact=Wire(2, "off"))
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(Simulator(site)).serve_tcp(site.buses["store"], port=ports.board)
        await stack.enter_async_context(_broker(ports.broker))
        gateway = await stack.enter_async_context(_gateway(folder))
        client = AsyncClient(
            f"mqtt://{HOST}:{ports.broker}",
            signer=load_signer(folder / "cloud.jwk"),
            gateways=[load_enrolment(folder / "enrolment.json")],
            mqtt_version="3.1.1",
        )
        await stack.enter_async_context(client)
        yield DemoStore(folder=folder, ports=ports, site=site, client=client, gateway=gateway)


@contextlib.asynccontextmanager
async def _broker(port: int) -> AsyncIterator[None]:
    broker = Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
            "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
        }
    )
    await broker.start()
    try:
        yield
    finally:
        # A backend that is still connected must not keep the demo alive.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(broker.shutdown(), 2)


@contextlib.asynccontextmanager
async def _gateway(folder: Path) -> AsyncIterator[asyncio.subprocess.Process]:
    command = [sys.executable, "-P", "-m", "gateway.cli.demo", "run", "--config", folder / "gateway.toml"]
    with (folder / "gateway.log").open("wb") as log:
        # In a session of its own, so that Ctrl-C reaches only us and things stop in order.
        process = await asyncio.create_subprocess_exec(
            *map(str, command), stdin=asyncio.subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
        )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
        try:
            await asyncio.wait_for(process.wait(), STOP_TIMEOUT_S)
        except TimeoutError:
            process.kill()
            await process.wait()


async def add_customers(database_url: str) -> None:
    from gateway.assistant import Store
    from gateway.assistant.store.database import Database
    from gateway.assistant.store.seats import SqlBookings

    store = Store(id="demo", name="Demo 自习室", gateway=GATEWAY, door=DOOR, time_zone="Asia/Shanghai")
    now = datetime.now(UTC)
    with contextlib.closing(Database(database_url)) as database:
        seats = SqlBookings(database)
        await seats.add_store(store, 20, replace=True)
        for customer, phone in PHONES.items():
            await seats.add_customer(customer, phone, replace=True)
            if not await seats.bookings(customer, now + timedelta(days=1)):
                await seats.book(customer, store.id, now, now + timedelta(days=7), str(uuid.uuid4()))


def addresses(store: DemoStore) -> dict[str, Any]:
    """What a backend's tests need to reach this store."""
    page = f"http://{HOST}:{store.ports.page}/"
    return {
        "format": 1,
        "gateway": GATEWAY,
        "door": DOOR,
        "mqtt_url": f"mqtt://{HOST}:{store.ports.broker}",
        "mqtt_version": "3.1.1",
        "http_url": f"http://{HOST}:{store.ports.gateway}",
        "page_url": page,
        "simulator_url": f"{page}sim/",
        "cloud_key": str(store.folder / "cloud.jwk"),
        "enrolment": str(store.folder / "enrolment.json"),
    }
