"""The commonest statements, each built once, because building one takes longer than running it."""

import collections
import functools
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError

from gateway.cloud.database.tables import Row, insert

Values = Mapping[str, Any]
_SQLITE = sqlite.dialect(paramstyle="named")


def run_built(connection: sa.Connection, statement: sa.Executable, values: Values) -> list[Row]:
    """Runs a statement that was built once, and returns its rows if it has any.

    On SQLite it goes to the driver itself, which after a quiet moment is several times faster.
    """
    if connection.dialect.name == "sqlite" and (run := _for_sqlite(statement, *values)):
        try:
            return run(connection.connection.driver_connection, values)
        except sqlite3.Error as error:
            raise DBAPIError.instance(None, None, error, sqlite3.Error) from None
    result = connection.execute(statement, values)
    return list(result) if result.returns_rows else []


def find_rows(connection: sa.Connection, table: sa.Table, /, **equal: object) -> Sequence[Row]:
    """None equals nothing."""
    return run_built(connection, _finding(table, *equal), equal)


def find_row(connection: sa.Connection, table: sa.Table, /, **equal: object) -> Row | None:
    return next(iter(find_rows(connection, table, **equal)), None)


def change_row(connection: sa.Connection, table: sa.Table, row_id: object, changes: Values) -> None:
    run_built(connection, _changing(table), {"row": row_id, **changes})


def add_row(connection: sa.Connection, table: sa.Table, row: Values) -> Row:
    return run_built(connection, _adding(table), row)[0]


def add_if_new(connection: sa.Connection, table: sa.Table, row: Values) -> bool:
    return bool(run_built(connection, _adding_if_new(connection.engine, table), row))


def put_rows(connection: sa.Connection, table: sa.Table, rows: Sequence[Values]) -> None:
    """Each replaces the row with its primary key."""
    connection.execute(_putting(connection.engine, table), rows)


@functools.cache
def _finding(table: sa.Table, *names: str) -> sa.Executable:
    return table.select().filter_by(**{name: sa.bindparam(name) for name in names})


@functools.cache
def _changing(table: sa.Table) -> sa.Executable:
    return table.update().filter_by(id=sa.bindparam("row"))


@functools.cache
def _adding(table: sa.Table) -> sa.Executable:
    return table.insert().returning(table)


@functools.lru_cache(maxsize=8)
def _adding_if_new(engine: sa.Engine, table: sa.Table) -> sa.Executable:
    return insert(engine, table).on_conflict_do_nothing().returning(*table.primary_key)


@functools.lru_cache(maxsize=8)
def _putting(engine: sa.Engine, table: sa.Table) -> sa.Executable:
    adding = insert(engine, table)
    values = {each.name: adding.excluded[each.name] for each in table.c if not each.primary_key}
    return adding.on_conflict_do_update(index_elements=table.primary_key, set_=values)


@functools.lru_cache(maxsize=256)
def _for_sqlite(statement: Any, *names: str) -> Callable[[Any, Values], list[Row]] | None:
    """None if it has a list as a parameter, or needs a column's default from Python."""
    compiled = statement.compile(dialect=_SQLITE, column_keys=names)
    if compiled.post_compile_params or compiled.prefetch:
        return None
    sql, columns = str(compiled), statement.exported_columns
    constants = {
        name: bind.effective_value for bind, name in compiled.bind_names.items() if not bind.required
    }
    writers = {
        name: write
        for bind, name in compiled.bind_names.items()
        if (write := bind.type.dialect_impl(_SQLITE).bind_processor(_SQLITE))
    }
    readers = [each.type.dialect_impl(_SQLITE).result_processor(_SQLITE, None) for each in columns]
    row = _row_type(columns.keys())

    def run(driver: sqlite3.Connection, values: Values) -> list[Row]:
        given = {**constants, **values}
        given |= {name: write(given[name]) for name, write in writers.items()}
        return [
            row._make([read(value) if read else value for read, value in zip(readers, found, strict=True)])
            for found in driver.execute(sql, given)
        ]

    return run


def _row_type(names: list[str]) -> Any:
    """It has what we use of SQLAlchemy's rows."""
    plain = collections.namedtuple("plain", names, rename=True)  # type: ignore[misc]
    return type("row", (plain,), {"_mapping": property(plain._asdict)})
