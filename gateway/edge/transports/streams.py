"""A small server for things that the door does not depend on. Nothing a client does can stop the service."""

import asyncio
import contextlib
import logging
import socket
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from gateway.common.listening import Listener

log = logging.getLogger(__name__)

MAX_CLIENTS = 16
MAX_REQUEST_BYTES = 4096
REQUEST_S = 3.0
_STALL_S = 30.0

Send = Callable[[bytes], Awaitable[None]]


class StreamServer(ABC):
    """Each connection carries one request, up to `ending`, and whatever `_answer` sends back."""

    def __init__(self, open_socket: Callable[[], socket.socket], ending: bytes) -> None:
        self._ending = ending
        self._listener = Listener(open_socket, self._take, self._note_problem)
        self._clients: dict[asyncio.Task[None], bool] = {}  # oldest first: whether its request has come

    @property
    def problem(self) -> str | None:
        return self._listener.problem

    async def start(self) -> None:
        self._listener.start(asyncio.create_task)

    async def stop(self) -> None:
        await self._listener.stop()
        if clients := list(self._clients):
            for task in clients:
                task.cancel()
            await asyncio.wait(clients)

    @abstractmethod
    async def _answer(self, request: bytes, send: Send, /) -> None: ...

    @abstractmethod
    def _note_problem(self, problem: str | None) -> None: ...

    async def _take(self, connection: socket.socket) -> None:
        if len(self._clients) >= MAX_CLIENTS and not all(self._clients.values()):
            oldest = next(task for task, has_asked in self._clients.items() if not has_asked)
            oldest.cancel()
            await asyncio.wait([oldest])
        if len(self._clients) >= MAX_CLIENTS:
            connection.close()
        else:
            task = asyncio.create_task(self._serve(connection))
            self._clients[task] = False
            task.add_done_callback(self._clients.pop)
        # Commands go first, however fast clients connect.
        await asyncio.sleep(0.002)

    async def _serve(self, connection: socket.socket) -> None:
        loop = asyncio.get_running_loop()

        async def send(data: bytes) -> None:
            # Only the kernel buffers, so a client that does not read holds up nothing but itself.
            async with asyncio.timeout(_STALL_S):
                await loop.sock_sendall(connection, data)

        try:
            with connection, contextlib.suppress(OSError):
                request = b""
                async with asyncio.timeout(REQUEST_S):
                    while self._ending not in request:
                        more = await loop.sock_recv(connection, MAX_REQUEST_BYTES)
                        request += more
                        if not more or len(request) > MAX_REQUEST_BYTES:
                            return
                if task := asyncio.current_task():
                    self._clients[task] = True
                await self._answer(request.partition(self._ending)[0], send)
        except Exception:
            log.exception("a diagnostic request failed")
