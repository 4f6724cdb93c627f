"""Finds codes in the characters that a scanner, a card reader or a keypad sends. No I/O.

Characters that come without a pause are a burst. A machine sends a whole code as one burst, so a burst that
is a code stands alone, whatever came before it. A person types one digit in each burst, so digits are kept
until Enter. They are forgotten, and never presented, if the person walks away.

Any part of a card's number looks like a card. So unless its length is set, a burst does not stand alone: the
number runs from one ending to the next. Where an ending is missing, only the usual length shows it whole.
"""

import contextlib
import math
import re
from collections.abc import Callable

from gateway.edge.hardware.readers.base import Code
from gateway.edge.hardware.readers.cards import MAX_DIGITS, CardFormat, is_hex, is_rdm6300
from gateway.protocol.names import MAX_TOKEN_BYTES

TYPING_S = 10.0  # long enough to look at a phone for the second half of a PIN
STALL_S = 1.0
_PIN_LENGTHS = range(6, 13)
# Line noise often looks like a number of one or two digits.
_CARD_LENGTHS = range(4, MAX_DIGITS + 1)
_USUAL_LENGTHS = {"decimal": 10, "hex": 8}  # four bytes, with leading zeros

_STX = b"\x02"
_ENDS = b"\r\n\t#\x03"  # the last is ETX
_CLEARS = _STX + b"*\x08\x1b\x7f"  # also Backspace, Escape and Delete
_SEPARATOR = re.compile(b"([" + _ENDS + _CLEARS + b"])")
# A JSON object in base64url starts with "ew" or "ey". Every signature that we accept has 86 characters.
_PASS = re.compile(rb"e[wy][\w-]+\.[\w-]+\.[\w-]{86}")
_START_OF_PASS = re.compile(rb"e(?:[wy][\w.-]*)?")
_START_OF_HEX = re.compile(rb"[0-9A-Fa-f :-]+")


