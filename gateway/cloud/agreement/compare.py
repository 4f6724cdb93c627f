"""The difference between what a store should hold and what it holds. No I/O: the time is passed in."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from gateway.cloud.agreement.held import Held, Versioned
from gateway.cloud.commands.wishes import OWN_LOCKDOWN
from gateway.cloud.stores.holdings import REVOCATION_KEPT_S, UNREAD_LOCKDOWN, Item, Lockdowns

# A store takes a pass that is 5 s older than its journal, and a pass's time is in whole seconds.
_SKEW_S = 4


class Step(Enum):
    SEND = auto()  # The store lacks it, or holds it under a key that is on its way out.
    ADOPT = auto()  # The store's is newer.
    REVOKE = auto()
    MARK_REVOKED = auto()
    MARK_STORED = auto()
    WAIT = auto()  # for the store's journal to begin
    GIVE_UP = auto()  # It does not work, and we cannot mend that.


@dataclass(frozen=True, kw_only=True)
class Situation:
    now: float
    held: Held
    key_id: str  # of the key with which the service signs for this store
    key_x: str
    own_keys: Collection[str]  # the `x` of each of the service's keys
    rolled_back_at: float = 0


class LockdownDifference(NamedTuple):
    should: dict[str, list[str]]  # from now on
    lost: list[str]  # doors
    to_end: list[str]  # ids that were resumed, and have come back with an old image
    locked_by_others: list[str]  # doors
    resumed_by_others: list[str]


def lockdowns(should: Lockdowns, held: Held, *, same_journal: bool) -> LockdownDifference:
    """A store remembers the ids of lockdowns that were resumed. One that it does not know, it has lost.

    A store without a report names none, and can have lost one only with its journal.
    """
    to_end = [
        name
        for name, doors in held.lockdowns.items()
        if doors and name.startswith(OWN_LOCKDOWN) and name in should and not should[name]
    ]
    standing = {name: doors for name, doors in held.lockdowns.items() if doors and name not in to_end}
    locked = _doors(standing)
    before = _doors({name: doors for name, doors in should.items() if not name.startswith(UNREAD_LOCKDOWN)})
    after: dict[str, list[str]] = {}
    for name, doors in should.items():
        resumed = name in held.lockdowns if held.is_report else same_journal
        if name.startswith(UNREAD_LOCKDOWN):  # The journal that took it has the last word.
            resumed = same_journal and name == f"{UNREAD_LOCKDOWN}{held.epoch}"
        if not resumed and (lost := sorted(set(doors).intersection(held.doors) - locked)):
            after[name] = lost
        elif name.startswith(OWN_LOCKDOWN) and (not doors or (resumed and held.is_report)):
            after[name] = []
    lost_doors = _doors(after)
    return LockdownDifference(
        after | standing,
        sorted(lost_doors),
        to_end,
        sorted(locked.intersection(held.doors) - before),
        sorted(before.intersection(held.doors) - locked - lost_doors),
    )


def versioned(
    wish: Any, wanted_hash: str | None, door: str | None, held: Versioned, at: Situation
) -> Step | None:
    """For a door's schedule, or without a door the settings. `wish` is the one in force, if any."""
    version = wish.version if wish else 0
    if held.version < version:
        return Step.SEND
    if not held.version:
        return None
    counts = door is None or at.held.trusts(held.key_x, "set_schedule", door)
    if held.version > version or held.hash not in (None, wanted_hash):
        # What we cannot read or the store ignores is never sent again, and nor is what it replaced.
        return Step.ADOPT if held.hash and counts else Step.GIVE_UP if wish else None
    if door is None:
        return None
    if not wish.made_here and held.key_x not in at.own_keys:
        return None if counts else Step.GIVE_UP
    return Step.SEND if (held.key_x != at.key_x if held.key_x else wish.key_id != at.key_id) else None


def credential(
    ours: Any, item: Item | None, *, revoked: bool, revoked_until: float | None, readable: bool, at: Situation
) -> Step | None:
    """For one id at one door.

    `ours` is its row, if it has one. `item` is the store's, and `revoked` says whether the store refuses
    the id there. `revoked_until` is set if it ever did. `readable` says whether we know the code.
    """
    state = ours.state if ours else None
    if revoked:
        return None if state in (None, "revoked") else Step.MARK_REVOKED
    ends_at = ours.valid_until if ours else (item or {}).get("valid_until")
    if state == "revoking":
        return None if ours.replaced_by else Step.REVOKE
    if ends_at is not None and ends_at <= at.now:
        return None
    if state == "revoked" or revoked_until is not None:
        until = revoked_until or ours.changed_at + REVOCATION_KEPT_S
        return Step.REVOKE if item or until > at.now else None
    if ours is None:
        return Step.ADOPT if item else None
    spent = ours.made_here and ours.uses is not None and ours.used >= ours.uses
    if spent and state != "failed":
        # An old image has the uses back.
        return Step.REVOKE if ours.created_at < at.rolled_back_at else None
    return _pass(ours, at) if ours.kind == "pass" else _grant(ours, item, readable, at)


def is_older_than_journal(signed_at: float, held: Held) -> bool:
    return held.began_at is not None and signed_at < held.began_at


def _pass(ours: Any, at: Situation) -> Step | None:
    """A store holds nothing of it. It refuses one that is older than its journal, or has another key."""
    held = at.held
    if ours.state == "failed":
        return None
    if (held.is_report and held.began_at is None) or is_older_than_journal(at.now + _SKEW_S, held):
        return Step.WAIT
    if ours.key_id != at.key_id or is_older_than_journal(ours.changed_at, held):
        return Step.SEND
    return None if ours.state == "stored" else Step.MARK_STORED


def _grant(ours: Any, item: Item | None, readable: bool, at: Situation) -> Step | None:
    key_x = (item or {}).get("key_x")
    works = item is not None and not item.get("code_lost") and at.held.trusts(key_x, "grant", ours.door)
    if not works:
        if ours.state == "failed":
            # These causes go away with the right key.
            mended = ours.reason in ("code_unknown", "code_unreadable", "not_permitted")
            return Step.SEND if readable and mended and at.held.is_report else None
        return Step.SEND if readable else Step.GIVE_UP
    outgoing = key_x in at.own_keys and key_x != at.key_x if key_x else ours.key_id != at.key_id
    if readable and outgoing:
        return Step.SEND
    return None if ours.state == "stored" else Step.MARK_STORED


def _doors(by_id: Lockdowns) -> set[str]:
    return set().union(*by_id.values())
