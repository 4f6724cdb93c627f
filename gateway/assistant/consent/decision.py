"""What the customer has agreed to with this message. No I/O, and nothing here comes from a model.

A door opens only for the button, for an answer to our question whether to open, or for a short command.
A booking changes only for a yes to the offer that the last reply ended with.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from gateway.assistant import phones
from gateway.assistant.bookings import Store
from gateway.assistant.buttons import Press, read_press
from gateway.assistant.calls import Call, Offer
from gateway.assistant.config import AssistantSettings
from gateway.assistant.consent.booking_words import read_booking_time, read_day, read_extension, read_request
from gateway.assistant.consent.door_names import KnownDoors, mark_door_names
from gateway.assistant.consent.help_words import read_help
from gateway.assistant.consent.intent import Kind, read_intent
from gateway.assistant.consent.phrases import OK_THANKS, QUESTION
from gateway.assistant.records.turns import Memory, PastTurn
from gateway.assistant.text import Language, fold, language_of

# After this long, someone who asked may have walked away.
REQUEST_LIFETIME_S = 5 * 60
_AND_THEN = re.compile(r"\b(?:and then|and|then)\b|并且?|然后|顺便|[,.;。]")
_ONLY_CANCEL = re.compile(r"\W*(?:cancel|取消)\W*")
_MAX_OFFER_ANSWER_CHARS = 120
# Nobody reads an offer this fast. The second half of a double tap lands on whichever button is there by then.
DOUBLE_TAP_S = 1
_VERBS = {"bookSeat": Kind.BOOK_IT, "cancelBooking": Kind.CANCEL_IT, "extendBooking": Kind.EXTEND_IT}
_PRESSED_TOOLS = {"book": "bookSeat", "cancel": "cancelBooking", "extend": "extendBooking"}


@dataclass(frozen=True, kw_only=True)
class Circumstances:
    """What a message is read against. A booking system that does not answer leaves these empty."""

    doors: KnownDoors = field(default_factory=KnownDoors)
    store: Store | None = None
    store_now: datetime | None = None
    has_phone: bool = True


@dataclass(frozen=True, kw_only=True)
class Consent:
    kind: Kind
    language: Language
    request: str | None  # the id of the turn whose request to open stands
    door: str | None = None  # the door that the request names
    pressed: bool = False  # the message is a press of a button
    help: str | None = None  # why a person is called
    offer: Offer | None = None  # the last one that they were shown, and have not answered
    accepted: bool = False  # they said yes to it
    call: Call | None = None  # what a button asks for, or an offer to show again, perhaps changed
    typed: frozenset[str] = frozenset()  # the numbers in this message or, if it has none, in earlier ones
    needs_number: bool = False
    door_pending: bool = True


def read_consent(
    command_id: str,
    text: str,
    history: Sequence[PastTurn],
    now: float,
    settings: AssistantSettings,
    circumstances: Circumstances,
    unseen: Sequence[str] = (),
) -> Consent:
    """`unseen` are the turns whose replies the customer had not read when they wrote."""
    # A turn that its worker never finished leaves no request, and may have left the door in doubt.
    last = (history[-1].memory if history else None) or Memory(
        language=settings.language, door_pending=bool(history)
    )
    recent = bool(history) and now - history[-1].at <= REQUEST_LIFETIME_S
    # Nobody answers a question that they have not read.
    asked = last if recent and not unseen else Memory(language=last.language)
    if press := read_press(text):
        twice = bool(history and read_press(history[-1].text)) and now - last.answered_at < DOUBLE_TAP_S
        return _pressed(command_id, press, last, may_accept=asked.asked_offer and not twice)
    marked, named = mark_door_names(text, circumstances.doors)
    kind, accepted, call = read_intent(marked), False, None
    if (
        kind is Kind.YES
        and OK_THANKS.match(fold(text))
        and history
        and QUESTION.search(fold(history[-1].text))
    ):
        # It may only thank for our reply to their own question.
        kind = Kind.SMALL_TALK if last.asked_offer else Kind.UNSURE
    elif last.offered:
        kind, accepted, call = _answer_to_offer(
            marked, kind, last, asked.asked_offer, circumstances.store_now
        )
    if asked.unfinished and kind is Kind.OTHER and (day := read_day(marked, circumstances.store_now)):
        others = {name: value for name, value in asked.unfinished.arguments.items() if name != "booking"}
        call = Call(tool=asked.unfinished.tool, arguments=others | day) if len(text) < 20 else None
    if kind is Kind.NO and _ONLY_CANCEL.fullmatch(marked) and not _asks(asked) and not unseen:
        kind = Kind.OTHER  # there is no question to call off, so it means a booking
    numbers = frozenset(phones.find(text))
    request, door = None, None
    if kind is Kind.REQUEST or (kind is Kind.ONLY_DOOR_NAME and asked.asked_which_door):
        request = command_id
    elif recent and last.request and numbers and kind in (Kind.NUMBER, Kind.YES):
        request, door = last.request, last.door  # their command lacked only the number
    elif (asked.asked_to_open and kind in (Kind.YES, Kind.NUMBER, Kind.OPEN_IT)) or (
        asked.may_retry and kind is Kind.OPEN_IT
    ):
        request, door = command_id, asked.door
    elif kind is Kind.YES and (last.asked_to_open or last.request):
        kind = Kind.UNSURE  # too late, too early or without the number, so we ask again
    if request and named:
        # "The locker" may fit several doors. If none of them is booked, any one leads to the same refusal.
        booked = {each.id for each in circumstances.doors.booked}
        door = min(named) if len(named) == 1 or not named & booked else None
    ask_phone = settings.ask_phone and circumstances.has_phone
    has_tried = any(turn.memory and turn.memory.tried for turn in history)
    if ask_phone and not numbers:
        numbers = frozenset().union(*(phones.find(turn.text) for turn in history))
    return Consent(
        kind=kind,
        language=language_of(text, last.language),
        request=request,
        door=door,
        help=None if request or accepted else read_help(text, has_tried=has_tried),
        offer=last.offered,
        accepted=accepted,
        call=call,
        typed=numbers,
        needs_number=ask_phone and not numbers,
        door_pending=last.door_pending,
    )


def _asks(memory: Memory) -> bool:
    return bool(memory.asked_to_open or memory.asked_which_door or memory.asked_offer or memory.request)


def _pressed(command_id: str, press: Press, last: Memory, *, may_accept: bool) -> Consent:
    language, offer = press.language or last.language, last.offered
    consent = Consent(
        kind=Kind.OTHER,
        language=language,
        request=None,
        pressed=True,
        offer=offer,
        door_pending=last.door_pending,
    )
    match press.action:
        case "open":
            return replace(consent, kind=Kind.REQUEST, request=command_id, door=press.about)
        case "help":
            return replace(consent, help="person")
        case "yes" if offer and press.about == offer.name:
            return replace(consent, kind=Kind.YES, accepted=may_accept, call=offer)
        case "yes":
            return replace(consent, kind=Kind.YES)
        case "bookings":
            return replace(consent, call=Call(tool="listBookings"))
        case "rule":
            return replace(consent, call=Call(tool="searchRules", arguments={"query": press.about or "?"}))
    arguments = {"booking": press.about} if press.about and press.action != "book" else {}
    return replace(consent, call=Call(tool=_PRESSED_TOOLS[press.action], arguments=arguments))


def _answer_to_offer(
    text: str, kind: Kind, last: Memory, is_asked: bool, store_now: datetime | None
) -> tuple[Kind, bool, Call | None]:
    """What the message asks of the door, whether it accepts the offer, and otherwise what to offer now."""
    offer = last.offered
    if offer is None or len(text) > _MAX_OFFER_ANSWER_CHARS or kind is Kind.NUMBER:
        return kind, False, None
    verb = _VERBS[offer.tool]
    if not last.asked_offer:  # a plain yes belongs to whatever was asked since
        return kind, False, offer if kind is verb else None
    if verb is Kind.CANCEL_IT and _ONLY_CANCEL.fullmatch(text):
        return Kind.OTHER, False, offer
    if verb is not Kind.CANCEL_IT and kind is Kind.CANCEL_IT:
        return Kind.NO, False, None
    splits = [(text[: each.start()], text[each.end() :]) for each in _AND_THEN.finditer(text)]
    # Only a seat from now goes with a command to open. After other offers, "OK, open the door" is no yes.
    leads_in = verb is Kind.BOOK_IT and "starts_at" not in offer.arguments
    for answer, more in [(text, ""), *reversed(splits if leads_in else [])]:
        # A yes may repeat the terms, but with other terms it gets a new offer.
        time = read_booking_time(answer, store_now)
        same = not time.unclear and time.given.items() <= offer.arguments.items()
        if (
            same
            and read_intent(time.rest) in (Kind.YES, verb)
            and (not more or read_intent(more) is Kind.REQUEST)
        ):
            return Kind.REQUEST if more and is_asked else verb, is_asked, offer
    if (
        kind is not Kind.OTHER
        or QUESTION.search(text)
        or ((other := read_request(text, store_now)) and other[0].tool != offer.tool)
    ):
        return kind, False, None
    time, arguments = read_booking_time(text, store_now), None
    if verb is Kind.BOOK_IT and time.given and not time.unclear:
        arguments = offer.arguments | time.given
    elif verb is Kind.EXTEND_IT and (longer := read_extension(text, store_now)) and "day" not in longer:
        arguments = {"booking": offer.arguments["booking"]} | longer
    return kind, False, Call(tool=offer.tool, arguments=arguments) if arguments else None
