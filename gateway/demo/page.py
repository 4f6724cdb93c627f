"""One page: the chat, the simulated door with its faults, and the steps of the last turn."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from firmware_sim import Site
from firmware_sim import web as simulator
from gateway.assistant import web as chat
from gateway.assistant.service import Assistant
from gateway.assistant.tokens import Identity
from gateway.demo.folder import HOST
from gateway.demo.store import CUSTOMER

STATIC = Path(__file__).with_name("static")


def create_app(assistant: Assistant, site: Site) -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)
    # It hands out a token, so a web site that points its own name at loopback must not reach it.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])

    @app.get("/")
    async def page() -> Response:
        policy = {"Content-Security-Policy": "default-src 'self'; img-src data:"}
        return FileResponse(STATIC / "index.html", headers=policy)

    @app.get("/api/token")
    async def token() -> dict[str, str]:
        return {"token": assistant.tokens.issue(Identity(CUSTOMER), 7 * 86400)}

    @app.get("/api/steps/{command_id}")
    async def steps(command_id: str) -> list[dict[str, Any]]:
        return await assistant.audit.read(command_id=command_id)

    app.mount("/static", StaticFiles(directory=STATIC))
    app.mount("/chat", chat.create_app(assistant))
    app.mount("/sim", simulator.create_app(site, local_only=True))
    return app
