"""Booking, cancelling and extending.

Each shows its terms, waits for a yes to just those terms, and is reported as the bookings' owner answered.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import cast

from gateway.assistant.bookings import (
    BOOKINGS_TIMEOUT_S,
    Booking,
    Bookings,
    ChangeableBookings,
    Declined,
    Store,
    on_store_clock,
    only_store,
    store_time,
    utc_now,
)
from gateway.assistant.calls import (
    NAMES,
    BookSeat,
    Caller,
    CancelBooking,
    Change,
    ExtendBooking,
    Offer,
    Refused,
    ToolResult,
)
from gateway.assistant.records.audit import Audit
from gateway.assistant.replies import Replies
from gateway.assistant.text import storable
from gateway.assistant.tools.access import NEVER
from gateway.assistant.tools.rules import Rules

log = logging.getLogger(__name__)
BOOK_AHEAD, LONGEST_EXTENSION = timedelta(days=90), timedelta(hours=12)
_LATE_START = timedelta(minutes=15)
_MOST_CHOICES, _MAX_MESSAGE_CHARS = 8, 500


@dataclass(frozen=True, kw_only=True)
class Plan:
    question: str
    arguments: Change  # with nothing left to choose, except when "now" is
    fixed: Change  # with that too, for asking the owner again
    basis: str  # what the question took for granted
    carry_out: Callable[[str], Awaitable[ToolResult]]  # takes the key
    key: str | None = None  # of an earlier request for this, which the owner did not confirm


def not_confirmed(offer: Offer | None, say: Replies) -> ToolResult:
    """With an offer, another yes asks the owner again, under the same key."""
    message = f"{say('change_unknown')} {say('ask_again')}" if offer else say("change_unknown")
    data = {"offer": offer.model_dump() | {"sent": True}} if offer else {}
    return ToolResult(status="unknown", reason="not_confirmed", message=message, data=data)


class Changes:
    def __init__(self, bookings: Bookings, rules: Rules, audit: Audit, early: timedelta) -> None:
        self._audit = audit
        self._bookings, self._rules, self._early = cast(ChangeableBookings, bookings), rules, early

    async def run(self, caller: Caller, arguments: Change, say: Replies) -> ToolResult:
        """Raises Refused."""
        plan = await self._plan(caller, arguments, say)
        offer = _offer(plan, caller.command_id)
        shown = Offer.model_validate(caller.offer) if caller.offer else None
        if is_shown := shown is not None and shown.terms == offer.terms:
            offer = shown.model_copy(update={"key": plan.key or shown.key})
        if not (caller.agreed and is_shown):
            if caller.in_chat:
                raise Refused("offer", plan.question, offer=offer.model_dump())
            raise Refused("not_agreed", say("not_agreed"))
        fixed = offer.model_copy(update={"arguments": plan.fixed.model_dump(exclude_none=True)})
        await self._audit.note_change(caller, fixed, settled=False)
        try:
            async with asyncio.timeout(BOOKINGS_TIMEOUT_S):
                result = await plan.carry_out(offer.key)
        except Refused as refusal:
            result = refusal.result
        except Declined as declined:
            words = storable(str(declined)).strip()[:_MAX_MESSAGE_CHARS]
            result = Refused("declined", f"{say('declined')}\n{words}".strip()).result
        except Exception as error:
            log.warning("%s: %s is not confirmed: %r", caller.command_id, offer.tool, error)
            return not_confirmed(fixed if caller.in_chat else None, say)
        await self._audit.note_change(caller, fixed, settled=True)
        return result

    async def offer(self, caller: Caller, arguments: Change, say: Replies) -> tuple[str, Offer]:
        """The question, and what a yes to it accepts. Raises Refused."""
        plan = await self._plan(caller, arguments, say)
        return plan.question, _offer(plan, caller.command_id)

    async def _plan(self, caller: Caller, arguments: Change, say: Replies) -> Plan:
        async with asyncio.timeout(BOOKINGS_TIMEOUT_S):
            if await self._bookings.customer(caller.customer) is None:
                raise Refused("unknown_customer", say("unknown_customer"))
            upcoming = await self._bookings.bookings(caller.customer, utc_now())
            unsettled = await self._unsettled(caller, upcoming)
            if isinstance(arguments, BookSeat):
                store = await only_store(self._bookings, caller.store)
                return self._book(caller, arguments, store, upcoming, unsettled, say)
        if isinstance(arguments, CancelBooking):
            plan = self._cancel(caller, self._choose("cancel", arguments, upcoming, say), say)
        else:
            plan = self._extend(caller, arguments, upcoming, say)
        terms = _offer(plan, "").terms
        return replace(plan, key=next((each.key for each in unsettled if each.terms == terms), None))

    async def _unsettled(self, caller: Caller, upcoming: Sequence[Booking]) -> list[Offer]:
        """A booking that has turned up since is settled, or its key would bring it back once cancelled."""
        unsettled = []
        for offer in await self._audit.unsettled_changes(caller.customer):
            if any(_overlaps(offer, e.store, e.starts_at, e.ends_at) for e in upcoming if e.ends_at):
                await self._audit.note_change(caller, offer, settled=True)
            else:
                unsettled.append(offer)
        return unsettled

    def choices(self, upcoming: Sequence[Booking], say: Replies, *actions: str) -> list[dict[str, str]]:
        """Buttons for what can be done with these bookings."""
        return [
            {"action": action, "about": each.id}
            | ({"label": say(f"{action}_this", start=_start(each)[5:])} if len(upcoming) > 1 else {})
            for each in upcoming
            for action in actions
            if self._allows(action, each)
        ][:_MOST_CHOICES]

    def _allows(self, action: str, booking: Booking) -> bool:
        possible = action == "cancel" or booking.ends_at is not None
        return possible and booking.changeable and hasattr(self._bookings, action)

    def _book(
        self,
        caller: Caller,
        wanted: BookSeat,
        store: Store | None,
        upcoming: Sequence[Booking],
        unsettled: Sequence[Offer],
        say: Replies,
    ) -> Plan:
        if store is None:
            raise Refused("which_store", say("which_store"))
        now = utc_now()
        start = _time(wanted.starts_at, store, say) if wanted.starts_at else _minute(now)
        end = start + timedelta(hours=wanted.hours)
        if earlier := next((each for each in unsettled if _overlaps(each, store, start, end)), None):
            wanted, (start, end) = BookSeat.model_validate(earlier.arguments), _span(earlier, store)
        elif not now - _LATE_START <= start <= now + BOOK_AHEAD:
            raise Refused("bad_time", say("bad_time"))
        # An end is shown without its seconds, and a booking "from then" must not overlap by them.
        start = max([start, *(e.ends_at for e in upcoming if e.ends_at and _minute(e.ends_at) == start)])
        _refuse_overlap(upcoming, store, start, end, say)

        async def book(key: str) -> ToolResult:
            booking = await self._bookings.book(caller.customer, store.id, start, end, key)
            if booking is None:
                raise Refused("full", say("full"))
            return _done("booked", booking, say, current=booking.starts_at - self._early <= utc_now())

        when = on_store_clock(start, store) if wanted.starts_at else say("now")
        question = say("offer", store=store.name, hours=wanted.hours, start=when)
        return Plan(
            question=f"{say('unsettled')}\n{question}" if earlier else question,
            arguments=wanted,
            fixed=BookSeat(hours=wanted.hours, starts_at=wanted.starts_at or _minute(now).isoformat()),
            basis=store.id,
            carry_out=book,
            key=earlier.key if earlier else None,
        )

    def _cancel(self, caller: Caller, booking: Booking, say: Replies) -> Plan:
        async def cancel(key: str) -> ToolResult:
            cancelled = await self._bookings.cancel(caller.customer, booking.id, key)
            if not isinstance(cancelled, bool):
                raise TypeError("cancel must return True or False")
            if not cancelled:
                raise Declined
            return _done("booking_cancelled", booking, say)

        is_repeat = caller.in_chat and (caller.offer or {}).get("arguments") == {"booking": booking.id}
        rule = [] if is_repeat else [each.text for each in self._rules.search(say("cancelling"))]
        question = "\n".join([*rule, say("offer_cancel", booking=say.booking(booking))])
        exact = CancelBooking(booking=booking.id)
        return Plan(question=question, arguments=exact, fixed=exact, basis=_basis(booking), carry_out=cancel)

    def _extend(
        self, caller: Caller, wanted: ExtendBooking, upcoming: Sequence[Booking], say: Replies
    ) -> Plan:
        booking = self._choose("extend", wanted, upcoming, say)
        old_end, store = booking.ends_at or NEVER, booking.store
        end = (
            _time(wanted.ends_at, store, say)
            if wanted.ends_at
            else old_end + timedelta(hours=wanted.hours or 1)
        )
        if end <= old_end:
            raise Refused("long_enough", say("long_enough", booking=say.booking(booking)))
        if end - old_end > LONGEST_EXTENSION:
            raise Refused("bad_extension", say("bad_extension"))
        _refuse_overlap([each for each in upcoming if each.store == store], store, old_end, end, say)

        async def extend(key: str) -> ToolResult:
            longer = await self._bookings.extend(caller.customer, booking.id, end, key)
            if longer is None:
                raise Refused("seat_taken", say("seat_taken"))
            if (longer.ends_at or NEVER) <= old_end:
                raise ValueError("the booking in the answer ends no later than before")
            return _done("extended", longer, say)

        terms = {"length": say.length(end - old_end), "end": on_store_clock(end, store)}
        question = say("offer_extend", booking=say.booking(booking), **terms)
        exact = ExtendBooking(booking=booking.id, ends_at=end.isoformat())
        return Plan(question=question, arguments=exact, fixed=exact, basis=_basis(booking), carry_out=extend)

    def _choose(
        self, action: str, wanted: CancelBooking | ExtendBooking, upcoming: Sequence[Booking], say: Replies
    ) -> Booking:
        fitting = [
            each
            for each in upcoming
            if wanted.booking in (None, each.id) and _start(each).startswith(wanted.day or "")
        ]
        if isinstance(wanted, ExtendBooking) and not wanted.day:  # the one that they are using, or reach then
            begun = [
                each
                for each in fitting
                if each.starts_at < (_time(wanted.ends_at, each.store, say) if wanted.ends_at else utc_now())
            ]
            fitting = [max(begun, key=lambda each: each.ends_at or each.starts_at)] if begun else fitting
        if not upcoming:
            raise Refused("no_bookings", say("no_bookings"), choices=[{"action": "book"}])
        if fitting and not any(self._allows(action, each) for each in fitting):
            raise Refused("ask_staff", say("ask_staff"), choices=[{"action": "help"}])
        if len(fitting) != 1:
            listed = fitting or upcoming
            lines = "\n".join(map(say.booking, listed))
            message = say("which_booking" if fitting else "no_such_booking", lines=lines)
            unfinished = {"tool": NAMES[type(wanted)], "arguments": wanted.model_dump(exclude_none=True)}
            choices = self.choices(listed, say, action)
            raise Refused("which_booking", message, choices=choices, unfinished=unfinished)
        return fitting[0]


def _offer(plan: Plan, key: str) -> Offer:
    arguments = plan.arguments.model_dump(exclude_none=True)
    return Offer(tool=NAMES[type(plan.arguments)], arguments=arguments, basis=plan.basis, key=plan.key or key)


def _span(offer: Offer, store: Store) -> tuple[datetime, datetime]:
    start = store_time(offer.arguments["starts_at"], store)
    return start, start + timedelta(hours=offer.arguments["hours"])


def _overlaps(offer: Offer, store: Store, start: datetime, end: datetime) -> bool:
    """Whether it asked for a seat at this store, at some of this time."""
    if (offer.tool, offer.basis) != (NAMES[BookSeat], store.id):
        return False
    begins, ends = _span(offer, store)
    return begins < _minute(end) and start < ends


def _done(reason: str, booking: Booking, say: Replies, **data: object) -> ToolResult:
    message = say(reason, booking=say.booking(booking))
    return ToolResult(status="ok", reason=reason, message=message, data={"booking": booking.id, **data})


def _refuse_overlap(
    upcoming: Sequence[Booking], store: Store, start: datetime, end: datetime, say: Replies
) -> None:
    for each in upcoming:
        # A membership leaves room for a seat outside its hours, or at another store.
        in_the_way = each.hours_end_at is None and (each.ends_at is not None or each.store == store)
        if in_the_way and each.starts_at < end and start < (each.ends_at or NEVER):
            raise Refused("already_booked", say("already_booked", booking=say.booking(each)))


def _time(text: str, store: Store, say: Replies) -> datetime:
    try:
        return store_time(text, store)
    except ValueError:
        raise Refused("bad_time", say("bad_time")) from None


def _minute(moment: datetime) -> datetime:
    return moment.replace(second=0, microsecond=0)


def _start(booking: Booking) -> str:
    return on_store_clock(booking.starts_at, booking.store)


def _basis(booking: Booking) -> str:
    return f"{booking.store.id} {booking.seat} {booking.starts_at} {booking.ends_at}"
