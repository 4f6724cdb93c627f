"""Version 7: one table for pushed bookings and built-in seats, and whose each credential and record is."""

import time

import sqlalchemy as sa
from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Integer, Text

revision = "7"
down_revision = "6"


def upgrade() -> None:
    for name in ("bookings", "customers"):
        op.execute(f"CREATE TABLE earlier_{name} AS SELECT * FROM {name}")
        op.drop_table(name)
    op.create_table(
        "customers",
        Column("id", Text, primary_key=True),
        Column("phone", Text, index=True),
        *(Column(name, Text) for name in ("name", "language")),
        Column("wechat_openid", Text, index=True, unique=True),
        Column("created_at", Double, nullable=False),
    )
    bookings = op.create_table(
        "bookings",
        Column("id", Text, primary_key=True),
        Column("customer", Text, ForeignKey("customers.id"), nullable=False),
        Column("gateway", Text, nullable=False),
        Column("doors", JSON, nullable=False),
        *(Column(name, Double, nullable=False) for name in ("starts_at", "until", "created_at")),
        *(Column(name, Double) for name in ("ends_at", "cancelled_at")),
        *(Column(name, Text) for name in ("label", "sub", "state", "issued_by")),
        *(Column(name, JSON(none_as_null=True)) for name in ("hours", "named_doors")),
        Column("version", BigInteger),
        Column("codes", Integer, nullable=False, server_default="0"),
        Column("store", Text, ForeignKey("stores.id")),
        Column("seat", Integer),
    )
    _copy_seats(op.get_bind(), bookings)
    op.create_table(
        "forgotten",
        Column("digest", Text, primary_key=True),
        Column("at", Double, nullable=False),
        Column("version", BigInteger),
    )
    for table, names in (
        ("commands", ("booking",)),
        ("events", ("customer", "booking")),
        ("credentials", ("issued_by", "code_hash", "replaced_by", "announced")),
    ):
        for name in names:
            op.add_column(table, Column(name, Text))
    op.add_column("credentials", Column("retired", sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute("UPDATE credentials SET announced = state")
    _copy_issuers()
    for source, ours, theirs in (
        ("commands", "command_id", "id"),
        ("credentials", "credential", "credential"),
    ):
        op.execute(
            f"UPDATE events SET customer = s.customer, booking = s.booking FROM {source} AS s "
            f"WHERE s.customer IS NOT NULL AND s.{theirs} = events.{ours} AND s.gateway = events.gateway"
        )
    op.create_index("bookings_by_customer", "bookings", ["customer", "until"])
    op.create_index("bookings_by_gateway", "bookings", ["gateway", "until"])
    op.create_index("bookings_by_end", "bookings", ["until", "id"])
    _index("bookings_to_announce", "bookings", ["id"], "state IS NULL")
    _index("credentials_to_announce", "credentials", ["id"], _UNANNOUNCED)
    for table, column, *more in (
        ("bookings", "store", "until"),
        ("bookings", "sub"),
        ("audit", "customer"),
        ("commands", "booking"),
        ("events", "customer"),
        ("events", "booking"),
        *(("credentials", name) for name in ("booking", "code_hash", "replaced_by")),
    ):
        _index(f"{table}_by_{column}", table, [column, *more], f"{column} IS NOT NULL")


_UNANNOUNCED = "coalesce(booking, '') <> '' AND state <> coalesce(announced, '')"


def _copy_issuers() -> None:
    audit = sa.table("audit", sa.column("action"), sa.column("caller"), sa.column("details", JSON))
    table = sa.table("credentials", sa.column("credential"), sa.column("issued_by"))
    issued = table.c.credential == audit.c.details["credential"].as_string()
    some = table.update().where(audit.c.action.in_(("grant", "issue_pass")), issued)
    op.execute(some.values(issued_by=audit.c.caller))


def _copy_seats(connection: sa.Connection, bookings: sa.Table) -> None:
    now = {"now": time.time()}
    people = "INSERT INTO customers (id, phone, created_at) SELECT id, phone, :now FROM earlier_customers"
    connection.execute(sa.text(people), now)
    seats = "SELECT b.*, s.gateway, s.door FROM earlier_bookings AS b JOIN stores AS s ON s.id = b.store"
    if rows := [
        {name: row[name] for name in ("id", "customer", "gateway", "starts_at", "ends_at", "store", "seat")}
        | {"doors": [each["id"] for each in row["doors"] or ()] or [row["door"]], "named_doors": row["doors"]}
        | {"until": row["ends_at"], "created_at": now["now"], "state": "stored"}
        for row in connection.execute(sa.text(seats).columns(doors=JSON)).mappings()
    ]:
        connection.execute(bookings.insert(), rows)
    op.drop_table("earlier_bookings")
    op.drop_table("earlier_customers")


def _index(name: str, table: str, columns: list[str], where: str) -> None:
    op.create_index(name, table, columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))
