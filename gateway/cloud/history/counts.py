"""How many openings were tried, by outcome. Each counts at the time that the timeline gives it."""

import time
from collections import defaultdict
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from pydantic import BaseModel, Field

from gateway.cloud.alerts.openings import OPENINGS
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import commands, events
from gateway.cloud.history.timeline import IS_ATTEMPT, NOT_AN_ATTEMPT
from gateway.cloud.paging import Name, Page, Time, between, matching
from gateway.cloud.problems import Problem

# Every time zone is a whole number of quarter hours from UTC.
_QUARTER_S = 900
_MOST_DAYS = 400


class CountQuery(BaseModel):
    gateway: Name | None = None
    door: Name | None = None
    interval: Literal["hour", "day"] = "hour"
    since: Time | None = Field(default=None, description="By default a day before `until`, or 30 for `day`")
    until: Time | None = None
    time_zone: str = Field(default="UTC", pattern=r"^[\w+-]+(/[\w+-]+)*$", max_length=64)


class Count(BaseModel):
    """The openings, by command or at a reader, in the hour or day that begins at `start`."""

    start: int
    confirmed: int = 0
    failed: int = 0
    unknown: int = 0


async def count(database: Database, query: CountQuery) -> Page[Count]:
    """Every interval from `since` to `until`, also those without an opening."""
    try:
        zone = ZoneInfo(query.time_zone)
    except (KeyError, ValueError, OSError):
        raise Problem(422, "invalid_request", "time_zone must be a name such as Asia/Shanghai") from None
    until = time.time() + 1 if query.until is None else query.until
    since = (
        max(0, until - 86400 * (30 if query.interval == "day" else 1)) if query.since is None else query.since
    )
    if not 0 < until - since <= _MOST_DAYS * 86400:
        raise Problem(422, "invalid_request", f"until must be after since, by at most {_MOST_DAYS} days")
    found: dict[int, list[tuple[str, int]]] = defaultdict(list)
    for table, at, wanted in (
        (events, events.c.at, NOT_AN_ATTEMPT & events.c.name.in_(OPENINGS)),
        (commands, commands.c.created_at, IS_ATTEMPT),
    ):
        filters = (wanted, *matching(table, query, "gateway", "door"), *between(at, since, until))
        # PostgreSQL's cast rounds, and SQLite may have no floor().
        seconds = sa.func.floor(at) if database.engine.name == "postgresql" else at
        quarter = (sa.cast(seconds, sa.BigInteger) // _QUARTER_S).label("quarter")
        grouped = sa.select(quarter, table.c.outcome, sa.func.count()).where(*filters)
        for number, outcome, count in await database.select(grouped.group_by("quarter", table.c.outcome)):
            found[number].append((outcome if outcome in ("confirmed", "failed") else "unknown", count))
    counts: dict[int, Count] = {}
    for number in range(int(since // _QUARTER_S), -int(-until // _QUARTER_S)):
        local = datetime.fromtimestamp(number * _QUARTER_S, zone).replace(minute=0)
        start = int((local.replace(hour=0, fold=0) if query.interval == "day" else local).timestamp())
        total = counts.get(start) or counts.setdefault(start, Count(start=start))
        for outcome, count in found.get(number, ()):
            setattr(total, outcome, getattr(total, outcome) + count)
    return Page(items=list(counts.values()), next=None)
