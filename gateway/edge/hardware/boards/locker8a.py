"""RS-485 locker boards that speak the "8A" protocol, which is not Modbus.

A short pulse unlocks a latch, which stays open until someone pushes the door shut. Every frame is five
bytes: a header, the board, the lock, a state, and the XOR of those four.
"""

import asyncio
import contextlib
from collections import defaultdict
from functools import partial
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from gateway.edge.core.samples import Sample
from gateway.edge.hardware.board_settings import BoardSettings, SerialSettings
from gateway.edge.hardware.boards.base import Driver, Recognised
from gateway.edge.hardware.errors import NoAnswer
from gateway.edge.hardware.late_replies import LateReplies
from gateway.edge.hardware.wires import endpoint

_UNLOCK, _STATUS = 0x8A, 0x80
_DO_UNLOCK, _ASK = 0x11, 0x33
_STATES = (0x00, 0x11)
_LOCKS = range(1, 51)
_UNITS = range(1, 33)
# The board answers an unlock only when its pulse is over.
_UNLOCK_PULSE_S = 0.3
_READS_TO_AGREE = 4


def frame(header: int, unit: int, lock: int, state: int) -> bytes:
    if lock not in _LOCKS:
        raise ValueError(f"there is no lock {lock}, and lock 0 would open every locker")
    return bytes((header, unit, lock, state, header ^ unit ^ lock ^ state))


def find_state(request: bytes, heard: bytes, *, may_echo: bool) -> int | None:
    """The state in the last reply to a request. The board may report other changes at any time."""
    if may_echo:
        heard = heard.replace(request, b"", 1)
    header, unit, lock = request[:3]
    at, state = max((heard.rfind(frame(header, unit, lock, state)), state) for state in _STATES)
    return state if at >= 0 else None


class LockerSettings(SerialSettings):
    unit: int = Field(default=1, ge=_UNITS[0], le=_UNITS[-1])
    open_when: Annotated[Literal["00", "11"], BeforeValidator(str)] = Field(
        title="An open locker reads",
        description='polarity has no default: add open_when = "00" or "11", whichever an open locker reads; '
        "`door-gateway scan` shows it",
    )


class Locker8a(Driver):
    relay_numbers = _LOCKS
    input_numbers = _LOCKS
    units = _UNITS
    protocol = "8A"
    latches = True
    reads_relays = False
    settings_model = LockerSettings
    settings: LockerSettings

    def _set_up(self) -> None:
        # A reply names its lock, so only a request to the same lock can take a late one.
        self._reads: defaultdict[int, LateReplies] = defaultdict(
            partial(LateReplies, self.settings.timeout_s)
        )
        self._unlocks: defaultdict[int, LateReplies] = defaultdict(
            partial(LateReplies, self.settings.timeout_s + _UNLOCK_PULSE_S)
        )
        self._echo_known = False

    @classmethod
    def cut_wire_level(cls, settings: BoardSettings) -> bool | None:
        assert isinstance(settings, LockerSettings)
        return settings.open_when == "00"

    @classmethod
    def check(cls, settings: BoardSettings) -> None:
        if endpoint(settings.link).kind == "tcp":
            raise ValueError(
                "link: a locker board does not speak Modbus TCP; use a serial port's path, or \"rtu+tcp://"
                'host:4196" for a serial server'
            )

    async def switch_on(self, relay: int, seconds: float) -> bool:
        request, late = frame(_UNLOCK, self.settings.unit, relay, _DO_UNLOCK), self._unlocks[relay]
        doubtful = late.owed(asyncio.get_running_loop().time())
        # A reply with state 11 is a copy of the request. Only a read shows whether the adapter echoes.
        may_echo = self.link.echoes or not self._echo_known
        await late.ask(self.link, request, partial(find_state, request, may_echo=may_echo))
        return not doubtful

    async def switch_off(self, relay: int) -> bool:
        return True

    async def read_latch(self, number: int) -> Sample | None:
        now = asyncio.get_running_loop().time
        asked_at = now()
        is_open = await self._read_state(number) == int(self.settings.open_when, 16)
        return self._reads[number].weigh({number: is_open}, asked_at, now())

    async def read_inputs(self) -> Sample | None:
        # One by one, because makers disagree on the length and the order of the reply for all locks.
        samples = []
        for number in self.inputs:
            for _ in range(_READS_TO_AGREE):
                if sample := await self.read_latch(number):
                    samples.append(sample)
                    break
            else:
                return None
        levels = {number: is_open for sample in samples for number, is_open in sample.levels.items()}
        return Sample(levels, min(each.asked_at for each in samples), samples[-1].at) if samples else None

    async def probe(self) -> None:
        await self._read_state(1)

    async def recognise(self) -> Recognised | None:
        states = [await self._read_state(1)]
        with contextlib.suppress(NoAnswer):
            for number in _LOCKS[1:]:
                states.append(await self._read_state(number))
        shut = max(_STATES, key=states.count)
        open_when = "00" if shut else "11"
        if (alike := states.count(shut)) == len(states):
            seen = f"All read {shut:02X}, so open_when is right if the lockers are shut now."
        else:
            seen = (
                f"{alike} read {shut:02X}, so open_when is right if those are shut now. "
                "A lock that is not wired reads 00."
            )
        evidence = f"A locker board that answers for locks 1-{len(states)}. {seen} `commission` checks it."
        return Recognised(evidence, {"open_when": open_when})

    async def _read_state(self, number: int) -> int:
        request = frame(_STATUS, self.settings.unit, number, _ASK)
        find = partial(find_state, request, may_echo=False)
        state = await self.link.read(lambda: self._reads[number].ask(self.link, request, find))
        self.link.echoes, self._echo_known = request in self.link.heard, True
        return state
