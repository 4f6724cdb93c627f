"""The code with which a Pi joins: `LETTERS@HOST`. The letters hold a secret, a date, a pin and a checksum."""

import base64
import binascii
import hashlib
import re
import secrets
import time
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from gateway.common.settings import Address
from gateway.errors import UserError

_SECRET_BYTES, _PIN_BYTES, _DAY_S = 11, 15, 86400
_CODE = re.compile(r"(?<![a-z0-9])((?:[a-z2-7]{24}){1,2})@([\w.:/~%\[\]-]*[\w\]])", re.IGNORECASE | re.ASCII)


def pin_of(authority: str) -> bytes:
    """Of a CA's certificates in PEM form."""
    return hashlib.sha256(authority.encode()).digest()[:_PIN_BYTES]


def is_loopback(url: str) -> bool:
    return Address(urlsplit(url).hostname or "", 0).loopback


def is_protected(url: str) -> bool:
    return urlsplit(url).scheme == "https" or is_loopback(url)


class JoinCode(NamedTuple):
    url: str
    secret: str
    made_after: int  # a time that has passed, whatever a Pi's clock says
    pin: bytes  # empty if a public CA vouches for the server

    @classmethod
    def new(cls, url: str, authority: str | None) -> Self:
        today = int(time.time()) // _DAY_S * _DAY_S
        return cls(url, secrets.token_hex(_SECRET_BYTES), today, pin_of(authority) if authority else b"")

    def __str__(self) -> str:
        place = self.url.removeprefix("https://")
        data = bytes.fromhex(self.secret) + (self.made_after // _DAY_S).to_bytes(2) + self.pin
        return f"{base64.b32encode(data + _checksum(data, place)).decode().lower()}@{place}"

    @classmethod
    def find(cls, text: str) -> Self:
        """The one code in a text, which may have other words around it. Raises UserError."""
        found = set()
        for letters, place in _CODE.findall(text):
            data = base64.b32decode(letters.upper())
            if data[-2:] != _checksum(data[:-2], place):
                raise UserError("This code has a wrong or missing character. Copy it again, whole.")
            secret, day, pin = data[:_SECRET_BYTES], data[_SECRET_BYTES:][:2], data[_SECRET_BYTES + 2 : -2]
            url = place if "://" in place else f"https://{place}"
            found.add(cls(url, secret.hex(), int.from_bytes(day) * _DAY_S, pin))
        if len(found) > 1:
            raise UserError("There are several codes. Keep only this store's.")
        if not found:
            raise UserError("That is not a whole join code. Copy it again: it looks like LETTERS@HOST.")
        return found.pop()


def _checksum(data: bytes, place: str) -> bytes:
    """It covers the host, so that a slip of a finger sends the secret nowhere."""
    return binascii.crc_hqx(data + place.lower().encode(), 0xFFFF).to_bytes(2)
