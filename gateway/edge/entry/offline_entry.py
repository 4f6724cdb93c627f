"""The way in to readers, credentials and schedules. A store imports and starts only those that it uses."""

import asyncio
import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

from gateway.edge.core.trust import TrustedKeys
from gateway.edge.doors.door import Door
from gateway.edge.events.recorder import Recorder
from gateway.edge.events.signer import MessageSigner
from gateway.edge.journal.state_files import SCHEDULES_FILE, StoredSchedule
from gateway.edge.system.clock import Clock
from gateway.edge.system.storage import Storage
from gateway.edge.system.tasks import Tasks
from gateway.protocol.names import READER_ALARMS, Alarm
from gateway.protocol.tokens import Claims

if TYPE_CHECKING:
    from gateway.edge.entry.credentials import Credentials
    from gateway.edge.entry.offline_clock import OfflineClock
    from gateway.edge.entry.reader_worker import ReaderWorker
    from gateway.edge.entry.schedules import Schedules
    from gateway.edge.hardware.readers.base import Reader

_READER_TIMEOUT_S = 1.0
_NO_SCHEDULES: Mapping[str, StoredSchedule] = {}


class OfflineEntry:
    """The `start` methods begin every lasting task of this folder, each only once."""

    def __init__(
        self,
        doors: Mapping[str, Door],
        trusted: TrustedKeys,
        clock: Clock,
        offline_clock: str,
        signer: MessageSigner,
        storage: Storage,
        recorder: Recorder,
        tasks: Tasks,
    ) -> None:
        self.readers: dict[str, ReaderWorker] = {}
        self._doors, self._trusted, self._wall_clock, self._setting = doors, trusted, clock, offline_clock
        self._signer, self._storage, self._recorder, self._tasks = signer, storage, recorder, tasks
        self._clock: OfflineClock | None = None
        self._credentials: Credentials | None = None
        self._schedules: Schedules | None = None
        self._expects_time = False  # while the readers and schedules are being started

    @property
    def in_progress(self) -> int:
        return len(self._credentials.running) if self._credentials else 0

    async def start(self, readers: Mapping[str, "Reader"]) -> None:
        scheduled = self._had_schedules()
        self._expects_time = bool(readers) or scheduled
        if readers or scheduled or (Alarm.CLOCK_UNKNOWN, "") in self._recorder.alarms:
            await self.start_clock().keep()
        if scheduled:
            self.start_schedules().advance()
        if (Alarm.CODE_KEY_LOST, "") in self._recorder.alarms:
            self.start_credentials()
        if readers:
            await self._start_readers(readers)
        self._expects_time = False

    def start_clock(self) -> "OfflineClock":
        if not self._clock:
            from gateway.edge.entry.offline_clock import OfflineClock

            self._clock = OfflineClock(
                self._wall_clock, self._setting, self._storage, self._recorder, self._needs_time
            )
            self._tasks.spawn(self._clock.run())
        return self._clock

    def start_credentials(self) -> "Credentials":
        if not self._credentials:
            from gateway.edge.entry.credentials import Credentials

            clock = self.start_clock()
            self._credentials = Credentials(
                self._doors, self._trusted, clock, self._signer, self._storage, self._recorder
            )
            self._tasks.spawn(self._credentials.run())
        return self._credentials

    def start_schedules(self) -> "Schedules":
        if not self._schedules:
            from gateway.edge.entry.schedules import Schedules

            self._schedules = Schedules(
                self._doors, self._trusted, self.start_clock(), self._storage, self._recorder, self._tasks
            )
            self._tasks.spawn(self._schedules.run())
        return self._schedules

    async def _start_readers(self, readers: Mapping[str, "Reader"]) -> None:
        from gateway.edge.entry.guessing import Guessing
        from gateway.edge.entry.reader_worker import ReaderWorker

        credentials = self.start_credentials()
        for name, reader in readers.items():
            guessing = Guessing(name, self.start_clock(), self._storage, self._recorder)
            self.readers[name] = ReaderWorker(
                name, reader, credentials, guessing, self._recorder, self._tasks
            )
            self._tasks.spawn(self.readers[name].run())
            self._tasks.spawn(guessing.run())
        # A reader drops what was sent before it was opened, so the gateway is not ready until then.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_READER_TIMEOUT_S):
                for worker in self.readers.values():
                    await worker.tried.wait()
                await credentials.recovered.wait()

    async def stop(self) -> None:
        if self._clock:
            await self._clock.keep(stopping=True)

    def stored_schedules(self) -> Mapping[str, StoredSchedule]:
        """A change makes a new mapping."""
        return self._schedules.stored if self._schedules else _NO_SCHEDULES

    def door_status(self, door: str) -> Claims:
        stored = self.stored_schedules().get(door)
        return {"schedule_version": stored.version} if stored and stored.version else {}

    def status(self) -> Claims:
        active = self._recorder.alarms
        readers = {
            name: {
                "online": bool(worker.reader.online),
                "alarms": sorted(str(alarm) for alarm in READER_ALARMS if (alarm, name) in active),
            }
            for name, worker in self.readers.items()
        }
        return {"readers": readers} if readers else {}

    def _needs_time(self) -> bool:
        schedules = self.stored_schedules().values()
        return self._expects_time or bool(self.readers) or any(each.hours for each in schedules)

    def _had_schedules(self) -> bool:
        """If someone has deleted the file, its alarms must still be cleared."""
        return (
            SCHEDULES_FILE.exists(self._storage.journal.state_dir)
            or (Alarm.SCHEDULE_IGNORED, "") in self._recorder.alarms
            or any(Alarm.SCHEDULE_IGNORED in door.supervisor.alarms for door in self._doors.values())
        )
