"""Connecting, migrating, and running transactions away from the event loop."""

import asyncio
import contextlib
import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from gateway.cloud.database.rows import run_built
from gateway.errors import UserError

T = TypeVar("T")
_MIGRATION_LOCK, _NAMES_LOCK = 0x646F6F72, 0x6E616D65
_CONNECTIONS = 8
# Without these, a server that vanishes holds a thread until TCP gives up, after a quarter of an hour.
_POSTGRESQL_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 5, "tcp_user_timeout": 15_000}


class Database:
    """Brings the schema up to date, inside `converting` and in one transaction. Raises UserError."""

    def __init__(
        self,
        url: str,
        converting: Callable[[sa.Connection], AbstractContextManager[object]] = contextlib.nullcontext,
    ) -> None:
        self.engine = make_engine(url)
        # Threads of its own, so that a slow name lookup elsewhere cannot hold up a transaction.
        self._threads = ThreadPoolExecutor(_CONNECTIONS, "database")
        # SQLite has one writer, and makes the others sleep and try again. A lock hands over at once.
        self._writing = threading.Lock()
        self._behind = asyncio.Lock()
        self._reader = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        self._on_the_loop: sa.Connection | None = None
        place = place_of(self.engine)
        try:
            self._migrate(converting)
            if self.engine.name == "sqlite":
                self._on_the_loop = self._reader.connect()
                self._on_the_loop.exec_driver_sql("PRAGMA busy_timeout=0")
        except DBAPIError as error:
            self.close()
            raise UserError(f"{place}: cannot be used as the database: {error.orig}") from None
        except CommandError:
            self.close()
            raise UserError(f"{place}: written by a newer door-gateway; upgrade this one") from None

    async def run(self, work: Callable[[sa.Connection], T]) -> T:
        """Runs `work` in one transaction."""

        def in_transaction() -> T:
            turn = self._writing if self._on_the_loop else contextlib.nullcontext()
            with turn, self.transaction() as connection:
                return work(connection)

        return await asyncio.get_running_loop().run_in_executor(self._threads, in_transaction)

    async def run_behind(self, work: Callable[[sa.Connection], T]) -> T:
        """Like `run`, for what many stores do at once and no request waits for.

        On SQLite these queue here, so that a request waits for one of them and not for all.
        """
        async with self._behind if self._on_the_loop else contextlib.nullcontext():
            return await self.run(work)

    async def run_short(self, work: Callable[[sa.Connection], T]) -> T:
        """Like `run`, for a few statements while someone waits at a door.

        If SQLite is free, this runs on the event loop, because waking a thread takes as long as the commit.
        """
        if (connection := self._on_the_loop) and self._writing.acquire(blocking=False):
            try:
                driver: Any = connection.connection.driver_connection
                if _begin_if_free(driver):
                    try:
                        done = work(connection)
                        driver.commit()
                        return done
                    finally:
                        driver.rollback()
            except sqlite3.Error as error:
                raise OperationalError(None, None, error) from None
            finally:
                self._writing.release()
        return await self.run(work)

    async def read(self, work: Callable[[sa.Connection], T]) -> T:
        """For `work` that changes nothing. It has no transaction, so it does not wait for a writer."""

        def reading() -> T:
            with self._reader.connect() as connection:
                return work(connection)

        return await asyncio.get_running_loop().run_in_executor(self._threads, reading)

    async def select(self, statement: sa.Executable) -> list[Any]:
        return await self.read(lambda connection: list(connection.execute(statement)))

    async def look_up(self, statement: sa.Select[*tuple[Any, ...]], **values: object) -> list[Any]:
        """For a few rows by an index, while someone waits at a door.

        Build `statement` once, with bound parameters, since building it takes longer than running it.
        SQLite answers sooner than a thread wakes, so it is asked on the event loop.
        """
        if self._on_the_loop:
            with contextlib.suppress(DBAPIError):  # A thread may wait for it, or says what is wrong.
                return run_built(self._on_the_loop, statement, values)
        return await self.read(lambda connection: list(connection.execute(statement, values)))

    async def change(self, statement: sa.Executable) -> int:
        """Returns how many rows it changed."""
        return await self.run(lambda connection: connection.execute(statement).rowcount)

    async def empty_log(self) -> None:
        """SQLite's log keeps copies of deleted rows until they are overwritten."""
        if self.engine.name == "sqlite":
            await self.read(
                lambda connection: connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
            )

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        if self._on_the_loop:
            self._on_the_loop.close()
        self.engine.dispose()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        with self.engine.begin() as connection:
            if self.engine.name == "sqlite":
                # A reader that later writes would fail at once instead of waiting its turn.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def _migrate(self, converting: Callable[[sa.Connection], AbstractContextManager[object]]) -> None:
        with self.transaction() as connection:
            if connection.dialect.name == "postgresql":  # processes may start together
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            with converting(connection):
                migrate(connection, "head")


