"""Checks a whole list of members, and then stores it.

Each row has a transaction of its own, because on SQLite an opening would wait for a long one.
"""

import asyncio
import hashlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import ValidationError

from gateway.cloud.bookings import codes
from gateway.cloud.bookings.changes import find_booking, find_forgotten, lock_bookings, put_booking
from gateway.cloud.bookings.customers import find_customer, put_customer
from gateway.cloud.bookings.models import BookingRequest, CustomerRequest
from gateway.cloud.database.booking_tables import customers
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import gateways, service
from gateway.cloud.members.rows import HEADINGS, booking_terms, cut_cards
from gateway.cloud.members.sheet import SheetRow
from gateway.cloud.problems import Problem
from gateway.cloud.signing_key import SigningKey
from gateway.errors import UserError

# Between two rows, the service's own process gets a turn at SQLite.
_PAUSE_S = 0.003
_COLUMNS = {"gateway": "store", "starts_at": "start", "ends_at": "end"}


@dataclass(frozen=True)
class Member:
    row: int
    booking: str
    customer: str
    person: dict[str, str]  # its name and phone, where the row has them
    terms: dict[str, Any]


class Imported(NamedTuple):
    member: Member
    change: str  # created, changed, unchanged; or skipped, as cancelled or erased
    pin: str | None


async def import_members(
    database: Database,
    key: SigningKey,
    caller: str,
    rows: Sequence[SheetRow],
    defaults: Mapping[str, str],
    time_zone: str | None,
) -> list[Imported]:
    """`defaults` fill empty cells. Raises UserError."""
    stores = await database.select(gateways.select())
    ((salt,),) = await database.select(sa.select(service.c.instance))
    cut = cut_cards([row.cells.get("card", "") for row in rows])
    members: list[Member] = []
    seen: dict[tuple[str, ...], list[Member]] = {}
    mistakes = []
    for row in rows:
        cells = {column: row.cells.get(column) or defaults.get(column, "") for column in HEADINGS}
        try:
            if row.mistake:
                raise ValueError(row.mistake)
            terms = booking_terms(cells, stores, time_zone, cut)
            member = await database.read(
                partial(_member, row=row.number, cells=cells, terms=terms, salt=salt)
            )
            if _is_new(member, seen):
                await database.run(partial(_try, key=key, member=member))
                members.append(member)
                await asyncio.sleep(_PAUSE_S)
        except (ValueError, Problem) as error:
            mistakes.append(f"row {row.number}: {_text(error)}")
    if mistakes:
        raise UserError("\n".join([*mistakes, f"Bad rows: {len(mistakes)}. Nothing was changed."]))

    done = []
    for member in members:
        try:
            done.append(await database.run(partial(_store, key=key, caller=caller, member=member)))
        except (ValueError, Problem) as error:
            raise UserError(
                f"row {member.row}: {_text(error)}\nSomething changed after the check, so only the rows "
                "above this one were imported. Run this again."
            ) from None
        await asyncio.sleep(_PAUSE_S)
    return done


def _member(
    connection: sa.Connection, row: int, cells: Mapping[str, str], terms: dict[str, Any], salt: str
) -> Member:
    """Ids that the row lacks are made from it, so the same row always means the same booking."""

    def made(*parts: str) -> str:
        return f"import-{hashlib.sha256(repr((salt, parts)).encode()).hexdigest()[:16]}"

    given = {column: cells[column] for column in ("name", "phone") if cells[column]}
    person = CustomerRequest.model_validate(given).model_dump(exclude_none=True)
    if cells["customer"]:
        customer = cells["customer"]
    elif phone := person.get("phone"):
        same_phone = sa.select(customers.c.id).filter_by(phone=phone).order_by(customers.c.created_at)
        customer = connection.scalar(same_phone) or made("phone", phone)
    elif terms["card"]:
        customer = made("card", terms["card"])
    elif "name" in person:
        customer = made("name", person["name"], terms["gateway"])
    else:
        raise ValueError("it names nobody; give a customer, a phone, a card or a name")
    if "/" in cells["booking"] or len(cells["booking"]) > 128:
        raise ValueError('booking: must have at most 128 characters, and no "/"')
    return Member(row, cells["booking"] or made(customer, terms["gateway"]), customer, person, terms)


def _is_new(member: Member, seen: dict[tuple[str, ...], list[Member]]) -> bool:
    """False for a repeated row. Raises ValueError if it contradicts an earlier one."""
    terms = member.terms

    def earlier(*what: str) -> list[Member]:
        same = seen.setdefault(what, [])
        same.append(member)
        return same[:-1]

    for other in earlier("customer", member.customer):
        if any(other.person.get(name, value) != value for name, value in member.person.items()):
            raise ValueError(
                f"customer: row {other.row} has another name or phone; give each person a customer id"
            )
    for other in earlier("booking", member.booking):
        if (other.customer, other.terms) == (member.customer, terms):
            return False
        raise ValueError(f"booking: it repeats row {other.row} with other values; give each its own booking")
    for kind in ("card", "pin"):
        for other in earlier(kind, terms["gateway"], terms[kind]) if isinstance(terms[kind], str) else ():
            both = (terms, other.terms)
            start = max(each["starts_at"] or time.time() for each in both)
            shared = other.customer != member.customer or set(terms["doors"]) & set(other.terms["doors"])
            if shared and all(each["ends_at"] is None or start < each["ends_at"] for each in both):
                raise ValueError(
                    f"{kind}: row {other.row} has it too, in the same store and at the same time"
                )
    return True


def _try(connection: sa.Connection, key: SigningKey, member: Member) -> None:
    trial = connection.begin_nested()
    _store(connection, key, "", member)
    trial.rollback()


def _store(connection: sa.Connection, key: SigningKey, caller: str, member: Member) -> Imported:
    lock_bookings(connection)
    before, known = find_booking(connection, member.booking), find_customer(connection, member.customer)
    # An old file must not let somebody back in whose access was ended.
    if before and before.cancelled_at:
        return Imported(member, "cancelled", None)
    if not known and find_forgotten(connection, key, "customer", member.customer):
        return Imported(member, "erased", None)
    terms = {**member.terms, "customer": member.customer, "hours": before and before.hours}
    if terms["starts_at"] is None:
        terms["starts_at"] = before.starts_at if before else int(time.time())
        if terms["ends_at"] and terms["ends_at"] <= terms["starts_at"]:  # The membership has run out.
            terms["starts_at"] = terms["ends_at"] - 1
    request = BookingRequest.model_validate(terms)
    kept = known.model_dump(include=set(CustomerRequest.model_fields)) if known else {}
    if is_renamed := kept | member.person != kept:
        put_customer(
            connection, caller, member.customer, CustomerRequest.model_validate(kept | member.person)
        )
    change: str = put_booking(connection, key, caller, member.booking, request)
    pin = codes.code_of(key, codes.of_bookings(connection, [member.booking]), "pin")
    return Imported(member, "changed" if is_renamed and change == "unchanged" else change, pin)


def _text(error: Exception) -> str:
    text = str(error)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        text = ": ".join([*map(str, first["loc"][:1]), first["msg"].removeprefix("Value error, ")])
    for field, column in _COLUMNS.items():
        text = text.replace(f"{field}:", f"{column}:", 1)
    return text
