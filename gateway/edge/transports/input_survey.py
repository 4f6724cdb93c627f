"""Reading inputs whether or not they are configured, for `watch` and `commission`. Nothing is written."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from typing import Any

from gateway.edge.config.wiring import Wiring
from gateway.edge.doors.board import Board
from gateway.edge.hardware.boards.base import Driver
from gateway.edge.hardware.errors import BoardError, Rejected
from gateway.edge.hardware.turns import Priority

# No board says how many inputs it has, so these counts are tried.
_USUAL, _MORE, _FEWER = 8, (16, 32), (6, 4, 2, 1)
# Each unanswered read keeps the other boards on its link waiting.
_REST_S = 5.0
_SURVEY_EVERY_S, _FOLLOW_EVERY_S, _RETRY_S = 0.2, 0.01, 0.1


async def _read_numbers(driver: Driver, numbers: Sequence[int]) -> Mapping[int, bool]:
    """Empty if the reply may be a late one. The board's own driver must read, as only it can tell."""
    async with driver.link.turn(Priority.POLL):
        configured, driver.inputs = driver.inputs, list(numbers)
        try:
            sample = await driver.read_inputs()
        finally:
            driver.inputs = configured
    return sample.levels if sample else {}


class _AllInputs:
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
        return await _read_numbers(self._driver, self._driver.input_numbers[:count])


class InputSurvey:
    """`drivers` are those of the boards in use. A board that no door uses yet gets a driver here."""

    def __init__(self, wiring: Wiring, drivers: Mapping[str, Driver]) -> None:
        links = {wiring.bus(name): driver.link for name, driver in drivers.items()}
        self.drivers = dict(drivers)
        for name, settings in wiring.boards.items():
            family, bus = wiring.driver_class(name), wiring.bus(name)
            if name not in drivers and not family.shared_pins:
                if bus not in links:
                    links[bus] = family.new_link(settings)
                self.drivers[name] = family(settings, links[bus], [], [])
        self.own_links = set(links.values()) - {driver.link for driver in drivers.values()}
        self._boards = {name: _AllInputs(driver) for name, driver in self.drivers.items()}

    async def read(self, offline: Collection[str]) -> dict[str, dict[str, bool]]:
        """By board, and then by input."""
        return {name: await board.read() for name, board in self._boards.items() if name not in offline}

    def close(self) -> None:
        for link in self.own_links:
            link.close()


async def survey_inputs(wiring: Wiring, boards: Mapping[str, Board]) -> AsyncGenerator[dict[str, Any]]:
    """Every input of every board."""
    with contextlib.closing(
        InputSurvey(wiring, {name: each.driver for name, each in boards.items()})
    ) as survey:
        while True:
            yield {"inputs": await survey.read([name for name, board in boards.items() if not board.online])}
            await asyncio.sleep(_SURVEY_EVERY_S)


async def follow_inputs(
    wiring: Wiring, boards: Mapping[str, Board], name: str, numbers: list[int]
) -> AsyncGenerator[dict[str, Any]]:
    """Some inputs of one board, as fast as the bus has time for."""
    family, settings = wiring.driver_class(name), wiring.boards[name]
    with contextlib.closing(
        InputSurvey(wiring, {name: each.driver for name, each in boards.items()})
    ) as survey:
        reads = [(survey.drivers[name], numbers)] if name in survey.drivers else []
        if family.shared_pins:
            # Pins are granted when their link opens, so the spare ones need another.
            reads = [(driver, driver.inputs) for driver, _ in reads if driver.inputs]
            if spare := sorted(set(numbers) - wiring.inputs_of(name)):
                survey.own_links.add(link := family.new_link(settings))
                reads.append((family(settings, link, [], spare), spare))
        while True:
            try:
                parts = [await _read_numbers(*each) for each in reads]
            except BoardError as error:
                yield {"unreadable": str(error)}
                await asyncio.sleep(_RETRY_S)
            else:
                levels = {str(n): on for part in parts for n, on in part.items()}
                yield {"levels": levels, "at": asyncio.get_running_loop().time()}
            await asyncio.sleep(_FOLLOW_EVERY_S)
