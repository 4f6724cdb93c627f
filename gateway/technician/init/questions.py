"""Filling in what the flags of `init` and `add` left open: by asking, or else with defaults."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar, get_args

import typer

from gateway.common.broker import Broker, client_tls_context
from gateway.common.files import read_json
from gateway.edge.config.doors import relay_numbers
from gateway.edge.hardware.boards import DRIVERS, driver_class
from gateway.edge.hardware.readers import READERS, reader_class
from gateway.edge.hardware.readers.settings import ReaderSettings
from gateway.edge.hardware.wires import endpoint
from gateway.errors import UserError
from gateway.protocol.enrolment import NAME, NAME_RULE
from gateway.protocol.keys import key_set
from gateway.technician.init.ports import lasting_name, serial_ports
from gateway.technician.init.template import FIRST_READER, Table

T = TypeVar("T")
LOOPBACK = "127.0.0.1:8443"
_DIGITS = ("pin", "card", "none")
_CARDS = get_args(ReaderSettings.model_fields["card_format"].annotation)


class Questions:
    """Each method returns what it is given, if it is given anything."""

    def __init__(self, *, asking: bool, flags: str = "--link") -> None:
        """`flags` are those that make the questions unnecessary."""
        self._asking, self._flags = asking, flags

    def gateway_id(self, given: str | None) -> str:
        return self._ask("Gateway id, such as store-17", _name) if given is None else given.strip()

    def board(self, given: Table) -> Table:
        board = dict(given)
        if board["driver"] is None:
            self._say("The board, as `door-gateway scan` shows it:")
            board["driver"] = self._ask("Driver", _one_of(*DRIVERS), "waveshare")
        driver = board["driver"] = _flag("--driver", _one_of(*DRIVERS), str(board["driver"]))
        family = driver_class(driver)
        board["link"] = self._link(board["link"], pins=family.shared_pins)
        fields = family.settings_model.model_fields
        if board["unit"] is None and "unit" in fields:
            board["unit"] = self._ask("Unit", _number(family.units), str(fields["unit"].default))
        if board["baud"] is None and "baud" in fields and endpoint(str(board["link"])).kind == "serial":
            board["baud"] = self._ask("Baud", _number(range(300, 4_000_001)), str(fields["baud"].default))
        for key, field in fields.items():
            # A required key that is left out is reported with the other mistakes.
            if field.title and key not in board and (self._asking or not field.is_required()):
                choices = get_args(field.annotation)
                default = None if field.is_required() else field.default
                board[key] = self._ask(f"{field.title} ({', '.join(choices)})", _one_of(*choices), default)
        return {"driver": driver} | board

    def _link(self, given: object, *, pins: bool) -> str:
        if given is not None:
            return _flag("--link", str if pins else _link, str(given))
        if not pins:
            return self._ask("Link", _link, next(iter(serial_ports()), None))
        self._say("Pi 5: pinctrl-rp1\nPi 4: pinctrl-bcm2711\nolder: pinctrl-bcm2835")
        return self._ask("GPIO chip", str)

    def relays(self, doors: Sequence[str], relays: Sequence[int], board: Table) -> dict[str, int]:
        doors = [door.strip() for door in doors] or [self._ask("Door id", _name, "front")]
        if len(set(doors)) < len(doors):
            raise UserError("--door: one id is given twice")
        if not relays:
            family = driver_class(str(board["driver"]))
            if family.shared_pins and not self._asking:
                raise UserError("--relay: missing; give the BCM number of the relay's pin")
            relays = [
                self._ask(
                    f"Relay for {door}", _number(family.relay_numbers), None if family.shared_pins else str(n)
                )
                for n, door in enumerate(doors, 1)
            ]
        if len(relays) != len(doors):
            raise UserError("--relay: give one for each --door, or none")
        return dict(zip(doors, relays, strict=True))

    def door_range(self, given: str | None, board: Table, *, single_doors: bool) -> str | None:
        """The relays of a range of doors. A locker board needs one, unless its doors are named singly."""
        if given is not None:
            return _flag("--lockers", _relays, given)
        if single_doors or not driver_class(str(board["driver"])).latches:
            return None
        if not self._asking:
            raise UserError("--lockers: missing; give the locks' numbers, such as --lockers 1-24")
        return self._ask("Locks, such as 1-24", _relays)

    def broker(self, given: str | None, *, listening: bool) -> str | None:
        if given is not None:
            return _flag("--broker", _broker, given)
        if listening:
            return None
        self._say("Broker, as mqtts://broker.example.com:8883")
        return self._ask("URL (Enter for none)", _broker, "")

    def login(
        self, username: str | None, password: str | None, gateway_id: str
    ) -> tuple[str | None, str | None]:
        # The user comes first, as in every login. Otherwise people type the password where it is shown.
        name = self._ask("Broker user", str, gateway_id) if username is None else username
        if password is None and self._asking:
            password = self._prompt("Broker password (Enter for none)", "", hidden=True) or None
        no_login = username is None and password is None and name == gateway_id
        return None if no_login else name, password

    def ca_file(self, given: Path | None, broker: str) -> Path | None:
        if given or not Broker(broker).tls:
            return given
        return self._ask("Its CA file (Enter for a public CA)", _ca_file, "")

    def cloud_keys(self, given: Sequence[Path]) -> Sequence[Path]:
        if given:
            return given
        self._say("The file with the cloud's public keys.")
        return self._ask("File (Enter to make a key)", _key_files, "")

    def optional_reader(self, given: Table, doors: Sequence[str]) -> Table | None:
        link = given["link"]
        if link is None:
            self._say("A reader for passes, PINs or cards.")
            link = self._ask("Its device (Enter for none)", lambda text: text and _device(text), "")
        if not link and any(value is not None for value in given.values()):
            raise UserError("--reader: missing; give the reader's device, such as /dev/ttyACM0")
        return self.reader(FIRST_READER, {**given, "link": link}, doors) if link else None

    def reader(self, name: str, given: Table, doors: Sequence[str]) -> Table:
        link, driver, digits = given["link"], given["driver"], given["digits"]
        link = self._ask("Device", _device) if link is None else _flag("the reader", _device, str(link))
        if driver is None:
            driver = self._ask(f"Reader driver ({', '.join(READERS)})", _one_of(*READERS), "serial")
        driver = _flag("the reader's driver", _one_of(*READERS), str(driver))
        # A reader with a key of its own says itself whether digits are a PIN or a card.
        has_key = "key_file" in reader_class(driver).settings_model.model_fields
        if digits is None and not has_key:
            usual = "card" if given.get("card_format") or given.get("reverse_bytes") else "none"
            digits = self._ask("Digits are (pin, card, none)", _one_of(*_DIGITS), usual)
        digits = _flag("--digits", _one_of(*_DIGITS), str(digits or "none"))
        key_file = {"key_file": f"{name}.key"} if has_key and given.get("secure", True) else {}
        chosen = {"driver": driver, "link": link, "digits": None if digits == "none" else digits}
        if digits == "card" and not has_key and not given.get("card_format"):
            sent_as = self._ask(f"Cards come as ({', '.join(_CARDS)})", _one_of(*_CARDS), "decimal")
            chosen["card_format"] = None if sent_as == "decimal" else sent_as
        return {"driver": driver, "link": link, "doors": list(doors), **key_file, **given, **chosen}

    def remote_diagnosis(self) -> bool:
        self._say("May the cloud's key read reports and change\na door's timing from afar?")
        return self._ask("Remote diagnosis (y, n)", _one_of("y", "yes", "n", "no"), "n").startswith("y")

    def _say(self, text: str) -> None:
        if self._asking:
            typer.echo(text)

    def _ask(self, question: str, parse: Callable[[str], T], default: str | None = None) -> T:
        if not self._asking:
            return parse(default or "")
        while True:
            try:
                return parse(self._prompt(question, default).strip())
            except (ValueError, UserError) as error:
                typer.echo(f"  {error}")

    def _prompt(self, question: str, default: str | None, *, hidden: bool = False) -> str:
        try:
            return str(typer.prompt(question, default=default, show_default=bool(default), hide_input=hidden))
        except typer.Abort:
            typer.echo(f"\nNothing was written. To run without questions,\ngive {self._flags}.", err=True)
            raise typer.Exit(1) from None


def checked_link(text: str) -> str:
    return _flag("--link", _link, text)


def _flag(flag: str, parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text.strip())
    except ValueError as error:
        raise UserError(f"{flag}: {error}") from None


def _name(text: str) -> str:
    if not NAME.fullmatch(text):
        raise ValueError(f"must be {NAME_RULE}")
    return text


def _one_of(*words: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in words:
            raise ValueError(f"use one of: {', '.join(words)}")
        return text.lower()

    return parse


def _link(text: str) -> str:
    text = text.strip('"')  # as pasted from scan
    try:
        end = endpoint(text)
    except ValueError as error:
        raise ValueError(str(error).removeprefix("link: ")) from None
    if end.kind != "serial":
        return text
    if "/" not in text and not Path(text).is_symlink():
        raise ValueError("give a port's whole path, such as /dev/ttyUSB0, or an address as tcp://HOST:502")
    return lasting_name(text)


def _device(text: str) -> str:
    if "/" not in text or "://" in text:
        raise ValueError("give the device's whole path, such as /dev/ttyACM0")
    return lasting_name(text.strip('"'))


def _number(allowed: range) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) not in allowed:
            raise ValueError(f"must be a number from {allowed[0]} to {allowed[-1]}")
        return int(text)

    return parse


def _relays(text: str) -> str:
    relay_numbers(text)
    return text


def _broker(text: str) -> str | None:
    return Broker(text).url if text else None


def _ca_file(text: str) -> Path | None:
    if not text:
        return None
    client_tls_context(path := _path(text), None, None)
    return path


def _key_files(text: str) -> list[Path]:
    if not text:
        return []
    read_json(path := _path(text), key_set)
    return [path]


def _path(text: str) -> Path:
    """No shell has seen an answer, and under sudo ~ would be root's."""
    home = f"~{os.environ.get('SUDO_USER', '')}"
    return Path(os.path.expanduser(home + text[1:] if text.startswith("~/") else text))  # noqa: PTH111
