"""Grants that replace others, so that a code goes on working while its terms change.

The earlier credential is `revoking`, with `replaced_by` set, and no revocation is sent for it meanwhile.
The grant of its successor ends it in the same commit. Each function needs the store's row locked.
"""

import time
from typing import Any

import sqlalchemy as sa

from gateway.cloud.commands import wishes
from gateway.cloud.database.rows import find_rows, run_built
from gateway.cloud.database.tables import Row, credentials
from gateway.cloud.database.tables import wishes as table
from gateway.cloud.stores import holdings

_PREDECESSORS = (
    credentials.select().filter_by(replaced_by=sa.bindparam("name")).order_by(credentials.c.id.desc())
)


def predecessors(connection: sa.Connection, credential: Row) -> list[Row]:
    """The newest first. There are several if a booking changed more than once while the store was away."""
    return run_built(connection, _PREDECESSORS, {"name": credential.credential})


def hand_over(connection: sa.Connection, old: Row, successor: str) -> None:
    changes = {"replaced_by": successor, "retired": True, "secret": None, "changed_at": time.time()}
    if old.state in ("revoking", "revoked"):
        del changes["replaced_by"]
    else:
        changes |= {"state": "revoking", "reason": None}
    connection.execute(credentials.update().filter_by(id=old.id), changes)
    connection.execute(
        credentials.update().filter_by(replaced_by=old.credential).values(replaced_by=successor)
    )


def take_back(connection: sa.Connection, credential: dict[str, Any]) -> None:
    """A booking has got a door back whose revocation is still waiting. That would now only make a gap."""
    same = {name: credential[name] for name in ("booking", "gateway", "door", "code_hash")}
    for row in find_rows(connection, credentials, booking=same["booking"]):
        if (row.state, row.replaced_by) == ("revoking", None) and same.items() <= row._mapping.items():
            wishes.overrule(connection, table.c.credential == row.held_as, table.c.state == "pending")
            connection.execute(
                credentials.update().filter_by(id=row.id), {"replaced_by": credential["credential"]}
            )


def held_one(connection: sa.Connection, earlier: list[Row]) -> Row | None:
    """Of the predecessors, the one that the store is known to hold, or else the newest."""
    for row in earlier:
        held = holdings.one(connection, row.gateway, (row.held_as, row.door))
        if held and held.item and not held.item.get("revoked"):
            return row
    return next(iter(earlier), None)


def release(connection: sa.Connection, caller: str, credential: Row) -> None:
    """No grant will end its predecessors now, so each gets a revocation."""
    for row in predecessors(connection, credential):
        connection.execute(credentials.update().filter_by(id=row.id), {"replaced_by": None})
        if row.state == "revoking":
            _wish_revocation(connection, caller, row)


def revoke(connection: sa.Connection, caller: str, credential: Row) -> int:
    """Ends it with its predecessors, and returns the id of its own wish."""
    changes = {"state": "revoking", "reason": None, "secret": None, "replaced_by": None}
    connection.execute(
        credentials.update().filter_by(id=credential.id), changes | {"changed_at": time.time()}
    )
    release(connection, caller, credential)
    return _wish_revocation(connection, caller, credential)


def _wish_revocation(connection: sa.Connection, caller: str, row: Row) -> int:
    (wish,) = wishes.add_for_credentials(connection, row.gateway, caller, [("revoke", row.door, row.held_as)])
    wishes.replace_earlier(connection, wish, "pending")
    return int(wish.id)
