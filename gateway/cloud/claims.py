"""Reading what a store signed, after it has been verified."""

import base64
from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json

from gateway.client import content_hash

Claims = dict[str, Any]


def claims_of(token: str) -> Claims:
    """Only for a token from our own database: this checks nothing."""
    claims: Claims = from_json(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    return claims


def text_of(claims: Mapping[str, Any], name: str) -> str | None:
    """A claim as a column can hold it. PostgreSQL refuses a NUL, and a command's `sub` may have one."""
    value = claims.get(name)
    return value.replace("\0", "\ufffd") if isinstance(value, str) else None


def time_of(claims: Mapping[str, Any], received_at: float) -> float:
    """When it happened: the store's time if its clock is trusted, and otherwise ours."""
    signed_at = claims.get("iat")
    trusted = claims.get("clock_trusted") is not False and isinstance(signed_at, int | float)
    return signed_at if trusted and signed_at and 0 < signed_at < received_at else received_at


def digest_of(status: Mapping[str, Any]) -> str:
    """For a release without one, what its status shows of the same."""
    if digest := text_of(status, "digest"):
        return digest
    doors = [(n, d.get("mode") == "lockdown", d.get("schedule_version")) for n, d in doors_of(status).items()]
    return content_hash([doors, *map(status.get, ("epoch", "key_ids", "keys_version", "config_version"))])


def doors_of(status: Mapping[str, Any] | None) -> dict[str, Claims]:
    return (status or {}).get("doors") or {}
