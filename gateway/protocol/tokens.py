"""Compact JWS: the envelope of every message.

joserfc's `jws` functions would cost an opening 0.2 ms more, and so miss its target in docs/testing.md.
"""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

from joserfc.util import urlsafe_b64decode, urlsafe_b64encode
from pydantic_core import from_json, to_json

from gateway.protocol.keys import PrivateKey, PublicKey
from gateway.protocol.names import MAX_TOKEN_BYTES, Kind, Refusal

Claims = dict[str, Any]
MAX_NESTING = 200  # the JSON parser's own limit


class TokenRejected(Exception):
    """A token failed before anything in it could be believed. `detail` never quotes the token."""

    def __init__(self, reason: Refusal, detail: str) -> None:
        super().__init__(f"{reason}: {detail}")
        self.reason = reason
        self.detail = detail


class Token(NamedTuple):
    """A token taken apart. Its claims mean nothing until `verify` has returned."""

    kid: str | None
    alg: str
    claims: Claims
    signed: bytes
    signature: bytes

    def verify(self, keys: Mapping[str, PublicKey]) -> PublicKey:
        key = None if self.kid is None else keys.get(self.kid)
        if key is None:
            raise TokenRejected(Refusal.UNKNOWN_KEY, "the header's kid names no trusted key")
        if not key.verifies(self.alg, self.signed, self.signature):
            raise TokenRejected(Refusal.BAD_SIGNATURE, f"not a valid {key.alg} signature by key {key.kid!r}")
        return key


def parse(data: bytes, kind: Kind, limit: int = MAX_TOKEN_BYTES) -> Token:
    data = data.strip()
    if len(data) > limit:
        raise TokenRejected(Refusal.TOO_LARGE, f"a token may have at most {limit} bytes")
    try:
        head, body, tail = data.split(b".")
        # This JSON parser bounds nesting, and refuses text that is not valid Unicode.
        header, claims = from_json(urlsafe_b64decode(head)), from_json(urlsafe_b64decode(body))
        signature = urlsafe_b64decode(tail)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise TokenRejected(Refusal.MALFORMED, f"JSON may be nested at most {MAX_NESTING} deep") from None
        raise TokenRejected(
            Refusal.MALFORMED, "not a compact JWS: header.claims.signature in base64url"
        ) from None
    if not isinstance(header, dict) or not isinstance(claims, dict):
        raise TokenRejected(Refusal.MALFORMED, "the header and the claims must be JSON objects")
    # RFC 7515 lets a sender write the whole media type, and in any letter case.
    if str(header.get("typ")).lower().removeprefix("application/") != kind:
        raise TokenRejected(Refusal.MALFORMED, f"the header's typ must be {kind}")
    if not isinstance(alg := header.get("alg"), str) or "crit" in header:
        raise TokenRejected(Refusal.MALFORMED, "the header needs an alg, and may have no crit")
    kid = header.get("kid")
    return Token(kid if isinstance(kid, str) else None, alg, claims, head + b"." + body, signature)


@functools.lru_cache(maxsize=16)
def _encoded_header(kind: Kind, kid: str, alg: str) -> bytes:
    return urlsafe_b64encode(to_json({"alg": alg, "kid": kid, "typ": kind.value}))


def signing_input(kind: Kind, claims: Mapping[str, Any], *, kid: str, alg: str) -> bytes:
    """The bytes to sign. Claims that are None are left out."""
    present = {name: value for name, value in claims.items() if value is not None}
    return _encoded_header(kind, kid, alg) + b"." + urlsafe_b64encode(to_json(present))


def assemble(signed: bytes, signature: bytes) -> str:
    return (signed + b"." + urlsafe_b64encode(signature)).decode()


def sign(kind: Kind, claims: Mapping[str, Any], key: PrivateKey) -> str:
    signed = signing_input(kind, claims, kid=key.kid, alg=key.alg)
    return assemble(signed, key.sign(signed))


def stored_claims(token: str) -> Claims:
    """The claims of a token from our own journal, unchecked."""
    claims: Claims = from_json(urlsafe_b64decode(token.split(".")[1].encode()))
    return claims
