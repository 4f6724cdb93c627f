"""Storing results. One that the journal does not take is kept in memory until it does."""

import logging
from collections.abc import Callable, Container, Mapping
from typing import Any

from gateway.edge.core.messages import Result
from gateway.edge.core.verdict import Verdict
from gateway.edge.doors.door import Door
from gateway.edge.events.signer import MessageSigner
from gateway.edge.journal.journal import Entry, Record
from gateway.edge.system.storage import Storage
from gateway.protocol.names import RELEASING_ACTIONS, Kind, Reason

log = logging.getLogger(__name__)

_INTERRUPTED = Verdict.unknown(
    Reason.INTERRUPTED, "the gateway stopped after taking this command, and before its result"
)


class Results:
    """Its methods that wait for the disk raise JournalError."""

    def __init__(self, storage: Storage, signer: MessageSigner, doors: Mapping[str, Door]) -> None:
        self.on_unstored: list[Callable[[Result], None]] = []  # for answers that are never stored
        self.waiting: dict[str, tuple[Entry, Result]] = {}  # by id: what the journal has yet to take
        self.storage = storage
        self._signer, self._doors = signer, doors

    def make(
        self, entry: Entry, verdict: Verdict, timings_ms: Mapping[str, float] | None, more: Mapping[str, Any]
    ) -> Result:
        if entry.action in RELEASING_ACTIONS and (door := self._doors.get(entry.door or "")):
            more = {**more, **door.alarm_claims()}
        return Result(
            stamp=self._signer.stamp(),
            command_id=entry.id,
            action=entry.action,
            door=entry.door,
            sub=entry.sub,
            verdict=verdict,
            timings_ms=timings_ms,
            more={entry.echoed_name: entry.echoed_value, **more} if entry.echoed_name else more,
        )

    def sign_unstored(self, result: Result) -> str:
        for listener in self.on_unstored:
            listener(result)
        return self._signer.sign(Kind.RESULT, result.claims())

    async def store(self, entry: Entry, result: Result) -> Record:
        self.waiting[entry.id] = entry, result
        record = await self.storage.call(self.storage.journal.finish, entry, result)
        self.waiting.pop(entry.id, None)
        return record

    async def store_late(self, entry: Entry) -> Record:
        """For a command that no longer runs: its true result if that is still known, else `interrupted`."""
        known = self.waiting.get(entry.id) or (entry, self.make(entry, _INTERRUPTED, None, {}))
        record = await self.store(*known)
        log.warning("%s: %s, stored late", entry.id, record.name)
        return record

    async def recover(self, running: Container[str]) -> None:
        """Give a result to each command that has none. A journal that was replaced gets the waiting ones."""
        unfinished = await self.storage.call(self.storage.journal.unfinished)
        entries = {entry.id: entry for entry in [*unfinished, *(entry for entry, _ in self.waiting.values())]}
        for entry in entries.values():
            if entry.id not in running:
                await self.store_late(entry)
