"""Version 1: bookings, turns, openings and the audit trail."""

from alembic import op
from sqlalchemy import JSON, Column, Double, ForeignKey, Integer, Text, UniqueConstraint

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "stores",
        Column("id", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("name", "gateway", "door", "time_zone")),
        Column("seats", Integer, nullable=False),
    )
    op.create_table(
        "customers",
        Column("id", Text, primary_key=True),
        Column("phone", Text, nullable=False),
        UniqueConstraint("phone", name="customers_phone"),
    )
    op.create_table(
        "bookings",
        Column("id", Text, primary_key=True),
        Column("customer", Text, ForeignKey("customers.id"), nullable=False),
        Column("store", Text, ForeignKey("stores.id"), nullable=False),
        Column("seat", Integer, nullable=False),
        Column("starts_at", Double, nullable=False),
        Column("ends_at", Double, nullable=False),
    )
    op.create_index("bookings_by_customer", "bookings", ["customer", "ends_at"])
    op.create_index("bookings_by_store", "bookings", ["store", "ends_at"])
    op.create_table(
        "turns",
        Column("command_id", Text, primary_key=True),
        Column("customer", Text, nullable=False),
        Column("position", Integer, nullable=False),
        Column("at", Double, nullable=False),
        Column("text", Text, nullable=False),
        Column("leased_until", Double, nullable=False),
        Column("reply", Text),
        Column("memory", JSON),
        UniqueConstraint("customer", "position", name="turns_in_order"),
    )
    op.create_index("turns_by_time", "turns", ["at"])
    op.create_table(
        "openings",
        Column("command_id", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("request", "customer", "gateway", "door", "sub")),
        Column("at", Double, nullable=False),
        Column("expires_at", Double, nullable=False),
        Column("claims", JSON),
        UniqueConstraint("request", name="openings_request"),
    )
    op.create_index("openings_by_customer", "openings", ["customer", "at"])
    op.create_index("openings_by_time", "openings", ["at"])
    op.create_table(
        "audit",
        Column("id", Integer, primary_key=True),
        Column("command_id", Text, nullable=False),
        Column("customer", Text, nullable=False),
        Column("at", Double, nullable=False),
        Column("step", Text, nullable=False),
        Column("detail", Text, nullable=False),
        Column("ms", Double),
    )
    op.create_index("audit_by_command", "audit", ["command_id"])
    op.create_index("audit_by_time", "audit", ["at"])
