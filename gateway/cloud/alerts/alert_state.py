"""Deciding what to alert.

The database remembers each condition that has been alerted, so a restart repeats nothing. Events raise and
clear alarms, which catches one that came and went between two statuses. Statuses correct the result, which
catches one whose event was lost. Either may be late, so each counts only if its `seq` is not behind.
"""

import dataclasses
import logging
import time
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from gateway.client import Event, Result
from gateway.cloud.alerts.outbox import Outbox
from gateway.cloud.alerts.text import Alert
from gateway.cloud.claims import doors_of, text_of
from gateway.cloud.database.tables import Row, conditions, gateways, insert
from gateway.cloud.stores.records import OPENINGS_FAIL, door_names

log = logging.getLogger(__name__)

OFFLINE, BROKER = "offline", "broker"
# These come from a door or a gateway that is broken, and not from a customer who may not enter.
_FAULTS = {
    "device_unreachable",
    "relay_did_not_switch",
    "lock_did_not_release",
    "readback_lost",
    "interrupted",
    "journal_unavailable",
    "busy",
    "clock_unknown",
    "credentials_lost",
}
# For a command, these come from a wrong clock or a wrong set-up, and refuse every customer.
_COMMAND_FAULTS = _FAULTS | {"not_yet_valid", "not_permitted", "unknown_door"}
_KEY = ("gateway", "name", "door", "source")


@dataclasses.dataclass(kw_only=True)
class _Condition:
    """A row of the table."""

    gateway: str
    name: str
    door: str = ""
    source: str = ""
    active: bool = False
    since: float = 0
    epoch: str | None = None
    seq: int = 0
    from_status: bool = False
    covered_to: int = 0
    failures: int = 0
    by_service: bool = False
    raised_at: float | None = None
    cause: str | None = None
    details: Mapping[str, Any] | None = None
    kept: bool = False
    remind_at: float | None = None
    acknowledged_by: str | None = None

    def move_to(self, epoch: str | None) -> None:
        if epoch != self.epoch:
            self.epoch, self.seq, self.covered_to = epoch, 0, 0


