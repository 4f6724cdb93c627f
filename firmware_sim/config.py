"""The simulator's TOML file. Sensors are written as in the gateway's, so lines can be copied across."""

import contextlib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from firmware_sim.door import LockKind, Wire
from firmware_sim.readers import ReaderKind
from firmware_sim.readers.base import CardFormat
from firmware_sim.site import DEFAULT_TRAVEL_S, Site

MAX_BYTES = 1 << 20

Level = Literal["on", "off"]
Port = Annotated[int, Field(ge=0, le=65535)]


class ConfigError(Exception):
    """A mistake in the settings, worded for the person who made it."""


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Input(Table):
    input: int
    board: str | None = None
    active: Level

    def wire(self) -> Wire:
        return Wire(self.input, self.active, self.board)


class LockSensor(Input):
    active: Level = Field(alias="released_when")


class DoorContact(Input):
    active: Level = Field(alias="open_when")


class ExitButton(Input):
    active: Level = Field(alias="pressed_when")


class Switch(Input):
    active: Level = Field(alias="active_when")


class BusConfig(Table):
    baud: int = 9600
    wire_time: bool = False
    pty: str | None = None
    tcp: Port | None = None
    rtu_tcp: Port | None = None
    hang_up_s: float | None = None
    warm_up_s: float = 0.0


class BoardConfig(Table):
    """Only the keys that were written reach the board, which holds the defaults and checks the values."""

    bus: str
    kind: Literal["waveshare", "modbus", "lc", "eletechsup", "lcus", "numato", "locker8a"]
    unit: int | None = None
    relays: int | None = None
    inputs: int | None = None
    latency_s: float | None = None
    deaf_s: float | None = None
    reversed_bytes: bool | None = None
    partial_reads: str | None = None
    second_flash: str | None = None
    write_during_flash: str | None = None
    remembers_relays: bool | None = None
    coil_base: int | None = None
    input_base: int | None = None
    modes: dict[Annotated[int, Field(strict=False)], str] | None = None
    version: int | None = None
    model: str | None = None
    readback: str | None = None
    usb_powered: bool | None = None
    open_when: str | None = None
    unlock_reply_s: float | None = None
    events: bool | None = None


class DoorConfig(Table):
    board: str
    relay: int
    lock: LockKind = "strike"
    travel_s: float = DEFAULT_TRAVEL_S
    lock_sensor: LockSensor | None = None
    door_contact: DoorContact | None = None
    exit_button: ExitButton | None = None
    override: Switch | None = None
    exit_wired: bool = True


class ReaderConfig(Table):
    kind: ReaderKind = "serial"
    path: str | None = None
    suffix: str | None = None
    numeric_keypad: bool | None = None
    card_format: CardFormat | None = None
    reverse_bytes: bool | None = None
    address: int | None = None
    key: str | None = None


class SiteConfig(Table):
    seed: int = 0
    page_port: Port = 0
    fire_input: Switch | None = None
    buses: dict[str, BusConfig] = Field(min_length=1)
    boards: dict[str, BoardConfig] = Field(min_length=1)
    doors: dict[str, DoorConfig] = {}
    readers: dict[str, ReaderConfig] = {}


def load(path: Path) -> SiteConfig:
    """Read a file. Its paths are relative to it."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise ConfigError("the file is over 1 MiB")
        config = parse(tomllib.loads(text))
    except OSError as error:
        raise ConfigError(error.strerror) from None
    except UnicodeDecodeError:
        raise ConfigError("the file is not UTF-8; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"not valid TOML: {error}") from None
    for bus in config.buses.values():
        if bus.pty is not None:
            bus.pty = str(path.parent / Path(bus.pty).expanduser())
    for reader in config.readers.values():
        if reader.path is not None:
            reader.path = str(path.parent / Path(reader.path).expanduser())
    return config


def parse(tables: dict[str, Any]) -> SiteConfig:
    try:
        return SiteConfig.model_validate(tables)
    except ValidationError as error:
        words = {"extra_forbidden": "unknown key", "missing": "missing"}
        problems = (
            f"{'.'.join(map(str, problem['loc']))}: {words.get(problem['type'], problem['msg'])}"
            for problem in error.errors()
        )
        raise ConfigError("; ".join(problems)) from None


def build(config: SiteConfig) -> Site:
    site = Site(seed=config.seed)
    ptys = [Path(bus.pty).absolute() for bus in config.buses.values() if bus.pty is not None]
    for name, bus in config.buses.items():
        with _at(f"buses.{name}"):
            if bus.pty is not None and ptys.count(Path(bus.pty).absolute()) > 1:
                raise ValueError("another bus has the same pty")
            added = site.add_bus(name, bus.baud, bus.wire_time)
            added.set_network_quirks(hang_up_s=bus.hang_up_s, warm_up_s=bus.warm_up_s)
    for name, board in config.boards.items():
        with _at(f"boards.{name}"):
            if board.bus not in site.buses:
                raise ValueError(f"there is no bus {board.bus!r}")
            site.buses[board.bus].add_board(name, **board.model_dump(exclude={"bus"}, exclude_none=True))
    for name, door in config.doors.items():
        with _at(f"doors.{name}"):
            settings: dict[str, Any] = {
                key: value.wire() if isinstance(value, Input) else value for key, value in door
            }
            site.add_door(name, **settings)
    for name, reader in config.readers.items():
        with _at(f"readers.{name}"):
            if reader.path is not None:
                if Path(reader.path).absolute() in ptys:
                    raise ValueError("a bus or another reader has the same path")
                ptys.append(Path(reader.path).absolute())
            site.add_reader(name, **reader.model_dump(exclude={"path"}, exclude_none=True))
    if config.fire_input:
        with _at("fire_input"):
            site.add_fire_input(config.fire_input.wire())
    return site


@contextlib.contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ConfigError(f"{place}: {error}") from None
