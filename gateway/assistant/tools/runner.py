"""The tools, with the identity and booking checks. The chat and the MCP server both come through here."""

import asyncio
import logging
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from gateway.assistant import phones
from gateway.assistant.bookings import Booking, Bookings, Door, Store, on_store_clock, store_time, utc_now
from gateway.assistant.calls import (
    DEFAULT_HOURS,
    Arguments,
    BookSeat,
    Caller,
    GetDoorStatus,
    ListBookings,
    OpenDoor,
    SearchRules,
    ToolResult,
)
from gateway.assistant.config import Config
from gateway.assistant.consent.decision import Circumstances
from gateway.assistant.consent.door_names import KnownDoors
from gateway.assistant.records.audit import Audit
from gateway.assistant.replies import Replies
from gateway.assistant.tools.access import Access, current_access
from gateway.assistant.tools.doors import Doors
from gateway.assistant.tools.passes import Passes
from gateway.assistant.tools.rules import Rules
from gateway.client import Enrolment
from gateway.cloud.commands.sending import answer_of

log = logging.getLogger(__name__)
BOOKINGS_TIMEOUT_S = 10
CIRCUMSTANCES_TIMEOUT_S = 2
BOOK_AHEAD = timedelta(days=90)
_LATE_START = timedelta(minutes=15)


class Refused(Exception):
    def __init__(self, reason: str, message: str, **data: object) -> None:
        super().__init__(reason)
        self.result = ToolResult(status="refused", reason=reason, message=message, data=data)


def which_door(doors: Sequence[Door], say: Replies, key: str = "which_door") -> ToolResult:
    message = say(key, doors=say("comma").join(door.name for door in doors))
    data = {"doors": [{"id": door.id, "name": door.name} for door in doors]}
    return ToolResult(status="refused", reason="which_door", message=message, data=data)


