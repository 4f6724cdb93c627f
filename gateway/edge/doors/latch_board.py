"""A locker board. Each latch takes a read of its own, so the latches are polled one at a time."""

import math

from gateway.edge.doors.board import JUST_READ_S, Board, ReadKind
from gateway.edge.hardware.turns import Priority


class LatchBoard(Board):
    # An unlock keeps the line for 0.3 s. Behind a queue of them, a latch would be read too late to confirm.
    _first_readback = Priority.LATCH_READBACK
    _polls = -1
    _next_poll_at = -math.inf

    def read_for_input(self, number: int) -> ReadKind:
        return number

    def is_ready(self, since: float, relay: int) -> bool:
        sample = self.samples.get(relay)
        return bool(self.online) and sample is not None and sample.asked_at >= since - JUST_READ_S

    async def ensure_online(self, since: float, relay: int) -> bool:
        """Only a change from shut to open confirms, so the latch is read before it is released."""
        if await super().ensure_online(since, relay) and not self.is_ready(since, relay):
            await self._read(relay, Priority.PULSE)
        return bool(self.online)

    def _all_reads(self) -> list[ReadKind | None]:
        return list(self.driver.inputs)

    def _reads_of_a_round(self) -> list[tuple[ReadKind | None, Priority]]:
        """The latches that doors are waiting for, and at the pace of `poll_s` the next of all."""
        reads: list[tuple[ReadKind | None, Priority]] = [
            (latch, Priority.READBACK)
            for latch in self.samples
            if any(door.read_within_s is not None for door in self.watchers[latch])
        ]
        if not reads or self._loop.time() >= self._next_poll_at:
            self._next_poll_at = self._loop.time() + self.driver.settings.poll_s
            self._polls += 1
            reads.append((self._reads[self._polls % len(self._reads)], Priority.POLL))
        return reads
