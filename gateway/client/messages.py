"""What gateways say, verified and typed. Words stay plain text, so that a newer gateway's parse too."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from gateway.protocol import tokens
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.names import Kind, Outcome, Refusal
from gateway.protocol.tokens import Claims, TokenRejected

T = TypeVar("T")
# A status grows with the number of doors, so it may pass the limit that holds for commands.
MAX_MESSAGE_BYTES = 256 * 1024


@dataclass(frozen=True, kw_only=True)
class Result:
    """What became of a command. `claims` and `token` are None when no signed answer came.

    code: for a grant, the digits that were sent. No gateway ever repeats them.
    matched: for a confirmed revoke, whether the store held a grant of that id. An older store does not say.
    alarms: the door's, for an opening or a hold. With any, even a confirmed door may have stayed shut.
    """

    outcome: Outcome
    evidence: str | None = None
    reason: str | None = None
    detail: str | None = None
    command_id: str
    expires_at: float | None
    gateway: str
    action: str | None
    door: str | None = None
    sub: str | None = None
    credential: str | None = None
    matched: bool | None = None
    schedule_version: int | None = None
    config_version: int | None = None
    alarms: tuple[str, ...] = ()
    epoch: str | None = None
    seq: int | None = None
    timings_ms: Mapping[str, float] = field(default_factory=dict)
    status: Claims | None = None
    report: Claims | None = None
    code: str | None = field(default=None, repr=False)
    claims: Claims | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that happened in a store. `active` is None unless it is an alarm."""

    gateway: str
    event: str
    door: str | None
    board: str | None
    command_id: str | None
    active: bool | None
    epoch: str | None
    seq: int | None
    claims: Claims = field(repr=False)
    token: str = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Status:
    """What a gateway says about itself.

    retained: this is the broker's stored copy, which may be of any age.
    stale: it said "online", but too long ago to be believed. `online` is then False.
    as_of: when it was last known to be true, in seconds since 1970, or None if that is not known.
    features: the actions and other abilities that its release has. See `features.py`.
    """

    gateway: str
    online: bool
    doors: Claims
    alarms: tuple[str, ...]
    retained: bool
    stale: bool = False
    as_of: float | None = None
    features: frozenset[str] = frozenset()
    epoch: str | None
    seq: int | None
    claims: Claims = field(repr=False)
    token: str = field(repr=False)


def verify(data: bytes, kind: Kind, enrolment: Enrolment) -> Claims:
    """The claims of a message that this gateway signed. Raises TokenRejected."""
    token = tokens.parse(data, kind, MAX_MESSAGE_BYTES)
    token.verify(enrolment.keys)
    if token.claims.get("iss") != enrolment.gateway:
        raise TokenRejected(Refusal.WRONG_GATEWAY, "iss names another gateway")
    return token.claims


def read_result(claims: Claims, data: bytes, expires_at: float | None = None) -> Result:
    final = claims.get("outcome") in (Outcome.CONFIRMED, Outcome.FAILED)
    return Result(
        outcome=Outcome(claims["outcome"]) if final else Outcome.UNKNOWN,
        evidence=_typed(claims, "evidence", str),
        reason=_typed(claims, "reason", str),
        detail=_typed(claims, "detail", str),
        command_id=_typed(claims, "command_id", str) or "",
        expires_at=expires_at,
        action=_typed(claims, "action", str),
        door=_typed(claims, "door", str),
        sub=_typed(claims, "sub", str),
        credential=_typed(claims, "credential", str),
        matched=_typed(claims, "matched", bool),
        schedule_version=_typed(claims, "schedule_version", int),
        config_version=_typed(claims, "config_version", int),
        alarms=tuple(_typed(claims, "alarms", list) or ()),
        report=_typed(claims, "report", dict),
        timings_ms=_typed(claims, "timings_ms", dict) or {},
        status=_typed(claims, "status", dict),
        **_envelope(claims, data),
    )


def read_event(claims: Claims, data: bytes) -> Event:
    return Event(
        event=_typed(claims, "event", str) or "",
        door=_typed(claims, "door", str),
        board=_typed(claims, "board", str),
        command_id=_typed(claims, "command_id", str),
        active=_typed(claims, "active", bool),
        **_envelope(claims, data),
    )


def read_record(token: str, enrolment: Enrolment) -> Event | Result | None:
    """A stored event or result, such as the report `messages` gives. None unless this gateway signed it."""
    data = token.encode()
    with contextlib.suppress(TokenRejected):
        return read_event(verify(data, Kind.EVENT, enrolment), data)
    with contextlib.suppress(TokenRejected):
        return read_result(verify(data, Kind.RESULT, enrolment), data)
    return None


def read_status(claims: Claims, data: bytes, retained: bool) -> Status:
    return Status(
        online=claims.get("online") is True,
        doors=_typed(claims, "doors", dict) or {},
        alarms=tuple(_typed(claims, "alarms", list) or ()),
        retained=retained,
        features=read_features(claims),
        **_envelope(claims, data),
    )


def read_features(status: Claims) -> frozenset[str]:
    return frozenset(each for each in _typed(status, "features", list) or () if isinstance(each, str))


def _envelope(claims: Claims, data: bytes) -> dict[str, Any]:
    return {
        "gateway": claims["iss"],
        "epoch": _typed(claims, "epoch", str),
        "seq": _typed(claims, "seq", int),
        "claims": claims,
        "token": data.strip().decode(),
    }


def _typed(claims: Claims, name: str, kind: type[T]) -> T | None:
    value = claims.get(name)
    return value if isinstance(value, kind) else None
