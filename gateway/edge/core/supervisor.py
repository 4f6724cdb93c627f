"""One door's events and alarms.

A movement of the lock or the door is *excused* while a release, the exit button, the override or the fire
input is active, and for a moment afterwards. Inputs are polled and may sit on different boards, so a movement
waits briefly for its excuse before it becomes an alarm. Each alarm's condition is a reason in words (raise),
False (clear) or None (cannot tell, so leave it as it is).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, NamedTuple

from gateway.edge.core.relay import NEVER, Relay
from gateway.edge.core.samples import Sensor
from gateway.edge.core.signals import Signal
from gateway.protocol.names import Alarm, EventName

_WAIT_FOR_EXCUSE_S = 0.4
_LATE_PUSH_S = 1.0
_MIN_EXIT_S = 3.0
_QUICKEST_SWING_S = 0.25
_RELAY_OVERDUE_S = 2.0
_EXIT_STUCK_S = 60.0

Condition = str | Literal[False] | None


@dataclass(frozen=True, kw_only=True, slots=True)
class Rules:
    sensors: frozenset[Sensor]
    pulse_s: float
    lock_travel_s: float
    relock_s: float
    held_open_s: float
    forced_alarm: bool
    latch: bool = False  # a locker's, which stays open until someone pushes it shut
    debounce_s: Mapping[Sensor, float | None] = field(default_factory=dict)


class Notice(NamedTuple):
    event: EventName | Alarm
    active: bool | None = None
    detail: str | None = None
    command_id: str | None = None


class _Cause(Enum):
    """Why the lock sensor reads released."""

    EXCUSED = auto()
    DOOR = auto()  # a maglock's bond sensor follows the door
    UNDECIDED = auto()
    NONE = auto()


class Supervisor:
    def __init__(self, rules: Rules, relay: Relay) -> None:
        self.alarms: set[Alarm] = set()
        self.signals = {sensor: Signal(rules.debounce_s.get(sensor)) for sensor in Sensor}
        self.unreadable: str | None = None  # what cannot be read, in words
        self.lock_moved = False  # from locked to released, in the running release
        self.rules = rules
        self._relay = relay
        self._lock, self._contact, self._exit, self._override = self.signals.values()
        self._notices: list[Notice] = []
        self._command_id: str | None = None
        self._released_by: str | None = None  # the next command may begin before `relocked` is debounced
        self._active_at = NEVER
        self._free_until = NEVER  # the lock may be released until then
        self._leaving_until = NEVER
        self._excused_until = NEVER
        self._lock_cause: _Cause | None = None
        self._lock_released_at = NEVER
        self._lock_was_locked = False
        self._lock_suspect_at: float | None = None
        self._relay_was_on = False
        self._door_open: bool | None = None
        self._door_moved_at = NEVER
        self._held_from = NEVER
        self._unexcused_at: float | None = None
        self._forced = False
        self._fire = False

    def release_started(self, command_id: str | None, now: float) -> None:
        """Call before the relay is told."""
        if not self._relay.releasing:
            self.lock_moved = False
            self._lock_was_locked = self._lock.latest is False
        self._command_id = command_id
        self._active_at = now
        self._lock.expect_changes()
        self._contact.expect_changes()

    def set_fire(self, active: bool, now: float) -> None:
        self._note_excuses(now)
        self._fire = active

    def someone_leaving(self, now: float) -> bool:
        return now < self._leaving_until

    def busy(self, now: float) -> bool:
        """Whether anything can change without an input changing."""
        return (
            self._relay.releasing
            or self._relay.overdue_since is not None
            or any(signal.raw or signal.settling for signal in self.signals.values())
            or now < max(self._active_at, self._free_until) + self.rules.lock_travel_s + 2 * _RELAY_OVERDUE_S
        )

    def read(self, sensor: Sensor, value: bool | None, now: float) -> bool:
        """Returns whether the input has just become true, by a change and not by a first reading."""
        signal = self.signals[sensor]
        if value != signal.raw:
            self._active_at = now
        changed = signal.read(value, now)
        if sensor is Sensor.LOCK:
            self._read_lock(changed, now)
        elif sensor is Sensor.CONTACT:
            self._read_contact(changed, now)
        elif changed and signal.value:
            self._command_id = self._command_id if self._relay.releasing else None
            self._lock.expect_changes()
            self._contact.expect_changes()
            self._notices.append(
                Notice(EventName.EXIT_PRESSED if sensor is Sensor.EXIT else EventName.OVERRIDE_USED)
            )
        return changed and bool(value)

    def advance(self, now: float) -> list[Notice]:
        self._note_excuses(now)
        self._decide_lock(now)
        self._decide_door(now)
        self._note_relay(now)
        for alarm, condition in (
            (Alarm.FORCED_OPEN, self._forced_open()),
            (Alarm.HELD_OPEN, self._held_open(now)),
            (Alarm.UNCOMMANDED_RELEASE, self._uncommanded_release(now)),
            (Alarm.RELOCK_FAILED, self._relock_failed(now)),
            (Alarm.SENSOR_FAULT, self._sensor_fault(now)),
        ):
            if condition is not None and bool(condition) != (alarm in self.alarms):
                self.alarms ^= {alarm}
                command_id = self._command_id if alarm in (Alarm.RELOCK_FAILED, Alarm.HELD_OPEN) else None
                self._notices.append(Notice(alarm, bool(condition), condition or None, command_id))
        notices, self._notices = self._notices, []
        return notices

    def _read_lock(self, changed: bool, now: float) -> None:
        if self._lock.latest:
            self._lock_suspect_at = None
            self._released_by = self._command_id
            self.lock_moved |= self._lock_was_locked
        elif self._lock.latest is False:
            self._lock_was_locked = True
        if self._lock.value and (changed or self._lock_cause is None):
            # Found released, at a start or after an outage: it only has to relock.
            self._lock_cause = _Cause.UNDECIDED if changed else _Cause.EXCUSED
            self._lock_released_at = now
        elif self._lock.value is False and self._lock_cause not in (None, _Cause.UNDECIDED):
            if self._lock_cause is _Cause.EXCUSED:
                self._excuse(now + _WAIT_FOR_EXCUSE_S)
            self._lock_cause = None
            self._notices.append(Notice(EventName.RELOCKED, command_id=self._released_by))

    def _read_contact(self, changed: bool, now: float) -> None:
        is_open, was_open = self._contact.value, self._door_open
        if is_open is None or is_open == was_open:
            return
        if self._relay.holding and now - self._door_moved_at >= _QUICKEST_SWING_S:
            self._contact.expect_changes(1)  # people come and go freely
        self._door_open, self._door_moved_at = is_open, now
        if was_open is None:
            return
        if is_open:
            self._exit.expect_changes()
            self._override.expect_changes()
            if changed and self._unexcused_at is None:
                self._unexcused_at = now
            if (
                self._relay.releasing
                and self._relay.on is not False
                and self._lock_was_locked
                and not self.lock_moved
            ):
                self._lock_suspect_at = now
            if not self._excused(now):
                self._command_id = None
        elif not self._forced and self._unexcused_at is None:
            # A door can bounce, or be caught, before its lock has taken hold.
            self._excuse(now + self.rules.lock_travel_s + _WAIT_FOR_EXCUSE_S)
        event = EventName.DOOR_OPENED if is_open else EventName.DOOR_CLOSED
        self._notices.append(Notice(event, command_id=self._command_id))

    def _note_excuses(self, now: float) -> None:
        if self._override.latest or (self._exit.latest and not self._exit_stuck(now)):
            # A button or a keypad wired to the lock releases it for a time of its own.
            self._leaving_until = now + max(self.rules.pulse_s, _MIN_EXIT_S)
        if self._fire:
            self._leaving_until = max(self._leaving_until, now + _WAIT_FOR_EXCUSE_S)
        if self._override.latest or self._fire or self._relay.holding:
            self._held_from = now
        self._free_until = max(self._leaving_until, now if self._relay.releasing else self._relay.ended_at)
        self._excuse(self._free_until + self.rules.lock_travel_s + _LATE_PUSH_S)

    def _excuse(self, until: float) -> None:
        self._excused_until = max(self._excused_until, until)

    def _excused(self, now: float) -> bool:
        # An excuse that cannot be read counts as given. The fault is an alarm of its own.
        unreadable = any(
            sensor in self.rules.sensors and self.signals[sensor].latest is None
            for sensor in (Sensor.EXIT, Sensor.OVERRIDE)
        )
        still_released = self._lock_cause is _Cause.EXCUSED and self._lock.value is True
        return now < self._excused_until or self._relay.releasing or still_released or unreadable

    def _decide_lock(self, now: float) -> None:
        if self._lock_cause is not _Cause.UNDECIDED:
            return
        # On a busy line, a latch's second read can come long after the first.
        if self._excused(self._lock.raw_since if self.rules.latch else now):
            self._lock_cause = _Cause.EXCUSED
            return
        self._command_id = None
        if self._contact.latest:
            self._lock_cause = _Cause.DOOR
        elif now - self._lock_released_at >= _WAIT_FOR_EXCUSE_S:
            self._lock_cause = _Cause.NONE

    def _decide_door(self, now: float) -> None:
        self._forced &= self._door_open is True
        if self._unexcused_at is None:
            return
        if self._excused(now):
            self._unexcused_at = None
        elif now - self._unexcused_at >= _WAIT_FOR_EXCUSE_S:
            self._unexcused_at = None
            self._forced = self.rules.forced_alarm

    def _note_relay(self, now: float) -> None:
        if self._relay.on:
            self._active_at = now
            self._relay_was_on |= self._relay.releasing
        elif self._relay.on is False and self._relay_was_on:
            self._relay_was_on = False
            if Sensor.LOCK not in self.rules.sensors:
                self._notices.append(Notice(EventName.RELOCKED, command_id=self._command_id))

    def _forced_open(self) -> Condition:
        if self._forced:
            return "the door opened without a release, an exit press or the override"
        return False if self._reads_false(Sensor.CONTACT) else None

    def _held_open(self, now: float) -> Condition:
        sensor, opened_at = Sensor.CONTACT, self._door_moved_at
        if self.rules.latch and sensor not in self.rules.sensors:
            sensor, opened_at = Sensor.LOCK, self._lock_released_at
        if self.signals[sensor].value and now - max(opened_at, self._held_from) >= self.rules.held_open_s:
            return f"the door has stood open for {self.rules.held_open_s:g} s"
        never = self.rules.held_open_s == math.inf
        return False if self._reads_false(sensor) or self._relay.holding or never else None

    def _uncommanded_release(self, now: float) -> Condition:
        if now - self._relay.stray_at < _RELAY_OVERDUE_S:
            return "the relay came on without a command"
        if self._lock_cause is _Cause.NONE:
            return "the lock released without a command, an exit press or the override"
        return False if self._at_rest() else None

    def _relock_failed(self, now: float) -> Condition:
        if self.rules.latch:
            return False
        overdue_since = self._relay.overdue_since
        if overdue_since is not None and now - overdue_since >= _RELAY_OVERDUE_S:
            return "the relay stays on" if self._relay.on else "the relay could not be switched off"
        # A bolt cannot throw, nor a magnet hold, until the door is shut.
        if self._lock.value and self._lock_cause in (_Cause.EXCUSED, _Cause.DOOR) and not self._door_open:
            since = max(self._free_until, self._door_moved_at, self._lock_released_at)
            if now - since >= self.rules.relock_s:
                return "the lock sensor still reads released"
        return False if self._at_rest() else None

    def _sensor_fault(self, now: float) -> Condition:
        if self.unreadable:
            return self.unreadable
        for sensor, signal in self.signals.items():
            if signal.chattering:
                return f"{sensor} is chattering"
        if self._exit_stuck(now):
            return f"{Sensor.EXIT} has read pressed for {_EXIT_STUCK_S:g} s"
        suspect_at = self._lock_suspect_at
        if suspect_at is not None and now - suspect_at >= self.rules.lock_travel_s + _WAIT_FOR_EXCUSE_S:
            return f"the door opened during a release while {Sensor.LOCK} read locked"
        return False if all(self.signals[sensor].value is not None for sensor in self.rules.sensors) else None

    def _exit_stuck(self, now: float) -> bool:
        return self._exit.raw is True and now - self._exit.raw_since >= _EXIT_STUCK_S

    def _reads_false(self, sensor: Sensor) -> bool:
        return sensor not in self.rules.sensors or self.signals[sensor].value is False

    def _at_rest(self) -> bool:
        relay = self._relay
        off = relay.on is False if relay.reads_back else not relay.owes_off
        return off and not relay.releasing and relay.overdue_since is None and self._reads_false(Sensor.LOCK)
