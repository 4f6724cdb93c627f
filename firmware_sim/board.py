"""What every board has: relays, inputs, power and faults. Subclasses add a protocol."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any, ClassVar, Literal

from firmware_sim.checks import one_of, seconds, within
from firmware_sim.faults import FAULT_KINDS, FaultKind, Faults, Only
from firmware_sim.relay import Relay, RequestKind
from firmware_sim.relay import RelayFault as RelayFault
from firmware_sim.relay import Request as Request
from firmware_sim.timeline import KEPT, Timeline, Timer


class Board:
    kind: ClassVar[str]
    default_unit: ClassVar[int] = 1
    default_relays: ClassVar[int] = 8
    protocol: ClassVar[str | None] = None  # boards can share a bus if they have the same one
    has_inputs: ClassVar[bool] = True

    def __init__(
        self,
        timeline: Timeline,
        name: str,
        baud: int,
        *,
        unit: int | None = None,
        relays: int | None = None,
        inputs: int = 8,
        latency_s: float = 0.0,
        deaf_s: float = 0.0,
        second_flash: Literal["restart", "ignore"] = "restart",
        write_during_flash: Literal["cancel", "keep_timer", "ignore"] = "cancel",
        remembers_relays: bool = False,
        **unknown: Any,
    ) -> None:
        if unknown:
            raise ValueError(f"a {self.kind} board has no option {', '.join(unknown)}")
        self.name = name
        self.baud = baud
        self.unit = self.default_unit if unit is None else unit
        relays = self.default_relays if relays is None else relays
        within("unit", self.unit, 1, 255)
        within("relays", relays, 1, 64)
        within("inputs", inputs, 0, 64)
        seconds("latency_s", latency_s)
        seconds("deaf_s", deaf_s)
        one_of("second_flash", second_flash, ("restart", "ignore"))
        one_of("write_during_flash", write_during_flash, ("cancel", "keep_timer", "ignore"))
        self.latency_s = latency_s
        self.deaf_s = deaf_s
        self.deaf_until = -math.inf
        self.usb_powered = False
        self.faults = Faults()
        self.reads = 0
        self.writes = 0
        self.wired_inputs: set[int] = set()
        self._timeline = timeline
        self._second_flash = second_flash
        self._write_during_flash = write_during_flash
        self._remembers_relays = remembers_relays
        self._relays = {number: Relay() for number in self._numbers(relays)}
        self._inputs = dict.fromkeys(self._numbers(inputs) if self.has_inputs else (), False)
        self._requests: deque[Request] = deque(maxlen=KEPT)
        self._powered = True
        self._power_timer: Timer | None = None
        self.silent = False
        self.silent_after_next_pulse = False

    # Looking

    @property
    def relay_numbers(self) -> list[int]:
        return list(self._relays)

    @property
    def input_numbers(self) -> list[int]:
        return list(self._inputs)

    def relay(self, number: int) -> bool:
        """Whether the relay's contact is on, whatever the board would report."""
        with self._timeline:
            return self._relay(number).contact

    def relay_fault(self, number: int) -> tuple[RelayFault | None, bool]:
        """The relay's fault, and whether readback shows it."""
        with self._timeline:
            relay = self._relay(number)
            return relay.fault, relay.fault_shows

    def input(self, number: int) -> bool:
        with self._timeline:
            self._check_input(number)
            return self._inputs[number]

    @property
    def requests(self) -> list[Request]:
        with self._timeline:
            return list(self._requests)

    def drain_requests(self) -> list[Request]:
        with self._timeline:
            requests = list(self._requests)
            self._requests.clear()
            return requests

    @property
    def powered(self) -> bool:
        with self._timeline:
            return self._powered

    # Acting from outside

    def set_relay(self, number: int, on: bool) -> None:
        """Switch a relay as another master would. It is left out of `requests`."""
        with self._timeline:
            self._relay(number).stop_timer()
            if self._powered:
                self._drive(number, on)

    def set_input(self, number: int, on: bool) -> None:
        with self._timeline:
            self._check_input(number)
            if self._inputs[number] != on:
                self._inputs[number] = on
                self._input_changed(number, on)

    # Faults

    def inject(
        self,
        fault: FaultKind,
        count: int | None = None,
        *,
        only: Only | None = None,
        delay_s: float | None = None,
    ) -> None:
        """Spoil the next `count` exchanges, or all of them until `clear`."""
        with self._timeline:
            self.faults.add(fault, count, only, delay_s)

    def clear(self, fault: FaultKind | None = None) -> None:
        """End one injected fault, or every fault of this board and its relays."""
        with self._timeline:
            if fault is not None:
                one_of("fault", fault, FAULT_KINDS)
                self.faults.pop(fault, None)
                return
            self.faults.clear()
            self.set_silent(False)
            self.set_power(True)
            for number in self._relays:
                self.set_relay_fault(number, None)

    def set_relay_fault(self, number: int, fault: RelayFault | None, *, shows: bool = True) -> None:
        """A welded contact stays on once it is on; a dead one never comes on.

        With `shows=False` readback reports what was asked for, as most real boards would.
        """
        one_of("relay fault", fault, ("welded", "dead", None))
        with self._timeline:
            relay = self._relay(number)
            relay.fault, relay.fault_shows = fault, shows
            self._drive(number, relay.coil)

    def set_silent(self, silent: bool) -> None:
        """A silent board neither hears nor answers. Its timers run on."""
        with self._timeline:
            self.silent = silent
            self.silent_after_next_pulse = False

    def go_silent_after_next_pulse(self) -> None:
        """Obey the next pulse or switch-on, and be silent from its reply onward."""
        with self._timeline:
            self.silent_after_next_pulse = True

    def set_power(self, on: bool) -> None:
        with self._timeline:
            if self._power_timer:
                self._power_timer.cancel()
            self._powered = on
            for number, relay in self._relays.items():
                kept = relay.coil and (on or (self._remembers_relays and not relay.timer))
                if not on:
                    relay.stop_timer()
                self._drive(number, kept)
            if on:
                self._booted()

    def power_cycle(self, off_s: float = 0.0) -> None:
        seconds("off_s", off_s)
        with self._timeline:
            self.set_power(False)
            self._power_timer = self._timeline.after(off_s, lambda: self.set_power(True))

    # For the bus and the doors, which call from inside the timeline

    def attach(self, number: int, load: Callable[[bool], None]) -> None:
        relay = self._relay(number)
        if relay.load:
            raise ValueError(f"relay {number} of board {self.name!r} already has a door")
        relay.load = load

    def listens(self, baud: int | None) -> bool:
        return self._powered and not self.silent and baud in (None, self.baud)

    def split(self, data: bytes) -> tuple[list[bytes], bytes]:
        """The whole requests in `data`, and the start of the next. A board with no protocol hears none."""
        return [], b""

    def addressed(self, request: bytes) -> bool:
        return True

    def reply_delay_s(self, request: bytes) -> float:
        return self.latency_s

    def unasked(self) -> bytes:
        """What the board wants to send without a request. It is handed over once."""
        return b""

    def is_write(self, request: bytes) -> bool:
        return False

    def answer(self, request: bytes) -> bytes:
        """Act on a request. The reply is empty where the firmware sends none."""
        return b""

    # For subclasses

    def _numbers(self, count: int) -> range:
        return range(1, count + 1)

    def _input_changed(self, number: int, on: bool) -> None:
        """For firmware that acts on its inputs."""

    def _booted(self) -> None:
        """For firmware that sets relays when power returns."""

    def _obeys(self, number: int) -> bool:
        return True

    def _write(self, number: int, kind: RequestKind, length_s: float | None = None) -> None:
        self._requests.append(Request(self._timeline.now, number, kind, length_s))
        if self.silent_after_next_pulse and kind in ("on", "pulse"):
            self.silent, self.silent_after_next_pulse = True, False
        if not self._obeys(number):
            return
        relay = self._relays[number]
        if relay.timer:
            rule = self._write_during_flash if length_s is None else self._second_flash
            if rule == "ignore":
                return
            if rule != "keep_timer":
                relay.stop_timer()
        on = not relay.coil if kind == "toggle" else kind in ("on", "pulse")
        if length_s is not None:
            relay.timer = self._timeline.after(length_s, lambda: self._end_flash(number, not on))
        self._drive(number, on)

    def _end_flash(self, number: int, on: bool) -> None:
        self._relays[number].timer = None
        self._drive(number, on)

    def _drive(self, number: int, coil: bool) -> None:
        relay = self._relays[number]
        relay.coil = coil
        if relay.fault == "welded" and relay.contact:
            return
        contact = coil and self._powered and relay.fault != "dead"
        if contact != relay.contact:
            relay.contact = contact
            self._timeline.record("relay", self.name, contact, relay=number)
            if relay.load:
                relay.load(contact)

    def _relay(self, number: int) -> Relay:
        if number not in self._relays:
            raise ValueError(f"board {self.name!r} has no relay {number}")
        return self._relays[number]

    def _check_input(self, number: int) -> None:
        if number not in self._inputs:
            raise ValueError(f"board {self.name!r} has no input {number}")
