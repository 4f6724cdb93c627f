"""Every error is `application/problem+json`."""

import contextlib
import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from gateway.cloud.problems import Problem
from gateway.cloud.workers import DATABASE_DOWN, complain_of_database
from gateway.common.files import RepeatedKey, unique_keys

MEDIA_TYPE = "application/problem+json"
# The enrolment record of a store with thousands of lockers fits.
MAX_BODY_BYTES = 1 << 20


class ProblemDetails(BaseModel):
    title: str
    status: int
    reason: str = Field(description="A word for programs")
    detail: str = Field(description="A sentence for people")


PROBLEMS: dict[int | str, dict[str, Any]] = {
    "default": {
        "description": "The request was refused, or the service failed",
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}},
    }
}


def problem(status: int, reason: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    body = ProblemDetails(title=HTTPStatus(status).phrase, status=status, reason=reason, detail=detail)
    challenge = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else {}
    return Response(body.model_dump_json(), status, {**(headers or {}), **challenge}, MEDIA_TYPE)


class _BodyLimit:
    """Starlette's own refusal is plain text."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = RequestBodyLimitMiddleware(app, MAX_BODY_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        length = Headers(scope=scope).get("content-length", "0") if scope["type"] == "http" else "0"
        too_large = int(length) > MAX_BODY_BYTES
        answer = problem(413, "too_large", "a body may have at most 1 MiB") if too_large else self._app
        await answer(scope, receive, send)


async def refuse_repeated_keys(request: Request) -> None:
    """FastAPI has its own answer to a body that is not JSON."""
    with contextlib.suppress(ValueError, RecursionError):
        try:
            json.loads(await request.body(), object_pairs_hook=unique_keys)
        except RepeatedKey as error:
            raise Problem(422, "invalid_request", f"body: {error}") from None


def add_error_handlers(app: FastAPI) -> None:
    app.add_middleware(_BodyLimit)

    @app.exception_handler(Problem)
    async def refused(_: Request, error: Problem) -> Response:
        return problem(error.status, error.reason, error.detail)

    @app.exception_handler(HTTPException)
    async def not_routed(_: Request, error: HTTPException) -> Response:
        reason = "too_large" if error.status_code == 413 else HTTPStatus(error.status_code).name.lower()
        return problem(error.status_code, reason, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        if isinstance(error.body, bytes):
            return problem(415, "not_json", "send the body as JSON, with Content-Type: application/json")
        # The input is left out, because it may be a PIN.
        mistakes = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:10])
        status = 400 if any(each["loc"][0] == "header" for each in error.errors()) else 422
        return problem(status, "invalid_request", "; ".join(mistakes))

    async def database_down(_: Request, error: Any) -> Response:
        complain_of_database(error)
        detail = "the database does not answer; send the same request again, with the same Idempotency-Key"
        return problem(503, "database_unavailable", detail, {"Retry-After": "1"})

    for kind in DATABASE_DOWN:
        app.add_exception_handler(kind, database_down)

    @app.exception_handler(Exception)
    async def failed(_: Request, __: Exception) -> Response:
        return problem(500, "internal_error", "the service failed, and its log says why")
