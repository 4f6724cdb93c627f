"""The alarms of the gateway, its boards and its readers. Each door's supervisor keeps that door's own."""

from gateway.edge.events.recorder import Recorder
from gateway.protocol.names import Alarm


class Alarms:
    def __init__(self, recorder: Recorder) -> None:
        self.active: set[tuple[Alarm, str]] = set()  # each with its board or reader, or ""
        self._recorder = recorder

    def set(
        self,
        name: Alarm,
        active: bool,
        *,
        board: str | None = None,
        reader: str | None = None,
        detail: str | None = None,
    ) -> None:
        """Raise or clear an alarm, if that is a change."""
        key = name, board or reader or ""
        if active != (key in self.active):
            self.active ^= {key}
            detail = detail if active else None
            self._recorder.event(name, active=active, board=board, reader=reader, detail=detail)
