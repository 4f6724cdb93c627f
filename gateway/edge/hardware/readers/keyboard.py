"""Readers that act as a USB keyboard. They need the extra `keyboard`."""

from gateway.edge.hardware.readers.base import ReaderLost
from gateway.edge.hardware.readers.text_reader import TextReader, TextSettings
from gateway.edge.hardware.wires import Wire


class KeyboardReader(TextReader):
    settings_model = TextSettings
    _left_to_service = False

    def leave_to_service(self) -> None:
        self._left_to_service = True

    def _new_wire(self) -> Wire:
        try:
            from gateway.edge.hardware.readers.key_events import KeyboardWire
        except ImportError as error:  # This stops only this reader, and never the doors.
            raise ReaderLost(f"{error.name} is not installed; install door-gateway[keyboard]") from None
        return KeyboardWire(self.settings.link, lambda: not self._left_to_service)
