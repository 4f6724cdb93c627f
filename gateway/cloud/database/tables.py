"""The database's tables. A change here needs a migration. Times are seconds since 1970."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, Table, Text
from sqlalchemy.dialects import postgresql, sqlite

from gateway.client import bucket_of

Row = sa.Row[*tuple[Any, ...]]
metadata = sa.MetaData()
_BEHIND = sa.text("seq > complete_to")
# With `booking IS NOT NULL`, SQLite would choose that column's index, and read the whole history.
UNANNOUNCED = sa.text("coalesce(booking, '') <> '' AND state <> coalesce(announced, '')")


def insert(connection: sa.Connection | sa.Engine, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can be told what to do on a conflict."""
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def _serial() -> Column[int]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def index_where_set(table: str, column: str, *more: str) -> Index:
    """Most rows then cost it no write."""
    given = sa.text(f"{column} IS NOT NULL")
    return Index(f"{table}_by_{column}", column, *more, sqlite_where=given, postgresql_where=given)


def _zero(name: str, kind: Any = Double) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default="0")


def _flag(name: str, default: bool) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=sa.true() if default else sa.false())


def _id_in_the_store(context: Any) -> str:
    row = context.get_current_parameters()
    return str(row.get("held_as") or row["credential"])


def _bucket_of_a_store() -> tuple[Column[str], Column[int]]:
    store = Column("gateway", Text, sa.ForeignKey("gateways.id", ondelete="CASCADE"), primary_key=True)
    return store, Column("bucket", Integer, primary_key=True)


def _of_a_store() -> Column[str]:
    return Column("gateway", Text, sa.ForeignKey("gateways.id", ondelete="CASCADE"), nullable=False)


# It has one row.
service = Table(
    "service",
    metadata,
    Column("instance", Text, primary_key=True),  # random; it names the session at the broker
    Column("revision", BigInteger, nullable=False),  # rises when a store is added, replaced or removed
    Column("leader", Text),
    Column("lease_until", Double, nullable=False),
    Column("following", Boolean, nullable=False),  # whether the leader hears the broker
    _zero("listening_since"),  # a store that was last seen before this is unknown
    Column("key_set", Text),  # the signed token
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("created_at", Double, nullable=False),
)

audit = Table(
    "audit",
    metadata,
    _serial(),
    Column("at", Double, nullable=False, index=True),
    Column("caller", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("gateway", Text, index=True),
    Column("details", JSON, nullable=False),
    Column("command_id", Text, index=True),
    Column("customer", Text),  # set for the steps of a chat, and wherever `details` names one
    index_where_set("audit", "customer"),
    sqlite_autoincrement=True,
)

gateways = Table(
    "gateways",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text),
    Column("time_zone", Text),
    Column("door_names", JSON(none_as_null=True)),  # by a door's id, what people call it
    Column("enrolment", JSON, nullable=False),
    Column("revision", BigInteger, nullable=False, index=True),
    Column("added_at", Double, nullable=False),
    Column("online", Boolean, nullable=False, default=False),
    Column("last_seen", Double),
    Column("alert_at", Double, index=True),  # when its absence becomes an alert
    Column("status", JSON(none_as_null=True)),
    Column("has_alarm", Boolean, nullable=False, default=False),
    Column("has_hold", Boolean, nullable=False, server_default=sa.false()),
    Column("in_lockdown", Boolean, nullable=False, default=False),
    Column("epoch", Text),
    Column("seq", BigInteger, nullable=False, default=0),  # the latest that is known to exist
    Column("first_seq", BigInteger, nullable=False, default=0),  # its `seq` when it was first seen
    Column("complete_to", BigInteger, nullable=False, default=0),  # nothing up to here is missing
    _flag("has_digest", False),
    _zero("lost_records", BigInteger),
    Column("rolled_back_at", Double),  # when its `seq` was last seen to go back
    Column("key_ids", JSON(none_as_null=True)),  # of the keys that it trusts
    Column("lockdowns", JSON(none_as_null=True)),  # those that it should have
    _zero("modes_at"),  # when a lockdown or a resume last ended
    Column("check_at", Double, index=True),  # when to compare what it holds
    _flag("check_all", False),  # also what seems unchanged
    _zero("changed_at"),  # when the latest reason for a check arose
    Column("unanswered_at", Double),  # since when it has not answered
    # The latest check leaves these.
    Column("digest", Text),
    Column("held", JSON(none_as_null=True)),
    Column("reads", JSON(none_as_null=True)),
    Column("differs", JSON(none_as_null=True)),
    Column("differs_since", Double),
    Column("restoring", JSON(none_as_null=True)),
    Column("not_answering", Text),
    Index("gateways_behind", "id", sqlite_where=_BEHIND, postgresql_where=_BEHIND),
)

