"""Storing schedules, and deciding which of them may run."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from gateway.edge.core.verdict import Verdict
from gateway.edge.doors.door import Door
from gateway.edge.entry.scheduled_door import ScheduledDoor
from gateway.edge.journal.state_files import SCHEDULES_FILE, StoredSchedule, TooLarge
from gateway.errors import UserError
from gateway.protocol.hours import Hours
from gateway.protocol.names import Action, Alarm, Reason

if TYPE_CHECKING:
    from gateway.edge.gateway import Gateway

_TICK_S = 0.25
_TOO_LARGE = Verdict.failed(Reason.INVALID_COMMAND, "all schedules together may have 1 MiB; shorten some")


class Schedules:
    def __init__(self, gateway: "Gateway") -> None:
        self.stored: dict[str, StoredSchedule] = {}
        self._gateway = gateway
        self._doors: dict[str, ScheduledDoor] = {}
        self._problem: str | None = None  # of the whole file
        try:
            self.stored = SCHEDULES_FILE.load(gateway.config.gateway.state_dir) or {}
        except UserError as error:
            self._problem = str(error)
        if gone := sorted(self.stored.keys() - gateway.doors.keys()):
            self._problem = (
                f"door {gone[0]!r} has a schedule, but no longer exists; any set_schedule drops it"
            )
        self._judge()
        gateway.tasks.spawn(self._run())

    async def set(self, name: str, wanted: StoredSchedule, command_id: str) -> Verdict | None:
        """Returns the refusal, if any. Raises JournalError."""
        gateway, door = self._gateway, self._gateway.doors[name]
        if wanted.hours and (why := _unfit(door)):
            return Verdict.failed(Reason.NOT_PERMITTED, why)
        async with gateway.changing:
            current = self.stored.get(name)
            same = current and (current.version, current.hours) == (wanted.version, wanted.hours)
            if not same and wanted.version <= (version := current.version if current else 0):
                detail = f"schedule_version must be above the current {version}"
                return Verdict.failed(Reason.STALE_VERSION, detail)
            stored = {other: each for other, each in self.stored.items() if other in gateway.doors}
            stored[name] = wanted
            try:
                await gateway.storage.call(
                    partial(SCHEDULES_FILE.save, gateway.config.gateway.state_dir, stored)
                )
            except TooLarge:
                return _TOO_LARGE
            self.stored, self._problem = stored, None
            self._judge()
        gateway.recorder.changed()
        self._doors[name].advance(command_id)
        await door.wait_until_ended()
        return None

    def advance(self) -> None:
        if self._judged_with is not self._gateway.trusted:
            self._judge()
        for door in self._doors.values():
            door.advance()

    async def _run(self) -> None:
        while not self._gateway.stopping:
            self.advance()
            await asyncio.sleep(_TICK_S)

    def _judge(self) -> None:
        """Give each door the hours that the configuration and the trusted keys allow."""
        gateway = self._gateway
        self._judged_with = gateway.trusted
        gateway.alarms.set(Alarm.SCHEDULE_IGNORED, bool(self._problem), detail=self._problem)
        for name, door in gateway.doors.items():
            why = None
            if stored := self.stored.get(name):
                if name not in self._doors:
                    self._doors[name] = ScheduledDoor(door, gateway.entry.clock, gateway.tasks)
                self._doors[name].hours, why = self._allowed_hours(door, stored)
            if bool(why) != (Alarm.SCHEDULE_IGNORED in door.supervisor.alarms):
                door.supervisor.alarms ^= {Alarm.SCHEDULE_IGNORED}
                gateway.recorder.event(Alarm.SCHEDULE_IGNORED, door=name, active=bool(why), detail=why)

    def _allowed_hours(self, door: Door, stored: StoredSchedule) -> tuple[Hours | None, str | None]:
        """The hours, or why they are ignored."""
        if stored.hours is None:
            return None, None
        trusted = self._gateway.trusted.keys
        if why := _unfit(door) or stored.key.refusal(trusted, Action.SET_SCHEDULE, door.name):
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
