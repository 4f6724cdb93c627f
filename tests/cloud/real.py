"""A real gateway with its MQTT transport, in the test's own process, where it starts in a moment."""

import contextlib
import json
import shutil
from unittest import mock

from gateway.client import AsyncClient
from gateway.edge import service
from gateway.edge.commands.report_process import ReportProcess
from gateway.edge.config.site import load_site
from gateway.edge.journal.uses import spent_refusal
from gateway.protocol.names import Via
from gateway.protocol.passes import verify_pass
from tests.simulation.parts import Scanner
from tests.support.store import GATEWAY_ID, Store

STORE = f"/v1/gateways/{GATEWAY_ID}"


class RealStore(Store):
    """It trusts the rig's key and its own `key`, with which `other`, another sender's client, signs."""

    def __init__(self, rig, broker):
        super().__init__(rig.folder / "store", broker=broker, door={"continuous_duty": True})
        self.trust(rig.key, self.key)
        self.tables |= {
            "mqtt": {"url": broker.url, "prefix": rig.gateways["prefix"]},
            "readers.pad": {"driver": "serial", "link": "/dev/unused", "doors": ["front"], "digits": "pin"},
        }
        self.other = AsyncClient(self.url, signer=self.key, gateways=[self.enrolment])
        self.gateway, self._life = None, contextlib.AsyncExitStack()

    def trust(self, *keys):
        (self.folder / "cloud.jwks").write_text(json.dumps({"keys": [k.public().to_jwk() for k in keys]}))

    async def run(self):
        self.write_config()
        site = load_site(self.config)
        with mock.patch.object(service, "new_reader", lambda settings: Scanner(None, settings)):
            self.gateway = gateway = await self._life.enter_async_context(service.assembled(site))
        reports = ReportProcess(gateway.settings, site.path, "gateway.edge.reports.process")
        gateway.reports.make = reports.page
        await gateway.start()
        for transport in service._transports(site, gateway):
            await transport.start()
            self._life.push_async_callback(transport.stop)
        self._life.push_async_callback(gateway.stop)
        self._life.callback(reports.close)

    async def halt(self):
        await self._life.aclose()

    async def wipe(self):
        await self.halt()
        shutil.rmtree(self.state_dir)
        await self.run()

    @property
    def mode(self):
        return self.gateway.status()["doors"]["front"]["mode"]

    async def takes(self, code):
        """Whether a PIN would open. It asks the part that a reader asks, and counts no use."""
        credentials = self.gateway.entry.start_credentials()
        match = await credentials.match_digits(Via.PIN, code, ["front"])
        return not match.refusal and not await self._spent(match.credential)

    def verified_pass(self, token):
        return verify_pass(token.encode(), GATEWAY_ID, self.gateway._trusted.keys)[0]

    async def _spent(self, credential):
        def ask():
            with self.gateway.journal.connection() as db:
                return spent_refusal(db, credential)

        return await self.gateway.storage.call(ask)
