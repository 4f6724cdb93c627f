"""Join codes: making one for a store, and letting one Pi use it."""

import contextlib
import hashlib
import json
import secrets
import time
from functools import partial
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import sqlalchemy as sa
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from pydantic import BaseModel, Field

from gateway.client import Enrolment, key_list, read_key_set
from gateway.cloud import audit
from gateway.cloud.config import Config
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row, gateways, insert, joins, logins, service
from gateway.cloud.paging import Page, Paging, page_of
from gateway.cloud.problems import Problem, as_invalid_request, not_found
from gateway.cloud.signing_key import SigningKey
from gateway.cloud.stores import wirings
from gateway.cloud.stores.logins import Logins, client_id
from gateway.cloud.stores.records import Stores, door_ids, lock_store, save
from gateway.common.files import read_json, read_text
from gateway.common.join_code import JoinCode, is_loopback, is_protected
from gateway.errors import UserError

LASTS_S = 7 * 86400
_STARTS_WITHIN_S = 60
# The wiring that the manual draws.
_SENSORS = {
    "lock_sensor": {"input": 1, "released_when": "on"},
    "door_contact": {"input": 2, "open_when": "off"},
    "exit_button": {"input": 3, "pressed_when": "on"},
}
_VIEW = sa.select(
    *(each for each in joins.c if each.name != "wiring"),
    (gateways.c.online | (gateways.c.last_seen > joins.c.used_at)).label("was_heard"),
).outerjoin(gateways, gateways.c.id == joins.c.gateway)


class Join(BaseModel):
    gateway: str
    name: str | None
    replaces: bool = Field(description="The store had a Pi when the code was made")
    step: Literal["waiting", "board", "enrolled", "online"] = Field(
        description="No Pi has called; one looks for its board; it has used the code; it has been heard"
    )
    problem: str | None = Field(description="A word for why the Pi stopped")
    detail: str | None = Field(description="The same in the Pi's own sentences")
    heard_at: float | None
    expires_at: float
    expired: bool


class NewJoin(Join):
    code: str = Field(description="It is shown only this once")


class Joins:
    """A store has one code at most. `proof` is a secret of one Pi, which the code is bound to once used."""

    def __init__(
        self, config: Config, database: Database, stores: Stores, key: SigningKey, broker_logins: Logins
    ) -> None:
        self._config, self._database, self._stores = config, database, stores
        self._key, self._logins = key, broker_logins

    async def create(
        self,
        caller: str,
        gateway: str,
        like: str | None,
        password: str | None,
        sensors: list[str],
        **described: str | None,
    ) -> NewJoin:
        """`described` has `name`, `time_zone` and `username`."""
        settings = self._config.gateways
        if settings.logins and (password or described["username"]):
            raise Problem(
                422, "invalid_request", "the service makes the login, so give no username or password"
            )
        if password and not described["username"]:
            raise Problem(422, "invalid_request", "a password needs a username")
        if settings.logins and gateway == settings.username:
            raise Problem(
                422, "invalid_request", "that is the service's name at the broker; choose another id"
            )
        code = JoinCode.new(self._public_url(), self.authority())
        self._for_every_pi(None)  # A mistake in a file shows now, and not in the store.

        def add(connection: sa.Connection) -> None:
            store = connection.execute(gateways.select().filter_by(id=gateway)).first()
            source = lock_store(connection, like) if like else store
            wiring = wirings.text_of(connection, source.id) if source else None
            # With several doors, a guess at their relays could open the wrong one.
            if source and not wiring and (like or len(door_ids(source)) > 1):
                detail = f"{source.id} has not told its wiring; upgrade it, or else remove it and add it anew"
                raise Problem(409, "wiring_unknown", detail)
            if sensors and source:
                raise Problem(422, "invalid_request", f"the sensors will be those of {source.id}; give none")
            if sensors:
                wiring = json.dumps({"sensors": {name: _SENSORS[name] for name in sensors}})
            values = dict.fromkeys(joins.c.keys()) | described
            values |= {"gateway": gateway, "digest": _digest(code.secret), "caller": caller}
            values |= {"replaces": bool(store), "expires_at": time.time() + LASTS_S}
            values |= {
                "wiring": wiring if like or sensors else None,
                "secret": password and self._key.encrypt(password),
            }
            statement = insert(connection, joins).values(values)
            connection.execute(statement.on_conflict_do_update(index_elements=["gateway"], set_=values))
            audit.record(connection, caller, "make_join_code", gateway, like=like)

        await self._database.run(add)
        return NewJoin(**dict(await self.get(gateway)), code=str(code))

    async def get(self, gateway: str) -> Join:
        if not (rows := await self._database.select(_VIEW.where(joins.c.gateway == gateway))):
            raise not_found("join", gateway)
        return _view(rows[0])

    async def unfinished(self, paging: Paging) -> Page[Join]:
        unheard = joins.c.used_at.is_(None) | _VIEW.selected_columns.was_heard.is_not(True)
        statement = _VIEW.where(unheard, joins.c.gateway > (paging.after or "")).order_by(joins.c.gateway)
        rows = await self._database.select(statement.limit(paging.limit + 1))
        return page_of(rows, paging.limit, _view, lambda row: row.gateway)

    async def withdraw(self, caller: str, gateway: str) -> None:
        def delete(connection: sa.Connection) -> None:
            if not connection.execute(joins.delete().filter_by(gateway=gateway)).rowcount:
                raise not_found("join", gateway)
            audit.record(connection, caller, "withdraw_join_code", gateway)

        await self._database.run(delete)

    def authority(self) -> str | None:
        return _certificates(self._config.fleet.ca_file)

    async def is_known(self, secret: str) -> bool:
        return bool(await self._database.select(sa.select(joins.c.gateway).filter_by(digest=_digest(secret))))

    async def start(self, secret: str, proof: str) -> dict[str, Any]:
        """All that a Pi needs to draft its files, but the login. The code stays unused."""

        def read(connection: sa.Connection) -> dict[str, Any]:
            join = _note(connection, secret, proof)
            store = connection.execute(gateways.select().filter_by(id=join.gateway)).first()
            return {
                "gateway": join.gateway,
                "enrolled": bool(join.used_at),
                "wiring": join.wiring or wirings.text_of(connection, join.gateway),
                "copied": bool(join.wiring),
                "door": next(iter(door_ids(store)), None) if store else None,
                **self._for_every_pi(_taken_key_set(connection)),
            }

        return await self._database.run(read)

    async def note_problem(self, secret: str, proof: str, problem: str, detail: str) -> None:
        await self._database.run(partial(_note, secret=secret, proof=proof, problem=problem, detail=detail))

    async def enrol(self, secret: str, proof: str, record: dict[str, Any], wiring: str) -> dict[str, Any]:
        """Uses the code, and returns the login. The same Pi may repeat it."""
        with as_invalid_request():
            record = Enrolment.from_dict(record).to_dict()
        gateway, makes_login = record["gateway"], self._config.gateways.logins

        def use(connection: sa.Connection) -> dict[str, Any]:
            join = _note(connection, secret, proof)
            if join.gateway != gateway:
                raise Problem(422, "invalid_request", f"this code is for {join.gateway}")
            save(connection, join.caller, record, join.name, time_zone=join.time_zone)
            wirings.keep(connection, gateway, wiring)
            if not join.used_at:
                self._hand_over(connection, gateway, proof)
            if not makes_login:
                return {"username": join.username, "password": self._key.decrypt(join.secret)}
            password = self._key.decrypt(
                connection.scalar(sa.select(logins.c.secret).filter_by(gateway=gateway))
            )
            login = {"username": gateway, "password": password, "client_id": client_id(gateway)}
            return login | {"test_delivery": False}

        try:
            # Connecting comes first, so that an old Pi keeps its place while the broker is away.
            async with self._logins.connected() if makes_login else contextlib.nullcontext() as send:
                login = await self._database.run(use)
                await self._stores.load_changes()
                if send:
                    await self._logins.set(send, [gateway])
        except UserError as error:
            raise Problem(503, "broker_unavailable", str(error)) from None
        return login

    def _hand_over(self, connection: sa.Connection, gateway: str, proof: str) -> None:
        now = time.time()
        connection.execute(
            joins.update().filter_by(gateway=gateway).values(used_at=now, proof=_digest(proof))
        )
        # Nothing that the old Pi signs counts any more, not even its will.
        alert_at = now + _STARTS_WITHIN_S + self._config.fleet.offline_after_s
        connection.execute(
            gateways.update().filter_by(id=gateway, online=True).values(online=False, alert_at=alert_at)
        )
        if self._config.gateways.logins:
            connection.execute(logins.delete().filter_by(gateway=gateway))
            secret = self._key.encrypt(secrets.token_urlsafe(24))
            connection.execute(logins.insert().values(gateway=gateway, secret=secret))

    def _public_url(self) -> str:
        url, settings = self._config.fleet.public_url, self._config.gateways
        if not settings.has_broker:
            raise _not_set_up("a store joins through a broker, and [gateways] url names none")
        if not url or not is_protected(url) or not url.isascii():
            raise _not_set_up("set [fleet] public_url to this service's https:// address, in ASCII")
        if is_loopback(settings.store_url or settings.url) and not is_loopback(url):
            raise _not_set_up("set [gateways] store_url to the broker as stores reach it")
        return url

    def _for_every_pi(self, key_set: str | None) -> dict[str, Any]:
        settings, version = self._config.gateways, 0
        if key_set:
            _, version, keys = read_key_set(key_set)
        else:
            try:
                keys = read_json(settings.recovery_keys, _public_keys) if settings.recovery_keys else {}
            except UserError as error:
                raise _not_set_up(str(error)) from None
            keys = {self._key.id: self._key.rights, **keys}
        url = urlsplit(settings.store_url or settings.url)
        same_host = url.hostname == urlsplit(self._config.fleet.public_url or "").hostname
        authority = (same_host and self.authority()) or _certificates(settings.ca_file)
        return {
            "keys": [each.to_jwk() for each in keys.values()],
            "keys_version": version,
            "mqtt": {"url": url.geturl(), "version": settings.version, "prefix": settings.prefix},
            "broker_ca": authority if url.scheme in ("mqtts", "wss") else None,
        }


