"""How long to wait before trying again."""


class Backoff:
    """A pause that doubles with each failure in a row, from `first_s` up to `longest_s`."""

    def __init__(self, first_s: float, longest_s: float) -> None:
        self._first_s, self._longest_s = first_s, longest_s
        self._failures = 0

    def after(self, failures: int) -> float:
        """For a caller that keeps the count itself, as in a database. The first failure is 1."""
        return min(self._first_s * 2.0 ** min(failures - 1, 64), self._longest_s)

    def failed(self) -> float:
        """Counts a failure, and returns the pause."""
        self._failures += 1
        return self.after(self._failures)

    def reset(self) -> None:
        self._failures = 0
