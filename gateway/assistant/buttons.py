"""Buttons, and the texts that they send. A press needs no model, no phone number and no interpreting."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gateway.assistant.bookings import Door
from gateway.assistant.calls import ToolResult
from gateway.assistant.replies import Replies
from gateway.assistant.text import Language

# All other replies carry the button, since any message may be a request in words that we do not know.
NO_OPEN_BUTTON = {"number_missing", "no_booking", "too_early", "booked"}
# The last one is for a client that names no language: the conversation keeps the one it has.
_WORDS: dict[Language | None, str] = {"en": "Open the door", "zh": "开门", None: "🔓"}
_LANGUAGES = {words: language for language, words in _WORDS.items()}
_PRESS = re.compile(rf"\[({'|'.join(_LANGUAGES)})(?:: (.+))?\]")


@dataclass(frozen=True)
class Button:
    label: str
    text: str


@dataclass(frozen=True)
class Press:
    """A press of the button that opens a door. Without `door`, it means the booking's only door."""

    language: Language | None
    door: str | None = None

    @property
    def text(self) -> str:
        return f"[{_WORDS[self.language]}: {self.door}]" if self.door else f"[{_WORDS[self.language]}]"


def read_press(text: str) -> Press | None:
    match = _PRESS.fullmatch(text.strip())
    return Press(_LANGUAGES[match[1]], match[2]) if match else None


def open_button(language: Language, door: str | None = None, label: str | None = None) -> Button:
    return Button(label or _WORDS[language], Press(language, door).text)


def open_buttons(language: Language, doors: Sequence[Door]) -> list[Button]:
    """One for each door of a booking."""
    if len(doors) > 1:
        return [open_button(language, door.id, door.name) for door in doors]
    return [open_button(language)]


def reply_buttons(
    result: ToolResult, asks_to_open: bool, language: Language, doors: Sequence[Door]
) -> list[Button]:
    """`result` is what the reply is made from, and `doors` are those of the customer's booking."""
    if "offer" in result.data:
        return [Button(label, label) for label in map(Replies(language), ("book_it", "no_thanks"))]
    if "doors" in result.data:
        return [open_button(language, door["id"], door["name"]) for door in result.data["doors"]]
    if result.status == "confirmed" or (result.reason in NO_OPEN_BUTTON and not asks_to_open):
        return []
    if result.door and len(doors) != 1:
        return [open_button(language, result.door.get("door"))]
    return open_buttons(language, doors)
