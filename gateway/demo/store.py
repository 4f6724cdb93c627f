"""Starting and stopping the pieces of the demo's store."""

import asyncio
import contextlib
import sys
import time
import uuid
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from firmware_sim import Door, Simulator, Site, Wire
from gateway.client import AsyncClient, Outcome, load_enrolment, load_signer
from gateway.demo import broker
from gateway.demo.broker import DemoBroker
from gateway.demo.folder import DOOR, GATEWAY, HOST, READER, READER_LINK, Ports
from gateway.demo.reports import Reports, following
from gateway.errors import UserError

if TYPE_CHECKING:
    from gateway.cloud.database.connection import Database

READY_TIMEOUT_S = 60
STOP_TIMEOUT_S = 10
PIN = "48151623"
CUSTOMER = "customer-1"
PHONES = {CUSTOMER: "13800000000", "customer-2": "13900000000"}


@dataclass(frozen=True, kw_only=True)
class DemoStore:
    folder: Path
    ports: Ports
    site: Site
    broker: DemoBroker
    client: AsyncClient
    reports: Reports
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

    async def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + READY_TIMEOUT_S
        while not condition():
            if self.gateway.returncode is not None or time.monotonic() > deadline:
                raise self.trouble()
            await asyncio.sleep(0.005)

    async def grant_pin(self) -> str | None:
        """The PIN, or None if the gateway refuses it, as it does once somebody has revoked it."""
        result = await self.client.grant(GATEWAY, DOOR, credential="demo-pin", code=PIN, sub=CUSTOMER)
        return PIN if result.outcome == Outcome.CONFIRMED else None

    def trouble(self) -> UserError:
        log = (self.folder / "gateway.log").read_text(encoding="utf-8", errors="replace")
        return UserError(f"the demo's gateway is not answering. The end of its log:\n{log[-2000:]}")


@contextlib.asynccontextmanager
async def running(folder: Path, ports: Ports) -> AsyncIterator[DemoStore]:
    site = wired_site()
    async with contextlib.AsyncExitStack() as stack:
        simulator = stack.enter_context(Simulator(site))
        try:
            simulator.serve_tcp(site.buses["store"], port=ports.board)
            simulator.serve_reader(site.readers[READER], folder / READER_LINK)
        except OSError as error:
            raise UserError(f"{folder}: the demo's board or reader cannot be served ({error})") from None
        demo_broker = await stack.enter_async_context(broker.running(ports.broker))
        gateway = await stack.enter_async_context(gateway_process(folder))
        client = AsyncClient(
            f"mqtt://{HOST}:{ports.broker}",
            signer=load_signer(folder / "cloud.jwk"),
            gateways=[load_enrolment(folder / "enrolment.json")],
            mqtt_version="3.1.1",
        )
        await stack.enter_async_context(client)
        yield DemoStore(
            folder=folder,
            ports=ports,
            site=site,
            broker=demo_broker,
            client=client,
            reports=await stack.enter_async_context(following(client)),
            gateway=gateway,
        )


def wired_site() -> Site:
    """Wired as `folder` describes it to the gateway."""
    site = Site()
    board = site.add_bus("store").add_board("main", "waveshare")
    site.add_door(
        DOOR,
        board,
        1,
        lock_sensor=Wire(1, "on"),
        door_contact=Wire(2, "off"),
        exit_button=Wire(3, "on"),
        override=Wire(4, "on"),
    )
    site.add_fire_input(Wire(8, "off", board))
    site.add_reader(READER, "serial")
    return site


@contextlib.asynccontextmanager
async def gateway_process(folder: Path) -> AsyncIterator[asyncio.subprocess.Process]:
    """The real gateway, with the folder's `gateway.toml`. It writes to `gateway.log`."""
    command = [
        sys.executable,
        "-P",
        "-m",
        "gateway.cli.cloud.demo",
        "run",
        "--config",
        folder / "gateway.toml",
    ]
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


async def add_customers(database: "Database") -> None:
    from gateway.assistant import Store
    from gateway.assistant.records.seats import SqlBookings

    store = Store(id="demo", name="Demo 自习室", gateway=GATEWAY, door=DOOR, time_zone="Asia/Shanghai")
    now = datetime.now(UTC)
    seats = SqlBookings(database)
    await seats.add_store(store, 20, replace=True)
    for customer, phone in PHONES.items():
        await seats.add_customer(customer, phone, replace=True)
        if not await seats.bookings(customer, now + timedelta(days=1)):
            await seats.book(customer, store.id, now, now + timedelta(days=7), str(uuid.uuid4()))


def addresses(store: DemoStore, page: str) -> dict[str, Any]:
    """What a backend's tests need to reach this store."""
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
