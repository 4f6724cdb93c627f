"""Issuing a pass, and drawing it as a QR code. Neither needs a connection."""

import io
import secrets
import time
from dataclasses import dataclass, field
from typing import Any, Literal, Required, TypedDict

from gateway.client.keys import Signer, sign
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.names import Kind
from gateway.protocol.passes import pass_claims

_PIXELS_PER_MODULE = 6
# The blocks draw the light parts. Set here, the colours hold on a terminal with a light theme too.
_WHITE_ON_BLACK, _PLAIN = "\x1b[97;40m", "\x1b[0m"


@dataclass(frozen=True, kw_only=True)
class Pass:
    """Whoever holds `token` can open the door. Keep `credential`, which is what `revoke` needs."""

    credential: str
    gateway: str
    door: str
    sub: str | None
    valid_from: float
    valid_until: float
    uses: int | None
    token: str = field(repr=False)


class Terms(TypedDict, total=False):
    """The keyword arguments of `issue_pass`."""

    valid_until: Required[float]
    valid_from: float | None
    uses: int | None
    sub: str | None
    credential: str | None


def issue_pass(
    signer: Signer,
    enrolment: Enrolment,
    door: str,
    *,
    valid_until: float,
    valid_from: float | None = None,
    uses: int | None = None,
    sub: str | None = None,
    credential: str | None = None,
) -> Pass:
    """Times are seconds since 1970. By default a pass starts now and has a new id. Raises ValueError."""
    gateway, now = enrolment.gateway, int(time.time())
    # No gateway sees a pass before the customer does, so this is the only check.
    if door not in enrolment.doors:
        raise ValueError(f"the enrolment record of {gateway} has no door {door!r}")
    terms: dict[str, Any] = {
        # A new id is shorter than a UUID, because each character makes the QR code denser.
        "credential": secrets.token_hex(10) if credential is None else credential,
        "gateway": gateway,
        "door": door,
        "valid_from": now if valid_from is None else valid_from,
        "valid_until": valid_until,
        "sub": sub,
        "uses": uses,
    }
    return Pass(**terms, token=sign(signer, Kind.PASS, pass_claims(**terms, issued_at=now)))


def render_qr(token: str, kind: Literal["png", "svg", "terminal"] = "png") -> bytes:
    """A pass's token as a picture's file, or as UTF-8 text for a terminal. Raises ValueError."""
    import segno

    if kind not in ("png", "svg", "terminal"):
        raise ValueError('kind must be "png", "svg" or "terminal"')
    try:
        # The lowest error correction gives the largest modules, and a phone's screen has no scratches.
        code = segno.make_qr(token, error="L")
    except segno.DataOverflowError:
        raise ValueError("the pass is too long for a QR code; shorten its sub or the key's kid") from None
    if kind == "terminal":
        code.terminal(text := io.StringIO(), compact=True)
        return "".join(f"{_WHITE_ON_BLACK}{line}{_PLAIN}\n" for line in text.getvalue().splitlines()).encode()
    # A transparent background would hide the code on a dark page. Without a size, an SVG fills its box.
    sizing = {"omitsize": True} if kind == "svg" else {}
    code.save(picture := io.BytesIO(), kind, scale=_PIXELS_PER_MODULE, light="white", **sizing)
    return picture.getvalue()
