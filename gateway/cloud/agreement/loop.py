"""The one loop: learn what a store holds, compare it with what it should hold, and work on the difference.

What a store should hold is in the database: its credentials, its lockdowns, the newest wish for each
schedule and for the settings, and the key set. Whoever changes one of these adds a wish, which
`wish_sender` sends. This loop adds wishes for what a store has lost, and adopts what others have made.

A store is checked when its `check_at` has come: after a new digest in its status, after a wish has ended,
after a command without an answer, and while a difference lasts. Each step can be repeated.
"""

import asyncio
import contextlib
import logging
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import sqlalchemy as sa

from gateway.client import AsyncClient, KeySet, bucket_of, content_hash, set_hash
from gateway.cloud.agreement import compare, controls, keys, verdict
from gateway.cloud.agreement.asking import Asker, NotTold
from gateway.cloud.agreement.compare import Situation, Step
from gateway.cloud.agreement.grants import Grants
from gateway.cloud.agreement.held import Held
from gateway.cloud.alerts.alert_state import Conditions
from gateway.cloud.alerts.outbox import Outbox
from gateway.cloud.commands.wish_sender import WishSender
from gateway.cloud.database.connection import Database
from gateway.cloud.database.rows import run_built
from gateway.cloud.database.tables import Row, credentials, gateways, wishes
from gateway.cloud.database.tables import holdings as holdings_table
from gateway.cloud.signing_key import SigningKey
from gateway.cloud.stores import holdings, wirings
from gateway.cloud.stores.presence import Presence
from gateway.cloud.stores.records import Stores, lock_store, note_doors, note_key_ids

log = logging.getLogger(__name__)

# A transaction stays short, because on SQLite an opening waits for it.
_ROWS_AT_ONCE = 200
# A lost lockdown waits no longer than this for a store that ignores the key set.
_KEY_SET_WITHIN_S = 1.0
# Listing many grants takes minutes. Lockdowns and the store's page must not wait for its end.
_LIST_FOR_S = 15
_TRY_REFUSED_AFTER_S = 3600
# A release without `began_at` may date a new journal this much later, after its wait for old commands.
JOURNAL_BEGINS_WITHIN_S = 75
# After an upgrade of the service, every store is due for its first check. Those must hold up nothing else.
_FIRST_CHECKS_AT_ONCE, _BETWEEN_FIRST_CHECKS_S = 10, 0.045
_IS_ROUTINE = sa.and_(
    gateways.c.online,
    ~gateways.c.check_all,
    *(gateways.c[name].is_(None) for name in ("digest", "unanswered_at", "rolled_back_at")),
)
_REFUSED = (
    sa.select(*wishes.c["action", "door", "credential"])
    .filter_by(gateway=sa.bindparam("store"), state="failed")
    .where(
        (wishes.c.changed_at >= sa.bindparam("since"))
        | ((wishes.c.action == "grant") & (wishes.c.reason == "not_permitted") & ~wishes.c.is_restoring)
    )
)


