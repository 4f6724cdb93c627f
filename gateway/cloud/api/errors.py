"""Every error is `application/problem+json`."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from gateway.cloud.problems import Problem
from gateway.cloud.workers import DATABASE_DOWN, complain_of_database

MEDIA_TYPE = "application/problem+json"
# By the type of pydantic's error. Its own words speak of inputs, dictionaries and patterns.
_PLAIN = {
    "missing": "is missing",
    "extra_forbidden": "is not a known field; check its spelling",
    "json_invalid": "is not valid JSON",
    "string_type": "must be text",
    "string_unicode": "has a character that is not allowed",
    "string_pattern_mismatch": "is empty, too long, or has a character that is not allowed",
    "string_too_short": "must not be empty",
    "string_too_long": "may have at most {max_length} characters",
    "too_long": "may have at most {max_length} items",
    "list_type": "must be a list",
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be at most {le}",
    "value_error": "{error}",
    **dict.fromkeys(("enum", "literal_error"), "must be {expected}"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "must be a whole number"),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "must be a number"),
    **dict.fromkeys(("dict_type", "model_type", "model_attributes_type"), "must be a JSON object"),
}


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


def refusal(error: Any) -> Response:
    """For a Problem, or one of DATABASE_DOWN."""
    if isinstance(error, Problem):
        return problem(error.status, error.reason, error.detail)
    complain_of_database(error)
    detail = "the database does not answer; send the same request again, with the same Idempotency-Key"
    return problem(503, "database_unavailable", detail, {"Retry-After": "1"})


def mistakes(error: RequestValidationError) -> str:
    """The first few, in plain words. The input is left out, because it may be a PIN."""

    def describe(each: Mapping[str, Any]) -> str:
        place = ".".join(str(part)[:64] for part in each["loc"])
        limits = {name: f"{x:.15g}" if isinstance(x, float) else x for name, x in each.get("ctx", {}).items()}
        words = _PLAIN[each["type"]].format(**limits) if each["type"] in _PLAIN else each["msg"]
        return f"{'body' if each['type'] == 'json_invalid' else place}: {words}"

    return "; ".join(map(describe, error.errors()[:10]))


def add_error_handlers(app: FastAPI) -> None:
    async def refused(_: Request, error: Exception) -> Response:
        return refusal(error)

    for kind in (Problem, *DATABASE_DOWN):
        app.add_exception_handler(kind, refused)

    @app.exception_handler(HTTPException)
    async def not_routed(_: Request, error: HTTPException) -> Response:
        reason = HTTPStatus(error.status_code).name.lower()
        return problem(error.status_code, reason, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        if isinstance(error.body, bytes):
            return problem(415, "not_json", "send the body as JSON, with Content-Type: application/json")
        status = 400 if any(each["loc"][0] == "header" for each in error.errors()) else 422
        return problem(status, "invalid_request", mistakes(error))

    @app.exception_handler(Exception)
    async def failed(_: Request, __: Exception) -> Response:
        return problem(500, "internal_error", "the service failed, and its log says why")
