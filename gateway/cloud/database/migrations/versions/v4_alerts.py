"""Version 4: an alert's cause, priority and acknowledgement, and a store's time zone and names of doors."""

import json

import sqlalchemy as sa
from alembic import op
from sqlalchemy import JSON, Boolean, Column, Double, Integer, Text

revision = "4"
down_revision = "3"

_PRIORITIES = {"fire": 2} | dict.fromkeys(
    ("forced_open", "openings_fail", "board_offline", "journal_fault", "broker"), 1
)


def upgrade() -> None:
    for table, column in (
        ("gateways", Column("time_zone", Text)),
        ("gateways", Column("door_names", JSON)),
        ("conditions", Column("by_service", Boolean, nullable=False, server_default=sa.false())),
        ("conditions", Column("raised_at", Double)),
        ("conditions", Column("cause", Text)),
        ("conditions", Column("details", JSON)),
        ("conditions", Column("kept", Boolean, nullable=False, server_default=sa.false())),
        ("conditions", Column("remind_at", Double)),
        ("conditions", Column("acknowledged_by", Text)),
        ("conditions", Column("id", Text)),
        ("conditions", Column("counted_to", Double, nullable=False, server_default="0")),
        ("deliveries", Column("priority", Integer, nullable=False, server_default="0")),
        ("deliveries", Column("subject", Text)),
    ):
        op.add_column(table, column)
    op.create_index("ix_conditions_remind_at", "conditions", ["remind_at"])
    op.create_index("ix_conditions_id", "conditions", ["id"])
    op.create_index("deliveries_of_a_subject", "deliveries", ["receiver", "subject"])
    op.execute("UPDATE conditions SET by_service = true WHERE name IN ('offline', 'broker', 'openings_fail')")
    connection = op.get_bind()
    random = "lower(hex(randomblob(16)))" if connection.dialect.name == "sqlite" else "md5(random()::text)"
    op.execute(f"UPDATE conditions SET raised_at = since, id = {random}")
    waiting = connection.execute(sa.text("SELECT id, body FROM deliveries WHERE receiver LIKE 'alert-%'"))
    for row in waiting.all():
        alert = json.loads(row.body)
        connection.execute(
            sa.text("UPDATE deliveries SET priority = :priority, subject = :subject WHERE id = :id"),
            {
                "id": row.id,
                "priority": _PRIORITIES.get(alert["name"], 0),
                "subject": f"{alert['gateway']} {alert['name']} {alert['place']}".strip(),
            },
        )
