"""PINs and card numbers, and how they travel to a gateway. No error here quotes a code."""

import re
import secrets
import unicodedata
from collections.abc import Mapping
from typing import Any

from joserfc import jwe
from joserfc.errors import JoseError
from joserfc.jwk import ECKey

from gateway.protocol.names import Via

NEW_PIN_DIGITS = 8

_PIN = re.compile(r"[0-9]{6,12}")
_CARD = re.compile(r"[0-9]{1,40}")
_FACILITY_AND_NUMBER = re.compile(r"([0-9]{1,3}) *, *([0-9]{1,5})")  # as printed on a 26-bit card
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(,[0-9]{3})+")
_HEADER = {"alg": "ECDH-ES", "enc": "A256GCM"}


class Undecryptable(ValueError):
    """A grant's `code` is not a JWE for this gateway's `enc_key`."""


def check_code(kind: str, text: str) -> str:
    """The digits as a reader reports them, so a card has no leading zeros. Raises ValueError."""
    if kind not in (Via.PIN, Via.CARD):
        raise ValueError('kind must be "pin" or "card"')
    if not isinstance(text, str):
        raise ValueError("a code must be a string, because a number would lose its leading zeros")
    # A Chinese keyboard types full-width digits.
    text = unicodedata.normalize("NFKC", text).strip()
    if kind == Via.CARD:
        return str(_card_number(text))
    # Spaces may group a PIN's digits. A tab or a line end divides the cells of a pasted table.
    if not _PIN.fullmatch(digits := text.replace(" ", "")):
        raise ValueError("a PIN must have 6 to 12 digits, and nothing else")
    return digits


def _card_number(text: str) -> int:
    if _CARD.fullmatch(text):
        return int(text)
    if _THOUSANDS.fullmatch(text):
        raise ValueError(
            "a card's number must have no commas between thousands. If this is a facility and a number, "
            "give the number five digits, as in 66,00417"
        )
    if (pair := _FACILITY_AND_NUMBER.fullmatch(text)) and int(pair[1]) < 1 << 8 and int(pair[2]) < 1 << 16:
        return int(pair[1]) << 16 | int(pair[2])
    raise ValueError(
        "a card must be one decimal number of at most 40 digits, with no spaces; or a facility (to 255), "
        "a comma and a number (to 65535), as in 66,20417"
    )


def make_pin() -> str:
    return f"{secrets.randbelow(10**NEW_PIN_DIGITS):0{NEW_PIN_DIGITS}}"


def encrypt_code(digits: str, enc_key: Mapping[str, Any]) -> str:
    """The `code` of a grant, for the `enc_key` of a `status` result. Raises ValueError."""
    try:
        key = ECKey.import_key({name: enc_key[name] for name in ("kty", "crv", "x", "y")})
        return jwe.encrypt_compact(dict(_HEADER), digits, key, _HEADER.values())
    except (JoseError, KeyError, TypeError, ValueError):
        raise ValueError("enc_key must be the public P-256 JWK from the gateway's status") from None


def decrypt_code(code: str, key: ECKey) -> str:
    """Raises Undecryptable."""
    try:
        registry = jwe.JWERegistry(algorithms=_HEADER.values(), strict_check_header=False)
        return (jwe.decrypt_compact(code, key, registry=registry).plaintext or b"").decode()
    # joserfc lets errors of many types through when a header is damaged.
    except Exception:
        raise Undecryptable(
            "code must be a compact JWE (ECDH-ES, A256GCM) for the enc_key of a fresh status result"
        ) from None
