"""Numato's classic USB relay modules: a text console with no timer. It counts from 0, the gateway from 1."""

import asyncio
import re
import string
from collections import defaultdict
from functools import partial

from gateway.edge.core.samples import Sample
from gateway.edge.hardware.board_settings import BoardSettings
from gateway.edge.hardware.boards.base import Recognised
from gateway.edge.hardware.boards.usb_board import UsbBoard
from gateway.edge.hardware.errors import Rejected
from gateway.edge.hardware.late_replies import LateReplies

_DIGITS = string.digits + string.ascii_uppercase


def find_result(command: str, heard: bytes) -> bytes | None:
    """What stands between this command's echo and the prompt: a level, or nothing."""
    found = re.search(re.escape(command.encode()) + rb"[\r\n]+(?:(on|off|1|0)[\r\n]+)?>", heard)
    return (found[1] or b"") if found else None


class Numato(UsbBoard):
    relay_numbers = range(1, 33)
    input_numbers = range(1, 33)

    def _set_up(self) -> None:
        self._late: defaultdict[str, LateReplies] = defaultdict(partial(LateReplies, self.settings.timeout_s))

    @classmethod
    def cut_wire_level(cls, settings: BoardSettings) -> bool | None:
        return None

    async def switch_on(self, relay: int, seconds: float) -> bool:
        return await self._write("relay on", relay)

    async def switch_off(self, relay: int) -> bool:
        return await self._write("relay off", relay)

    async def read_relays(self) -> Sample | None:
        return await self._read("relay read", self.relays)

    async def read_inputs(self) -> Sample | None:
        return await self._read("gpio read", self.inputs)

    async def recognise(self) -> Recognised | None:
        # The "?" ends stray bytes in the board's buffer, and spoils a half-typed command among them.
        reply = re.compile(rb"read 0\s+(on|off)\s*>")
        await self.link.ask(b"?\rrelay read 0\r", reply.search, self.settings.timeout_s)
        return Recognised("It answers Numato's text commands.")

    async def _write(self, verb: str, relay: int) -> bool:
        doubtful = self._late[verb].owed(asyncio.get_running_loop().time())
        await self._run(verb, relay)
        return not doubtful

    async def _read(self, verb: str, numbers: list[int]) -> Sample | None:
        now = asyncio.get_running_loop().time
        asked_at = now()
        levels = {}
        for number in numbers:
            if not (result := await self.link.read(partial(self._run, verb, number))):
                raise Rejected(f'the board has nothing for "{verb} {_DIGITS[number - 1]}"; is it that large?')
            levels[number] = result in (b"on", b"1")
        return self._late[verb].weigh(levels, asked_at, now())

    async def _run(self, verb: str, number: int) -> bytes:
        command = f"{verb} {_DIGITS[number - 1]}"
        return await self._late[verb].ask(self.link, f"{command}\r".encode(), partial(find_result, command))
