"""Running the one service, with the operator's side, the customers' side, or both."""

import asyncio
import contextlib
import gc
import logging
import os
import sys
from collections.abc import Iterable

from gateway.cloud import service
from gateway.cloud.backups.restoring import until_restored
from gateway.cloud.config import Config
from gateway.cloud.serving import WebServer, listen, serve_until_signalled
from gateway.common.logs import start_logging

log = logging.getLogger("gateway.cloud")
# An opening that gets no answer takes 16 s.
SHUTDOWN_GRACE_S = 20


async def serve(config: Config) -> None:
    start_logging(verbose=False)
    async with contextlib.AsyncExitStack() as stack:
        # Each side has its own address and application, so a customer's token reaches no operator's route.
        chat = getattr(config, "assistant", None)
        chat_listener = stack.enter_context(listen(chat.listen)) if chat else None
        api_listener = stack.enter_context(listen(config.fleet.listen)) if config.has_fleet else None
        cloud, servers = await stack.enter_async_context(service.running(config)), {}
        if chat and chat_listener:
            from gateway.assistant import config as chat_config
            from gateway.assistant import service as chat_service
            from gateway.assistant.channels import web as chat_web

            assert isinstance(config, chat_config.Config)
            chat_service.mask_logs()
            assistant = await stack.enter_async_context(chat_service.running(config, cloud))
            servers[chat_listener] = WebServer(chat_web.create_app(assistant), SHUTDOWN_GRACE_S)
            log.info("serving on %s; model: %s", chat.listen, assistant.model_label)
        if api_listener:
            from gateway.cloud.web import create_app

            servers[api_listener] = WebServer(create_app(cloud), SHUTDOWN_GRACE_S)
            log.info("serving on %s: the API and the console", config.fleet.listen)
        gc.freeze()  # Otherwise a full collection walks every store's keys, and delays openings.
        restored = asyncio.create_task(_stop_when_restored(cloud, servers.values()))
        stack.callback(restored.cancel)
        await serve_until_signalled(servers)
        again = restored.done()
    if again:
        os.execv(sys.executable, sys.orig_argv)


async def _stop_when_restored(cloud: service.Service, servers: Iterable[WebServer]) -> None:
    await until_restored(cloud.database)
    log.info("a backup was restored, so the service starts afresh")
    for server in servers:
        server.should_exit = True
