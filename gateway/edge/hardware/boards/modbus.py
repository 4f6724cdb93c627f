"""Any Modbus board whose relays are coils. It has no timer, so the gateway ends each pulse."""

import contextlib
import functools
import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from pydantic import Field

from gateway.edge.core.samples import Sample
from gateway.edge.hardware.board_settings import BoardSettings
from gateway.edge.hardware.boards.base import Channel, Read, Recognised
from gateway.edge.hardware.boards.modbus_board import (
    COIL_OFF,
    COIL_ON,
    READ_COILS,
    READ_INPUTS,
    WRITE_COIL,
    ModbusBoard,
    ModbusSettings,
    request,
)
from gateway.edge.hardware.errors import NoAnswer, Rejected

_COUNT_KEYS = {Channel.RELAYS: "coil_count", Channel.INPUTS: "input_count"}
_BOARD_SIZES = (8, 16, 32, 4, 2)
# Bad wiring loses replies by chance. A board that ignores a read does so every time.
_IGNORED_IN_A_ROW = 2


class _Block(NamedTuple):
    """One read."""

    skipped: int  # how many coils or inputs come before it
    size: int
    numbers: tuple[int, ...]

    def levels(self, data: bytes) -> dict[int, bool]:
        packed = int.from_bytes(data, "little")
        return {number: bool(packed >> (number - 1 - self.skipped) & 1) for number in self.numbers}


