"""Every input of every board, configured or not, as `watch` shows them."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Collection, Mapping
from typing import Any

from gateway.edge.config.wiring import Wiring
from gateway.edge.doors.board import Board
from gateway.edge.hardware.all_inputs import AllInputs
from gateway.edge.hardware.boards.base import Driver

_EVERY_S = 0.2


class InputSurvey:
    """`drivers` are those of the boards in use. A board that no door uses yet gets a driver here."""

    def __init__(self, wiring: Wiring, drivers: Mapping[str, Driver]) -> None:
        links = {wiring.bus(name): driver.link for name, driver in drivers.items()}
        in_use, self._boards = set(links.values()), {}
        for name, settings in wiring.boards.items():
            family, bus = wiring.driver_class(name), wiring.bus(name)
            if name in drivers:
                self._boards[name] = AllInputs(drivers[name])
            elif not family.shared_pins:
                if bus not in links:
                    links[bus] = family.new_link(settings)
                self._boards[name] = AllInputs(family(settings, links[bus], [], []))
        self.own_links = set(links.values()) - in_use

    async def read(self, offline: Collection[str]) -> dict[str, dict[str, bool]]:
        """By board, and then by input."""
        return {name: await board.read() for name, board in self._boards.items() if name not in offline}


async def survey_inputs(wiring: Wiring, boards: Mapping[str, Board]) -> AsyncGenerator[dict[str, Any]]:
    """The service's answers to the request `all_inputs`."""
    survey = InputSurvey(wiring, {name: board.driver for name, board in boards.items()})
    with contextlib.ExitStack() as opened:
        for link in survey.own_links:
            opened.callback(link.close)
        while True:
            yield {"inputs": await survey.read([name for name, board in boards.items() if not board.online])}
            await asyncio.sleep(_EVERY_S)
