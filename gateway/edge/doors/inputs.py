"""Where a door's sensors are wired, and what that says about their readings."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gateway.edge.config.doors import DoorSettings
from gateway.edge.config.wiring import Input
from gateway.edge.core.samples import Sample, Sensor
from gateway.edge.doors.board import Board, ReadKind
from gateway.edge.hardware.boards.base import Channel


class _Wire(NamedTuple):
    board: Board
    kind: ReadKind
    wired: Input


class DoorInputs:
    def __init__(self, settings: DoorSettings, boards: Mapping[str, Board]) -> None:
        self._relay_board = boards[settings.board]
        # Exit and override come first, so that a movement in the same read already has its cause.
        self._wires = {
            sensor: _Wire(boards[wired.board], boards[wired.board].read_for_input(wired.number), wired)
            for sensor, wired in reversed(settings.inputs().items())
        }
        self.sensors = frozenset(self._wires)
        self.reads = list(dict.fromkeys((wire.board, wire.kind) for wire in self._wires.values()))
        # One read for each board after a write. The one that can confirm the release comes first.
        lock = self._wires.get(Sensor.LOCK)
        first: dict[Board, ReadKind] = {lock.board: lock.kind} if lock else {}
        for board, kind in [(self._relay_board, Channel.RELAYS), *self.reads]:
            first.setdefault(board, kind)
        self.readbacks = list(first.items())
        self.first_inputs = [
            wire.wired.number for wire in self._wires.values() if wire[:2] == self.readbacks[0]
        ]

    def values(
        self, board: Board, kind: ReadKind, sample: Sample | None
    ) -> Iterator[tuple[Sensor, bool | None]]:
        for sensor, (its_board, its_kind, wired) in self._wires.items():
            if its_board is board and its_kind == kind:
                yield sensor, sample.levels[wired.number] == wired.true_level if sample else None

    def read_since(self, sensor: Sensor, since: float) -> bool:
        wire = self._wires.get(sensor)
        sample = wire.board.samples.get(wire.kind) if wire else None
        return sample is not None and sample.asked_at >= since

    def unreadable(self) -> str | None:
        """What cannot be read although the relay's board answers. Its own absence has an alarm already."""
        if not self._relay_board.online:
            return None
        if cause := self._relay_board.unreadable.get(Channel.RELAYS):
            return f"the relay cannot be read: {cause}"
        for sensor, (board, kind, _) in self._wires.items():
            if cause := "it is offline" if board.online is False else board.unreadable.get(kind):
                return f'{sensor} cannot be read from board "{board.name}": {cause}'
        return None
