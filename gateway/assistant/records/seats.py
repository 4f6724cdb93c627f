"""The built-in `Bookings`, and what the operator's commands add to it."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from gateway.assistant import phones
from gateway.assistant.bookings import Booking, Customer, Door, Store
from gateway.cloud.database.chat_tables import bookings, customers, stores
from gateway.cloud.database.connection import Database
from gateway.errors import UserError

_WITH_STORES = (
    sa.select(
        stores,
        bookings.c.id.label("booking"),
        *bookings.c["customer", "seat", "starts_at", "ends_at", "doors"],
    )
    .join_from(bookings, stores)
    .order_by(bookings.c.starts_at)
)
_CUSTOMER = customers.select().filter_by(id=sa.bindparam("id"))
_UPCOMING = _WITH_STORES.where(
    bookings.c.customer == sa.bindparam("customer"), bookings.c.ends_at > sa.bindparam("after")
)


class SqlBookings:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def customer(self, customer_id: str) -> Customer | None:
        rows = await self._database.look_up(_CUSTOMER, id=customer_id)
        return Customer(id=rows[0].id, phone=rows[0].phone) if rows else None

    async def stores(self) -> Sequence[Store]:
        return [_store(row) for row in await self._database.select(stores.select().order_by(stores.c.id))]

    async def bookings(self, customer_id: str, ending_after: datetime) -> Sequence[Booking]:
        rows = await self._database.look_up(_UPCOMING, customer=customer_id, after=ending_after.timestamp())
        return [_booking(row) for row in rows]

    async def search(
        self, ending_after: datetime, customer_id: str | None, store_id: str | None
    ) -> list[tuple[str, Booking]]:
        """Bookings, earliest first, each with its customer's id."""
        wanted = bookings.c.ends_at > ending_after.timestamp()
        for column, value in ((bookings.c.customer, customer_id), (bookings.c.store, store_id)):
            if value is not None:
                wanted &= column == value
        return [
            (row.customer, _booking(row)) for row in await self._database.select(_WITH_STORES.where(wanted))
        ]

    async def book(
        self,
        customer_id: str,
        store_id: str,
        starts_at: datetime,
        ends_at: datetime,
        key: str,
        doors: Sequence[Door] = (),
    ) -> Booking | None:
        start, end = starts_at.timestamp(), ends_at.timestamp()

        def take_seat(connection: sa.Connection) -> Booking | None:
            # The lock on the store's row stops two workers from taking one seat.
            seats = connection.scalar(
                sa.select(stores.c.seats).where(stores.c.id == store_id).with_for_update()
            )
            if not _bookings(connection, bookings.c.id == key):
                overlap = (
                    bookings.c.store == store_id,
                    bookings.c.starts_at < end,
                    bookings.c.ends_at > start,
                )
                taken = set(connection.scalars(sa.select(bookings.c.seat).where(*overlap)))
                seat = next((seat for seat in range(1, (seats or 0) + 1) if seat not in taken), None)
                if seat is None:
                    return None
                connection.execute(
                    bookings.insert().values(
                        id=key,
                        customer=customer_id,
                        store=store_id,
                        seat=seat,
                        starts_at=start,
                        ends_at=end,
                        doors=[asdict(door) for door in doors] or None,
                    )
                )
            return _bookings(connection, bookings.c.id == key)[0]

        return await self._database.run(take_seat)

    async def cancel(self, booking_id: str) -> bool:
        return bool(await self._database.change(bookings.delete().where(bookings.c.id == booking_id)))

    async def add_store(self, store: Store, seats: int, *, replace: bool = False) -> None:
        try:
            ZoneInfo(store.time_zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise UserError(f"{store.time_zone!r} is not a time zone such as Asia/Shanghai") from None
        await self._add(stores, {**vars(store), "seats": seats}, replace)

    async def add_customer(self, customer_id: str, phone: str, *, replace: bool = False) -> None:
        number = phones.normalise(phone)
        if number is None:
            raise UserError("the phone number must have 7 to 15 digits, such as 13800000000")
        try:
            await self._add(customers, {"id": customer_id, "phone": number}, replace)
        except IntegrityError:
            raise UserError(f"{phones.mask(number)} already belongs to another customer") from None

    async def _add(self, table: sa.Table, row: dict[str, Any], replace: bool) -> None:
        def add(connection: sa.Connection) -> None:
            if not connection.execute(table.update().where(table.c.id == row["id"]).values(row)).rowcount:
                connection.execute(table.insert().values(row))
            elif not replace:  # raising rolls the update back
                raise UserError(f"{row['id']!r} is already among the {table.name}; --replace changes it")

        await self._database.run(add)


def _store(row: Any) -> Store:
    return Store(id=row.id, name=row.name, gateway=row.gateway, door=row.door, time_zone=row.time_zone)


def _bookings(connection: sa.Connection, wanted: sa.ColumnElement[bool]) -> list[Booking]:
    return [_booking(row) for row in connection.execute(_WITH_STORES.where(wanted))]


def _booking(row: Any) -> Booking:
    return Booking(
        id=row.booking,
        store=_store(row),
        seat=str(row.seat),
        starts_at=datetime.fromtimestamp(row.starts_at, UTC),
        ends_at=datetime.fromtimestamp(row.ends_at, UTC),
        doors=tuple(Door(**door | {"aliases": tuple(door["aliases"])}) for door in row.doors or ()),
    )
