"""`POST /v1/commands` and `GET /healthz`."""

import asyncio
from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from gateway import __version__
from gateway.edge.commands.dispatcher import Dispatcher
from gateway.protocol.names import MAX_TOKEN_BYTES, Outcome, Refusal
from gateway.protocol.tokens import TokenRejected

JOSE = "application/jose"
PROBLEM = "application/problem+json"
# Room for white space around a token of the largest size.
MAX_BODY_BYTES = 2 * MAX_TOKEN_BYTES

_OUTCOMES = {
    Outcome.CONFIRMED: (200, "`confirmed`: fresh readback saw it"),
    Outcome.FAILED: (409, "`failed`: it did not release, and never will for this id"),
    Outcome.UNKNOWN: (504, "`unknown`: it may have released"),
    Outcome.PENDING: (428, "`pending`: sign again with the result's `nonce`"),
}
_REFUSALS = {Refusal.MALFORMED: 400, Refusal.TOO_LARGE: 413}
_TOKEN = {JOSE: {"schema": {"type": "string", "description": "A compact JWS"}}}
_PROBLEM_SCHEMA = {
    "type": "object",
    "required": ["reason"],
    "properties": {
        "title": {"type": "string"},
        "status": {"type": "integer"},
        "detail": {"type": "string"},
        "reason": {"type": "string", "enum": list(Refusal)},
    },
}
_RESPONSES: dict[int | str, dict[str, Any]] = {
    **{status: {"description": meaning, "content": _TOKEN} for status, meaning in _OUTCOMES.values()},
    **{
        status: {
            "description": f"{meaning}. No id is reserved",
            "content": {PROBLEM: {"schema": _PROBLEM_SCHEMA}},
        }
        for status, meaning in ((400, "Malformed"), (401, "Not signed for this gateway"), (413, "Over 8 KiB"))
    },
}


def create_app(dispatcher: Dispatcher, takes_commands: Callable[[], bool]) -> FastAPI:
    # The interactive pages would load scripts from the internet.
    app = FastAPI(title="door-gateway", version=__version__, docs_url=None, redoc_url=None)

    @app.post(
        "/v1/commands",
        operation_id="sendCommand",
        response_class=Response,
        responses=_RESPONSES,
        openapi_extra={"requestBody": {"required": True, "content": _TOKEN}},
    )
    async def send_command(request: Request) -> Response:
        """Send a signed `door-command+jwt`, and get the signed `door-result+jwt`. Only `confirmed` is 2xx."""
        try:
            body = await _body(request)
            if body is None:
                too_large = TokenRejected(
                    Refusal.TOO_LARGE, f"a token may have at most {MAX_TOKEN_BYTES} bytes"
                )
                dispatcher.rejected.note(too_large)
                raise too_large
            answering = dispatcher.submit(body, "https")
        except ClientDisconnect:
            return Response(status_code=400)
        except TokenRejected as refusal:
            status = _REFUSALS.get(refusal.reason, 401)
            problem = {
                "title": "Command refused",
                "status": status,
                "reason": refusal.reason,
                "detail": refusal.detail,
            }
            return JSONResponse(problem, status, media_type=PROBLEM)
        # Waited for, not awaited, so that the command finishes whatever becomes of this request.
        await asyncio.wait([answering])
        if answering.cancelled():
            return Response(status_code=503)
        answer = answering.result()
        return Response(answer.token, _OUTCOMES[answer.outcome][0], {"Cache-Control": "no-store"}, JOSE)

    @app.get("/healthz", operation_id="health", responses={503: {"description": "It cannot take commands"}})
    async def health() -> JSONResponse:
        """Whether the gateway can take commands. It says nothing about the doors."""
        able = takes_commands()
        return JSONResponse({"ok": able}, 200 if able else 503)

    return app


async def _body(request: Request) -> bytes | None:
    """None as soon as it is known to be too large."""
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        return None
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            return None
    return body
