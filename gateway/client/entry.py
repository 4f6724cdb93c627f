"""The actions that let people in while the network is down. Each method also has a line in `Client`."""

import asyncio
import dataclasses
import time
from collections.abc import Mapping
from enum import Enum
from typing import Any, Literal

from gateway.client import passes
from gateway.client.keys import Signer
from gateway.client.messages import Result
from gateway.client.passes import Pass
from gateway.client.sender import Sender
from gateway.protocol.codes import check_code, encrypt_code, make_pin
from gateway.protocol.hours import Hours
from gateway.protocol.names import Action
from gateway.protocol.passes import read_time, read_uses
from gateway.protocol.tokens import Claims


class _Json(Enum):
    NULL = None  # A claim that is None itself would be left out of the token.


def check_hours(hours: Mapping[str, Any]) -> Claims:
    """`hours` in a form that is equal for equal hours. Raises ValueError, which names the mistake."""
    return Hours.from_claim(hours).to_claim()


class EntryCommands(Sender):
    async def issue_pass(
        self,
        gateway: str,
        door: str,
        *,
        valid_until: float,
        valid_from: float | None = None,
        uses: int | None = None,
        sub: str | None = None,
        credential: str | None = None,
    ) -> Pass:
        """Sign a pass. Nothing is sent, so this works while the store or the broker is down."""
        return await asyncio.to_thread(
            passes.issue_pass,
            self._require_signer(),
            self._enrolment(gateway),
            door,
            valid_until=valid_until,
            valid_from=valid_from,
            uses=uses,
            sub=sub,
            credential=credential,
        )

    async def grant(
        self,
        gateway: str,
        door: str,
        *,
        credential: str | None = None,
        kind: Literal["pin", "card"] = "pin",
        code: str | None = None,
        valid_from: float | None = None,
        valid_until: float | None = None,
        uses: int | None = None,
        hours: Mapping[str, Any] | None = None,
        status_signer: Signer | None = None,
        sub: str | None = None,
        command_id: str | None = None,
        expires_at: float | None = None,
    ) -> Result:
        """Store a PIN or a card at a gateway. The result has the `credential` and the `code`.

        Without a `code` a PIN is made, and without a `credential` the command's id is used. The gateway is
        first asked for its status, under `status_signer` if given, because the code is encrypted for it.
        """
        named_by_caller = command_id is not None
        identity = self._request(gateway, Action.STATUS, command_id, expires_at)
        extra = {
            "credential": identity.command_id if credential is None else credential,
            "kind": kind,
            **_limits(valid_from, valid_until, uses, hours),
        }
        request = dataclasses.replace(identity, action=Action.GRANT, door=door, sub=sub, extra=extra)
        digits = None if code is None else check_code(kind, code)
        if request.expires_at <= time.time():
            return dataclasses.replace(await self._exchange(request, settle_only=True), code=digits)
        if digits is None:
            if kind != "pin":
                raise ValueError('kind must be "pin", or "card" with the card\'s number as code')
            if named_by_caller:
                # A repeat would make another PIN, and be answered with the result for the first.
                raise ValueError("a grant with a command id needs its code; make a PIN with make_pin()")
            digits = make_pin()
        status = await self._status_before(request, "the grant was not sent", status_signer)
        if isinstance(status, Result):
            return dataclasses.replace(status, code=digits)
        if "enc_key" not in status:
            raise ValueError(f"the grant was not sent: {gateway} cannot store codes; upgrade the gateway")
        # The default lifetime starts again, so that a slow status does not use it up.
        expiry = self._request(gateway, Action.STATUS, None, expires_at).expires_at
        extra = {**extra, "code": encrypt_code(digits, status["enc_key"])}
        result = await self._exchange(dataclasses.replace(request, expires_at=expiry, extra=extra))
        return dataclasses.replace(result, code=digits)

    async def revoke(
        self,
        gateway: str,
        door: str | None = None,
        *,
        credential: str,
        sub: str | None = None,
        command_id: str | None = None,
        expires_at: float | None = None,
    ) -> Result:
        """End a grant or a pass for good, at a door or at every door."""
        return await self._command(
            gateway,
            Action.REVOKE,
            command_id,
            expires_at,
            door=door,
            sub=sub,
            extra={"credential": credential},
        )

    async def set_schedule(
        self,
        gateway: str,
        door: str,
        hours: Mapping[str, Any] | None,
        *,
        schedule_version: int,
        sub: str | None = None,
        command_id: str | None = None,
        expires_at: float | None = None,
    ) -> Result:
        """Keep a door released during `hours`. None removes the schedule."""
        claim = _Json.NULL if hours is None else check_hours(hours)
        extra = {"hours": claim, "schedule_version": schedule_version}
        return await self._command(
            gateway, Action.SET_SCHEDULE, command_id, expires_at, door=door, sub=sub, extra=extra
        )


def _limits(
    valid_from: float | None, valid_until: float | None, uses: int | None, hours: Mapping[str, Any] | None
) -> Claims:
    limits = {"valid_from": valid_from, "valid_until": valid_until, "uses": uses}
    read_uses(limits)
    start, end = read_time(limits, "valid_from"), read_time(limits, "valid_until")
    if start is not None and end is not None and end <= start:
        raise ValueError("a grant must end (valid_until) after it starts (valid_from)")
    return {**limits, "hours": None if hours is None else check_hours(hours)}
