"""Deciding what to alert.

The database remembers each condition that has been alerted, so a restart repeats nothing. Events raise and
clear alarms, which catches one that came and went between two statuses. Statuses correct the result, which
catches one whose event was lost. Either may be late, so each counts only if its `seq` is not behind.
"""

import dataclasses
import logging
import time
import uuid
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from gateway.client import Event, Result
from gateway.cloud.alerts import openings
from gateway.cloud.alerts.outbox import Outbox
from gateway.cloud.alerts.text import PRIORITIES
from gateway.cloud.claims import doors_of, text_of
from gateway.cloud.database.tables import Row, conditions, gateways, insert
from gateway.cloud.stores.records import OPENINGS_FAIL, door_ids

log = logging.getLogger(__name__)

OFFLINE, BROKER, HELP = "offline", "broker", "help"
HELP_EVERY_S = 300
# How long the all-clear after an absence waits for the store's records, which say why it was away.
EXPLAIN_WITHIN_S = 10.0
# A forced door is soon shut again, and somebody must still look.
_KEPT = ("fire", "forced_open")
# A store's `detail` is in English, and for these it only repeats the alert.
_NEED_NO_DETAIL = ("forced_open", "held_open")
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
    id: str | None = None
    counted_to: float = 0

    def move_to(self, epoch: str | None) -> None:
        if epoch != self.epoch:
            self.epoch, self.seq, self.covered_to = epoch, 0, 0


