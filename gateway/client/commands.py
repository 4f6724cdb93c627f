"""A method for each action, which turns its arguments into a request. Each also has a line in `Client`."""

import asyncio
import dataclasses
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from enum import Enum
from typing import Any, Literal, TypedDict, Unpack

from gateway.client import features
from gateway.client.exchange import NO_ANSWER
from gateway.client.keys import Signer, key_claims
from gateway.client.messages import Result
from gateway.client.request import ECHOED, Request, identify
from gateway.protocol.codes import check_code, encrypt_code, make_pin
from gateway.protocol.hours import Hours
from gateway.protocol.key_sets import read_key_set
from gateway.protocol.names import Action, Feature, Outcome, Reason
from gateway.protocol.passes import read_id, read_time, read_uses
from gateway.protocol.tokens import Claims

# The waits after each `rate_limited` for one page. Together they outlast a limit that counts by the minute.
_PAUSES_S = (0.5, 1, *[2] * 30)


class Identity(TypedDict, total=False):
    """What every command that changes something takes.

    A `command_id` comes with the `expires_at` that it was first sent with. Once that has passed, the call
    only settles.
    """

    sub: str | None
    command_id: str | None
    expires_at: float | None


class _Json(Enum):
    NULL = None  # A claim that is None itself would be left out of the token.


def check_hours(hours: Mapping[str, Any]) -> Claims:
    """`hours` in a form that is equal for equal hours. Raises ValueError, which names the mistake."""
    return Hours.from_claim(hours).to_claim()


