"""A card's number, from the characters or the bits that a reader sends. No I/O.

Each ValueError gives a cause and, after a semicolon, the remedy. None quotes what was sent.
"""

import re
from dataclasses import dataclass
from functools import reduce
from operator import xor

MAX_DIGITS = 40
_HEX = re.compile(rb"[0-9A-Fa-f]+|[0-9A-Fa-f]{2}(?:[ :-][0-9A-Fa-f]{2})+")
_UID_BYTES = (4, 5, 7, 8, 10, 17)  # the sizes that cards' numbers have; the last holds any 40 digits
_WIEGAND_BITS = (26, 34, 37)
_FEWEST_BITS = 24
_TOO_LONG = f"a card of over {MAX_DIGITS} digits; set the reader to send a shorter number"


def is_hex(text: bytes) -> bool:
    return bool(_HEX.fullmatch(text))


def is_rdm6300(text: bytes) -> bool:
    """Five bytes and their XOR, in hexadecimal."""
    return bool(re.fullmatch(rb"[0-9A-Fa-f]{12}", text)) and not reduce(xor, bytes.fromhex(text.decode()))


@dataclass(frozen=True, slots=True)
class CardFormat:
    name: str = "decimal"
    reverse_bytes: bool = False

    def from_text(self, text: bytes) -> int:
        if self.name == "rdm6300":
            if not is_rdm6300(text):
                raise ValueError("an RDM6300 frame that is cut or damaged; check the wires and card_format")
            return self._number(int(text[2:10], 16), 4)  # The first byte is not printed on the card.
        if self.name == "hex" and is_hex(text):
            digits = text.translate(None, b" :-")
            return self._number(int(digits, 16), (len(digits) + 1) // 2)
        if not text.isdigit():
            if is_hex(text):
                raise ValueError('a hexadecimal number; set card_format = "hex"')
            raise ValueError("a card that is not one number; set the reader to send only the card's number")
        if len(text) > MAX_DIGITS:
            raise ValueError(_TOO_LONG)
        number = int(text)
        return self._number(number, next(size for size in _UID_BYTES if number < 1 << 8 * size))

    def from_bits(self, data: bytes, bits: int, raw: bool) -> int:
        """Without the parity bits of the common Wiegand formats, unless `raw`."""
        if not _FEWEST_BITS <= bits <= 8 * len(data):
            raise ValueError(f"a card of {bits} bits; set the reader to send at least {_FEWEST_BITS}")
        number = int.from_bytes(data) >> (8 * len(data) - bits)
        if bits in _WIEGAND_BITS and not raw:
            # The first half has even parity and the second odd. In 37 bits, the middle one is in both.
            half = (bits + 1) // 2
            if (number >> (bits - half)).bit_count() % 2 or not (number % (1 << half)).bit_count() % 2:
                raise ValueError(
                    f"a card of {bits} bits with wrong parity; if all are so, set raw_cards = true"
                )
            number, bits = number % (1 << (bits - 1)) >> 1, bits - 2
        return self._number(number, (bits + 7) // 8)

    def _number(self, number: int, size: int) -> int:
        number = int.from_bytes(number.to_bytes(size), "little") if self.reverse_bytes else number
        if number >= 10**MAX_DIGITS:
            raise ValueError(_TOO_LONG)
        return number