class Agreement:
    def __init__(
        self,
        database: Database,
        client: AsyncClient,
        stores: Stores,
        presence: Presence,
        sender: WishSender,
        key: SigningKey,
        outbox: Outbox,
        conditions: Conditions,
        *,
        owns_doors: bool,
    ) -> None:
        """Without `owns_doors` it leaves lockdowns, schedules and settings to whoever has set them."""
        self._owns_doors = owns_doors
        self._database, self._client, self._stores, self._presence = database, client, stores, presence
        self._sender, self._key, self._outbox, self._conditions = sender, key, outbox, conditions
        self._materials: list[str] = []
        self._waits_s: dict[str, float] = {}

    async def stores_to_check(self) -> list[str]:
        if self._materials != (materials := self._key.materials):
            other = gateways.c.held["own_keys"].as_string() != content_hash(materials)
            await self._database.change(gateways.update().where(other).values(check_at=time.time()))
            self._materials = materials
        if not self._client.connected:
            return []
        due = sa.select(gateways.c.id).where(gateways.c.check_at <= time.time())
        first = due.where(_IS_ROUTINE).order_by(gateways.c.check_at).limit(_FIRST_CHECKS_AT_ONCE)
        routine = [row.id for row in await self._database.select(first)]
        self._waits_s = {gateway: place * _BETWEEN_FIRST_CHECKS_S for place, gateway in enumerate(routine)}
        return await self._presence.that_may_answer(due.where(~_IS_ROUTINE)) + routine

    async def check(self, gateway: str) -> bool:
        await asyncio.sleep(self._waits_s.pop(gateway, 0))
        started = time.time()
        try:
            with self._sender.holding_back_grants(gateway):
                outcome = await self._compare(gateway)
            conclude = partial(verdict.compared, outcome=outcome)
        except NotTold as error:
            conclude = partial(verdict.not_told, cause=error.cause)
        except Exception:
            # Whatever the store said, the next try must wait, and the page must not show agreement.
            await self._conclude(gateway, started, partial(verdict.not_told, cause=verdict.UNREAD))
            raise
        await self._conclude(gateway, started, conclude)
        return False

    async def _conclude(self, gateway: str, started: float, conclude: Any) -> None:
        await self._database.run_behind(
            lambda each: conclude(each, self._conditions, lock_store(each, gateway), started)
        )

    async def _compare(self, gateway: str) -> verdict.Outcome:
        store, key_set = await self._database.read(
            lambda each: (lock_store(each, gateway), keys.stored(each))
        )
        await self._stores.catch_up_to(store.revision)
        asker, before = Asker(self._client, gateway), store.held or {}
        if store.check_all:
            before = before | {"basis": None}
            await self._database.change(
                gateways.update().filter_by(id=gateway).values(check_all=False, held=before)
            )
        if key_set and store.status and (store.status.get("keys_version") or 0) < key_set[1].version:
            store = await self._deliver(store, *key_set)
        held, outcome = await self._ask(store, asker)
        signer = self._key.for_store(store.key_ids)
        at = Situation(
            now=time.time(),
            held=held,
            key_id=signer.kid,
            key_x=signer.x,
            own_keys=self._key.materials,
            rolled_back_at=store.rolled_back_at or 0,
        )
        journal = [held.epoch, store.rolled_back_at]
        same_journal = held.epoch is None or (before.get("journal") or journal) == journal
        same_modes = held.epoch is None or before.get("modes", before.get("journal") or journal) == journal
        keys_hash = held.keys and set_hash(held.keys)
        basis = content_hash([journal, held.began_at, keys_hash, held.doors, at.key_x, at.own_keys])
        since = before["since"] if before.get("basis") == basis else held.at
        refused, wanted = await self._database.read(
            lambda each: (_refused(each, gateway, since), controls.in_force(each, gateway))
        )

        def mend_lockdowns(connection: sa.Connection) -> list[int] | None:
            locked = lock_store(connection, gateway)
            return controls.mend_lockdowns(connection, locked, at, refused, same_journal=same_modes)

        made: list[int] | None = []
        if self._owns_doors and (
            store.lockdowns or any(held.lockdowns.values()) or store.modes_at >= held.at
        ):
            made = await self._database.run(mend_lockdowns)
        if made == [] and compare.lockdowns(store.lockdowns or {}, held, same_journal=same_modes).lost:
            outcome.differs.add("lockdown")  # The store has refused it.
        for wish_id in (made or [])[:1]:
            await self._sender.send_now(store, wish_id)

        grants = Grants(
            gateway=gateway,
            at=at,
            refused=refused,
            key=self._key,
            outbox=self._outbox,
            trust_states=not held.is_report and same_journal,
        )
        summed = held.total is not None or not held.is_report
        if summed:
            everything = before.get("basis") != basis
            # A refused revocation changes no sum, so nothing else would point at its bucket.
            unrevoked = [bucket_of(name) for action, _, name in refused if action == "revoke" and name]
            await self._mend_grants(grants, asker, None if everything else before["again"] + unrevoked)
        if self._owns_doors and (steps := controls.steps(wanted, at)):
            adopted = [door for door, step in steps.items() if door and step is Step.ADOPT]
            hours = {door: await asker.page({"schedule": door}) for door in adopted}
            await self._database.run(
                lambda each: controls.mend_versioned(each, lock_store(each, gateway), at, hours)
            )

        await self._learn_wiring(gateway, held, asker)

        outcome.note_keys(held, before.get("best_keys"), key_set and key_set[1])
        outcome.note_grants(grants)
        outcome.again |= made is None or not summed or any(w.changed_at >= held.at for w in wanted.values())
        outcome.held |= {
            "journal": journal if held.epoch else before.get("journal"),
            "modes": journal if made is not None or same_modes else None,
            "began_at": held.began_at,
            "basis": basis if summed else None,
            "since": since,
            "key_id": at.key_id,
            "own_keys": content_hash(at.own_keys),
        }
        return outcome

    async def _learn_wiring(self, gateway: str, held: Held, asker: Asker) -> None:
        ours = await self._database.read(partial(wirings.hash_of, gateway=gateway))
        if held.wiring in (None, ours):
            return
        # Otherwise the store was restarted between two pages, and is checked again.
        if content_hash(text := await asker.wiring()) == held.wiring:
            if ours:
                doors = {"doors": held.doors, "pass_doors": (held.reads or {}).get("pass", [])}
                await self._database.run(partial(note_doors, gateway=gateway, doors=doors))
            await self._database.run(partial(wirings.keep, gateway=gateway, text=text))

    async def _deliver(self, store: Row, token: str, key_set: KeySet) -> Row:
        if "key_sets" in store.status.get("features", ()):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_KEY_SET_WITHIN_S):
                    if (await self._client.deliver_key_set(store.id, token)).outcome != "confirmed":
                        return store
                await self._database.run(lambda each: note_key_ids(each, store.id, list(key_set.keys)))
                await self._stores.load_changes()
                return await self._database.read(lambda each: lock_store(each, store.id))
        return store

    async def _ask(self, store: Row, asker: Asker) -> tuple[Held, verdict.Outcome]:
        """Raises NotTold."""
        status, at, before = store.status or {}, store.last_seen or 0, store.held or {}
        signer, unread = self._key.for_store(store.key_ids), False
        if store.key_ids is not None and signer.kid not in store.key_ids:
            raise NotTold("unknown_key")
        if "digest" in status and signer.allows("inspect", None):
            try:
                held = await asker.summary()
                return held, verdict.Outcome(digest=held.digest, reads=held.reads, heard_at=held.at)
            except NotTold as error:
                if not (unread := error.cause == "not_permitted"):
                    raise
        if (not status or status.get("partial") or store.unanswered_at) and signer.allows("status", None):
            at, status = time.time(), await asker.status()
        began_at = before.get("began_at")
        if (before.get("journal") or [None])[0] not in (None, status.get("epoch")):
            began_at = at + JOURNAL_BEGINS_WITHIN_S
        held = Held.from_status(status, at, began_at)
        return held, verdict.Outcome(digest=held.digest, differs={verdict.UNREAD} if unread else set())

    async def _mend_grants(self, grants: Grants, asker: Asker, again: list[int] | None) -> None:
        """Compares the buckets that differ from what we knew, and those in `again`, or with None all."""
        gateway, total = grants.gateway, grants.at.held.total
        differing: set[int] = set()
        theirs: dict[int, int] = {}
        if not grants.trust_states:
            ours = await self._database.read(lambda each: holdings.sums(each, gateway, [holdings.TOTAL]))
            if ours.get(holdings.TOTAL, 0) != (total or 0):
                theirs = await asker.sums() if total else {}
                ours = await self._database.read(lambda each: holdings.sums(each, gateway))
                buckets = (ours.keys() | theirs.keys()) - {holdings.TOTAL}
                differing = {each for each in buckets if ours.get(each, 0) != theirs.get(each, 0)}
        async with contextlib.aclosing(asker.buckets(sorted(differing & theirs.keys()))) as pages:
            async for listed in pages:
                await self._database.run_behind(partial(grants.mend, buckets=list(listed), listed=listed))
                if listed and time.time() > grants.at.now + _LIST_FOR_S:
                    grants.unread = True
                    break
        emptied = differing - theirs.keys()
        some = None if again is None else emptied.union(again)
        if some is not None and not some:
            return
        sizes = await self._database.read(partial(_sizes, gateway=gateway, buckets=some))
        for batch in _batches({each: n for each, n in sizes.items() if each not in differing - emptied}):
            nothing: dict[int, list[holdings.Item]] = {each: [] for each in emptied.intersection(batch)}
            await self._database.run_behind(partial(grants.mend, buckets=batch, listed=nothing))


def _refused(connection: sa.Connection, gateway: str, since: float) -> controls.Refused:
    """What the store has refused lately, with the keys and the journal that it still has.

    A grant that was never permitted stays refused: its caller was told `failed`, and will not revoke it.
    """
    found = run_built(
        connection, _REFUSED, {"store": gateway, "since": max(since, time.time() - _TRY_REFUSED_AFTER_S)}
    )
    return frozenset((row.action, row.door, row.credential) for row in found)


def _sizes(connection: sa.Connection, gateway: str, buckets: set[int] | None) -> Counter[int]:
    sizes: Counter[int] = Counter()
    for table in (credentials, holdings_table):
        counted = sa.select(table.c.bucket, sa.func.count()).filter_by(gateway=gateway).group_by("bucket")
        some = counted if buckets is None else counted.where(table.c.bucket.in_(buckets))
        sizes |= Counter({row[0]: row[1] for row in connection.execute(some)})
    return sizes


def _batches(sizes: Mapping[int, int]) -> Iterator[list[int]]:
    batch: list[int] = []
    rows = 0
    for bucket, size in sizes.items():
        batch, rows = [*batch, bucket], rows + size
        if rows >= _ROWS_AT_ONCE:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch
