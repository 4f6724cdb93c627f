"""Buttons, and the texts that they send. A press needs no model, no phone number and no interpreting."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gateway.assistant.bookings import Door
from gateway.assistant.calls import Offer, ToolResult
from gateway.assistant.replies import Replies
from gateway.assistant.text import Language

# All other replies carry the button, since any message may be a request in words that we do not know.
NO_OPEN_BUTTON = {"number_missing", "no_booking", "too_early", "outside_hours", "booked"}
MAX_PRESS_CHARS = 250
# A sign is for a client that names no language: the conversation keeps the one it has.
_WORDS: dict[str, dict[Language | None, str]] = {
    "open": {"en": "Open the door", "zh": "开门", None: "🔓"},
    "help": {"en": "Call a person", "zh": "联系工作人员", None: "🙋"},
    "bookings": {"en": "My bookings", "zh": "我的预约", None: "📅"},
    "book": {"en": "Book a seat", "zh": "预约座位"},
    "cancel": {"en": "Cancel booking", "zh": "取消预约"},
    "extend": {"en": "Extend by 1 hour", "zh": "续时1小时"},
    "yes": {"en": "Yes", "zh": "确认"},
    "rule": {"en": "Rule", "zh": "规则"},
}
_MEANINGS = {words: (action, language) for action in _WORDS for language, words in _WORDS[action].items()}
_PRESS = re.compile(rf"\[({'|'.join(_MEANINGS)})(?:: (.+))?\]")


@dataclass(frozen=True)
class Button:
    label: str
    text: str


@dataclass(frozen=True)
class Press:
    """`about` is a door, a booking, an offer or a heading. Without it, the only door or booking is meant."""

    language: Language | None
    about: str | None = None
    action: str = "open"

    @property
    def text(self) -> str:
        words = _WORDS[self.action][self.language]
        return f"[{words}: {self.about}]" if self.about else f"[{words}]"


def read_press(text: str) -> Press | None:
    if len(text) > MAX_PRESS_CHARS or not (match := _PRESS.fullmatch(text.strip())):
        return None
    action, language = _MEANINGS[match[1]]
    return Press(language, match[2], action)


def button(language: Language, action: str, about: str | None = None, label: str | None = None) -> Button:
    return Button(label or _WORDS[action][language], Press(language, about, action).text)


def open_buttons(language: Language, doors: Sequence[Door]) -> list[Button]:
    """One for each door of a booking."""
    if len(doors) > 1:
        return [button(language, "open", door.id, door.name) for door in doors]
    return [button(language, "open")]


def offer_buttons(language: Language, offer: Offer) -> list[Button]:
    say = Replies(language)
    return [button(language, "yes", offer.name, say(f"yes_{offer.tool}")), Button(*[say("no_thanks")] * 2)]


def reply_buttons(
    result: ToolResult, asks_to_open: bool, language: Language, doors: Sequence[Door]
) -> list[Button]:
    """`result` is what the reply is made from, and `doors` are those of the customer's booking."""
    if "doors" in result.data:
        return [button(language, "open", door["id"], door["name"]) for door in result.data["doors"]]
    if (result.status == "confirmed" and not result.data.get("relocked")) or (
        result.reason in NO_OPEN_BUTTON and not asks_to_open
    ):
        return []
    if result.door and len(doors) != 1:
        opening = [button(language, "open", result.door.get("door"))]
    else:
        opening = open_buttons(language, doors)
    failed = (result.door and result.status != "confirmed") or result.reason == "not_connected"
    choices = [{"action": "help"}] if failed else result.data.get("choices", ())
    return opening + [button(language, **choice) for choice in choices]
