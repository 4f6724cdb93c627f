"""A Raspberry Pi header with relay modules on it. Relay and input numbers are BCM pin numbers."""

from typing import Any

from firmware_sim.board import Board

PINS = range(28)


class GpioBoard(Board):
    """An input that is "on" is a high pin. A relay module is off while nothing drives its pin."""

    kind = "gpio"

    def __init__(self, *args: Any, active_low: bool = False, **options: Any) -> None:
        super().__init__(*args, **options)
        self._active_low = active_low
        self._driven: dict[int, bool] = {}

    def set_level(self, pin: int, high: bool) -> None:
        with self._timeline:
            self._relay(pin)
            self._driven[pin] = high
            self.writes += 1
            self._write(pin, "on" if high != self._active_low else "off")

    def level(self, pin: int) -> bool:
        """An output reads as it was last driven, whatever its relay did."""
        with self._timeline:
            self.reads += 1
            return self._driven[pin] if pin in self._driven else self.input(pin)

    def float_pin(self, pin: int) -> None:
        """Stop driving a pin, as a kernel with strict_gpiod does when its owner dies."""
        with self._timeline:
            self._relay(pin)
            self._driven.pop(pin, None)
            self._drive(pin, False)

    def _numbers(self, count: int) -> range:
        return PINS

    def _booted(self) -> None:
        for pin, high in self._driven.items():
            self._drive(pin, high != self._active_low)
