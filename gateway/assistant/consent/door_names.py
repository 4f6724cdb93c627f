"""Finding which door a message names. No I/O."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gateway.assistant.bookings import Door
from gateway.assistant.consent.phrases import DOOR_MARK
from gateway.assistant.text import HAN, fold

# For each common kind of door: what customers call it, and the words that show it in a door's id or names.
_KINDS = (
    (
        r"(?:front|main|entrance|street) (?:door|entrance|gate)|entrance|[大前正]门|入口",
        "entrance|front|main|[大前正]门|入口",
    ),
    (r"side (?:door|entrance|gate)|[侧边旁]门", "side|[侧边旁]门"),
    (r"(?:back|rear) (?:door|entrance|gate)|(?<![然之以])后门", "back|rear|后门"),
    (
        r"locker(?: (?:number |no\.? ?|#)?([0-9]{1,4}))?(?: door)?"
        r"|(?:([0-9]{1,4}) ?号?)?(?:储物|存包|寄存)?柜子?的?门?",
        "locker|柜",
    ),
)
# These occur in sentences that name no door, such as "I'm back".
_COMMON_WORDS = {"front", "main", "back", "rear", "side", "door", "gate", "room", "store", "lock", "门"}


@dataclass(frozen=True, kw_only=True)
class KnownDoors:
    booked: Sequence[Door] = ()
    others: Sequence[Door] = ()  # of the same gateway. Known, so that asking for one opens no other


def mark_door_names(message: str, doors: KnownDoors) -> tuple[str, set[str]]:
    """The folded message with DOOR_MARK in place of each name, and the ids of the doors that it names."""
    text, named = fold(message), set[str]()
    names = [(name, door.id) for door in doors.booked for name in _names(door)]
    whole = re.sub(r"^the |[\s.!。]+$", "", text.strip())
    if exact := {door for name, door in names if name == whole}:
        return DOOR_MARK, exact
    # The longest first, so that "Locker 12" is not taken for a door named "Locker".
    for name in sorted({name for name, _ in names}, key=lambda name: (-len(name), name)):
        text, count = re.subn(_name_pattern(name), DOOR_MARK, text)
        named |= {door for each, door in names if count and each == name}
    for spoken, in_names in _KINDS:
        for match in reversed(list(re.finditer(_whole_words(spoken), text))):
            number = next(filter(None, match.groups()), None)
            found = _of_kind(doors.booked, in_names, number) or _of_kind(doors.others, in_names, number)
            if found:
                text, named = text[: match.start()] + DOOR_MARK + text[match.end() :], named | found
    return text, named


def _names(door: Door) -> set[str]:
    names = {door.id, re.sub("[-_.:]", " ", door.id), door.name, *door.aliases}
    return {fold(name).strip() for name in names} - {""}


def _name_pattern(name: str) -> str:
    escaped = re.escape(name).replace(r"\ ", " ?")
    if name in _COMMON_WORDS or len(name) < (2 if re.search(f"[{HAN}]", name) else 3):
        return _whole_words(f"(?!a door){escaped}(?: door| ?号?门)|door {escaped}")
    return _whole_words(f"{escaped}(?: door|的?门)?")


def _whole_words(pattern: str) -> str:
    return f"(?<![a-z0-9])(?:{pattern})(?![a-z]|[ #-]?[0-9]{{1,4}}(?![0-9 -]{{5}})|[0-9])"


def _of_kind(doors: Iterable[Door], in_names: str, number: str | None) -> set[str]:
    found = set()
    for door in doors:
        names = " ".join(_names(door))
        numbered = number is None or int(number) in map(int, re.findall("[0-9]+", names))
        if numbered and re.search(f"(?<![a-z])(?:{in_names})(?![a-z])", names):
            found.add(door.id)
    return found
