"""The tables that only the chat uses. A change here needs a migration. Times are seconds since 1970."""

from sqlalchemy import JSON, Column, Double, ForeignKey, Index, Integer, Table, Text, UniqueConstraint

from gateway.cloud.database.tables import metadata

# Where the built-in seats are: an entrance of a gateway, and how many seats it has.
stores = Table(
    "stores",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("gateway", Text, nullable=False),
    Column("door", Text, nullable=False),
    Column("time_zone", Text, nullable=False),
    Column("seats", Integer, nullable=False),
)
customers = Table(
    "customers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("phone", Text, nullable=False),
    UniqueConstraint("phone", name="customers_phone"),
)
bookings = Table(
    "bookings",
    metadata,
    Column("id", Text, primary_key=True),
    Column("customer", Text, ForeignKey("customers.id"), nullable=False),
    Column("store", Text, ForeignKey("stores.id"), nullable=False),
    Column("seat", Integer, nullable=False),
    Column("starts_at", Double, nullable=False),
    Column("ends_at", Double, nullable=False),
    Column("doors", JSON(none_as_null=True)),  # the fields of each `Door`; null for the entrance alone
    Index("bookings_by_customer", "customer", "ends_at"),
    Index("bookings_by_store", "store", "ends_at"),
)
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
