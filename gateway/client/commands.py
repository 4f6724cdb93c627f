"""The actions for doors and keys, and settling. Each method also has a line in `Client`."""

import dataclasses
import time
from collections.abc import Iterable, Mapping
from typing import Any

from gateway.client.keys import Signer
from gateway.client.messages import Result, read_features
from gateway.client.request import ECHOED, Request, within
from gateway.client.sender import Sender
from gateway.protocol.keys import PublicKey, key_list, key_set
from gateway.protocol.names import Action, Outcome, Reason
from gateway.protocol.tokens import Claims

PublicKeys = Mapping[str, Any] | Iterable[Mapping[str, Any]]


class Commands(Sender):
    async def open(
        self,
        gateway: str,
        door: str,
        *,
        sub: str | None = None,
        duration_s: float | None = None,
        command_id: str | None = None,
        expires_at: float | None = None,
    ) -> Result:
        """Release a lock for one pulse.

        A `command_id` comes with the `expires_at` that it was first sent with. Once that has passed,
        the call only settles. Cancelling stops the sending, but takes back nothing already sent.
        """
        return await self._command(
            gateway, Action.OPEN, command_id, expires_at, door=door, sub=sub, duration_s=duration_s
        )

    async def status(self, gateway: str, *, timeout_s: float | None = None) -> Result:
        """The gateway's state now, in `Result.status`. The id is always new, so no replay can answer."""
        expires_at = None if timeout_s is None else time.time() + timeout_s
        return await self._command(gateway, Action.STATUS, None, expires_at)

    async def hold_open(
        self,
        gateway: str,
        door: str,
        *,
        duration_s: float,
        sub: str | None = None,
        command_id: str | None = None,
        expires_at: float | None = None,
    ) -> Result:
        """Keep a lock released. The result is about the hold's start."""
        return await self._command(
            gateway, Action.HOLD_OPEN, command_id, expires_at, door=door, sub=sub, duration_s=duration_s
        )

    async def lockdown(
        self,
        gateway: str,
        door: str | None = None,
        *,
        sub: str | None = None,
        command_id: str | None = None,
        expires_at: float | None = None,
    ) -> Result:
        """Relock a door, or every door, and refuse openings until `resume`."""
        return await self._command(gateway, Action.LOCKDOWN, command_id, expires_at, door=door, sub=sub)

    async def resume(
        self,
        gateway: str,
        door: str | None = None,
        *,
        sub: str | None = None,
        command_id: str | None = None,
        expires_at: float | None = None,
    ) -> Result:
        """End a lockdown or a hold, on a door or on every door."""
        return await self._command(gateway, Action.RESUME, command_id, expires_at, door=door, sub=sub)

    async def set_keys(
        self,
        gateway: str,
        keys: PublicKeys,
        *,
        keys_version: int,
        status_signer: Signer | None = None,
        sub: str | None = None,
        command_id: str | None = None,
        expires_at: float | None = None,
    ) -> Result:
        """Replace the keys that a gateway trusts with a JWK set, or a list of public JWKs.

        An older gateway misreads keys with `doors` or a newer action. For those it is first asked for its
        status, under `status_signer` if given, and ValueError is raised unless it lists what they need.
        """
        if not isinstance(keys_version, int) or not within(keys_version, 1, 2**53):
            raise ValueError("the keys' version must be a whole number above the gateway's current one")
        # Parsed first, so that a private key given by mistake never leaves this process.
        parsed = key_set(keys) if isinstance(keys, Mapping) else key_list(list(keys))
        extra = {"keys": [key.to_jwk() for key in parsed.values()], "keys_version": keys_version}
        claims = {"sub": sub, "extra": extra}
        request = self._request(gateway, Action.SET_KEYS, command_id, expires_at, **claims)
        if not any(key.needs for key in parsed.values()):
            return await self._exchange(request)
        if request.expires_at <= time.time():
            return await self._exchange(request, settle_only=True)
        status = await self._status_before(request, "the keys were not sent", status_signer)
        if isinstance(status, Result):
            return status
        _require_features(gateway, status, parsed.values())
        return await self._command(gateway, Action.SET_KEYS, command_id, expires_at, **claims)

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
            # That judges the question, which described the command wrongly. The command may have opened.
            return dataclasses.replace(result, outcome=Outcome.UNKNOWN)
        return result


def _require_features(gateway: str, status: Claims, keys: Iterable[PublicKey]) -> None:
    features = read_features(status)
    for key in keys:
        if missing := key.needs - features:
            raise ValueError(
                f"the keys were not sent: {gateway} would misread the key {key.kid!r}, because it "
                f"lacks {', '.join(sorted(missing))}; upgrade the gateway first"
            )
