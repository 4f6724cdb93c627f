"""uvicorn on the gateway's loop, with the limits that it lacks: silent clients cannot keep others out."""

import asyncio
import asyncio.sslproto
import socket
import ssl
from functools import partial
from typing import Any

import h11
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from gateway.common.listening import Listener, listen_on
from gateway.common.settings import Address
from gateway.edge.commands.dispatcher import Dispatcher
from gateway.edge.events.recorder import Recorder
from gateway.edge.system.tasks import Tasks
from gateway.edge.transports.https import create_app
from gateway.protocol.names import Alarm

MAX_CONNECTIONS = 256
REQUEST_S = 10.0
_FINISH_S = 1.0


class HttpsTransport:
    """Accepts connections itself, so that one stalled in its handshake can be dropped too."""

    def __init__(
        self,
        address: Address,
        tls: ssl.SSLContext | None,
        dispatcher: Dispatcher,
        recorder: Recorder,
        tasks: Tasks,
    ) -> None:
        self._tls, self._recorder, self._tasks = tls, recorder, tasks
        self._config = uvicorn.Config(
            create_app(
                dispatcher, lambda: not tasks.stopping and (Alarm.JOURNAL_FAULT, "") not in recorder.alarms
            ),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
        )
        self._state = ServerState()
        self._clients: dict[_Client, None] = {}  # oldest first
        self._listener = Listener(partial(listen_on, address), self._take, self._note)
        # asyncio's default buffer is 256 KiB for each TLS connection.
        asyncio.sslproto.SSLProtocol.max_size = 16 * 1024

    @property
    def problem(self) -> str | None:
        return self._listener.problem

    async def start(self) -> None:
        self._listener.start(self._tasks.spawn)

    async def stop(self) -> None:
        await self._listener.stop()
        for client in list(self._clients):
            if not client.being_answered:
                client.drop()
        if self._state.tasks:
            await asyncio.wait(self._state.tasks, timeout=_FINISH_S)

    def _note(self, problem: str | None) -> None:
        detail = f"https.listen: {problem}; free the port or use another"
        self._recorder.alarm(Alarm.LISTEN_FAILED, problem is not None, detail=detail)

    async def _take(self, connection: socket.socket) -> None:
        if len(self._clients) >= MAX_CONNECTIONS:
            if (idle := next((each for each in self._clients if not each.being_answered), None)) is None:
                connection.close()
                return
            idle.drop()
        client = _Client(self._clients, config=self._config, server_state=self._state, app_state={})
        client.handshake = self._tasks.spawn(self._handshake(connection, client))
        await asyncio.sleep(0)

    async def _handshake(self, connection: socket.socket, client: "_Client") -> None:
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: client, connection, ssl=self._tls
            )
        except OSError:
            connection.close()
            client.drop()


class _Client(H11Protocol):
    """A connection that has REQUEST_S for each request, from the handshake to the last byte of the body."""

    def __init__(self, clients: dict["_Client", None], **uvicorn_arguments: Any) -> None:
        super().__init__(**uvicorn_arguments)
        self.handshake: asyncio.Task[None] | None = None
        self._clients = clients
        self._timer = self.loop.call_later(REQUEST_S, self._time_out)
        clients[self] = None

    @property
    def being_answered(self) -> bool:
        request_is_whole = self.conn.their_state in (h11.DONE, h11.MUST_CLOSE)
        return request_is_whole and not self.cycle.response_complete and not self.flow.write_paused

    def drop(self) -> None:
        self._forget()
        if self.transport is not None:
            self.transport.abort()
        elif self.handshake:
            self.handshake.cancel()

    def on_response_complete(self) -> None:
        self._wait_again()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._forget()
        super().connection_lost(exc)

    def _time_out(self) -> None:
        if self.being_answered:
            self._wait_again()
        else:
            self.drop()

    def _wait_again(self) -> None:
        if self in self._clients:
            self._forget()
            self._clients[self] = None
            self._timer = self.loop.call_later(REQUEST_S, self._time_out)

    def _forget(self) -> None:
        self._timer.cancel()
        self._clients.pop(self, None)
