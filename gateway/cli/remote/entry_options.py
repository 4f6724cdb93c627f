"""Times and lengths of time, as people type them."""

import re
import unicodedata
from datetime import datetime

import typer

_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_moment(text: str) -> float:
    """Seconds since 1970. A time without an offset is in this computer's zone."""
    text = unicodedata.normalize("NFKC", text).strip().upper()
    if re.fullmatch(r"[0-9]{9,10}(\.[0-9]+)?", text):
        return float(text)
    # A date alone could mean the start of that day, or its end.
    if not re.search(r"[ T][0-9]{2}:[0-9]{2}", text):
        raise typer.BadParameter("write a date and a time, such as '2027-02-06 09:00'")
    try:
        moment = datetime.fromisoformat(text)
        seconds, repeated = moment.timestamp(), moment.replace(fold=1).timestamp()
    except (ValueError, OverflowError):
        raise typer.BadParameter(f"{text!r} is no time such as '2027-02-06 09:00'") from None
    if seconds != repeated:
        raise typer.BadParameter("the clocks change at that time; add the offset from UTC, such as +01:00")
    return int(seconds)


def parse_length(text: str) -> float:
    match = re.fullmatch(
        r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhd])", unicodedata.normalize("NFKC", text).strip().lower()
    )
    if not match:
        raise typer.BadParameter("write a number and s, m, h or d, such as 90m or 2h")
    return round(float(match[1]) * _UNIT_S[match[2]])