def _note(
    connection: sa.Connection, secret: str, proof: str, problem: str | None = None, detail: str | None = None
) -> Row:
    """Notes that a Pi has called, and locks the join. Raises Problem unless this Pi may use the code."""
    heard = joins.update().filter_by(digest=_digest(secret)).returning(joins)
    join = connection.execute(heard.values(heard_at=time.time(), problem=problem, detail=detail)).first()
    if join is None:
        raise unknown_code()
    if join.used_at and join.proof != _digest(proof):
        raise Problem(410, "code_used", "another Pi has used this code; make a new one in the console")
    if not join.used_at and join.expires_at < time.time():
        raise Problem(410, "code_expired", "this code has expired; make a new one in the console")
    return join


def unknown_code() -> Problem:
    return Problem(404, "unknown_code", "this code is wrong, withdrawn, or replaced by a newer one")


def _taken_key_set(connection: sa.Connection) -> str | None:
    """Only a store can check a set's signature, so one that no store has taken proves nothing."""
    if token := connection.scalar(sa.select(service.c.key_set)):
        taken = gateways.c.status["keys_version"].as_float() == read_key_set(token).version
        return token if connection.scalar(sa.select(sa.exists().where(taken))) else None
    return None


def _public_keys(document: Any) -> dict[str, Any]:
    return key_list(document.get("keys", [document]) if isinstance(document, dict) else document)


def _certificates(path: Path | None) -> str | None:
    """Without anything else in the file, such as a private key."""
    try:
        found = x509.load_pem_x509_certificates(read_text(path).encode()) if path else []
    except UserError as error:
        raise _not_set_up(str(error)) from None
    except ValueError:
        raise _not_set_up(f"{path}: must be a CA certificate in PEM form") from None
    return "".join(each.public_bytes(Encoding.PEM).decode() for each in found) or None


def _not_set_up(detail: str) -> Problem:
    return Problem(409, "joins_not_set_up", detail)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _view(row: Row) -> Join:
    used = "online" if row.was_heard else "enrolled"
    step = used if row.used_at else "board" if row.heard_at else "waiting"
    expired = not row.used_at and row.expires_at < time.time()
    return Join.model_validate({**row._mapping, "step": step, "expired": expired})
