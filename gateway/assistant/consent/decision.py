"""What the customer has agreed to with this message. No I/O, and nothing here comes from a model.

A door opens only for the button, for an answer to our question whether to open, or for a short command.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from gateway.assistant import phones
from gateway.assistant.buttons import read_press
from gateway.assistant.config import AssistantSettings
from gateway.assistant.consent.booking_words import read_booking_time
from gateway.assistant.consent.door_names import KnownDoors, mark_door_names
from gateway.assistant.consent.intent import Kind, read_intent
from gateway.assistant.consent.phrases import OK_THANKS, QUESTION
from gateway.assistant.records.turns import Memory, PastTurn
from gateway.assistant.text import Language, fold, language_of

# After this long, someone who asked may have walked away.
REQUEST_LIFETIME_S = 5 * 60
_AND_THEN = re.compile(r"\b(?:and then|and|then)\b|并且?|然后|顺便|[,.;。]")
_MAX_OFFER_ANSWER_CHARS = 120


@dataclass(frozen=True, kw_only=True)
class Circumstances:
    """What a message is read against. A booking system that does not answer leaves these empty."""

    doors: KnownDoors = field(default_factory=KnownDoors)
    store_name: str | None = None
    store_now: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Consent:
    kind: Kind
    language: Language
    request: str | None  # the id of the turn whose request to open stands
    door: str | None = None  # the door that the request names
    pressed: bool = False  # the request is a press of the button
    offer: dict[str, Any] | None = None  # the booking that they said yes to
    changed_offer: dict[str, Any] | None = None  # they gave another time or length, and no yes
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
    if press := read_press(text):
        language = press.language or last.language
        return Consent(
            kind=Kind.REQUEST, language=language, request=command_id, door=press.door, pressed=True
        )
    recent = bool(history) and now - history[-1].at <= REQUEST_LIFETIME_S
    # Nobody answers a question that they have not read.
    asked = last if recent and not unseen else Memory(language=last.language)
    marked, named = mark_door_names(text, circumstances.doors)
    kind, offer, changed_offer = read_intent(marked), None, None
    if asked.offer:
        kind, offer, changed_offer = _answer_to_offer(marked, kind, asked.offer, circumstances.store_now)
    if (
        kind is Kind.YES
        and OK_THANKS.match(fold(text))
        and history
        and QUESTION.search(fold(history[-1].text))
    ):
        kind = Kind.UNSURE  # It may only thank for our reply to their own question.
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
    if settings.ask_phone and not numbers:
        numbers = frozenset().union(*(phones.find(turn.text) for turn in history))
    return Consent(
        kind=kind,
        language=language_of(text, last.language),
        request=request,
        door=door,
        offer=offer,
        changed_offer=changed_offer,
        typed=numbers,
        needs_number=settings.ask_phone and not numbers,
        door_pending=last.door_pending,
    )


def _answer_to_offer(
    text: str, kind: Kind, offered: dict[str, Any], store_now: datetime | None
) -> tuple[Kind, dict[str, Any] | None, dict[str, Any] | None]:
    """What the message asks of the door, the offer that it accepts, and the offer that it only changes."""
    if len(text) > _MAX_OFFER_ANSWER_CHARS or kind is Kind.NUMBER:
        return kind, None, None
    splits = [(text[: each.start()], text[each.end() :]) for each in _AND_THEN.finditer(text)]
    for answer, more in [(text, ""), *reversed(splits)]:
        time = read_booking_time(answer, store_now)
        accepts = not time.unclear and read_intent(time.rest) in (Kind.YES, Kind.BOOK_IT)
        if accepts and (not more or read_intent(more) is Kind.REQUEST):
            return Kind.REQUEST if more else Kind.BOOK_IT, offered | time.given, None
    time = read_booking_time(text, store_now)
    changes = kind is Kind.OTHER and time.given and not time.unclear and not QUESTION.search(text)
    return kind, None, offered | time.given if changes else None
