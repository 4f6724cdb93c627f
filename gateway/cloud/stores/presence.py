"""Whether a store is there. `history.statuses` writes the column `online`, and all others ask here."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Container, Mapping
from typing import Any

import sqlalchemy as sa

from gateway.client import AsyncClient
from gateway.cloud.config import Config
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row, commands, gateways

log = logging.getLogger(__name__)

ASK_S = 1.5
# How long a command without an answer counts against a store that has sent no status since.
SILENCE_COUNTS_S = 60

_NOW = sa.bindparam("now", type_=sa.Double)
_IGNORED_A_COMMAND = sa.exists().where(
    commands.c.settle_at > _NOW - SILENCE_COUNTS_S,
    commands.c.gateway == gateways.c.id,
    commands.c.token.is_(None),
    commands.c.expires_at.between(_NOW - SILENCE_COUNTS_S, _NOW),
    commands.c.expires_at > sa.func.coalesce(gateways.c.last_seen, 0),
)
_SEEMS_AWAY = sa.select(gateways.c.id).where(
    gateways.c.id == sa.bindparam("gateway"),
    (~gateways.c.online & gateways.c.last_seen.is_not(None)) | _IGNORED_A_COMMAND,
)


class Presence:
    def __init__(
        self, config: Config, database: Database, client: AsyncClient, known: Container[str]
    ) -> None:
        """`known` has the stores whose records the client has."""
        self._known = known
        self._settings, self._database, self._client = config.gateways, database, client
        # An assistant alone may have a login that cannot read statuses, and a broker need not say so.
        self._tries_unheard = not config.has_fleet

    def may_answer(self, store: Row) -> bool:
        return bool(store.online or (self._tries_unheard and store.last_seen is None))

    async def that_may_answer(self, stores: sa.Select[*tuple[Any, ...]]) -> list[str]:
        named = sa.select(*gateways.c["id", "online", "last_seen"]).where(gateways.c.id.in_(stores))
        return [
            row.id
            for row in await self._database.select(named)
            if row.id in self._known and self.may_answer(row)
        ]

    async def is_away(self, gateway: str) -> bool:
        """A store that seems away is asked first, so that old or false news never keeps a door shut."""
        seems_away = not self._client.connected or await self._database.look_up(
            _SEEMS_AWAY, gateway=gateway, now=time.time()
        )
        return bool(seems_away) and await self.ask(gateway, ASK_S) is None

    async def can_send(self, gateway: str) -> bool:
        """False if the broker has not been reached since the start. It waits a moment for that."""
        if self._client.connected is None and await self.ask(gateway, ASK_S) is None:
            return self._client.connected is not None
        return True

    async def ask(self, gateway: str, timeout_s: float) -> Mapping[str, Any] | None:
        """The store's status now. It is empty if the store refused, and None if no answer came."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                if (answer := await self._client.status(gateway)).claims:
                    return answer.status or {}
        if self._client.connected is None:
            log.warning(
                "the broker has not been reached since the start, so no door can be opened; under "
                "[gateways], check url, username, password_file and ca_file, and whether the broker needs "
                'version = "%s"',
                "3.1.1" if self._settings.version == "5" else "5",
            )
        return None
