"""A reader that sends its codes as characters: on a serial port, or as a keyboard."""

import asyncio
from abc import abstractmethod
from typing import NoReturn, Self

from pydantic import Field, model_validator

from gateway.edge.hardware.readers.base import TICK_S, FreezeCheck, Listener, Reader, ReaderLost, cannot_open
from gateway.edge.hardware.readers.cards import MAX_DIGITS, CardFormat
from gateway.edge.hardware.readers.decoder import Decoder
from gateway.edge.hardware.readers.settings import ReaderSettings
from gateway.edge.hardware.wires import Wire

_QUIET_S = 0.05  # longer than one character at the slowest speed
_BACKLOG_S = 2.0


class TextSettings(ReaderSettings):
    pause_s: float = Field(default=0.1, ge=0.02, le=1)
    card_length: int | None = Field(default=None, ge=1, le=MAX_DIGITS)

    @model_validator(mode="after")
    def _reads_something(self) -> Self:
        if not self.passes and not self.digits:
            raise ValueError('with passes = false it reads nothing; add digits = "pin" or "card"')
        for key in ("card_length", "card_format", "reverse_bytes"):
            if self.digits != "card" and getattr(self, key) != TextSettings.model_fields[key].default:
                raise ValueError(f'{key} needs digits = "card"; add that, or remove {key}')
        return self


class TextReader(Reader):
    def __init__(self, settings: TextSettings, wire: Wire | None = None) -> None:
        super().__init__(settings)
        self._wire = wire
        self._decoder = Decoder(
            self._ignore,
            digits=settings.digits,
            passes=settings.passes,
            pause_s=settings.pause_s,
            card_length=settings.card_length,
            card_format=CardFormat(settings.card_format, settings.reverse_bytes),
        )
        self._heard = b""
        self._stirred = False  # whether anything came, even a key such as Shift that is no character
        self._lost = False
        self._wake = asyncio.Event()

    def close(self) -> None:
        if self._wire:
            self._wire.close()

    @abstractmethod
    def _new_wire(self) -> Wire:
        """Raises ReaderLost."""

    async def _read(self, listener: Listener) -> NoReturn:
        loop = asyncio.get_running_loop()
        self._lost = False
        self._wire = self._wire or self._new_wire()
        try:
            await self._wire.open(self._receive, self._lose)
        except OSError as error:
            raise cannot_open(self.settings.link, error) from None
        # A line that is never quiet is still a reader that is connected.
        freeze, stale, give_up_at = FreezeCheck(), True, loop.time() + _BACKLOG_S
        while stale and loop.time() < give_up_at:
            stale = await self._discard(freeze)
        self._report(listener, True)
        while True:
            while stale:
                stale = await self._discard(freeze)
            tick_at = loop.time() + TICK_S
            await self._wait(min(tick_at, self._decoder.deadline or tick_at))
            if not (stale := freeze.was_frozen()):
                heard, self._heard, now = self._heard, b"", freeze.checked_at
                for code in self._decoder.feed(heard, now) if heard else self._decoder.silence(now):
                    listener.code(code)

    async def _discard(self, freeze: FreezeCheck) -> bool:
        """Drop what may have waited in the device or the kernel. Returns whether more may be coming."""
        self._decoder.drop(self._heard, freeze.checked_at)
        self._heard, self._stirred = b"", False
        await self._wait(asyncio.get_running_loop().time() + _QUIET_S)
        return freeze.was_frozen() or self._stirred

    async def _wait(self, until: float) -> None:
        timer = asyncio.get_running_loop().call_at(until, self._wake.set)
        try:
            self._wake.clear()
            if not self._lost:
                await self._wake.wait()
        finally:
            timer.cancel()
        if self._lost:
            raise ReaderLost(f"{self.settings.link} was disconnected")

    def _receive(self, data: bytes) -> None:
        self._heard += data
        self._stirred = True
        self._wake.set()

    def _lose(self) -> None:
        self._lost = True
        self._wake.set()
