"""The demo's keys, ports and configuration files. Whatever is already there is kept."""

import json
import secrets
from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from gateway.common.files import read_json
from gateway.common.listening import listen_on
from gateway.common.settings import Address
from gateway.errors import UserError
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action

HOST = "127.0.0.1"
GATEWAY = "demo-store"
DOOR = "front"
READER = "entrance"
READER_LINK = "reader.tty"
_OURS = (
    "gateway.toml",
    "assistant.toml",
    "gateway.jwk",
    "cloud.jwk",
    "cloud.jwks",
    "enrolment.json",
    "state",
)

GATEWAY_TOML = """\
# Written by `door-gateway demo` at each start.
[gateway]
id = "{gateway}"
state_dir = "state"
signing_key = "gateway.jwk"
trusted_keys = "{trusted_keys}"
clock = "trusted"
fire_input = {{ board = "main", input = 8, active_when = "off" }}

[mqtt]
url = "mqtt://127.0.0.1:{ports.broker}"
version = "3.1.1"

[boards.main]
driver = "waveshare"
link = "{link}"
unit = 1
{more}
[doors.front]
board = "main"
relay = 1
pulse_s = {pulse_s}
lock_sensor = {{ input = 1, released_when = "on" }}
door_contact = {{ input = 2, open_when = "off" }}
exit_button = {{ input = 3, pressed_when = "on" }}
override = {{ input = 4, active_when = "on" }}
held_open_s = 10
"""
_ENTRANCE_TOML = """
[https]
listen = "127.0.0.1:{ports.gateway}"

[readers.entrance]
driver = "serial"
link = {link}
doors = ["front"]
digits = "pin"
"""
_ASSISTANT_TOML = """\
# Written by `door-gateway demo` at each start.
[assistant]
token_secret_file = "token.secret"
max_messages_per_minute = 6000
support = "+1 202 555 0100"  # a number that is kept for fiction

[gateways]
url = "mqtt://127.0.0.1:{ports.broker}"
version = "3.1.1"
signing_key = "service.jwk"
enrolments = ["enrolment.json"]
"""


@dataclass(frozen=True)
class Ports:
    broker: int
    board: int
    gateway: int
    page: int


def prepare(folder: Path, pulse_s: float) -> Ports:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        ports = _ports(folder)
        cloud, gateway = key_at(folder / "cloud.jwk").public(), key_at(folder / "gateway.jwk").public()
        service = key_at(folder / "service.jwk", set(Action) - {Action.SET_KEYS}).public()
        write_json(folder / "cloud.jwks", {"keys": [cloud.to_jwk(), service.to_jwk()]})
        enrolment = Enrolment(gateway=GATEWAY, doors=(DOOR,), keys={gateway.kid: gateway}, pass_doors=(DOOR,))
        write_json(folder / "enrolment.json", enrolment.to_dict())
        if not (folder / "token.secret").exists():
            _write(folder / "token.secret", secrets.token_hex(32))
        reader = json.dumps(str(folder.absolute() / READER_LINK), ensure_ascii=False)
        text = GATEWAY_TOML.format(
            gateway=GATEWAY,
            trusted_keys="cloud.jwks",
            ports=ports,
            link=f"tcp://{HOST}:{ports.board}",
            pulse_s=pulse_s,
            more=_ENTRANCE_TOML.format(ports=ports, link=reader),
        )
        _write(folder / "gateway.toml", text)
        _write(folder / "assistant.toml", _ASSISTANT_TOML.format(ports=ports))
        (folder / "demo.json").unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"{folder}: cannot hold the demo's files ({error.strerror})") from None
    return ports


def write_json(path: Path, value: Any) -> None:
    _write(path, json.dumps(value, indent=2) + "\n")


def _write(path: Path, text: str) -> None:
    """Private, and whole at once for whoever is waiting for it."""
    draft = path.with_name(path.name + ".new")
    draft.touch(mode=0o600)
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def key_at(path: Path, actions: Iterable[Action] = Action, kid: str | None = None) -> PrivateKey:
    """A key that is there stays, and gets these actions, also if a release with fewer made it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    made = PrivateKey.generate(kid or f"demo-{path.stem}").to_jwk()
    write_json(path, (read_json(path, dict) if path.exists() else made) | {"actions": sorted(actions)})
    return read_json(path, PrivateKey.from_jwk)


def _ports(folder: Path) -> Ports:
    path = folder / "ports.json"
    if path.exists():
        ports = read_json(path, TypeAdapter(Ports).validate_python)
        if not all(map(_is_free, astuple(ports))):
            raise UserError(
                f"{path}: a port is in use or not valid; stop the demo that runs there, or change the numbers"
            )
        return ports
    if found := [name for name in _OURS if (folder / name).exists()]:
        raise UserError(f"{folder / found[0]} is not the demo's; give --dir a folder of its own")
    # The system gives higher ports to outgoing connections, which could take a stopped broker's.
    ports = Ports(*islice(filter(_is_free, secrets.SystemRandom().sample(range(20_000, 32_768), 100)), 4))
    write_json(path, asdict(ports))
    return ports


def _is_free(port: int) -> bool:
    try:
        listen_on(Address(HOST, port)).close()
    except (OSError, OverflowError):
        return False
    return True
