"""Dates and durations, in words."""

import datetime


def local_time(seconds: float) -> datetime.datetime:
    # A wrong clock can store any date.
    return datetime.datetime.fromtimestamp(min(max(seconds, 0), 2**37), datetime.UTC).astimezone()


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:g} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def date(seconds: float) -> str:
    return f"{local_time(seconds):%Y-%m-%d %H:%M:%S}"


def zoned_date(seconds: float) -> str:
    """For a finding, which may be read in another time zone."""
    return f"{local_time(seconds):%Y-%m-%d %H:%M:%S %z}"
