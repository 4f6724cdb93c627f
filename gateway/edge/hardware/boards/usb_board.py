"""What USB relay boards share: a serial port to themselves, and no timer."""

from gateway.edge.hardware.board_settings import BoardSettings
from gateway.edge.hardware.boards.base import Driver


class UsbBoard(Driver):
    @classmethod
    def check(cls, settings: BoardSettings) -> None:
        # A network could deliver a switch-on late, with nothing to end it.
        if not settings.link or "://" in settings.link or "\0" in settings.link:
            raise ValueError(f'link: driver "{settings.driver}" needs a serial port\'s path')
