"""The alerts that need a person, and acknowledging one."""

from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field

from gateway.cloud import audit
from gateway.cloud.alerts.outbox import STORE_WORDS, alert_of
from gateway.cloud.alerts.text import PRIORITIES, sentences
from gateway.cloud.config import Language
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row, conditions, gateways
from gateway.cloud.paging import Name, Page, Paging, bad_cursor, matching, page_of
from gateway.cloud.problems import not_found

_LISTED = conditions.c.active | conditions.c.kept
# What nobody has acknowledged comes first, and the most urgent first among that.
_RANK = sa.case(
    (conditions.c.acknowledged_by.is_not(None), -1),
    else_=sa.case(PRIORITIES, value=conditions.c.name, else_=0),
)
_ORDER = (_RANK, conditions.c.raised_at, conditions.c.id)
_VIEW = sa.select(conditions, _RANK.label("rank"), *STORE_WORDS).outerjoin(
    gateways, gateways.c.id == conditions.c.gateway
)


class ListedAlert(BaseModel):
    id: str = Field(description="It is new each time that the alert is raised")
    name: str
    gateway: str | None = Field(description="Null for an alert about the service itself")
    store_name: str | None
    door: str | None
    cause: str | None
    details: dict[str, Any]
    text: str = Field(description="What happened, why, and what to do")
    raised_at: float
    active: bool = Field(description="False if it is over, and only waits to be acknowledged")
    urgent: bool
    acknowledged_by: str | None


class AlertQuery(Paging):
    gateway: Name | None = None
    language: Language = "en"


async def search(database: Database, query: AlertQuery) -> Page[ListedAlert]:
    statement = _VIEW.where(_LISTED, *matching(conditions, query, "gateway"))
    if query.after:
        try:
            rank, raised_at, alert_id = query.after.split(":")
            after = (("-1", "0", "1", "2").index(rank) - 1, float(raised_at), alert_id)
        except ValueError:
            raise bad_cursor() from None
        statement = statement.where(sa.tuple_(*_ORDER) < after)
    rows = await database.select(statement.order_by(*(each.desc() for each in _ORDER)).limit(query.limit + 1))
    return page_of(
        rows,
        query.limit,
        lambda row: _view(row, query.language),
        lambda row: f"{row.rank}:{row.raised_at}:{row.id}",
    )


async def acknowledge(database: Database, caller: str, alert_id: str) -> None:
    """It can be repeated, and the first name stands."""

    def store(connection: sa.Connection) -> None:
        found = conditions.select().filter_by(id=alert_id).with_for_update()
        if (row := connection.execute(found).first()) is None:
            raise not_found("alert", alert_id)
        if row.acknowledged_by is None and (row.active or row.kept):
            seen = conditions.update().filter_by(id=alert_id)
            connection.execute(seen.values(acknowledged_by=caller, kept=False, remind_at=None))
            door = row.door or None
            audit.record(
                connection, caller, "acknowledge_alert", row.gateway or None, alert=row.name, door=door
            )

    await database.run(store)


def _view(row: Row, language: Language) -> ListedAlert:
    return ListedAlert(
        id=row.id,
        name=row.name,
        gateway=row.gateway or None,
        store_name=row.store_name,
        door=row.door or None,
        cause=row.cause,
        details=row.details or {},
        text=sentences(
            alert_of(row, row, row.raised_at, active=True, ended=not row.active and not row.by_service),
            language,
        ),
        raised_at=row.raised_at,
        active=row.active,
        urgent=row.name in PRIORITIES,
        acknowledged_by=row.acknowledged_by,
    )
