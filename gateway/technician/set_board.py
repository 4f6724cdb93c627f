"""Changing a board's unit id or baud rate, with the frames that its maker documents.

A unit id is set by broadcast. Another board could take that write for its own id, or for a relay. So
nothing is written until the board has shown its make, and no other unit id has answered.
"""

import asyncio
import contextlib
import struct
from collections.abc import Callable

from gateway.edge.hardware.boards import DRIVERS, driver_class
from gateway.edge.hardware.boards.base import Driver
from gateway.edge.hardware.boards.modbus_board import (
    READ_REGISTERS,
    WRITE_REGISTER,
    ModbusBoard,
    ModbusSettings,
    OwnSettings,
    request,
    rtu_frame,
)
from gateway.edge.hardware.errors import NoAnswer
from gateway.edge.hardware.link import Link
from gateway.edge.hardware.turns import Priority
from gateway.errors import UserError
from gateway.technician.scan import probe, recognise

_BROADCAST = 0
_EXCHANGE_BITS = 200
_SHORTEST_WAIT_S = 0.05
# For a board that is deaf after a reply, or busy storing a setting.
_REST_S = 0.1
_ALONE = "Connect only the new board to the adapter, and try again. Nothing was written."


def own_settings(driver: str) -> OwnSettings:
    """Raises UserError."""
    known = {name: own for name in DRIVERS if (own := getattr(driver_class(name), "own_settings", None))}
    if driver not in known:
        raise UserError(
            f"--driver: only {' and '.join(known)} boards can be set from here. For another make, use its "
            "DIP switches or its maker's program"
        )
    found: OwnSettings = known[driver]
    return found


def check_wish(present: ModbusSettings, baud: int | None) -> None:
    """Raises UserError."""
    own = own_settings(present.driver)
    if baud is not None and baud not in own.baud_codes:
        raise UserError(f"--new-baud: use one of: {', '.join(map(str, own.baud_codes))}")
    if present.parity not in own.parity_codes:
        raise UserError(f"--parity: use one of: {', '.join(own.parity_codes)}")


class BoardSetter:
    """Methods raise UserError and NothingSent. `link` is at the baud rate of `present`."""

    def __init__(self, present: ModbusSettings, link: Link) -> None:
        self._settings, self._link = present, link
        self._own = own_settings(present.driver)

    async def set_to(self, wanted: ModbusSettings, tried: Callable[[int], None]) -> None:
        """`tried` hears of each unit id at which another board is looked for."""
        await self._identify()
        if wanted.unit != self._settings.unit:
            await self._refuse_other_makes()
            await self._refuse_neighbours(tried)
            await self._send(_BROADCAST, self._write(self._own.unit_register, wanted.unit))
            self._settings = self._settings.model_copy(update={"unit": wanted.unit})
            if not await self.answers():
                raise UserError(_not_yet(self._settings))
        if wanted.baud != self._settings.baud:
            code = self._own.baud_codes[wanted.baud] + self._own.parity_codes[wanted.parity]
            await self._send(wanted.unit, self._write(self._own.baud_register, code))

    async def answers(self) -> bool:
        return bool(await recognise(self._driver(self._settings.driver, self._settings.unit), tries=2))

    async def _identify(self) -> None:
        unit, make = self._settings.unit, self._settings.driver
        answer = await probe(self._driver(make, unit))
        if answer == "garbled":
            raise UserError(f"Garbled answers from unit {unit}: two boards may share that id. {_ALONE}")
        await asyncio.sleep(_REST_S)
        if not await self.answers():
            raise UserError(
                f"No {make} board answers as unit {unit} at {self._settings.baud}. `door-gateway scan` shows "
                "the driver, unit and baud to give. Nothing was written."
            )

    async def _refuse_other_makes(self) -> None:
        """Only these makes answer a broadcast, and the answers of two boards would collide."""
        unit = self._settings.unit
        heard = await self._send(_BROADCAST, request(READ_REGISTERS, self._own.unit_register, 1))
        reply = struct.pack(">BBH", READ_REGISTERS, 2, unit)
        # Sources differ on the id that this reply starts with.
        if heard in (rtu_frame(reply, _BROADCAST), rtu_frame(reply, unit)):
            return
        if heard:
            raise UserError(f"More than one board seems to answer a broadcast. {_ALONE}")
        raise UserError(
            f"The board does not answer a broadcast, as a {self._settings.driver} board would. It may be "
            "another make. Nothing was written."
        )

    async def _refuse_neighbours(self, tried: Callable[[int], None]) -> None:
        families = [name for name in DRIVERS if issubclass(driver_class(name), ModbusBoard)]
        # Some boards have only coils and some only registers.
        probes = {driver_class(name).probe: name for name in families}.values()
        wait_s = max(self._settings.timeout_s / 4, _SHORTEST_WAIT_S) + _EXCHANGE_BITS / self._settings.baud
        for unit in ModbusBoard.units:
            tried(unit)
            for name in probes if unit != self._settings.unit else ():
                if await probe(self._driver(name, unit, timeout_s=wait_s)) != "none":
                    raise UserError(f"Another board answers as unit {unit}, and would obey too. {_ALONE}")

    def _write(self, register: int, word: int) -> bytes:
        if self._own.write == WRITE_REGISTER:
            return request(WRITE_REGISTER, register, word)
        return request(self._own.write, register, 1) + struct.pack(">BH", 2, word)

    async def _send(self, unit: int, pdu: bytes) -> bytes:
        """Send once, and return all that is heard but an echo. Replies to these follow no standard."""
        frame = rtu_frame(pdu, unit)
        await asyncio.sleep(_REST_S)
        async with self._link.turn(Priority.POLL):
            with contextlib.suppress(NoAnswer):
                await self._link.ask(frame, lambda _: None, self._settings.timeout_s)
        return self._link.heard.removeprefix(frame)

    def _driver(self, name: str, unit: int, timeout_s: float | None = None) -> Driver:
        family = driver_class(name)
        keys = {"driver": name, "unit": unit, "timeout_s": timeout_s or self._settings.timeout_s}
        return family(
            family.settings_model.model_validate(self._settings.model_dump() | keys), self._link, [1], []
        )


def apply(present: ModbusSettings, wanted: ModbusSettings, tried: Callable[[int], None]) -> None:
    """Give the board the unit id and baud rate of `wanted`. Raises UserError and NothingSent."""

    async def write() -> None:
        with contextlib.closing(ModbusBoard.new_link(present)) as link:
            await BoardSetter(present, link).set_to(wanted, tried)

    async def answers() -> bool:
        with contextlib.closing(ModbusBoard.new_link(wanted)) as link:
            return await BoardSetter(wanted, link).answers()

    # A loop for each opening: its end waits until the port is closed, and so free for the next.
    asyncio.run(write())
    if not asyncio.run(answers()):
        raise UserError(_not_yet(wanted))


def _not_yet(wanted: ModbusSettings) -> str:
    return (
        f"The setting was sent, but no board answers as unit {wanted.unit} at {wanted.baud}. Switch the "
        "board off and on, and then find it with `door-gateway scan --all`."
    )
