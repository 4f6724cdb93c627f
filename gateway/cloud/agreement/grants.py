"""Working on the difference in grants, passes and revocations, some buckets at a time."""

import hashlib
import logging
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from gateway.client import bucket_of, fingerprint
from gateway.cloud.agreement import compare
from gateway.cloud.agreement.compare import Situation, Step
from gateway.cloud.agreement.controls import Refused
from gateway.cloud.alerts.outbox import Outbox
from gateway.cloud.claims import claims_of, text_of
from gateway.cloud.commands import wishes
from gateway.cloud.credentials.issuing import sign_pass
from gateway.cloud.database.booking_tables import bookings
from gateway.cloud.database.tables import Row, credentials
from gateway.cloud.database.tables import holdings as table
from gateway.cloud.signing_key import SigningKey
from gateway.cloud.stores import holdings
from gateway.cloud.stores.holdings import Item, Place
from gateway.cloud.stores.records import lock_store

log = logging.getLogger(__name__)

_CHANGE = credentials.update().where(credentials.c.id == sa.bindparam("row"))


@dataclass(kw_only=True)
class Grants:
    """One comparison of one store. Without a report, `trust_states` takes each row's state for the truth."""

    gateway: str
    at: Situation
    refused: Refused
    key: SigningKey
    outbox: Outbox
    trust_states: bool = False
    unread: bool = False  # whether buckets that differ are left for the next check
    again: set[int] = field(default_factory=set)  # buckets with something newer than the store's answer
    waiting: set[int] = field(default_factory=set)  # buckets with a pass that cannot be signed yet
    unrevoked: set[int] = field(default_factory=set)  # buckets with a revocation that the store refuses
    lost: list[str] = field(default_factory=list)  # credentials that cannot be given back

    def mend(
        self, connection: sa.Connection, buckets: Collection[int], listed: Mapping[int, list[Item]]
    ) -> None:
        """`listed` has the store's items for those of the buckets that differ from what we knew."""
        store = lock_store(connection, self.gateway)
        known = self._known(connection, buckets)
        newer = {place[0] for place, row in known.items() if row.confirmed_at >= self.at.held.at}
        if not self.trust_states and self._learn(connection, known, listed, newer):
            known = self._known(connection, buckets)
        # Most rows are of past bookings, which the store has forgotten and which need nothing.
        is_past = (credentials.c.state == "stored") & (credentials.c.valid_until < self.at.now).is_(True)
        some = credentials.select().filter_by(gateway=store.id).where(credentials.c.bucket.in_(buckets))
        some = some.where(~is_past | credentials.c.held_as.in_({name for name, _ in known}))
        ours = {(row.held_as, row.door): row for row in connection.execute(some)}
        self.again.update(map(bucket_of, newer))
        places = {place for place in ours.keys() | known.keys() if place[0] not in newer}
        on_their_way = wishes.pending_for(connection, store.id, {name for name, _ in places})
        changes: dict[tuple[str, ...], list[dict[str, Any]]] = defaultdict(list)
        to_send: list[tuple[str, str | None, str]] = []
        for place in sorted(places):
            row, item = ours.get(place), self._item(place, ours.get(place), known)
            here, everywhere = known.get(place), known.get((place[0], ""))
            untils = [each.revoked_until for each in (here, everywhere) if each and each.revoked_until]
            is_being_sent = ("grant", place[1], place[0]) in on_their_way  # perhaps to keep an unknown code
            step = compare.credential(
                row,
                item if item and "kind" in item else None,
                revoked=any(each and each.get("revoked") for each in (item, everywhere and everywhere.item)),
                revoked_until=max(untils, default=None),
                readable=bool(row and row.kind != "pass" and (is_being_sent or self.key.decrypt(row.secret))),
                at=self.at,
            )
            action = {Step.SEND: "grant", Step.REVOKE: "revoke"}.get(step) if step else None
            subject = (action or "", place[1] or None, place[0])
            if subject in self.refused:
                # Nothing opens a door that the store no longer has, and nobody could end that difference.
                if action == "revoke" and place[1] in ("", *self.at.held.doors):
                    self.unrevoked.add(bucket_of(place[0]))
            elif step is Step.ADOPT and item:
                self._adopt(connection, item)
            elif step:
                if action and subject not in on_their_way and not (action == "grant" and _is_pass(row)):
                    to_send.append(subject)
                if row and (values := self._changes(connection, store, row, item, step)):
                    changes[tuple(values)].append({"row": row.id, **values})
        for rows in changes.values():
            connection.execute(_CHANGE, rows)
        wishes.add_for_credentials(connection, store.id, wishes.SERVICE, to_send)

    def _known(self, connection: sa.Connection, buckets: Collection[int]) -> dict[Place, Row]:
        some = table.select().filter_by(gateway=self.gateway).where(table.c.bucket.in_(buckets))
        return {(row.credential, row.door): row for row in connection.execute(some)}

    def _learn(
        self,
        connection: sa.Connection,
        known: Mapping[Place, Row],
        listed: Mapping[int, list[Item]],
        newer: Collection[str],
    ) -> bool:
        items = {(each["credential"], each["door"] or ""): each for part in listed.values() for each in part}
        changes = []
        for place in items.keys() | {place for place, row in known.items() if row.bucket in listed}:
            old, item = known.get(place), items.get(place)
            if place[0] not in newer and _mark(old.item if old else None) != _mark(item):
                changes.append((place, old, item))
        holdings.put(connection, self.gateway, changes)
        return bool(changes)

    def _item(self, place: Place, row: Row | None, known: Mapping[Place, Row]) -> Item | None:
        if self.trust_states and row and row.state in ("stored", "revoked"):
            return {"kind": row.kind, "uses": row.uses_sent, "revoked": row.state == "revoked"}
        return known[place].item if place in known else None

    def _changes(
        self, connection: sa.Connection, store: Row, row: Row, item: Item | None, step: Step
    ) -> dict[str, Any]:
        now = time.time()
        left = None if row.uses is None else max(0, row.uses - row.used)
        match step:
            case Step.MARK_REVOKED:
                return {"state": "revoked", "reason": None, "secret": None, "changed_at": now}
            case Step.REVOKE:
                return {"state": "revoking", "secret": None, "changed_at": now}
            case Step.GIVE_UP:
                self.lost.append(row.credential)
                reason = "not_permitted" if item and not item.get("code_lost") else "code_unknown"
                return {"state": "failed", "reason": reason, "changed_at": now}
            case Step.MARK_STORED:
                return {"state": "stored", "reason": None}  # A pass's `changed_at` is when it was signed.
            case Step.WAIT:
                self.waiting.add(row.bucket)
                return {"state": "pending"}
        if row.kind != "pass":
            # The store takes a grant again only on the same terms, and then keeps its count.
            uses = item.get("uses") if item else left
            return {"state": "pending", "reason": None, "uses_sent": uses, "changed_at": now}
        uses = left if compare.is_older_than_journal(row.changed_at, self.at.held) else row.uses_sent
        return self._sign_again(connection, store, row, uses)

    def _sign_again(
        self, connection: sa.Connection, store: Row, old: Row, uses: int | None
    ) -> dict[str, Any]:
        """It keeps its id, so one revocation ends the old token and the new."""
        now = time.time()
        try:
            token = sign_pass(self.key, store, {**old._mapping, "uses_sent": uses})
        except ValueError as error:
            log.warning("%s: the pass %s cannot be issued again: %s", store.id, old.credential, error)
            self.lost.append(old.credential)
            return {"state": "failed", "reason": "not_sent", "changed_at": now}
        data = {**claims_of(token), "gateway": store.id, "credential": old.credential, "token": token}
        self.outbox.add_webhook(connection, "pass.reissued", data, now, secret=True)
        signed = {"secret": self.key.encrypt(token), "key_id": self.at.key_id, "uses_sent": uses}
        return signed | {"state": "stored", "changed_at": now}

    def _adopt(self, connection: sa.Connection, item: Item) -> None:
        """Another sender may use one id at many doors and stores. Here each needs its own."""
        name = held_as = item["credential"]
        if connection.scalar(sa.select(credentials.c.id).filter_by(credential=name)):
            place = hashlib.sha256(f"{self.gateway} {item['door']} {name}".encode()).hexdigest()
            name = f"{name[:110]}.{place[:12]}"
        now = time.time()
        works = not item.get("code_lost") and self.at.held.trusts(item["key_x"], "grant", item["door"])
        row = {
            term: item.get(term) for term in ("door", "kind", "valid_from", "valid_until", "hours", "uses")
        }
        row |= {"credential": name, "held_as": held_as, "gateway": self.gateway, "made_here": False}
        row |= {"sub": text_of(item, "sub"), "key_id": text_of(item, "key_id"), "used": item.get("used", 0)}
        row |= {"state": "stored" if works else "failed", "reason": None if works else "code_unknown"}
        # A database from a backup lacks the later changes of a booking. Its end must still end their grants.
        owners = sa.select(*bookings.c["id", "customer"]).filter_by(sub=row["sub"] or "")
        if booking := connection.execute(owners).first():
            row |= {"booking": booking.id, "customer": booking.customer}
        connection.execute(credentials.insert(), row | {"created_at": now, "changed_at": now})


def _is_pass(row: Row | None) -> bool:
    return row is not None and row.kind == "pass"


def _mark(item: Item | None) -> int | None:
    return fingerprint(item) if item else None
