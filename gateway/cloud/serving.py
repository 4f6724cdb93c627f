"""Serving a web application with uvicorn."""

import asyncio
import contextlib
import signal
import socket
from collections.abc import Mapping
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from gateway.common.listening import listen_on
from gateway.common.settings import Address
from gateway.errors import UserError

# FastAPI would otherwise look for OpenTelemetry at every request.
NO_TELEMETRY: Any = {"tracing": False, "metrics": False, "logs": False}


def listen(address: Address) -> socket.socket:
    """Raises UserError."""
    try:
        listener = listen_on(address)
    except OSError as error:
        raise UserError(f"{error}; choose another address") from None
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class WebServer(uvicorn.Server):
    """Stops when `should_exit` is set. uvicorn's own signal handlers would skip the caller's shutdown."""

    def __init__(self, app: ASGIApp, grace_s: int) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                log_config=None,
                access_log=False,
                ws="none",
                server_header=False,
                timeout_graceful_shutdown=grace_s,
            )
        )

    def capture_signals(self) -> Any:
        return contextlib.nullcontext()


async def serve_until_signalled(servers: Mapping[socket.socket, WebServer]) -> None:
    def stop() -> None:
        for server in servers.values():
            server.should_exit = True

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    await asyncio.gather(*(server.serve([listener]) for listener, server in servers.items()))
