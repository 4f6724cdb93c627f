"""The names of this machine's serial ports. None is opened here."""

import os
from pathlib import Path

DEVICES = Path("/dev")


def serial_ports() -> list[str]:
    patterns = ("ttyUSB*", "ttyACM*", "serial[0-9]", "ttySC*")
    return [lasting_name(str(port)) for pattern in patterns for port in sorted(DEVICES.glob(pattern))]


def keyboards() -> list[str]:
    return sorted(map(str, DEVICES.glob("input/by-id/*-event-kbd")))


def lasting_name(port: str) -> str:
    """An absolute path. For a USB adapter, that of its socket: ttyUSB0 can become ttyUSB1 after a glitch."""
    path = Path(port).absolute()
    if path.parent == DEVICES and not os.path.islink(path):  # noqa: PTH114
        for by_socket in sorted(DEVICES.glob("serial/by-path/*")):
            if os.path.realpath(by_socket) == str(path):
                return str(by_socket)
    return str(path)
