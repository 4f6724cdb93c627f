"""Which doors are in lockdown. Nothing else keeps a copy."""

import asyncio
from collections.abc import Collection

from gateway.edge.journal.state_files import LOCKDOWN_FILE, Lockdowns, locked_doors
from gateway.edge.system.storage import Storage

# Ended lockdowns are remembered, so that a cloud can tell one that was resumed from one that was lost.
_REMEMBERED = 100


class Lockdown:
    """A lockdown takes effect before the disk has it, and ends only after.

    Each has an id, so that a `resume` can end those that its sender knew of and no other.
    """

    def __init__(self, stored: Lockdowns, storage: Storage) -> None:
        self._storage = storage
        self._take(dict(stored))
        self._unsaved = False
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

    async def keep(self, command_id: str, name: str) -> None:
        """Raises JournalError if it could not be saved. It stays in force all the same."""
        async with self._saving:
            by_id = dict(self.by_id)
            by_id[name] = by_id.pop(name, frozenset()).union(self._beginning.pop(command_id))
            self._take(_without_the_oldest(by_id))
            await self._save(self.by_id)

    async def end(self, doors: Collection[str], names: Collection[str] | None) -> list[str]:
        """Returns those of the doors that another lockdown keeps. Raises JournalError, and then all stay."""
        async with self._saving:
            rest = {
                name: held.difference(doors) if names is None or name in names else held
                for name, held in self.by_id.items()
            }
            await self._save(rest)
            self._take(rest)
            return sorted(self._doors.intersection(doors))

    async def save_again(self) -> None:
        """Make up for a save that failed. Raises JournalError."""
        async with self._saving:
            if self._unsaved:
                await self._save(self.by_id)

    def _take(self, by_id: Lockdowns) -> None:
        self.by_id, self._doors = by_id, locked_doors(by_id)
        self.in_force = [name for name, doors in by_id.items() if doors]

    async def _save(self, by_id: Lockdowns) -> None:
        self._unsaved = True  # After an error the file may hold the old doors or the new.
        await self._storage.save(LOCKDOWN_FILE, by_id)
        self._unsaved = False


def _without_the_oldest(by_id: dict[str, frozenset[str]]) -> Lockdowns:
    """It drops one that has ended, or else one whose doors the newest also holds."""
    if len(by_id) > _REMEMBERED:
        *earlier, newest = by_id
        covered = [name for name in earlier if by_id[name] <= by_id[newest]]
        if covered:
            del by_id[min(covered, key=lambda name: bool(by_id[name]))]
    return by_id
