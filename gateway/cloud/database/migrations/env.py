"""Alembic runs this, on the connection that `Database` hands over."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="fleet_version")
with context.begin_transaction():
    context.run_migrations()