@functools.lru_cache(maxsize=256)
def _blocks(numbers: tuple[int, ...], count: int | None) -> list[_Block]:
    if count:
        return [_Block(0, count, tuple(number for number in numbers if number <= count))]
    # Boards disagree on the order of a reply's bytes, so each read fits in one. Sizes differ too, so a read
    # goes no further than needed.
    groups = [(byte, tuple(group)) for byte, group in itertools.groupby(numbers, lambda n: (n - 1) // 8)]
    return [_Block(8 * byte, group[-1] - 8 * byte, group) for byte, group in groups]


@dataclass
class _OffsetReads:
    """What is known of a board's answer to reads that start above its first address."""

    work: bool | None = None
    missed: int = 0  # unanswered ones in a row
    compare_after: int = 1  # so many misses lead to a comparison with a read from the first address
    ignored: int = 0  # comparisons in a row in which only the read from the first address was answered


class CoilBoard(ModbusBoard):
    relay_numbers = range(1, 257)
    input_numbers = range(1, 257)

    def _set_up(self) -> None:
        super()._set_up()
        # By function: the blocks that were read before a doubtful reply interrupted the reading.
        self._unfinished: dict[int, dict[_Block, Sample]] = {}
        self._offset_reads: defaultdict[int, _OffsetReads] = defaultdict(_OffsetReads)

    @property
    def bases(self) -> tuple[int, int]:
        """The addresses of relay 1 and of input 1."""
        return 0, 0

    @property
    def counts(self) -> tuple[int | None, int | None]:
        """How many coils and how many inputs to read, for a board that takes only one number."""
        return None, None

    def repeats_its_reads(self, now: float) -> bool:
        return not self._unfinished and super().repeats_its_reads(now)

    async def switch_on(self, relay: int, seconds: float) -> bool:
        return await self.write(request(WRITE_COIL, self.bases[0] + relay - 1, COIL_ON))

    async def switch_off(self, relay: int) -> bool:
        return await self.write(request(WRITE_COIL, self.bases[0] + relay - 1, COIL_OFF))

    async def read_relays(self) -> Sample | None:
        return await self._read(READ_COILS, self.bases[0], _blocks(tuple(self.relays), self.counts[0]))

    async def read_inputs(self) -> Sample | None:
        return await self._read(READ_INPUTS, self.bases[1], _blocks(tuple(self.inputs), self.counts[1]))

    def shorter_read(self, inputs: Collection[int], now: float) -> Read | None:
        blocks = _blocks(tuple(self.inputs), self.counts[1])
        if len(blocks) > 1 and self._offset_reads[READ_INPUTS].work and self.repeats_its_reads(now):
            needed = [block for block in blocks if not set(block.numbers).isdisjoint(inputs)]
            if len(needed) < len(blocks):
                return functools.partial(self._read_blocks, READ_INPUTS, self.bases[1], needed)
        return None

    async def probe(self) -> None:
        # Eight is the only count in LC's manuals. A smaller board refuses it, which is an answer too.
        count = self.counts[0] or 8
        await self.read_data(request(READ_COILS, self.bases[0], count), (count + 7) // 8)

    async def _read(self, function: int, base: int, blocks: list[_Block]) -> Sample | None:
        """Read the blocks, or all in one request if the board takes reads only from its first address.

        A call waits for at most one timeout, since other boards may be waiting for the link.
        """
        offsets = self._offset_reads[function]
        if not blocks or not blocks[-1].skipped or offsets.work:
            return await self._read_blocks(function, base, blocks)
        numbers = tuple(number for block in blocks for number in block.numbers)
        whole = [_Block(0, numbers[-1], numbers)]
        if offsets.work is False:
            return await self._read_blocks(function, base, whole)
        comparing = offsets.missed >= offsets.compare_after
        if comparing:
            try:
                await self.read_data(request(function, base, numbers[-1]), (numbers[-1] + 7) // 8)
            except (NoAnswer, Rejected):
                # A slow board is heard only if it gets the same request twice in a row.
                self._offset_reads[function] = _OffsetReads(compare_after=2)
                raise
        try:
            sample = await self._read_blocks(function, base, blocks[-1:] if comparing else blocks)
        except Rejected:
            sample = await self._read_blocks(function, base, whole)
            offsets.work = False
            return sample
        except NoAnswer:
            offsets.missed += 1
            if not comparing:
                raise
            offsets.ignored += 1
            if offsets.ignored >= _IGNORED_IN_A_ROW:
                offsets.work = False
            return None
        self._offset_reads[function] = _OffsetReads(work=True if sample else None)
        return None if comparing else sample

    async def _read_blocks(self, function: int, base: int, blocks: list[_Block]) -> Sample | None:
        earlier = self._unfinished.pop(function, {})
        done: dict[_Block, Sample] = {}
        for block in blocks:
            pdu = request(function, base + block.skipped, block.size)
            sample = earlier.get(block) or await self.read_levels(pdu, (block.size + 7) // 8, block.levels)
            if sample is None:
                # The blocks' replies look alike. Unless the same block is asked again next, a board that is
                # one reply behind would give each block the levels of another.
                self._unfinished[function] = done
                return None
            done[block] = sample
        samples = list(done.values())
        if len(samples) < 2:
            return samples[0] if samples else None
        levels = {number: on for sample in samples for number, on in sample.levels.items()}
        return Sample(levels, samples[0].asked_at, samples[-1].at)


class CountSettings(ModbusSettings):
    coil_count: int | None = Field(default=None, ge=1, le=256)
    input_count: int | None = Field(default=None, ge=1, le=256)


class SizedCoilBoard(CoilBoard):
    """For families whose boards come in many sizes, of which some must be read whole."""

    settings_model: ClassVar[type[CountSettings]] = CountSettings
    settings: CountSettings

    @classmethod
    def check_numbers(cls, settings: BoardSettings, relays: Collection[int], inputs: Collection[int]) -> None:
        for key, kind, numbers in (("coil_count", "relay", relays), ("input_count", "input", inputs)):
            if (count := getattr(settings, key)) and max(numbers, default=0) > count:
                raise ValueError(
                    f"{key}: leaves out {kind} {max(numbers)}; give the number that the board has"
                )

    @property
    def counts(self) -> tuple[int | None, int | None]:
        return self.settings.coil_count, self.settings.input_count

    def other_reads(self, channel: Channel) -> Sequence[Mapping[str, int]]:
        highest = max(getattr(self, channel), default=1)
        return [{_COUNT_KEYS[channel]: size} for size in _BOARD_SIZES if size >= highest]


class PlainModbusSettings(CountSettings):
    coil_base: int = Field(default=0, ge=0, le=65000)
    input_base: int = Field(default=0, ge=0, le=65000)


class PlainModbus(SizedCoilBoard):
    generic = True
    settings_model = PlainModbusSettings
    settings: PlainModbusSettings

    @property
    def bases(self) -> tuple[int, int]:
        return self.settings.coil_base, self.settings.input_base

    async def recognise(self) -> Recognised | None:
        refused = False
        for address, count in ((0, 8), (0, 1), (1, 1), *((0, size) for size in _BOARD_SIZES[1:])):
            try:
                if not await self.has_coils(address, count):
                    continue
            except Rejected:
                refused = True
                continue
            if address:
                return Recognised("Its coils start at 1. Check input_base in its manual.", {"coil_base": 1})
            return Recognised("It has standard coils, and no pulse timer that is known here.")
        if not refused:
            with contextlib.suppress(Rejected):
                await self.read_registers(1, 1)
        return Recognised(
            "A Modbus device with no coil at 0 or 1. If it is a relay board, take coil_base and input_base "
            "from its manual."
        )
