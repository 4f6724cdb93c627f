"""Storing schedules, and deciding which of them may run."""

import asyncio
from collections.abc import Mapping

from gateway.edge.core.trust import Signer, TrustedKeys
from gateway.edge.core.verdict import Verdict
from gateway.edge.core.versions import version_refusal
from gateway.edge.doors.door import Door
from gateway.edge.entry.offline_clock import OfflineClock
from gateway.edge.entry.scheduled_door import ScheduledDoor
from gateway.edge.events.recorder import Recorder
from gateway.edge.journal.state_files import SCHEDULES_FILE, StoredSchedule, TooLarge
from gateway.edge.system.storage import Storage
from gateway.edge.system.tasks import Tasks
from gateway.errors import UserError
from gateway.protocol.hours import Hours
from gateway.protocol.names import Action, Alarm, Reason

_TICK_S = 0.25
# Stands for the schedule that a door may have had in a damaged file, until one is set or removed.
_LOST = StoredSchedule(0, None, Signer("", ""))
_TOO_LARGE = Verdict.failed(Reason.INVALID_COMMAND, "all schedules together may have 1 MiB; shorten some")


class Schedules:
    def __init__(
        self,
        doors: Mapping[str, Door],
        trusted: TrustedKeys,
        clock: OfflineClock,
        storage: Storage,
        recorder: Recorder,
        tasks: Tasks,
    ) -> None:
        self.stored: dict[str, StoredSchedule] = {}
        self._doors, self._trusted, self._clock = doors, trusted, clock
        self._storage, self._recorder, self._tasks = storage, recorder, tasks
        self._scheduled: dict[str, ScheduledDoor] = {}
        self._problem: str | None = None  # of the whole file
        try:
            self.stored = SCHEDULES_FILE.load(storage.journal.state_dir) or {}
        except UserError as error:
            self._problem = str(error)
            self.stored = {name: _LOST for name, door in doors.items() if not _unfit(door)}
        if gone := sorted(self.stored.keys() - self._doors.keys()):
            self._problem = (
                f"door {gone[0]!r} has a schedule, but no longer exists; any set_schedule drops it"
            )
        self._judge()

    async def set(self, name: str, wanted: StoredSchedule, command_id: str) -> Verdict | None:
        """Returns the refusal, if any. Raises JournalError."""
        door = self._doors[name]
        if wanted.hours and (why := _unfit(door)):
            return Verdict.failed(Reason.NOT_PERMITTED, why)
        async with self._storage.changing:
            current = self.stored.get(name)
            same = current and (current.version, current.hours) == (wanted.version, wanted.hours)
            version = current.version if current else 0
            if (not same or not version) and (
                refusal := version_refusal("schedule_version", wanted.version, version)
            ):
                return refusal
            stored = {other: each for other, each in self.stored.items() if other in self._doors}
            stored[name] = wanted
            try:
                await self._storage.save(SCHEDULES_FILE, stored)
            except TooLarge:
                return _TOO_LARGE
            self.stored, self._problem = stored, None
            self._judge()
        self._recorder.changed()
        self._scheduled[name].advance(command_id)
        await door.wait_until_ended()
        return None

    def advance(self) -> None:
        if self._judged_with is not self._trusted.keys:
            self._judge()
        for door in self._scheduled.values():
            door.advance()

    async def run(self) -> None:
        while not self._tasks.stopping:
            self.advance()
            await asyncio.sleep(_TICK_S)

    def _judge(self) -> None:
        """Give each door the hours that the configuration and the trusted keys allow."""
        self._judged_with = self._trusted.keys
        problem = self._problem
        if not problem and (lost := [name for name, each in self.stored.items() if each == _LOST]):
            problem = f"door {lost[0]!r} may have lost its schedule in a damaged file; set it, or remove it"
        self._recorder.alarm(Alarm.SCHEDULE_IGNORED, bool(problem), detail=problem)
        for name, door in self._doors.items():
            why = None
            if stored := self.stored.get(name):
                if name not in self._scheduled:
                    self._scheduled[name] = ScheduledDoor(door, self._clock, self._tasks)
                self._scheduled[name].hours, why = self._allowed_hours(door, stored)
            if bool(why) != (Alarm.SCHEDULE_IGNORED in door.supervisor.alarms):
                door.supervisor.alarms ^= {Alarm.SCHEDULE_IGNORED}
                self._recorder.event(Alarm.SCHEDULE_IGNORED, door=name, active=bool(why), detail=why)

    def _allowed_hours(self, door: Door, stored: StoredSchedule) -> tuple[Hours | None, str | None]:
        """The hours, or why they are ignored."""
        if stored.hours is None:
            return None, None
        if why := _unfit(door) or stored.key.refusal(self._trusted.keys, Action.SET_SCHEDULE, door.name):
            return None, why
        try:
            return Hours.from_claim(stored.hours), None
        except ValueError as error:
            return None, str(error)


def _unfit(door: Door) -> str | None:
    if door.board.driver.latches:
        return "a locker's latch cannot be held open"
    if not door.settings.continuous_duty:
        return "the door's configuration lacks continuous_duty = true; many strikes burn out on a schedule"
    return None
