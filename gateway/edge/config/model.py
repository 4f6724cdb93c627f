"""The tables and keys of the gateway's configuration file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from gateway.common.settings import FilePath, Section, load_settings
from gateway.edge.config.boards import BoardTable
from gateway.edge.config.doors import DoorRange, DoorSettings, Latch, RangedDoor, Switch
from gateway.edge.config.readers import ReaderTable, reader_mistakes
from gateway.edge.config.transports import HttpsSettings, MetricsSettings, MqttSettings, transport_mistakes
from gateway.edge.config.wiring import Input, Wiring, wiring_mistakes
from gateway.edge.core.samples import Sensor
from gateway.edge.hardware.boards import DRIVERS, driver_class
from gateway.edge.hardware.readers import READERS, reader_class
from gateway.errors import UserError
from gateway.protocol.enrolment import NAME, NAME_RULE


def _name(value: str) -> str:
    if not NAME.fullmatch(value):
        raise ValueError(f"must be {NAME_RULE}")
    return value


Name = Annotated[str, AfterValidator(_name)]


class GatewaySettings(Section):
    id: Name = Field(description='name this gateway, such as id = "store-17"')
    state_dir: FilePath = Field(description='name a folder for the journal, such as state_dir = "state"')
    signing_key: FilePath = Field(
        description="name the gateway's private JWK (`door-gateway keys gateway` makes one)"
    )
    trusted_keys: FilePath = Field(
        description="name the cloud's public JWK set (`door-gateway keys public` makes one)"
    )
    clock: Literal["auto", "trusted", "untrusted"] = "auto"
    offline_clock: Literal["auto", "rtc", "refuse", "last_known"] = "auto"
    fire_input: Switch | None = None
    retention_days: float = Field(default=90, gt=0)


class Config(Section):
    gateway: GatewaySettings = Field(description="add a [gateway] table")
    mqtt: MqttSettings | None = None
    https: HttpsSettings | None = None
    metrics: MetricsSettings | None = None
    boards: dict[Name, BoardTable] = Field(min_length=1, description="add a table such as [boards.main]")
    door_ranges: dict[Name, DoorRange] = Field(default={})
    # Once loaded, this has the doors of the ranges too.
    doors: dict[Name, DoorSettings] = Field(default={}, validate_default=True)
    readers: dict[Name, ReaderTable] = Field(default={})

    @field_validator("doors")
    @classmethod
    def _all_doors(cls, doors: dict[str, DoorSettings], info: ValidationInfo) -> dict[str, DoorSettings]:
        if not doors and info.data.get("door_ranges") == {}:
            raise ValueError("missing; add a table such as [doors.front]")
        ranges, boards = info.data.get("door_ranges", {}).values(), info.data.get("boards", {})
        # `load_config` reports an id that is used twice, and a lock_sensor that is written for a locker.
        ranged = {name: door for each in ranges for name, door in each.doors().items() if name not in doors}
        lockers = {name for name, board in boards.items() if driver_class(board.driver).latches}
        return {
            name: door.with_latch() if door.board in lockers and not door.lock_sensor else door
            for name, door in (doors | ranged).items()
        }

    def fire_input(self) -> Input | None:
        fire = self.gateway.fire_input
        return fire.wired(next(iter(self.boards))) if fire else None

    def witness(self, door: str) -> Sensor | None:
        """The sensor that rests on a closed circuit, which a cut wire cannot imitate."""
        inputs = self.doors[door].inputs()
        lock, contact = inputs.get(Sensor.LOCK), inputs.get(Sensor.CONTACT)
        for sensor, wired in ((Sensor.LOCK, lock), (Sensor.CONTACT, contact)):
            if wired:
                board = self.boards[wired.board]
                if driver_class(board.driver).cut_wire_level(board) == wired.true_level:
                    return sensor
        # Whatever a cut wire reads on their board, one of two that rest on opposite levels is closed.
        if lock and contact and lock.board == contact.board and lock.true_level != contact.true_level:
            return Sensor.CONTACT
        return None

    def pass_doors(self) -> tuple[str, ...]:
        """The doors at which a reader takes passes."""
        scanned = {door for reader in self.readers.values() if reader.passes for door in reader.doors}
        return tuple(door for door in self.doors if door in scanned)

    def wiring(self) -> Wiring:
        inputs = {
            f"doors.{name}.{sensor}": wired
            for name, door in self.doors.items()
            for sensor, wired in door.inputs().items()
        }
        if fire := self.fire_input():
            inputs["gateway.fire_input"] = fire
        return Wiring(
            self.boards, {name: (door.board, door.relay) for name, door in self.doors.items()}, inputs
        )


def load_config(path: Path) -> Config:
    """Check the file, but not the files that it names. Raises UserError, with a line for each mistake."""
    config = load_settings(path, Config)
    mistakes = (
        list(_range_mistakes(config))
        or list(_locker_mistakes(config))
        or list(wiring_mistakes(config.wiring()))
        or list(_door_mistakes(config))
    )
    if mistakes := _as_written(config, mistakes) + list(_other_mistakes(config)):
        raise UserError("\n".join(f"{path}: {mistake}" for mistake in mistakes))
    return config


def known_keys() -> frozenset[str]:
    """The name of every key, in any table and of any driver. This loads all drivers."""
    tables = [kind for kind in _all_types() if _is_table(kind)]
    return frozenset(field.alias or name for table in tables for name, field in table.model_fields.items())


def known_choices() -> frozenset[str]:
    """The drivers' names, and every word that some key offers as a choice. This loads all drivers."""
    values = [value for kind in _all_types() if get_origin(kind) is Literal for value in get_args(kind)]
    return frozenset(value for value in (*DRIVERS, *READERS, *values) if isinstance(value, str))