def migrate(connection: sa.Connection, version: str) -> None:
    command.upgrade(_alembic(connection), version)


def needs_migration(connection: sa.Connection) -> bool:
    if not sa.inspect(connection).has_table("fleet_version"):
        return True
    _, *earlier = (
        each.revision for each in ScriptDirectory.from_config(_alembic(connection)).walk_revisions()
    )
    return connection.scalar(sa.text("SELECT version_num FROM fleet_version")) in earlier


def _alembic(connection: sa.Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "gateway.cloud.database:migrations")
    return config


def _begin_if_free(driver: sqlite3.Connection) -> bool:
    """False if another process is writing."""
    try:
        driver.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError:
        return False
    return True


def lock_names(connection: sa.Connection, *, shared: bool) -> None:
    """An erasure takes this alone, and whatever copies a customer's id shares it. Take it before others."""
    if connection.dialect.name == "postgresql":
        lock = sa.func.pg_advisory_xact_lock_shared if shared else sa.func.pg_advisory_xact_lock
        connection.execute(sa.select(lock(_NAMES_LOCK)))


def place_of(engine: sa.Engine) -> str:
    """For messages. It holds no password."""
    return engine.url.set(query={}).render_as_string().removeprefix("sqlite:///")


def make_engine(url: str) -> sa.Engine:
    """Raises UserError."""
    try:
        return _engine(url)
    except (ArgumentError, ValueError):
        raise UserError('database: not a URL such as "postgresql://user@host:5432/name"') from None
    except OSError as error:
        raise UserError(f"{error.filename}: cannot be written ({error.strerror})") from None


def _engine(url: str) -> sa.Engine:
    # hide_parameters keeps phone numbers and codes out of exceptions, and so out of logs.
    options = {"hide_parameters": True, "pool_size": _CONNECTIONS}
    if not url.startswith("sqlite:///"):
        given = sa.make_url(url).query
        timeouts = {name: value for name, value in _POSTGRESQL_TIMEOUTS.items() if name not in given}
        # Behind PgBouncer the next transaction may get another connection, which lacks a prepared statement.
        arguments = {**timeouts, "prepare_threshold": None}
        return sa.create_engine(url, pool_pre_ping=True, connect_args=arguments, **options)
    path = Path(url.removeprefix("sqlite:///"))
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": 10, "isolation_level": None},
        pool_use_lifo=True,  # A connection forgets its cached pages whenever another one writes.
        **options,
    )

    @sa.event.listens_for(engine, "connect")
    def durable(connection: Any, _: object) -> None:
        # Writers wait for a checkpoint, so frequent small ones are better than SQLite's rare large ones.
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "wal_autocheckpoint=200"):
            connection.execute(f"PRAGMA {pragma}")
        connection.execute("PRAGMA secure_delete=ON")  # An erased customer must leave the file too.

    return engine
