"""A door's mode, and the event that says why it changed."""

from gateway.edge.core.relay import Relay, ReleaseReason
from gateway.edge.doors.lockdown import Lockdown
from gateway.edge.events.recorder import Recorder
from gateway.edge.journal.door_state import ReportedMode
from gateway.protocol.names import EventName, Mode, ModeReason

# A hold ends sooner than a schedule, so it is the one to show.
_HOLDING_MODES = {Mode.HOLD_OPEN: ReleaseReason.HOLD, Mode.SCHEDULED: ReleaseReason.SCHEDULE}


class DoorMode:
    def __init__(self, door: str, relay: Relay, lockdown: Lockdown, recorder: Recorder) -> None:
        self._door, self._relay, self._lockdown, self._recorder = door, relay, lockdown, recorder
        self._reported = self.current
        self._hold_id: str | None = None

    @property
    def current(self) -> Mode:
        if self._door in self._lockdown:
            return Mode.LOCKDOWN
        return next((mode for mode, why in _HOLDING_MODES.items() if why in self._relay.held), Mode.NORMAL)

    def report(self, reason: ModeReason, command_id: str | None) -> None:
        """Call after anything that may have changed the mode."""
        if reason is ModeReason.HOLD_OPEN:
            self._hold_id = command_id
        if (mode := self.current) is not self._reported:
            hold_id = self._hold_id if self._reported is Mode.HOLD_OPEN else None
            self._reported = mode
            self._send(reason, command_id or hold_id)

    def report_end_of_hold(self) -> None:
        """A hold or a schedule can also end by itself. The event then names a hold's own command."""
        if (why := _HOLDING_MODES.get(self._reported)) and why not in self._relay.held:
            self.report(self._relay.hold_ended_by, None)

    def report_restart(self, before: ReportedMode | None) -> None:
        """`before` is the last that an earlier process reported, unless that was `normal`."""
        if (before.mode if before else Mode.NORMAL) != self._reported:
            self._send(ModeReason.RESTART, before.command_id if before else None)

    def _send(self, reason: ModeReason, command_id: str | None) -> None:
        self._recorder.event(
            EventName.MODE_CHANGED,
            door=self._door,
            command_id=command_id,
            mode=self._reported.value,
            reason=reason.value,
        )
