"""A door, its lock and its sensors. A relay that is on asks for release, whatever the kind of lock."""

from dataclasses import dataclass
from typing import Literal, get_args

from firmware_sim.board import Board
from firmware_sim.checks import one_of, seconds
from firmware_sim.timeline import Timeline, Timer

LockKind = Literal["strike", "maglock", "bolt", "latch"]
Jam = Literal["locked", "released", "after_release"]
Sensor = Literal["lock_sensor", "door_contact", "exit_button", "override"]


@dataclass(frozen=True)
class Wire:
    """`active` is the level when released, open, pressed or active. `board` defaults to the door's."""

    input: int
    active: Literal["on", "off"] = "on"
    board: Board | str | None = None

    def __post_init__(self) -> None:
        one_of("active", self.active, ("on", "off"))


class Circuit:
    """A wire on its board. A cut one reads off."""

    def __init__(self, wire: Wire, board: Board) -> None:
        board.input(wire.input)
        if wire.input in board.wired_inputs:
            raise ValueError(f"input {wire.input} of board {board.name!r} is already wired")
        board.wired_inputs.add(wire.input)
        self.wire = wire
        self.board = board
        self.cut = False

    def show(self, active: bool) -> None:
        self.board.set_input(self.wire.input, not self.cut and active == (self.wire.active == "on"))


@dataclass(eq=False, repr=False)
class Door:
    _timeline: Timeline
    name: str
    board: Board
    relay: int
    lock: LockKind
    travel_s: float
    circuits: dict[Sensor, Circuit]
    _exit_wired: bool

    def __post_init__(self) -> None:
        one_of("lock", self.lock, get_args(LockKind))
        seconds("travel_s", self.travel_s)
        self.is_open = False
        self.exit_pressed = False
        self.override_active = False
        self.jammed: Jam | None = None
        self._relay_on = self.board.relay(self.relay)
        self._fire = False
        self._released = False
        self._releases = 0
        self._pulses = 0
        self._travel: Timer | None = None
        self._chatter: Timer | None = None
        self._bounced = False
        self.board.attach(self.relay, self._relay_changed)

    @property
    def released(self) -> bool:
        with self._timeline:
            return self._released

    @property
    def releases(self) -> int:
        """How often the lock went from locked to released, for any cause."""
        with self._timeline:
            return self._releases

    @property
    def pulses(self) -> int:
        """How often its relay went from off to on."""
        with self._timeline:
            return self._pulses

    @property
    def chattering(self) -> bool:
        return self._chatter is not None

    # People

    def push(self) -> bool:
        """Try the door. Returns whether it is open."""
        with self._timeline:
            if self._released:
                self._swing(True, "push")
            return self.is_open

    def force(self) -> None:
        with self._timeline:
            self._swing(True, "force")

    def close(self) -> None:
        with self._timeline:
            self._swing(False, None)

    def press_exit(self) -> None:
        self._set_exit(True)

    def release_exit(self) -> None:
        self._set_exit(False)

    def set_override(self, active: bool) -> None:
        with self._timeline:
            if active != self.override_active:
                self.override_active = active
                self._timeline.record("override", self.name, active)
                self._settle()

    # Faults

    def jam(self, how: Jam | None = "locked") -> None:
        """Stick the lock. "released" releases it now; "after_release" waits for that. None frees it."""
        one_of("jam", how, (*get_args(Jam), None))
        with self._timeline:
            self.jammed = how
            self._settle()

    def cut_wire(self, sensor: Sensor, cut: bool = True) -> None:
        if sensor not in self.circuits:
            raise ValueError(f"door {self.name!r} has no {sensor}")
        with self._timeline:
            self.circuits[sensor].cut = cut
            self._show()

    def set_chatter(self, chatter: bool, period_s: float = 0.15) -> None:
        """Make the door contact flip at random, every `period_s` on average."""
        if not 0.001 <= period_s <= 3600:
            raise ValueError(f"period_s must be from 0.001 to 3600, not {period_s}")
        if chatter and "door_contact" not in self.circuits:
            raise ValueError(f"door {self.name!r} has no door_contact")
        with self._timeline:
            if self._chatter:
                self._chatter.cancel()
            self._chatter, self._bounced = None, False
            if chatter:
                self._bounce(period_s)
            self._show()

    def clear(self) -> None:
        """End every fault of the lock and the sensors."""
        with self._timeline:
            for circuit in self.circuits.values():
                circuit.cut = False
            self.set_chatter(False)
            self.jam(None)

    # Mechanics, run inside the timeline

    def feel_fire(self, fire: bool) -> None:
        self._fire = fire
        self._settle()

    def _set_exit(self, pressed: bool) -> None:
        with self._timeline:
            if pressed != self.exit_pressed:
                self.exit_pressed = pressed
                self._timeline.record("exit", self.name, pressed)
                self._settle()

    def _swing(self, is_open: bool, cause: str | None) -> None:
        if is_open != self.is_open:
            self.is_open = is_open
            self._timeline.record("door", self.name, is_open, cause=cause)
            self._settle()

    def _relay_changed(self, on: bool) -> None:
        self._relay_on = on
        self._pulses += on
        self._settle()

    def _bounce(self, period_s: float) -> None:
        self._bounced = not self._bounced
        wait_s = period_s * self._timeline.random.uniform(0.25, 1.75)
        self._chatter = self._timeline.after(wait_s, lambda: self._bounce(period_s))
        self._show()

    def _release_cause(self) -> str | None:
        """Why the lock should be released now, if it should."""
        if self.jammed == "released" or (self._released and self.jammed == "after_release"):
            return "jam"
        if self.jammed == "locked" and not self._released:
            return None
        if self._relay_on:
            return "relay"
        if self.exit_pressed and self._exit_wired:
            return "exit"
        if self.override_active:
            return "override"
        if self._fire and self.lock == "maglock":
            return "fire"
        if self._released and self.is_open and self.lock in ("bolt", "latch"):
            return "ajar"  # Neither can catch until the door is shut.
        return None

    def _settle(self) -> None:
        if (self._release_cause() is not None) == self._released:
            if self._travel:  # It was called back before it arrived.
                self._travel.cancel()
                self._travel = None
        elif not self.travel_s:
            self._arrive()
            return
        elif not self._travel:
            self._travel = self._timeline.after(self.travel_s, self._arrive)
        self._show()

    def _arrive(self) -> None:
        cause = self._release_cause()
        self._travel = None
        self._released = cause is not None
        self._releases += self._released
        self._timeline.record("lock", self.name, self._released, cause=cause)
        if self._released and self.lock == "latch":
            self._swing(True, "spring")
        self._show()

    def _show(self) -> None:
        for sensor, circuit in self.circuits.items():
            circuit.show(self._senses(sensor))

    def _senses(self, sensor: Sensor) -> bool:
        if sensor == "lock_sensor":
            if self.lock == "latch":
                return self.is_open
            # A magnet has no bond while its plate is away.
            return self._released or (self.is_open and self.lock == "maglock")
        if sensor == "door_contact":
            return self.is_open != self._bounced
        return self.exit_pressed if sensor == "exit_button" else self.override_active
