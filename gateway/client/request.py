"""A command before it is signed. Mistakes are refused here, while nothing has been sent."""

import math
import uuid
from dataclasses import dataclass, field

from pydantic_core import to_json

from gateway.client.messages import Result
from gateway.protocol.names import (
    COMMAND_ID,
    MAX_CLOCK_SKEW_S,
    MAX_HOLD_S,
    MAX_LIFETIME_S,
    MAX_TEXT_BYTES,
    MIN_PULSE_S,
    RELEASING_ACTIONS,
    Action,
    Outcome,
)
from gateway.protocol.passes import read_id
from gateway.protocol.tokens import Claims

READ_ONLY_ACTIONS = frozenset({Action.STATUS, Action.INSPECT})
# The claim that a gateway compares, and repeats in its result, as it does `sub`.
ECHOED = {
    Action.GRANT: "credential",
    Action.REVOKE: "credential",
    Action.SET_SCHEDULE: "schedule_version",
    Action.CONFIGURE: "config_version",
}
_NEEDING_A_DOOR = RELEASING_ACTIONS | {Action.GRANT, Action.SET_SCHEDULE}
# The gateway's result comes within the pulse and this long.
_JUDGING_S = 3
_LONGEST_PULSE_S = {Action.OPEN: 120, Action.HOLD_OPEN: 10}


@dataclass(frozen=True, kw_only=True)
class Request:
    gateway: str
    command_id: str
    expires_at: float
    action: Action
    door: str | None = None
    sub: str | None = None
    duration_s: float | None = None
    extra: Claims = field(default_factory=dict)
    key_set: str | None = None  # a token that is sent as it is, in place of a signed command

    def __post_init__(self) -> None:
        if not isinstance(self.command_id, str) or not COMMAND_ID.fullmatch(self.command_id):
            raise ValueError("a command id is 1 to 128 of A-Z a-z 0-9 . _ : -")
        if not within(self.expires_at, 0, 2**53):
            raise ValueError("the expiry must be a number: seconds since 1970")
        if self.action == Action.PASS:
            raise ValueError("a pass is no command; make one with issue_pass")
        if self.action in _NEEDING_A_DOOR and self.door is None:
            raise ValueError(f"{self.action} needs a door")
        for name, text in (("door", self.door), ("sub", self.sub)):
            if text is not None and not _fits(text):
                raise ValueError(f"{name} must be text of at most {MAX_TEXT_BYTES} bytes")
        if self.duration_s is not None and not within(self.duration_s, MIN_PULSE_S, MAX_HOLD_S):
            raise ValueError(f"the duration must be from {MIN_PULSE_S} to {MAX_HOLD_S} seconds")
        for name, value in self.echoed.items():
            if name == "credential":
                read_id(self.extra, name)
            elif not isinstance(value, int) or not within(value, 1, 2**53):
                raise ValueError(f"{self.action} needs {name}, a whole number from 1")

    @property
    def echoed(self) -> Claims:
        name = ECHOED.get(self.action)
        return {name: self.extra.get(name)} if name else {}

    @property
    def unstored(self) -> bool:
        """The gateway keeps no result for it, so it is never settled."""
        return self.action in READ_ONLY_ACTIONS or self.key_set is not None

    @property
    def judging_s(self) -> float:
        """How long a result may take because of the duration asked for."""
        if self.duration_s is None:
            return 0
        return min(self.duration_s, _LONGEST_PULSE_S[self.action]) + _JUDGING_S

    def claims(self, now: float, nonce: str | None = None) -> Claims:
        """From the expiry on, these are the claims that settle the command and cannot act."""
        issued_at = min(max(now, self.expires_at - MAX_LIFETIME_S), self.expires_at)
        return {
            "jti": self.command_id,
            "aud": self.gateway,
            "iat": issued_at,
            "exp": self.expires_at,
            "action": self.action.value,
            "door": self.door,
            "sub": self.sub,
            "duration_s": self.duration_s,
            "nonce": nonce,
            **self.extra,
        }

    def unknown(self, reason: str, detail: str | None) -> Result:
        """The result when no signed answer came."""
        return Result(
            outcome=Outcome.UNKNOWN,
            reason=reason,
            detail=detail,
            command_id=self.command_id,
            expires_at=self.expires_at,
            gateway=self.gateway,
            action=self.action.value,
            door=self.door,
            sub=self.sub,
            **self.echoed,
        )

    def answered_by(self, claims: Claims) -> bool:
        for name, value in self.echoed.items():
            # A gateway that does not know the action refuses it without repeating the claim.
            if claims.get(name) != value and (name in claims or claims.get("outcome") == Outcome.CONFIRMED):
                return False
        echoed = [claims.get(name) for name in ("command_id", "action", "door", "sub")]
        return echoed == [self.command_id, self.action, self.door, self.sub]


def identify(
    command_id: str | None, expires_at: float | None, now: float, lifetime_s: float
) -> tuple[str, float]:
    """The id and expiry of a command: the caller's, or new ones."""
    if expires_at is None:
        if command_id is not None:
            # With a new expiry, a retry could act long after the first attempt was given up.
            raise ValueError("a command id needs the expiry that it was first sent with")
        expires_at = math.floor((now + lifetime_s) * 1000) / 1000
    elif not within(expires_at, 0, now + MAX_LIFETIME_S + MAX_CLOCK_SKEW_S):
        raise ValueError(
            f"the expiry must be seconds since 1970 (not milliseconds), at most {MAX_LIFETIME_S} s ahead"
        )
    return str(uuid.uuid4()) if command_id is None else command_id, expires_at


def within(value: object, low: float, high: float) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high


def _fits(text: object) -> bool:
    try:
        # Measured as the gateway does: escaped, without the two quotes.
        return isinstance(text, str) and len(to_json(text.encode().decode())) - 2 <= MAX_TEXT_BYTES
    except UnicodeError:
        return False
