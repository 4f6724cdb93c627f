"""Giving a store back what it has lost: after a new journal, and after the service changed its key."""

import logging
import time
import uuid
from functools import partial
from typing import Any

import sqlalchemy as sa

from gateway.client import AsyncClient
from gateway.cloud.alerts.outbox import Outbox
from gateway.cloud.claims import claims_of, doors_of
from gateway.cloud.commands import wishes
from gateway.cloud.commands.wish_sender import finish, postpone
from gateway.cloud.commands.wishes import MODES, REISSUE, SERVICE, VERSIONS
from gateway.cloud.credentials.issuing import WORKING, sign_pass
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row, commands, credentials
from gateway.cloud.database.tables import wishes as table
from gateway.cloud.signing_key import SigningKey
from gateway.cloud.stores.presence import Presence
from gateway.cloud.stores.records import door_names, lock_store

log = logging.getLogger(__name__)
_ASK_AGAIN_S = 5


def after_new_journal(connection: sa.Connection, store: Row, status: dict[str, Any]) -> None:
    """`store` is the locked row, which still has the last status from the old journal."""
    log.warning("%s has a new journal; its credentials and settings are sent again", store.id)
    ours = credentials.c.gateway == store.id
    left = sa.case(
        (credentials.c.uses < credentials.c.used, 0), else_=credentials.c.uses - credentials.c.used
    )
    connection.execute(credentials.update().where(ours).values(uses_sent=left))
    revoked = credentials.select().where(ours, _unexpired(), credentials.c.state.in_(("revoking", "revoked")))
    for each in connection.execute(revoked).all():
        wishes.add(connection, store, SERVICE, "revoke", each.door, credential=each.credential)
    _send_again(connection, store, connection.execute(_usable().where(ours)).all())
    for wish in _newest_settings(connection, store):
        if wishes.reported_version(status, wish.action, wish.door) < wish.version:
            wishes.add(connection, store, SERVICE, wish.action, wish.door, content=wish.content)
    for door in _locked_down(connection, store):
        if doors_of(status).get(door, {}).get("mode") != "lockdown":
            this_door = table.c.door.is_(None) | (table.c.door == door)
            if not wishes.is_pending(connection, store.id, "resume", this_door):
                wishes.add(connection, store, SERVICE, "lockdown", door)


