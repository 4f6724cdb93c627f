"""Adds the console to the service's web application."""

from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import RedirectResponse
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from gateway.cloud.console.cookies import by_cookie
from gateway.cloud.console.routes import router

_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "connect")),
    "img-src 'self' blob:",
    *(f"{use} 'none'" for use in ("base-uri", "form-action", "frame-ancestors", "trusted-types")),
    # With no trusted types allowed, the browser refuses to turn any text into markup.
    "require-trusted-types-for 'script'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    # After an upgrade, a browser must not mix old files with new ones.
    "Cache-Control": "no-cache",
}


class _Page(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


async def _to_console() -> Response:
    """The address is relative, so it also works under a proxy's path."""
    return RedirectResponse("console/")


def add_console(app: FastAPI) -> None:
    app.state.authenticators.append(by_cookie)
    app.include_router(router)
    for path in ("/", "/console"):
        app.add_api_route(path, _to_console, include_in_schema=False)
    app.mount("/console", _Page(directory=Path(__file__).with_name("static"), html=True))
