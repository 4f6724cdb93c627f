"""Passes, PINs and cards: issuing, listing and revoking them."""

import secrets
import time
from typing import Any, Literal, Self

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, model_validator

from gateway.client import Enrolment, bucket_of, check_code, check_hours, issue_pass, make_pin
from gateway.cloud import audit
from gateway.cloud.access import Caller
from gateway.cloud.commands import replacing, wishes
from gateway.cloud.commands.wish_sender import WishSender
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row, credentials, gateways
from gateway.cloud.paging import Name, Page, Paging, PlainText, Reference, Time, matching, page_by_id
from gateway.cloud.problems import Problem, as_invalid_request, key_reused, not_found
from gateway.cloud.signing_key import SigningKey
from gateway.cloud.stores.holdings import check_soon
from gateway.cloud.stores.records import door_ids, lock_store, may_still_open, require_door

State = Literal["pending", "stored", "failed", "revoking", "revoked"]
Kind = Literal["pass", "pin", "card"]
WORKING = ("pending", "stored")
_OF_ITS_STORE = (gateways.c.reads, gateways.c.status["alarms"].label("alarms"))
_WITH_ITS_STORE = sa.select(credentials, *_OF_ITS_STORE).join(gateways)


class _Terms(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    gateway: Name
    door: Name
    sub: PlainText | None = Field(default=None, description="Your own reference to who it is for")
    valid_from: Time | None = None
    valid_until: Time | None = None
    uses: int | None = Field(default=None, ge=1, le=1_000_000)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.valid_until is not None and self.valid_until <= (self.valid_from or 0):
            raise ValueError("valid_until must be after valid_from")
        return self


class PassRequest(_Terms):
    valid_until: Time


class GrantRequest(_Terms):
    kind: Literal["pin", "card"]
    code: str | None = Field(default=None, max_length=100, description="Leave it out to have a PIN made")
    hours: dict[str, Any] | None = None


class Credential(BaseModel):
    credential: str
    gateway: str
    door: str
    kind: Kind
    sub: str | None
    valid_from: float | None
    valid_until: float | None
    hours: dict[str, Any] | None
    uses: int | None
    used: int = Field(description="The uses that the store has reported")
    state: State
    reason: str | None = Field(description="Why the store refused the grant, or its revocation")
    warning: Literal["no_reader", "clock_unknown"] | None = Field(description="Why it cannot open now")
    made_here: bool = Field(description="If false, the store had it from elsewhere, and its code is unknown")
    customer: str | None
    booking: str | None
    issued_by: str | None
    created_at: float


class IssuedPass(Credential):
    token: str = Field(description="What the QR code must hold")


class IssuedGrant(Credential):
    code: str


class CredentialQuery(Paging):
    gateway: Name | None = None
    door: Name | None = None
    kind: Kind | None = None
    state: State | None = None
    sub: PlainText | None = None
    customer: Reference | None = None
    booking: Reference | None = None
    issued_by: PlainText | None = None
    active: bool | None = Field(default=None, description="Whether it may still open, now or later")


def new_credential(key: SigningKey, store: Row, issued_by: str, terms: dict[str, Any]) -> dict[str, Any]:
    return {
        **terms,
        # Short, because each character makes a pass's QR code denser.
        "credential": secrets.token_hex(10),
        "uses_sent": terms["uses"],
        "key_id": key.for_store(store.key_ids).kid,
        "issued_by": issued_by,
        **dict.fromkeys(("created_at", "changed_at"), time.time()),
    }


def protected(key: SigningKey, kind: str, secret: str) -> dict[str, str | None]:
    """The columns that hold a code or a pass's token."""
    return {
        "secret": key.encrypt(secret),
        "code_hash": None if kind == "pass" else key.digests(kind, secret)[0],
    }


def sign_pass(key: SigningKey, store: Row, terms: Any) -> str:
    """`terms` has the columns of a credential. Raises ValueError."""
    enrolment = Enrolment.from_dict({**store.enrolment, "doors": door_ids(store)})
    named = {name: terms[name] for name in ("credential", "sub", "valid_from", "valid_until")}
    signer = key.for_store(store.key_ids).signer
    return issue_pass(signer, enrolment, terms["door"], uses=terms["uses_sent"], **named).token


def count_use(connection: sa.Connection, gateway: str, door: str | None, name: str) -> None:
    used = credentials.update().filter_by(gateway=gateway, bucket=bucket_of(name), held_as=name, door=door)
    row = connection.execute(used.values(used=credentials.c.used + 1).returning(credentials)).first()
    if row and row.used == row.uses:
        rolled_back_at = connection.scalar(sa.select(gateways.c.rolled_back_at).filter_by(id=gateway))
        if row.created_at < (rolled_back_at or 0):  # The store has forgotten some of the uses.
            check_soon(connection, gateway, check_all=True)


def _shown(row: Row, store: Row | None = None) -> dict[str, Any]:
    """Without `store`, the row must come from `_WITH_ITS_STORE`."""
    reads, alarms = (store.reads, (store.status or {}).get("alarms")) if store else (row.reads, row.alarms)
    warning = None
    if row.state in WORKING:
        if reads and row.door not in reads.get(row.kind, ()):
            warning = "no_reader"
        elif "clock_unknown" in (alarms or ()) and (row.valid_from or row.valid_until or row.hours):
            warning = "clock_unknown"
    return {**row._mapping, "warning": warning}


class Credentials:
    def __init__(self, database: Database, sender: WishSender, key: SigningKey) -> None:
        self._database, self._sender, self._key = database, sender, key

    async def issue_pass(
        self, caller: Caller, request_key: str | None, request: PassRequest, **from_chat: str
    ) -> IssuedPass:
        terms = {**request.model_dump(), "kind": "pass"}

        def store(connection: sa.Connection) -> IssuedPass:
            store = lock_store(connection, request.gateway)
            if earlier := self._repeated(connection, caller, request_key, terms):
                return IssuedPass(**_shown(earlier, store), token=self._secret_of(earlier))
            row = self._new_row(caller, request_key, store, terms) | from_chat | {"state": "stored"}
            with as_invalid_request():
                token = sign_pass(self._key, store, row)
            if store.status is None:  # No status will say when its journal began, or none has yet.
                check_soon(connection, store.id, check_all=True)
            return IssuedPass(**_shown(self._insert(connection, caller, row, token), store), token=token)

        return await self._database.run(store)

    async def grant(self, caller: Caller, request_key: str | None, request: GrantRequest) -> IssuedGrant:
        with as_invalid_request():
            if request.code is None and request.kind == "card":
                raise ValueError("a card needs its number, as code")
            given = None if request.code is None else check_code(request.kind, request.code)
            hours = None if request.hours is None else check_hours(request.hours)
        terms = request.model_dump(exclude={"code"}) | {"hours": hours}

        def store(connection: sa.Connection) -> tuple[Row, str, str, int | None]:
            store = lock_store(connection, request.gateway)
            if earlier := self._repeated(connection, caller, request_key, terms):
                if given not in (None, code := self._secret_of(earlier)):
                    raise key_reused()
                return store, earlier.credential, code, None
            code = given or make_pin()
            row = self._new_row(caller, request_key, store, terms) | {"state": "pending"}
            name = self._insert(connection, caller, row, code).credential
            wish_id = wishes.add(connection, store, caller.name, "grant", request.door, credential=name)
            return store, name, code, wish_id

        row, name, code, wish_id = await self._database.run(store)
        if wish_id:
            await self._sender.send_now(row, wish_id)
        return IssuedGrant(**_shown(await self._row(name)), code=code)

    async def revoke(self, caller: Caller, name: str, *, wait: bool = True) -> Credential:
        """With `wait`, a store that is online gets a few seconds to confirm."""
        gateway = (await self._row(name)).gateway

        def store(connection: sa.Connection) -> tuple[Row, int | None]:
            store = lock_store(connection, gateway)
            live = credentials.select().filter_by(credential=name).where(credentials.c.state != "revoked")
            if (row := connection.execute(live).first()) is None:
                return store, None
            audit.record(connection, caller.name, "revoke", gateway, door=row.door, credential=name)
            return store, replacing.revoke(connection, caller.name, row)

        row, wish_id = await self._database.run(store)
        if wish_id and wait:
            await self._sender.send_now(row, wish_id)
        return await self.get(name)

    async def get(self, name: str) -> Credential:
        return Credential(**_shown(await self._row(name)))

    async def show_pass(self, caller: Caller, name: str) -> str:
        """A pass's present token. It opens the door, so the audit table records who saw it."""
        if (row := await self._row(name)).kind != "pass":
            raise not_found("pass", name)
        token = self._secret_of(row)
        await self._database.run(
            lambda connection: audit.record(
                connection, caller.name, "show_pass", row.gateway, credential=name
            )
        )
        return token

    async def search(self, query: CredentialQuery) -> Page[Credential]:
        filters = matching(
            credentials, query, *CredentialQuery.model_fields.keys() & set(credentials.c.keys())
        )
        if query.active is not None:
            filters.append(may_still_open() if query.active else ~may_still_open())
        statement = _WITH_ITS_STORE.where(*filters)
        return await page_by_id(
            self._database, credentials, statement, query, lambda r: Credential(**_shown(r))
        )

    async def _row(self, name: str) -> Any:
        if rows := await self._database.select(_WITH_ITS_STORE.where(credentials.c.credential == name)):
            return rows[0]
        raise not_found("credential", name)

    def _secret_of(self, row: Row) -> str:
        if secret := self._key.decrypt(row.secret):
            return secret
        raise Problem(410, "gone", f"{row.credential} was revoked, or issued under another signing key")

    def _repeated(
        self, connection: sa.Connection, caller: Caller, request_key: str | None, terms: dict[str, Any]
    ) -> Row | None:
        if request_key is None:
            return None
        same_key = credentials.select().filter_by(request_key=caller.request_key(request_key))
        earlier = connection.execute(same_key).first()
        if earlier and any(getattr(earlier, name) != value for name, value in terms.items()):
            raise key_reused()
        return earlier

    def _new_row(
        self, caller: Caller, request_key: str | None, store: Row, terms: dict[str, Any]
    ) -> dict[str, Any]:
        require_door(store, terms["door"])
        row = new_credential(self._key, store, caller.name, terms)
        return row | {"request_key": request_key and caller.request_key(request_key)}

    def _insert(self, connection: sa.Connection, caller: Caller, row: dict[str, Any], secret: str) -> Row:
        details = {name: row[name] for name in ("door", "credential", "kind", "sub")}
        action = "issue_pass" if row["kind"] == "pass" else "grant"
        audit.record(connection, caller.name, action, row["gateway"], **details)
        row = row | protected(self._key, row["kind"], secret)
        return connection.execute(credentials.insert().returning(credentials), row).one()
