"""Relay modules and sensors on a Raspberry Pi's own pins, by BCM number. Nothing times the pulse but us."""

import asyncio
import contextlib
import errno
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from gateway.edge.core.samples import Sample
from gateway.edge.hardware.board_settings import BoardSettings
from gateway.edge.hardware.boards.base import Driver
from gateway.edge.hardware.errors import NoAnswer
from gateway.edge.hardware.link import Link
from gateway.edge.hardware.wires import Receiver

if TYPE_CHECKING:
    import gpiod

_DEVICES = Path("/dev")
_LABELS = '"pinctrl-rp1" (Pi 5), "pinctrl-bcm2711" (Pi 4) or "pinctrl-bcm2835" (older)'


class GpioSettings(BoardSettings):
    relay_on_when: Literal["high", "low"] = Field(
        title="Relay is on when the pin is",
        description='polarity has no default: add relay_on_when = "high" or "low", '
        "whichever level switches the relay module on",
    )
    bias: Literal["pull_up", "pull_down", "none"] = "pull_up"
    debounce_s: float = Field(default=0.01, ge=0, le=0.25)


def _find_chip(label: str) -> "gpiod.Chip":
    """By label, because the header's device number changes between kernels."""
    import gpiod

    labels, denied = set(), False
    for path in sorted(_DEVICES.glob("gpiochip*")):
        try:
            with contextlib.ExitStack() as unless_found:
                chip = unless_found.enter_context(gpiod.Chip(str(path)))
                labels.add(chip.get_info().label)
                if label in labels:
                    unless_found.pop_all()
                    return chip
        except OSError as error:
            denied |= isinstance(error, PermissionError)
    if denied:
        raise OSError('no permission for the GPIO chips; add this user to the group "gpio"')
    raise OSError(f'no GPIO chip has the label "{label}"; found: {", ".join(sorted(labels)) or "none"}')


class Lines:
    """The pins as a wire, which is open while the kernel grants them to us."""

    gap_s = 0.0
    queues = False

    def __init__(self, settings: GpioSettings) -> None:
        self.outputs: list[int] = []
        self.inputs: list[int] = []
        self._settings = settings
        self._request: gpiod.LineRequest | None = None

    async def open(self, receive: Receiver, lost: Callable[[], None]) -> None:
        try:
            from gpiod import LineSettings
            from gpiod.line import Bias, Direction, Value
        except ImportError:
            raise OSError('driver "gpio" needs gpiod 2: pip install "door-gateway[gpio]"') from None
        s = self._settings
        # Polarity and level are part of the request, so the first level driven is the idle one.
        relay = LineSettings(
            direction=Direction.OUTPUT, active_low=s.relay_on_when == "low", output_value=Value.INACTIVE
        )
        sensor = LineSettings(
            direction=Direction.INPUT,
            bias={"pull_up": Bias.PULL_UP, "pull_down": Bias.PULL_DOWN, "none": Bias.DISABLED}[s.bias],
            debounce_period=timedelta(seconds=s.debounce_s),
        )
        with _find_chip(s.link) as chip:
            if not self.outputs and not self.inputs:
                return  # Diagnosis asks for no output, and the kernel refuses an empty request.
            try:
                self._request = chip.request_lines(
                    {pin: relay if pin in self.outputs else sensor for pin in self.outputs + self.inputs},
                    consumer="door-gateway",
                )
            except ValueError:
                raise OSError(f'chip "{s.link}" lacks one of these pins; is it the header\'s?') from None
            except OSError as error:
                if error.errno == errno.EBUSY:
                    raise OSError("another program or a kernel driver holds one of the pins") from None
                raise

    def write(self, data: bytes) -> None:
        raise OSError(errno.EINVAL, "GPIO pins carry no frames")

    def drive(self, pin: int, on: bool) -> None:
        from gpiod.line import Value

        self._granted().set_value(pin, Value.ACTIVE if on else Value.INACTIVE)

    def levels(self) -> dict[int, bool]:
        return dict(zip(self.inputs, map(bool, self._granted().get_values(self.inputs)), strict=True))

    def close(self) -> None:
        if self._request is None:
            return
        # Raspberry Pi OS goes on driving the last level after the pins are given back.
        for pin in self.outputs:
            with contextlib.suppress(OSError):
                self.drive(pin, False)
        request, self._request = self._request, None
        request.release()

    def _granted(self) -> "gpiod.LineRequest":
        if self._request is None:
            raise OSError(errno.EIO, "the pins were given back")
        return self._request


class GpioLink(Link):
    def __init__(self, settings: GpioSettings) -> None:
        self.lines = Lines(settings)
        super().__init__(self.lines)


class Gpio(Driver):
    relay_numbers = range(28)
    input_numbers = range(28)
    shared_pins = True
    reads_relays = False  # An output reads as it was driven, even with no relay attached.
    settings_model = GpioSettings
    settings: GpioSettings

    def _set_up(self) -> None:
        if not isinstance(self.link, GpioLink):
            raise TypeError("a GPIO board needs the link that Gpio.new_link makes")
        self._lines = self.link.lines
        self._lines.outputs, self._lines.inputs = self.relays, self.inputs

    @classmethod
    def cut_wire_level(cls, settings: BoardSettings) -> bool | None:
        assert isinstance(settings, GpioSettings)
        return {"pull_up": True, "pull_down": False}.get(settings.bias)

    @classmethod
    def check(cls, settings: BoardSettings) -> None:
        if not settings.link or "/" in settings.link or settings.link.startswith("gpiochip"):
            raise ValueError(f"link: must be the GPIO chip's label: {_LABELS}")

    @classmethod
    def new_link(cls, settings: BoardSettings) -> Link:
        assert isinstance(settings, GpioSettings)
        return GpioLink(settings)

    async def switch_on(self, relay: int, seconds: float) -> bool:
        with self._closing_on_error():
            self._lines.drive(relay, True)
        return True

    async def switch_off(self, relay: int) -> bool:
        with self._closing_on_error():
            self._lines.drive(relay, False)
        return True

    async def read_inputs(self) -> Sample | None:
        now = asyncio.get_running_loop().time
        # The kernel reports a level only once it has lasted this long.
        asked_at = now() - self.settings.debounce_s
        with self._closing_on_error():
            return Sample(self._lines.levels(), asked_at, now())

    @contextlib.contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.link.close()
            raise NoAnswer(f"the GPIO chip failed: {error.strerror or error}") from error
