"""What the customer has agreed to with this message. No I/O, and nothing here comes from a model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from gateway.assistant import phones
from gateway.assistant.buttons import read_press
from gateway.assistant.config import AssistantSettings
from gateway.assistant.consent.booking_words import read_booking_time
from gateway.assistant.consent.door_names import KnownDoors, mark_door_names
from gateway.assistant.consent.intent import Intent, Kind, read_intent
from gateway.assistant.store.turns import Memory, PastTurn
from gateway.assistant.text import Language, language_of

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
    intent: Intent
    language: Language
    request: str | None  # the id of the turn whose request to open stands
    door: str | None = None  # the door that the request names
    pressed: bool = False  # the request is a press of the button
    offer: dict[str, Any] | None = None  # the booking that they said yes to
    changed_offer: dict[str, Any] | None = None  # they gave another time or length, and no yes
    typed: frozenset[str] = frozenset()  # the numbers in this message or, if it has none, in earlier ones
    needs_number: bool = False
    about_door: bool = True
    door_pending: bool = True


def read_consent(
    command_id: str,
    text: str,
    history: Sequence[PastTurn],
    now: float,
    settings: AssistantSettings,
    circumstances: Circumstances,
) -> Consent:
    before = _memory(history, now, settings.language)
    if press := read_press(text):
        return Consent(
            intent=Intent(kind=Kind.REQUEST),
            language=press.language or before.language,
            request=command_id,
            door=press.door,
            pressed=True,
        )
    marked, named = mark_door_names(text, circumstances.doors)
    intent, offer, changed_offer = read_intent(marked), None, None
    if before.offer:
        intent, offer, changed_offer = _answer_to_offer(marked, intent, before.offer, circumstances.store_now)
    booked = {door.id for door in circumstances.doors.booked}
    # With one booked door nobody is asked "which?", and the request may be for the other door that is named.
    if intent.kind is Kind.REQUEST and intent.names_door and len(booked) == 1 and booked < named:
        intent = replace(intent, kind=Kind.UNSURE)
    asks_anew = intent.kind is Kind.REQUEST or (before.asked_which_door and intent.only_names_door)
    asks_again = (intent.kind in (Kind.YES, Kind.AGAIN) and before.asked_to_open and not intent.doubtful) or (
        intent.kind is Kind.AGAIN and before.may_retry
    )
    # "The locker" may fit several doors. If none of them is booked, any one leads to the same refusal.
    door = min(named) if intent.names_door and named and (len(named) == 1 or not named & booked) else None
    # A door that was named stays chosen only while the same request goes on.
    if not asks_anew and (asks_again or (before.request and (intent.gives_number or offer))):
        door = before.door
    typed = intent.numbers
    if settings.ask_phone and not typed:
        typed = frozenset().union(*(phones.find(turn.text) for turn in history))
    return Consent(
        intent=intent,
        language=language_of(text, before.language),
        request=command_id if asks_anew or asks_again else before.request if intent.gives_number else None,
        door=door,
        offer=offer,
        changed_offer=changed_offer,
        typed=typed,
        needs_number=settings.ask_phone and not typed,
        about_door=intent.kind is not Kind.OTHER or bool(intent.numbers) or intent.accepts_offer,
        door_pending=before.door_pending,
    )


def reason_not_to_open(consent: Consent) -> str | None:
    """The fixed message to give instead of opening, or None if the customer has done their part."""
    if consent.request:
        return "number_missing" if consent.needs_number else None
    kind = consent.intent.kind
    if kind is Kind.CANCEL:
        return "cancelled"
    if kind in (Kind.UNSURE, Kind.AGAIN) or (consent.intent.numbers and kind in (Kind.OTHER, Kind.YES)):
        return "ask_to_open"
    return "no_request"


def _memory(history: Sequence[PastTurn], now: float, language: Language) -> Memory:
    if not history:
        return Memory(language=language)
    # A turn that its worker never finished leaves no request, and may have left the door in doubt.
    before = history[-1].memory or Memory(language=language, door_pending=True)
    if now - history[-1].at > REQUEST_LIFETIME_S:
        return Memory(language=before.language, door_pending=before.door_pending)
    return before


def _answer_to_offer(
    text: str, intent: Intent, offered: dict[str, Any], store_now: datetime | None
) -> tuple[Intent, dict[str, Any] | None, dict[str, Any] | None]:
    """What the message asks of the door, the offer that it accepts, and the offer that it only changes."""
    if intent.accepts_offer:
        return intent, offered, None
    if len(text) > _MAX_OFFER_ANSWER_CHARS:
        return intent, None, None
    splits = [(text[: each.start()], text[each.end() :]) for each in _AND_THEN.finditer(text)]
    for answer, more in [(text, ""), *reversed(splits)]:
        time = read_booking_time(answer, store_now)
        if not time.unclear and read_intent(time.rest).accepts_offer:
            then = read_intent(more)
            if not more or (then.kind is Kind.REQUEST and then.numbers == intent.numbers):
                return then if more else intent, offered | time.given, None
    time = read_booking_time(text, store_now)
    changes = intent.kind is Kind.OTHER and not intent.question and time.given and not time.unclear
    return intent, None, offered | time.given if changes else None
