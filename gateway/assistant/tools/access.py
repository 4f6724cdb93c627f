"""Which doors a customer's bookings open at a given moment. No I/O."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from gateway.assistant.bookings import Booking, Door, Store

NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Access:
    store: Store
    doors: list[Door]
    bookings: list[Booking]

    def booking_for(self, door: str) -> Booking:
        """Of the bookings that open this door, the one that ends last."""
        return max((each for each in self.bookings if _lists(each, door)), key=opens_until)


def opens_until(booking: Booking) -> datetime:
    return min(booking.ends_at or NEVER, booking.hours_end_at or NEVER)


def outside_hours(booking: Booking, now: datetime) -> bool:
    return booking.starts_at <= now and (booking.hours_end_at or NEVER) <= now


def opens(booking: Booking, door: str, now: datetime, early: timedelta) -> bool:
    return _usable(booking, now, early) and _lists(booking, door)


def current_access(
    bookings: Iterable[Booking], now: datetime, early: timedelta, entrance: str
) -> list[Access]:
    """One for each store. `entrance` is the name for a store's entrance where a booking gives it none."""
    usable = [each for each in bookings if _usable(each, now, early)]
    # A booking that is about to start elsewhere must not make the present one ambiguous.
    stores = {each.store for each in usable if each.starts_at <= now} or {each.store for each in usable}
    found = []
    for store in stores:
        here = [each for each in usable if each.store == store]
        doors = {door.id: _named(door, store, entrance) for each in here for door in _doors(each)}
        found.append(Access(store, list(doors.values()), here))
    return found


def _usable(booking: Booking, now: datetime, early: timedelta) -> bool:
    return booking.starts_at - early <= now < opens_until(booking)


def _doors(booking: Booking) -> Iterable[Door]:
    return booking.doors or [Door(id=booking.store.door)]


def _lists(booking: Booking, door: str) -> bool:
    return any(each.id == door for each in _doors(booking))


def _named(door: Door, store: Store, entrance: str) -> Door:
    if door.id == store.door:
        return Door(id=door.id, name=door.name or entrance, aliases=(*door.aliases, "entrance"))
    return Door(id=door.id, name=door.name or door.id, aliases=door.aliases)
