"""The limit on wrong passwords and codes. It is counted in the database, so it holds across processes."""

import math
import time

import sqlalchemy as sa
from fastapi import Request

from gateway.cloud.console.passwords import digest
from gateway.cloud.console.tables import attempts
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import insert
from gateway.cloud.problems import Problem

PERIOD_S = 15 * 60
# The low limit is for a name and an address together, so one stranger cannot shut out the person on duty.
FOR_BOTH, FOR_AN_ADDRESS, FOR_A_NAME = 5, 30, 100


def address_of(request: Request) -> str:
    """Behind a proxy on this machine, uvicorn has taken it from X-Forwarded-For."""
    return request.client.host[:64] if request.client else "unknown"


async def count(database: Database, name: str, address: str, what: str = "passwords") -> None:
    """Counts an attempt as wrong before it is checked, so that many at once cannot pass the limit."""
    now = time.time()

    def add(connection: sa.Connection) -> None:
        for key, limit in _limits(name, address):
            row = connection.execute(
                insert(connection, attempts)
                .values(**key, failures=1, expires_at=now + PERIOD_S)
                .on_conflict_do_update(index_elements=list(key), set_={"failures": attempts.c.failures + 1})
                .returning(attempts)
            ).one()
            if row.failures > limit:  # The error rolls back, so a refused attempt adds no row and no count.
                minutes = math.ceil((row.expires_at - now) / 60)
                raise Problem(429, "too_many_attempts", f"too many wrong {what}; wait {minutes} min")

    await database.change(attempts.delete().where(attempts.c.expires_at <= now))
    await database.run(add)


def take_back(connection: sa.Connection, name: str, address: str) -> None:
    """For an attempt that proved right."""
    *shared, (own, _) = _limits(name, address)
    for key, _ in shared:
        connection.execute(attempts.update().filter_by(**key).values(failures=attempts.c.failures - 1))
    connection.execute(attempts.delete().filter_by(**own))


def forget(connection: sa.Connection, name: str) -> None:
    connection.execute(attempts.delete().filter_by(name_digest=digest(name)))


def _limits(name: str, address: str) -> list[tuple[dict[str, str], int]]:
    return [
        ({"name_digest": "", "address": address}, FOR_AN_ADDRESS),
        ({"name_digest": digest(name), "address": ""}, FOR_A_NAME),
        ({"name_digest": digest(name), "address": address}, FOR_BOTH),
    ]
