"""The console's tables. A change here needs a migration."""

from sqlalchemy import Column, Double, ForeignKey, Integer, Table, Text

from gateway.cloud.database.tables import metadata

users = Table(
    "console_users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("password_hash", Text, nullable=False),
    Column("created_at", Double, nullable=False),
)

sessions = Table(
    "console_sessions",
    metadata,
    Column("digest", Text, primary_key=True),  # of the cookie
    Column("name", Text, ForeignKey("console_users.name", ondelete="CASCADE"), nullable=False),
    Column("expires_at", Double, nullable=False),
)

# Wrong passwords, counted by name and by address. An empty value stands for any.
attempts = Table(
    "console_attempts",
    metadata,
    Column("name_digest", Text, primary_key=True),  # people sometimes type their password as the name
    Column("address", Text, primary_key=True),
    Column("failures", Integer, nullable=False),
    Column("expires_at", Double, nullable=False),
)
