import contextlib
import json
import sqlite3
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from gateway.cloud.database import tables
from gateway.cloud.database.booking_tables import bookings, customers
from gateway.cloud.database.connection import Database, make_engine
from gateway.errors import UserError
from gateway.protocol.keys import PrivateKey

VERSION_1 = Path(__file__).with_name("version_1")


def test_the_migrations_build_the_tables_that_the_code_declares(either_database, tmp_path):
    url = (
        either_database.replace("://", "+psycopg://")
        if "://" in either_database
        else f"sqlite:///{tmp_path}/db"
    )
    with contextlib.closing(Database(url)) as database, database.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "fleet_version"})
        differences = compare_metadata(context, tables.metadata)
    assert differences == []


def test_the_chats_seats_become_bookings(either_database, tmp_path):
    url = (
        either_database.replace("://", "+psycopg://")
        if "://" in either_database
        else f"sqlite:///{tmp_path}/db"
    )
    engine = make_engine(url)
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "gateway.cloud.database:migrations")
        command.upgrade(config, "6")
        for row in (
            "stores VALUES ('s', 'S', 'g', 'front', 'UTC', 2)",
            "customers VALUES ('c', '13800000000')",
            "bookings VALUES ('a', 'c', 's', 1, 5, 9, NULL)",
            """bookings VALUES ('b', 'c', 's', 2, 5, 9, '[{"id": "locker"}]')""",
        ):
            connection.exec_driver_sql(f"INSERT INTO {row}")
        command.upgrade(config, "head")
        found = connection.execute(bookings.select().order_by("id"))
        assert [(row.gateway, row.doors, row.seat, row.until) for row in found] == [
            ("g", ["front"], 1, 9),
            ("g", ["locker"], 2, 9),
        ]
        assert connection.execute(customers.select()).one().phone == "13800000000"
    engine.dispose()


def test_a_database_of_a_later_release_is_refused(tmp_path):
    Database(url := f"sqlite:///{tmp_path}/db").close()
    with contextlib.closing(sqlite3.connect(tmp_path / "db")) as connection, connection:
        connection.execute("UPDATE fleet_version SET version_num = '999'")
    with pytest.raises(UserError, match="newer"):
        Database(url)


async def test_a_database_of_version_1_opens_whole(unstarted):
    """The fixture has a row in every table. Its keys guard nothing."""
    expected = json.loads((VERSION_1 / "expected.json").read_text())
    with contextlib.closing(sqlite3.connect(unstarted.folder / "fleet.db")) as connection:
        connection.executescript((VERSION_1 / "fleet.sql").read_text())
    unstarted.key, unstarted.api_key = PrivateKey.from_jwk(expected["signing_key"]), expected["api_key"]
    unstarted.settings["retention_days"] = 36500
    rig = await unstarted.start()

    for route, items in expected["lists"].items():
        found = await rig.items(route)
        assert [{name: each[name] for name in old} for each, old in zip(found, items, strict=True)] == items
    for route, request, answer in expected["repeats"]:
        assert answer.items() <= (await rig.post(route, request, route)).json().items()
