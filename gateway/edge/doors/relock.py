"""Switching off every configured relay, with nothing but the drivers."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

from gateway.edge.hardware.boards.base import Driver
from gateway.edge.hardware.errors import BoardError
from gateway.edge.hardware.turns import Priority

_ATTEMPTS = 3
_PAUSE_S = 0.05


class Relocked(NamedTuple):
    read_back: bool = False
    problem: str | None = None


async def switch_all_off(drivers: Mapping[str, Driver]) -> dict[tuple[str, int], Relocked]:
    """What became of each relay, by board and number."""
    boards = await asyncio.gather(*map(_switch_off, drivers.values()))
    return {
        (name, relay): how
        for name, board in zip(drivers, boards, strict=True)
        for relay, how in board.items()
    }


async def _switch_off(driver: Driver) -> dict[int, Relocked]:
    states = dict.fromkeys(driver.relays, Relocked())
    for attempt in range(_ATTEMPTS):
        if not (left := [relay for relay, state in states.items() if not state.read_back]):
            break
        await asyncio.sleep(_PAUSE_S if attempt else 0)
        for relay in left:
            try:
                async with driver.link.turn(Priority.OFF):
                    await driver.switch_off(relay)
                states[relay] = Relocked()
            except BoardError as error:
                states[relay] = Relocked(problem=str(error))
        if driver.reads_relays:
            states.update(await _read_back(driver, left))
    return states


async def _read_back(driver: Driver, relays: list[int]) -> dict[int, Relocked]:
    try:
        for _ in range(_ATTEMPTS + 1):
            async with driver.link.turn(Priority.READBACK):
                if sample := await driver.read_relays():
                    still_on = Relocked(problem="the relay still reads on")
                    return {
                        relay: still_on if sample.levels[relay] else Relocked(read_back=True)
                        for relay in relays
                    }
        problem = "the board's replies are out of step"
    except BoardError as error:
        problem = str(error)
    return dict.fromkeys(relays, Relocked(problem=problem))
