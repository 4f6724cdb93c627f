"""Feeding stored results and events to the broker, until it has taken each one."""

import asyncio
import contextlib
from collections.abc import Callable

from gateway.edge.core.messages import Event
from gateway.edge.journal.journal import JournalError, Record
from gateway.edge.system.storage import Storage
from gateway.edge.system.tasks import Wakeup
from gateway.protocol.names import Alarm

# A backlog goes out in small batches, so that commands hardly notice it.
_BATCH_SIZE = 8
_BATCH_EVERY_S = 0.01
_MAX_IN_FLIGHT = 256
_MAX_ALARMS_AHEAD = 128
_RETRY_S = 5.0
# Deliveries are noted in batches. A crash before that only repeats them.
_NOTE_EVERY_S = 1.0


class Outbox:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._publish: Callable[[Record], None] | None = None
        self._epoch = storage.journal.epoch
        self._in_flight: dict[int, str] = {}  # the token by seq
        # The undelivered alarms, by seq. None if not all are known: one must not overtake its own clearing.
        self._alarms: dict[int, Record] | None = None
        self._delivered: set[int] = set()
        self._cursor: int | None = None  # how far the backlog has been read; None when there is none
        self._look_again_at: float | None = None
        self._errors = storage.errors
        self._wakeup = Wakeup()
        storage.on_record.append(self._stored)

    @property
    def idle(self) -> bool:
        return self._publish is None or (not self._in_flight and self._cursor is None)

    async def find_alarms(self) -> None:
        """Call before the first connection."""
        with contextlib.suppress(JournalError):
            journal = self._storage.journal
            self._keep_alarms(await self._storage.call(journal.undelivered, 0, _MAX_ALARMS_AHEAD + 1, Alarm))
            self._epoch = journal.epoch

    def connected(self, publish: Callable[[Record], None]) -> None:
        self._publish, self._cursor = publish, 0
        self._send_alarms()
        self._wakeup.wake()

    def disconnected(self) -> None:
        self._publish = None
        self._in_flight.clear()

    def acknowledged(self, record: Record, taken: bool) -> None:
        """The broker's answer. One that it did not take stays in the outbox."""
        if self._in_flight.get(record.seq) != record.token:
            return
        del self._in_flight[record.seq]
        if not taken:
            self._look_again()
        else:
            if not self._delivered:
                self._wakeup.wake()
            self._delivered.add(record.seq)
            if self._alarms:
                self._alarms.pop(record.seq, None)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            if self._cursor is None and not self._delivered:
                await self._wakeup.sleep(None if self._look_again_at is None else _RETRY_S)
            note_at = loop.time() + _NOTE_EVERY_S
            while (left_s := note_at - loop.time()) > 0:
                if (
                    self._look_again_at is not None
                    and loop.time() >= self._look_again_at
                    and self._cursor is None
                ):
                    self._look_again_at, self._cursor = None, 0
                await self._send_batch()
                await self._wakeup.sleep(left_s if self._cursor is None else _BATCH_EVERY_S)
            await self.note_deliveries()

    async def note_deliveries(self) -> None:
        if seqs := sorted(self._delivered):
            epoch = self._epoch
            with contextlib.suppress(JournalError):
                await self._storage.call(self._storage.journal.delivered, epoch, seqs)
                if epoch == self._epoch:
                    self._delivered.difference_update(seqs)

    def _stored(self, record: Record) -> None:
        self._follow_journal()
        # Results and alarms cannot wait for a backlog. Other events keep their order.
        if (
            self._alarms is not None
            and isinstance(record.message, Event)
            and record.message.active is not None
        ):
            self._keep_alarms([*self._alarms.values(), record])
            self._send_alarms()
        if len(self._in_flight) < _MAX_IN_FLIGHT and (record.is_result or self._cursor is None):
            self._send(record)
        elif self._cursor is None:
            self._cursor = record.seq - 1
            self._wakeup.wake()

    def _keep_alarms(self, records: list[Record]) -> None:
        self._alarms = {each.seq: each for each in records} if len(records) <= _MAX_ALARMS_AHEAD else None

    def _send_alarms(self) -> None:
        for record in list((self._alarms or {}).values()):
            self._send(record)

    async def _send_batch(self) -> None:
        if self._publish is None:
            self._cursor = None
        if self._cursor is None or len(self._in_flight) > _BATCH_SIZE:
            return
        cursor, journal = self._cursor, self._storage.journal
        last_seq = journal.last_seq
        try:
            records = await self._storage.call(journal.undelivered, cursor, _BATCH_SIZE)
        except JournalError:
            self._cursor = None
            self._look_again()
            return
        self._follow_journal()
        if self._cursor != cursor:
            return
        for record in records:
            self._send(record)
        if records:
            self._cursor = records[-1].seq
        if len(records) < _BATCH_SIZE and journal.last_seq == last_seq:
            self._cursor, self._alarms = None, self._alarms or {}

    def _send(self, record: Record) -> None:
        if self._publish and record.seq not in self._in_flight and record.seq not in self._delivered:
            self._in_flight[record.seq] = record.token
            self._publish(record)

    def _follow_journal(self) -> None:
        if self._errors != self._storage.errors:
            # A commit that reported an error may have been stored all the same.
            self._errors = self._storage.errors
            self._look_again()
        if self._epoch != self._storage.journal.epoch:
            self._epoch, self._cursor = self._storage.journal.epoch, 0
            self._in_flight.clear()
            self._delivered.clear()
            self._alarms = {}
            self._wakeup.wake()

    def _look_again(self) -> None:
        if self._look_again_at is None:
            self._look_again_at = asyncio.get_running_loop().time() + _RETRY_S
            self._wakeup.wake()
