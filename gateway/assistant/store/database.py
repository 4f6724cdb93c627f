"""The assistant's database."""

from gateway.cloud.database import connection as database


class Database(database.Database):
    migrations = "gateway.assistant.store:migrations"
