"""Reading the boards while the service is down. Each look only reads, and gives the links back."""

import asyncio
import contextlib
import itertools
import math
import signal
from collections.abc import AsyncIterator
from functools import partial

from gateway.edge.config.model import Config
from gateway.edge.hardware.boards.base import Channel, Driver
from gateway.edge.hardware.errors import BoardError, NoAnswer, NothingSent, Rejected
from gateway.edge.hardware.link import Link
from gateway.edge.hardware.turns import Priority
from gateway.edge.hardware.wires import endpoint
from gateway.edge.journal.state_files import LOCKDOWN_FILE, locked_doors
from gateway.edge.transports.input_survey import InputSurvey
from gateway.edge.transports.technician_api import FORMAT, Message
from gateway.errors import UserError
from gateway.protocol.names import Mode

_TRIES = 2
_READS_TO_AGREE = 6
# Opening a serial port restarts some boards, such as an Arduino. The service just goes on asking.
_RESTART_S = 3.0
_AWAIT_RESTART_EVERY_S = 10.0  # The wait holds the port, so a dead board does not get it in each look.
# A serial port closes on another thread.
_CLOSING_S = 0.02


@contextlib.asynccontextmanager
async def borrowed(*links: Link) -> AsyncIterator[None]:
    # Suspended by Ctrl-Z with the port open, we would keep the service from its board.
    usual = signal.signal(signal.SIGTSTP, signal.SIG_IGN)
    try:
        yield
    finally:
        for link in links:
            link.close()
        await asyncio.sleep(_CLOSING_S)
        signal.signal(signal.SIGTSTP, usual)


class Boards:
    """Gives snapshots shaped like the service's."""

    def __init__(self, config: Config, *, frames: bool = False, all_inputs: bool = False) -> None:
        self._config = config
        self._news: list[Message] = []
        # Asking for a GPIO output drives it, so relay pins are left alone.
        self._drivers = {
            name: type(driver)(driver.settings, driver.link, [], driver.inputs)
            if driver.shared_pins
            else driver
            for name, driver in config.wiring().drivers().items()
        }
        self._links = {driver.link: name for name, driver in reversed(self._drivers.items())}
        self._survey = InputSurvey(config.wiring(), self._drivers) if all_inputs else None
        self._counts = {name: {"exchanges": 0, "errors": 0} for name in self._drivers}
        self._awaited_at = dict.fromkeys(self._drivers, -math.inf)
        for link, name in self._links.items() if frames else ():
            link.taps.append(partial(self._tap, name))

    async def look(self, *, inspect: bool = False) -> Message:
        async with borrowed(*self._links, *(self._survey.own_links if self._survey else ())):
            read = await asyncio.gather(*(self._board(name, inspect) for name in self._drivers))
            boards = dict(zip(self._drivers, read, strict=True))
            offline = [name for name, board in boards.items() if not board["online"]]
            surveyed = {"all_inputs": await self._survey.read(offline)} if self._survey else {}
        lockdown: frozenset[str] = frozenset()
        with contextlib.suppress(UserError):
            lockdown = locked_doors(LOCKDOWN_FILE.load(self._config.gateway.state_dir) or {})
        doors = {
            name: {
                "mode": Mode.LOCKDOWN if name in lockdown else Mode.NORMAL,
                "relay": boards[door.board]["relays"].get(str(door.relay)),
                "releasing": False,
                "leaving": False,
                "sensors": {
                    sensor.value: _means(boards[wired.board], wired.number, wired.true_level)
                    for sensor, wired in door.inputs().items()
                },
                "chattering": [],
                "alarms": [],
            }
            for name, door in self._config.doors.items()
        }
        fire = self._config.fire_input()
        alarms = [["fire", ""]] if fire and _means(boards[fire.board], fire.number, fire.true_level) else []
        news, self._news = self._news, []
        snapshot = {"service": None, "alarms": alarms, "boards": boards, "doors": doors, "news": news}
        return {"format": FORMAT, **snapshot, **surveyed}

    async def _board(self, name: str, inspect: bool) -> Message:
        driver, counts = self._drivers[name], self._counts[name]
        board: Message = {"online": False, "error": None, "unreadable": {}, "problems": []}
        board |= {channel.value: {} for channel in Channel}
        if driver.channels:
            await self._await_restart(name, driver.channels[0])
        board["warm_up_s"] = driver.link.warm_up_s
        for channel in driver.channels or (None,):
            for _ in range(_TRIES):
                counts["exchanges"] += 1
                try:
                    board[channel or "relays"] = await _levels(driver, channel)
                except BoardError as error:
                    counts["errors"] += 1
                    board["online"] |= isinstance(error, Rejected)
                    board["error"] = board["unreadable"][channel] = str(error)
                    if isinstance(error, NothingSent):
                        await asyncio.sleep(0.1)  # another look may have the port for a moment
                else:
                    board["online"] = True
                    board["unreadable"].pop(channel, None)
                    break
            if not board["online"]:
                return board | counts | {"unreadable": {}}
        if inspect:
            with contextlib.suppress(BoardError):
                async with driver.link.turn(Priority.POLL):
                    board["problems"] = list((await driver.inspect()).values())
        return board | counts

    async def _await_restart(self, name: str, channel: Channel) -> None:
        """Find out how long the board is deaf after its port opens. Later looks then wait for as long."""
        driver, now = self._drivers[name], asyncio.get_running_loop().time
        if now() - self._awaited_at[name] < _AWAIT_RESTART_EVERY_S:
            return
        if driver.shared_pins or endpoint(driver.settings.link).kind != "serial":
            return
        began_at = self._awaited_at[name] = now()
        for missed in itertools.takewhile(lambda _: now() - began_at < _RESTART_S, itertools.count()):
            try:
                await _levels(driver, channel)
            except NoAnswer:
                continue
            except BoardError:
                return
            if missed:
                driver.link.warm_up_s = now() - began_at
            return

    def _tap(self, name: str, direction: str, data: bytes) -> None:
        self._news.append({"link": name, "direction": direction, "frame": data.hex(" ")})


async def _levels(driver: Driver, channel: Channel | None) -> dict[str, bool]:
    """A board with nothing to read counts as there if its link opens."""
    for _ in range(_READS_TO_AGREE):
        async with driver.link.turn(Priority.POLL):
            if channel is None:
                break
            if sample := await driver.read(channel):
                return {str(number): on for number, on in sample.levels.items()}
    return {}


def _means(board: Message, number: int, true_level: bool) -> bool | None:
    level: bool | None = board["inputs"].get(str(number))
    return None if level is None else level == true_level
