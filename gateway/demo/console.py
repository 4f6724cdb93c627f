"""The demo's console, with two more stores. One of them has a relay board without power."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firmware_sim import Simulator, Site, Wire
from gateway.cloud.console.users import Users
from gateway.cloud.service import Service
from gateway.cloud.web import create_app
from gateway.common.files import read_json
from gateway.demo.folder import HOST, key_at
from gateway.demo.serving import listen, serving
from gateway.demo.store import DemoStore, gateway_process
from gateway.protocol.enrolment import Enrolment

# The console takes this port if it is free, so that an open page finds the next run.
PORT = 8471
USER = "demo"
_FOLDER = "console"
_CALLER = "(demo)"

_GATEWAY_TOML = """\
# Written by `door-gateway demo` at each start.
[gateway]
id = "{gateway}"
state_dir = "state"
signing_key = "gateway.jwk"
trusted_keys = "../../cloud.jwks"
clock = "trusted"

[mqtt]
url = "{broker}"
version = "3.1.1"

[boards.main]
driver = "waveshare"
link = "{link}"
"""
_DOOR_TOML = """
[doors.{door}]
board = "main"
relay = {relay}
continuous_duty = true
lock_sensor = {{ input = {relay}, released_when = "on" }}
door_contact = {{ input = {contact}, open_when = "off" }}
"""


@dataclass(frozen=True)
class _OtherStore:
    gateway: str
    name: str
    doors: tuple[str, ...]
    board_has_power: bool = True


_OTHER_STORES = (
    _OtherStore("demo-gym", "Riverside gym", ("front", "side")),
    _OtherStore("demo-laundry", "Old town laundry", ("front",), board_has_power=False),
)


@contextlib.asynccontextmanager
async def running(demo: DemoStore, fleet: Service) -> AsyncIterator[dict[str, str]]:
    """Gives its address, a name and a password. It does not wait for the other stores to start."""
    folder, broker = demo.folder / _FOLDER, f"mqtt://{HOST}:{demo.ports.broker}"
    async with contextlib.AsyncExitStack() as stack:
        await fleet.stores.add(_CALLER, read_json(demo.folder / "enrolment.json", dict), "Demo 自习室")
        users = Users(fleet.database)
        if any(user.name == USER for user in await users.all()):
            await users.withdraw(_CALLER, USER)
        password = await users.add(_CALLER, USER, "admin")
        for store in _OTHER_STORES:
            record = await stack.enter_async_context(_other_store(folder / store.gateway, store, broker))
            await fleet.stores.add(_CALLER, record, store.name)
        listener = stack.enter_context(listen(PORT, or_any=True))
        url = await stack.enter_async_context(serving(create_app(fleet), listener))
        yield {"url": f"{url}console/", "name": USER, "password": password}


@contextlib.asynccontextmanager
async def _other_store(folder: Path, store: _OtherStore, broker: str) -> AsyncIterator[dict[str, Any]]:
    """The real gateway, on a simulated board. Gives its enrolment record."""
    site, doors_toml = Site(), ""
    bus = site.add_bus("store")
    board = bus.add_board("main", "waveshare")
    for relay, door in enumerate(store.doors, 1):
        contact = relay + len(store.doors)
        site.add_door(door, board, relay, lock_sensor=Wire(relay, "on"), door_contact=Wire(contact, "off"))
        doors_toml += _DOOR_TOML.format(door=door, relay=relay, contact=contact)
    board.set_power(store.board_has_power)
    key = key_at(folder / "gateway.jwk", kid=store.gateway).public()
    with Simulator(site) as simulator:
        text = _GATEWAY_TOML.format(gateway=store.gateway, broker=broker, link=simulator.serve_tcp(bus))
        (folder / "gateway.toml").write_text(text + doors_toml, encoding="utf-8")
        async with gateway_process(folder):
            yield Enrolment(gateway=store.gateway, doors=store.doors, keys={key.kid: key}).to_dict()
