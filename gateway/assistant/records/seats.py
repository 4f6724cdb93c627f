"""The service's own bookings as the chat sees them: the built-in seats, and what a backend has pushed."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import sqlalchemy as sa

from gateway.assistant import phones
from gateway.assistant.bookings import Booking, Customer, Door, Store
from gateway.client import Hours
from gateway.cloud.access import CHAT
from gateway.cloud.bookings.changes import end_booking, find_booking, lock_bookings
from gateway.cloud.database.booking_tables import bookings, customers, stores
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row, gateways
from gateway.errors import UserError

T = TypeVar("T")
# No pass lasts longer, so the chat need not know of hours beyond it.
_LOOK_AHEAD_S = 2 * 3600
_OTHER = stores.alias()
_STORE_OF_ITS_GATEWAY = sa.select(sa.func.min(_OTHER.c.id)).where(_OTHER.c.gateway == bookings.c.gateway)
_WITH_STORES = (
    sa.select(
        bookings,
        stores.c.id.label("store_id"),
        stores.c.door.label("entrance"),
        sa.func.coalesce(stores.c.name, gateways.c.name, bookings.c.gateway).label("store_name"),
        sa.func.coalesce(stores.c.time_zone, gateways.c.time_zone).label("time_zone"),
        *gateways.c["door_names", "enrolment"],
    )
    .select_from(bookings)
    .outerjoin(
        stores, stores.c.id == sa.func.coalesce(bookings.c.store, _STORE_OF_ITS_GATEWAY.scalar_subquery())
    )
    .outerjoin(gateways, gateways.c.id == bookings.c.gateway)
    .where(bookings.c.cancelled_at.is_(None), stores.c.id.is_not(None) | gateways.c.id.is_not(None))
    .order_by(bookings.c.starts_at)
)
_CUSTOMER = customers.select().filter_by(id=sa.bindparam("id"))
_UPCOMING = _WITH_STORES.where(
    bookings.c.customer == sa.bindparam("customer"), bookings.c.until > sa.bindparam("after")
)


class SqlBookings:
    def __init__(self, database: Database, *, every_store: bool = False) -> None:
        """With `every_store`, `stores` also lists those that have no built-in seats."""
        self._database, self._every_store = database, every_store

    async def customer(self, customer_id: str) -> Customer | None:
        rows = await self._database.look_up(_CUSTOMER, id=customer_id)
        return Customer(id=rows[0].id, phone=rows[0].phone) if rows else None

    async def stores(self) -> Sequence[Store]:
        rows = await self._database.select(stores.select().order_by(stores.c.id))
        found = [
            Store(**{name: row._mapping[name] for name in row._fields if name != "seats"}) for row in rows
        ]
        if self._every_store:
            others = sa.select(*gateways.c["id", "name", "time_zone", "enrolment"]).order_by(gateways.c.id)
            found += [
                Store(
                    id=row.id,
                    name=row.name or row.id,
                    gateway=row.id,
                    door=door,
                    time_zone=row.time_zone or "UTC",
                )
                for row in await self._database.select(
                    others.where(gateways.c.id.not_in(sa.select(stores.c.gateway)))
                )
                for door in row.enrolment["doors"][:1]
            ]
        return found

    async def bookings(self, customer_id: str, ending_after: datetime) -> Sequence[Booking]:
        rows = await self._database.look_up(_UPCOMING, customer=customer_id, after=ending_after.timestamp())
        # All of a customer's bookings at one store must agree on its entrance.
        entrances = {row.gateway: row.doors[0] for row in sorted(rows, key=lambda row: len(row.doors))}
        return [_booking(row, entrances[row.gateway]) for row in rows]

    async def booking(self, booking_id: str) -> Booking | None:
        return await self._database.read(lambda connection: _find(connection, booking_id))

    async def store_of_link(self, customer_id: str, booking_id: str, made_at: float) -> str | None:
        """None once the booking has ended. `made_at` tells it from a later one with the same ids."""
        rows = await self._database.look_up(_UPCOMING, customer=customer_id, after=time.time())
        same = (row for row in rows if (row.id, row.created_at) == (booking_id, made_at))
        return next((row.store_id or row.gateway for row in same), None)

    async def search(
        self, ending_after: datetime, customer_id: str | None, store_id: str | None
    ) -> list[tuple[str, Booking]]:
        """Bookings, earliest first, each with its customer's id."""
        wanted = bookings.c.until > ending_after.timestamp()
        if customer_id is not None:
            wanted &= bookings.c.customer == customer_id
        if store_id is not None:
            wanted &= sa.func.coalesce(stores.c.id, bookings.c.gateway) == store_id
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

        def take_seat(connection: sa.Connection, earlier: Row | None) -> Booking | None:
            store = connection.execute(stores.select().filter_by(id=store_id)).first()
            if store and not earlier:
                taken = _taken(connection, store_id, start, end)
                if (seat := next((n for n in range(1, store.seats + 1) if n not in taken), None)) is None:
                    return None
                row = {
                    "id": key,
                    "customer": customer_id,
                    "gateway": store.gateway,
                    "store": store_id,
                    "seat": seat,
                }
                row |= {"starts_at": start, "ends_at": end, "until": end, "created_at": time.time()}
                row |= {"doors": [door.id for door in doors] or [store.door], "sub": secrets.token_hex(10)}
                row |= {"named_doors": [asdict(door) for door in doors] or None, "issued_by": CHAT.name}
                connection.execute(bookings.insert(), row)
            return _find(connection, key)

        return await self._change(key, take_seat)

    async def extend(self, customer_id: str, booking_id: str, ends_at: datetime, key: str) -> Booking | None:
        """An end never moves back, so a late repeat changes nothing."""
        end = ends_at.timestamp()

        def extend(connection: sa.Connection, row: Row | None) -> Booking | None:
            if not (row and row.store and row.customer == customer_id and row.cancelled_at is None):
                return None
            if end > row.until:
                if row.seat in _taken(connection, row.store, row.until, end):
                    return None
                longer = {"ends_at": end, "until": end, "state": None}
                connection.execute(bookings.update().filter_by(id=booking_id), longer)
            return _find(connection, booking_id)

        return await self._change(booking_id, extend)

    async def cancel(self, customer_id: str, booking_id: str, key: str) -> bool:
        def cancel(connection: sa.Connection, row: Row | None) -> bool:
            if not (row and row.store and row.customer == customer_id):
                return False
            end_booking(connection, CHAT.name, row)
            return True

        return await self._change(booking_id, cancel)

    async def remove(self, booking_id: str, caller: str = CHAT.name) -> bool:
        """Ends any booking, also a pushed one. False if there is none, or it was cancelled before."""

        def remove(connection: sa.Connection, row: Row | None) -> bool:
            if row:
                end_booking(connection, caller, row)
            return row is not None and row.cancelled_at is None

        return await self._change(booking_id, remove)

    async def add_store(self, store: Store, seats: int, *, replace: bool = False) -> None:
        try:
            ZoneInfo(store.time_zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise UserError(f"{store.time_zone!r} is not a time zone such as Asia/Shanghai") from None

        def add(connection: sa.Connection) -> None:
            _add(connection, stores, {**vars(store), "seats": seats}, replace)
            its = bookings.update().filter_by(store=store.id).where(bookings.c.until > time.time())
            connection.execute(its.values(gateway=store.gateway))
            connection.execute(its.where(bookings.c.named_doors.is_(None)).values(doors=[store.door]))

        await self._database.run(add)

    async def add_customer(self, customer_id: str, phone: str, *, replace: bool = False) -> None:
        number = phones.normalise(phone)
        if number is None:
            raise UserError("the phone number must have 7 to 15 digits, such as 13800000000")

        def add(connection: sa.Connection) -> None:
            _add(connection, customers, {"id": customer_id, "phone": number}, replace, created_at=time.time())
            if set(connection.scalars(sa.select(customers.c.id).filter_by(phone=number))) != {customer_id}:
                raise UserError(f"{phones.mask(number)} already belongs to another customer")

        await self._database.run(add)

    async def _change(self, booking_id: str, work: Callable[[sa.Connection, Row | None], T]) -> T:
        """The lock stops two workers from taking one seat."""

        def change(connection: sa.Connection) -> T:
            lock_bookings(connection)
            return work(connection, find_booking(connection, booking_id))

        return await self._database.run(change)


def _add(
    connection: sa.Connection, table: sa.Table, row: dict[str, Any], replace: bool, **if_new: object
) -> None:
    lock_bookings(connection)
    if not connection.execute(table.update().filter_by(id=row["id"]).values(row)).rowcount:
        connection.execute(table.insert().values(row | if_new))
    elif not replace:  # raising rolls the update back
        raise UserError(f"{row['id']!r} is already among the {table.name}; --replace changes it")


def _taken(connection: sa.Connection, store_id: str, start: float, end: float) -> set[int]:
    seats = sa.select(bookings.c.seat).filter_by(store=store_id, cancelled_at=None)
    return set(connection.scalars(seats.where(bookings.c.starts_at < end, bookings.c.until > start)))


def _find(connection: sa.Connection, booking_id: str) -> Booking | None:
    row = connection.execute(_WITH_STORES.where(bookings.c.id == booking_id)).first()
    return _booking(row) if row else None


def _booking(row: Any, entrance: str | None = None) -> Booking:
    store = Store(
        id=row.store_id or row.gateway,
        name=row.store_name,
        gateway=row.gateway,
        door=row.entrance or entrance or row.doors[0],
        time_zone=row.time_zone or "UTC",
    )
    if row.store:
        doors = [Door(**door | {"aliases": tuple(door["aliases"])}) for door in row.named_doors or ()]
    else:
        # A booking for a locker alone must not have it called the entrance.
        unnamed = {row.entrance or next(iter(row.enrolment["doors"]), ""): ""}
        doors = [Door(id=door, name=(unnamed | (row.door_names or {})).get(door, door)) for door in row.doors]
    now = time.time()
    left_s = Hours.from_claim(row.hours).remaining_s(now, _LOOK_AHEAD_S) if row.hours else None
    return Booking(
        id=row.id,
        store=store,
        seat=str(row.seat or row.label or ""),
        starts_at=_moment(row.starts_at),
        ends_at=None if row.ends_at is None else _moment(row.ends_at),
        doors=tuple(doors),
        hours_end_at=None if left_s is None else _moment(now + left_s if left_s else 0),
        changeable=bool(row.store),
    )


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
