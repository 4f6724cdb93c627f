"""The MCP server over HTTP, behind any number of workers.

Protocol 2026-07-28 has no sessions, so any worker answers it. Older protocols keep a session in the worker
that began it. Another worker answers such a host without the session, which serves all but a confirmation.
"""

import contextlib
import json
import secrets
from collections.abc import AsyncIterator, Callable
from urllib.parse import urlsplit

from mcp.server import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from gateway.assistant.calls import TOOLS, Change, OpenDoor

_SESSION = "mcp-session-id"


class McpEndpoint:
    def __init__(self, create_server: Callable[[], MCPServer], public_url: str) -> None:
        url = urlsplit(public_url)
        # A browser leaves the scheme's usual port out of Host and Origin.
        public = url.netloc.removesuffix(":443" if url.scheme == "https" else ":80")
        local = ["127.0.0.1:*", "localhost:*"]
        security = TransportSecuritySettings(
            allowed_hosts=[url.netloc, public, *local], allowed_origins=[f"{url.scheme}://{public}"]
        )
        self._servers = create_server(), create_server()
        self._with_sessions = self._servers[0].streamable_http_app(transport_security=security)
        self._without_sessions = self._servers[1].streamable_http_app(
            transport_security=security, stateless_http=True
        )
        self._prefix = f"{secrets.token_hex(4)}."  # marks the session ids of this worker

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._servers[0].session_manager.run(), self._servers[1].session_manager.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_prefix(message: Message) -> None:
            if message["type"] == "http.response.start" and _SESSION in (
                sent := MutableHeaders(scope=message)
            ):
                sent[_SESSION] = self._prefix + sent[_SESSION]
            await send(message)

        headers = MutableHeaders(scope=scope)
        session = headers.get(_SESSION)
        if session and session.startswith(self._prefix):
            headers[_SESSION] = session.removeprefix(self._prefix)
        elif session:
            body = await Request(scope, receive).body()
            receive = _replaying(body, receive)
            # A call that needs a confirmation gets 404 below, which tells the host to begin a new session.
            if not _needs_confirmation(body):
                del headers[_SESSION]
                return await self._without_sessions(scope, receive, send)
        return await self._with_sessions(scope, receive, send_with_prefix)


def _needs_confirmation(body: bytes) -> bool:
    try:
        return issubclass(TOOLS[json.loads(body)["params"]["name"]], OpenDoor | Change)
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
