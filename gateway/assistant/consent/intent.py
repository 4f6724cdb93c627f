"""What a customer's message asks of the door. Decided by code, so that no model can widen it."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum

from gateway.assistant import phones
from gateway.assistant.consent import phrases
from gateway.assistant.consent.cantonese import as_mandarin
from gateway.assistant.text import HAN, fold

MAX_CLAUSE_CHARS = 160
_BREAK = re.compile(rf"[^\w' ?-]|_| - |(?<=\?)|(?<=[{HAN}]) (?=[{HAN}])")
# A voice transcript puts a space wherever the speaker paused.
_SPOKEN_PAUSE = re.compile(f"(?<=[{HAN}]) (?=[{HAN}])")

_DOUBTS = (phrases.NEGATION, phrases.NO_LONGER_NEEDED, phrases.DEFERRED, phrases.REPORTED, phrases.CLOSING)


class Kind(StrEnum):
    REQUEST = "request"  # open it, now
    UNSURE = "unsure"  # might be a request: ask
    AGAIN = "again"  # "try again"
    YES = "yes"
    CANCEL = "cancel"
    STATUS = "status"  # is it open?
    DOOR = "door"  # about the door, and no request: how-to, lock it, later, someone else's words
    OTHER = "other"


@dataclass(frozen=True, kw_only=True)
class Intent:
    kind: Kind
    numbers: frozenset[str] = frozenset()
    doubtful: bool = False  # holds a negation, a condition, reported speech or news that the door is open
    question: bool = False
    accepts_offer: bool = False  # of a seat, if one was made
    names_door: bool = False  # a door's name stands in the request itself, not in a remark beside it
    only_names_door: bool = False  # it could answer "which door?"

    @property
    def gives_number(self) -> bool:
        """Answers "what is your number?" and adds nothing that could take the request back."""
        neutral = self.kind in (Kind.OTHER, Kind.YES, Kind.UNSURE)
        return bool(self.numbers) and neutral and not self.doubtful and not self.question


def read_intent(message: str) -> Intent:
    numbers = frozenset(phones.find(message))
    text = _plain(message)
    clauses = [clause.strip(" -") for clause in _BREAK.split(text) if clause.strip(" ?-")]
    rest = phrases.HARMLESS.sub(",", text)
    doubtful = any(pattern.search(rest) for pattern in _DOUBTS)
    question = bool(phrases.QUESTION.search(text))
    kind = _kind(text, clauses, rest, doubtful)
    joined = _SPOKEN_PAUSE.sub("", text)
    if kind is Kind.UNSURE and joined != text and (spoken := read_intent(joined)).kind is Kind.REQUEST:
        return replace(spoken, numbers=numbers)
    marked = [clause for clause in clauses if phrases.DOOR_MARK in clause]
    only_names_door = bool(marked) and not question and _only(phrases.ONLY_DOOR_NAME, clauses)
    return Intent(
        names_door=only_names_door or any(_is(phrases.REQUEST, clause) for clause in marked),
        only_names_door=only_names_door,
        kind=kind,
        numbers=numbers,
        doubtful=doubtful,
        question=question,
        accepts_offer=kind is Kind.YES or (not doubtful and not question and _only(phrases.BOOK_IT, clauses)),
    )


def _plain(message: str) -> str:
    """Folded, on one line, with a comma for each phone number."""
    # The 是 of 是13800000000 is no yes.
    text = re.sub("(?:(?<![不我])是)?\0|\n", ",", phones.remove(fold(message), "\0"))
    text = as_mandarin(text)
    text = re.sub(r"\s+", " ", re.sub("[👍👌]", ",ok,", text))
    text = re.sub(r'"\(?,"|, ?\?', ",", text).strip(", ")  # what stood around the number
    return re.sub('^["“「](yes|是)["”」]$', r"\1", text)  # copied from our question


def _kind(text: str, clauses: list[str], rest: str, doubtful: bool) -> Kind:
    asks = [_asks(clause, clauses, text) for clause in clauses]
    if not any(asks) and phrases.CANCELLING_TOPIC.search(text):
        rest = phrases.CANCELLING.sub(",", rest)
    if phrases.CANCEL.search(rest):
        return Kind.UNSURE if len(asks) > 1 and asks[-1] else Kind.CANCEL
    if any(ask and phrases.NARRATED.search(clause) for ask, clause in zip(asks, clauses, strict=True)):
        return Kind.STATUS if phrases.STATUS.search(text) else Kind.DOOR
    if any(asks):
        questioned = any(_questions_door(clause) for clause in clauses[asks.index(True) + 1 :])
        return Kind.UNSURE if doubtful or questioned or phrases.HOW_TO.search(rest) else Kind.REQUEST
    if not doubtful and _only(phrases.AGAIN, clauses):
        return Kind.AGAIN
    if not doubtful and not re.search("[?吗么]", text) and _only(phrases.YES, clauses):
        return Kind.YES
    if phrases.STATUS.search(text):
        return Kind.STATUS
    if not phrases.ABOUT_DOOR.search(phrases.HOURS.sub(",", text)):
        return (
            Kind.UNSURE if phrases.ARRIVAL.search(text) and not phrases.QUESTION.search(text) else Kind.OTHER
        )
    if doubtful or phrases.HOW_TO.search(rest) or phrases.OTHER_THING.search(text):
        return Kind.DOOR
    return Kind.UNSURE


def _asks(clause: str, clauses: list[str], text: str) -> bool:
    if clause.endswith(("?", "吗", "么")) and not phrases.POLITE_REQUEST.search(clause):
        return False
    if _is(phrases.REQUEST, clause):
        return True
    if not _is(phrases.BARE_REQUEST, clause) or phrases.OTHER_THING.search(text):
        return False
    return bool(phrases.DOOR_NAMED.search(text)) or _only(phrases.BARE_REQUEST, clauses)


def _questions_door(clause: str) -> bool:
    about = phrases.ABOUT_DOOR.search(clause) and phrases.QUESTION.search(clause)
    return bool(about) and not _is(phrases.REQUEST, clause)


def _only(pattern: re.Pattern[str], clauses: list[str]) -> bool:
    """Some clause matches, and the others are filler."""
    others = [clause for clause in clauses if not _is(pattern, clause)]
    return len(others) < len(clauses) and all(_is(phrases.FILLER, clause) for clause in others)


def _is(pattern: re.Pattern[str], clause: str) -> bool:
    return len(clause) <= MAX_CLAUSE_CHARS and bool(pattern.fullmatch(clause.rstrip("? ")))
