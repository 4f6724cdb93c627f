"""What boards report."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum


class Sensor(StrEnum):
    """A door's inputs, by their names in the configuration. True is released, open, pressed, active."""

    LOCK = "lock_sensor"
    CONTACT = "door_contact"
    EXIT = "exit_button"
    OVERRIDE = "override"


@dataclass(slots=True)
class Sample:
    """Relay or input levels by number. They held at some instant from `asked_at` to `at` (monotonic)."""

    levels: Mapping[int, bool]
    asked_at: float
    at: float
