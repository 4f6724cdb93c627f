"""Storing events and alarms, without making anyone wait for the disk."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from typing import Any

from gateway.edge.core.messages import Event
from gateway.edge.events.signer import MessageSigner
from gateway.edge.journal.journal import JournalError
from gateway.edge.system.storage import Storage
from gateway.edge.system.tasks import Wakeup
from gateway.protocol.names import Alarm, EventName

log = logging.getLogger(__name__)

MAX_UNSTORED_EVENTS = 1000
_BATCH_SIZE = 100
_RETRY_S = 1.0
_WARNINGS = (EventName.REFUSED, EventName.EVENTS_DROPPED)


class Recorder:
    def __init__(self, storage: Storage, signer: MessageSigner) -> None:
        # Each with its board or reader, or "". A door's supervisor keeps that door's own.
        self.alarms: set[tuple[Alarm, str]] = set()
        self.on_change: list[Callable[[], None]] = []  # the status may have changed
        self.on_stored: list[Callable[[], None]] = []  # a write has worked
        self.on_stop: list[Callable[[], None]] = []  # the last moment for events that are held back
        self.dropped = 0
        self._dropped_reported = 0
        self._storage = storage
        self._signer = signer
        self._events: deque[Event] = deque()
        self._batch: list[Event] = []  # being stored; after an error it is tried again as it is
        self._wakeup = Wakeup()
        self._flushing = asyncio.Lock()

    @property
    def idle(self) -> bool:
        return not self._events and not self._batch

    def event(
        self,
        name: EventName | Alarm,
        *,
        door: str | None = None,
        board: str | None = None,
        command_id: str | None = None,
        active: bool | None = None,
        **more: Any,
    ) -> None:
        stamp = self._signer.stamp()
        event = Event(
            stamp=stamp, event=name, door=door, board=board, command_id=command_id, active=active, more=more
        )
        # A `sub` can name a person, and the log goes into support bundles.
        details = {**event.details(), "sub": None}
        words = " ".join(f"{key}={value}" for key, value in details.items() if value is not None)
        log.log(logging.WARNING if active or name in _WARNINGS else logging.INFO, "%s %s", name, words)
        if len(self._events) >= MAX_UNSTORED_EVENTS:
            self._events.remove(next(filter(_is_routine, self._events), self._events[0]))
            self.dropped += 1
        self._events.append(event)
        self._wakeup.wake()
        self.changed()

    def alarm(
        self,
        name: Alarm,
        active: bool,
        *,
        board: str | None = None,
        reader: str | None = None,
        detail: str | None = None,
    ) -> None:
        """Raise or clear an alarm, if that is a change."""
        key = name, board or reader or ""
        if active != (key in self.alarms):
            self.alarms ^= {key}
            self.event(name, active=active, board=board, reader=reader, detail=detail if active else None)

    def changed(self) -> None:
        for listener in self.on_change:
            listener()

    async def run(self) -> None:
        while True:
            await self._wakeup.sleep()
            while not await self.flush():  # noqa: ASYNC110 - nothing signals that a disk works again
                await asyncio.sleep(_RETRY_S)

    async def flush(self) -> bool:
        """Returns whether every event is stored."""
        async with self._flushing:
            while not self.idle:
                if not self._batch:
                    self._batch = [self._events.popleft() for _ in range(min(_BATCH_SIZE, len(self._events)))]
                try:
                    records = await self._storage.call(self._storage.journal.append, self._batch)
                except JournalError:
                    return False
                self._batch = []
                for record in records:
                    self._storage.announce(record)
                for listener in self.on_stored:
                    listener()
                if not self._events and (count := self.dropped - self._dropped_reported):
                    self._dropped_reported += count
                    self.event(EventName.EVENTS_DROPPED, count=count)
        return True


def _is_routine(event: Event) -> bool:
    """These are dropped before alarms and changes of mode."""
    return event.active is None and event.event is not EventName.MODE_CHANGED
