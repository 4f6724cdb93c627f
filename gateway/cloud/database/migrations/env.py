"""Alembic runs this, on the connection that `Database` hands over."""

from gateway.cloud.database.connection import run_migrations

run_migrations("fleet_version")
