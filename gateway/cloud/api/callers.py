"""Who is calling. A route takes its caller from `authenticate`, through `Viewer`, `Operator` or `Admin`."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from gateway.cloud import service
from gateway.cloud.access import Caller, Role
from gateway.cloud.problems import Problem

# `app.state.authenticators` lists these. One returns None if the request does not come its way.
Authenticator = Callable[[Request], Awaitable[Caller | None]]
_bearer = HTTPBearer(auto_error=False, scheme_name="apiKey", description="From `door-gateway fleet add-key`")


async def _fleet(request: Request) -> service.Service:
    fleet: service.Service = request.app.state.fleet
    return fleet


async def by_api_key(request: Request) -> Caller | None:
    bearer = await _bearer(request)
    return await (await _fleet(request)).api_keys.identify(bearer.credentials) if bearer else None


async def authenticate(request: Request, _for_openapi: Annotated[object, Depends(_bearer)]) -> Caller:
    authenticators: list[Authenticator] = request.app.state.authenticators
    for identify in authenticators:
        if caller := await identify(request):
            return caller
    raise Problem(401, "unauthenticated", "send a valid API key in the header Authorization: Bearer KEY")


def _with_role(role: Role) -> Any:
    async def check(caller: Annotated[Caller, Depends(authenticate)]) -> Caller:
        if not caller.role.includes(role):
            raise Problem(403, "forbidden", f"this needs the role {role}, and {caller.name} is {caller.role}")
        return caller

    return Depends(check)


Service = Annotated[service.Service, Depends(_fleet)]
Viewer = Annotated[Caller, _with_role(Role.VIEWER)]
Operator = Annotated[Caller, _with_role(Role.OPERATOR)]
Admin = Annotated[Caller, _with_role(Role.ADMIN)]
