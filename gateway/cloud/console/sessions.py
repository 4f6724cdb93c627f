"""Signing in and out. Every request asks the database, so a change holds at once in every process."""

import secrets
import time
from dataclasses import dataclass

import sqlalchemy as sa

from gateway.cloud import audit
from gateway.cloud.access import Caller, Role
from gateway.cloud.console import attempts, passwords
from gateway.cloud.console.passwords import digest
from gateway.cloud.console.tables import sessions, users
from gateway.cloud.console.users import caller_name, store_password, stored_name
from gateway.cloud.database.connection import Database
from gateway.cloud.problems import Problem

LIFETIME_S = 24 * 3600


@dataclass(frozen=True)
class Session:
    cookie: str
    name: str
    role: Role

    @property
    def caller(self) -> Caller:
        return Caller(caller_name(self.name), self.role)

    @property
    def csrf_token(self) -> str:
        """Another site can make a browser send the cookie, but cannot learn this."""
        return digest(f"csrf\n{self.cookie}")


class Sessions:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def sign_in(self, name: str, password: str, address: str, *, new_password: str = "") -> Session:
        """A `new_password` replaces the password, and ends the user's other sessions."""
        name = stored_name(name)
        await attempts.count(self._database, name, address)
        rows = await self._database.select(users.select().filter_by(name=name))
        checked_hash = rows[0].password_hash if rows else None
        if not await passwords.matches(password, checked_hash):
            if rows:
                await self._database.run(
                    lambda each: audit.record(each, caller_name(name), "wrong_password", address=address)
                )
            raise _wrong_password()
        new_hash = new_password and await passwords.hash_of(new_password)

        def store(connection: sa.Connection) -> Session:
            # The user may have been withdrawn, or the password reset, while it was being checked.
            unchanged = sa.select(users.c.role).filter_by(name=name, password_hash=checked_hash)
            if (role := connection.scalar(unchanged.with_for_update())) is None:
                raise _wrong_password()
            attempts.take_back(connection, name, address)
            if new_hash:
                store_password(connection, name, new_hash)
            session, now = Session(secrets.token_urlsafe(32), name, Role(role)), time.time()
            connection.execute(sessions.delete().where(sessions.c.expires_at <= now))
            row = {"digest": digest(session.cookie), "name": name, "expires_at": now + LIFETIME_S}
            connection.execute(sessions.insert(), row)
            action = "change_password" if new_hash else "sign_in"
            audit.record(connection, session.caller.name, action, address=address)
            return session

        return await self._database.run(store)

    async def find(self, cookie: str) -> Session | None:
        live = (sessions.c.digest == digest(cookie), sessions.c.expires_at > time.time())
        rows = await self._database.select(sa.select(users.c.name, users.c.role).join(sessions).where(*live))
        return Session(cookie, rows[0].name, Role(rows[0].role)) if rows else None

    async def sign_out(self, session: Session) -> None:
        def delete(connection: sa.Connection) -> None:
            connection.execute(sessions.delete().filter_by(digest=digest(session.cookie)))
            audit.record(connection, session.caller.name, "sign_out")

        await self._database.run(delete)


def _wrong_password() -> Problem:
    return Problem(403, "wrong_password", "the name or the password is wrong")
