"""Telling a fresh reply from a late one, on wires whose replies do not name their request.

While k requests of one kind are unanswered, at most k of the next replies can be theirs. So if k + 1 replies
agree, one of them is fresh. That needs no silence on the bus, which would hold up the other boards.
"""

from collections import deque
from collections.abc import Mapping

from gateway.core.samples import Sample

# A reply is taken to come within this time or never.
LATEST_REPLY_S = 5.0


class LateReplies:
    """The unanswered requests of one kind to one board."""

    def __init__(self) -> None:
        self._missed_at: deque[float] = deque()
        self._candidate: Sample | None = None
        self._needed = 0

    def missed(self, now: float) -> None:
        self.owed(now)
        self._missed_at.append(now)

    def owed(self, now: float) -> int:
        while self._missed_at and now - self._missed_at[0] > LATEST_REPLY_S:
            self._missed_at.popleft()
        return len(self._missed_at)

    def weigh(self, levels: Mapping[int, bool], asked_at: float, at: float) -> Sample | None:
        first = self._candidate
        owed = self.owed(asked_at)
        if first is None or first.levels != levels or owed < self._needed - 1:
            first = self._candidate = Sample(levels, asked_at, at)
            self._needed = owed
        else:
            self._needed -= 1
        if self._needed:
            return None
        self._candidate = None
        return Sample(levels, first.asked_at, at)
