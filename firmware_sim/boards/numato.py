"""Numato's classic USB relay modules: a text console that counts from 0.

Relay 1 and input 1 here are `relay ... 0` and `gpio read 0` on the wire.
"""

import string
from typing import Any

from firmware_sim.board import Board

NUMBERS = {digit: index + 1 for index, digit in enumerate(string.digits + string.ascii_uppercase)}
NEWLINE = b"\n\r"
MAX_LINE = 256


class NumatoBoard(Board):
    kind = "numato"

    def __init__(self, *args: Any, usb_powered: bool = True, **options: Any) -> None:
        super().__init__(*args, **options)
        self.usb_powered = usb_powered

    def listens(self, baud: int | None) -> bool:
        return super().listens(None)  # USB CDC has no baud rate.

    def split(self, data: bytes) -> tuple[list[bytes], bytes]:
        *lines, rest = data.replace(b"\n", b"").split(b"\r")
        return lines, rest[-MAX_LINE:]

    def is_write(self, request: bytes) -> bool:
        return request.startswith((b"relay on", b"relay off", b"relay writeall"))

    def answer(self, request: bytes) -> bytes:
        result = self._run(request.decode("ascii", "replace").split())
        return request + NEWLINE + (result.encode() + NEWLINE if result else b"") + b">"

    def _run(self, words: list[str]) -> str | None:
        match words:
            case ["relay", "on" | "off" as state, digit] if NUMBERS.get(digit) in self._relays:
                self._write(NUMBERS[digit], "on" if state == "on" else "off")
            case ["relay", "read", digit] if NUMBERS.get(digit) in self._relays:
                return "on" if self._relays[NUMBERS[digit]].readback else "off"
            case ["relay", "readall"]:
                bits = sum(relay.readback << number - 1 for number, relay in self._relays.items())
                return f"{bits:0{(len(self._relays) + 7) // 8 * 2}X}"
            case ["relay", "writeall", digits] if set(digits) <= set("0123456789abcdef"):
                for number in self._relays:
                    self._write(number, "on" if int(digits, 16) >> number - 1 & 1 else "off")
            case ["gpio", "read", digit] if NUMBERS.get(digit) in self._inputs:
                return "1" if self._inputs[NUMBERS[digit]] else "0"
            case ["ver"]:
                return "00000008"
        return None
