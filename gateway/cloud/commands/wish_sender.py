"""Sending wishes.

Each step is one transaction that holds the store's lock, so any process may take it, and a crash loses
nothing. A wish has one command at a time. A new one is made only after the last can no longer act.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from gateway.client import AsyncClient, Result
from gateway.cloud import audit
from gateway.cloud.claims import claims_of
from gateway.cloud.commands import replacing, wishes
from gateway.cloud.commands.endings import credential_of, finish
from gateway.cloud.commands.sending import UNSETTLED, new_command, note_unanswered, store_answer
from gateway.cloud.commands.wishes import VERSIONS, WishWithResult
from gateway.cloud.database.connection import Database
from gateway.cloud.database.rows import add_row, find_row, run_built
from gateway.cloud.database.tables import Row, commands, credentials
from gateway.cloud.database.tables import wishes as table
from gateway.cloud.signing_key import SigningKey
from gateway.cloud.stores import holdings
from gateway.cloud.stores.presence import Presence
from gateway.cloud.stores.records import Stores, lock_store, require_door
from gateway.cloud.workers import logging_failures
from gateway.common.backoff import Backoff

log = logging.getLogger(__name__)

# The store may decide otherwise next time. Any other refusal is for good.
_PASSING = {
    "expired",
    "not_yet_valid",
    "busy",
    "rate_limited",
    "retained",
    "device_unreachable",
    "undecryptable",
}
_BY_URGENCY = ("lockdown", "revoke", "resume", "set_schedule", "configure", "grant")
_LOOK_AGAIN_S, _LONGEST_PAUSE_S = 1, 300
ANSWER_WITHIN_S = 5
_LATE_S = 10
_TRIES_FOR_A_CODE = 8
_FIRST_DUE = (
    sa.select(table.c.id)
    .filter_by(gateway=sa.bindparam("store"), state="pending")
    .where(table.c.due_at <= sa.bindparam("now"))
    .order_by(table.c.id)
    .limit(1)
)
_FIRST_OF_EACH = sa.select(*(_FIRST_DUE.filter_by(action=each).label(each) for each in _BY_URGENCY))
_COMMAND = sa.select(commands, UNSETTLED.label("unsettled")).where(commands.c.id == sa.bindparam("command"))
_POSTPONE = table.update().filter_by(id=sa.bindparam("row")).returning(table)


class WishSender:
    def __init__(
        self,
        database: Database,
        client: AsyncClient,
        stores: Stores,
        presence: Presence,
        key: SigningKey,
    ) -> None:
        self._database, self._client, self._stores = database, client, stores
        self._presence, self._key = presence, key
        self._sending: set[asyncio.Task[None]] = set()
        self._being_checked: set[str] = set()

    async def wish(
        self, caller: str, gateway: str, action: str, door: str | None, content: dict[str, Any]
    ) -> WishWithResult:
        """For a door's mode, its schedule, or the store's settings."""

        def store(connection: sa.Connection) -> tuple[Row, int]:
            store = lock_store(connection, gateway)
            require_door(store, door)
            wish_id = wishes.add(connection, store, caller, action, door, content=content)
            audit.record(connection, caller, action, gateway, door=door, wish=wish_id, **content)
            return store, wish_id

        row, wish_id = await self._database.run(store)
        await self.send_now(row, wish_id, even_if_offline=action == "lockdown")
        return await wishes.get(self._database, wish_id)

    async def send_now(self, store: Row, wish_id: int, *, even_if_offline: bool = False) -> None:
        """Waits a few seconds for the store's answer. The sending goes on after that."""

        async def send() -> None:
            with logging_failures("sending a wish"):
                await self._stores.catch_up_to(store.revision)
                await self._advance(store.id, wish_id, self._database.run)

        if self._presence.may_answer(store) or even_if_offline:
            task = asyncio.create_task(send())
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)
            await asyncio.wait([task], timeout=ANSWER_WITHIN_S)

    def close(self) -> None:
        for task in self._sending:
            task.cancel()

    async def stores_with_wishes(self) -> list[str]:
        due = sa.select(table.c.gateway).where(table.c.due_at <= time.time())
        return await self._presence.that_may_answer(due)

    @contextlib.contextmanager
    def holding_back_grants(self, gateway: str) -> Iterator[None]:
        """While a store is being checked, lost revocations may still turn up, and they go first."""
        self._being_checked.add(gateway)
        try:
            yield
        finally:
            self._being_checked.discard(gateway)

    async def send_next(self, gateway: str) -> bool:
        """Returns whether more may be due."""
        firsts = await self._first_of_each(gateway)
        wish_id = next(filter(None, firsts[:-1] if gateway in self._being_checked else firsts), None)
        if wish_id is None:
            return False
        sending = asyncio.create_task(self._advance(gateway, wish_id, self._database.run_behind))
        try:
            # A command that gets no answer must not hold up a lockdown.
            while not (await asyncio.wait([sending], timeout=_LOOK_AGAIN_S))[0]:
                if (lockdown := (await self._first_of_each(gateway)).lockdown) not in (None, wish_id):
                    await self._advance(gateway, lockdown, self._database.run)
            return sending.result()
        finally:
            sending.cancel()

    async def _first_of_each(self, gateway: str) -> Row:
        rows: Sequence[Row] = await self._database.look_up(_FIRST_OF_EACH, store=gateway, now=time.time())
        return rows[0]

    async def _advance(self, gateway: str, wish_id: int, run: Callable[..., Awaitable[Any]]) -> bool:
        """Goes as far as it can now. Returns False if the store did not answer."""
        result: Result | None = None

        def step(connection: sa.Connection) -> tuple[Row, Row, Row | None] | None:
            if result:  # If this commit fails, settling stores the answer later.
                store_answer(connection, result)
                if result.outcome != "confirmed":
                    holdings.check_soon(connection, gateway, _LATE_S)
            return self._step(connection, gateway, wish_id)

        while ready := await run(step):
            try:
                result = await self._send(*ready)
            except ValueError as error:  # The client sent nothing, and would refuse again.
                await self._give_up(ready[0], str(error))
                break
            if result.token is None:
                await self._database.run(lambda each: note_unanswered(each, gateway))
                return False
        return True

    def _step(
        self, connection: sa.Connection, gateway: str, wish_id: int
    ) -> tuple[Row, Row, Row | None] | None:
        """Returns the wish, a new command and the wish's credential, if something is to be sent now."""
        store = lock_store(connection, gateway)
        signer = self._key.for_store(store.key_ids)
        wish = find_row(connection, table, id=wish_id, state="pending")
        if wish is None or not _needs_a_command(connection, store, wish, self._key):
            return None
        if why := signer.public.refusal(wish.action, wish.door):
            finish(connection, store, wish, "not_permitted", why)
            return None
        credential = credential_of(connection, wish)
        if wish.action == "grant" and credential and credential.replaced_by:
            wishes.overrule(connection, table.c.id == wish.id)
            return None
        earlier = _to_replace(connection, store, wish, credential)
        if _must_wait(connection, wish, earlier):
            postpone(connection, wish, _LOOK_AGAIN_S)
            return None
        code = credential and self._key.decrypt(credential.secret)
        keeps_code = earlier and credential and not credential.code_hash
        if wish.action == "grant" and not (code or keeps_code):
            detail = "the code was encrypted under another signing key; name that as earlier_signing_key"
            finish(connection, store, wish, "code_unreadable", detail)
            return None
        echoed = {VERSIONS[wish.action]: wish.version} if wish.action in VERSIONS else {}
        echoed |= {"credential": wish.credential} if wish.credential else {}
        sub = credential.sub if credential else wish.content.get("sub")
        row = new_command(gateway, wish.action, wish.door, sub, **echoed)
        command = add_row(connection, commands, row)
        replaced = replacing.held_one(connection, earlier)
        wish = postpone(
            connection,
            wish,
            _LOOK_AGAIN_S,
            content={"replaces": replaced.held_as} if replaced else {} if credential else wish.content,
            command_id=command.id,
            key_id=signer.kid,
            attempts=wish.attempts + 1,
            must_repeat=wish.action == "lockdown" and _may_still_act(connection, wish, "resume"),
        )
        return wish, command, credential

    def _send(self, wish: Row, command: Row, credential: Row | None) -> Awaitable[Result]:
        client, gateway, door = self._client, wish.gateway, wish.door
        named = {"sub": command.sub, "command_id": command.id, "expires_at": command.expires_at}
        named |= command.arguments
        match wish.action:
            case "lockdown":
                return client.lockdown(gateway, door, lockdown_id=wishes.lockdown_id(wish), **named)
            case "resume":
                return client.resume(gateway, door, ends=wish.ends, **named)
            case "revoke":
                return client.revoke(gateway, door, **named)
            case "set_schedule":
                return client.set_schedule(gateway, door, wish.content["hours"], **named)
            case "configure":
                return client.configure(gateway, wish.content["settings"], **named)
        assert credential is not None
        named |= {name: getattr(credential, name) for name in ("kind", "valid_from", "valid_until", "hours")}
        named |= {"uses": credential.uses_sent, "replaces": wish.content.get("replaces")}
        return client.grant(gateway, door, code=self._key.decrypt(credential.secret), **named)

    async def _give_up(self, wish: Row, detail: str) -> None:
        def store(connection: sa.Connection) -> None:
            store = lock_store(connection, wish.gateway)
            latest = connection.execute(table.select().filter_by(id=wish.id)).one()
            connection.execute(commands.delete().filter_by(id=latest.command_id))
            if latest.state == "pending":
                finish(connection, store, latest, "not_sent", detail)

        await self._database.run(store)


