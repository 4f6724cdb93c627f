"""One store's hardware: buses, boards, doors, readers and the fire panel."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from firmware_sim.board import Board
from firmware_sim.boards.locker8a import LockerBoard
from firmware_sim.bus import Bus
from firmware_sim.door import Circuit, Door, LockKind, Sensor, Wire
from firmware_sim.readers import ReaderKind, reader_class
from firmware_sim.readers.base import CardFormat, Reader
from firmware_sim.timeline import Change, Timeline

DEFAULT_TRAVEL_S = 0.05


class Site:
    """Safe to use from any thread. The same seed, calls and clock give the same run."""

    def __init__(self, clock: Callable[[], float] = time.monotonic, seed: int = 0) -> None:
        self.buses: dict[str, Bus] = {}
        self.boards: dict[str, Board] = {}
        self.doors: dict[str, Door] = {}
        self.readers: dict[str, Reader] = {}
        self.fire = False
        self.fire_circuit: Circuit | None = None
        self._timeline = Timeline(clock, seed)

    def add_bus(self, name: str, baud: int = 9600, wire_time: bool = False) -> Bus:
        with self._timeline:
            if name in self.buses:
                raise ValueError(f"there is already a bus {name!r}")
            self.buses[name] = Bus(self._timeline, self.boards, name, baud, wire_time)
            return self.buses[name]

    def add_door(
        self,
        name: str,
        board: Board | str,
        relay: int,
        lock: LockKind = "strike",
        travel_s: float = DEFAULT_TRAVEL_S,
        *,
        lock_sensor: Wire | None = None,
        door_contact: Wire | None = None,
        exit_button: Wire | None = None,
        override: Wire | None = None,
        exit_wired: bool = True,
    ) -> Door:
        wires: dict[Sensor, Wire | None] = {
            "lock_sensor": lock_sensor,
            "door_contact": door_contact,
            "exit_button": exit_button,
            "override": override,
        }
        with self._timeline, contextlib.ExitStack() as undo:
            if name in self.doors:
                raise ValueError(f"there is already a door {name!r}")
            board = self._board(board)
            if isinstance(board, LockerBoard):
                if lock_sensor and (lock_sensor.input, self._board(lock_sensor.board or board)) != (
                    relay,
                    board,
                ):
                    raise ValueError("a locker's latch is its lock sensor; leave lock_sensor out")
                lock, travel_s, wires["lock_sensor"] = "latch", 0, Wire(relay, board.open_level)
            circuits = {}
            for sensor, wire in wires.items():
                if wire:
                    circuits[sensor] = circuit = Circuit(wire, self._board(wire.board or board))
                    undo.callback(circuit.board.wired_inputs.remove, wire.input)
            door = Door(self._timeline, name, board, relay, lock, travel_s, circuits, exit_wired)
            undo.pop_all()
            self.doors[name] = door
            door.feel_fire(self.fire)
            return door

    def add_reader(
        self,
        name: str,
        kind: ReaderKind = "serial",
        *,
        card_format: CardFormat | None = None,
        reverse_bytes: bool = False,
        **options: Any,
    ) -> Reader:
        """The options are `suffix`, a keyboard's `numeric_keypad`, and OSDP's `address` and `key`."""
        family = reader_class(kind)
        with self._timeline:
            if name in self.readers:
                raise ValueError(f"there is already a reader {name!r}")
            if foreign := [option for option in options if option not in family.options]:
                raise ValueError(f"{foreign[0]} does not apply to a reader of kind {kind}")
            reader = family(self._timeline, name, **options)
            reader.set_card_format(card_format, reverse_bytes)
            return self.readers.setdefault(name, reader)

    def add_fire_input(self, wire: Wire) -> None:
        """Let a board see the fire panel. Maglocks release on fire with or without this."""
        if wire.board is None:
            raise ValueError("the fire input must name its board")
        with self._timeline:
            if self.fire_circuit:
                raise ValueError("there is already a fire input")
            self.fire_circuit = Circuit(wire, self._board(wire.board))
            self.fire_circuit.show(self.fire)

    def set_fire(self, fire: bool) -> None:
        with self._timeline:
            if fire == self.fire:
                return
            self.fire = fire
            self._timeline.record("fire", "site", fire)
            if self.fire_circuit:
                self.fire_circuit.show(fire)
            for door in self.doors.values():
                door.feel_fire(fire)

    def clear(self) -> None:
        """End every fault. Doors, buttons and the fire panel stay as people left them."""
        with self._timeline:
            for board in self.boards.values():
                board.clear()
            for door in self.doors.values():
                door.clear()
        for bus in self.buses.values():
            bus.set_echo(False)
            bus.plug()
        for reader in self.readers.values():
            reader.clear()
            reader.plug()

    @property
    def changes(self) -> list[Change]:
        with self._timeline:
            return list(self._timeline.changes)

    def drain_changes(self) -> list[Change]:
        with self._timeline:
            changes = list(self._timeline.changes)
            self._timeline.changes.clear()
            return changes

    def observe(self, observer: Callable[[Change], None]) -> None:
        """Call `observer` with every change, in order, on whichever thread next touches the site."""
        with self._timeline:
            self._timeline.observers.append(observer)

    def advance(self) -> None:
        """Catch up with the clock, so that observers hear of what has happened."""
        with self._timeline:
            pass

    @contextlib.contextmanager
    def frozen(self) -> Iterator[float]:
        """Hold time and other threads still, to read or do several things at one instant."""
        with self._timeline:
            yield self._timeline.now

    def _board(self, board: Board | str) -> Board:
        name = board if isinstance(board, str) else board.name
        if name not in self.boards:
            raise ValueError(f"there is no board {name!r}")
        return self.boards[name]
