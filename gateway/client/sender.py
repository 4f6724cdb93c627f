"""What the methods for all actions share."""

import time
from abc import ABC, abstractmethod
from typing import Any

from gateway.client.exchange import NO_ANSWER
from gateway.client.keys import Signer
from gateway.client.messages import Result
from gateway.client.request import Request, identify
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.names import Action, Reason
from gateway.protocol.tokens import Claims


class Sender(ABC):
    """Turns arguments into requests. `AsyncClient` carries them."""

    _lifetime_s: float

    async def _status_before(self, request: Request, not_sent: str, signer: Signer | None) -> Claims | Result:
        """The fresh status that a request needs. If none comes, the request's result, which is `unknown`."""
        gateway = request.gateway
        answer = await self._exchange(self._request(gateway, Action.STATUS, None, None), signer=signer)
        if answer.status is not None:
            return answer.status
        if answer.reason == Reason.NOT_PERMITTED:
            raise ValueError(
                f"{not_sent}: {gateway}'s status is needed first, and this key may not ask for it; "
                "name a key that may sign status as status_signer, or with --status-key"
            )
        detail = f"{not_sent}, because the gateway's status is needed first: {answer.detail or answer.reason}"
        return request.unknown(NO_ANSWER if answer.token else answer.reason or NO_ANSWER, detail)

    async def _command(
        self, gateway: str, action: Action, command_id: str | None, expires_at: float | None, **claims: Any
    ) -> Result:
        return await self._exchange(self._request(gateway, action, command_id, expires_at, **claims))

    def _request(
        self, gateway: str, action: Action, command_id: str | None, expires_at: float | None, **claims: Any
    ) -> Request:
        command_id, expires_at = identify(command_id, expires_at, time.time(), self._lifetime_s)
        return Request(gateway=gateway, command_id=command_id, expires_at=expires_at, action=action, **claims)

    @abstractmethod
    async def _exchange(
        self, request: Request, *, settle_only: bool = False, signer: Signer | None = None
    ) -> Result: ...

    @abstractmethod
    def _enrolment(self, gateway: str) -> Enrolment: ...

    @abstractmethod
    def _require_signer(self) -> Signer: ...
