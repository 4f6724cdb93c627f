"""Opening hours around a change of the clocks, worked out without the gateway's code or a time zone file."""

from datetime import UTC, datetime
from typing import NamedTuple

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


class Change(NamedTuple):
    """A moment in Berlin, with the hours that its clocks are ahead of UTC before and after it."""

    at: float
    before_h: int
    after_h: int

    def local_minute(self, at):
        """Counted from 1970."""
        return int(at // 60) + 60 * (self.before_h if at < self.at else self.after_h)


CHANGES = (
    Change(datetime(2027, 3, 28, 1, tzinfo=UTC).timestamp(), 1, 2),
    Change(datetime(2027, 10, 31, 1, tzinfo=UTC).timestamp(), 2, 1),
    Change(datetime(2027, 6, 12, 22, tzinfo=UTC).timestamp(), 2, 2),  # only a midnight
)


def choose_hours(random, change):
    """Windows that begin and end within minutes of the change, on either side of it."""
    near = [(int(change.at // 60) + 60 * hours + n) % 1440 for hours in change[1:] for n in range(-1, 3)]
    weekly = []
    for _ in range(random.randint(1, 3)):
        start, end = (f"{minute // 60:02}:{minute % 60:02}" for minute in random.sample(sorted(set(near)), 2))
        weekly.append(
            {"days": random.choice((["sat"], ["sun"], ["sun"], list(DAYS))), "from": start, "to": end}
        )
    day = datetime.fromtimestamp(change.at, UTC).date().isoformat()
    return {"time_zone": "Europe/Berlin", "weekly": weekly, "closed": [day] * (random.random() < 0.1)}


def within(hours, change, at):
    minute = change.local_minute(at)
    for window in hours["weekly"]:
        start, end = (int(window[key][:2]) * 60 + int(window[key][3:]) for key in ("from", "to"))
        since_start = (minute - start) % 1440
        began = datetime.fromtimestamp((minute - since_start) * 60, UTC)
        starts = DAYS[began.weekday()] in window["days"] and began.date().isoformat() not in hours["closed"]
        if starts and since_start < (end - start) % 1440:
            return True
    return False
