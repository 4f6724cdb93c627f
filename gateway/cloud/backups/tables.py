"""Copying a whole database. A backup always holds SQLite, so it fits either kind, and needs no pg_dump."""

import warnings
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import OperationalError, SAWarning

from gateway.cloud.database.connection import make_engine, migrate, place_of
from gateway.errors import UserError

_VERSION_TABLE = "fleet_version"
_ROWS_AT_ONCE, _DEADLOCK = 2000, "40P01"


def snapshot(engine: sa.Engine, file: Path) -> None:
    """As it is at one moment, without holding up a writer, and without migrating it. Raises UserError."""
    with engine.connect() as source:
        if engine.name == "postgresql":
            source.execution_options(isolation_level="REPEATABLE READ")
        if not sa.inspect(source).has_table(_VERSION_TABLE):
            raise UserError(f"{place_of(engine)}: this is not the service's database, so no backup was made")
        if engine.name == "sqlite":
            source.exec_driver_sql("VACUUM INTO ?", (str(file),))
            return
        copy = make_engine(f"sqlite:///{file}")
        try:
            with copy.begin() as target:
                target.exec_driver_sql("BEGIN")
                migrate(target, source.exec_driver_sql(f"SELECT * FROM {_VERSION_TABLE}").scalar_one())
                replace_rows(source, target, _tables(target))
        finally:
            copy.dispose()


def restore(source: sa.Connection, target: sa.Connection) -> None:
    """Both have the same version. Tables that are not the service's are left alone."""
    tables = _tables(source)
    if target.dialect.name == "postgresql":
        _lock(target, tables)
    replace_rows(source, target, tables)
    if target.dialect.name == "postgresql":
        for table in tables:
            if (serial := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                last = sa.func.greatest(sa.func.max(serial), sa.func.nextval(sequence))
                target.execute(sa.select(sa.func.setval(sequence, last)))


def replace_rows(source: sa.Connection, target: sa.Connection, tables: list[sa.Table]) -> None:
    for table in reversed(tables):
        target.execute(table.delete())
    for table in tables:
        # JSON goes as text, so that SQL's NULL and JSON's null stay apart.
        columns: list[Any] = [
            sa.cast(each, sa.Text).label(each.name) if isinstance(each.type, sa.JSON) else each
            for each in table.c
        ]
        adding = sa.table(table.name, *(sa.column(each.name) for each in table.c)).insert()
        found = source.execute(sa.select(*columns).execution_options(yield_per=_ROWS_AT_ONCE))
        for rows in found.partitions():
            target.execute(adding, [row._asdict() for row in rows])


def _tables(connection: sa.Connection) -> list[sa.Table]:
    """Each comes after those that it refers to."""
    found = sa.MetaData()
    with warnings.catch_warnings(action="ignore", category=SAWarning):  # of indexes, which do not matter here
        found.reflect(connection)
    return [table for table in found.sorted_tables if table.name != _VERSION_TABLE]


def _lock(connection: sa.Connection, tables: list[sa.Table]) -> None:
    names = ", ".join(map(connection.dialect.identifier_preparer.format_table, tables))
    while True:
        try:
            with connection.begin_nested():
                connection.exec_driver_sql(f"LOCK TABLE {names} IN EXCLUSIVE MODE")
            return
        except OperationalError as error:  # A running service takes them in another order.
            if getattr(error.orig, "sqlstate", None) != _DEADLOCK:
                raise
