"""A booking's PIN and card, as one credential for each door that can read them.

A grant never changes. So a changed booking gets new credentials, each of which replaces its predecessor in
one commit of the store. The functions that write need the stores' rows locked.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from gateway.client import make_pin
from gateway.cloud.bookings.models import NO_END, BookingRequest
from gateway.cloud.commands import replacing, wishes
from gateway.cloud.credentials.issuing import WORKING, State, new_credential, protected
from gateway.cloud.database.tables import Row, credentials
from gateway.cloud.problems import Problem, invalid
from gateway.cloud.signing_key import SigningKey

_READERS = {"pin": "keypad", "card": "card reader"}
_OF_BOOKINGS = credentials.select().where(
    credentials.c.booking.in_(sa.bindparam("ids", expanding=True)),
    ~credentials.c.retired | (credentials.c.state != "revoked"),
)
_WITH_CODE = credentials.select().where(credentials.c.code_hash.in_(sa.bindparam("hashes", expanding=True)))


@dataclass
class Plan:
    kept: list[Row] = field(default_factory=list)
    # The kind, door, code and predecessor. Without a code, the store keeps the predecessor's.
    new: list[tuple[str, str, str | None, Row | None]] = field(default_factory=list)
    ended: list[Row] = field(default_factory=list)


def of_bookings(connection: sa.Connection, ids: Sequence[str]) -> list[Row]:
    """Their present credentials, and the earlier ones that a store may still take."""
    return list(connection.execute(_OF_BOOKINGS, {"ids": ids}))


def _present(rows: Sequence[Row]) -> dict[tuple[str, str, str], Row]:
    """By store, door and kind. Only after a restored backup are there two, and then a working one counts."""
    ordered = sorted(rows, key=lambda row: (row.state in WORKING, row.id))
    return {
        (row.gateway, row.door, row.kind): row for row in ordered if row.kind != "pass" and not row.retired
    }


def code_of(key: SigningKey, rows: Sequence[Row], kind: str) -> str | None:
    present = (row for row in rows if row.kind == kind and not row.retired)
    return next(filter(None, (key.decrypt(row.secret) for row in present)), None)


def state_of(booking: Row, rows: Sequence[Row]) -> tuple[State, str | None]:
    """With its reason. A credential that has run out needs no revocation."""
    now = time.time()
    ending = [row for row in rows if row.state == "revoking" and (row.valid_until or NO_END) > now]
    refusal = next((row.reason for row in ending if row.reason), None)
    if booking.cancelled_at is not None:
        return "revoking" if ending else "revoked", refusal
    present = list(_present(rows).values())
    if len(present) < booking.codes and booking.until > now:
        return "failed", "unknown_gateway"  # The store was removed, and its credentials with it.
    if failed := [row for row in present if row.state == "failed"]:
        return "failed", failed[0].reason
    if revoked := [row for row in present if row.state not in WORKING]:
        return "revoking" if ending else "revoked" if revoked == present else "failed", refusal or "revoked"
    if any(row.state == "pending" for row in present) or any(row.kind != "pass" for row in ending):
        return "pending", refusal
    return "stored", None


def plan(
    connection: sa.Connection, key: SigningKey, store: Row, booking_id: str, wanted: BookingRequest
) -> Plan:
    """Writes nothing. Raises Problem."""
    rows = [row for row in of_bookings(connection, [booking_id]) if not row.retired]
    theirs = [row for row in rows if row.customer == wanted.customer]  # Another customer gets another PIN.
    found, present = Plan(), _present(rows)
    for kind, given in (("pin", wanted.pin), ("card", wanted.card)):
        if not given:
            continue
        doors = _doors_that_read(store, kind, wanted.doors)
        olds = [present.get((store.id, door, kind)) for door in doors]
        code = given if isinstance(given, str) else code_of(key, theirs, kind)
        unknown = code is None
        # After a restored backup, the store may hold a PIN that only the customer knows.
        if unknown and not all(old and old in theirs and old.state in WORKING for old in olds):
            code = _free_pin(connection, key)
        hashes = key.digests(kind, code) if code else []
        granted = []
        for door, old in zip(doors, olds, strict=True):
            same = old is not None and (old.code_hash in hashes or (unknown and old in theirs))
            if old and same and old.state not in (*WORKING, "failed"):
                found.kept.append(old)  # Somebody has revoked this code, and that is for good.
            elif old and same and old.state in WORKING and not (unknown and code) and _fits(old, wanted):
                found.kept.append(old)
            elif old or (wanted.ends_at or NO_END) > time.time():
                found.new.append((kind, door, code, old))
                granted.append(door)
        if granted:
            _refuse_if_taken(connection, kind, hashes, granted, booking_id, wanted)
    found.kept += [
        row for row in theirs if row.kind == "pass" and row.gateway == store.id and row.door in wanted.doors
    ]
    found.ended = [row for row in rows if row not in (*found.kept, *(old for *_, old in found.new))]
    return found


def carry_out(
    connection: sa.Connection, key: SigningKey, store: Row, caller: str, booking: Row, found: Plan
) -> None:
    end(connection, caller, found.ended)
    for kind, door, code, old in found.new:
        row: dict[str, Any] = {"gateway": store.id, "door": door, "kind": kind, "uses": None}
        row |= {"valid_from": _start_of(booking), "valid_until": booking.ends_at, "hours": booking.hours}
        row |= {"customer": booking.customer, "booking": booking.id, "sub": booking.sub, "state": "pending"}
        # Whoever issued a code still knows it after a change.
        issuer = old.issued_by if old and (not code or old.code_hash in key.digests(kind, code)) else caller
        row = new_credential(key, store, issuer, row | (protected(key, kind, code) if code else {}))
        connection.execute(credentials.insert(), row)
        if old:
            replacing.hand_over(connection, old, row["credential"])
        else:
            replacing.take_back(connection, row)
        wishes.add_for_credentials(connection, store.id, caller, [("grant", door, row["credential"])])


def end(connection: sa.Connection, caller: str, rows: Sequence[Row]) -> None:
    for row in rows:
        connection.execute(credentials.update().filter_by(id=row.id), {"retired": True, "secret": None})
        # A day allows for a store whose clock is behind.
        long_over = row.state != "pending" and (row.valid_until or NO_END) < time.time() - 86400
        if row.state != "revoked" and not long_over:
            replacing.revoke(connection, caller, row)


def _start_of(booking: Row | BookingRequest) -> float | None:
    """A code with no times lets staff in also while the store does not know the time."""
    return None if booking.ends_at is None and booking.starts_at <= time.time() else booking.starts_at


def _fits(row: Row, wanted: BookingRequest) -> bool:
    same = (row.valid_until, row.hours, row.customer) == (wanted.ends_at, wanted.hours, wanted.customer)
    return same and row.valid_from in (wanted.starts_at, _start_of(wanted))


def _doors_that_read(store: Row, kind: str, doors: list[str]) -> list[str]:
    """A store that has not yet told its readers gets the code for every door."""
    able = doors if store.reads is None else store.reads.get(kind, [])
    if not (reading := [door for door in doors if door in able]):
        others = f", or add one of these doors: {', '.join(able[:20])}" if able else ""
        raise invalid(
            kind, f"none of these doors has a {_READERS[kind]}; leave {kind} out{others}", "no_reader"
        )
    return reading


def _free_pin(connection: sa.Connection, key: SigningKey) -> str:
    while True:
        if not connection.execute(_WITH_CODE, {"hashes": key.digests("pin", pin := make_pin())}).first():
            return pin


def _refuse_if_taken(
    connection: sa.Connection,
    kind: str,
    hashes: list[str],
    doors: list[str],
    booking_id: str,
    wanted: BookingRequest,
) -> None:
    """Two customers cannot share a code even at different doors, or each could open the other's."""
    starts_at, ends_at = max(wanted.starts_at, time.time()), wanted.ends_at or NO_END
    for row in connection.execute(_WITH_CODE, {"hashes": hashes}):
        if (
            (row.gateway == wanted.gateway and row.state in WORKING and row.booking != booking_id)
            and (row.door in doors or row.customer not in (None, wanted.customer))
            and max(starts_at, row.valid_from or 0) < min(ends_at, row.valid_until or NO_END)
            and (row.uses is None or row.used < row.uses)
        ):
            raise _taken(kind, row)


def _taken(kind: str, row: Row) -> Problem:
    owner = f"booking {row.booking!r}" if row.booking else f"credential {row.credential}"
    remedy = "choose other digits, or give true to have a PIN made" if kind == "pin" else "end that first"
    return invalid(kind, f"is taken by {owner} for some of this time; {remedy}", "code_in_use")
