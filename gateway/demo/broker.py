"""The demo's MQTT broker, which can be stopped and started again."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator
from typing import Any

from amqtt.broker import Broker
from amqtt.session import Session

from gateway.demo.serving import listen

_SHUTDOWN_S = 2


class _IteratedAsCopy(dict[str, Any]):
    """amqtt awaits while it iterates, and drops a client if another subscribes or publishes meanwhile."""

    def __iter__(self) -> Iterator[str]:
        return iter(list(super().__iter__()))

    def items(self) -> Any:
        return list(super().items())


class _Broker(Broker):  # type: ignore[misc]  # amqtt has no types
    async def _authenticate(self, session: Session, _: object) -> bool:
        """amqtt's own way to let everybody in would queue nothing for an absent client."""
        return True

    async def _publish_session_retained_messages(self, session: Session) -> None:
        """amqtt would flag what it queued as retained, which makes it look like a replay."""
        if handler := self._get_handler(session):
            queued = [
                session.retained_messages.get_nowait() for _ in range(session.retained_messages.qsize())
            ]
            sending = (handler.mqtt_publish(each.topic, each.data, each.qos, retain=False) for each in queued)
            await asyncio.gather(*sending, return_exceptions=True)


class DemoBroker:
    """Stopping closes its port and every connection. It keeps its sessions, as a broker with a disk does."""

    def __init__(self, broker: Broker, port: int) -> None:
        self._broker, self._port = broker, port
        self._server: asyncio.Server | None = None
        self._connections: set[asyncio.StreamWriter] = set()
        self._changing = asyncio.Lock()

    @property
    def running(self) -> bool:
        return self._server is not None

    async def start(self) -> None:
        """Raises UserError."""
        async with self._changing:
            self._server = self._server or await asyncio.start_server(self._serve, sock=listen(self._port))

    async def stop(self) -> None:
        async with self._changing:
            if self._server:
                self._server.close()
            self._server = None
            for connection in self._connections:
                connection.transport.abort()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.add(writer)
        try:
            # asyncio prints a traceback for a handler that ends in either way.
            with contextlib.suppress(ConnectionError, asyncio.CancelledError):
                if self.running:  # it may have been accepted just before the stop
                    await self._broker.stream_connected(reader, writer, "default")
        finally:
            self._connections.discard(writer)
            writer.close()


@contextlib.asynccontextmanager
async def running(port: int) -> AsyncIterator[DemoBroker]:
    core = _Broker({"listeners": {"default": {"type": "external"}}, "plugins": {}})
    await core.start()
    core._subscriptions, core._retained_messages = _IteratedAsCopy(), _IteratedAsCopy()
    broker = DemoBroker(core, port)
    try:
        await broker.start()
        yield broker
    finally:
        await broker.stop()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(core.shutdown(), _SHUTDOWN_S)
