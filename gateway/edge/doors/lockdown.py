"""Which doors are in lockdown. Nothing else keeps a copy."""

import asyncio
from collections.abc import Collection

from gateway.edge.journal.state_files import LOCKDOWN_FILE
from gateway.edge.system.storage import Storage


class Lockdown:
    """A lockdown takes effect before the disk has it, and ends only after."""

    def __init__(self, doors: frozenset[str], storage: Storage) -> None:
        self._storage = storage
        self._doors = doors
        self._saved = doors
        self._beginning: dict[str, Collection[str]] = {}  # by command id
        self._saving = asyncio.Lock()

    def __contains__(self, door: str) -> bool:
        if not self._beginning:
            return door in self._doors
        return any(door in doors for doors in (self._doors, *self._beginning.values()))

    def begin(self, command_id: str, doors: Collection[str]) -> None:
        """Lock down now. The caller must then `keep` it or `cancel` it."""
        self._beginning[command_id] = doors

    def cancel(self, command_id: str) -> bool:
        """Returns whether it had begun and was not kept."""
        return self._beginning.pop(command_id, None) is not None

    async def keep(self, command_id: str) -> None:
        """Raises JournalError if it could not be saved. It stays in force all the same."""
        async with self._saving:
            self._doors = self._doors.union(self._beginning.pop(command_id))
            await self._save(self._doors)

    async def end(self, doors: Collection[str]) -> None:
        """Raises JournalError, and then the lockdown stays."""
        async with self._saving:
            rest = self._doors.difference(doors)
            await self._save(rest)
            self._doors = rest

    async def save_again(self) -> None:
        """Make up for a save that failed. Raises JournalError."""
        async with self._saving:
            if not self._doors <= self._saved:
                await self._save(self._doors)

    async def _save(self, doors: frozenset[str]) -> None:
        # After an error the file may hold the old doors or the new.
        self._saved &= doors
        await self._storage.save(LOCKDOWN_FILE, doors)
        self._saved = doors
