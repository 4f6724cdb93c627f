"""What surrounds a gateway on virtual time: its cables, its readers, its disk and its broker."""

import asyncio
import contextlib
import errno
import hashlib
import sqlite3
from collections import deque
from functools import partial
from unittest.mock import patch

from gateway.edge.hardware.readers.base import Code
from gateway.edge.hardware.wires import endpoint
from gateway.protocol import es256

# A disk that keeps a job for longer, in its queue or at work, is not healthy.
SLOW_S = 0.1


@contextlib.contextmanager
def cheap_signatures():
    """A hash of the key and the message stands in for the curve. A token of another key still fails."""
    known = {}

    def sign(key, message):
        if id(key) not in known:
            public = key.public_key() if hasattr(key, "public_key") else key
            known[id(key)] = key, public.public_numbers().x.to_bytes(32)
        return hashlib.blake2b(message, key=known[id(key)][1]).digest()

    with patch.multiple(es256, sign=sign, verifies=lambda key, message, mark: sign(key, message) == mark):
        yield


class Cable:
    """A `Wire` to a simulated bus. Late bytes reach whoever has the port by then, even another process."""

    def __init__(self, time, bus, link):
        kind = endpoint(link).kind
        self.gap_s, self.queues = (0.004, False) if kind == "serial" else (0.0, True)
        self._time, self._bus = time, bus
        self._framing = "mbap" if kind == "tcp" else "rtu"
        self._connection = None
        self.loop = None  # of the process that may use it
        bus.plug_watchers.append(self._plug_moved)

    async def open(self, receive, lost):
        self._connection = self._bus.connect(self._framing)
        self._receive, self._lost = receive, lost

    def write(self, data):
        if (connection := self._connection) is None:
            raise OSError(errno.EIO, "the port is closed")
        for delay_s, chunk in connection.receive(data):
            self._time.after(delay_s, self._arrive, connection, chunk)

    def close(self):
        self._connection = None

    def _arrive(self, asked_on, chunk):
        # Modbus TCP replies die with their connection.
        if self._connection and (self._framing == "rtu" or self._connection is asked_on):
            self.loop.call_soon(self._tell, self._connection, self._receive, chunk)

    def _plug_moved(self, _wait):
        if self._connection and self._connection.closed:
            self.loop.call_soon(self._tell, self._connection, self._lost)

    def _tell(self, connection, listener, *news):
        if connection is self._connection:
            listener(*news)


class Scanner:
    """A `Reader` that reports whole codes. The real ones are tested byte by byte elsewhere."""

    def __init__(self, time, settings):
        self.settings, self.ignored = settings, 0
        self.online, self.problem = None, ""
        self.shown = []  # the outcomes that its light showed
        self.loop = None
        self._time, self._listener, self._plugged = time, None, True

    async def run(self, listener):
        self._listener = listener
        self._report(listener, self._plugged)
        await asyncio.Future()

    def show(self, outcome):
        self.shown.append(outcome)

    def close(self):
        self._listener = None

    def send(self, kind, text):
        """Returns whether a process was there to take it."""
        if taken := bool(self._listener and self._plugged):
            self.loop.call_soon(self._listener.code, Code(kind, text, self._time.now))
        return taken

    def plug(self, plugged):
        self._plugged = plugged
        if self._listener:
            self.loop.call_soon(self._report, self._listener, plugged)

    def _report(self, listener, online):
        self.online, self.problem = online, "" if online else "unplugged"
        listener.online(online, self.problem)


class Disk:
    """Real SQLite, with each job taking `latency_s` and done half way through it.

    `fault` is None, "error" (statements fail), "full" (writes fail), "lying" (a commit is stored and
    reports an error) or "damage". It strikes `count` times, or until it is set to None.
    """

    def __init__(self):
        self.latency_s = 0.002
        self.fault = self.count = None
        self.on_commit = []
        self.slow = []  # from when to when each slow job took
        self.loop = None
        self._queue = deque()
        self._connection = None

    def fail(self, fault, count=None):
        self.fault, self.count = fault, count

    def run(self, work):
        done = self.loop.create_future()
        self._queue.append((work, done, self.loop.time()))
        if len(self._queue) == 1:
            self.loop.call_later(self.latency_s / 2, self._work)
        return done

    def connect(self, path):
        self._connection = sqlite3.connect(path, isolation_level=None, factory=_Connection)
        self._connection.disk = self
        return self._connection

    def abandon(self):
        """The process is gone, and its queue with it."""
        self._queue.clear()
        if self._connection:
            self._connection.close()

    def strike(self):
        damage = self.fault == "damage"
        error = sqlite3.DatabaseError("malformed") if damage else sqlite3.OperationalError("disk I/O error")
        error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT if damage else sqlite3.SQLITE_IOERR
        if self.count is not None:
            self.count -= 1
            if not self.count:
                self.fail(None)
        raise error

    def _work(self):
        work, done, _ = self._queue[0]
        try:
            settle = partial(done.set_result, work())
        except Exception as error:
            settle = partial(done.set_exception, error)
        self.loop.call_later(self.latency_s / 2, self._finish, settle)

    def _finish(self, settle):
        _, done, asked_at = self._queue.popleft()
        if self.loop.time() - asked_at > SLOW_S:
            self.slow.append((asked_at, self.loop.time()))
        if not done.cancelled():
            settle()
        if self._queue:
            self.loop.call_later(self.latency_s / 2, self._work)


class _Connection(sqlite3.Connection):
    def execute(self, sql, parameters=()):
        disk = self.disk
        if disk.fault in ("error", "damage") or (
            disk.fault == "full" and sql.startswith(("INSERT", "UPDATE", "REPLACE"))
        ):
            disk.strike()
        cursor = super().execute(sql, parameters)
        if sql == "COMMIT" or (sql.startswith("INSERT") and not self.in_transaction and cursor.rowcount):
            for listener in disk.on_commit:
                listener()
            if disk.fault == "lying":
                disk.strike()
        return cursor


class Broker:
    """Takes what the outbox publishes. While `denying` it answers, and keeps nothing."""

    def __init__(self, time):
        self.latency_s = 0.01
        self.up = True
        self.denying = False
        self.received = []  # (time, token)
        self._time = time
        self._client = self._session = None

    def attach(self, loop, outbox):
        self._client = loop, outbox
        self._connect()

    def detach(self):
        self._client = self._session = None

    def set_up(self, up):
        if up != self.up:
            self.up, self._session = up, None
            if up:
                self._connect()
            elif self._client:
                loop, outbox = self._client
                loop.call_soon(outbox.disconnected)

    def _connect(self):
        if self.up and self._client:
            loop, outbox = self._client
            self._session = session = object()
            loop.call_soon(outbox.connected, partial(self._time.after, self.latency_s, self._take, session))

    def _take(self, session, record):
        if session is self._session:
            if not self.denying:
                self.received.append((self._time.now, record.token))
            self._client[0].call_later(self.latency_s, self._acknowledge, session, record, not self.denying)

    def _acknowledge(self, session, record, taken):
        if session is self._session:
            self._client[1].acknowledged(record, taken)
