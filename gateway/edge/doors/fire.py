"""The fire panel's contact. It only raises an alarm: fire release is wired to the lock."""

import asyncio
from collections.abc import Collection

from gateway.edge.config.wiring import Input
from gateway.edge.core.samples import Sample
from gateway.edge.core.signals import READ_AGAIN_S, Signal
from gateway.edge.doors.board import Board, ReadKind
from gateway.edge.doors.door import Door
from gateway.edge.events.recorder import Recorder
from gateway.protocol.names import Alarm


class FireInput:
    def __init__(self, wired: Input, board: Board, doors: Collection[Door], recorder: Recorder) -> None:
        self.read_within_s: float | None = None
        self._wired = wired
        self._doors = doors
        self._recorder = recorder
        self._signal = Signal(wired.debounce_s)
        # Ahead of the doors, so that they know why their locks let go.
        board.watchers[board.read_for_input(wired.number)].insert(0, self)

    def observe(self, board: Board, kind: ReadKind, sample: Sample | None) -> None:
        signal, now = self._signal, asyncio.get_running_loop().time()
        signal.read(sample.levels[self._wired.number] == self._wired.true_level if sample else None, now)
        self.read_within_s = READ_AGAIN_S if signal.settling else None
        # A contact that chatters counts as active.
        active = signal.chattering or signal.value
        if active is not None:
            self._recorder.alarm(Alarm.FIRE, active, detail="the fire input is active")
            for door in self._doors:
                door.supervisor.set_fire(active, now)