class ToolRunner:
    def __init__(
        self,
        config: Config,
        bookings: Bookings,
        doors: Doors,
        passes: Passes,
        rules: Rules,
        audit: Audit,
        enrolments: Mapping[str, Enrolment],
    ) -> None:
        self._config = config
        self._bookings = bookings
        self._doors = doors
        self._passes = passes
        self._rules = rules
        self._audit = audit
        self._enrolments = enrolments
        self._early = timedelta(minutes=config.assistant.early_entry_minutes)

    def replies(self, caller: Caller) -> Replies:
        return Replies(caller.language, self._config.assistant.support)

    async def run(self, caller: Caller, arguments: Arguments) -> ToolResult:
        started, say = time.monotonic(), self.replies(caller)
        try:
            if isinstance(arguments, OpenDoor):
                result = await self._open_door(caller, arguments, say)
            else:
                async with asyncio.timeout(BOOKINGS_TIMEOUT_S):
                    result = await self._assist(caller, arguments, say)
        except Refused as refusal:
            result = refusal.result
        if result.door is None:
            detail = f"{result.status}: {result.reason}" if result.reason else result.status
            await self._audit.note(caller, "checks", detail, started)
        return result

    async def question(self, caller: Caller, arguments: OpenDoor | BookSeat) -> tuple[str, list[str]] | None:
        """What an outside host must ask, and the doors to choose from. None if the call would be refused."""
        say = self.replies(caller)
        try:
            async with asyncio.timeout(BOOKINGS_TIMEOUT_S):
                if isinstance(arguments, BookSeat):
                    return (await self._plan(caller, arguments, say))[0], []
                access = await self._checked_access(caller, arguments, say)
            if len(access.doors) > 1:
                doors = say("comma").join(f"{door.name} ({door.id})" for door in access.doors)
                return f"{access.store.name}: {say('which_door', doors=doors)}", [
                    door.id for door in access.doors
                ]
            await self._next_request(caller, access.store, access.doors[0], say)
        except Refused:
            return None
        return f"{access.store.name}: {say('ask_to_open')}", []

    async def circumstances(self, caller: Caller) -> Circumstances:
        try:
            async with asyncio.timeout(CIRCUMSTANCES_TIMEOUT_S):
                current = self._access(caller, await self._upcoming(caller))
                store = current[0].store if len(current) == 1 else await self._only_store(caller)
            if store is None:
                return Circumstances()
            booked = current[0].doors if len(current) == 1 else []
            enrolment = self._enrolments.get(store.gateway)
            others = set(enrolment.doors if enrolment else ()) - {door.id for door in booked}
            unbooked = [Door(id=door, aliases=("entrance",) if door == store.door else ()) for door in others]
            doors = KnownDoors(booked=booked, others=unbooked if booked else [])
            now = utc_now().astimezone(ZoneInfo(store.time_zone))
            return Circumstances(doors=doors, store_name=store.name, store_now=now)
        except Exception as error:  # a question about the rules needs no booking system
            log.warning("%s: the bookings could not be read: %r", caller.command_id, error)
            return Circumstances()

    def search(self, question: str, say: Replies) -> ToolResult:
        passages = self._rules.search(question)
        if not passages:
            return ToolResult(status="ok", reason="no_rule", message=say("no_rule"))
        source = say("source", source=passages[0].source)
        data = {"passages": [asdict(passage) for passage in passages]}
        return ToolResult(status="ok", message=f"{passages[0].text}\n{source}", data=data)

    async def _assist(self, caller: Caller, arguments: Arguments, say: Replies) -> ToolResult:
        match arguments:
            case SearchRules():
                return self.search(arguments.query, say)
            case BookSeat():
                return await self._book_seat(caller, arguments, say)
            case GetDoorStatus():
                return await self._door_status(await self._current_access(caller, say, offer=False), say)
            case ListBookings():
                lines = [_describe(booking, say) for booking in await self._upcoming(caller)]
                message = say("bookings", lines="\n".join(lines)) if lines else say("no_bookings")
                return ToolResult(status="ok", message=message, data={"bookings": lines})
        raise TypeError(f"{type(arguments).__name__} is not a tool")

    async def _door_status(self, access: Access, say: Replies) -> ToolResult:
        ids = [door.id for door in access.doors]
        states = await self._doors.states(access.store.gateway, ids)
        lines = []
        for door, state in zip(access.doors, states, strict=True):
            line = say("door_state", **{part: say(f"{part}_{value}") for part, value in state.items()})
            lines.append(f"{door.name}: {line}" if len(ids) > 1 else line)
        data = states[0] if len(ids) == 1 else {"states": dict(zip(ids, states, strict=True))}
        return ToolResult(status="ok", message="\n".join([*lines, say("how_to_enter")]), data=data)

    async def _open_door(self, caller: Caller, arguments: OpenDoor, say: Replies) -> ToolResult:
        started = time.monotonic()
        async with asyncio.timeout(BOOKINGS_TIMEOUT_S):
            access = await self._checked_access(caller, arguments, say)
        store, chosen = access.store, [door for door in access.doors if caller.door in (None, door.id)]
        if len(chosen) != 1:
            return which_door(access.doors, say, "which_door" if chosen else "not_your_door")
        (door,) = chosen
        request = caller.request if caller.in_chat else await self._next_request(caller, store, door, say)
        if not caller.agreed or request is None:
            raise Refused("not_agreed", say("not_agreed"))
        for command_id in caller.unseen:
            earlier = await self._doors.command(command_id)
            if earlier and (earlier.gateway, earlier.door) == (store.gateway, door.id):
                return ToolResult(status="repeated", reason="already_handled", message=say("already_handled"))
        self._audit.hold(caller, "checks", f"signed in, booked now at {store.id}, agreed", started)
        # An outside MCP host gets no pass: it would hand the token to a model.
        has_pass = caller.in_chat and self._passes.possible(store.gateway, door.id)
        result = await self._doors.open(caller, store.gateway, door.id, request, say, unless_away=has_pass)
        if result is None:
            raise self._repeated(say, self._config.mcp.repeat_window_s)
        if has_pass and result.reason in ("not_connected", "no_answer"):
            offer = await self._passes.issue(caller, access.booking_for(door.id), door.id, say)
            result.message += f"\n{offer}" if offer else ""
        if len(access.doors) > 1:
            result.message = f"{door.name}: {result.message}"
        return result

    async def _checked_access(self, caller: Caller, arguments: OpenDoor, say: Replies) -> Access:
        customer = await self._bookings.customer(caller.customer)
        if arguments.tel is not None:
            # Nothing is ever looked up by the number, so a refusal cannot tell anything about its owner.
            if customer is None or phones.normalise(customer.phone or "") != arguments.tel:
                raise Refused("number_not_yours", say("number_not_yours"))
        elif self._config.assistant.ask_phone and not caller.pressed:
            raise Refused("number_missing", say("number_missing"))
        elif customer is None:
            raise Refused("unknown_customer", say("unknown_customer"))
        return await self._current_access(caller, say, offer=caller.in_chat)

    async def _current_access(self, caller: Caller, say: Replies, *, offer: bool) -> Access:
        upcoming = await self._upcoming(caller)
        current = self._access(caller, upcoming)
        if len(current) > 1:
            raise Refused("which_store", say("which_store"))
        if not current:
            raise await self._no_booking(caller, upcoming, say, offer=offer)
        if current[0].store.gateway not in self._enrolments:
            raise Refused("gateway_not_enrolled", say("unavailable"))
        return current[0]

    def _access(self, caller: Caller, upcoming: Sequence[Booking]) -> list[Access]:
        here = [each for each in upcoming if caller.store in (None, each.store.id)]
        return current_access(here, utc_now(), self._early, self.replies(caller)("entrance"))

    async def _no_booking(
        self, caller: Caller, upcoming: Sequence[Booking], say: Replies, *, offer: bool
    ) -> Refused:
        now = utc_now()
        # A seat offered from now would overlap these.
        soon = [
            each
            for each in upcoming
            if caller.store in (None, each.store.id)
            and now < each.starts_at < now + timedelta(hours=DEFAULT_HOURS)
        ]
        if soon:
            first = min(soon, key=lambda each: each.starts_at)
            entry = first.starts_at - self._early
            minutes = math.ceil((entry - now).total_seconds() / 60)
            return Refused(
                "too_early", say("too_early", start=on_store_clock(entry, first.store), minutes=minutes)
            )
        if not offer:
            return Refused("no_booking", say("no_booking"))
        try:
            question = (await self._plan(caller, BookSeat(), say))[0]
        except Refused as refusal:
            if refusal.result.reason == "already_booked":  # at another store than the token's
                return Refused("no_booking", say("booked_elsewhere"))
            return Refused("no_booking", f"{say('no_booking')} {refusal.result.message}")
        return Refused("no_booking", f"{say('no_booking')} {question}", offer=BookSeat().model_dump())

    async def _next_request(self, caller: Caller, store: Store, door: Door, say: Replies) -> str:
        """The repeat window. Calls that race get the same name for their request, so only one is sent."""
        last = await self._doors.latest(caller.customer, store.gateway, door.id)
        if last is None:
            return f"first:{store.gateway}:{door.id}:{caller.customer}"
        if (wait_s := last.created_at + self._config.mcp.repeat_window_s - time.time()) > 0:
            raise self._repeated(
                say, wait_s, earlier_outcome=(answer_of(last) or {}).get("outcome", "unknown")
            )
        return f"after:{last.id}"

    def _repeated(self, say: Replies, wait_s: float, **data: object) -> Refused:
        refusal = Refused("repeat_window", say("repeated", seconds=math.ceil(wait_s)), **data)
        refusal.result.status = "repeated"
        return refusal

    async def _book_seat(self, caller: Caller, arguments: BookSeat, say: Replies) -> ToolResult:
        question, store, start, end = await self._plan(caller, arguments, say)
        if not caller.agreed and caller.in_chat:
            raise Refused("offer", question, offer=arguments.model_dump())
        if not caller.agreed:
            raise Refused("not_agreed", say("not_agreed"))
        booking = await self._bookings.book(caller.customer, store.id, start, end, caller.command_id)
        if booking is None:
            raise Refused("full", say("full"))
        message = say("booked", booking=_describe(booking, say))
        data = {"booking": booking.id, "current": booking.starts_at - self._early <= utc_now()}
        return ToolResult(status="ok", reason="booked", message=message, data=data)

    async def _plan(
        self, caller: Caller, arguments: BookSeat, say: Replies
    ) -> tuple[str, Store, datetime, datetime]:
        """The question to ask about a booking, and its store, start and end."""
        if await self._bookings.customer(caller.customer) is None:
            raise Refused("unknown_customer", say("unknown_customer"))
        store, now = await self._only_store(caller), utc_now()
        if store is None:
            raise Refused("which_store", say("which_store"))
        try:
            start = store_time(arguments.starts_at, store).astimezone(UTC) if arguments.starts_at else now
        except ValueError:
            raise Refused("bad_time", say("bad_time")) from None
        if not now - _LATE_START <= start <= now + BOOK_AHEAD:
            raise Refused("bad_time", say("bad_time"))
        end = start + timedelta(hours=arguments.hours)
        for booking in await self._upcoming(caller):
            if booking.starts_at < end and start < (booking.ends_at or start):
                raise Refused("already_booked", say("already_booked", booking=_describe(booking, say)))
        when = on_store_clock(start, store) if arguments.starts_at else say("now")
        return say("offer", store=store.name, hours=arguments.hours, start=when), store, start, end

    async def _only_store(self, caller: Caller) -> Store | None:
        stores = [store for store in await self._bookings.stores() if caller.store in (None, store.id)]
        return stores[0] if len(stores) == 1 else None

    async def _upcoming(self, caller: Caller) -> Sequence[Booking]:
        return await self._bookings.bookings(caller.customer, utc_now())


def _describe(booking: Booking, say: Replies) -> str:
    start, end = (
        moment and on_store_clock(moment, booking.store) for moment in (booking.starts_at, booking.ends_at)
    )
    return say("booking", store=booking.store.name, seat=booking.seat, start=start, end=end)
