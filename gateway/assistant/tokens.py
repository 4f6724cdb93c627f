"""Who is signed in: HS256 tokens, made by the operator's login with a secret that it shares with us."""

import dataclasses
import hmac
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import OctKey

from gateway.assistant.calls import Caller
from gateway.assistant.text import storable
from gateway.common.files import read_secret
from gateway.errors import UserError

AUDIENCE = "door-assistant"
MIN_SECRET_BYTES = 32
MAX_CUSTOMER_ID_CHARS = 128
_CALL_LIFETIME_S = 60


@dataclass(frozen=True)
class Identity:
    customer: str
    store: str | None = None
    booking: str | None = None  # if the token is that booking's link
    issued_at: float = field(default=0, compare=False)


class Tokens:
    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        self._key = OctKey.import_key(secret)
        self._call_key = OctKey.import_key(self.digest("calls"))

    @classmethod
    def from_file(cls, path: Path) -> Self:
        secret = read_secret(path).encode() if path.exists() else b""
        if len(secret) < MIN_SECRET_BYTES:
            raise UserError(
                f"{path}: needs a secret of at least {MIN_SECRET_BYTES} characters; "
                "`openssl rand -hex 32` makes one"
            )
        return cls(secret)

    def issue(self, identity: Identity, lifetime_s: float) -> str:
        claims: dict[str, Any] = {"sub": identity.customer} | (
            {"store": identity.store} if identity.store else {}
        )
        return _encode(claims | {"iat": time.time()}, lifetime_s, self._key)

    def sign(self, claims: dict[str, Any]) -> str:
        return _encode(claims, 0, self._key)

    def identify(self, token: str, *, or_extended: bool = False) -> Identity | None:
        """A link may outlive its `exp` if its booking was extended, which the caller must then check."""
        claims = _decode(token, self._key, or_extended=or_extended) or {}
        customer, store = claims.get("sub"), claims.get("store")
        if not isinstance(customer, str) or not 0 < len(customer) <= MAX_CUSTOMER_ID_CHARS:
            return None
        if storable(customer) != customer or not isinstance(store, str | None):
            return None
        booking = claims.get("booking") if "extends_to" in claims else None
        return Identity(customer, store, booking and storable(str(booking)), claims.get("iat") or 0)

    def sign_caller(self, caller: Caller) -> str:
        """Carries a chat turn's checks to the MCP server. A customer's token cannot stand in for it."""
        return _encode({"caller": dataclasses.asdict(caller)}, _CALL_LIFETIME_S, self._call_key)

    def verify_caller(self, token: str) -> Caller | None:
        claims = _decode(token, self._call_key)
        return Caller(**claims["caller"]) if claims else None

    def digest(self, *parts: str) -> str:
        """A stable name that gives nothing away, even if customers' ids are their phone numbers."""
        digest = hmac.digest(self._secret, "\0".join(parts).encode(), "sha256").hex()[:32]
        # Letters only, so that nothing takes part of it for a phone number.
        return digest.translate(str.maketrans("0123456789", "ghjkmnpqrs"))


def _encode(claims: dict[str, Any], lifetime_s: float, key: OctKey) -> str:
    return jwt.encode(
        {"alg": "HS256"}, {"aud": AUDIENCE, "exp": int(time.time() + lifetime_s), **claims}, key
    )


def _decode(token: str, key: OctKey, *, or_extended: bool = False) -> dict[str, Any] | None:
    required = jwt.JWTClaimsRegistry(
        leeway=5, aud={"essential": True, "value": AUDIENCE}, exp={"essential": True}
    )
    try:
        claims = jwt.decode(token, key, algorithms=["HS256"]).claims
        if or_extended and claims.get("booking") and "extends_to" in claims:
            claims["exp"] = claims["extends_to"]
        required.validate(claims)
    except (JoseError, ValueError, TypeError, AttributeError, RecursionError):
        return None
    return claims
