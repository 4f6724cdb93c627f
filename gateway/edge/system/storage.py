"""The loop's way to the journal and the files beside it."""

from collections.abc import Callable
from typing import TypeVar

from gateway.edge.journal.journal import Journal, JournalError, Record
from gateway.edge.system.disk import Disk

T = TypeVar("T")


class Storage:
    def __init__(self, journal: Journal, disk: Disk) -> None:
        self.journal = journal
        self.errors = 0
        self.on_record: list[Callable[[Record], None]] = []
        self.on_error: list[Callable[[str], None]] = []
        self._disk = disk

    async def call(self, work: Callable[[], T]) -> T:
        """Run work on the disk's thread, and announce a record that it stored. Raises JournalError."""
        try:
            result = await self._disk.run(work)
        except (JournalError, OSError) as error:
            self.errors += 1
            problem = f"the journal cannot be used: {error}"
            for listener in self.on_error:
                listener(problem)
            raise JournalError(problem) from error
        if isinstance(result, Record):
            self.announce(result)
        return result

    def announce(self, record: Record) -> None:
        if record.message is not None:
            for listener in self.on_record:
                listener(record)
