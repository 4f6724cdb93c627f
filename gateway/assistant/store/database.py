"""Connecting, migrating, and running transactions away from the event loop."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.exc import ArgumentError, DBAPIError

from gateway.errors import UserError

T = TypeVar("T")
_MIGRATION_LOCK = 0x646F6F72


class Database:
    """Brings the schema up to date. Raises UserError."""

    def __init__(self, url: str) -> None:
        try:
            self.engine = _engine(url)
        except (ArgumentError, ValueError):
            raise UserError('database: not a URL such as "postgresql://user@host:5432/name"') from None
        except OSError as error:
            raise UserError(f"{error.filename}: cannot be written ({error.strerror})") from None
        place = self.engine.url.set(query={}).render_as_string().removeprefix("sqlite:///")
        try:
            self._migrate()
        except DBAPIError as error:
            self.close()
            raise UserError(f"{place}: cannot be used as the database: {error.orig}") from None
        except CommandError:
            self.close()
            raise UserError(f"{place}: written by a newer door-gateway; upgrade this one") from None

    async def run(self, work: Callable[[sa.Connection], T]) -> T:
        def in_transaction() -> T:
            with self.engine.begin() as connection:
                return work(connection)

        return await asyncio.to_thread(in_transaction)

    async def rows(self, statement: sa.Executable) -> list[Any]:
        return await self.run(lambda connection: list(connection.execute(statement)))

    async def change(self, statement: sa.Executable) -> int:
        """Returns how many rows it changed."""
        return await self.run(lambda connection: connection.execute(statement).rowcount)

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> None:
        with self.engine.begin() as connection:
            if connection.dialect.name == "postgresql":  # workers may start together
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "gateway.assistant.store:migrations")
            command.upgrade(config, "head")


def _engine(url: str) -> sa.Engine:
    # hide_parameters keeps phone numbers out of exceptions, and so out of logs.
    if not url.startswith("sqlite:///"):
        return sa.create_engine(
            url, pool_pre_ping=True, hide_parameters=True, connect_args={"connect_timeout": 5}
        )
    path = Path(url.removeprefix("sqlite:///"))
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        hide_parameters=True,
        connect_args={"timeout": 10, "isolation_level": None},
    )

    @sa.event.listens_for(engine, "connect")
    def durable(connection: Any, _: object) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    @sa.event.listens_for(engine, "begin")
    def one_at_a_time(connection: sa.Connection) -> None:
        # A reader that later writes would fail at once instead of waiting its turn.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine
