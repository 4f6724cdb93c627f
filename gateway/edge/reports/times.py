"""Times as people type them. They are local unless they carry an offset. Ambiguity is refused."""

import datetime
import re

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
_DAY = datetime.timedelta(days=1)


def parse_time(text: str, now: float, *, end: bool = False) -> float:
    """With `end`, a day means its end. A bare time of day means the latest one. Raises ValueError."""
    text = " ".join(text.lower().split())
    if text == "now":
        return now
    if re.fullmatch(r"\d{10}(\.\d+)?", text):
        return float(text)
    age = text.removesuffix(" ago").removeprefix("-")
    parts = _AGE.findall(age)
    if parts and not _AGE.sub("", age) and all(unit in _UNITS_S for _, unit in parts):
        return now - sum(float(count) * _UNITS_S[unit] for count, unit in parts)
    if re.match(r"\d\d?[-/.]\d\d?([-/.]\d+)?( |$)", text):
        raise ValueError("ambiguous: it could be day then month, or month then day; write it as 2026-03-01")
    found = _MOMENT.fullmatch(text)
    if not text or not found:
        raise ValueError(f"not a time; {EXAMPLES}")
    if found["hour"] and not (found["minute"] or found["half"]):
        raise ValueError(f"ambiguous: a number needs minutes or a unit; {EXAMPLES}")
    try:
        meanings = _meanings(found, now, end)
    except (ValueError, OverflowError):
        raise ValueError(f"no such date or time; {EXAMPLES}") from None
    if len(meanings) > 1 and found["hour"]:
        raise ValueError("ambiguous: the clocks changed at that hour; add an offset, as in 02:30+01:00")
    return min(meanings)


def _meanings(found: re.Match[str], now: float, end: bool) -> set[float]:
    zone = None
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
