"""Bookings as the API and the chat use them: changing, showing, opening a door, and their webhooks."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

import sqlalchemy as sa

from gateway.client import Hours
from gateway.cloud.access import Caller, Role
from gateway.cloud.alerts.outbox import Outbox
from gateway.cloud.bookings import changes, codes
from gateway.cloud.bookings.models import Booking, BookingQuery, BookingRequest
from gateway.cloud.commands.sending import CommandResult, Commands, new_command
from gateway.cloud.database.booking_tables import bookings
from gateway.cloud.database.connection import Database, lock_names
from gateway.cloud.database.rows import change_row
from gateway.cloud.database.tables import UNANNOUNCED, Row, commands, credentials
from gateway.cloud.paging import Page, bad_cursor, matching, page_of
from gateway.cloud.problems import Problem, key_reused, not_found
from gateway.cloud.signing_key import SigningKey

_AT_ONCE = 200
# The order makes PostgreSQL use the small index of each, where it would otherwise read the table.
_CHANGED = sa.select(bookings.c.id).where(bookings.c.state.is_(None)).order_by("id").limit(_AT_ONCE)
_MOVED = sa.select(*credentials.c["id", "booking", "state"]).where(UNANNOUNCED).order_by("id").limit(_AT_ONCE)


def refusal(booking: Row, door: str, now: float) -> tuple[str, str] | None:
    """Why the booking does not open that door now, as a reason and a sentence."""
    if booking.cancelled_at is not None:
        return "booking_cancelled", "the booking was cancelled"
    if door not in booking.doors:
        return "wrong_door", f"the booking opens only these doors: {', '.join(booking.doors)}"
    if now < booking.starts_at:
        return "booking_not_started", "the booking has not started"
    if now >= booking.until:
        return "booking_ended", "the booking has ended"
    if booking.hours and not Hours.from_claim(booking.hours).contains(now):
        return "outside_hours", "this is outside the booking's hours"
    return None


class Bookings:
    def __init__(self, database: Database, key: SigningKey, sender: Commands, outbox: Outbox) -> None:
        self._database, self._key, self._commands, self._outbox = database, key, sender, outbox
        # The assistant sets this, because it owns the page and its tokens.
        self.link_for: Callable[[Booking], str | None] = lambda _: None

    async def put(self, caller: Caller, booking_id: str, wanted: BookingRequest) -> tuple[Booking, bool]:
        """With whether it is new. It does not wait for the store."""

        def put(connection: sa.Connection) -> tuple[Booking, bool]:
            change = changes.put_booking(connection, self._key, caller.name, booking_id, wanted)
            return self._one(connection, caller, booking_id), change == "created"

        return await self._database.run_short(put)

    async def end(self, caller: Caller, booking_id: str, version: int | None = None) -> Booking:
        def end(connection: sa.Connection) -> Booking | None:
            changes.lock_bookings(connection)
            booking = changes.find_booking(connection, booking_id)
            last = booking or changes.find_forgotten(connection, self._key, "booking", booking_id)
            changes.refuse_if_stale(version, last)
            if booking is None:
                if version is not None:  # It may have overtaken the request that makes the booking.
                    changes.forget(connection, self._key, "booking", booking_id, version)
                return None
            changes.end_booking(connection, caller.name, booking)
            if version is not None:
                connection.execute(bookings.update().filter_by(id=booking_id).values(version=version))
            return self._one(connection, caller, booking_id)

        if ended := await self._database.run(end):
            return ended
        raise not_found("booking", booking_id)

    async def get(self, caller: Caller, booking_id: str) -> Booking:
        return await self._database.read(lambda each: self._one(each, caller, booking_id))

    async def search(self, caller: Caller, query: BookingQuery) -> Page[Booking]:
        key = bookings.c["until", "id"]
        statement = bookings.select().where(*matching(bookings, query, "customer", "gateway", "issued_by"))
        if query.active is not None:
            now = time.time()
            statement = statement.where(key.until > now if query.active else key.until <= now)
        if query.after:
            if not (cursor := re.fullmatch(r"([0-9]{1,12}\.[0-9]+)/(.+)", query.after)):
                raise bad_cursor()
            statement = statement.where(sa.tuple_(*key) < (float(cursor[1]), cursor[2]))
        statement = statement.order_by(*(each.desc() for each in key)).limit(query.limit + 1)

        def read(connection: sa.Connection) -> Page[Booking]:
            rows = connection.execute(statement).all()
            shown = {each.booking: each for each in self._views(connection, caller, rows)}
            return page_of(
                rows, query.limit, lambda row: shown[row.id], lambda row: f"{row.until!r}/{row.id}"
            )

        return await self._database.read(read)

    async def open(self, caller: Caller, key: str, booking_id: str, door: str | None) -> CommandResult:
        """A repeat gets the first request's outcome, whatever has become of the booking since."""
        same_key = commands.select().filter_by(request_key=caller.request_key(key))
        booking, earlier = await self._database.read(
            lambda each: (changes.find_booking(each, booking_id), each.execute(same_key).first())
        )
        if booking is None:
            raise not_found("booking", booking_id)
        if earlier:
            if earlier.booking != booking_id or door not in (None, earlier.door):
                raise key_reused()
            return await self._commands.release(caller, key, dict(earlier._mapping))
        asked = new_command(booking.gateway, "open", door or booking.doors[0], booking.sub, duration_s=None)
        asked |= {"customer": booking.customer, "booking": booking_id}
        if refused := refusal(booking, asked["door"], time.time()):
            await self._commands.note_unsent(asked, refused[0], caller)
            raise Problem(403, *refused)

        def if_it_stands(connection: sa.Connection) -> None:
            lock_names(connection, shared=True)
            if changes.find_booking(connection, booking_id) is None:
                raise not_found("booking", booking_id)

        return await self._commands.release(caller, key, asked, if_it_stands)

    async def announce(self) -> None:
        """Adds a webhook for each booking that was changed, or whose credentials have changed its state."""
        more = await self._database.read(lambda each: each.scalar(_CHANGED) or each.scalar(_MOVED))
        while more:
            more = await self._database.run(self._announce)

    def _announce(self, connection: sa.Connection) -> bool:
        """Returns whether it may have left some."""
        changes.lock_bookings(connection)
        moved = connection.execute(_MOVED).all()
        ids = {*connection.scalars(_CHANGED), *(row.booking for row in moved)}
        for row in moved:
            change_row(connection, credentials, row.id, {"announced": row.state})
        rows = connection.execute(bookings.select().where(bookings.c.id.in_(ids))).all()
        for row, booking in zip(rows, self._views(connection, None, rows), strict=True):
            if booking.state != row.state:
                change_row(connection, bookings, row.id, {"state": booking.state})
                data = booking.model_dump(exclude={"pin", "card", "link"})
                self._outbox.add_webhook(connection, f"booking.{booking.state}", data, time.time())
        return max(len(moved), len(ids)) >= _AT_ONCE

    def _one(self, connection: sa.Connection, caller: Caller, booking_id: str) -> Booking:
        if (row := changes.find_booking(connection, booking_id)) is None:
            raise not_found("booking", booking_id)
        return self._views(connection, caller, [row])[0]

    def _views(self, connection: sa.Connection, caller: Caller | None, rows: Sequence[Row]) -> list[Booking]:
        by_booking, views = defaultdict(list), []
        for credential in codes.of_bookings(connection, [row.id for row in rows]):
            by_booking[credential.booking].append(credential)
        for row in rows:
            state, reason = codes.state_of(row, its := by_booking[row.id])
            view = Booking(**{**row._mapping, "booking": row.id, "state": state, "reason": reason})
            if caller and caller.role.includes(Role.OPERATOR) and row.cancelled_at is None:
                view.pin, view.card = (codes.code_of(self._key, its, kind) for kind in ("pin", "card"))
                view.link = self.link_for(view)
            views.append(view)
        return views
