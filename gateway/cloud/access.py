"""Roles, and the API keys that carry them."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from enum import StrEnum

import sqlalchemy as sa
from pydantic import BaseModel

from gateway.cloud import audit
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import api_keys, insert
from gateway.cloud.paging import Page, Paging, page_of
from gateway.cloud.problems import Problem, not_found

_BY_DIGEST = api_keys.select().filter_by(digest=sa.bindparam("digest"))


class Role(StrEnum):
    """Each may do all that the one before may."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"

    def includes(self, other: "Role") -> bool:
        return _RANKS[self] >= _RANKS[other]


_RANKS = {role: rank for rank, role in enumerate(Role)}


@dataclass(frozen=True)
class Caller:
    """`name` goes into the audit table, and each name has its own idempotency keys."""

    name: str
    role: Role

    def request_key(self, idempotency_key: str) -> str:
        return _digest(f"{self.name}\n{idempotency_key}")


# No API key or user can have this name.
CHAT = Caller("(chat)", Role.OPERATOR)


class ApiKey(BaseModel):
    name: str
    role: Role
    created_at: float


class ApiKeys:
    """Only a key's hash is stored. A key is 256 random bits, so a fast hash is enough."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, by: str, name: str, role: Role) -> str:
        key = f"dgk_{secrets.token_hex(32)}"

        def store(connection: sa.Connection) -> None:
            row = {"name": name, "role": role.value, "digest": _digest(key), "created_at": time.time()}
            adding = insert(connection, api_keys).on_conflict_do_nothing().returning(api_keys.c.name)
            if not connection.scalar(adding, row):
                raise Problem(
                    409, "key_exists", f"a key is named {name!r}; withdraw it, or choose another name"
                )
            audit.record(connection, by, "add_key", name=name, role=role)

        await self._database.run(store)
        return key

    async def withdraw(self, by: str, name: str) -> None:
        def delete(connection: sa.Connection) -> None:
            if not connection.execute(api_keys.delete().where(api_keys.c.name == name)).rowcount:
                raise not_found("key", name)
            audit.record(connection, by, "withdraw_key", name=name)

        await self._database.run(delete)

    async def search(self, paging: Paging) -> Page[ApiKey]:
        statement = api_keys.select().where(api_keys.c.name > (paging.after or "")).order_by(api_keys.c.name)
        rows = await self._database.select(statement.limit(paging.limit + 1))
        return page_of(rows, paging.limit, lambda row: ApiKey(**row._mapping), lambda row: row.name)

    async def identify(self, key: str) -> Caller | None:
        """It asks the database each time, so a withdrawn key stops working at once in every process."""
        rows = await self._database.look_up(_BY_DIGEST, digest=_digest(key))
        return Caller(rows[0].name, Role(rows[0].role)) if rows else None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
