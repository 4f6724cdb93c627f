"""Each store's login at mosquitto. The database says what they are, and the broker is made to agree."""

import asyncio
import contextlib
import hashlib
import logging
from collections.abc import AsyncIterator
from typing import Any, NoReturn

import sqlalchemy as sa

from gateway.client.mosquitto import Command, Disconnected, Send, controlling
from gateway.cloud.config import GatewaySettings
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import gateways, logins
from gateway.cloud.signing_key import SigningKey
from gateway.cloud.workers import complain, logging_failures
from gateway.errors import UserError

log = logging.getLogger(__name__)

CHECK_EVERY_S, _AGAIN_S = 30.0, 2.0
# Each command rewrites the broker's whole file, and openings wait meanwhile.
_STORES_AT_ONCE = 3
_LISTED_AT_ONCE = 500
_WANTED = sa.select(logins, gateways.c.id).outerjoin(gateways, gateways.c.id == logins.c.gateway)


def client_id(gateway: str) -> str:
    """A login works with this id alone, so it cannot end another's connection by taking that one's id."""
    return f"door-gateway-{gateway}"


class Logins:
    """Its methods raise UserError."""

    def __init__(self, settings: GatewaySettings, database: Database, key: SigningKey) -> None:
        self._settings, self._database, self._key = settings, database, key
        self._due = asyncio.Event()

    def check_soon(self) -> None:
        self._due.set()

    async def keep(self) -> NoReturn:
        while True:
            self._due.clear()
            pause_s = _AGAIN_S
            with logging_failures("checking the broker's logins"):
                if mended := await self.check(mend=True):
                    log.info("set %d logins at the broker, such as that of %s", len(mended), mended[0])
                pause_s = CHECK_EVERY_S
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._due.wait(), pause_s)

    async def check(self, *, mend: bool) -> list[str]:
        """Returns the users whose login at the broker was not as it should be."""
        own, wrong = str(self._settings.username), []
        async with self.connected() as send:
            (answer,) = await send([{"command": "getClient", "username": own}])
            if not _has_role(answer.get("data", {}).get("client", {}), self._role("+")):
                wrong.append(own)
                # The broker hangs up on a user whose roles change.
                with contextlib.suppress(Disconnected):
                    if mend:
                        await send(self._own_rights())
        async with self.connected() as send:
            clients = {each["username"]: each for each in await _listed(send, "Clients", verbose=True)}
            roles = set(await _listed(send, "Roles", verbose=False))
            stores = []
            for row in await self._database.select(_WANTED):
                found, role = clients.get(row.gateway, {}), self._role(row.gateway)
                password = self._key.decrypt(row.secret)
                is_right = found.get("textname") == _mark(password) and _has_role(found, role)
                if not (row.id and is_right and role in roles):
                    stores.append(row.gateway)
            for start in range(0, len(stores) if mend else 0, _STORES_AT_ONCE):
                await self.set(send, stores[start : start + _STORES_AT_ONCE])
        return wrong + stores

    async def lost(self) -> list[str]:
        """The stores whose password is encrypted under a lost key, so that no check can mend their login."""
        rows = await self._database.select(_WANTED)
        return [row.id for row in rows if row.id and self._key.decrypt(row.secret) is None]

    @contextlib.asynccontextmanager
    async def connected(self) -> AsyncIterator[Send]:
        async with controlling(self._settings.url, **self._settings.login()) as send:
            yield send

    async def set(self, send: Send, stores: list[str]) -> None:
        """Whoever is logged in as one of them is thrown out. A removed store's login is deleted."""
        rows = await self._database.select(_WANTED.where(logins.c.gateway.in_(stores)))
        commands: list[Command] = []
        for row in rows:
            if (password := self._key.decrypt(row.secret)) is None and row.id:
                complain(row.id, f"the login of {row.id} is encrypted under a lost key; let it join again")
                continue
            commands += [
                {"command": "deleteClient", "username": row.gateway},
                {"command": "deleteRole", "rolename": self._role(row.gateway)},
                *(self._store_login(row.id, password) if row.id else ()),
            ]
        for answer in await send(commands) if commands else ():
            if "error" in answer and answer["command"].startswith("create"):
                raise UserError(f"the broker refuses {answer['command']}: {answer['error']}")
        if removed := [row.secret for row in rows if not row.id]:
            await self._database.change(logins.delete().where(logins.c.secret.in_(removed)))

    def _role(self, gateway: str) -> str:
        return f"{self._settings.prefix}/{gateway}"

    def _own_rights(self) -> list[Command]:
        """The plugin's admin may read every topic, but write none."""
        role = self._role("+")
        return [
            {"command": "createRole", "rolename": role, "acls": _allow(role, publishClientSend="commands")},
            {"command": "addClientRole", "username": self._settings.username, "rolename": role},
        ]

    def _store_login(self, gateway: str, password: str | None) -> list[Command]:
        role = self._role(gateway)
        rights = _allow(
            role,
            publishClientSend="results events status",
            subscribeLiteral="commands",
            publishClientReceive="commands",
        )
        login = {
            "username": gateway,
            "password": password,
            "clientid": client_id(gateway),
            "textname": _mark(password),
        }
        return [
            {"command": "createRole", "rolename": role, "acls": rights},
            {"command": "createClient", **login, "roles": [{"rolename": role}]},
        ]


def _allow(topics: str, **leaves: str) -> list[Command]:
    return [
        {"acltype": kind, "topic": f"{topics}/{leaf}", "allow": True}
        for kind, names in leaves.items()
        for leaf in names.split()
    ]


def _mark(password: str | None) -> str:
    """The broker tells no password, so this shows whether it has the present one."""
    return hashlib.sha256(str(password).encode()).hexdigest()[:16]


def _has_role(client: Command, role: str) -> bool:
    return any(each["rolename"] == role for each in client.get("roles", ()))


async def _listed(send: Send, kind: str, *, verbose: bool) -> list[Any]:
    found: list[Any] = []
    while True:
        page = {"verbose": verbose, "count": _LISTED_AT_ONCE, "offset": len(found)}
        (answer,) = await send([{"command": f"list{kind}", **page}])
        found += (items := answer["data"][kind.lower()])
        if len(items) < _LISTED_AT_ONCE:
            return found
