"""Judging one release from readback.

Success needs one good read. Failure needs an acknowledged write, and then reads so close together
that a pulse could not have hidden between them. A cut wire looks like a lock that did not move, so that
failure also needs a witness: a sensor that rests on a closed circuit. Whatever is neither is unknown.
"""

from dataclasses import dataclass, field

from gateway.edge.core.samples import Sample, Sensor
from gateway.edge.core.verdict import Verdict
from gateway.protocol.names import Evidence, Reason

# How long after the pulse readback may still settle the matter.
PATIENCE_S = 2.0
# A command that had to wait for its write gets less, so that its answer still comes in time.
_ANSWER_WITHIN_S = 2.75
_LEAST_PATIENCE_S = 0.25
# However long the pulse is, a person can open the door, enter and shut it in little more than this.
_PASSAGE_S = 1.0

ALREADY_RELEASED = "the lock already read released, so no reading could show this release"
_STAYED_LOCKED = "the lock sensor read locked throughout the pulse"
_NO_WITNESS = (
    f"{_STAYED_LOCKED}, but a cut wire reads the same, and no sensor proves that the door stayed shut"
)


@dataclass(slots=True)
class _Reads:
    """The reads of one signal since the write."""

    last_asked_at: float
    latest: bool | None = None
    ever_true: bool = False
    unbroken: bool = True

    def add(self, value: bool, sample: Sample, ends_at: float, max_gap_s: float) -> None:
        if self.last_asked_at < ends_at and sample.at - self.last_asked_at > max_gap_s:
            self.unbroken = False
        self.last_asked_at = sample.asked_at
        self.latest = value
        self.ever_true |= value


