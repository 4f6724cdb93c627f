"""The virtual rig, with the assistant in its service."""

import functools
from unittest import mock

import httpcore2
import httpx2
import sqlalchemy as sa

from gateway.assistant import service
from gateway.assistant.config import Config
from gateway.common.settings import load_settings
from tests.cloud.simulation.rig import VirtualRig
from tests.support.programs import ROOT
from tests.support.store import toml

SUPPORT = "400-123-4567"
_CREATE_ENGINE, _TLS = sa.create_engine, functools.cache(httpcore2.default_ssl_context)
_FIRST_ENGINE = []


def _create_engine(*arguments, **options):
    """Compiling each statement anew would take half of a dialogue's time. The cache's key has the dialect."""
    _FIRST_ENGINE.append(engine := _CREATE_ENGINE(*arguments, **options))
    del _FIRST_ENGINE[1:]
    engine.dialect, engine._compiled_cache = _FIRST_ENGINE[0].dialect, _FIRST_ENGINE[0]._compiled_cache
    return engine


class ChatRig(VirtualRig):
    """Before `start`, change `tables`, and put an async function for each outside server into `hosts`."""

    def __init__(self, folder, seed=0):
        super().__init__(folder, seed)
        (folder / "token.secret").write_text("s" * 32)
        rules = str(ROOT / "config/rules")
        self.tables = {
            "assistant": {"token_secret_file": "token.secret", "support": SUPPORT, "rules_dir": rules}
        }
        self.hosts, self.assistant = {}, None

    async def _start(self):
        await super()._start()
        self.config.write_text(f"{self.config.read_text()}\n{toml(self.tables)}")
        running = service.running(load_settings(self.config, Config), self.fleet)
        self.assistant = await self._running.enter_async_context(running)

    def run(self, work):
        async def with_hosts():
            to_receiver = httpx2.AsyncHTTPTransport.handle_async_request

            async def route(transport, request):
                if serve := self.hosts.get(request.url.host):
                    return await serve(request)
                return await to_receiver(transport, request)

            with (
                mock.patch.object(httpx2.AsyncHTTPTransport, "handle_async_request", route),
                mock.patch.object(sa, "create_engine", _create_engine),
                mock.patch.object(httpcore2, "default_ssl_context", _TLS),
            ):
                return await work

        return super().run(with_hosts())

    async def in_service(self, work):
        return await self._process.call(work)
