"""What every process must know for an hour: the store that was scanned, and the answers that were sent."""

import time

import sqlalchemy as sa

from gateway.assistant.tokens import Tokens
from gateway.cloud.database.chat_tables import wechat_notes
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import insert

# After this, the customer may well be at another store.
KEPT_S = 3600
_READ = sa.select(wechat_notes.c.value).where(
    wechat_notes.c.person == sa.bindparam("person"),
    wechat_notes.c.name == sa.bindparam("name"),
    wechat_notes.c.expires_at > sa.bindparam("now", type_=sa.Double),
)


class Notes:
    def __init__(self, database: Database, tokens: Tokens) -> None:
        self._database, self._tokens = database, tokens

    async def get(self, openid: str, name: str) -> str | None:
        rows = await self._database.look_up(_READ, person=self._person(openid), name=name, now=time.time())
        return rows[0].value if rows else None

    async def put(self, openid: str, name: str, value: str, *, replace: bool = False) -> bool:
        """Whether it was written."""
        values = {"value": value, "expires_at": time.time() + KEPT_S}
        adding = insert(self._database.engine, wechat_notes).values(
            person=self._person(openid), name=name, **values
        )
        writing = adding.on_conflict_do_update(
            index_elements=["person", "name"], set_=values, where=sa.true() if replace else sa.false()
        ).returning(wechat_notes.c.name)
        return await self._database.run(lambda connection: bool(connection.execute(writing).all()))

    async def erase(self, openid: str) -> None:
        await self._database.change(
            wechat_notes.delete().where(wechat_notes.c.person == self._person(openid))
        )

    def _person(self, openid: str) -> str:
        return self._tokens.digest("wechat", openid)
