"""Who is calling. A route takes its caller through `Viewer`, `Operator` or `Admin`."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from fastapi.security.utils import get_authorization_scheme_param

from gateway.cloud import service
from gateway.cloud.access import Caller, Role
from gateway.cloud.api.errors import refuse_repeated_keys
from gateway.cloud.problems import Problem

# `app.state.authenticators` lists these. One returns None if the request does not come its way.
Authenticator = Callable[[Request], Awaitable[Caller | None]]


async def service_of(request: Request) -> service.Service:
    fleet: service.Service = request.app.state.fleet
    return fleet


async def by_api_key(request: Request) -> Caller | None:
    scheme, key = get_authorization_scheme_param(request.headers.get("authorization"))
    return await (await service_of(request)).api_keys.identify(key) if scheme.lower() == "bearer" else None


class _WithRole(HTTPBearer):
    """One dependency and not a chain of them, because each adds to the time of an opening."""

    def __init__(self, role: Role) -> None:
        super().__init__(scheme_name="apiKey", description="From `door-gateway fleet add-key`")
        self._role = role

    async def __call__(self, request: Request) -> Any:  # type: ignore[override]
        authenticators: list[Authenticator] = request.app.state.authenticators
        for identify in authenticators:
            if caller := await identify(request):
                if not caller.role.includes(self._role):
                    detail = f"this needs the role {self._role}, and {caller.name} is {caller.role}"
                    raise Problem(403, "forbidden", detail)
                await refuse_repeated_keys(request)
                return caller
        raise Problem(401, "unauthenticated", "send a valid API key in the header Authorization: Bearer KEY")


Service = Annotated[service.Service, Depends(service_of)]
Viewer = Annotated[Caller, Depends(_WithRole(Role.VIEWER))]
Operator = Annotated[Caller, Depends(_WithRole(Role.OPERATOR))]
Admin = Annotated[Caller, Depends(_WithRole(Role.ADMIN))]
