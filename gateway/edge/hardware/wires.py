"""Byte streams to boards: a serial port or a TCP connection."""

import asyncio
import contextlib
import errno
import os
import socket
import struct
import termios
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol
from urllib.parse import urlsplit

from gateway.edge.hardware.board_settings import SerialSettings
from gateway.edge.hardware.polling_loop import add_reader

if TYPE_CHECKING:
    import serial

Receiver = Callable[[bytes], None]
_DEFAULT_PORTS = {"tcp": 502, "rtu+tcp": 4196}
_NAME_LOOKUP_S = 5


class Wire(Protocol):
    gap_s: float  # the silence that separates frames
    queues: bool  # whether an unanswered frame may still be waiting to be delivered

    async def open(self, receive: Receiver, lost: Callable[[], None]) -> None:
        """Raises OSError."""

    def write(self, data: bytes) -> None:
        """Raises OSError."""

    def close(self) -> None:
        """Discards whatever has not gone out. Neither callback is called afterwards."""


class Endpoint(NamedTuple):
    kind: Literal["serial", "tcp", "rtu+tcp"]
    place: str  # a path or a host
    port: int = 0


def endpoint(link: str) -> Endpoint:
    if "://" not in link and link.strip() and "\0" not in link:
        return Endpoint("serial", link)
    with contextlib.suppress(ValueError):
        url = urlsplit(link)
        if url.scheme in _DEFAULT_PORTS and url.hostname and url.path in ("", "/"):
            url.hostname.encode("idna")
            kind: Literal["tcp", "rtu+tcp"] = "tcp" if url.scheme == "tcp" else "rtu+tcp"
            return Endpoint(kind, url.hostname, url.port or _DEFAULT_PORTS[kind])
    raise ValueError('link: must be a serial port\'s path, "tcp://host:502" or "rtu+tcp://host:4196"')


def wire_to(settings: SerialSettings) -> Wire:
    end = endpoint(settings.link)
    return SerialWire(settings) if end.kind == "serial" else TcpWire(end.place, end.port, settings.timeout_s)


def _listen(descriptor: int, receive: Receiver, lost: Callable[[], None]) -> None:
    def readable() -> None:
        try:
            data = os.read(descriptor, 448)  # Python has a quicker way to allocate so little.
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            receive(data)
        else:
            lost()

    add_reader(descriptor, readable)


class SerialWire:
    queues = False

    def __init__(self, settings: SerialSettings) -> None:
        self._settings = settings
        self._port: serial.Serial | None = None
        self._closing: asyncio.Future[None] | None = None
        # Modbus asks for 3.5 characters of 11 bits, and never less than 1.75 ms.
        self.gap_s = max(3.5 * 11 / settings.baud, 0.00175)

    async def open(self, receive: Receiver, lost: Callable[[], None]) -> None:
        if self._closing:
            # Shielded, or one cancelled caller would make every later opening fail.
            await asyncio.shield(self._closing)
        # Opening or closing a failing USB adapter can block for seconds.
        port = self._port = await asyncio.to_thread(self._open)
        _listen(port.fileno(), receive, lost)

    def _open(self) -> "serial.Serial":
        import serial

        s = self._settings
        try:
            return serial.Serial(
                s.link, s.baud, parity=s.parity, stopbits=s.stop_bits, timeout=0, exclusive=True
            )
        except (termios.error, ValueError) as error:
            raise OSError(errno.EINVAL, f"the port does not take these serial settings: {error}") from None
        except serial.SerialException as error:
            if error.errno == errno.EAGAIN:
                raise OSError(errno.EBUSY, "another program holds the port") from None
            raise

    def write(self, data: bytes) -> None:
        if self._port is None or os.write(self._port.fileno(), data) < len(data):
            raise OSError(errno.EIO, "the port is not taking data")

    def close(self) -> None:
        if port := self._port:
            self._port = None
            loop = asyncio.get_running_loop()
            loop.remove_reader(port.fileno())
            self._closing = loop.run_in_executor(None, self._close, port)

    @staticmethod
    def _close(port: "serial.Serial") -> None:
        with contextlib.suppress(OSError, termios.error):
            if port.out_waiting:
                port.reset_output_buffer()
        with contextlib.suppress(OSError):
            port.close()


class TcpWire:
    gap_s = 0.0
    queues = True

    def __init__(self, host: str, port: int, timeout_s: float) -> None:
        self._host, self._port, self._timeout_s = host, port, timeout_s
        self._socket: socket.socket | None = None

    async def open(self, receive: Receiver, lost: Callable[[], None]) -> None:
        self._socket = await self._connect()
        _listen(self._socket.fileno(), receive, lost)

    async def _connect(self) -> socket.socket:
        loop = asyncio.get_running_loop()
        try:
            found = socket.getaddrinfo(
                self._host, self._port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST
            )
        except socket.gaierror:
            async with asyncio.timeout(_NAME_LOOKUP_S):
                found = await loop.getaddrinfo(self._host, self._port, type=socket.SOCK_STREAM)
        failure = OSError(errno.EHOSTUNREACH, "no address")
        for family, kind, _, _, address in found:
            with contextlib.ExitStack() as unless_connected:
                connection = unless_connected.enter_context(socket.socket(family, kind))
                connection.setblocking(False)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                # Close by reset, also if we are killed: the kernel would otherwise go on retransmitting
                # a pulse, and open the door minutes later.
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                try:
                    async with asyncio.timeout(self._timeout_s):
                        await loop.sock_connect(connection, address)
                except OSError as error:
                    failure = error
                    continue
                unless_connected.pop_all()
                return connection
        raise failure

    def write(self, data: bytes) -> None:
        if self._socket is None or self._socket.send(data) < len(data):
            raise OSError(errno.EIO, "the connection is not taking data")

    def close(self) -> None:
        if connection := self._socket:
            self._socket = None
            asyncio.get_running_loop().remove_reader(connection.fileno())
            connection.close()
