"""The service in this process, with receivers on loopback. `simulation.rig` puts it on virtual time."""

import asyncio
import contextlib
import json
import uuid

import httpx2

from gateway.cloud import service
from gateway.cloud.access import Role
from gateway.cloud.config import Config
from gateway.cloud.web import create_app
from gateway.common.settings import load_settings
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action
from tests.cloud.receiver import SECRET
from tests.support.store import toml


def new_key(kid="fleet-1"):
    return PrivateKey.generate(kid, actions=set(Action) - {Action.SET_KEYS})


def write_config(folder, key, fleet, gateways, webhooks=(), alerts=(), name="fleet.toml"):
    """`webhooks` and `alerts` are `Receiver`s."""
    (folder / f"{key.kid}.jwk").write_text(json.dumps(key.to_jwk()))
    (folder / "webhook.secret").write_text(SECRET + "\n")
    tables = [{"fleet": fleet, "gateways": {"signing_key": f"{key.kid}.jwk", **gateways}}]
    tables += [
        {"[webhooks]": {"url": f"http://{each.address}/", "secret_file": "webhook.secret"}}
        for each in webhooks
    ]
    tables += [{"[alerts]": {"url": f"json://{each.address}/", **each.settings}} for each in alerts]
    (folder / name).write_text("\n".join(map(toml, tables)))
    return folder / name


async def eventually(ask, what="the condition", timeout=90):
    """Like `until`, for a condition that has to be awaited. It asks less often the longer it waits."""
    loop = asyncio.get_running_loop()
    began_at = loop.time()
    async with asyncio.timeout(timeout + 20):
        while not (value := await ask()):
            waited_s = loop.time() - began_at
            assert waited_s < timeout, f"timed out waiting for {what}"
            await asyncio.sleep(min(0.03 + waited_s / 5, 1))
    return value


class Api:
    """Calls through `http`, an `httpx2.AsyncClient` that has an API key."""

    http = None

    async def get(self, path, **query):
        reply = await self.http.get(path, params=query)
        assert reply.status_code == 200, reply.text
        return reply.json()

    async def post(self, path, body=None, key=None):
        return await self.http.post(path, json=body, headers={"Idempotency-Key": key} if key else {})

    async def items(self, path, **query):
        """All pages of a list."""
        items, page = [], {"next": None}
        while True:
            page = await self.get(path, **query, **({"after": page["next"]} if page["next"] else {}))
            items += page["items"]
            if page["next"] is None:
                return items

    async def open(self, gateway="store-1", key=None, door="front", **body):
        return await self.post(
            f"/v1/gateways/{gateway}/doors/{door}/open", body or None, key or uuid.uuid4().hex
        )

    async def shows(self, path, timeout=90, **wanted):
        """Waits until the answer has these values."""

        async def ask():
            answer = await self.get(path)
            return answer if wanted.items() <= answer.items() else None

        return await eventually(ask, f"{wanted} at {path}", timeout)

    async def has_events(self, count, gateway="store-1", timeout=90):
        async def ask():
            events = await self.items("/v1/events", gateway=gateway)
            return events if len(events) >= count else None

        return await eventually(ask, f"{count} events", timeout)


class Rig(Api):
    def __init__(self, folder, broker_url, key, webhooks, alerts):
        self.folder, self.key, self.webhooks, self.alerts = folder, key, webhooks, alerts
        self.settings, self.gateways, self.more_webhooks = {}, {"url": broker_url}, []
        self.fleet = self.app = self.api_key = None
        self._running = contextlib.AsyncExitStack()

    async def start(self, *, connected=True):
        await self._start()
        self.http = self.client_for(self.api_key)
        if connected:
            await self.shows("/healthz", broker=True)
        return self

    async def _start(self):
        webhooks = [*self.more_webhooks, self.webhooks]
        self.config = write_config(
            self.folder, self.key, self.settings, self.gateways, webhooks, [self.alerts]
        )
        self.fleet = await self._running.enter_async_context(
            service.running(load_settings(self.config, Config))
        )
        self.api_key = self.api_key or await self.fleet.api_keys.add("test", "admin", Role.ADMIN)
        self.app = self._make_app()

    def _make_app(self):
        self.fleet.client._settle_timeout_s = 0.5
        return create_app(self.fleet)

    def _transport(self):
        return httpx2.ASGITransport(self.app)

    def client_for(self, api_key):
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        return httpx2.AsyncClient(transport=self._transport(), base_url="http://fleet", headers=headers)

    async def stop(self):
        await self._running.aclose()

    async def restart(self):
        await self.stop()
        await self.start()

    async def all_alerts(self):
        """Once nothing waits to be delivered."""

        async def delivered():
            return "door_fleet_deliveries_waiting 0.0" in (await self.http.get("/metrics")).text

        await eventually(delivered, "the deliveries")
        return self.alerts.alerts()
