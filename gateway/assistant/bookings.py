"""What the assistant needs to know from a booking system."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol, runtime_checkable
from zoneinfo import ZoneInfo

from gateway.common.typed_times import parse_moment

BOOKINGS_TIMEOUT_S = 10


@dataclass(frozen=True, kw_only=True)
class Customer:
    """One without a phone number is asked for none."""

    id: str
    phone: str | None = None


@dataclass(frozen=True, kw_only=True)
class Store:
    """A place with one entrance: `door` of `gateway`. `time_zone` is a name such as "Asia/Shanghai"."""

    id: str
    name: str
    gateway: str
    door: str
    time_zone: str


@dataclass(frozen=True, kw_only=True)
class Door:
    """A door of a store's gateway. Customers are shown `name`, and may ask for it by any of these."""

    id: str
    name: str = ""
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Booking:
    """From `starts_at` up to, but not including, `ends_at`. Both carry a time zone. A member's has no end.

    `doors` lists every door that it opens. Left empty, it opens the store's entrance.
    `hours_end_at` is for one that opens only at certain hours: when the present ones end, or the last ended.
    """

    id: str
    store: Store
    seat: str
    starts_at: datetime
    ends_at: datetime | None
    doors: tuple[Door, ...] = ()
    hours_end_at: datetime | None = None
    changeable: bool = True


class Declined(Exception):
    """The owner of the bookings will not make a change. The customer is shown the message."""


@runtime_checkable
class Bookings(Protocol):
    """An exception or a slow answer from any of these opens nothing, and confirms nothing.

    It may also have either method of `ChangeableBookings`.
    """

    async def customer(self, customer_id: str) -> Customer | None:
        """The customer whom a token's `sub` names."""

    async def stores(self) -> Sequence[Store]:
        """Every store where a seat can be booked."""

    async def bookings(self, customer_id: str, ending_after: datetime) -> Sequence[Booking]:
        """The customer's current and future bookings, without cancelled ones."""

    async def book(
        self, customer_id: str, store_id: str, starts_at: datetime, ends_at: datetime, key: str
    ) -> Booking | None:
        """Take a free seat, or return None. The same `key` again must return the same booking."""


class ChangeableBookings(Bookings, Protocol):
    """The same `key` again must give the same answer, and change nothing more."""

    async def cancel(self, customer_id: str, booking_id: str, key: str) -> bool:
        """Whether the booking is cancelled now."""

    async def extend(self, customer_id: str, booking_id: str, ends_at: datetime, key: str) -> Booking | None:
        """Move the booking's end, or return None if its seat is taken then."""


async def only_store(bookings: Bookings, named: str | None) -> Store | None:
    """The store that a token names, or the only one that there is."""
    stores = [store for store in await bookings.stores() if named in (None, store.id)]
    return stores[0] if len(stores) == 1 else None


def utc_now() -> datetime:
    """Read from `time.time`, like every other time in the assistant."""
    return datetime.fromtimestamp(time.time(), UTC)


def store_time(text: str, store: Store) -> datetime:
    """A time as it reads on the store's clock, unless it gives its own offset. Raises ValueError."""
    return datetime.fromtimestamp(parse_moment(text, ZoneInfo(store.time_zone)), UTC)


def on_store_clock(moment: datetime, store: Store) -> str:
    return moment.astimezone(ZoneInfo(store.time_zone)).strftime("%Y-%m-%d %H:%M")
