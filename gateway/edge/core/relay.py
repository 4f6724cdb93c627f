"""When one relay should be on, and when it must be switched off.

A release lasts while any reason for it does. A board with a timer ends it unaided. The gateway switches off
whenever it cannot count on that, and whenever the relay reads on without a reason.
"""

import math
from collections.abc import Iterable
from enum import StrEnum, auto
from typing import NamedTuple

from gateway.edge.core.samples import Sample
from gateway.protocol.names import ModeReason

NEVER = -math.inf
# The longest that a door stays released if the gateway dies during a hold.
HOLD_PULSE_S = 10.0
_MIN_FIRST_HOLD_PULSE_S = 2.0
OFF_EVERY_S = 1.0
_OFF_AGAIN_S = 0.2
_OFFS_WITHOUT_READBACK = 3
_RENEW_AGAIN_S = 0.3
# Power cuts drop relays, so a hold is renewed only on a reading as fresh as this.
_SEEN_ON_WITHIN_S = 1.0
# A board's timer may differ from ours by this much, and a hundredth of the pulse.
_TIMER_SLACK_S = 0.1


class Timer(NamedTuple):
    """The pulse lengths that a board can time: multiples of `step_s`, up to `max_s`."""

    step_s: float
    max_s: float

    def steps(self, seconds: float) -> int:
        return max(1, math.ceil(min(seconds, self.max_s) / self.step_s - 1e-6))

    def round_up(self, seconds: float) -> float:
        return self.steps(seconds) * self.step_s

    def can_time(self, seconds: float) -> bool:
        return math.isclose(self.round_up(seconds), seconds)


class ReleaseReason(StrEnum):
    OPEN = auto()
    HOLD = auto()
    EXIT = auto()
    CREDENTIAL = auto()
    SCHEDULE = auto()


# These last for a chain of pulses. Below, "hold" means either.
HOLDING_REASONS = (ReleaseReason.HOLD, ReleaseReason.SCHEDULE)


def first_pulse_s(hold_s: float, pulse_s: float) -> float:
    """A hold is judged on one ordinary pulse, long enough to be renewed before it ends."""
    return min(hold_s, HOLD_PULSE_S, max(pulse_s, _MIN_FIRST_HOLD_PULSE_S))


class _Pulse(NamedTuple):
    """A pulse that a board times."""

    on_until: float
    over_by: float


