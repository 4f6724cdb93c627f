"""Version 6: what each store is known to hold, how it differs, and the key set."""

import hashlib
import json
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Integer, Text

revision = "6"
down_revision = "5"


def upgrade() -> None:
    for table, columns in {
        "service": (Column("key_set", Text), _zero("listening_since", Double)),
        "gateways": (
            *(Column(name, Text) for name in ("digest", "not_answering")),
            *(
                Column(name, JSON)
                for name in ("held", "lockdowns", "key_ids", "reads", "differs", "restoring")
            ),
            *(
                Column(name, Double)
                for name in ("check_at", "differs_since", "unanswered_at", "rolled_back_at")
            ),
            *(_zero(name, Double) for name in ("changed_at", "modes_at")),
            _zero("lost_records", BigInteger),
            *(_flag(name, False) for name in ("check_all", "has_digest")),
        ),
        "wishes": (
            _flag("made_here", True),
            _flag("is_restoring", False),
            Column("ends", JSON),
            Column("theirs", JSON),
        ),
        "credentials": (_flag("made_here", True), Column("held_as", Text), Column("bucket", Integer)),
    }.items():
        for column in columns:
            op.add_column(table, column)
    op.create_table(
        "holdings",
        *_bucket_of_a_store(),
        *(Column(name, Text, primary_key=True) for name in ("credential", "door")),
        Column("item", JSON),
        Column("revoked_until", Double),
        Column("confirmed_at", Double, nullable=False),
    )
    op.create_table("bucket_sums", *_bucket_of_a_store(), Column("total", BigInteger, nullable=False))
    op.create_index("ix_gateways_check_at", "gateways", ["check_at"])
    op.create_index("ix_wishes_credential", "wishes", ["credential"])
    op.create_index("credentials_by_bucket", "credentials", ["gateway", "bucket"])
    op.execute("DELETE FROM wishes WHERE action = 'reissue_passes' AND state = 'pending'")
    _fill(op.get_bind())


def _fill(connection: sa.Connection) -> None:
    rows = [
        {"id": number, "bucket": int.from_bytes(hashlib.sha256(name.encode()).digest()[:2]) % 1024}
        for number, name in connection.execute(sa.text("SELECT id, credential FROM credentials"))
    ]
    if rows:
        filling = "UPDATE credentials SET held_as = credential, bucket = :bucket WHERE id = :id"
        connection.execute(sa.text(filling), rows)
    names = ("status", "held", "lockdowns", "key_ids")
    stores = sa.table("gateways", sa.column("id"), *(sa.column(name, JSON) for name in names))
    known = sa.text("SELECT id, epoch, CAST(status AS TEXT) FROM gateways WHERE status IS NOT NULL")
    for gateway, epoch, text in connection.execute(known).all():
        status = json.loads(text)
        locked = [
            name for name, door in (status.get("doors") or {}).items() if door.get("mode") == "lockdown"
        ]
        values = {
            "lockdowns": {"unnamed": locked} if locked else {},
            "held": {"journal": epoch and [epoch, None]},
        }
        values |= {"key_ids": status["key_ids"]} if status.get("key_ids") else {}
        connection.execute(stores.update().where(stores.c.id == gateway).values(values))


def _zero(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default="0")


def _flag(name: str, value: bool) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=sa.true() if value else sa.false())


def _bucket_of_a_store() -> tuple[Column[str], Column[int]]:
    store = Column("gateway", Text, ForeignKey("gateways.id", ondelete="CASCADE"), primary_key=True)
    return store, Column("bucket", Integer, primary_key=True)