# A store's latest join code. A new store has no row in `gateways` until the code is used.
joins = Table(
    "joins",
    metadata,
    Column("gateway", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("caller", Text, nullable=False),
    Column("replaces", Boolean, nullable=False),
    Column("expires_at", Double, nullable=False),
    *(Column(name, Double) for name in ("heard_at", "used_at")),
    *(Column(name, Text) for name in ("name", "time_zone", "wiring", "username")),  # as they were ordered
    Column("secret", Text),  # that user's password, encrypted
    *(Column(name, Text) for name in ("proof", "problem", "detail")),
)

# The encrypted password that the service made. It outlasts a removed store until the broker has been told.
logins = Table(
    "logins", metadata, Column("gateway", Text, primary_key=True), Column("secret", Text, nullable=False)
)

wirings = Table(
    "wirings",
    metadata,
    Column("gateway", Text, sa.ForeignKey("gateways.id", ondelete="CASCADE"), primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("hash", "text")),
)

# An item that a store is known to hold, or a revocation that it has lost. An empty door is every door.
holdings = Table(
    "holdings",
    metadata,
    *_bucket_of_a_store(),
    Column("credential", Text, primary_key=True),
    Column("door", Text, primary_key=True),
    Column("item", JSON(none_as_null=True)),
    Column("revoked_until", Double),
    Column("confirmed_at", Double, nullable=False),  # 0 if it comes from a report
)

bucket_sums = Table(
    "bucket_sums", metadata, *_bucket_of_a_store(), Column("total", BigInteger, nullable=False)
)

# What has been taken in from enrolment files and other databases. Taking it in twice could undo a change.
imported = Table(
    "imported",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("digest", Text),
)

events = Table(
    "events",
    metadata,
    _serial(),
    Column("gateway", Text, nullable=False),
    Column("epoch", Text, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("at", BigInteger, nullable=False, index=True),
    Column("received_at", Double, nullable=False),
    Column("name", Text, nullable=False),  # the event, or the result's action
    Column("outcome", Text),
    Column("alarm", Boolean, nullable=False),
    Column("door", Text),
    Column("command_id", Text, index=True),
    Column("sub", Text),
    Column("credential", Text),
    Column("token", Text, nullable=False),
    Column("customer", Text),
    Column("booking", Text),
    Index("events_once", "gateway", "epoch", "seq", unique=True),
    Index("events_of_a_store", "gateway", "id"),
    Index("events_by_time", "gateway", "at"),
    *(index_where_set("events", name) for name in ("sub", "credential", "customer", "booking")),
    sqlite_autoincrement=True,
)

commands = Table(
    "commands",
    metadata,
    Column("id", Text, primary_key=True),
    Column("request_key", Text, unique=True),
    # No foreign key: a store that is removed and added again must not open twice for one idempotency key.
    Column("gateway", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("door", Text),
    Column("sub", Text),
    Column("arguments", JSON, nullable=False),
    Column("created_at", Double, nullable=False, index=True),
    Column("expires_at", Double, nullable=False),
    Column("token", Text),  # the latest signed answer
    Column("answered_at", Double),
    Column("settle_at", Double),  # null once the answer is final
    Column("claims", JSON(none_as_null=True)),  # of an outcome without a token: imported, or never sent
    Column("outcome", Text, nullable=False, server_default="unknown"),
    Column("customer", Text),
    Column("booking", Text),
    index_where_set("commands", "booking"),
    Index("commands_to_settle", "settle_at", "gateway"),
    index_where_set("commands", "customer", "created_at"),
    Index("commands_by_time", "gateway", "created_at"),
    index_where_set("commands", "sub"),
)

wishes = Table(
    "wishes",
    metadata,
    _serial(),
    _of_a_store(),
    Column("action", Text, nullable=False),
    Column("door", Text),
    Column("credential", Text, index=True),  # its id in the store
    Column("content", JSON, nullable=False),
    Column(
        "ends", JSON(none_as_null=True)
    ),  # for a resume: the lockdowns that were known when it was ordered
    Column("theirs", JSON(none_as_null=True)),  # for settings: the values that another sender set
    _flag("made_here", True),
    _flag("is_restoring", False),
    Column("version", BigInteger),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("detail", Text),
    Column("caller", Text, nullable=False),
    Column("key_id", Text),  # the key that signed its latest command
    Column("command_id", Text, index=True),
    Column("must_repeat", Boolean, nullable=False, default=False),
    Column("attempts", Integer, nullable=False, default=0),
    Column("due_at", Double, index=True),  # null unless it is pending
    Column("created_at", Double, nullable=False),
    Column("changed_at", Double, nullable=False),
    Index("wishes_of_a_store", "gateway", "state", "action"),
    sqlite_autoincrement=True,
)

credentials = Table(
    "credentials",
    metadata,
    _serial(),
    Column("credential", Text, nullable=False, unique=True),
    Column("request_key", Text, unique=True),
    _of_a_store(),
    Column("door", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("sub", Text),
    Column("valid_from", Double),
    Column("valid_until", Double),
    Column("hours", JSON(none_as_null=True)),
    Column("uses", Integer),
    Column("used", Integer, nullable=False, default=0),
    Column("uses_sent", Integer),  # `uses`, less those that were spent under an earlier journal
    Column("secret", Text),  # the code or the pass's token, encrypted
    Column("key_id", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("created_at", Double, nullable=False),
    Column("changed_at", Double, nullable=False),
    Column("customer", Text, index=True),
    Column("booking", Text),
    Column("offer", Text),  # the sentence with which the chat gave a pass
    Column("issued_by", Text),
    Column("code_hash", Text),  # under the signing key, to find a code that is taken
    _flag("retired", False),  # its booking has changed or ended, and no longer wants it
    Column("replaced_by", Text),  # the credential whose grant will end it
    Column("announced", Text),  # its state when its booking's was last worked out
    _flag("made_here", True),
    Column("held_as", Text, default=_id_in_the_store),  # `credential`, unless another row had that id
    Column("bucket", Integer, default=lambda context: bucket_of(_id_in_the_store(context))),
    Index("credentials_by_bucket", "gateway", "bucket"),
    Index("credentials_of_a_store", "gateway", "id"),
    *(index_where_set("credentials", name) for name in ("booking", "code_hash", "replaced_by")),
    Index("credentials_to_announce", "id", sqlite_where=UNANNOUNCED, postgresql_where=UNANNOUNCED),
    sqlite_autoincrement=True,
)

# What has been alerted. The key's columns are empty where they do not apply.
conditions = Table(
    "conditions",
    metadata,
    Column("gateway", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("door", Text, primary_key=True),
    Column("source", Text, primary_key=True),  # a board or a reader
    Column("active", Boolean, nullable=False, index=True),
    Column("since", Double, nullable=False),
    Column("epoch", Text),
    Column("seq", BigInteger, nullable=False),  # of the latest message that changed it
    Column("from_status", Boolean, nullable=False),  # it was raised without its event
    Column("covered_to", BigInteger, nullable=False),  # up to here, a late event has been alerted already
    Column("failures", Integer, nullable=False),
    Column("by_service", Boolean, nullable=False, server_default=sa.false()),  # it is no alarm of the store
    Column("raised_at", Double),
    Column("cause", Text),
    Column("details", JSON(none_as_null=True)),
    Column("kept", Boolean, nullable=False, server_default=sa.false()),  # listed until it is acknowledged
    Column("remind_at", Double, index=True),  # for an absence, when its all-clear stops waiting for a cause
    Column("acknowledged_by", Text),
    Column("id", Text, index=True),  # new each time that it is raised
    Column("counted_to", Double, nullable=False, server_default="0"),  # the latest unanswered opening
)

deliveries = Table(
    "deliveries",
    metadata,
    _serial(),
    Column("receiver", Text, nullable=False),
    Column("message_id", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("encrypted", Boolean, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("due_at", Double, nullable=False),
    # These two are for alerts. The highest priority goes first, and those of one subject stay in order.
    Column("priority", Integer, nullable=False, server_default="0"),
    Column("subject", Text),
    Index("deliveries_due", "receiver", "due_at"),
    Index("deliveries_of_a_subject", "receiver", "subject"),
    sqlite_autoincrement=True,
)
