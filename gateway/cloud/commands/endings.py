"""The end of a wish, and what it says about the store. Each function needs the store's row locked."""

import logging
import time
from functools import partial

import sqlalchemy as sa

from gateway.client import bucket_of
from gateway.cloud.commands import replacing, wishes
from gateway.cloud.database.rows import change_row, find_row
from gateway.cloud.database.tables import Row, credentials
from gateway.cloud.database.tables import wishes as table
from gateway.cloud.stores import holdings
from gateway.cloud.stores.records import door_ids

log = logging.getLogger(__name__)

# The store's next status usually comes sooner. But it may lose the change before it has sent one.
_CHECK_WITHIN_S = 3


def credential_of(connection: sa.Connection, wish: Row, name: str | None = None) -> Row | None:
    """The wish's own, or the one of that name at the same door."""
    if not (name := name or wish.credential):
        return None
    place = {"bucket": bucket_of(name), "held_as": name, "door": wish.door}
    return find_row(connection, credentials, gateway=wish.gateway, **place)


def finish(
    connection: sa.Connection,
    store: Row,
    wish: Row,
    reason: str | None = None,
    detail: str | None = None,
    *,
    key_x: str | None = None,
    has_acted: bool = False,
) -> None:
    """Without a reason, the store has confirmed what the key with that `x` signed."""
    state, now = "failed" if reason else "stored", time.time()
    ended = {"reason": reason, "changed_at": now}
    change_row(connection, table, wish.id, {"state": state, "detail": detail, "due_at": None} | ended)
    if reason:
        log.warning("%s: %s was refused (%s: %s)", wish.gateway, wish.action, reason, detail)
    else:
        wishes.replace_earlier(connection, wish, "stored")
    if credential := credential_of(connection, wish):
        this = partial(change_row, connection, credentials, credential.id)
        if (wish.action, credential.state) == ("grant", "pending"):
            this({"state": state, "key_id": wish.key_id or credential.key_id} | ended)
        elif (wish.action, credential.state) == ("revoke", "revoking"):
            # A credential whose revocation was refused still opens the door, so it must not look `failed`.
            this({"state": "revoking" if reason else "revoked"} | ended)
    if wish.credential and not reason:
        _note_item(connection, wish.gateway, wish.action, (wish.credential, wish.door), credential, key_x)
    if has_acted and (name := wish.content.get("replaces")):
        replaced = credential_of(connection, wish, name)
        _note_item(connection, wish.gateway, "revoke", (name, wish.door), replaced, None)
        if replaced:
            gone = {"state": "revoked", "replaced_by": None} | ended
            change_row(connection, credentials, replaced.id, gone)
    if credential and wish.action == "grant":
        replacing.release(connection, wish.caller, credential)
    # A resume that another lockdown outlasts has ended those that it names all the same.
    if wish.action in wishes.MODES and reason in (None, "lockdown"):
        _note_mode(connection, store, wish)
    holdings.check_soon(connection, store.id, _CHECK_WITHIN_S)


def _note_item(
    connection: sa.Connection,
    gateway: str,
    action: str,
    subject: tuple[str, str | None],
    credential: Row | None,
    key_x: str | None,
) -> None:
    name, door = subject
    old = holdings.one(connection, gateway, place := (name, door or ""))
    item = (old and old.item) or {"credential": name, "door": door}
    if action == "revoke":
        item = item | {"revoked": True}
    elif credential:
        item = item | {name: getattr(credential, name) for name in ("kind", "valid_from", "valid_until")}
        item |= {"uses": credential.uses_sent, "key_x": key_x, "code_lost": False}
    ends_at = credential.valid_until if credential else None
    holdings.put(connection, gateway, [(place, old, item)], confirmed=True, ends_at=ends_at)


def _note_mode(connection: sa.Connection, store: Row, wish: Row) -> None:
    should = {name: set(doors) for name, doors in (store.lockdowns or {}).items()}
    for name, doors in list(should.items()):
        rest = doors - {wish.door} if wish.door else set()
        if wish.action == "resume" and (wish.ends is None or name in wish.ends):
            should[name] = rest
        elif (
            wish.action == "lockdown" and wish.is_restoring and doors
        ):  # It stands for the one that was lost.
            should[name] = rest
            if not rest:
                del should[name]
    if wish.action == "lockdown":
        should[wishes.lockdown_id(wish)] = {wish.door} if wish.door else set(door_ids(store))
    holdings.save_lockdowns(connection, store.id, should, modes_at=time.time())
