"""What the assistant needs to know from a booking system."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol, runtime_checkable
from zoneinfo import ZoneInfo

from gateway.common.typed_times import parse_moment


@dataclass(frozen=True, kw_only=True)
class Customer:
    id: str
    phone: str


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
    """From `starts_at` up to, but not including, `ends_at`. Both carry a time zone.

    `doors` lists every door that it opens. Left empty, it opens the store's entrance.
    """

    id: str
    store: Store
    seat: str
    starts_at: datetime
    ends_at: datetime
    doors: tuple[Door, ...] = ()


@runtime_checkable
class Bookings(Protocol):
    """An exception or a slow answer from any of these opens nothing."""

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


def utc_now() -> datetime:
    """Read from `time.time`, like every other time in the assistant."""
    return datetime.fromtimestamp(time.time(), UTC)


def store_time(text: str, store: Store) -> datetime:
    """A time as it reads on the store's clock, unless it gives its own offset. Raises ValueError."""
    return datetime.fromtimestamp(parse_moment(text, ZoneInfo(store.time_zone)), UTC)


def on_store_clock(moment: datetime, store: Store) -> str:
    return moment.astimezone(ZoneInfo(store.time_zone)).strftime("%Y-%m-%d %H:%M")
