"""What kind of message a customer wrote. Decided by code, so that no model can widen it."""

import re
from enum import StrEnum

from gateway.assistant import phones
from gateway.assistant.consent import phrases
from gateway.assistant.text import fold

_MAX_SHORT_CHARS = 100
# Every other sign counts as a word: quotation marks, a colon or ❌ can change what a message means.
_MEANINGLESS = re.compile(
    r"[\s,.!;~。、—🙏🚪😊🙂\ufe0f-]|\[(?:抱拳|合十|微笑|玫瑰)\]"
)  # as WeChat spells them
_AROUND_NUMBER = re.compile(f'[:("“ ]*{phrases.NUMBER_MARK}[)"”]?')


class Kind(StrEnum):
    NUMBER = "number"
    REQUEST = "request"  # a short command to open
    YES = "yes"
    OPEN_IT = "open_it"
    BOOK_IT = "book_it"
    CANCEL_IT = "cancel_it"
    EXTEND_IT = "extend_it"
    ONLY_DOOR_NAME = "door_name"
    NO = "no"
    STATUS = "status"  # is it open?
    SMALL_TALK = "small_talk"
    UNSURE = "unsure"  # none of the above as a whole, but it speaks of the door or of coming in
    OTHER = "other"


_WHOLE_MESSAGES = {
    Kind.NUMBER: phrases.NUMBER,
    Kind.REQUEST: phrases.REQUEST,
    Kind.YES: phrases.YES,
    Kind.OPEN_IT: phrases.OPEN_IT,
    Kind.BOOK_IT: phrases.BOOK_IT,
    Kind.CANCEL_IT: phrases.CANCEL_IT,
    Kind.EXTEND_IT: phrases.EXTEND_IT,
    Kind.ONLY_DOOR_NAME: phrases.ONLY_DOOR_NAME,
    Kind.NO: phrases.NO,
    Kind.STATUS: phrases.STATUS,
    Kind.SMALL_TALK: phrases.SMALL_TALK,
}


def read_intent(message: str) -> Kind:
    text = fold(message)
    words = _MEANINGLESS.sub(
        "", _AROUND_NUMBER.sub(phrases.NUMBER_MARK, phones.remove(text, phrases.NUMBER_MARK))
    )
    words = re.sub('^["“「](yes|是)["”」]$', r"\1", re.sub(r"\?+", "?", words))  # copied from our question
    # A second number may be a date, a time or another person's. Two tildes in front strike text out.
    is_plain = len(words) <= _MAX_SHORT_CHARS and len(phones.find(text)) <= 1 and not text.startswith("~~")
    for kind, pattern in _WHOLE_MESSAGES.items():
        if is_plain and pattern.fullmatch(words):
            return kind
    return Kind.UNSURE if phrases.MAY_WANT_IN.search(phrases.HOURS.sub(",", text)) else Kind.OTHER
