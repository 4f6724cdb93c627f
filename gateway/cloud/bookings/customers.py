"""Customers: putting and finding them, and ending their access."""

import asyncio
import time

import sqlalchemy as sa

from gateway.cloud import audit
from gateway.cloud.access import Caller
from gateway.cloud.bookings import erasing
from gateway.cloud.bookings.changes import lock_bookings
from gateway.cloud.bookings.models import Customer, CustomerQuery, CustomerRequest, phone_digits
from gateway.cloud.database.booking_tables import bookings, customers, forgotten
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row
from gateway.cloud.paging import Page, page_of
from gateway.cloud.problems import invalid, not_found
from gateway.cloud.signing_key import SigningKey

_ANSWER_WITHIN_S = 60
_BY_ID = customers.select().filter_by(id=sa.bindparam("customer"))
_BY_OPENID = customers.select().filter_by(wechat_openid=sa.bindparam("openid"))
_ERASED = forgotten.select().filter_by(digest=sa.bindparam("digest"))


def find_customer(connection: sa.Connection, customer_id: str) -> Customer | None:
    row = connection.execute(_BY_ID, {"customer": customer_id}).first()
    return _view(row) if row else None


def put_customer(connection: sa.Connection, caller: str, customer_id: str, wanted: CustomerRequest) -> bool:
    """Returns whether the customer is new. Raises Problem before it writes anything."""
    lock_bookings(connection)
    old, row = find_customer(connection, customer_id), wanted.model_dump()
    if old and old.model_dump(include=set(row)) == row:
        return False
    if wanted.wechat_openid:
        owner = connection.execute(_BY_OPENID, {"openid": wanted.wechat_openid}).first()
        if owner and owner.id != customer_id:
            raise invalid("wechat_openid", f"belongs to the customer {owner.id!r}; remove it there first")
    if old:
        connection.execute(customers.update().filter_by(id=customer_id), row)
    else:
        connection.execute(customers.insert(), row | {"id": customer_id, "created_at": time.time()})
    audit.record(connection, caller, "put_customer", customer=customer_id)
    return old is None


class Customers:
    def __init__(self, database: Database, key: SigningKey) -> None:
        self._database, self._key = database, key

    async def put(self, caller: Caller, customer_id: str, wanted: CustomerRequest) -> tuple[Customer, bool]:
        """With whether the customer is new."""
        is_new = await self._database.run(lambda each: put_customer(each, caller.name, customer_id, wanted))
        return await self.get(customer_id), is_new

    async def find(self, customer_id: str) -> Customer | None:
        return next(map(_view, await self._database.look_up(_BY_ID, customer=customer_id)), None)

    async def by_wechat_openid(self, openid: str) -> Customer | None:
        return next(map(_view, await self._database.look_up(_BY_OPENID, openid=openid)), None)

    async def get(self, customer_id: str) -> Customer:
        if customer := await self.find(customer_id):
            return customer
        raise not_found("customer", customer_id)

    async def search(self, query: CustomerQuery) -> Page[Customer]:
        statement = customers.select().where(customers.c.id > (query.after or ""))
        if words := (query.q or "").strip():
            tests = [each.icontains(words, autoescape=True) for each in customers.c["id", "name"]]
            tests.append(customers.c.id.in_(sa.select(bookings.c.customer).filter_by(id=words)))
            if (digits := phone_digits(words)).isdecimal():
                tests.append(customers.c.phone.contains(digits))
            statement = statement.where(sa.or_(*tests))
        rows = await self._database.select(statement.order_by(customers.c.id).limit(query.limit + 1))
        return page_of(rows, query.limit, _view, lambda row: row.id)

    async def end_access(self, caller: Caller, customer_id: str) -> list[str]:
        """Returns the ids of the bookings that it has ended."""

        def end(connection: sa.Connection) -> list[str]:
            lock_bookings(connection)
            if not find_customer(connection, customer_id):
                raise not_found("customer", customer_id)
            audit.record(connection, caller.name, "end_access", customer=customer_id)
            return erasing.end_access(connection, caller.name, customer_id)

        return await self._database.run(end)

    async def erase(self, caller: Caller, customer_id: str) -> None:
        """The chat also keeps things about customers of another booking system, so any id is taken."""
        await self._database.run(lambda each: erasing.shut_out(each, self._key, caller.name, customer_id))
        # A message that is being answered would write the name again.
        for _ in range(_ANSWER_WITHIN_S * 2):
            if not await self._database.read(lambda each: erasing.is_being_answered(each, customer_id)):
                break
            await asyncio.sleep(0.5)
        await self._database.run(lambda each: erasing.erase(each, self._key, caller.name, customer_id))
        await self._database.empty_log()

    async def erased_at(self, customer_id: str) -> float | None:
        found = [
            await self._database.look_up(_ERASED, digest=each)
            for each in self._key.digests("customer", customer_id)
        ]
        return max((row.at for rows in found for row in rows), default=None)


def _view(row: Row) -> Customer:
    return Customer(customer=row.id, **{name: getattr(row, name) for name in row._fields})
