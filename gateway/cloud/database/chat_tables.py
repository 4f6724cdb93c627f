"""The tables that only the chat uses. A change here needs a migration. Times are seconds since 1970."""

from sqlalchemy import JSON, Column, Double, Index, Integer, Table, Text, UniqueConstraint

from gateway.cloud.database.tables import metadata

# One row for each customer message. `position` is unique, so a customer's turns run one at a time.
turns = Table(
    "turns",
    metadata,
    Column("command_id", Text, primary_key=True),
    Column("customer", Text, nullable=False),
    Column("position", Integer, nullable=False),
    Column("at", Double, nullable=False),
    Column("text", Text, nullable=False),
    Column("leased_until", Double, nullable=False),  # 0 once nothing more may be sent for it
    Column("reply", Text),
    Column("memory", JSON),
    UniqueConstraint("customer", "position", name="turns_in_order"),
    Index("turns_by_time", "at"),
)
wechat_notes = Table(
    "wechat_notes",
    metadata,
    Column("person", Text, primary_key=True),  # a keyed hash of the openid
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)
