"""The loop's way to the journal and the files beside it."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TypeVar, TypeVarTuple

from gateway.edge.journal.journal import Journal, JournalError, Record
from gateway.edge.journal.state_files import JsonFile
from gateway.edge.system.disk import Disk

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class Storage:
    def __init__(self, journal: Journal, disk: Disk) -> None:
        self.journal = journal
        self.errors = 0
        self.on_record: list[Callable[[Record], None]] = []
        self.on_error: list[Callable[[str], None]] = []
        self.changing = asyncio.Lock()  # held while a state file's content is compared and replaced
        self._disk = disk

    async def call(self, work: Callable[[*Ts], T], *arguments: *Ts) -> T:
        """Run work on the disk's thread, and announce a record that it stored. Raises JournalError."""
        try:
            result = await self._disk.run(partial(work, *arguments))
        except (JournalError, OSError) as error:
            self.errors += 1
            problem = f"the journal cannot be used: {error}"
            for listener in self.on_error:
                listener(problem)
            raise JournalError(problem) from error
        if isinstance(result, Record):
            self.announce(result)
        return result

    async def save(self, file: JsonFile[T], value: T) -> None:
        """Raises JournalError."""
        await self.call(file.save, self.journal.state_dir, value)

    def announce(self, record: Record) -> None:
        if record.message is not None:
            for listener in self.on_record:
                listener(record)
