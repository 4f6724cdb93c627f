"""A bus on a pty or a TCP port. Everything here runs on the simulator's event loop."""

import asyncio
import contextlib
import errno
import os
import socket
import termios
import tty
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

from firmware_sim.bus import Bus, Connection, Framing

BAUDS = {
    getattr(termios, name): int(name[1:]) for name in dir(termios) if name[0] == "B" and name[1:].isdigit()
}
SPEEDS = {baud: speed for speed, baud in BAUDS.items()}
ISPEED, OSPEED = 4, 5


def _relay_bytes(connection: Connection, data: bytes, send: Callable[[bytes], None]) -> None:
    try:
        chunks = connection.receive(data)
    except ConnectionResetError:
        return  # Unplugged a moment ago; the port is about to close.
    for delay_s, chunk in chunks:
        if delay_s:
            asyncio.get_running_loop().call_later(delay_s, send, chunk)
        else:
            send(chunk)


class LinkedPty:
    """A pty behind a symbolic link. `descriptor` is the device's end."""

    def __init__(self, path: Path, baud: int | None = None) -> None:
        # A killed simulator leaves its link behind. Anything else at that path is someone's own.
        if path.is_symlink() and str(path.readlink()).startswith(("/dev/pts/", "/dev/ttys")):
            path.unlink()
        elif os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, "it exists and is not a link to a pty", str(path))
        self._path = path
        # The slave end stays open here too, or reads would fail between masters.
        self.descriptor, self.slave = os.openpty()
        self._device = Path(os.ttyname(self.slave))
        try:
            tty.setraw(self.slave)
            if baud:
                settings = termios.tcgetattr(self.slave)
                settings[ISPEED] = settings[OSPEED] = SPEEDS[baud]
                termios.tcsetattr(self.slave, termios.TCSANOW, settings)
            os.set_blocking(self.descriptor, False)
            path.symlink_to(self._device)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._path.is_symlink() and self._path.readlink() == self._device:
            self._path.unlink()
        os.close(self.descriptor)
        os.close(self.slave)


class PtyPort:
    """A serial adapter. Each plugging-in makes a new pty and a new connection."""

    def __init__(self, bus: Bus, path: Path) -> None:
        self._bus, self._path = bus, path
        self._checks_baud = bus.wire_time and bus.baud in SPEEDS
        self._pty: LinkedPty | None = None

    async def follow_plug(self) -> None:
        if self._pty and self._connection.closed:
            self.close()
        if self._bus.plugged and not self._pty:
            with contextlib.suppress(ConnectionRefusedError):  # Unplugged again already.
                self._connection: Connection = self._bus.connect()
                pty = self._pty = LinkedPty(self._path, self._bus.baud if self._checks_baud else None)
                asyncio.get_running_loop().add_reader(pty.descriptor, self._read, pty)

    def send_unasked(self) -> None:
        if self._pty:
            self._send(self._pty, self._connection.unasked())

    def close(self) -> None:
        if self._pty:
            asyncio.get_running_loop().remove_reader(self._pty.descriptor)
            self._pty.close()
            self._pty = None

    def _read(self, pty: LinkedPty) -> None:
        try:
            data = os.read(pty.descriptor, 4096)
        except BlockingIOError:
            return  # The master flushed what it had written.
        if self._checks_baud:
            self._connection.baud = BAUDS.get(termios.tcgetattr(pty.slave)[OSPEED], 0)
        _relay_bytes(self._connection, data, partial(self._send, pty))

    def _send(self, pty: LinkedPty, data: bytes) -> None:
        if pty is self._pty and data:
            with contextlib.suppress(BlockingIOError):  # Nobody is reading: a UART overruns.
                os.write(pty.descriptor, data)


def bind(host: str, port: int) -> socket.socket:
    """A socket that holds the port, and refuses connections until it listens."""
    # Naming the protocol makes asyncio turn Nagle's algorithm off for accepted connections.
    bound = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    try:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind((host, port))
    except BaseException:
        bound.close()
        raise
    return bound


class TcpPort:
    def __init__(self, bus: Bus, framing: Framing, host: str, port: int) -> None:
        self.bus = bus
        self.framing = framing
        self.masters: set[TcpMaster] = set()
        self._host = host
        self._socket = bind(host, port)
        self.port: int = self._socket.getsockname()[1]
        self._server: asyncio.Server | None = None

    async def follow_plug(self) -> None:
        for master in list(self.masters):
            if master.connection.closed:
                master.transport.abort()
        if self.bus.plugged and not self._server:
            loop = asyncio.get_running_loop()
            self._server = await loop.create_server(lambda: TcpMaster(self), sock=self._socket)
        elif self._server and not self.bus.plugged:
            self.close()
            self._socket = bind(self._host, self.port)
        await asyncio.sleep(0)  # Aborted sockets close on the loop's next turn.

    def send_unasked(self) -> None:
        for master in self.masters:
            master.send(master.connection.unasked())

    def close(self) -> None:
        if self._server:
            self._server.close()
            self._server = None
        self._socket.close()
        for master in list(self.masters):
            master.transport.abort()


class TcpMaster(asyncio.Protocol):
    def __init__(self, port: TcpPort) -> None:
        self._port = port

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        try:
            self.connection = self._port.bus.connect(self._port.framing)
        except ConnectionRefusedError:
            self.transport.abort()
        else:
            self._port.masters.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._port.masters.discard(self)

    def data_received(self, data: bytes) -> None:
        _relay_bytes(self.connection, data, self.send)

    def pause_writing(self) -> None:
        self.transport.pause_reading()

    def resume_writing(self) -> None:
        self.transport.resume_reading()

    def send(self, data: bytes) -> None:
        if data and not self.transport.is_closing():
            self.transport.write(data)
            if self.connection.hanging_up:
                asyncio.get_running_loop().call_later(self._port.bus.hang_up_s or 0, self.transport.close)
