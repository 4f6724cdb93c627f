"""The tools, with the identity and booking checks. The chat and the MCP server both come through here."""

import asyncio
import logging
import math
import time
from collections.abc import Mapping, Sequence
from datetime import timedelta
from zoneinfo import ZoneInfo

from gateway.assistant import phones
from gateway.assistant.bookings import (
    BOOKINGS_TIMEOUT_S,
    Booking,
    Bookings,
    Door,
    Store,
    on_store_clock,
    only_store,
    utc_now,
)
from gateway.assistant.calls import (
    DEFAULT_HOURS,
    Arguments,
    BookSeat,
    Caller,
    Change,
    GetDoorStatus,
    ListBookings,
    OpenDoor,
    Refused,
    SearchRules,
    ToolResult,
)
from gateway.assistant.config import Config
from gateway.assistant.consent.decision import Circumstances
from gateway.assistant.consent.door_names import KnownDoors
from gateway.assistant.records.audit import Audit
from gateway.assistant.replies import Replies
from gateway.assistant.tools.access import Access, current_access, outside_hours
from gateway.assistant.tools.changes import Changes
from gateway.assistant.tools.doors import Doors
from gateway.assistant.tools.passes import Passes
from gateway.assistant.tools.rules import Rules
from gateway.client import Enrolment
from gateway.cloud.commands.sending import answer_of

log = logging.getLogger(__name__)
CIRCUMSTANCES_TIMEOUT_S = 2
_MOST_HEADINGS = 8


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
        self.changes = Changes(bookings, rules, audit, self._early)

    def replies(self, caller: Caller) -> Replies:
        return Replies(caller.language, self._config.assistant.support)

    async def run(self, caller: Caller, arguments: Arguments) -> ToolResult:
        started, say = time.monotonic(), self.replies(caller)
        try:
            if isinstance(arguments, OpenDoor):
                result = await self._open_door(caller, arguments, say)
            elif isinstance(arguments, Change):
                result = await self.changes.run(caller, arguments, say)
            else:
                async with asyncio.timeout(BOOKINGS_TIMEOUT_S):
                    result = await self._assist(caller, arguments, say)
        except Refused as refusal:
            result = refusal.result
        if result.door is None:
            detail = f"{result.status}: {result.reason}" if result.reason else result.status
            await self._audit.note(caller, "checks", detail, started)
        return result

    async def question(self, caller: Caller, arguments: OpenDoor) -> tuple[str, list[str]] | None:
        """What an outside host must ask, and the doors to choose from. None if the call would be refused."""
        say = self.replies(caller)
        try:
            async with asyncio.timeout(BOOKINGS_TIMEOUT_S):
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
                current = self._access(caller, upcoming := await self._upcoming(caller))
                if len(current) == 1:
                    store: Store | None = current[0].store
                else:
                    store = await only_store(self._bookings, caller.store)
                customer = await self._bookings.customer(caller.customer)
            here = [each.store for each in upcoming if caller.store in (None, each.store.id)]
            if (store := store or next(iter(here), None)) is None:
                return Circumstances()
            booked = current[0].doors if len(current) == 1 else []
            enrolment = self._enrolments.get(store.gateway)
            others = set(enrolment.doors if enrolment else ()) - {door.id for door in booked}
            unbooked = [Door(id=door, aliases=("entrance",) if door == store.door else ()) for door in others]
            doors = KnownDoors(booked=booked, others=unbooked if booked else [])
            now = utc_now().astimezone(ZoneInfo(store.time_zone))
            has_phone = customer is None or bool(customer.phone)
            return Circumstances(doors=doors, store=store, store_now=now, has_phone=has_phone)
        except Exception as error:  # a question about the rules needs no booking system
            log.warning("%s: the bookings could not be read: %r", caller.command_id, error)
            return Circumstances()

    def headings(self, caller: Caller, question: str = "") -> list[str]:
        return self._rules.headings(caller.language, question)

    def search(self, caller: Caller, question: str) -> ToolResult:
        for rule in self._rules.search(question):
            passages = [{"heading": rule.heading, "text": rule.text}]
            return ToolResult(
                status="ok", message=f"{rule.heading}\n{rule.text}".strip(), data={"passages": passages}
            )
        headings = self.headings(caller, question)[:_MOST_HEADINGS]
        choices = [{"action": "rule", "about": each, "label": each} for each in headings]
        message = self.replies(caller)("no_rule" if choices else "no_rules")
        return ToolResult(status="ok", reason="no_rule", message=message, data={"choices": choices})

    async def _assist(self, caller: Caller, arguments: Arguments, say: Replies) -> ToolResult:
        match arguments:
            case SearchRules():
                return self.search(caller, arguments.query)
            case GetDoorStatus():
                return await self._door_status(await self._current_access(caller, say, offer=False), say)
            case ListBookings():
                upcoming = await self._upcoming(caller)
                lines = [say.booking(each) + say.time_left(each) for each in upcoming]
                message = say("bookings", lines="\n".join(lines)) if lines else say("no_bookings")
                choices = (
                    self.changes.choices(upcoming, say, "extend", "cancel") if lines else [{"action": "book"}]
                )
                data = {"bookings": lines, "ids": [each.id for each in upcoming], "choices": choices}
                return ToolResult(status="ok", message=message, data=data)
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
        booking = access.booking_for(door.id)
        result = await self._doors.open(
            caller, store.gateway, door.id, request, say, booking=booking.id, unless_away=has_pass
        )
        if result is None:
            raise self._repeated(say, self._config.mcp.repeat_window_s)
        if has_pass and result.reason in ("not_connected", "no_answer"):
            offer = await self._passes.issue(caller, booking, door.id, say)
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
        elif self._config.assistant.ask_phone and not caller.pressed and (not customer or customer.phone):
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
            start = on_store_clock(entry + timedelta(seconds=59.999), first.store)  # never a moment too soon
            return Refused("too_early", say("too_early", start=start, minutes=minutes))
        if any(caller.store in (None, each.store.id) and outside_hours(each, now) for each in upcoming):
            return Refused("outside_hours", say("outside_hours"))
        if not offer:
            return Refused("no_booking", say("no_booking"))
        try:
            question, seat = await self.changes.offer(caller, BookSeat(), say)
        except Refused as refusal:
            if refusal.result.reason == "already_booked":  # at another store than the token's
                return Refused("no_booking", say("booked_elsewhere"))
            return Refused("no_booking", f"{say('no_booking')} {refusal.result.message}")
        return Refused("no_booking", f"{say('no_booking')} {question}", offer=seat.model_dump())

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

    async def _upcoming(self, caller: Caller) -> Sequence[Booking]:
        return await self._bookings.bookings(caller.customer, utc_now())