class Conditions:
    def __init__(self, outbox: Outbox, failed_openings: int) -> None:
        self._outbox, self._failed_openings = outbox, failed_openings

    def set(
        self,
        connection: sa.Connection,
        gateway: str,
        name: str,
        active: bool,
        at: float,
        *,
        door: str = "",
        cause: str | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> None:
        """For a condition that the service sees by itself. Only a change of `active` sends a message."""
        before = _load(connection, gateway, name, door)
        condition = dataclasses.replace(before, by_service=True, cause=cause, details=details)
        if condition.active != active:
            self._change(connection, condition, active, at)
        if active != before.active or (active and condition != before):
            _save(connection, condition)

    def report(
        self,
        connection: sa.Connection,
        gateway: str,
        name: str,
        at: float,
        *,
        door: str = "",
        source: str = "",
        cause: str | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> None:
        """For something that happened once. It has no all-clear, and is listed until it is acknowledged."""
        condition = _Condition(gateway=gateway, name=name, door=door, source=source, by_service=True)
        condition.cause, condition.details = cause, details
        self._change(connection, condition, True, at)
        condition.active, condition.kept = False, True
        _save(connection, condition)

    def alarm(self, connection: sa.Connection, event: Event, at: float) -> None:
        source = text_of(event.claims, "reader") or event.board or ""
        condition = _load(connection, event.gateway, event.event, event.door or "", source)
        if source and not condition.active:
            _adopt_unnamed(connection, condition)
        condition.move_to(event.epoch)
        seq = event.seq or condition.seq
        if seq < condition.seq:
            if event.active and not condition.active and seq > condition.covered_to:
                # It is over, but nobody has heard of it.
                ended_at = max(at, condition.since)
                self._announce(connection, condition, True, at)
                self._announce(connection, condition, False, ended_at)
            return
        if condition.from_status and not event.active:
            condition.covered_to = seq
        if condition.active != event.active and seq > (condition.covered_to if event.active else -1):
            self._change(connection, condition, bool(event.active), at)
        condition.seq, condition.from_status = seq, False
        _save(connection, condition)

    def compare_with_status(self, connection: sa.Connection, gateway: str, status: Mapping[str, Any]) -> None:
        shared = set(status.get("alarms", ()))
        shown = {(name, door) for door, state in doors_of(status).items() for name in state.get("alarms", ())}
        ours = conditions.select().filter_by(gateway=gateway)
        rows = connection.execute(ours.where(~conditions.c.by_service))
        known = [_Condition(**row._mapping) for row in rows]
        for name in shared - {each.name for each in known}:
            known.append(_Condition(gateway=gateway, name=name))
        # Each door also lists the alarms of its board and of the gateway.
        for name, door in shown - {(each.name, each.door) for each in known}:
            if name not in shared:
                known.append(_Condition(gateway=gateway, name=name, door=door))
        seq, now = status.get("seq") or 0, time.time()
        for each in known:
            each.move_to(status.get("epoch"))
            present = each.name in shared or (each.name, each.door) in shown
            if present == each.active or seq < each.seq:
                continue
            if each.name in shared:
                # The status does not say which board or reader it is.
                if any(other.name == each.name and (other.active or seq < other.seq) for other in known):
                    continue
                each = _load(connection, gateway, each.name)
                each.move_to(status.get("epoch"))
                if each.active:
                    continue
            elif not present and status.get("partial") and each.door and each.door not in doors_of(status):
                continue
            if each.from_status:
                each.covered_to = seq
            self._change(connection, each, present, now)
            each.seq, each.from_status = seq, present
            _save(connection, each)

    def opening(self, connection: sa.Connection, message: Event | Result, at: float) -> None:
        """Counts a door's failures in a row. One confirmed opening is the all-clear."""
        claims = message.claims or {}
        confirmed = claims.get("outcome") == "confirmed"
        faults = _COMMAND_FAULTS if isinstance(message, Result) else _FAULTS
        if not (door := text_of(claims, "door")) or not (confirmed or claims.get("reason") in faults):
            return
        if claims.get("reason") == "unknown_door" and not _has_door(connection, message.gateway, door):
            return  # A misspelt door never opens, so its alert could never clear.
        condition = _load(connection, message.gateway, OPENINGS_FAIL, door)
        condition.by_service = True
        condition.move_to(message.epoch)
        if (message.seq or 0) < condition.seq or (confirmed and not condition.failures):
            return
        condition.seq, condition.failures = message.seq or 0, 0 if confirmed else condition.failures + 1
        if condition.active != (condition.failures >= (1 if condition.active else self._failed_openings)):
            self._change(connection, condition, not condition.active, at)
        _save(connection, condition)

    def _change(self, connection: sa.Connection, condition: _Condition, active: bool, at: float) -> None:
        condition.active, condition.since = active, at
        self._announce(connection, condition, active, at)

    def _announce(self, connection: sa.Connection, condition: _Condition, active: bool, at: float) -> None:
        gateway, place = condition.gateway, condition.source or condition.door
        store_name = connection.scalar(sa.select(gateways.c.name).filter_by(id=gateway))
        alert = Alert(
            name=condition.name, active=active, at=at, gateway=gateway, store_name=store_name, place=place
        )
        log.info(
            "%s: %s", "alert" if active else "all clear", " ".join(filter(None, (gateway, alert.name, place)))
        )
        self._outbox.add_alert(connection, dataclasses.asdict(alert))


def active_in(connection: sa.Connection, stores: list[str]) -> list[Row]:
    """The conditions that a status can end: an absence, and the stores' own alarms."""
    active = sa.select(conditions.c.gateway, conditions.c.name).where(
        conditions.c.active, ~conditions.c.by_service | (conditions.c.name == OFFLINE)
    )
    return list(connection.execute(active.where(conditions.c.gateway.in_(stores))))


def _has_door(connection: sa.Connection, gateway: str, door: str) -> bool:
    store = connection.execute(gateways.select().filter_by(id=gateway)).first()
    return store is not None and door in door_names(store)


def _load(connection: sa.Connection, gateway: str, name: str, door: str = "", source: str = "") -> _Condition:
    key: dict[str, Any] = {"gateway": gateway, "name": name, "door": door, "source": source}
    row = connection.execute(conditions.select().filter_by(**key)).first()
    return _Condition(**(row._mapping if row else key))


def _save(connection: sa.Connection, condition: _Condition) -> None:
    values = dataclasses.asdict(condition)
    connection.execute(
        insert(connection, conditions).values(values).on_conflict_do_update(index_elements=_KEY, set_=values)
    )


def _adopt_unnamed(connection: sa.Connection, condition: _Condition) -> None:
    """Takes over an alarm that a status raised, now that an event names its board or reader."""
    unnamed = _load(connection, condition.gateway, condition.name)
    if unnamed.active or unnamed.covered_to:
        connection.execute(
            conditions.delete().filter_by(gateway=unnamed.gateway, name=unnamed.name, door="", source="")
        )
        vars(condition).update(vars(unnamed), door=condition.door, source=condition.source)
        _save(connection, condition)
