"""Version 3: the chat's tables, and its share of commands, credentials and the audit table."""

from alembic import op
from sqlalchemy import JSON, Column, Double, ForeignKey, Integer, Text, UniqueConstraint

revision = "3"
down_revision = "2"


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
        Column("doors", JSON),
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
        "imported",
        Column("kind", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("digest", Text),
    )
    for table, names in (
        ("audit", ("command_id", "customer")),
        ("commands", ("customer",)),
        ("credentials", ("customer", "booking", "offer")),
    ):
        for name in names:
            op.add_column(table, Column(name, Text))
    op.drop_column("gateways", "fill_at")
    op.add_column("commands", Column("claims", JSON))
    op.create_index("ix_audit_command_id", "audit", ["command_id"])
    op.create_index("commands_of_a_customer", "commands", ["customer", "created_at"])
    op.create_index("ix_credentials_customer", "credentials", ["customer"])
