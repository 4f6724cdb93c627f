"""Phone numbers as people type them."""

import re

from gateway.assistant.text import fold
from gateway.cloud.bookings.models import phone_digits

MIN_DIGITS, MAX_DIGITS = 7, 15
_GAP = r"[\s().\u2010-\u2015\u2212-]"
# These also part one number from the next, so they count as gaps only within the shape of a mobile number.
_WIDE_GAP = rf"(?:{_GAP}|[,/_·、])"
_MOBILE = rf"(?<![0-9])(?:(?:\+|00)?86{_GAP}{{0,3}})?1[3-9](?:{_WIDE_GAP}{{0,3}}[0-9]){{9}}(?![0-9])"
_OTHER = rf"[0-9](?:{_GAP}{{0,3}}[0-9]){{{MIN_DIGITS - 1},}}"
_DATE = r"(?P<date>(?<![0-9])20[0-9]{2}-[01]?[0-9]-[0-3]?[0-9](?![0-9]))"
_NUMBER = re.compile(rf"{_DATE}|\+?{_MOBILE}|\+?{_OTHER}")
# As a voice transcript writes them.
_DIGIT_WORDS = {
    word: str(digit)
    for words in (
        "zero one two three four five six seven eight nine",
        "零 一 二 三 四 五 六 七 八 九",
        "〇 幺",
        "oh",
    )
    for digit, word in enumerate(words.split())
}
_DIGIT_WORD = re.compile("|".join(_DIGIT_WORDS), re.IGNORECASE | re.ASCII)
_SPOKEN = re.compile(
    rf"(?:{_DIGIT_WORD.pattern})(?:[ ,，-]{{0,2}}(?:{_DIGIT_WORD.pattern})){{{MIN_DIGITS - 1},}}",
    _DIGIT_WORD.flags,
)


def normalise(text: str) -> str | None:
    """The digits of one number, without China's country code. None if the text is not a number."""
    digits = phone_digits(_in_digits(fold(text)))
    return digits if re.fullmatch(f"[0-9]{{{MIN_DIGITS},{MAX_DIGITS}}}", digits) else None


def find(text: str) -> set[str]:
    numbers = (normalise(match[0]) for match in _NUMBER.finditer(_in_digits(fold(text))) if not match["date"])
    return {number for number in numbers if number}


def remove(folded: str, replacement: str) -> str:
    """Replaces what `find` finds. Other digits stay."""
    return _NUMBER.sub(
        lambda match: replacement if not match["date"] and normalise(match[0]) else match[0],
        _in_digits(folded),
    )


def mask(text: str, min_digits: int = MIN_DIGITS) -> str:
    """For logs and the audit trail: 13800000000 becomes 138****0000. Dates stay readable."""

    def hide(match: re.Match[str]) -> str:
        if match["date"]:
            return match[0]
        digits = normalise(match[0]) or ""
        return f"{digits[:3]}****{digits[-4:]}" if len(digits) >= 11 else "****"

    # The text is not folded, so full-width forms are named. \d covers their digits.
    mobile = rf"(?<!\d)[1１][3-9３-９](?:(?:{_WIDE_GAP}|[，／]){{0,3}}\d){{9}}(?!\d)"
    other = rf"\d(?:(?:{_GAP}|[－．（）\u200b]){{0,3}}\d){{{min_digits - 1},}}"
    return re.sub(f"{_DATE}|{mobile}|{other}", hide, _in_digits(text))


def _in_digits(text: str) -> str:
    return _SPOKEN.sub(
        lambda run: "".join(_DIGIT_WORDS[word.lower()] for word in _DIGIT_WORD.findall(run[0])), text
    )
