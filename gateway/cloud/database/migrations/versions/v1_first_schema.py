"""Version 1: the first schema."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("name"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "audit",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("caller", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("gateway", sa.Text),
        sa.Column("details", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_audit_at", "audit", ["at"])
    op.create_index("ix_audit_gateway", "audit", ["gateway"])
    op.create_table(
        "conditions",
        sa.Column("gateway", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("door", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("active", sa.Boolean, nullable=False),
        sa.Column("since", sa.Double, nullable=False),
        sa.Column("epoch", sa.Text),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("from_status", sa.Boolean, nullable=False),
        sa.Column("covered_to", sa.BigInteger, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("gateway", "name", "door", "source"),
    )
    op.create_index("ix_conditions_active", "conditions", ["active"])
    op.create_table(
        "deliveries",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("receiver", sa.Text, nullable=False),
        sa.Column("message_id", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("encrypted", sa.Boolean, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("due_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("deliveries_due", "deliveries", ["receiver", "due_at"])
    op.create_table(
        "events",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("gateway", sa.Text, nullable=False),
        sa.Column("epoch", sa.Text, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("received_at", sa.Double, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("outcome", sa.Text),
        sa.Column("alarm", sa.Boolean, nullable=False),
        sa.Column("door", sa.Text),
        sa.Column("command_id", sa.Text),
        sa.Column("sub", sa.Text),
        sa.Column("credential", sa.Text),
        sa.Column("token", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("events_of_a_store", "events", ["gateway", "id"])
    op.create_index("events_once", "events", ["gateway", "epoch", "seq"], unique=True)
    op.create_index("ix_events_command_id", "events", ["command_id"])
    op.create_index("ix_events_received_at", "events", ["received_at"])
    op.create_table(
        "gateways",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("enrolment", sa.JSON, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("added_at", sa.Double, nullable=False),
        sa.Column("online", sa.Boolean, nullable=False),
        sa.Column("last_seen", sa.Double),
        sa.Column("alert_at", sa.Double),
        sa.Column("status", sa.JSON(none_as_null=True)),
        sa.Column("has_alarm", sa.Boolean, nullable=False),
        sa.Column("in_lockdown", sa.Boolean, nullable=False),
        sa.Column("epoch", sa.Text),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("first_seq", sa.BigInteger, nullable=False),
        sa.Column("complete_to", sa.BigInteger, nullable=False),
        sa.Column("fill_at", sa.Double),
        sa.PrimaryKeyConstraint("id"),
    )
    behind = sa.text("seq > complete_to")
    op.create_index("gateways_behind", "gateways", ["id"], sqlite_where=behind, postgresql_where=behind)
    op.create_index("ix_gateways_alert_at", "gateways", ["alert_at"])
    op.create_index("ix_gateways_revision", "gateways", ["revision"])
    service = op.create_table(
        "service",
        sa.Column("instance", sa.Text, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("leader", sa.Text),
        sa.Column("lease_until", sa.Double, nullable=False),
        sa.Column("following", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("instance"),
    )
    op.create_table(
        "commands",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("request_key", sa.Text),
        sa.Column("gateway", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("door", sa.Text),
        sa.Column("sub", sa.Text),
        sa.Column("arguments", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.Column("token", sa.Text),
        sa.Column("answered_at", sa.Double),
        sa.Column("settle_at", sa.Double),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("request_key"),
    )
    op.create_index("commands_to_settle", "commands", ["settle_at", "gateway"])
    op.create_index("ix_commands_created_at", "commands", ["created_at"])
    op.create_table(
        "credentials",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("credential", sa.Text, nullable=False),
        sa.Column("request_key", sa.Text),
        sa.Column("gateway", sa.Text, nullable=False),
        sa.Column("door", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("sub", sa.Text),
        sa.Column("valid_from", sa.Double),
        sa.Column("valid_until", sa.Double),
        sa.Column("hours", sa.JSON(none_as_null=True)),
        sa.Column("uses", sa.Integer),
        sa.Column("used", sa.Integer, nullable=False),
        sa.Column("uses_sent", sa.Integer),
        sa.Column("secret", sa.Text),
        sa.Column("key_id", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("changed_at", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(["gateway"], ["gateways.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("credential"),
        sa.UniqueConstraint("request_key"),
        sqlite_autoincrement=True,
    )
    op.create_index("credentials_of_a_store", "credentials", ["gateway", "id"])
    op.create_table(
        "wishes",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("gateway", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("door", sa.Text),
        sa.Column("credential", sa.Text),
        sa.Column("content", sa.JSON, nullable=False),
        sa.Column("version", sa.BigInteger),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("detail", sa.Text),
        sa.Column("caller", sa.Text, nullable=False),
        sa.Column("key_id", sa.Text),
        sa.Column("command_id", sa.Text),
        sa.Column("must_repeat", sa.Boolean, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("due_at", sa.Double),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("changed_at", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(["gateway"], ["gateways.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_wishes_due_at", "wishes", ["due_at"])
    op.create_index("wishes_of_a_store", "wishes", ["gateway", "state", "action"])
    # With "door-fleet-" in front, this is a client id of the 23 characters that every broker takes.
    op.bulk_insert(
        service, [{"instance": secrets.token_hex(6), "revision": 0, "lease_until": 0, "following": False}]
    )
