"""The tables and keys of the gateway's configuration file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from gateway.core.samples import Sensor
from gateway.drivers.settings import BoardSettings
from gateway.errors import UserError
from gateway.protocol.enrolment import NAME, NAME_RULE
from gateway.protocol.names import MIN_PULSE_S, TOPIC_PREFIX
from gateway.settings import Address, FilePath, Listen, Section, load_settings
from gateway.wiring import Input, Wiring, wiring_mistakes

_DEFAULT_MAX_PULSE_S = 30.0


def _name(value: str) -> str:
    if not NAME.fullmatch(value):
        raise ValueError(f"must be {NAME_RULE}")
    return value


Name = Annotated[str, AfterValidator(_name)]
Level = Literal["on", "off"]


def _polarity(key: str, state: str) -> Any:
    advice = f'polarity has no default: add {key} = "on" or "off", whichever the input reads while {state}'
    return Field(alias=key, description=advice)


class InputSettings(Section):
    input: int = Field(description="give the input's number, as printed on the board")
    board: str | None = None
    true_when: Level


class LockSensor(InputSettings):
    true_when: Level = _polarity("released_when", "the lock is released")


class DoorContact(InputSettings):
    true_when: Level = _polarity("open_when", "the door is open")


class ExitButton(InputSettings):
    true_when: Level = _polarity("pressed_when", "the button is pressed")
    releases: bool = False


class Switch(InputSettings):
    true_when: Level = _polarity("active_when", "it is active")


class DoorSettings(Section):
    board: str = Field(description="name the [boards.NAME] table that has this door's relay")
    relay: int = Field(description="give the relay's number, as printed on the board")
    pulse_s: float = Field(default=3, ge=MIN_PULSE_S, le=3600)
    max_pulse_s: float | None = Field(default=None, ge=MIN_PULSE_S, le=3600)
    held_open_s: float = Field(default=30, gt=0)
    max_opens_per_minute: int = Field(default=60, ge=1, le=10**9)
    lock_travel_s: float = Field(default=0.5, ge=0, le=30)
    relock_s: float | None = Field(default=None, gt=0)
    forced_alarm: bool | None = None
    lock_sensor: LockSensor | None = None
    door_contact: DoorContact | None = None
    exit_button: ExitButton | None = None
    override: Switch | None = None

    @property
    def longest_pulse_s(self) -> float:
        return self.max_pulse_s or max(_DEFAULT_MAX_PULSE_S, self.pulse_s)

    def inputs(self) -> dict[Sensor, Input]:
        wired: dict[Sensor, InputSettings | None] = {sensor: getattr(self, sensor) for sensor in Sensor}
        return {sensor: _input(each, self.board) for sensor, each in wired.items() if each}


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
    fire_input: Switch | None = None
    retention_days: float = Field(default=90, gt=0)


class MqttSettings(Section):
    url: str = Field(description='give the broker, such as url = "mqtts://broker.example.com:8883"')
    version: Annotated[Literal["5", "3.1.1"], BeforeValidator(str)] = "5"
    prefix: str = TOPIC_PREFIX
    username: str | None = None
    password_file: FilePath | None = None
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    keepalive_s: int = Field(default=15, ge=1, le=3600)


class HttpsSettings(Section):
    listen: Listen = Field(description='give an address and a port, such as listen = "0.0.0.0:8443"')
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    client_ca_file: FilePath | None = None


class MetricsSettings(Section):
    listen: Listen = Address("127.0.0.1", 9464)


class Config(Section):
    gateway: GatewaySettings = Field(description="add a [gateway] table")
    mqtt: MqttSettings | None = None
    https: HttpsSettings | None = None
    metrics: MetricsSettings | None = None
    boards: dict[Name, BoardSettings] = Field(min_length=1, description="add a table such as [boards.main]")
    doors: dict[Name, DoorSettings] = Field(min_length=1, description="add a table such as [doors.front]")

    @field_validator("boards")
    @classmethod
    def _ports_beside_the_file(
        cls, boards: dict[str, BoardSettings], info: ValidationInfo
    ) -> dict[str, BoardSettings]:
        folder = (info.context or {}).get("folder", ".")
        return {name: board.placed_in(folder) for name, board in boards.items()}

    def fire_input(self) -> Input | None:
        fire = self.gateway.fire_input
        return _input(fire, next(iter(self.boards))) if fire else None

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
    mistakes = list(wiring_mistakes(config.wiring())) or list(_door_mistakes(config))
    if mistakes := mistakes + list(_other_mistakes(config)):
        raise UserError("\n".join(f"{path}: {mistake}" for mistake in mistakes))
    return config


def _input(settings: InputSettings, default_board: str) -> Input:
    return Input(settings.board or default_board, settings.input, settings.true_when == "on")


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
    if https := config.https:
        if not https.cert_file and not https.listen.loopback:
            yield (
                'https.listen: without a certificate it must be loopback; use "127.0.0.1:PORT", '
                "or add cert_file and key_file"
            )
        if not https.cert_file and (https.key_file or https.client_ca_file):
            yield "https.cert_file: missing; key_file and client_ca_file need the server's certificate"
    if mqtt := config.mqtt:
        if mqtt.password_file and not mqtt.username:
            yield "mqtt.username: missing; a password_file needs a username"
        if mqtt.key_file and not mqtt.cert_file:
            yield "mqtt.cert_file: missing; a key_file needs its certificate"
