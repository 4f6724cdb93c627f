"""doctor: what each door's relay and sensors read, and the alarms that are raised."""

import itertools
from collections.abc import Iterator

from gateway.edge.config.doors import DoorSettings, Latch
from gateway.edge.config.model import Config
from gateway.edge.core.samples import Sensor
from gateway.edge.doctor.findings import About, Finding
from gateway.edge.transports.technician_api import Message
from gateway.protocol.names import READER_ALARMS, Alarm, Mode

CHATTER_CHANGES = 5
NO_WITNESS = "no sensor rests on a closed circuit, so a jam looks like a cut wire, and its outcome is unknown"
FIT_A_WITNESS = "fit a door contact that is closed while the door is shut"
# For each sensor: its finding, what it reads, and what is usual.
_ACTIVE = {
    Sensor.LOCK: ("lock_released", "released at rest", "the lock is locked"),
    Sensor.CONTACT: ("door_open", "open", "the door is shut"),
    Sensor.EXIT: ("exit_pressed", "pressed", "nobody is pressing it"),
    Sensor.OVERRIDE: ("override_active", "active", "the key switch is off"),
}
_UNKNOWN_ALARM = (
    "it is not known to this version",
    "`door-gateway history` shows when it began, with any detail",
)
_ALARMS: dict[str, tuple[str, str]] = {
    Alarm.FORCED_OPEN: ("the door opened without a release", "look at the door, and close it"),
    Alarm.HELD_OPEN: ("the door has stood open too long", "close the door"),
    Alarm.RELOCK_FAILED: ("the lock did not relock", "look for a jammed lock or a welded relay"),
    Alarm.UNCOMMANDED_RELEASE: (
        "the lock released without a command",
        "look for a failed lock supply, another Modbus master, or a switch that is not in the configuration",
    ),
    Alarm.SENSOR_FAULT: ("a sensor cannot be believed", "check its wire; `door-gateway history` names it"),
    Alarm.FIRE: (
        "the fire input is active",
        "check the fire panel. If there is no fire, check the wire and active_when of fire_input",
    ),
    Alarm.LISTEN_FAILED: ("HTTPS cannot listen", "free the port, or change https.listen"),
    Alarm.JOURNAL_FAULT: (
        "the service cannot use its journal, so nothing opens",
        "mend any disk or journal fault; `journalctl -u door-gateway` has the error",
    ),
    Alarm.BOARD_OFFLINE: ("a board does not answer", "see the finding for that board"),
    Alarm.GUESSING: (
        "a reader got many unknown PINs or cards, and refuses them for now",
        "see whether someone is guessing, or a key is stuck. Passes and commands still work, and it ends by "
        "itself",
    ),
    Alarm.READER_OFFLINE: (
        "a reader cannot be read",
        "check its cable, its power and its link; `door-gateway watch` shows the cause",
    ),
    Alarm.SCHEDULE_IGNORED: (
        "a stored schedule was lost, or the configuration or the keys no longer allow it",
        "set or remove each schedule again. A schedule needs continuous_duty = true",
    ),
    Alarm.CLOCK_UNKNOWN: (
        "the gateway does not know the time, so passes, timed codes and schedules may not work",
        "see the findings for the clock",
    ),
    Alarm.CODE_KEY_LOST: (
        "PINs and cards cannot be checked, because the file code-key in state_dir was lost",
        "put that file back, or send the grants again; nothing was erased",
    ),
    Alarm.SETTING_IGNORED: (
        "a remote setting is ignored, because the configuration no longer allows it",
        "send `door-gateway configure` with settings that the file allows, or change the file",
    ),
}


def changes(looks: list[Message], door: str, sensor: str) -> int:
    values = [value for look in looks if (value := look["doors"][door]["sensors"][sensor]) is not None]
    return sum(before != after for before, after in itertools.pairwise(values))


