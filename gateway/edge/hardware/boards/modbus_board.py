"""What Modbus boards share: framing, and accepting only the reply to the request that was sent.

pymodbus computes the CRC. Its clients are not used: they take a reply to another
request, and cannot say whether a frame went out.
"""

import asyncio
import contextlib
import functools
import struct
from collections.abc import Callable, Mapping
from typing import ClassVar, NamedTuple

from pydantic import Field

from gateway.edge.core.samples import Sample
from gateway.edge.hardware.board_settings import SerialSettings
from gateway.edge.hardware.boards.base import Driver
from gateway.edge.hardware.errors import NoAnswer, Rejected
from gateway.edge.hardware.late_replies import LateReplies
from gateway.edge.hardware.wires import endpoint

READ_COILS, READ_INPUTS, READ_REGISTERS, WRITE_COIL, WRITE_REGISTER, WRITE_REGISTERS = 1, 2, 3, 5, 6, 16
COIL_ON, COIL_OFF = 0xFF00, 0x0000
_EXCEPTION = 0x80
# The only exceptions which say that the board did nothing.
_REJECTIONS = {1: "illegal function", 2: "illegal address", 3: "illegal value"}
# Each pulse length is a kind of request, so past this many the settled ones are forgotten.
_KINDS_KEPT = 32

_TCP_HEADER = struct.Struct(">HHHB")  # transaction, protocol, length, unit


def request(function: int, address: int, word: int) -> bytes:
    return struct.pack(">BHH", function, address, word)


@functools.lru_cache(maxsize=256)
def rtu_frame(pdu: bytes, unit: int) -> bytes:
    """Polls and their replies repeat. Modbus TCP has no checksum, so it does not load pymodbus."""
    from pymodbus.framer import FramerRTU

    frame = bytes((unit,)) + pdu
    return frame + FramerRTU.compute_CRC(frame).to_bytes(2)


class ModbusSettings(SerialSettings):
    unit: int = Field(default=1, ge=1, le=255)  # 0 would be a broadcast to every board


class OwnSettings(NamedTuple):
    """The registers in which a family keeps its unit id and its baud rate, as its maker documents them."""

    write: int  # the function that writes them
    unit_register: int  # read and written by broadcast
    baud_register: int
    baud_codes: Mapping[int, int]
    parity_codes: Mapping[str, int]  # added to the baud rate's code


class ModbusBoard(Driver):
    own_settings: ClassVar[OwnSettings | None] = None
    units = range(1, 256)
    protocol = "Modbus"
    settings_model: ClassVar[type[ModbusSettings]] = ModbusSettings
    settings: ModbusSettings

    def _set_up(self) -> None:
        self._unit = self.settings.unit
        self._numbered = self.link.numbered = endpoint(self.settings.link).kind == "tcp"
        self._transaction = 0
        self._kinds: dict[bytes, LateReplies] = {}

    def repeats_its_reads(self, now: float) -> bool:
        return not any(late.owed(now) for late in self._kinds.values())

    async def write(self, pdu: bytes) -> bool:
        """Send a write of any function. Its reply repeats the first five bytes."""
        doubtful = self._late(pdu[:5]).owed(asyncio.get_running_loop().time())
        await self._exchange(pdu, pdu[:5], 0)
        return not doubtful

    async def read_data(self, pdu: bytes, size: int) -> bytes:
        """The data in the reply, which may be a late one."""
        return await self.link.read(lambda: self._exchange(pdu, bytes((pdu[0], size)), size))

    async def read_levels(
        self, pdu: bytes, size: int, levels: Callable[[bytes], dict[int, bool]]
    ) -> Sample | None:
        loop = asyncio.get_running_loop()
        asked_at = loop.time()
        data = await self.read_data(pdu, size)
        exchange = self.link.answered[-1]
        asked_at = min(asked_at, exchange.sent_at)
        # Bytes after the reply may not come again, and a repeat would wait for them.
        exchange.repeatable = not exchange.reply.partition(self._frame(bytes((pdu[0], size)) + data))[2]
        if self._numbered:  # A reply names its request, so it cannot be a late one.
            return Sample(levels(data), asked_at, loop.time())
        return self._late(bytes((pdu[0], size))).weigh(levels(data), asked_at, loop.time())

    async def read_registers(self, address: int, count: int) -> tuple[int, ...]:
        """For settings, where a late reply would do no harm."""
        return struct.unpack(
            f">{count}H", await self.read_data(request(READ_REGISTERS, address, count), 2 * count)
        )

    async def has_coils(self, address: int, count: int) -> bool:
        """For recognising a board: False for silence. Raises Rejected."""
        with contextlib.suppress(NoAnswer):
            await self.read_data(request(READ_COILS, address, count), (count + 7) // 8)
            return True
        return False

    def _late(self, start: bytes) -> LateReplies:
        """Requests are of one kind if their replies start alike."""
        if start not in self._kinds:
            if len(self._kinds) >= _KINDS_KEPT:
                now = asyncio.get_running_loop().time()
                self._kinds = {kind: late for kind, late in self._kinds.items() if late.owed(now)}
            self._kinds[start] = LateReplies(self.settings.timeout_s)
        return self._kinds[start]

    async def _exchange(self, pdu: bytes, start: bytes, size: int) -> bytes:
        """Returns the `size` bytes that follow `start` in the reply."""
        self._transaction = self.link.next_number()
        frame = self._frame(pdu)
        # The reply to a single write is a copy of it, so only other requests show whether the adapter echoes.
        copied = pdu == start
        may_echo = not self._numbered and (self.link.echoes or not copied)
        now = asyncio.get_running_loop().time()
        refusal = None

        def find_reply(heard: bytes) -> bytes | None:
            nonlocal refusal
            if may_echo:
                heard = heard.replace(frame, b"", 1)
            if (data := self._find(heard, start, size)) is not None:
                return data
            if (code := self._find(heard, bytes((pdu[0] | _EXCEPTION,)), 1)) is None:
                return None
            if code[0] not in _REJECTIONS:
                raise NoAnswer(f"Modbus exception {code[0]} from the board or its converter")
            refusal = f"the board refuses function {pdu[0]} at {pdu[1] << 8 | pdu[2]}: {_REJECTIONS[code[0]]}"
            if any(late.owed(now) for kind, late in self._kinds.items() if kind[0] == pdu[0]):
                return None  # It may be meant for an earlier request.
            raise Rejected(refusal)

        if self._numbered:
            return await self.link.ask(frame, find_reply, self.settings.timeout_s)
        try:
            return await self._late(start).ask(self.link, frame, find_reply)
        except NoAnswer:
            if refusal:
                raise NoAnswer(refusal) from None
            raise
        finally:
            if not copied and self.link.heard:
                self.link.echoes = frame in self.link.heard

    def _frame(self, pdu: bytes) -> bytes:
        if self._numbered:
            return _TCP_HEADER.pack(self._transaction, 0, len(pdu) + 1, self._unit) + pdu
        return rtu_frame(pdu, self._unit)

    def _find(self, heard: bytes, start: bytes, size: int) -> bytes | None:
        """Look past noise, echoes and other replies for a whole frame with this start and size."""
        template = self._frame(start + bytes(size))
        head = template[: len(template) - size - (0 if self._numbered else 2)]
        at = heard.find(head)
        while at >= 0:
            data = heard[at + len(head) : at + len(head) + size]
            if len(data) == size and heard.startswith(self._frame(start + data), at):
                return data
            at = heard.find(head, at + 1)
        return None
