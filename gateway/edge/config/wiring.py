"""What is connected where: checking it, and making the drivers for it."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from gateway.edge.hardware.board_settings import SERIAL_KEYS, BoardSettings
from gateway.edge.hardware.boards import driver_class
from gateway.edge.hardware.boards.base import Driver
from gateway.edge.hardware.link import Link


class Input(NamedTuple):
    board: str
    number: int
    true_level: bool
    debounce_s: float | None = None


class Wiring(NamedTuple):
    boards: Mapping[str, BoardSettings]
    relays: Mapping[str, tuple[str, int]]  # by door: its board and relay
    inputs: Mapping[str, Input]  # by their place in the configuration

    def driver_class(self, board: str) -> type[Driver]:
        return driver_class(self.boards[board].driver)

    def bus(self, board: str) -> str:
        """The same for boards on one link, however each spells it."""
        link = self.boards[board].link
        return os.path.realpath(link) if link.startswith("/") else link.lower().rstrip("/")

    def relays_of(self, board: str) -> set[int]:
        return {relay for name, relay in self.relays.values() if name == board}

    def doors_on(self, board: str, relay: int) -> list[str]:
        return [door for door, wired in self.relays.items() if wired == (board, relay)]

    def inputs_of(self, board: str) -> set[int]:
        return {each.number for each in self.inputs.values() if each.board == board}

    def drivers(self, new_link: Callable[[BoardSettings], Link] | None = None) -> dict[str, Driver]:
        """A driver for each board that is in use. No link is opened yet."""
        links: dict[str, Link] = {}
        drivers = {}
        for name, settings in self.boards.items():
            relays, inputs = self.relays_of(name), self.inputs_of(name)
            if relays or inputs:
                family, bus = self.driver_class(name), self.bus(name)
                if bus not in links:
                    links[bus] = (new_link or family.new_link)(settings)
                drivers[name] = family(settings, links[bus], relays, inputs)
        return drivers


def wiring_mistakes(wiring: Wiring) -> Iterator[str]:
    if mistakes := list(_board_mistakes(wiring)):
        yield from mistakes
        return
    yield from _bus_mistakes(wiring)
    yield from _relay_mistakes(wiring)
    yield from _input_mistakes(wiring)


def _board_mistakes(wiring: Wiring) -> Iterator[str]:
    for name, board in wiring.boards.items():
        try:
            family = wiring.driver_class(name)
            family.check(board)
            family.check_numbers(board, wiring.relays_of(name), wiring.inputs_of(name))
        except ValueError as error:
            yield f"boards.{name}.{error}"


def _bus_mistakes(wiring: Wiring) -> Iterator[str]:
    buses: dict[str, dict[int | None, str]] = {}
    for name, board in wiring.boards.items():
        neighbours = buses.setdefault(wiring.bus(name), {})
        address = wiring.driver_class(name).address(board)
        if first := next(iter(neighbours.values()), None):
            if address is None or None in neighbours:
                yield f'boards.{name}.link: board "{first}" has it too and cannot share; use another'
            elif (protocol := wiring.driver_class(first).protocol) != wiring.driver_class(name).protocol:
                yield (
                    f'boards.{name}.link: board "{first}" speaks {protocol} on it, and one could take the '
                    "other's frames for a command; use another link"
                )
            elif address in neighbours:
                yield (
                    f'boards.{name}.unit: {address} is already board "{neighbours[address]}" on this link; '
                    "give each board its own unit"
                )
            for key in sorted(SERIAL_KEYS):
                if getattr(board, key, None) != getattr(wiring.boards[first], key, None):
                    yield f'boards.{name}.{key}: differs from board "{first}" on this link; make them equal'
        neighbours[address] = name


def _relay_mistakes(wiring: Wiring) -> Iterator[str]:
    owners: dict[tuple[str, int], str] = {}
    for door, (board, relay) in wiring.relays.items():
        if board not in wiring.boards:
            yield f"doors.{door}.board: {_no_board(wiring, board)}"
        elif relay not in (numbers := wiring.driver_class(board).relay_numbers):
            yield f'doors.{door}.relay: board "{board}" has no relay {relay}; use {_span(numbers)}'
        elif (owner := owners.setdefault((board, relay), door)) != door:
            yield (
                f'doors.{door}.relay: relay {relay} of board "{board}" already belongs to door "{owner}"; '
                "give each door its own"
            )


def _input_mistakes(wiring: Wiring) -> Iterator[str]:
    owners: dict[tuple[str, int], str] = {}
    for place, (board, number, *_) in wiring.inputs.items():
        if board not in wiring.boards:
            if board not in (name for name, _ in wiring.relays.values()):
                yield f"{place}.board: {_no_board(wiring, board)}"
            continue
        family = wiring.driver_class(board)
        numbers = family.input_numbers
        owner = owners.setdefault((board, number), place)
        if family.latches:
            # A locker's own latch is checked as its relay.
            if place not in {f"doors.{door}.lock_sensor" for door in wiring.doors_on(board, number)}:
                yield f'{place}: board "{board}" has only latches; name another, with board = "NAME"'
        elif not numbers:
            yield f'{place}: board "{board}" has no inputs; name one that has, with board = "NAME"'
        elif number not in numbers:
            yield f'{place}.input: board "{board}" has no input {number}; use {_span(numbers)}'
        elif family.shared_pins and number in wiring.relays_of(board):
            yield f'{place}.input: pin {number} of board "{board}" drives a relay; use another'
        elif owner != place and not _can_share(owner, place):
            yield f'{place}.input: input {number} of board "{board}" is already {owner}; use another'


def _can_share(first: str, second: str) -> bool:
    """One key switch or exit button may serve two doors."""
    return any(first.endswith(kind) and second.endswith(kind) for kind in (".override", ".exit_button"))


def _span(numbers: range) -> str:
    return f"{numbers[0]} to {numbers[-1]}"


def _no_board(wiring: Wiring, board: str) -> str:
    return f'no board "{board}"; use one of: {", ".join(wiring.boards)}'
