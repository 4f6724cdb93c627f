"""The people who may sign in."""

import re
import time

import sqlalchemy as sa
from pydantic import BaseModel

from gateway.cloud import audit
from gateway.cloud.access import Role
from gateway.cloud.console import attempts, passwords
from gateway.cloud.console.tables import sessions, users
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row, credentials, insert
from gateway.cloud.problems import Problem, not_found
from gateway.cloud.stores.records import may_still_open

_NAME = re.compile(r"\w[\w.@+-]{0,63}")


class User(BaseModel):
    name: str
    role: Role
    created_at: float


def stored_name(typed: str) -> str:
    """A phone begins a word with a capital letter by itself."""
    return passwords.as_typed(typed).lower()


def caller_name(name: str) -> str:
    """For the audit table. No API key can have this name."""
    return f"{name} (console)"


def store_password(connection: sa.Connection, name: str, password_hash: str) -> None:
    """It also ends the user's sessions."""
    _update(connection, name, password_hash=password_hash)
    connection.execute(sessions.delete().filter_by(name=name))


class Users:
    """`by` is the caller for the audit table. Names are taken as typed."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, by: str, name: str, role: str) -> str:
        """Returns the user's password."""
        if not _NAME.fullmatch(name := stored_name(name)):
            rule = "a name has 1 to 64 letters, digits or . _ @ + -, and begins with a letter or a digit"
            raise Problem(422, "invalid_name", rule)
        password = passwords.generate()
        row = {"name": name, "role": Role(role).value, "password_hash": await passwords.hash_of(password)}

        def store(connection: sa.Connection) -> None:
            adding = insert(connection, users).on_conflict_do_nothing().returning(users.c.name)
            if not connection.scalar(adding, {**row, "created_at": time.time()}):
                raise Problem(409, "user_exists", f"a user is named {name!r}; choose another name")
            attempts.forget(connection, name)
            audit.record(connection, by, "add_user", name=name, role=role)

        await self._database.run(store)
        return password

    async def reset_password(self, by: str, name: str) -> str:
        """Returns the new password. The user is signed out everywhere, and may sign in again at once."""
        name, password = stored_name(name), passwords.generate()
        password_hash = await passwords.hash_of(password)

        def store(connection: sa.Connection) -> None:
            store_password(connection, name, password_hash)
            attempts.forget(connection, name)
            audit.record(connection, by, "reset_password", name=name)

        await self._database.run(store)
        return password

    async def set_role(self, by: str, name: str, role: str) -> None:
        name = _somebody_else(by, name)

        def store(connection: sa.Connection) -> None:
            _update(connection, name, role=Role(role).value)
            audit.record(connection, by, "set_role", name=name, role=role)

        await self._database.run(store)

    async def withdraw(self, by: str, name: str) -> list[Row]:
        """Returns the credentials that the user issued, and that may still open."""
        name = _somebody_else(by, name)
        issued = credentials.select().filter_by(issued_by=caller_name(name)).where(may_still_open())

        def delete(connection: sa.Connection) -> None:
            if not connection.execute(users.delete().filter_by(name=name)).rowcount:
                raise not_found("user", name)
            audit.record(connection, by, "withdraw_user", name=name)

        await self._database.run(delete)
        return await self._database.select(issued.order_by(credentials.c.id))

    async def all(self) -> list[User]:
        rows = await self._database.select(users.select().order_by(users.c.name))
        return [User(**row._mapping) for row in rows]


def _somebody_else(by: str, typed: str) -> str:
    """So the last admin cannot shut everybody out by mistake."""
    if caller_name(name := stored_name(typed)) == by:
        raise Problem(409, "own_user", "you cannot withdraw yourself or change your role; ask another admin")
    return name


def _update(connection: sa.Connection, name: str, **values: str) -> None:
    if not connection.execute(users.update().filter_by(name=name).values(**values)).rowcount:
        raise not_found("user", name)
