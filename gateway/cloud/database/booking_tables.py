"""Customers and their bookings. A change here needs a migration. Times are seconds since 1970."""

from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Index, Integer, Table, Text, text

from gateway.cloud.database.tables import index_where_set, metadata

_UNANNOUNCED = text("state IS NULL")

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
    Column("phone", Text, index=True),
    Column("name", Text),
    Column("language", Text),
    Column("wechat_openid", Text, index=True, unique=True),
    Column("created_at", Double, nullable=False),
)
# A booking's PIN and card are in its rows of `credentials`.
bookings = Table(
    "bookings",
    metadata,
    Column("id", Text, primary_key=True),
    Column("customer", Text, ForeignKey("customers.id"), nullable=False),
    Column("gateway", Text, nullable=False),
    Column("doors", JSON, nullable=False),
    Column("starts_at", Double, nullable=False),
    Column("ends_at", Double),
    Column("cancelled_at", Double),
    Column("until", Double, nullable=False),  # the earlier of those two, and never null
    Column("label", Text),
    Column("hours", JSON(none_as_null=True)),
    Column("version", BigInteger),
    Column("sub", Text),  # random, and all that a store learns of it
    Column("codes", Integer, nullable=False, server_default="0"),  # how many credentials it should have
    Column("state", Text),  # as the latest webhook told it, and null after a change
    Column("issued_by", Text),
    Column("created_at", Double, nullable=False),
    # These three are for a built-in seat.
    Column("store", Text, ForeignKey("stores.id")),
    Column("seat", Integer),
    Column("named_doors", JSON(none_as_null=True)),  # the fields of each `Door`; null for the entrance alone
    Index("bookings_by_customer", "customer", "until"),
    Index("bookings_by_gateway", "gateway", "until"),
    Index("bookings_by_end", "until", "id"),
    index_where_set("bookings", "store", "until"),
    index_where_set("bookings", "sub"),
    Index("bookings_to_announce", "id", sqlite_where=_UNANNOUNCED, postgresql_where=_UNANNOUNCED),
)
# The ids of erased customers and of bookings that are gone, each as a hash under the signing key.
forgotten = Table(
    "forgotten",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("version", BigInteger),
)
