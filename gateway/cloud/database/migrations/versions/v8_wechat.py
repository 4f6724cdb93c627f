"""Version 8: what the WeChat channel keeps for an hour."""

from alembic import op
from sqlalchemy import Column, Double, Text

revision = "8"
down_revision = "7"


def upgrade() -> None:
    op.create_table(
        "wechat_notes",
        Column("person", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("value", Text, nullable=False),
        Column("expires_at", Double, nullable=False),
    )
