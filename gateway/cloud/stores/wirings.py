"""Each store's boards, doors and readers, for its next Pi and for stores like it. Only a Pi reads them."""

import sqlalchemy as sa

from gateway.client import content_hash
from gateway.cloud.database.tables import insert, wirings


def text_of(connection: sa.Connection, gateway: str) -> str | None:
    return connection.scalar(sa.select(sa.cast(wirings.c.text, sa.Text)).filter_by(gateway=gateway))


def hash_of(connection: sa.Connection, gateway: str) -> str | None:
    return connection.scalar(sa.select(sa.cast(wirings.c.hash, sa.Text)).filter_by(gateway=gateway))


def keep(connection: sa.Connection, gateway: str, text: str) -> None:
    values = {"text": text, "hash": content_hash(text)}
    statement = insert(connection, wirings).values(gateway=gateway, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=["gateway"], set_=values))
