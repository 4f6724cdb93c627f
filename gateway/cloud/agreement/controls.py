"""Working on the difference in lockdowns, schedules and settings. Each function needs the store locked."""

import time
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from gateway.client import content_hash
from gateway.cloud.agreement import compare
from gateway.cloud.agreement.compare import Situation, Step
from gateway.cloud.agreement.held import Versioned
from gateway.cloud.commands import settings, wishes
from gateway.cloud.commands.wishes import MODES, SERVICE, VERSIONS
from gateway.cloud.database.tables import Row
from gateway.cloud.database.tables import wishes as table
from gateway.cloud.stores import holdings

# Each as its action, door and credential.
Refused = frozenset[tuple[str, str | None, str | None]]
_IN_FORCE = table.select().where(
    table.c.gateway == sa.bindparam("store"),
    table.c.state.in_(("pending", "stored")),
    table.c.action.in_(VERSIONS),
)


def mend_lockdowns(
    connection: sa.Connection, store: Row, at: Situation, refused: Refused, *, same_journal: bool
) -> list[int] | None:
    """Returns the wishes that it made, or None if the store's answer is too old to judge by."""
    held = at.held
    if store.modes_at >= held.at or any(wishes.is_pending(connection, store.id, each) for each in MODES):
        return None
    found = compare.lockdowns(store.lockdowns or {}, held, same_journal=same_journal)
    if found.should != (store.lockdowns or {}):
        holdings.save_lockdowns(connection, store.id, found.should)

    def named(doors: list[str]) -> list[str | None]:
        return [None] if doors and set(doors) >= set(held.doors) else [*doors]

    if held.is_report:
        for action, doors in (("lockdown", found.locked_by_others), ("resume", found.resumed_by_others)):
            for door in named(doors):
                wishes.adopt(connection, store.id, action, door, {})
    made = [
        wishes.add(connection, store, SERVICE, "lockdown", door)
        for door in named(found.lost)
        if ("lockdown", door, None) not in refused
    ]
    if found.to_end and not found.lost and ("resume", None, None) not in refused:
        made.append(wishes.add(connection, store, SERVICE, "resume", ends=found.to_end))
    return made


def in_force(connection: sa.Connection, gateway: str) -> dict[str | None, Row]:
    """The newest wish for each door's schedule, and under None for the settings."""
    wanted = connection.execute(_IN_FORCE, {"store": gateway})
    return {wish.door: wish for wish in sorted(wanted, key=lambda wish: wish.id)}


def steps(wanted: Mapping[str | None, Row], at: Situation) -> dict[str | None, Step]:
    """By door, and under None for the settings. What is on its way, or newer than the answer, is left."""
    held, found = at.held, {}
    for door in {None, *held.schedules, *wanted}.intersection([None, *held.doors]):
        wish = wanted.get(door)
        if wish and (wish.state == "pending" or wish.changed_at >= held.at):
            continue
        wanted_hash = content_hash(wish.content["settings" if door is None else "hours"]) if wish else None
        if step := compare.versioned(wish, wanted_hash, door, _held(at, door), at):
            found[door] = step
    return found


def mend_versioned(
    connection: sa.Connection, store: Row, at: Situation, hours: Mapping[str, dict[str, Any]]
) -> None:
    """`hours` has the store's answer for each schedule that is to be adopted."""
    wanted = in_force(connection, store.id)
    for door, step in steps(wanted, at).items():
        wish, version = wanted.get(door), _held(at, door).version
        this = table.update().filter_by(id=wish and wish.id)
        now = time.time()
        if step is Step.SEND:
            again = {"command_id": None, "attempts": 0, "due_at": now, "changed_at": now}
            connection.execute(this.values(state="pending", is_restoring=True, **again))
        elif step is Step.GIVE_UP:
            connection.execute(this.values(state="replaced", changed_at=now))
        elif door is None:
            content = {"settings": at.held.settings}
            theirs = settings.set_by_others(at.held.settings, wish)
            wishes.adopt(connection, store.id, "configure", None, content, version=version, theirs=theirs)
        elif hours.get(door, {}).get("version") == version:
            content = {"hours": hours[door]["hours"]}
            wishes.adopt(connection, store.id, "set_schedule", door, content, version=version)


def _held(at: Situation, door: str | None) -> Versioned:
    held = at.held
    if door is not None:
        return held.schedules.get(door, Versioned())
    return Versioned(
        version=held.config_version, hash=content_hash(held.settings) if held.is_report else None
    )
