"""Times and lengths of time as people type them. Ambiguity is refused, with ValueError."""

import datetime
import re
import unicodedata
from typing import Literal

EXAMPLES = 'use a form such as 2026-03-01, "2026-03-01 22:15", 22:15, "yesterday 10pm" or 2h'
_UNITS_S = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86400),
}
_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+) ?")
_MOMENT = re.compile(
    r"(?:(?P<word>today|yesterday)|(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?))?"
    r"(?:(?:^|[ t])(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d+)?)?)?"
    r" ?(?P<half>am|pm)? ?(?P<zone>z|utc|[+-]\d\d(?::?\d\d)?)?)?"
)
_CHINESE_DATE = re.compile(r"(\d{4}) ?年 ?(\d\d?) ?月 ?(\d\d?) ?[日号] ?")
_SECONDS = re.compile(r"\d{10}(\.\d+)?")
_DAY = datetime.timedelta(days=1)


def parse_length(text: str) -> float:
    """Seconds, from such as `90m`, `1h30m` or `2 days`."""
    if (seconds := _length(_plain(text))) is None:
        raise ValueError("write a number and s, m, h or d, such as 90m or 2h")
    return round(seconds)


def parse_moment(
    text: str, zone: datetime.tzinfo | None = None, *, day: Literal["start", "end"] | None = None
) -> float:
    """Seconds since 1970, from a date with a time. Without an offset it is in `zone`, or this computer's.

    A date alone could mean the start of that day or its end, so it is refused unless `day` says which.
    """
    text = _plain(text)
    if _SECONDS.fullmatch(text):
        return float(text)
    found = _year_first(text)
    if not (found and found["year"] and (found["minute"] or found["half"] or (day and not found["hour"]))):
        raise ValueError("write a date and a time, such as '2027-02-06 09:00'")
    if not 2000 <= int(found["year"]) < 3000:
        raise ValueError(f"check the year {found['year']}")
    return _only_meaning(found, 0, day == "end", zone, "write it such as '2027-02-06 09:00'")


def parse_time(text: str, now: float, *, end: bool = False) -> float:
    """A time to look back to: `2h` is two hours ago, and a bare time of day is the latest one.

    With `end`, a day means its end. Without an offset, a time is in this computer's zone.
    """
    text = _plain(text)
    if text == "now":
        return now
    if _SECONDS.fullmatch(text):
        return float(text)
    if (age_s := _length(text.removesuffix(" ago").removeprefix("-"))) is not None:
        return now - age_s
    found = _year_first(text)
    if not text or not found:
        raise ValueError(f"not a time; {EXAMPLES}")
    if found["hour"] and not (found["minute"] or found["half"]):
        raise ValueError(f"ambiguous: a number needs minutes or a unit; {EXAMPLES}")
    return _only_meaning(found, now, end, None, EXAMPLES)


def _plain(text: str) -> str:
    """A Chinese keyboard gives wide digits and colons."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def _year_first(text: str) -> re.Match[str] | None:
    if re.match(r"\d\d?[-/.]\d\d?([-/.]\d+)?( |$)", text):
        raise ValueError("ambiguous: the day or the month could come first; use a form such as 2026-03-01")
    return _MOMENT.fullmatch(_CHINESE_DATE.sub(r"\1-\2-\3 ", text).strip())


def _length(text: str) -> float | None:
    parts = _AGE.findall(text)
    if parts and not _AGE.sub("", text) and all(unit in _UNITS_S for _, unit in parts):
        return sum(float(count) * _UNITS_S[unit] for count, unit in parts)
    return None


def _only_meaning(
    found: re.Match[str], now: float, end: bool, zone: datetime.tzinfo | None, advice: str
) -> float:
    try:
        meanings = _meanings(found, now, end, zone)
    except (ValueError, OverflowError):
        raise ValueError(f"no such date or time; {advice}") from None
    if len(meanings) > 1 and found["hour"]:
        raise ValueError("ambiguous: the clocks change at that hour; add an offset, as in 02:30+01:00")
    return min(meanings)


def _meanings(found: re.Match[str], now: float, end: bool, zone: datetime.tzinfo | None) -> set[float]:
    if found["zone"]:
        zone = datetime.datetime.fromisoformat(
            f"2000-01-01T00:00{found['zone'].replace('utc', 'z').upper()}"
        ).tzinfo
    day = datetime.datetime.fromtimestamp(now, zone).date()
    if found["year"]:
        day = datetime.date(int(found["year"]), int(found["month"]), int(found["day"]))
    elif found["word"] == "yesterday":
        day -= _DAY
    hour = int(found["hour"] or 0)
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (found["half"] == "pm")
    time = datetime.time(hour, int(found["minute"] or 0), int(found["second"] or 0), tzinfo=zone)
    moment = datetime.datetime.combine(day + _DAY if end and not found["hour"] else day, time)
    if not (found["year"] or found["word"]) and moment.timestamp() > now:
        moment -= _DAY
    return {moment.replace(fold=fold).timestamp() + float(found["fraction"] or 0) for fold in (0, 1)}