def postpone(connection: sa.Connection, wish: Row, pause_s: float, **changes: object) -> Row:
    return run_built(connection, _POSTPONE, {"row": wish.id, "due_at": time.time() + pause_s, **changes})[0]


def _to_replace(connection: sa.Connection, store: Row, wish: Row, credential: Row | None) -> list[Row]:
    """Revokes them first if the store cannot replace a grant, or two bookings wait for each other's code."""
    if wish.action != "grant" or credential is None:
        return []
    token = wish.attempts > 1 and connection.scalar(sa.select(commands.c.token).filter_by(id=wish.command_id))
    in_its_way = (
        _with_its_code(connection, credential)
        if token and claims_of(token).get("reason") == "code_in_use"
        else []
    )
    blocked = any(row.replaced_by not in (None, credential.credential) for row in in_its_way)
    blocked &= (credential.valid_from or 0) > time.time()  # Only a booking that has not begun gives way.
    if blocked or "replace_grant" not in (store.status or {}).get("features", ()):
        replacing.release(connection, wish.caller, credential)
    return replacing.predecessors(connection, credential)


def _code_may_come_free(connection: sa.Connection, wish: Row) -> bool:
    """Another change to a booking may be on its way, or the store may hold what the next check will end."""
    credential = credential_of(connection, wish)
    if credential is None or wish.attempts >= _TRIES_FOR_A_CODE:
        return False
    return any(row.retired for row in _with_its_code(connection, credential))


