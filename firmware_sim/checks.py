"""Argument checks, so that a typing mistake cannot quietly simulate something else."""

import math
from collections.abc import Collection


def one_of(what: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise ValueError(f"{what} must be one of {', '.join(map(str, choices))}, not {value!r}")


def within(what: str, value: int, low: int, high: int) -> None:
    if not low <= value <= high:
        raise ValueError(f"{what} must be from {low} to {high}, not {value}")


def seconds(what: str, value: float) -> None:
    if not 0 <= value < math.inf:
        raise ValueError(f"{what} must be zero or more seconds, not {value}")
