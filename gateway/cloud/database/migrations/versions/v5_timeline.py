"""Version 5: what the timeline searches by, and whether a store has a door that is held open."""

import base64
import json

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"

_OPENINGS = ("open", "hold_open")


def upgrade() -> None:
    op.add_column("gateways", sa.Column("has_hold", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("commands", sa.Column("outcome", sa.Text, nullable=False, server_default="unknown"))
    _copy_outcomes()
    audit = sa.table("audit", sa.column("action"), sa.column("command_id"), sa.column("details", sa.JSON))
    unmarked = audit.update().where(audit.c.action.in_(_OPENINGS), audit.c.command_id.is_(None))
    op.execute(unmarked.values(command_id=audit.c.details["command_id"].as_string()))
    op.drop_index("ix_events_received_at", "events")
    op.create_index("ix_events_at", "events", ["at"])
    op.create_index("events_by_time", "events", ["gateway", "at"])
    op.create_index("commands_by_time", "commands", ["gateway", "created_at"])
    op.create_index("ix_wishes_command_id", "wishes", ["command_id"])
    op.drop_index("commands_of_a_customer", "commands")
    for table, column, *more in (
        ("events", "sub"),
        ("events", "credential"),
        ("commands", "sub"),
        ("commands", "customer", "created_at"),
    ):
        given = sa.text(f"{column} IS NOT NULL")
        op.create_index(
            f"{table}_by_{column}", table, [column, *more], sqlite_where=given, postgresql_where=given
        )


def _copy_outcomes() -> None:
    connection, last = op.get_bind(), ""
    table = sa.table("commands", *map(sa.column, ("id", "token", "outcome")), sa.column("claims", sa.JSON))
    copy = table.update().where(table.c.id == sa.bindparam("command"))
    while rows := connection.execute(
        table.select().where(table.c.id > last).order_by("id").limit(1000)
    ).all():
        connection.execute(
            copy, [{"command": row.id, "outcome": _outcome(row.token, row.claims)} for row in rows]
        )
        last = rows[-1].id


def _outcome(token: str | None, claims: dict[str, str] | None) -> str:
    if token:
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    return (claims or {}).get("outcome", "unknown")
