"""Passes and grants, and whether one may open its door now."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from gateway.edge.core.entry_time import EntryTime, TimeSource
from gateway.edge.core.trust import Signer
from gateway.edge.core.verdict import Verdict
from gateway.protocol.commands import Command, InvalidClaims
from gateway.protocol.hours import Hours
from gateway.protocol.keys import PublicKey
from gateway.protocol.names import MAX_CLOCK_SKEW_S, Action, Reason, Via
from gateway.protocol.passes import Pass, read_id, read_time, read_uses

REVOKED = Verdict.failed(Reason.REVOKED, "this credential was revoked")
USED_UP = Verdict.failed(Reason.USED_UP, "this credential has no uses left")
_NO_CLOCK = Verdict.failed(Reason.CLOCK_UNKNOWN, "the gateway does not know the time; see offline_clock")


@dataclass(frozen=True, kw_only=True, slots=True)
class Credential:
    via: Via
    id: str
    door: str
    sub: str | None
    valid_from: float | None
    valid_until: float | None
    uses: int | None
    signer: Signer
    hours: Hours | None = None
    issued_at: float | None = None  # only a pass has it

    @classmethod
    def from_pass(cls, shown: Pass, key: PublicKey) -> Self:
        return cls(
            via=Via.PASS,
            id=shown.id,
            door=shown.door,
            sub=shown.sub,
            valid_from=shown.not_before,
            valid_until=shown.expires_at,
            uses=shown.uses,
            signer=Signer.of(key),
            issued_at=shown.issued_at,
        )

    @classmethod
    def from_grant(cls, command: Command) -> Self:
        """Raises InvalidClaims."""
        claims = command.claims
        if claims.get("kind") not in (Via.PIN, Via.CARD):
            raise InvalidClaims('kind must be "pin" or "card"')
        valid_from, valid_until = read_time(claims, "valid_from"), read_time(claims, "valid_until")
        if valid_from is not None and valid_until is not None and valid_until <= valid_from:
            raise InvalidClaims("valid_until must be after valid_from")
        assert command.key is not None
        return cls(
            via=Via(claims["kind"]),
            id=read_id(claims, "credential"),
            door=command.door or "",
            sub=command.sub,
            valid_from=valid_from,
            valid_until=valid_until,
            uses=read_uses(claims),
            signer=Signer.of(command.key),
            hours=None if claims.get("hours") is None else Hours.from_claim(claims["hours"]),
        )

    def key_refusal(self, trusted: Mapping[str, PublicKey]) -> Verdict | None:
        why = self.signer.refusal(trusted, Action.PASS if self.via is Via.PASS else Action.GRANT, self.door)
        return Verdict.failed(Reason.NOT_PERMITTED, why) if why else None

    def time_refusal(self, time: EntryTime | None) -> Verdict | None:
        if self.valid_from is None and self.valid_until is None and self.hours is None:
            return None
        if time is None or (self.hours and time.source is TimeSource.LAST_KNOWN):
            return _NO_CLOCK
        if self.valid_until is not None and time.at >= self.valid_until:
            return Verdict.failed(Reason.EXPIRED, f"it ended {time.at - self.valid_until:.0f} s ago")
        if (early_s := self._too_early_s(time)) > 0:
            return Verdict.failed(Reason.NOT_YET_VALID, f"it is {early_s:.0f} s early by the gateway's clock")
        if self.hours and not self.hours.contains(time.at):
            return Verdict.failed(Reason.OUTSIDE_HOURS, "the time is outside this credential's hours")
        return None

    def _too_early_s(self, time: EntryTime) -> float:
        if self.valid_from is None:
            return 0
        if self.issued_at is None:
            return self.valid_from - time.at
        starts_at = self.valid_from
        if self.valid_from <= self.issued_at:
            # It was valid when it was made, so only our clock can make it look early.
            if time.source is TimeSource.LAST_KNOWN:
                return 0
            starts_at -= MAX_CLOCK_SKEW_S
        if time.source is TimeSource.SYNCHRONISED:
            starts_at = max(starts_at, self.issued_at - MAX_CLOCK_SKEW_S)
        return starts_at - time.at
