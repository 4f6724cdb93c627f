"""Lists, a page at a time. A page continues from a row, so rows that come or go shift nothing."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Generic, TypeVar
from zoneinfo import available_timezones

import sqlalchemy as sa
from pydantic import AfterValidator, BaseModel, Field

from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row
from gateway.cloud.problems import Problem

T = TypeVar("T")
# PostgreSQL cannot store a NUL, and a line break would forge a line of a log.
PlainText = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]*$", max_length=256)]
Name = Annotated[str, Field(pattern=r"^[\w.:-]{1,64}$")]
Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9._:-]{1,128}$")]
# The operator's own id for a customer or a booking. It must fit in a path.
Reference = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f/]{1,128}$")]
Time = Annotated[float, Field(ge=0, le=1e11, description="Seconds since 1970")]
_time_zones = functools.cache(lambda: available_timezones() - {"localtime"})


def _known_zone(name: str) -> str:
    if name not in _time_zones():
        raise ValueError("must be a name such as Asia/Shanghai")
    return name


TimeZone = Annotated[str, AfterValidator(_known_zone), Field(description="Such as `Asia/Shanghai`")]


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The `after` of the following page, or null on the last")


class Paging(BaseModel):
    after: PlainText | None = Field(default=None, description="The `next` of the page before")
    limit: int = Field(default=100, ge=1, le=1000)


def bad_cursor() -> Problem:
    return Problem(422, "invalid_request", "after must be the next of an earlier page of the same list")


def page_of(
    rows: Sequence[Row], limit: int, view: Callable[[Row], T], cursor: Callable[[Row], object]
) -> Page[T]:
    """`rows` has one more than `limit` if another page follows."""
    following = str(cursor(rows[limit - 1])) if len(rows) > limit else None
    return Page(items=[view(row) for row in rows[:limit]], next=following)


def matching(table: sa.Table, query: BaseModel, *names: str) -> list[sa.ColumnElement[bool]]:
    """A condition for each of these fields that the query gives."""
    return [table.c[name] == value for name in names if (value := getattr(query, name)) is not None]


def between(
    at: sa.ColumnElement[Any], since: float | None, until: float | None
) -> list[sa.ColumnElement[bool]]:
    """An index of whole seconds serves only for bounds that are whole too."""
    whole = isinstance(at.type, sa.Integer)
    bounds = [] if since is None else [at >= (math.floor(since) if whole else since)]
    return bounds if until is None else [*bounds, at < (math.ceil(until) if whole else until)]


async def page_by_id(
    database: Database,
    table: sa.Table,
    statement: sa.Select[*tuple[Any, ...]],
    paging: Paging,
    view: Callable[[Row], T],
    *,
    newest_first: bool = True,
) -> Page[T]:
    if paging.after:
        if not (paging.after.isascii() and paging.after.isdecimal() and len(paging.after) < 19):
            raise bad_cursor()
        after = sa.literal(int(paging.after), sa.BigInteger)
        statement = statement.where(table.c.id < after if newest_first else table.c.id > after)
    ordered = statement.order_by(table.c.id.desc() if newest_first else table.c.id)
    rows = await database.select(ordered.limit(paging.limit + 1))
    return page_of(rows, paging.limit, view, lambda row: row.id)
