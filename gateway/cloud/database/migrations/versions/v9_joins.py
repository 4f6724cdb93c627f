"""Version 9: join codes, the stores' logins at the broker, and their wiring."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, ForeignKey, Text

revision = "9"
down_revision = "8"


def upgrade() -> None:
    texts = ("name", "time_zone", "wiring", "username", "secret", "proof", "problem", "detail")
    op.create_table(
        "joins",
        Column("gateway", Text, primary_key=True),
        Column("digest", Text, nullable=False, unique=True),
        Column("caller", Text, nullable=False),
        Column("replaces", Boolean, nullable=False),
        Column("expires_at", Double, nullable=False),
        *(Column(name, Double) for name in ("heard_at", "used_at")),
        *(Column(name, Text) for name in texts),
    )
    op.create_table(
        "logins", Column("gateway", Text, primary_key=True), Column("secret", Text, nullable=False)
    )
    op.create_table(
        "wirings",
        Column("gateway", Text, ForeignKey("gateways.id", ondelete="CASCADE"), primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("hash", "text")),
    )
