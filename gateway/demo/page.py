"""One page: the chat, the simulated door with its faults, the gateway's alarms, and the last turn's steps."""

import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from firmware_sim import web as simulator
from gateway.assistant.channels import web as chat
from gateway.assistant.service import Assistant
from gateway.assistant.tokens import Identity
from gateway.demo.folder import HOST
from gateway.demo.store import CUSTOMER, DemoStore
from gateway.errors import UserError

STATIC = Path(__file__).with_name("static")
_TOKEN_LIFETIME_S = 7 * 86400


class BrokerChange(BaseModel):
    running: bool


def create_app(
    assistant: Assistant, demo: DemoStore, pin: str | None, console: dict[str, str] | None
) -> FastAPI:
    """`pin` opens the door, if the gateway has stored it. `console` says how to sign in there."""
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)
    # It hands out a token, so a web site that points its own name at loopback must not reach it.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
    run = secrets.token_hex(8)  # A page that sees this change loads itself again.

    @app.middleware("http")
    async def headers(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        response = await call_next(request)
        response.headers["Content-Security-Policy"] = "default-src 'self'; img-src data:"
        response.headers["Cache-Control"] = "no-store"
        return response

    @app.get("/")
    async def page() -> Response:
        return FileResponse(STATIC / "index.html")

    @app.get("/api/token")
    async def token() -> dict[str, str]:
        return {"token": assistant.tokens.issue(Identity(CUSTOMER), _TOKEN_LIFETIME_S)}

    @app.get("/api/state")
    async def state() -> dict[str, Any]:
        # After an outage, alarms arrive ahead of the other events.
        events = [event.claims for event in sorted(demo.reports.events, key=lambda each: each.seq or 0)]
        return {"run": run, "broker": demo.broker.running, "pin": pin, "console": console, "events": events}

    # A PUT, because a foreign web page cannot send one without our consent.
    @app.put("/api/broker")
    async def change_broker(change: BrokerChange) -> dict[str, Any]:
        try:
            await (demo.broker.start() if change.running else demo.broker.stop())
        except UserError as error:
            raise HTTPException(409, str(error)) from None
        return await state()

    @app.get("/api/steps/{command_id}")
    async def steps(command_id: str) -> list[dict[str, Any]]:
        return await assistant.audit.read(command_id=command_id)

    app.mount("/static", StaticFiles(directory=STATIC))
    app.mount("/chat", chat.create_app(assistant))
    app.mount("/sim", simulator.create_app(demo.site, local_only=True, alarms=demo.reports.alarms))
    return app
