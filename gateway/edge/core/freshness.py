"""Whether a command is still in time, with or without a wall clock that can be believed."""

import hmac
from typing import NamedTuple

from gateway.edge.core.verdict import Verdict
from gateway.protocol.commands import Command
from gateway.protocol.names import MAX_CLOCK_SKEW_S, MAX_LIFETIME_S, Outcome, Reason

# As seconds this is the year 5138; as milliseconds, 1973.
_LOOKS_LIKE_MS = 1e11
# `iat + 60 - iat` can exceed 60 by a rounding error.
_ROUNDING_S = 1e-6

CHALLENGE = Verdict(
    Outcome.PENDING,
    reason=Reason.NONCE_REQUIRED,
    detail="the gateway cannot rely on its clock; sign again with the same jti and exp, and this nonce",
)


class Now(NamedTuple):
    monotonic: float
    wall: float
    trusted: bool


class Deadline(NamedTuple):
    """A step of the wall clock can bring it forward, but never put it off."""

    monotonic: float
    wall: float | None

    def passed(self, now: Now) -> bool:
        return now.monotonic >= self.monotonic or (self.wall is not None and now.wall >= self.wall)


class Nonces:
    """A nonce carries its own issue time under a MAC, so it takes no memory and dies with the process."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def issue(self, command_id: str, monotonic: float) -> str:
        return self._seal(command_id, f"{int(monotonic * 1000):x}")

    def issued_at(self, command_id: str, nonce: str) -> float | None:
        stamp = nonce.partition(".")[0]
        if hmac.compare_digest(nonce.encode(), self._seal(command_id, stamp).encode()):
            return int(stamp, 16) / 1000
        return None

    def _seal(self, command_id: str, stamp: str) -> str:
        return f"{stamp}.{hmac.digest(self._secret, f'{command_id} {stamp}'.encode(), 'sha256')[:16].hex()}"


def judge_freshness(command: Command, now: Now, nonces: Nonces) -> Deadline | Verdict:
    iat, exp = command.issued_at, command.expires_at
    if iat is None or exp is None:
        return Verdict.failed(Reason.INVALID_COMMAND, "iat and exp must be numbers: seconds since 1970")
    if exp <= iat:
        return Verdict.failed(Reason.EXPIRED, "exp is not after iat: the id was settled before it ran")
    if exp > _LOOKS_LIKE_MS:
        return Verdict.failed(Reason.INVALID_COMMAND, "exp looks like milliseconds; use seconds since 1970")
    if exp - iat > MAX_LIFETIME_S + _ROUNDING_S:
        detail = f"exp is {exp - iat:g} s after iat; the most is {MAX_LIFETIME_S}"
        return Verdict.failed(Reason.INVALID_COMMAND, detail)

    if now.trusted:
        if now.wall >= exp:
            return Verdict.failed(
                Reason.EXPIRED, f"exp passed {now.wall - exp:.1f} s ago by the gateway's clock"
            )
        for claim, time in (("iat", iat), ("nbf", command.not_before)):
            if time is not None and time > now.wall + MAX_CLOCK_SKEW_S:
                detail = f"{claim} is {time - now.wall:.1f} s ahead of the gateway's clock"
                return Verdict.failed(Reason.NOT_YET_VALID, detail)
        return Deadline(now.monotonic + exp - now.wall, exp)

    challenged_at = None if command.nonce is None else nonces.issued_at(command.id, command.nonce)
    if challenged_at is None:
        return CHALLENGE
    # The answer to a challenge was signed just now, so its iat stands in for the clock.
    if command.not_before is not None and command.not_before > iat + MAX_CLOCK_SKEW_S:
        return Verdict.failed(Reason.NOT_YET_VALID, f"nbf is {command.not_before - iat:.1f} s after iat")
    deadline = Deadline(challenged_at + exp - iat, None)
    return (
        Verdict.failed(Reason.EXPIRED, "the challenge was answered too late")
        if deadline.passed(now)
        else deadline
    )


def live_until(command: Command) -> float | None:
    """How long the id must be remembered. None where no token with this `exp` could ever act."""
    exp = command.expires_at
    return exp if exp is not None and exp <= _LOOKS_LIKE_MS else None
