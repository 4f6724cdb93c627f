"""What USB relay boards share: a serial port to themselves, and no timer."""

from typing import ClassVar

from gateway.edge.hardware.board_settings import BoardSettings, SerialSettings
from gateway.edge.hardware.boards.base import Driver


class UsbSettings(SerialSettings):
    unit: ClassVar[None] = None  # not a key: the board has its port to itself


class UsbBoard(Driver):
    settings_model: ClassVar[type[UsbSettings]] = UsbSettings

    @classmethod
    def check(cls, settings: BoardSettings) -> None:
        # A network could deliver a switch-on late, with nothing to end it.
        if not settings.link or "://" in settings.link or "\0" in settings.link:
            raise ValueError(f'link: driver "{settings.driver}" needs a serial port\'s path')