def _with_its_code(connection: sa.Connection, credential: Row) -> list[Row]:
    same = connection.execute(credentials.select().filter_by(code_hash=credential.code_hash or ""))
    return [row for row in same if (row.gateway, row.door) == (credential.gateway, credential.door)]


def _needs_a_command(connection: sa.Connection, store: Row, wish: Row, key: SigningKey) -> bool:
    """Otherwise it has finished the wish, or postponed it."""
    if not (found := wish.command_id and run_built(connection, _COMMAND, {"command": wish.command_id})):
        return True
    (command,) = found
    answer = claims_of(command.token) if command.settle_at is None else {}
    outcome, reason = answer.get("outcome"), answer.get("reason")
    # Unless the store is known to hold another, this is the same grant, sent before with more uses left.
    known = reason == "credential_exists" and holdings.one(connection, store.id, (wish.credential, wish.door))
    passes = reason in _PASSING or (reason == "code_in_use" and _code_may_come_free(connection, wish))
    if outcome == "confirmed" or (reason == "credential_exists" and not (known and known.item)):
        if not wish.must_repeat:
            finish(
                connection,
                store,
                wish,
                key_x=key.for_store([wish.key_id]).x,
                has_acted=outcome == "confirmed",
            )
        elif _may_still_act(connection, wish, "resume"):
            postpone(connection, wish, _LOOK_AGAIN_S)
        else:
            return True
    elif outcome == "failed" and not passes:
        finish(connection, store, wish, reason, answer.get("detail"))
    elif command.unsettled:
        postpone(connection, wish, _LOOK_AGAIN_S)
    elif (pause_s := command.created_at + _pause_s(wish) - time.time()) > 0:
        postpone(connection, wish, pause_s)
    else:
        return True
    return False


def _pause_s(wish: Row) -> float:
    longest_s = 15 if wish.action in ("lockdown", "revoke") else _LONGEST_PAUSE_S
    return Backoff(1, longest_s).after(wish.attempts)


def _must_wait(connection: sa.Connection, wish: Row, replaced: list[Row]) -> bool:
    # Until a predecessor's own grant has settled, it is not known which of them the store holds.
    if replaced and wishes.pending_for(connection, wish.gateway, [row.held_as for row in replaced]):
        return True
    if wish.action == "resume":
        earlier = (table.c.id < wish.id, _overlaps(table.c.door, wish.door))
        return wishes.is_pending(connection, wish.gateway, "lockdown", *earlier) or _may_still_act(
            connection, wish, "lockdown"
        )
    # The grant may reuse the code of a credential that is being revoked.
    return wish.action == "grant" and wishes.is_pending(connection, wish.gateway, "revoke")


def _may_still_act(connection: sa.Connection, wish: Row, action: str) -> bool:
    """Whether a command with that action, for one of the wish's doors, may be on its way."""
    unsettled = sa.exists().where(
        UNSETTLED,
        commands.c.gateway == wish.gateway,
        commands.c.action == action,
        _overlaps(commands.c.door, wish.door),
    )
    return bool(connection.scalar(sa.select(unsettled)))


def _overlaps(column: sa.ColumnElement[str], door: str | None) -> sa.ColumnElement[bool]:
    return sa.true() if door is None else column.is_(None) | (column == door)
