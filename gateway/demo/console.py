"""The demo's console, with two more stores. One of them has a relay board without power."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from firmware_sim import Simulator
from gateway.cloud.console.users import Users
from gateway.cloud.service import Service
from gateway.cloud.web import create_app
from gateway.common.files import read_json
from gateway.demo.folder import DOOR, GATEWAY_TOML, key_at
from gateway.demo.serving import listen, serving
from gateway.demo.store import DemoStore, gateway_process, wired_site
from gateway.protocol.enrolment import Enrolment

# The console takes this port if it is free, so that an open page finds the next run.
PORT = 8471
USER = "demo"
_CALLER = "(demo)"
_UNPOWERED = "demo-laundry"
_OTHER_STORES = {"demo-gym": "Riverside gym", _UNPOWERED: "Old town laundry"}


@contextlib.asynccontextmanager
async def running(demo: DemoStore, fleet: Service) -> AsyncIterator[dict[str, str]]:
    """Gives its address, a name and a password. It does not wait for the other stores to start."""
    async with contextlib.AsyncExitStack() as stack:
        await fleet.stores.add(_CALLER, read_json(demo.folder / "enrolment.json", dict), "Demo 自习室")
        users = Users(fleet.database)
        if any(user.name == USER for user in await users.all()):
            await users.withdraw(_CALLER, USER)
        password = await users.add(_CALLER, USER, "admin")
        for gateway, name in _OTHER_STORES.items():
            record = await stack.enter_async_context(_other_store(demo, gateway))
            await fleet.stores.add(_CALLER, record, name)
        listener = stack.enter_context(listen(PORT, or_any=True))
        url = await stack.enter_async_context(serving(create_app(fleet), listener))
        yield {"url": f"{url}console/", "name": USER, "password": password}


@contextlib.asynccontextmanager
async def _other_store(demo: DemoStore, gateway: str) -> AsyncIterator[dict[str, Any]]:
    """The real gateway, on a simulated board. Gives its enrolment record."""
    folder, site = demo.folder / "console" / gateway, wired_site()
    site.boards["main"].set_power(gateway != _UNPOWERED)
    key = key_at(folder / "gateway.jwk", kid=gateway).public()
    with Simulator(site) as simulator:
        link = simulator.serve_tcp(site.buses["store"])
        text = GATEWAY_TOML.format(
            gateway=gateway, trusted_keys="../../cloud.jwks", ports=demo.ports, link=link, pulse_s=3, more=""
        )
        (folder / "gateway.toml").write_text(text, encoding="utf-8")
        async with gateway_process(folder):
            yield Enrolment(gateway=gateway, doors=(DOOR,), keys={key.kid: key}).to_dict()