@dataclass(kw_only=True, slots=True)
class ReadbackCheck:
    sent_at: float
    pulse_s: float
    reads_relay: bool
    sensors: frozenset[Sensor]
    witness: Sensor | None
    # The state before the write. The lock counts as locked if a release still running moved it.
    lock_was_locked: bool
    lock_was_released: bool
    contact_was_closed: bool
    someone_leaving: bool
    lock_travel_s: float
    waited_s: float = 0.0  # before the write

    ends_at: float = field(init=False)
    _relay: _Reads = field(init=False)
    _lock: _Reads = field(init=False)
    _contact: _Reads = field(init=False)
    _acknowledged: bool = False
    _cut_short: bool = False
    _off_at: float | None = None
    _lock_moved: bool = False
    _door_opened: bool = False

    def __post_init__(self) -> None:
        self.ends_at = self.sent_at + self.pulse_s
        self._relay, self._lock, self._contact = (_Reads(self.sent_at) for _ in range(3))

    @property
    def gives_up_at(self) -> float:
        answer_by = self.sent_at - self.waited_s + self.pulse_s + _ANSWER_WITHIN_S
        return min(self.ends_at + PATIENCE_S, max(answer_by, self.ends_at + _LEAST_PATIENCE_S))

    def written(self, acknowledged: bool, now: float) -> None:
        self._acknowledged = acknowledged
        if acknowledged and not self._cut_short:
            # The board may have started its pulse as late as its reply.
            self.ends_at = now + self.pulse_s

    def cut_short(self, ends_at: float) -> None:
        """A shortened pulse could fit between two reads, so it can no longer be proved absent."""
        if ends_at < self.sent_at + self.pulse_s:
            self._cut_short = True
            self.ends_at = min(self.ends_at, ends_at)

    def switched_off(self, now: float) -> None:
        """The nearest that a board without readback comes to reading off."""
        if not self.reads_relay:
            self._off_at = now

    def read_relay(self, on: bool, sample: Sample) -> None:
        if sample.asked_at >= self.sent_at:
            self._relay.add(on, sample, self.ends_at, self.pulse_s / 2)
            if on:
                self._off_at = None
            elif self._off_at is None and sample.asked_at >= self.ends_at:
                self._off_at = sample.at

    def read(self, sensor: Sensor, value: bool, sample: Sample) -> None:
        if sensor in (Sensor.EXIT, Sensor.OVERRIDE):
            self.someone_leaving |= value
        elif sample.asked_at < self.sent_at:
            return
        elif sensor is Sensor.LOCK:
            self._lock.add(value, sample, self.ends_at, self.pulse_s / 2)
            self._lock_moved |= value and self.lock_was_locked
            self.lock_was_locked |= not value
            self.lock_was_released |= value
        else:
            self._contact.unbroken &= sample.at - self._contact.last_asked_at <= _PASSAGE_S
            self._contact.add(value, sample, self.ends_at, self.pulse_s / 2)
            if value and self.contact_was_closed:
                self._door_opened |= sample.asked_at <= self.ends_at and self._relay.latest is not False
            self.contact_was_closed = not value

    def verdict(self, now: float) -> Verdict | None:
        """None while more readback could still decide."""
        out_of_time = now >= self.gives_up_at
        if evidence := self._evidence(out_of_time):
            return Verdict.confirmed(evidence)
        has_lock = Sensor.LOCK in self.sensors
        if not self.reads_relay and not has_lock:
            if Sensor.CONTACT in self.sensors and now < self.ends_at:
                return None
            detail = "the pulse was sent, but this door has no relay readback and no lock sensor"
            return Verdict.unknown(Reason.NO_READBACK, detail)

        # The lock decides last: it is read again once the relay is off and it has had time to move.
        over = self._off_at is not None and (
            not has_lock or self._lock.last_asked_at >= max(self._off_at, self.sent_at + self.lock_travel_s)
        )
        if not over and not out_of_time:
            return None
        if self._off_at is not None and self._acknowledged and not self._cut_short:
            if self.reads_relay and self._relay.unbroken and not self._relay.ever_true:
                return Verdict.failed(
                    Reason.RELAY_DID_NOT_SWITCH, "the board answered, but its relay never came on"
                )
            if over and has_lock and self._lock.unbroken and not self._lock.ever_true:
                return self._stayed_locked(self._off_at, out_of_time)
        return Verdict.unknown(Reason.READBACK_LOST, self._why_unknown())

    def _stayed_locked(self, off_at: float, out_of_time: bool) -> Verdict | None:
        contact = self._contact
        stayed_shut = self.witness is Sensor.CONTACT and contact.unbroken and not contact.ever_true
        # A lock whose sensor is cut still lets the door open until it has moved back.
        relocked_at = max(off_at, self.ends_at) + self.lock_travel_s
        if self.witness is Sensor.LOCK or (stayed_shut and contact.last_asked_at >= relocked_at):
            return Verdict.failed(Reason.LOCK_DID_NOT_RELEASE, _STAYED_LOCKED)
        if stayed_shut and not out_of_time:
            return None  # the contact's last read is still to come
        return Verdict.unknown(Reason.LOCK_DID_NOT_RELEASE, _NO_WITNESS)

    def _evidence(self, out_of_time: bool) -> Evidence | None:
        if self._lock_moved:
            return Evidence.LOCK
        # Someone may be leaving by the handle, so a relay that can be read is heard first.
        relay_allows = self._relay.ever_true or (
            self._relay.latest is None and (out_of_time or not self.reads_relay)
        )
        if self._door_opened and relay_allows and not self.someone_leaving:
            return Evidence.DOOR
        lock_is_no_use = Sensor.LOCK not in self.sensors or (
            self.lock_was_released and not self.lock_was_locked
        )
        if self._relay.ever_true and lock_is_no_use:
            return Evidence.RELAY
        return None

    def _why_unknown(self) -> str:
        if self._cut_short:
            return "the pulse was ended early, before readback showed a release"
        if self._lock.ever_true and not self.reads_relay:
            return ALREADY_RELEASED
        if not self._acknowledged:
            return "the write was not acknowledged, and readback showed no release"
        if self._lock.ever_true:
            return "the lock sensor already read released, and the relay was not read on"
        if self._relay.latest and self._lock.latest is False:
            return "the lock sensor read locked, but the relay was not read off again"
        return "readback had gaps, and showed no release"