def _all_types() -> Iterator[Any]:
    waiting: list[Any] = [Config, *(driver_class(name).settings_model for name in DRIVERS)]
    waiting += [reader_class(name).settings_model for name in READERS]
    while waiting:
        yield (kind := waiting.pop())
        if _is_table(kind):
            waiting += [field.annotation for field in kind.model_fields.values()]
        else:
            waiting += get_args(kind)


def _is_table(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)


def _range_mistakes(config: Config) -> Iterator[str]:
    taken: set[str] = set()
    for name, each in config.door_ranges.items():
        doors = each.doors()
        if bad := [door for door in doors if not NAME.fullmatch(door)]:
            yield f'door_ranges.{name}.id: "{bad[0]}" must be {NAME_RULE}'
        elif used := [
            door for door in doors if door in taken or not isinstance(config.doors[door], RangedDoor)
        ]:
            yield (
                f'door_ranges.{name}.id: there is already a door "{used[0]}"; change id, or leave that relay '
                "out of relays"
            )
        taken.update(doors)


def _locker_mistakes(config: Config) -> Iterator[str]:
    for name, door in config.doors.items():
        board = config.boards.get(door.board)
        if board and driver_class(board.driver).latches and not isinstance(door.lock_sensor, Latch):
            yield f"doors.{name}.lock_sensor: a locker's latch is its lock sensor already; remove this key"


def _as_written(config: Config, mistakes: list[str]) -> list[str]:
    """Name the range in place of its doors, and report each of its keys once."""
    if not mistakes:
        return []
    ranges = {door: name for name, each in config.door_ranges.items() for door in each.doors()}
    found: dict[str, str] = {}
    for mistake in mistakes:
        place, _, text = mistake.partition(": ")
        if doors := [door for door in ranges if place.startswith(f"doors.{door}.")]:
            door = max(doors, key=len)
            key = place.removeprefix(f"doors.{door}.")
            place = f"door_ranges.{ranges[door]}.{'relays' if key == 'relay' else key}"
            found.setdefault(place, f"{place}: {text}")
        else:
            found[mistake] = mistake
    return list(found.values())


def _door_mistakes(config: Config) -> Iterator[str]:
    wiring = config.wiring()
    for name, door in config.doors.items():
        if door.pulse_s > door.longest_pulse_s:
            yield f"doors.{name}.pulse_s: longer than max_pulse_s ({door.longest_pulse_s:g}); change either"
        if door.forced_alarm and not door.door_contact:
            yield f"doors.{name}.forced_alarm: needs a door_contact; add one, or remove this key"
        timer = wiring.driver_class(door.board).timer
        for key, seconds in (("pulse_s", door.pulse_s), ("max_pulse_s", door.max_pulse_s)):
            if timer and seconds and not timer.can_time(seconds):
                yield (
                    f'doors.{name}.{key}: board "{door.board}" cannot time {seconds:g} s; it can time '
                    f"{timer.step_s:g} to {timer.max_s:g} s in steps of {timer.step_s:g} s"
                )


def _other_mistakes(config: Config) -> Iterator[str]:
    fire = config.gateway.fire_input
    if fire and not fire.board and len(config.boards) > 1:
        yield f"gateway.fire_input.board: missing; name one of: {', '.join(config.boards)}"
    yield from reader_mistakes(config.readers, config.wiring())
    yield from transport_mistakes(config.mqtt, config.https)
