"""Finding the `seq` numbers that never arrive. No I/O: the time is passed in.

Alarms and results may overtake a backlog of older records, so a jump is not yet a gap. It becomes one when
none of its numbers has arrived for `PATIENCE_S`.
"""

import bisect
from collections import OrderedDict
from dataclasses import dataclass, field

from gateway.client.notices import Gap

PATIENCE_S = 10.0

_Journal = tuple[str, str | None]


@dataclass(slots=True)
class _Span:
    """All numbers from `low` to `high` have arrived, but for the sorted ranges in `missing`."""

    low: int
    high: int
    missing: list[tuple[int, int]] = field(default_factory=list)

    def add(self, seq: int) -> bool:
        """Whether it was one of the missing numbers, or lies before all that have arrived."""
        if seq > self.high:
            self.expect(seq - 1)
            self.high = seq
            return False
        if seq < self.low:
            self.missing[:0] = _ranges((seq + 1, self.low - 1))
            self.low = seq
            return True
        at = bisect.bisect_right(self.missing, seq, key=lambda each: each[0]) - 1
        if at < 0 or seq > self.missing[at][1]:
            return False
        first, last = self.missing[at]
        self.missing[at : at + 1] = _ranges((first, seq - 1), (seq + 1, last))
        return True

    def expect(self, seq: int) -> None:
        self.missing += _ranges((self.high + 1, seq))
        self.high = max(self.high, seq)


class GapFinder:
    def __init__(self, patience_s: float | None = None) -> None:
        self._patience_s = PATIENCE_S if patience_s is None else patience_s
        self._spans: dict[str, dict[str | None, _Span]] = {}
        # Oldest first: when the wait began, and the highest number that it is for.
        self._waits: OrderedDict[_Journal, tuple[float, int]] = OrderedDict()

    def arrived(self, gateway: str, epoch: str | None, seq: int, now: float) -> None:
        span = self._span(gateway, epoch, seq - 1)
        wait = self._waits.get((gateway, epoch))
        if span.add(seq) and wait and seq <= wait[1]:
            del self._waits[gateway, epoch]  # The backlog is moving, so wait afresh.
        self._watch((gateway, epoch), span, now)

    def announced(self, gateway: str, epoch: str | None, seq: int, now: float) -> None:
        """A status named the latest number, which shows a loss that no later record follows.

        Nothing before the first number that is heard of is missed. So a caller that keeps records from run
        to run first announces where they end.
        """
        span = self._span(gateway, epoch, seq)
        span.expect(seq)
        self._watch((gateway, epoch), span, now)

    def complete_to(self, gateway: str, epoch: str | None) -> int:
        """Up to this number, each record has arrived or was returned in a gap. The journal must be known."""
        span = self._spans[gateway][epoch]
        return span.missing[0][0] - 1 if span.missing else span.high

    def forget(self, gateway: str) -> None:
        for epoch in self._spans.pop(gateway, ()):
            self._waits.pop((gateway, epoch), None)

    def overdue(self, now: float, listening_since: float) -> list[Gap]:
        """Each gap is returned once."""
        gaps = []
        while self._waits:
            (gateway, epoch), (since, highest) = next(iter(self._waits.items()))
            if now < max(since, listening_since) + self._patience_s:
                break
            del self._waits[gateway, epoch]
            span = self._spans[gateway][epoch]
            gaps += [
                Gap(gateway=gateway, epoch=epoch, first_seq=first, last_seq=last)
                for first, last in span.missing
                if first <= highest
            ]
            span.missing = [each for each in span.missing if each[0] > highest]
            self._watch((gateway, epoch), span, now)
        return gaps

    def _span(self, gateway: str, epoch: str | None, start_after: int) -> _Span:
        return self._spans.setdefault(gateway, {}).setdefault(epoch, _Span(start_after + 1, start_after))

    def _watch(self, journal: _Journal, span: _Span, now: float) -> None:
        if span.missing:
            self._waits.setdefault(journal, (now, span.high))
        else:
            self._waits.pop(journal, None)


def _ranges(*ranges: tuple[int, int]) -> list[tuple[int, int]]:
    return [(first, last) for first, last in ranges if first <= last]
