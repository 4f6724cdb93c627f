"""Scanners, card readers and keypads that send text on a serial port."""

from typing import Literal

from pydantic import Field

from gateway.edge.hardware.board_settings import SERIAL_KEYS, SerialSettings
from gateway.edge.hardware.readers.text_reader import TextReader, TextSettings
from gateway.edge.hardware.wires import SerialWire, Wire


class SerialReaderSettings(TextSettings):
    baud: int = Field(default=9600, ge=300, le=4_000_000)
    parity: Literal["N", "E", "O"] = "N"
    stop_bits: Literal[1, 2] = 1


class SerialReader(TextReader):
    settings_model = SerialReaderSettings

    def _new_wire(self) -> Wire:
        return SerialWire(
            SerialSettings(**self.settings.model_dump(include={"driver", "link", *SERIAL_KEYS}))
        )
