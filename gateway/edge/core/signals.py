"""One input, debounced, and muted while it chatters."""

DEBOUNCE_S = 0.04
READ_AGAIN_S = DEBOUNCE_S * 1.25  # while a signal is settling
# A burst of this many changes, or more than one every two seconds for long, is chatter.
_BURST = 16.0
_CHANGES_PER_S = 0.5
_CALM_S = 5.0


class Signal:
    def __init__(self, debounce_s: float | None = None) -> None:
        self.debounce_s = debounce_s or DEBOUNCE_S
        self.raw: bool | None = None
        self._steady: bool | None = None
        self.chattering = False
        self.raw_since = 0.0
        self._allowance = _BURST

    @property
    def value(self) -> bool | None:
        """None while it is unreadable or chattering."""
        return None if self.chattering else self._steady

    @property
    def settling(self) -> bool:
        return self.raw != self.value

    @property
    def latest(self) -> bool | None:
        """The last read, for decisions that cannot wait for a second one."""
        return None if self.chattering else self.raw

    def read(self, raw: bool | None, now: float) -> bool:
        """Returns whether it settled on the other value, chattering or not. A first reading is no change."""
        if raw != self.raw:
            if raw is not None and self.raw is not None:
                self._allowance = min(_BURST, self._allowance + (now - self.raw_since) * _CHANGES_PER_S) - 1
                if self._allowance < 0:
                    self.chattering, self._allowance = True, 0.0
            self.raw, self.raw_since = raw, now
        if self.chattering and now - self.raw_since >= _CALM_S:
            self.chattering = False
        if raw is None or self._steady is None:
            self._steady = raw
        elif raw != self._steady and now - self.raw_since >= self.debounce_s:
            self._steady = raw
            return True
        return False

    def expect_changes(self, count: int = 6) -> None:
        """Something happened that explains a few more changes: busy is not chattering."""
        if not self.chattering:
            self._allowance = min(_BURST, self._allowance + count)
