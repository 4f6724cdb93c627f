"""A command, as read from a token that a trusted key signed for this gateway."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic_core import to_json

from gateway.protocol import tokens
from gateway.protocol.keys import PublicKey
from gateway.protocol.names import COMMAND_ID, MAX_TEXT_BYTES, Kind, Refusal
from gateway.protocol.tokens import Claims, TokenRejected

# The largest integer that every JSON parser, and SQLite, holds exactly.
_MAX_NUMBER = 2**53


class InvalidClaims(ValueError):
    """The message names the claim, and says what it must be."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Command:
    """Authentic, but not yet judged. A claim of the wrong type is None here, and named in `flaw`."""

    id: str
    action: str | None
    door: str | None = None
    sub: str | None = None
    issued_at: float | None = None
    not_before: float | None = None
    expires_at: float | None = None
    nonce: str | None = None
    key: PublicKey | None = None  # a local test has none
    flaw: str | None = None
    is_key_set: bool = False  # which never expires, and whose id is not stored
    claims: Claims = field(default_factory=dict, compare=False, repr=False)  # each action reads its own

    @property
    def subject(self) -> tuple[str | None, str | None, str | None]:
        """What must match for two tokens with one id to be the same command."""
        return self.action, self.door, self.sub

    @property
    def settling(self) -> bool:
        return (
            self.issued_at is not None and self.expires_at is not None and self.expires_at <= self.issued_at
        )

    def seconds(self, name: str, least: float, most: float) -> float | None:
        """None if the claim is absent. Raises InvalidClaims."""
        if self.claims.get(name) is None:
            return None
        value = as_number(self.claims[name])
        if value is None or not least <= value <= most:
            raise InvalidClaims(f"{name} must be a number of seconds from {least} to {most}")
        return value

    def integer(self, name: str) -> int | None:
        """None unless the claim is an integer."""
        number = as_number(self.claims.get(name))
        return int(number) if number is not None and number.is_integer() else None

    def id_or_integer(self, name: str) -> str | int | None:
        """None unless the claim has the form of a `jti`, or is an integer."""
        value = self.claims.get(name)
        return value if isinstance(value, str) and COMMAND_ID.fullmatch(value) else self.integer(name)


def verify_command(data: bytes, gateway_id: str, trusted: Mapping[str, PublicKey]) -> Command:
    """Raises TokenRejected."""
    token = tokens.parse(data, Kind.COMMAND)
    claims = token.claims
    command_id = claims.get("jti")
    if not isinstance(command_id, str) or not COMMAND_ID.fullmatch(command_id):
        raise TokenRejected(Refusal.MALFORMED, "jti must be 1 to 128 of A-Z a-z 0-9 . _ : -")
    key = token.verify(trusted)
    if claims.get("aud") not in (gateway_id, [gateway_id]):
        raise TokenRejected(Refusal.WRONG_GATEWAY, "aud must be this gateway's id, or a list of that alone")

    texts = {name: as_text(claims.get(name)) for name in ("action", "door", "sub")}
    not_before = as_number(claims.get("nbf"))
    flaw = None
    if not_before is None and claims.get("nbf") is not None:
        flaw = "nbf must be a number: seconds since 1970"
    for name, text in reversed(texts.items()):
        if text is None and claims.get(name) is not None:
            flaw = f"{name} must be a string of at most {MAX_TEXT_BYTES} bytes"
    return Command(
        id=command_id,
        action=texts["action"],
        door=texts["door"],
        sub=texts["sub"],
        issued_at=as_number(claims.get("iat")),
        not_before=not_before,
        expires_at=as_number(claims.get("exp")),
        nonce=as_text(claims.get("nonce")),
        key=key,
        flaw=flaw,
        claims=claims,
    )


def as_text(value: object) -> str | None:
    # Measured as a result will carry it: escaped, without the two quotes.
    return value if isinstance(value, str) and len(to_json(value)) - 2 <= MAX_TEXT_BYTES else None


def as_number(value: object) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= _MAX_NUMBER:
        return float(value)
    return None
