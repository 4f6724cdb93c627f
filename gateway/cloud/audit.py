"""Who did what. A record is written in the transaction of the change that it describes."""

import time

import sqlalchemy as sa
from pydantic import BaseModel, Field

from gateway.cloud.database.connection import Database
from gateway.cloud.database.rows import run_built
from gateway.cloud.database.tables import audit
from gateway.cloud.limits import StoredJson
from gateway.cloud.paging import Id, Name, Page, Paging, PlainText, Time, between, matching, page_by_id

_INSERT = audit.insert()
IS_CHAT_STEP = audit.c.customer.is_not(None) & audit.c.command_id.is_not(None)


class AuditRecord(BaseModel):
    at: float
    caller: str
    action: str
    gateway: str | None
    details: StoredJson


class AuditQuery(Paging):
    gateway: Name | None = None
    caller: PlainText | None = None
    action: Name | None = None
    q: PlainText | None = Field(default=None, description="Part of the caller's name or of the store's id")
    since: Time | None = None
    until: Time | None = None
    command_id: Id | None = Field(default=None, description="This also lists the steps of a chat message")


def record(
    connection: sa.Connection, caller: str, action: str, gateway: str | None = None, /, **details: object
) -> None:
    """`details` must hold no code, token or password."""
    given = {name: value for name, value in details.items() if value is not None}
    row = {"at": time.time(), "caller": caller, "action": action, "gateway": gateway, "details": given}
    run_built(connection, _INSERT, row | {name: given.get(name) for name in ("command_id", "customer")})


async def search(database: Database, query: AuditQuery) -> Page[AuditRecord]:
    statement = audit.select().where(*matching(audit, query, "gateway", "caller", "action", "command_id"))
    statement = statement.where(*between(audit.c.at, query.since, query.until))
    if query.q:
        parts = (each.icontains(query.q, autoescape=True) for each in audit.c["caller", "gateway"])
        statement = statement.where(sa.or_(*parts))
    if query.command_id is None:
        statement = statement.where(~IS_CHAT_STEP)
    return await page_by_id(database, audit, statement, query, lambda row: AuditRecord(**row._mapping))
