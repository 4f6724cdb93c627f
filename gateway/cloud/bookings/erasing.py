"""Ending all of a customer's access, and removing all that names them."""

import json
import time

import sqlalchemy as sa

from gateway.cloud import audit
from gateway.cloud.bookings import codes
from gateway.cloud.bookings.changes import end_booking, forget, lock_bookings, lock_stores
from gateway.cloud.database.booking_tables import bookings, customers
from gateway.cloud.database.chat_tables import turns
from gateway.cloud.database.connection import lock_names
from gateway.cloud.database.tables import commands, conditions, credentials, deliveries, events, imported
from gateway.cloud.signing_key import SigningKey

_NOBODY = {"customer": None, "booking": None}


def end_access(connection: sa.Connection, caller: str, customer: str) -> list[str]:
    """Returns the ids of the bookings that it has ended."""
    lock_bookings(connection)
    live = bookings.select().filter_by(customer=customer).where(bookings.c.until > time.time())
    ending, theirs = connection.execute(live).all(), credentials.select().filter_by(customer=customer)
    lock_stores(connection, {row.gateway for row in (*ending, *connection.execute(theirs))})
    for booking in ending:
        end_booking(connection, caller, booking)
    # These are passes for another system's bookings, and codes whose early end the store may not know yet.
    codes.end(connection, caller, connection.execute(theirs.where(~credentials.c.retired)).all())
    return [booking.id for booking in ending]


def shut_out(connection: sa.Connection, key: SigningKey, caller: str, customer: str) -> None:
    """Their tokens end too, also if the id is used again."""
    end_access(connection, caller, customer)
    forget(connection, key, "customer", customer)


def is_being_answered(connection: sa.Connection, customer: str) -> bool:
    unanswered = sa.select(turns.c.at).filter_by(customer=customer).where(turns.c.leased_until > time.time())
    return connection.scalar(unanswered) is not None


def erase(connection: sa.Connection, key: SigningKey, caller: str, customer: str) -> None:
    """Records and credentials stay, without the name. Any other row with a `customer` is deleted."""
    lock_names(connection, shared=False)
    shut_out(connection, key, caller, customer)
    theirs = sa.select(*bookings.c["id", "version"]).filter_by(customer=customer)
    for booking in connection.execute(theirs.where(bookings.c.version.is_not(None))).all():
        forget(connection, key, "booking", booking.id, booking.version)
    for kind, ids in ((customers.name, [customer]), (bookings.name, theirs.with_only_columns(bookings.c.id))):
        connection.execute(imported.delete().filter_by(kind=kind).where(imported.c.id.in_(ids)))
    unnamed = dict.fromkeys(("offer", "secret", "code_hash")) | _NOBODY
    connection.execute(credentials.update().filter_by(customer=customer).values(unnamed))
    for table in (commands, events):
        connection.execute(table.update().filter_by(customer=customer).values(_NOBODY))
    for table in reversed(turns.metadata.sorted_tables):
        if "customer" in table.c:
            connection.execute(table.delete().filter_by(customer=customer))
    connection.execute(customers.delete().filter_by(id=customer))
    about_them = conditions.c.details["customer"].as_string() == customer
    connection.execute(conditions.delete().where(about_them))
    _erase_from_deliveries(connection, customer)
    audit.record(connection, caller, "erase_customer")


def _erase_from_deliveries(connection: sa.Connection, customer: str) -> None:
    """The webhook of a result or an event is still sent, without the names."""
    naming = deliveries.select().where(deliveries.c.body.contains(json.dumps(customer), autoescape=True))
    for row in connection.execute(naming.where(~deliveries.c.encrypted)).all():
        body = json.loads(row.body)
        data = body.get("data") or body.get("details") or {}
        if data.get("customer") != customer:
            continue
        if body.get("type", "").startswith(("result.", "event.")):
            body["data"] = {name: value for name, value in data.items() if name not in _NOBODY}
            connection.execute(deliveries.update().filter_by(id=row.id).values(body=json.dumps(body)))
        else:
            connection.execute(deliveries.delete().filter_by(id=row.id))