class Conditions:
    def __init__(self, outbox: Outbox, failed_openings: int, repeat_after_s: float) -> None:
        self._outbox, self._failed_openings, self._repeat_after_s = outbox, failed_openings, repeat_after_s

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
        cause_is_news: bool = False,
    ) -> None:
        """For a condition that the service sees by itself.

        Only a change of `active` sends a message, or with `cause_is_news` also one of `cause`.
        """
        before = _load(connection, gateway, name, door)
        condition = dataclasses.replace(before, by_service=True, cause=cause, details=details)
        if condition.active != active or (cause_is_news and cause != before.cause):
            change = self._change_presence if name == OFFLINE else self._change
            change(connection, condition, active, at)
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

    def help(
        self, connection: sa.Connection, gateway: str, customer: str, cause: str, details: Mapping[str, Any]
    ) -> bool:
        """A customer needs a person. Returns whether anybody gets the alert."""
        now, key = time.time(), {"name": HELP, "source": customer}
        # With a row to lock, two processes cannot both be the first.
        blank = dataclasses.asdict(_Condition(gateway=gateway, name=HELP, source=customer, by_service=True))
        connection.execute(
            insert(connection, conditions).values(blank | {"details": details}).on_conflict_do_nothing()
        )
        theirs = connection.execute(conditions.select().filter_by(**key).with_for_update()).all()
        recent = next((row for row in theirs if (row.raised_at or 0) > now - HELP_EVERY_S), None)
        if recent is None:
            self.report(connection, gateway, HELP, now, source=customer, cause=cause, details=details)
        else:  # The console shows the news at once, and the next reminder brings a danger to the phone.
            known = dataclasses.replace(_Condition(**recent._mapping), details=details)
            if cause == "help_danger" != known.cause:
                known.cause, known.kept, known.acknowledged_by = cause, True, None
                known.remind_at = recent.raised_at + HELP_EVERY_S
            _save(connection, known)
        return bool(self._outbox.alert_receivers(recent.gateway if recent else gateway))

    def alarm(self, connection: sa.Connection, event: Event, at: float) -> None:
        source = text_of(event.claims, "reader") or event.board or ""
        condition = _load(connection, event.gateway, event.event, event.door or "", source)
        if source and not condition.active:
            _adopt_unnamed(connection, condition)
        condition.move_to(event.epoch)
        seq, detail = event.seq or condition.seq, text_of(event.claims, "detail")
        details = {"detail": detail} if detail and event.event not in _NEED_NO_DETAIL else None
        if seq < condition.seq:
            if event.active and not condition.active and seq > condition.covered_to:
                # It is over, but nobody has heard of it.
                ended_at, condition.details = max(at, condition.since), details
                self._change(connection, condition, True, at)
                self._change(connection, condition, False, ended_at)
                _save(connection, condition)
            return
        if event.active:
            condition.details = details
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
        rows = connection.execute(ours.where(~conditions.c.by_service).with_for_update())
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
            each.details = None if present else each.details
            self._change(connection, each, present, now)
            each.seq, each.from_status = seq, present
            _save(connection, each)

    def opening(self, connection: sa.Connection, message: Event | Result, at: float) -> None:
        """Counts a door's failures in a row. One confirmed opening is the all-clear."""
        claims, is_result = message.claims or {}, isinstance(message, Result)
        worked, door = openings.worked(claims), text_of(claims, "door")
        if not door or not (worked or openings.is_fault(claims, of_a_command=is_result)):
            return
        if claims.get("reason") == "unknown_door" and not _has_door(connection, message.gateway, door):
            return  # A misspelt door never opens, so its alert could never clear.
        if is_result and not worked and openings.was_unanswered(connection, claims["command_id"]):
            return  # `unanswered` counts it.
        condition = _load(connection, message.gateway, OPENINGS_FAIL, door)
        condition.move_to(message.epoch)
        if (message.seq or 0) < condition.seq or (worked and not condition.failures):
            return
        condition.seq = message.seq or 0
        self._count(connection, condition, claims, at)
        _save(connection, condition)

    def unanswered(self, connection: sa.Connection, command: Row) -> None:
        """For each of `openings.unanswered`."""
        condition = _load(connection, command.gateway, OPENINGS_FAIL, command.door)
        condition.by_service, condition.counted_to = True, command.ended_at
        answer = openings.late_answer(command)
        if (
            openings.is_fault(answer, of_a_command=True)
            and _has_door(connection, command.gateway, command.door)
            and not openings.opened_since(connection, command)
        ):
            self._count(connection, condition, answer, command.created_at)
        _save(connection, condition)

    def remind(self, connection: sa.Connection, alert: Row) -> None:
        condition = _load(connection, alert.gateway, alert.name, alert.door, alert.source)
        if condition.remind_at == alert.remind_at:  # Nobody has acknowledged it meanwhile.
            condition.remind_at = self._next_reminder(condition)
            if condition.remind_at:
                ended = not condition.active and not condition.by_service
                self._outbox.add_alert(
                    connection, condition, alert.raised_at, active=True, reminder=True, ended=ended
                )
            _save(connection, condition)

    def explain_return(self, connection: sa.Connection, gateway: str, cause: str | None) -> None:
        """Sends the all-clear after an absence."""
        condition = _load(connection, gateway, OFFLINE)
        if condition.remind_at:
            condition.cause = cause
            self._change(connection, condition, False, condition.since)
            _save(connection, condition)

    def _count(
        self, connection: sa.Connection, door: _Condition, claims: Mapping[str, Any], at: float
    ) -> None:
        door.failures = 0 if openings.worked(claims) else door.failures + 1
        door.by_service, door.cause = True, text_of(claims, "reason")
        if door.active != (door.failures >= (1 if door.active else self._failed_openings)):
            self._change(connection, door, not door.active, at)

    def _change_presence(self, connection: sa.Connection, absence: _Condition, away: bool, at: float) -> None:
        if not away:
            absence.active, absence.since, absence.remind_at = False, at, time.time() + EXPLAIN_WITHIN_S
            return
        self.explain_return(connection, absence.gateway, None)
        place = sa.select(gateways.c.epoch, gateways.c.seq).filter_by(id=absence.gateway)
        absence.epoch, absence.seq = connection.execute(place).one()
        self._change(connection, absence, True, at)

    def _change(self, connection: sa.Connection, condition: _Condition, active: bool, at: float) -> None:
        condition.active, condition.since = active, at
        if active:
            condition.id, condition.raised_at, condition.acknowledged_by = uuid.uuid4().hex, at, None
            condition.kept, condition.remind_at = condition.name in _KEPT, self._next_reminder(condition)
        elif not condition.kept:
            condition.remind_at = None
        about = (condition.gateway, condition.name, condition.source or condition.door, condition.cause)
        log.info("%s: %s", "alert" if active else "all clear", " ".join(filter(None, about)))
        self._outbox.add_alert(connection, condition, at, active=active)

    def _next_reminder(self, condition: _Condition) -> float | None:
        repeats = self._repeat_after_s and condition.name in PRIORITIES
        return time.time() + self._repeat_after_s if repeats else None


def active_in(connection: sa.Connection, stores: list[str]) -> list[Row]:
    """The conditions that a status can end: an absence, and the stores' own alarms."""
    active = sa.select(conditions.c.gateway, conditions.c.name).where(
        conditions.c.active, ~conditions.c.by_service | (conditions.c.name == OFFLINE)
    )
    return list(connection.execute(active.where(conditions.c.gateway.in_(stores))))


def _has_door(connection: sa.Connection, gateway: str, door: str) -> bool:
    store = connection.execute(gateways.select().filter_by(id=gateway)).first()
    return store is not None and door in door_ids(store)


def _load(connection: sa.Connection, gateway: str, name: str, door: str = "", source: str = "") -> _Condition:
    key: dict[str, Any] = {"gateway": gateway, "name": name, "door": door, "source": source}
    row = connection.execute(conditions.select().filter_by(**key).with_for_update()).first()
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
