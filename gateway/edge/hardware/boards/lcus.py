"""LCUS-1/2/4/8, the CH340 USB relay. It has no timer, and what it can report depends on its firmware."""

import asyncio
import contextlib
import re
from functools import partial
from typing import Literal

from pydantic import Field

from gateway.edge.core.samples import Sample
from gateway.edge.hardware.board_settings import SerialSettings
from gateway.edge.hardware.boards.base import Recognised
from gateway.edge.hardware.boards.usb_board import UsbBoard
from gateway.edge.hardware.errors import NoAnswer
from gateway.edge.hardware.late_replies import LateReplies

_OFF, _ON, _OFF_AND_REPORT, _ON_AND_REPORT, _REPORT = 0, 1, 2, 3, 5
_REPORT_ALL = b"\xff"
_SIZES = (1, 2, 4, 8)
# The silence that ends a frame, in either direction. USB hands bytes over in bursts.
_QUIET_S = 0.025


def frame(relay: int, operation: int) -> bytes:
    return bytes((0xA0, relay, operation, (0xA0 + relay + operation) & 0xFF))


def find_state(relay: int, heard: bytes) -> bool | None:
    """Feedback firmware: the last state frame of this relay."""
    off_at, on_at = heard.rfind(frame(relay, _OFF)), heard.rfind(frame(relay, _ON))
    return None if on_at == off_at else on_at > off_at


def find_lines(count: int, heard: bytes) -> list[bool] | None:
    """Text firmware: whole lines in order from CH1, so that the end of another reply cannot stand in."""
    lines = b"".join(rb" *CH *%d *: *(ON|OFF) *[\r\n]+" % relay for relay in range(1, count + 1))
    found = re.search(lines.removeprefix(b" *"), heard)
    return [state == b"ON" for state in found.groups()] if found else None


def parse_bytes(heard: bytes) -> list[bool] | None:
    """Binary firmware: nothing marks where its reply starts, so all that was heard must be the reply."""
    return [bool(byte) for byte in heard] if len(heard) in _SIZES and max(heard) <= 1 else None


class LcusSettings(SerialSettings):
    readback: Literal["none", "text", "binary", "feedback"] = Field(default="none", title="Readback")


class Lcus(UsbBoard):
    relay_numbers = range(1, 9)
    settings_model = LcusSettings
    settings: LcusSettings

    def _set_up(self) -> None:
        # One count for reads and writes, whose replies look the same.
        self._late = LateReplies(self.settings.timeout_s)
        self._size: int | None = None
        self.reads_relays = self.settings.readback != "none"

    async def switch_on(self, relay: int, seconds: float) -> bool:
        return await self._switch(relay, _ON, _ON_AND_REPORT)

    async def switch_off(self, relay: int) -> bool:
        return await self._switch(relay, _OFF, _OFF_AND_REPORT)

    async def read_relays(self) -> Sample | None:
        now = asyncio.get_running_loop().time
        asked_at = now()
        if self.settings.readback == "none":
            return None
        if self.settings.readback == "feedback":
            levels = {
                relay: await self.link.read(partial(self._ask_one, relay, _REPORT)) for relay in self.relays
            }
        else:
            states = await self.link.read(
                self._read_text if self.settings.readback == "text" else self._read_binary
            )
            levels = {relay: states[relay - 1] for relay in self.relays}
        return self._late.weigh(levels, asked_at, now())

    async def recognise(self) -> Recognised | None:
        # Not the query of feedback firmware: it is shaped like a switching frame, and a clone may obey it.
        if await self._replies(_REPORT_ALL, rb"CH\s*1\s*:\s*O(N|FF)"):
            readback = "text"
        elif re.fullmatch(binary := rb"\A[\0\1]{1,8}\Z", first := self.link.heard):
            # A bus with no bias resistors also yields stray zeros, but after any byte.
            await self._replies(_REPORT_ALL, re.escape(first))
            if self.link.heard != first or await self._replies(b"?", binary):
                return None
            readback = "binary"
        else:
            return None
        return Recognised("It reports its relays as an LCUS does.", {"readback": readback})

    async def _replies(self, query: bytes, pattern: bytes) -> bool:
        with contextlib.suppress(NoAnswer):
            await self.link.read(
                lambda: self.link.ask(query, re.compile(pattern).search, self.settings.timeout_s)
            )
            return True
        return False

    async def _switch(self, relay: int, silently: int, with_report: int) -> bool:
        if self.settings.readback == "feedback":
            doubtful = self._late.owed(asyncio.get_running_loop().time())
            await self._ask_one(relay, with_report)
            return not doubtful
        self.link.send(frame(relay, silently))
        # Keep the link until the frame is out: the next would run into it, and closing would discard it.
        await asyncio.sleep(_QUIET_S)
        return False

    async def _ask_one(self, relay: int, operation: int) -> bool:
        return await self._late.ask(self.link, frame(relay, operation), partial(find_state, relay))

    async def _read_text(self) -> list[bool]:
        states = await self._late.ask(self.link, _REPORT_ALL, partial(find_lines, self.relays[-1]))
        await self._hear_out()
        return states

    async def _read_binary(self) -> list[bool]:
        now = asyncio.get_running_loop().time
        # The size is learnt anew after any failure, by listening for the whole timeout.
        size, self._size = self._size, None
        deadline = now() + self.settings.timeout_s
        least = size or self.relays[-1]
        await self._late.ask(
            self.link, _REPORT_ALL, lambda heard: len(heard.removeprefix(_REPORT_ALL)) >= least or None
        )
        await (self._hear_out() if size else asyncio.sleep(deadline - now()))
        states = parse_bytes(self.link.heard.removeprefix(_REPORT_ALL))
        if states is None or len(states) < least or size not in (None, len(states)):
            self._late.missed(now())
            raise NoAnswer('a garbled answer; is readback = "binary" right for this board?')
        self._size = len(states)
        return states

    async def _hear_out(self) -> None:
        """Let the board finish: it reports every relay that it has."""
        for _ in range(max(1, int(self.settings.timeout_s / _QUIET_S))):
            heard = self.link.heard
            await asyncio.sleep(_QUIET_S)
            if self.link.heard == heard:
                return