class Relay:
    def __init__(self, timer: Timer | None, reads_back: bool) -> None:
        self.timer = timer
        self.reads_back = reads_back
        self.on: bool | None = None  # as last read
        self.releasing = False
        self.held: set[ReleaseReason] = set()  # the holding reasons whose first pulse has worked
        self.hold_ended_by = ModeReason.TIME_OVER
        self.ended_at = NEVER
        self.overdue_since: float | None = None  # it should be off, and is not known to be
        self.stray_at = NEVER  # it was last read on after something else switched it
        self._wanted: dict[ReleaseReason, float] = {}
        self._written_at = NEVER
        self._read_off_since_write = False
        self._seen_off = False
        self._seen_on_at = NEVER
        self._timer_ends_at = NEVER
        self._sure = _Pulse(NEVER, NEVER)  # the last that is known to have taken
        self._unproven: _Pulse | None = None  # the first pulse of a hold since then, unacknowledged
        self._tolerated_until = NEVER
        self._acknowledged = False
        self._renew_at = NEVER
        self._offs_owed = 0
        self._offs_missed = 0
        self._next_off_at = NEVER
        # An earlier process may have left it on.
        self._owe_off()

    @property
    def wanted_until(self) -> float:
        return max(self._wanted.values(), default=NEVER)

    @property
    def holding(self) -> bool:
        return bool(self.held)

    @property
    def owes_off(self) -> bool:
        return self._offs_owed > 0

    def release(self, pulses: list[tuple[ReleaseReason, float]], now: float) -> float:
        """Note a write that is about to go out for pulses of so many seconds. Returns the length to write."""
        if self._read_off_since_write:
            # Carrying over what is left of a pulse that is not running would be a retry of it.
            self._wanted.clear()
            self._timer_ends_at = NEVER
            self._end_hold(ModeReason.RELAY_DROPPED)
        for reason, seconds in pulses:
            self._wanted[reason] = max(self._wanted.get(reason, NEVER), now + seconds)
        self.releasing = True
        self.overdue_since = None
        self._offs_owed = self._offs_missed = 0
        self._next_off_at = NEVER
        self._seen_off = False
        return self._write(max(seconds for _, seconds in pulses), now)

    def written(self, acknowledged: bool, now: float) -> None:
        length_s = self._timer_ends_at - self._written_at
        self._acknowledged = acknowledged
        if self.timer:
            self._tolerated_until = now + length_s * 1.01 + _TIMER_SLACK_S
            self._renew_at = self._written_at + length_s / 2 if acknowledged else now + _RENEW_AGAIN_S
            pulse = _Pulse(self._timer_ends_at, self._tolerated_until)
            if acknowledged or not self.holding:
                self._sure, self._unproven = pulse, None
            else:
                self._unproven = min(self._unproven or pulse, pulse)

    def hold(self, until: float, reason: ReleaseReason = ReleaseReason.HOLD) -> None:
        """Carry on a hold whose first pulse has been seen to work, unless that pulse is over."""
        if reason in self._wanted:
            self._wanted[reason] = max(self._wanted[reason], until)
            self.held.add(reason)

    def move_end(self, reason: ReleaseReason, until: float) -> None:
        """For a running hold whose end follows the wall clock. Jitter must not call for one more pulse."""
        if abs(until - self._wanted[reason]) > _TIMER_SLACK_S / 2:
            self._wanted[reason] = until

    def renewal_due(self, now: float) -> bool:
        return self._may_renew(now) and now >= self._renew_at

    def renew(self, now: float) -> float | None:
        """Note the next pulse of a hold. Returns the length to write, or None if it is no longer wanted."""
        if not self._may_renew(now):
            return None
        self._renew_at = math.inf
        return self._write(min(HOLD_PULSE_S, self._held_until() - now), now)

    def put_off_renewal(self, now: float) -> None:
        self._renew_at = now + _RENEW_AGAIN_S

    def end_by(self, until: float, reasons: Iterable[ReleaseReason]) -> None:
        for reason in reasons:
            if reason in self._wanted:
                self._wanted[reason] = min(self._wanted[reason], until)
            self.held.discard(reason)

    def advance(self, now: float) -> bool:
        """Returns whether the release has just ended."""
        for reason in HOLDING_REASONS:
            if now >= self._wanted.get(reason, math.inf):
                self._end_hold(ModeReason.TIME_OVER, [reason])
        if self.holding and self._read_off_since_write:
            self._end_hold(ModeReason.RELAY_DROPPED)
        elif self.holding and self._needs_another_pulse() and now >= self._chain_breaks_at():
            self._end_hold(ModeReason.BOARD_LOST)
        if not self.releasing or now < self.wanted_until:
            return False
        self._wanted.clear()
        self.releasing = False
        self.ended_at = now
        board_ends_it = self.timer and self._acknowledged and self._timer_ends_at <= now + _TIMER_SLACK_S / 2
        if not board_ends_it:
            self._owe_off()
            self._tolerated_until = now
        if not self.timer:
            self.overdue_since = now
        return True

    def next_change(self, now: float) -> float:
        """When `advance` or `renewal_due` next has news."""
        if not self.releasing:
            return math.inf
        times = [self.wanted_until, *(self._wanted.get(reason, math.inf) for reason in HOLDING_REASONS)]
        if self.holding and self._needs_another_pulse():
            times += [self._renew_at if self._may_renew(now) else math.inf, self._chain_breaks_at()]
        return min(times)

    def read(self, on: bool, sample: Sample) -> None:
        self.on = on
        self._seen_on_at = sample.asked_at if on else NEVER
        if sample.asked_at < self._written_at:
            return
        if self.releasing:
            self._read_off_since_write = not on
            if on and self._unproven and sample.asked_at >= self._sure.over_by:
                # It outlasted the last pulse that we knew of, so a later one took.
                self._sure, self._unproven = self._unproven, None
        elif sample.asked_at < self.ended_at:
            return
        elif not on:
            self._seen_off = True
            self.overdue_since = None
        elif self._seen_off or sample.asked_at >= self._tolerated_until:
            if self._seen_off:
                self.stray_at = sample.at
            if self.overdue_since is None:
                self.overdue_since = sample.at
            self._owe_off()

    def reconnected(self) -> None:
        """Without readback there is no telling what the relay did meanwhile."""
        if not self.reads_back:
            self._end_hold(ModeReason.BOARD_LOST)
            if not self.releasing:
                self._owe_off()

    def off_due(self, now: float) -> bool:
        return self._offs_owed > 0 and now >= self._next_off_at

    def switched_off(self, delivered: bool, now: float) -> None:
        if self.releasing:
            return
        if not delivered:
            self._offs_missed += 1
            self._next_off_at = now + (_OFF_AGAIN_S if self._offs_missed == 1 else OFF_EVERY_S)
            return
        self._offs_owed = max(0, self._offs_owed - 1)
        self._offs_missed = 0
        self._next_off_at = now + (OFF_EVERY_S if self.reads_back else _OFF_AGAIN_S / 2)
        if not self.on:
            self.overdue_since = None

    def _write(self, seconds: float, now: float) -> float:
        # A write replaces the running pulse, so it must cover what is still wanted of that.
        seconds = max(seconds, min(self._timer_ends_at, self.wanted_until) - now)
        length_s = self.timer.round_up(seconds) if self.timer else seconds
        self._written_at = now
        self._timer_ends_at = now + length_s
        self._read_off_since_write = self._acknowledged = False
        return length_s

    def _owe_off(self) -> None:
        self._offs_owed = 1 if self.reads_back else _OFFS_WITHOUT_READBACK

    def _held_until(self) -> float:
        return max((self._wanted[reason] for reason in self.held), default=NEVER)

    def _needs_another_pulse(self) -> bool:
        return self.timer is not None and self._sure.on_until < self._held_until() - 1e-3

    def _may_renew(self, now: float) -> bool:
        """A pulse sent after the relay may have dropped would be a second release for one command."""
        surely_on = not self._read_off_since_write and now < self._sure.on_until - _TIMER_SLACK_S
        just_seen = now - self._seen_on_at <= _SEEN_ON_WITHIN_S
        return self.holding and surely_on and just_seen and self._needs_another_pulse()

    def _end_hold(self, why: ModeReason, reasons: Iterable[ReleaseReason] = HOLDING_REASONS) -> None:
        for reason in reasons:
            self._wanted.pop(reason, None)
            self.held.discard(reason)
        self.hold_ended_by = why

    def _chain_breaks_at(self) -> float:
        return (self._unproven or self._sure).on_until - _TIMER_SLACK_S
