"""Who did what. A record is written in the transaction of the change that it describes."""

import time
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from gateway.cloud.database.tables import Database, audit
from gateway.cloud.paging import Name, Page, Paging, PlainText, matching, page_by_id


class AuditRecord(BaseModel):
    at: float
    caller: str
    action: str
    gateway: str | None
    details: dict[str, Any]


class AuditQuery(Paging):
    gateway: Name | None = None
    caller: PlainText | None = None
    action: Name | None = None


def record(
    connection: sa.Connection, caller: str, action: str, gateway: str | None = None, /, **details: object
) -> None:
    """`details` must hold no code, token or password."""
    given = {name: value for name, value in details.items() if value is not None}
    row = {"at": time.time(), "caller": caller, "action": action, "gateway": gateway, "details": given}
    connection.execute(audit.insert(), row)


async def search(database: Database, query: AuditQuery) -> Page[AuditRecord]:
    statement = audit.select().where(*matching(audit, query, "gateway", "caller", "action"))
    return await page_by_id(database, audit, statement, query, lambda row: AuditRecord(**row._mapping))
