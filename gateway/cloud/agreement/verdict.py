"""What a check leaves behind: the store's `differs`, `not_answering` and `restoring`, and their alerts."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from gateway.client import KeySet, set_hash
from gateway.cloud.agreement.asking import NO_ANSWER
from gateway.cloud.agreement.grants import Grants
from gateway.cloud.agreement.held import Held
from gateway.cloud.alerts.alert_state import Conditions
from gateway.cloud.claims import claims_of
from gateway.cloud.database.rows import change_row, run_built
from gateway.cloud.database.tables import Row, events, gateways, wishes

UNREAD = "unread"
# Most differences are gone within seconds, and should wake nobody.
ALERT_AFTER_S = 30.0
SOON_S, WHILE_SENDING_S, WHILE_IT_LASTS_S = 1.0, 3.0, 15.0
_LATE_S = 10
_NAMED = 10
# The most urgent first.
_KINDS = {
    "lockdown": "lockdown",
    "revoke": "revocations",
    "keys": "keys",
    "grant": "grants",
    "pass": "passes",
    "resume": "resume",
    "set_schedule": "schedules",
    "configure": "settings",
    UNREAD: UNREAD,
}
_PENDING = (
    sa.select(
        *wishes.c["action", "is_restoring"],
        sa.func.count().label("number"),
        sa.func.min(wishes.c.changed_at).label("oldest"),
    )
    .filter_by(gateway=sa.bindparam("store"), state="pending")
    .group_by("action", "is_restoring")
)
_NOT_RESTORED = (
    wishes.select()
    .filter_by(gateway=sa.bindparam("store"), state="failed", is_restoring=True)
    .where(wishes.c.changed_at > sa.bindparam("since"), wishes.c.action != "revoke")
)


@dataclass(kw_only=True)
class Outcome:
    """Of one comparison. `held` is what the next one needs to know of it."""

    digest: str
    reads: Mapping[str, list[str]] | None = None
    heard_at: float = 0
    differs: set[str] = field(default_factory=set)
    again: bool = False
    lost: list[str] = field(default_factory=list)
    held: dict[str, Any] = field(default_factory=dict)

    def note_keys(self, held: Held, best: dict[str, Any] | None, key_set: KeySet | None) -> None:
        """`best` is the highest version that this store has had, with its keys."""
        keys = held.keys and [key.to_jwk() for key in held.keys.values()]
        now: dict[str, Any] = {
            "version": held.keys_version,
            "hash": held.keys and set_hash(held.keys),
            "keys": keys,
        }
        self.held["best_keys"] = best = best if best and best["version"] > held.keys_version else now
        wanted = [(best["version"], best["hash"])]
        wanted += [(key_set.version, set_hash(key_set.keys))] if key_set else []
        version, keys_hash = max(wanted[::-1], key=lambda each: each[0])
        # A new Pi that was given the present keys has version 0, and lacks nothing.
        if keys_hash != now["hash"] if keys else version > held.keys_version:
            self.differs.add("keys")

    def note_grants(self, grants: Grants) -> None:
        self.differs |= {"pass"} if grants.waiting else set()
        self.differs |= {"revoke"} if grants.unrevoked else set()
        self.differs |= {UNREAD} if grants.unread else set()
        self.again |= bool(grants.again) or grants.unread
        self.lost = grants.lost
        self.held["again"] = sorted(grants.again | grants.waiting | grants.unrevoked)


def compared(
    connection: sa.Connection, conditions: Conditions, store: Row, started: float, outcome: Outcome
) -> None:
    now, differs, left, waiting = time.time(), set(outcome.differs), 0, False
    for action, is_restoring, count, oldest in map(
        tuple, run_built(connection, _PENDING, {"store": store.id})
    ):
        waiting, left = True, left + (count if is_restoring else 0)
        differs.update([action] if is_restoring or oldest < now - _LATE_S else [])
    total = max(left, (store.restoring or {}).get("total", 0))
    _report_losses(connection, conditions, store, outcome.lost)
    if store.not_answering:
        conditions.set(connection, store.id, "not_answering", False, now)
    changes = {
        "digest": outcome.digest,
        "held": outcome.held | {"reported_at": now},
        "reads": outcome.reads,
        "restoring": {"done": total - left, "total": total} if left else None,
        "not_answering": None,
        "unanswered_at": store.unanswered_at if (store.unanswered_at or 0) > started else None,
        "last_seen": store.last_seen and max(store.last_seen, outcome.heard_at),
    }
    again = outcome.again or store.check_all or store.changed_at >= started
    pause_s = WHILE_SENDING_S if waiting else SOON_S if again else WHILE_IT_LASTS_S if differs else None
    _save(connection, conditions, store, differs, pause_s, changes)


def not_told(
    connection: sa.Connection, conditions: Conditions, store: Row, started: float, cause: str
) -> None:
    """A store that has lost its network is silent too. It counts only if it has been heard since."""
    now, since = time.time(), store.unanswered_at or started
    changes: dict[str, Any] = {"unanswered_at": since}
    repeated = since < started and (cause != NO_ANSWER or (store.last_seen or 0) > since)
    if cause != UNREAD and store.online and (repeated or cause == "unknown_key"):
        changes["not_answering"] = cause = _named(connection, store, since, cause)
        if cause != "unknown_key" or now - since >= ALERT_AFTER_S:  # A key set may be on its way.
            conditions.set(connection, store.id, "not_answering", True, since, cause=cause)
    differs = {action for action, kind in _KINDS.items() if kind in (store.differs or ())}
    if cause == UNREAD or store.digest != (store.status or {}).get("digest", store.digest):
        differs.add(UNREAD)
    pause_s = WHILE_IT_LASTS_S if store.not_answering or cause == UNREAD else WHILE_SENDING_S
    explained = cause == NO_ANSWER or "not_answering" in changes
    _save(connection, conditions, store, differs, pause_s, changes, explained=explained)


def _save(
    connection: sa.Connection,
    conditions: Conditions,
    store: Row,
    differs: set[str],
    pause_s: float | None,
    changes: dict[str, Any],
    *,
    explained: bool = False,
) -> None:
    now = time.time()
    kinds = [kind for action, kind in _KINDS.items() if action in differs]
    since = (store.differs_since or now) if kinds else None
    if since and now - since >= ALERT_AFTER_S:
        # One alert is enough for a store that cannot be asked: `not_answering`, or else `offline`.
        if kinds != [UNREAD] or not explained:
            details = {"all": kinds, **(changes.get("restoring") or {})}
            # An old alert about something harmless must not hide a door that lets the wrong people in.
            grave = kinds[0] in ("lockdown", "revocations")
            conditions.set(
                connection,
                store.id,
                "differs",
                True,
                since,
                cause=kinds[0],
                details=details,
                cause_is_news=grave,
            )
    elif store.differs and not kinds:
        conditions.set(connection, store.id, "differs", False, now)
    check_at = None if pause_s is None else now + pause_s
    changes |= {"differs": kinds or None, "differs_since": since, "check_at": check_at}
    change_row(connection, gateways, store.id, changes)


def _report_losses(connection: sa.Connection, conditions: Conditions, store: Row, lost: list[str]) -> None:
    """Adds what was sent again since the last check, and refused. A revocation stays a difference instead."""
    lately = {"store": store.id, "since": (store.held or {}).get("reported_at", 0)}
    codes, others = set(lost), set[str]()
    for wish in run_built(connection, _NOT_RESTORED, lately):
        (codes if wish.credential else others).add(
            wish.credential or f"{wish.action} {wish.door or ''}".strip()
        )
    for name, found in (("credentials_lost", codes), ("not_restored", others)):
        if found:
            details = {"count": len(found), "first": sorted(found)[:_NAMED]}
            conditions.report(connection, store.id, name, time.time(), details=details)


def _named(connection: sa.Connection, store: Row, since: float, cause: str) -> str:
    """A store does not answer a token that it cannot verify, but reports it once a minute."""
    if cause != NO_ANSWER:
        return "journal" if cause.startswith("journal_") else cause
    latest = sa.select(*events.c["name", "token", "received_at"]).filter_by(gateway=store.id)
    for event in connection.execute(latest.order_by(events.c.id.desc()).limit(20)):
        reason = claims_of(event.token).get("reason") if event.name == "refused" else None
        if reason in ("unknown_key", "bad_signature") and event.received_at > since - 60:
            return "unknown_key"
    return "silent"
