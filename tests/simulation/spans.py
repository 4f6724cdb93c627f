"""Sets of stretches of time."""

import math
from bisect import bisect_left, bisect_right
from itertools import pairwise


class Spans:
    def __init__(self, spans=()):
        self.starts, self.ends = [], []
        for start, end in sorted(spans):
            if self.ends and start <= self.ends[-1]:
                self.ends[-1] = max(self.ends[-1], end)
            elif start <= end:
                self.starts.append(start)
                self.ends.append(end)

    @classmethod
    def while_active(cls, changes):
        """From the simulator's changes of one thing, which alternate."""
        times = [change.time for change in changes]
        return cls(zip(times[::2], [*times[1::2], math.inf], strict=False))

    @classmethod
    def where(cls, holds, turns):
        """`holds` is asked once between each two of the times at which its answer can turn."""
        return cls((s, e) for s, e in pairwise(sorted(set(turns))) if holds((s + e) / 2))

    def __iter__(self):
        return zip(self.starts, self.ends, strict=True)

    def __or__(self, other):
        return Spans([*self, *other])

    def longer(self, seconds):
        return Spans((start, end + seconds) for start, end in self)

    def touches(self, start, end):
        at = bisect_left(self.ends, start)
        return at < len(self.ends) and self.starts[at] <= end

    def covers(self, start, end):
        at = bisect_left(self.ends, end)
        return at < len(self.ends) and self.starts[at] <= start

    def within(self, start, end):
        places = range(bisect_left(self.ends, start), bisect_right(self.starts, end))
        return [(max(start, self.starts[at]), min(end, self.ends[at])) for at in places]

    def without(self, other):
        for start, end in self:
            for gap_start, gap_end in other.within(start, end):
                if start < gap_start:
                    yield start, gap_start
                start = gap_end
            if start < end:
                yield start, end