class Restorer:
    def __init__(
        self, database: Database, client: AsyncClient, presence: Presence, key: SigningKey, outbox: Outbox
    ) -> None:
        self._presence = presence
        self._database, self._client, self._key, self._outbox = database, client, key, outbox

    async def move_to_new_key(self) -> None:
        """Passes, grants and schedules work only while the store trusts the key that signed them."""
        old_credentials = _usable().where(credentials.c.key_id != self._key.id)
        old_schedules = table.select().filter_by(action="set_schedule", state="stored")
        old_schedules = old_schedules.where(table.c.key_id != self._key.id)

        def move(connection: sa.Connection, gateway: str) -> None:
            store, readable = lock_store(connection, gateway), []
            for each in connection.execute(old_credentials.filter_by(gateway=gateway)).all():
                secret = self._key.decrypt(each.secret)
                if secret or each.kind == "pass":
                    readable.append(each)
                    changes = {"key_id": self._key.id, "secret": secret and self._key.encrypt(secret)}
                    connection.execute(credentials.update().filter_by(id=each.id).values(changes))
                else:
                    log.error(
                        "%s: its code cannot be read; set gateways.earlier_signing_key", each.credential
                    )
            _send_again(connection, store, readable)
            for wish in _newest_settings(connection, store):
                if (wish.action, wish.state) == ("set_schedule", "stored") and wish.key_id != self._key.id:
                    wishes.add(connection, store, SERVICE, wish.action, wish.door, content=wish.content)

        names = sa.union(
            old_credentials.with_only_columns(credentials.c.gateway),
            old_schedules.with_only_columns(table.c.gateway),
        )
        for (name,) in await self._database.select(names):
            await self._database.run(partial(move, gateway=name))

    async def stores_with_passes_to_reissue(self) -> list[str]:
        due = sa.select(table.c.gateway).where(table.c.due_at <= time.time(), table.c.action == REISSUE)
        return await self._presence.that_may_answer(due)

    async def reissue_passes(self, gateway: str) -> bool:
        """A store refuses a pass that is older than its journal, so this waits until that has begun."""
        pending = table.select().filter_by(gateway=gateway, state="pending", action=REISSUE)
        for wish in await self._database.select(pending):
            issued_at = wish.content.get("unless_begun_by")
            begun = await self._journal_began_by(gateway, issued_at or int(time.time()))
            await self._database.run(partial(self._reissue, wish=wish, begun=begun))
        return False

    async def _journal_began_by(self, gateway: str, when: float) -> bool | None:
        """Settles a command that was never sent. It is `expired` only if the journal is that old."""
        if "revoke" not in self._key.rights.actions:
            return True  # It cannot ask, and would otherwise wait for ever.
        answer = await self._client.settle(
            gateway,
            None,
            command_id=str(uuid.uuid4()),
            expires_at=when,
            action="revoke",
            credential="journal-check",
        )
        return {"expired": True, "journal_lost": False}.get(answer.reason or "")

    def _reissue(self, connection: sa.Connection, wish: Row, begun: bool | None) -> None:
        store = lock_store(connection, wish.gateway)
        if not wishes.is_pending(connection, store.id, REISSUE, table.c.id == wish.id):
            return
        if begun is None or wishes.is_pending(connection, store.id, "revoke"):
            postpone(connection, wish, _ASK_AGAIN_S if begun is None else 1)
        elif not begun:
            postpone(connection, wish, _ASK_AGAIN_S, content={})
        else:
            passes = _usable().filter_by(gateway=store.id, kind="pass")
            for each in () if wish.content else connection.execute(passes).all():
                self._sign_again(connection, store, each)
            finish(connection, wish)

    def _sign_again(self, connection: sa.Connection, store: Row, old: Row) -> None:
        """It keeps its id, so one revocation ends the old token and the new."""
        try:
            token = sign_pass(self._key, store, old._mapping)
        except ValueError as error:
            log.warning("%s: the pass %s cannot be issued again: %s", store.id, old.credential, error)
            return
        changes = {"secret": self._key.encrypt(token), "key_id": self._key.id, "changed_at": time.time()}
        connection.execute(credentials.update().filter_by(id=old.id).values(changes))
        data = {**claims_of(token), "gateway": store.id, "credential": old.credential, "token": token}
        self._outbox.add_webhook(connection, "pass.reissued", data, time.time(), secret=True)


def _locked_down(connection: sa.Connection, store: Row) -> list[str]:
    """The last status decides, because a lockdown can also begin and end without this service.

    What the store confirmed after that status is newer still.
    """
    locked = {door: state.get("mode") == "lockdown" for door, state in doors_of(store.status).items()}
    final = sa.select(commands.c.token).filter_by(gateway=store.id, settle_at=None)
    answers = map(claims_of, connection.scalars(final.where(commands.c.action.in_(MODES))))
    for each in sorted(answers, key=lambda claims: claims["seq"]):
        if each["outcome"] == "confirmed" and each["epoch"] == store.epoch and each["seq"] > store.seq:
            doors = [each["door"]] if each.get("door") else door_names(store)
            locked |= dict.fromkeys(doors, each["action"] == "lockdown")
    return [door for door, is_locked in locked.items() if is_locked]


def _unexpired() -> sa.ColumnElement[bool]:
    return credentials.c.valid_until.is_(None) | (credentials.c.valid_until > time.time())


def _usable() -> sa.Select[*tuple[Any, ...]]:
    has_uses = sa.func.coalesce(credentials.c.uses_sent, 1) > 0
    return credentials.select().where(credentials.c.state.in_(WORKING), _unexpired(), has_uses)


def _send_again(connection: sa.Connection, store: Row, usable: Any) -> None:
    for each in usable:
        if each.kind != "pass":
            connection.execute(credentials.update().filter_by(id=each.id).values(state="pending"))
            wishes.add(connection, store, SERVICE, "grant", each.door, credential=each.credential)
    if any(each.kind == "pass" for each in usable):
        wishes.add(connection, store, SERVICE, REISSUE)


def _newest_settings(connection: sa.Connection, store: Row) -> list[Row]:
    """Each door's schedule and the store's settings, unless somebody has set newer ones by another way."""
    wanted = (
        table.select()
        .filter_by(gateway=store.id)
        .where(table.c.state.in_(WORKING), table.c.action.in_(VERSIONS))
    )
    newest = {(wish.action, wish.door): wish for wish in connection.execute(wanted.order_by(table.c.id))}
    return [
        wish
        for wish in newest.values()
        if wishes.reported_version(store.status, wish.action, wish.door) <= wish.version
    ]
