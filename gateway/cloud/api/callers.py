"""Who is calling. A route takes its caller through `Viewer`, `Operator` or `Admin`."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from starlette.types import ASGIApp, Receive, Scope, Send

from gateway.cloud import service
from gateway.cloud.access import Caller, Role
from gateway.cloud.api.errors import refusal
from gateway.cloud.limits import bearer_token, read_body
from gateway.cloud.problems import Problem
from gateway.cloud.workers import DATABASE_DOWN

# Without a caller, a body can only be a name and a password.
MAX_BODY_BYTES, MAX_ANONYMOUS_BYTES = 1 << 20, 16 << 10
_MAX_ENROL_BYTES = 512 << 10  # A joining Pi sends its doors and its wiring.
_PROXY_HEADERS = {b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-proto", b"x-real-ip"}

# `app.state.authenticators` lists these. One returns None if the request does not come its way.
Authenticator = Callable[[Request], Awaitable[Caller | None]]


async def service_of(request: Request) -> service.Service:
    fleet: service.Service = request.app.state.fleet
    return fleet


async def by_api_key(request: Request) -> Caller | None:
    key = bearer_token(request.scope)
    return await (await service_of(request)).api_keys.identify(key) if key else None


class CheckCaller:
    """Finds the caller before any of the body is read, and then holds the body to its limits."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] == "http":
            try:
                limit = _MAX_ENROL_BYTES if scope["path"] == "/join/enrol" else MAX_ANONYMOUS_BYTES
                if _needs_caller(scope):
                    scope["caller"], limit = await _identify(Request(scope)), MAX_BODY_BYTES
                receive = await read_body(scope, receive, limit)
            except (Problem, *DATABASE_DOWN) as error:
                answer = refusal(error)
        await answer(scope, receive, send)


def _needs_caller(scope: Scope) -> bool:
    path: str = scope["path"]
    if path == "/metrics":
        # An nginx that adds no header still shows itself by speaking HTTP/1.0.
        return scope["http_version"] == "1.0" or any(name in _PROXY_HEADERS for name, _ in scope["headers"])
    return path.startswith(("/v1/", "/console/api/")) and path != "/console/api/session"


async def _identify(request: Request) -> Caller:
    authenticators: list[Authenticator] = request.app.state.authenticators
    for identify in authenticators:
        if caller := await identify(request):
            return caller
    raise Problem(401, "unauthenticated", "send a valid API key in the header Authorization: Bearer KEY")


class _WithRole(HTTPBearer):
    """As an HTTPBearer, it tells the OpenAPI document that the route needs a key."""

    def __init__(self, role: Role) -> None:
        super().__init__(scheme_name="apiKey", description="From `door-gateway fleet add-key`")
        self._role = role

    async def __call__(self, request: Request) -> Any:  # type: ignore[override]
        caller: Caller = request.scope["caller"]
        if not caller.role.includes(self._role):
            detail = f"this needs the role {self._role}, and {caller.name} is {caller.role}"
            raise Problem(403, "forbidden", detail)
        return caller


Service = Annotated[service.Service, Depends(service_of)]
Viewer = Annotated[Caller, Depends(_WithRole(Role.VIEWER))]
Operator = Annotated[Caller, Depends(_WithRole(Role.OPERATOR))]
Admin = Annotated[Caller, Depends(_WithRole(Role.ADMIN))]