class Decoder:
    """`ignore` gets the reason for each thing that is not a code, and after a semicolon the remedy."""

    def __init__(
        self,
        ignore: Callable[[str], None],
        *,
        digits: str | None,
        passes: bool,
        pause_s: float,
        card_length: int | None = None,
        card_format: CardFormat = CardFormat(),  # noqa: B008
    ) -> None:
        self._ignore, self._digits, self._passes, self._pause_s = ignore, digits, passes, pause_s
        self._format, self._length = card_format, card_length
        self._any_length = digits == "card" and not card_length and card_format.name in _USUAL_LENGTHS
        self._usual_length = _USUAL_LENGTHS.get(card_format.name)  # None once the reader has sent more
        self._earlier = b""  # earlier bursts that may be the start of a code
        self._burst = b""
        self._last_at = 0.0
        self._after_stx = False
        self._broken_at = -math.inf  # when characters were dropped whose ending has not come

    @property
    def deadline(self) -> float | None:
        """When to call `silence`, if nothing more comes."""
        if self._burst:
            return self._last_at + self._pause_s
        if self._earlier:
            typed = self._digits == "pin" and self._earlier.isdigit()
            return self._last_at + (TYPING_S if typed else STALL_S)
        return None

    def feed(self, data: bytes, now: float) -> list[Code]:
        self._last_at = now
        codes = []
        for part in filter(None, _SEPARATOR.split(data)):
            if not _SEPARATOR.match(part):
                self._burst = _bounded(self._burst + part)
            elif part in _ENDS:
                codes += self._finish(delimited=now - self._broken_at > TYPING_S)
                self._broken_at = -math.inf
            elif part == _STX:
                self._earlier, self._burst, self._after_stx, self._broken_at = b"", b"", True, -math.inf
            else:
                self.drop(b"", now)
        return codes

    def press(self, key: bytes, now: float) -> list[Code]:
        """One key that a person typed. However soon the next one comes, the two are no burst."""
        codes = self.feed(key, now)
        self._earlier, self._burst = _bounded(self._earlier + self._burst), b""
        return codes

    def silence(self, now: float) -> list[Code]:
        """Nothing has come since the last `feed`."""
        if (deadline := self.deadline) is None or now < deadline:
            return []
        burst, whole = self._burst, _bounded(self._earlier + self._burst)
        if not burst and self._digits == "pin" and whole.isdigit():
            self._ignore("digits without Enter or #; end a PIN with one of them")
            self.drop(b"", now)
            return []
        start = next(filter(self._may_start_a_code, (whole, burst)), None)
        if self._any_length and burst == self._earlier and len(burst) == self._usual_length:
            self._earlier = b""  # A card that is held there comes again before the wait is over.
        elif burst and start and not self._is_whole(burst, whole):
            self._earlier, self._burst = start, b""
            return []
        if not (codes := self._finish(delimited=False)):
            self._broken_at = now
        return codes

    def drop(self, data: bytes, now: float) -> None:
        """Forget what has come, and `data` too."""
        if (self._earlier + self._burst + data)[-1:] not in _ENDS:
            self._broken_at = now
        self._earlier, self._burst, self._after_stx = b"", b"", False

    def _is_whole(self, burst: bytes, whole: bytes) -> bool:
        """Whether a pause is enough to end it."""
        for text in (burst,) if self._digits == "pin" and whole.isdigit() else (burst, whole):
            with contextlib.suppress(ValueError):
                return self._code(text).kind != "card" or not self._any_length
        return False

    def _may_start_a_code(self, text: bytes) -> bool:
        number = text.isdigit() if self._format.name == "decimal" else _START_OF_HEX.fullmatch(text)
        return bool(number or _START_OF_PASS.fullmatch(text))

    def _finish(self, *, delimited: bool) -> list[Code]:
        """`delimited` says that both the start and the ending were seen."""
        burst, whole = self._burst, self._earlier + self._burst
        try:
            if burst != whole:
                with contextlib.suppress(ValueError):
                    if (code := self._code(burst)).kind != "card" or not self._any_length:
                        return [code]
            if not whole:
                return []
            code, length = self._code(whole), _length(whole)
            if code.kind == "card" and self._any_length and length != self._usual_length:
                if not delimited:
                    raise ValueError(
                        f"{length} digits that may be a part of a number; set the reader to end each number "
                        "with Enter, or set card_length to the number of digits that it always sends"
                    )
                if length > (self._usual_length or 0):
                    self._usual_length = None
            return [code]
        except ValueError as why:
            self._ignore(str(why))
            return []
        finally:
            self._earlier, self._burst, self._after_stx = b"", b"", False

    def _code(self, text: bytes) -> Code:
        """Raises ValueError."""
        if len(text) > MAX_TOKEN_BYTES:
            raise ValueError(f"a line of more than {MAX_TOKEN_BYTES} characters")
        text = text.strip(b" ")
        if _PASS.fullmatch(text):
            if not self._passes:
                raise ValueError("a pass, but this reader has passes = false; remove that line")
            return Code("pass", text.decode(), self._last_at)
        if not re.fullmatch(rb"[ -~]*", text):
            raise ValueError("bytes that are not text; check baud, or that a keyboard has the US layout")
        if _START_OF_PASS.fullmatch(text) or not (is_hex(text) or re.fullmatch(rb"\d+[, ]\d+", text)):
            raise ValueError("text that is not a whole pass or number; check that the reader adds no prefix")
        # Its digits would otherwise be read as some other number.
        if self._after_stx and is_rdm6300(text) and self._format.name != "rdm6300" and self._length != 12:
            raise ValueError('an RDM6300 frame; set digits = "card" and card_format = "rdm6300"')
        if self._digits == "card":
            return Code("card", str(self._card(text)), self._last_at)
        if not text.isdigit():
            raise ValueError('a hexadecimal or divided number; set digits = "card" and card_format = "hex"')
        if not self._digits:
            raise ValueError('digits; to read them, set digits = "pin" or "card"')
        if len(text) not in _PIN_LENGTHS:
            raise ValueError(f"a number of length {len(text)}; a PIN has 6 to 12 digits")
        return Code("pin", text.decode(), self._last_at)

    def _card(self, text: bytes) -> int:
        number, length = self._format.from_text(text), _length(text)
        if self._any_length and length not in _CARD_LENGTHS:
            raise ValueError(f"a number of length {length}; if cards are so short, set card_length")
        if self._length and self._format.name != "rdm6300" and length != self._length:
            raise ValueError(f"a number of length {length}; a card has {self._length} digits, by card_length")
        return number


def _length(number: bytes) -> int:
    return len(number.translate(None, b" :-"))


def _bounded(text: bytes) -> bytes:
    """One byte over the limit is kept, so that an endless line stays too long."""
    return text[: MAX_TOKEN_BYTES + 1]
