import contextlib
import sqlite3
from pathlib import Path

import pytest

from gateway.cloud.console.sessions import Sessions
from gateway.cloud.database.connection import Database
from gateway.cloud.problems import Problem

# They belong to the fixture, and guard nothing.
PASSWORD, COOKIE = "bw2n-sf6x-7fj8-m67v", "kdCQFyFtAoJPIlvTbuYLxjV7nw4vRBq90sUQfqsyH6Y"


async def test_a_database_of_version_2_keeps_its_users_sessions_and_limits(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "fleet.db")) as connection:
        connection.executescript(Path(__file__).with_name("version_2.sql").read_text())
    with contextlib.closing(Database(f"sqlite:///{tmp_path}/fleet.db")) as database:
        sessions = Sessions(database)
        assert (await sessions.find(COOKIE)).name == "night-desk"
        assert (await sessions.sign_in("night-desk", PASSWORD, "192.0.2.1")).role == "operator"
        with pytest.raises(Problem, match="too many wrong passwords"):
            await sessions.sign_in("night-desk", PASSWORD, "192.0.2.66")