class Commands(ABC):
    """`AsyncClient` carries the requests. Cancelling a call takes back nothing that was already sent."""

    _lifetime_s: float

    async def open(
        self, gateway: str, door: str, *, duration_s: float | None = None, **identity: Unpack[Identity]
    ) -> Result:
        """Release a lock for one pulse."""
        return await self._send(gateway, Action.OPEN, identity, door=door, duration_s=duration_s)

    async def status(self, gateway: str, *, timeout_s: float | None = None) -> Result:
        """The gateway's state now, in `Result.status`. The id is always new, so no replay can answer."""
        expires_at = None if timeout_s is None else time.time() + timeout_s
        return await self._send(gateway, Action.STATUS, {"expires_at": expires_at})

    async def hold_open(
        self, gateway: str, door: str, *, duration_s: float, **identity: Unpack[Identity]
    ) -> Result:
        """Keep a lock released. The result is about the hold's start."""
        return await self._send(gateway, Action.HOLD_OPEN, identity, door=door, duration_s=duration_s)

    async def lockdown(
        self,
        gateway: str,
        door: str | None = None,
        *,
        lockdown_id: str | None = None,
        **identity: Unpack[Identity],
    ) -> Result:
        """Relock a door, or every door, and refuse openings until `resume`."""
        extra = {"lockdown_id": lockdown_id}
        return await self._send(gateway, Action.LOCKDOWN, identity, door=door, extra=extra)

    async def resume(
        self,
        gateway: str,
        door: str | None = None,
        *,
        ends: Iterable[str] | None = None,
        **identity: Unpack[Identity],
    ) -> Result:
        """End a lockdown or a hold, on a door or on every door.

        With `ends`, a store that has the feature `holdings` keeps each lockdown whose id is not listed.
        """
        extra = {"ends": None if ends is None else list(ends)}
        return await self._send(gateway, Action.RESUME, identity, door=door, extra=extra)

    async def set_keys(
        self,
        gateway: str,
        keys: Mapping[str, Any] | Iterable[Mapping[str, Any]],
        *,
        keys_version: int,
        status_signer: Signer | None = None,
        **identity: Unpack[Identity],
    ) -> Result:
        """Replace the keys that a gateway trusts with a JWK set, or a list of public JWKs.

        For a key with `doors`, the gateway is first asked for its status, under `status_signer` if given.
        """
        extra = key_claims(keys, keys_version)
        request = self._request(gateway, Action.SET_KEYS, identity, extra=extra)
        if all("doors" not in key for key in extra["keys"]):
            return await self._exchange(request)
        # A store that ignores `doors` would let a locker's key open every door.
        return await self._send_needing(Feature.KEY_DOORS, request, identity, status_signer)

    async def deliver_key_set(self, gateway: str, token: str) -> Result:
        """Hand over a token from `sign_key_set`. This needs no signer, and can be repeated at any time."""
        _, expires_at = identify(None, None, time.time(), self._lifetime_s)
        request = Request(
            gateway=gateway,
            command_id=read_key_set(token).id,
            expires_at=expires_at,
            action=Action.SET_KEYS,
            key_set=token.strip(),
        )
        result = features.with_key_set_advice(await self._exchange(request))
        return dataclasses.replace(result, expires_at=None)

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
        replaces: str | None = None,
        status_signer: Signer | None = None,
        **identity: Unpack[Identity],
    ) -> Result:
        """Store a PIN or a card at a gateway. The result has the `credential` and the `code`.

        Without a `code` a PIN is made, and without a `credential` the command's id is used. The gateway is
        first asked for its status, under `status_signer` if given, because the code is encrypted for it.
        The credential that it `replaces` ends at this door in the same commit, and its code is kept unless
        a `code` is given.
        """
        named = self._request(gateway, Action.STATUS, identity)
        extra = {
            "credential": named.command_id if credential is None else credential,
            "kind": kind,
            **_limits(valid_from, valid_until, uses, hours),
        }
        request = dataclasses.replace(named, action=Action.GRANT, door=door, extra=extra)
        digits = None if code is None else check_code(kind, code)
        feature: str = Action.GRANT
        if replaces is not None:
            # A store that ignores the claim would keep both grants.
            feature, extra["replaces"] = Feature.REPLACE_GRANT, read_id({"replaces": replaces}, "replaces")
            if digits is None:
                return await self._send_needing(feature, request, identity, status_signer)
        if digits is None and request.expires_at > time.time():
            if kind != "pin":
                raise ValueError('kind must be "pin", or "card" with the card\'s number as code')
            if identity.get("command_id") is not None:
                # A repeat would make another PIN, and be answered with the result for the first.
                raise ValueError("a grant with a command id needs its code; make a PIN with make_pin()")
            digits = make_pin()
        if digits is None:
            return await self._exchange(request, settle_only=True)

        def encrypted(status: Claims) -> Claims:
            return {"code": encrypt_code(digits, status.get("enc_key", {}))}

        result = await self._send_needing(feature, request, identity, status_signer, encrypted)
        return dataclasses.replace(result, code=digits)

    async def revoke(
        self, gateway: str, door: str | None = None, *, credential: str, **identity: Unpack[Identity]
    ) -> Result:
        """End a grant or a pass for good, at a door or at every door."""
        return await self._send(gateway, Action.REVOKE, identity, door=door, extra={"credential": credential})

    async def set_schedule(
        self,
        gateway: str,
        door: str,
        hours: Mapping[str, Any] | None,
        *,
        schedule_version: int,
        **identity: Unpack[Identity],
    ) -> Result:
        """Keep a door released during `hours`. None removes the schedule."""
        claim = _Json.NULL if hours is None else check_hours(hours)
        extra = {"hours": claim, "schedule_version": schedule_version}
        return await self._send(gateway, Action.SET_SCHEDULE, identity, door=door, extra=extra)

    async def configure(
        self, gateway: str, settings: Mapping[str, Any], *, config_version: int, **identity: Unpack[Identity]
    ) -> Result:
        """Replace all of a gateway's remote settings. One that is left out returns to the file's value."""
        if not isinstance(settings, Mapping):
            raise ValueError('settings must be a mapping such as {"doors": {"front": {"pulse_s": 5}}}')
        extra = {"settings": dict(settings), "config_version": config_version}
        return await self._send(gateway, Action.CONFIGURE, identity, extra=extra)

    async def inspect(self, gateway: str, report: str, query: Mapping[str, Any] | None = None) -> Result:
        """One page of a report, in `Result.report`. Like `status`, it changes nothing and is not settled."""
        extra = {"report": report, "query": None if query is None else dict(query)}
        return await self._send(gateway, Action.INSPECT, {}, extra=extra)

    async def inspect_pages(
        self, gateway: str, report: str, query: Mapping[str, Any] | None = None
    ) -> AsyncIterator[Result]:
        """Every page of a report, as fast as the gateway allows. A result without a report comes last."""
        while True:
            page = await self.inspect(gateway, report, query)
            for pause_s in _PAUSES_S:
                if page.reason not in (Reason.RATE_LIMITED, Reason.BUSY):
                    break
                await asyncio.sleep(pause_s)
                page = await self.inspect(gateway, report, query)
            # A pending page holds nothing yet but the query with which to ask again.
            if not (page.report and page.report.get("pending") is True):
                yield page
            if page.report is None or (query := page.report.get("next")) is None:
                return

    async def settle(
        self,
        gateway: str,
        door: str | None,
        *,
        command_id: str,
        expires_at: float,
        sub: str | None = None,
        action: str = "open",
        credential: str | None = None,
        schedule_version: int | None = None,
        config_version: int | None = None,
    ) -> Result:
        """Learn what became of a command. Nothing can change, and a command yet to arrive never will act.

        Describe the command as it was sent, with its `credential` or version if its action has one.
        """
        given = {
            "credential": credential,
            "schedule_version": schedule_version,
            "config_version": config_version,
        }
        echoed = ECHOED.get(Action(action))
        request = Request(
            gateway=gateway,
            command_id=command_id,
            expires_at=expires_at,
            action=Action(action),
            door=door,
            sub=sub,
            extra={echoed: given[echoed]} if echoed else {},
        )
        result = await self._exchange(request, settle_only=True)
        if result.reason == Reason.ID_CONFLICT:
            # This says nothing about the original command, so its outcome is still unknown.
            return dataclasses.replace(result, outcome=Outcome.UNKNOWN)
        return result

    async def _send(self, gateway: str, action: Action, identity: Identity, **claims: Any) -> Result:
        return await self._exchange(self._request(gateway, action, identity, **claims))

    async def _send_needing(
        self,
        feature: str,
        request: Request,
        identity: Identity,
        status_signer: Signer | None,
        from_status: Callable[[Claims], Claims] = lambda _: {},
    ) -> Result:
        """Sends only after a fresh status lists the feature. `from_status` gives further claims."""
        if request.expires_at <= time.time():
            return await self._exchange(request, settle_only=True)
        answer = await self._exchange(self._request(request.gateway, Action.STATUS, {}), signer=status_signer)
        if answer.status is None:
            not_sent = f"the command was not sent, because {request.gateway}'s status is needed first"
            if answer.reason == Reason.NOT_PERMITTED:
                raise ValueError(
                    f"{not_sent}, and this key may not ask for it; "
                    "name a key that may sign status as status_signer, or with --status-key"
                )
            reason = NO_ANSWER if answer.token else answer.reason or NO_ANSWER
            return request.unknown(reason, f"{not_sent}: {answer.detail or answer.reason}")
        features.require(feature, request.gateway, answer.status)
        # The default lifetime starts again, so that a slow status does not use it up.
        _, expires_at = identify(None, identity.get("expires_at"), time.time(), self._lifetime_s)
        extra = {**request.extra, **from_status(answer.status)}
        return await self._exchange(dataclasses.replace(request, expires_at=expires_at, extra=extra))

    def _request(self, gateway: str, action: Action, identity: Identity, **claims: Any) -> Request:
        if unknown := identity.keys() - Identity.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        command_id, expires_at = identify(
            identity.get("command_id"), identity.get("expires_at"), time.time(), self._lifetime_s
        )
        claims |= {"action": action, "sub": identity.get("sub")}
        return Request(gateway=gateway, command_id=command_id, expires_at=expires_at, **claims)

    @abstractmethod
    async def _exchange(
        self, request: Request, *, settle_only: bool = False, signer: Signer | None = None
    ) -> Result: ...


def _limits(
    valid_from: float | None, valid_until: float | None, uses: int | None, hours: Mapping[str, Any] | None
) -> Claims:
    limits = {"valid_from": valid_from, "valid_until": valid_until, "uses": uses}
    read_uses(limits)
    start, end = read_time(limits, "valid_from"), read_time(limits, "valid_until")
    if start is not None and end is not None and end <= start:
        raise ValueError("a grant must end (valid_until) after it starts (valid_from)")
    return {**limits, "hours": None if hours is None else check_hours(hours)}
