"""The commonest statements, each built once, because building one takes longer than running it."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from gateway.cloud.database.tables import Row, insert

Values = Mapping[str, Any]


def find_rows(connection: sa.Connection, table: sa.Table, /, **equal: object) -> Sequence[Row]:
    """None equals nothing."""
    return connection.execute(_finding(table, *equal), equal).all()


def find_row(connection: sa.Connection, table: sa.Table, /, **equal: object) -> Row | None:
    return connection.execute(_finding(table, *equal), equal).first()


def change_row(connection: sa.Connection, table: sa.Table, row_id: object, changes: Values) -> None:
    connection.execute(_changing(table), {"row": row_id, **changes})


def add_row(connection: sa.Connection, table: sa.Table, row: Values) -> Row:
    return connection.execute(_adding(table), row).one()


def add_if_new(connection: sa.Connection, table: sa.Table, row: Values) -> bool:
    return connection.execute(_adding_if_new(connection.engine, table), row).first() is not None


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
