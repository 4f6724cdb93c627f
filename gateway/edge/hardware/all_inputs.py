"""Reading every input of a board, configured or not, for `watch`. Nothing is written."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence

from gateway.edge.hardware.boards.base import Driver
from gateway.edge.hardware.errors import BoardError, Rejected
from gateway.edge.hardware.turns import Priority

# No board says how many inputs it has, so these counts are tried.
_USUAL, _MORE, _FEWER = 8, (16, 32), (6, 4, 2, 1)
# Each unanswered read keeps the other boards on its link waiting.
_REST_S = 5.0


async def read_numbers(driver: Driver, numbers: Sequence[int]) -> Mapping[int, bool]:
    """Empty if the reply may be a late one. The board's own driver must read, as only it can tell."""
    async with driver.link.turn(Priority.POLL):
        configured, driver.inputs = driver.inputs, list(numbers)
        try:
            sample = await driver.read_inputs()
        finally:
            driver.inputs = configured
    return sample.levels if sample else {}


class AllInputs:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        # A GPIO pin may serve other hardware, and a locker board has only latches.
        has_spares = driver.input_numbers and not (driver.shared_pins or driver.latches)
        self._count = None if has_spares else 0
        self._levels: Mapping[int, bool] = {}
        self._rest_until = 0.0

    async def read(self) -> dict[str, bool]:
        """By input number. Empty while the board cannot be read."""
        now = asyncio.get_running_loop().time
        if self._count != 0 and now() >= self._rest_until:
            try:
                if self._count is None:
                    self._count = await self._find_count()
                if self._count:
                    self._levels = await self._read(self._count) or self._levels
            except BoardError:
                self._levels, self._rest_until = {}, now() + _REST_S
        return {str(number): on for number, on in self._levels.items()}

    async def _find_count(self) -> int:
        """Raises BoardError if the board is absent."""
        if count := getattr(self._driver.settings, "input_count", None):
            return int(count)
        if await self._has(_USUAL):
            count = _USUAL
            for more in _MORE:
                if not await self._has(more):
                    break
                count = more
            return count
        await self._probe()
        for fewer in (_USUAL, *_FEWER):
            if await self._has(fewer):
                return fewer
        await self._probe()
        return 0

    async def _probe(self) -> None:
        with contextlib.suppress(Rejected):
            async with self._driver.link.turn(Priority.POLL):
                await self._driver.probe()

    async def _has(self, count: int) -> bool:
        if count > len(self._driver.input_numbers):
            return False
        try:
            self._levels = await self._read(count) or self._levels
        except BoardError:
            return False
        return True

    async def _read(self, count: int) -> Mapping[int, bool]:
        return await read_numbers(self._driver, self._driver.input_numbers[:count])