def check_door(name: str, settings: DoorSettings, looks: list[Message]) -> list[Finding]:
    about, door = About(f"door {name}"), looks[-1]["doors"][name]
    found = [*_readings(about, name, settings, looks), *(_alarm(about, alarm) for alarm in door["alarms"])]
    if door["mode"] == Mode.LOCKDOWN:
        fix = f"when it is safe, send `door-gateway resume {name}` from the cloud"
        found.append(about.fault("lockdown", "in lockdown, so every opening is refused", fix))
    elif door["mode"] == Mode.HOLD_OPEN:
        found.append(about.note("hold_open", "held open by a command"))
    elif door["mode"] == Mode.SCHEDULED:
        found.append(about.note("scheduled", "released by its schedule"))
    if found:
        return found
    if None in door["sensors"].values() or not looks[-1]["boards"].get(settings.board, {}).get("online"):
        return [about.note("door_unread", "not checked, since a board cannot be read")]
    if not door["sensors"]:
        return [
            about.note("no_sensors", "has no sensors; `door-gateway commission` finds any that are wired")
        ]
    return [about.ok("being released" if door["releasing"] or door["leaving"] else "at rest")]


def check_witnesses(config: Config, board: str) -> Iterator[Finding]:
    """One finding for a board, which may have many lockers. A door without sensors has its own."""
    doors = [
        name
        for name, door in config.doors.items()
        if door.board == board and door.inputs() and not config.witness(name)
    ]
    if doors:
        subject = f"door {doors[0]}" + (f" and {len(doors) - 1} more" if doors[1:] else "")
        yield About(subject).note("no_witness", f"no witness: {NO_WITNESS}", FIT_A_WITNESS)


def check_alarms(look: Message) -> Iterator[Finding]:
    """An offline board has a finding of its own."""
    for name, place in look["alarms"]:
        if name != Alarm.BOARD_OFFLINE:
            subject = f"reader {place}" if name in READER_ALARMS else f"gateway {place}"
            yield _alarm(About(subject.strip()), name)


def _alarm(about: About, name: str) -> Finding:
    cause, fix = _ALARMS.get(name, _UNKNOWN_ALARM)
    return about.fault(name, f"alarm {name}: {cause}", fix)


def _readings(about: About, name: str, settings: DoorSettings, looks: list[Message]) -> Iterator[Finding]:
    doors = [look["doors"][name] for look in looks]
    last, released = doors[-1], any(door["releasing"] for door in doors)
    if last["relay"] and not released:
        yield about.fault(
            "relay_on",
            f"relay {settings.relay} of board {settings.board} is on outside a release",
            "run `door-gateway relock` with the service stopped. If it stays on, the relay is welded or an "
            "input drives it",
        )
    # Each of these releases a lock, or makes a magnet's sensor say so.
    explained = (
        released
        or last["relay"]
        or last["leaving"]
        or any(alarm == Alarm.FIRE for alarm, _ in looks[-1]["alarms"])
    )
    active = [sensor for sensor in last["sensors"] if all(door["sensors"][sensor] for door in doors)]
    for sensor, wired in settings.inputs().items():
        if sensor not in last["sensors"]:
            continue
        place = f"{sensor} (input {wired.number} of board {wired.board})"
        if sensor in last["chattering"] or changes(looks, name, sensor) >= CHATTER_CHANGES:
            fix = "tighten its terminals, align its magnet, and keep its cable away from the lock's"
            yield about.fault("chatter", f"{place} is chattering", fix)
        elif sensor is Sensor.LOCK and isinstance(settings.lock_sensor, Latch):
            if last["sensors"][sensor]:
                fix = f"if it is shut, check its switch's wires, and open_when of board {settings.board}"
                yield about.note("locker_open", "the locker is open", fix)
        elif sensor in active:
            if (sensor is Sensor.LOCK and explained) or (sensor is Sensor.CONTACT and released):
                continue
            code, reads, usual = _ACTIVE[sensor]
            # Reversing a polarity would make any of these faults look mended, so that is never the advice.
            cause = f"its wire may be {'shorted' if wired.true_level else 'cut'}, or its settings wrong"
            if others := [each for each in active if each != sensor]:
                cause = f"it and {others[0]} may be swapped"
            fix = f"if {usual}, {cause}: run `door-gateway commission {name}`"
            if sensor is Sensor.LOCK:
                fix += ". If not, shut the door, and check the lock's power and whether it is jammed"
            yield about.fault(code, f"{place} reads {reads}", fix)
