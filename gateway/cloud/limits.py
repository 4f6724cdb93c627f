"""The limits on what a request may hold. They are checked before a web framework sees its body."""

import json
from typing import Annotated, Any

from pydantic import AfterValidator
from starlette.types import Message, Receive, Scope

from gateway.cloud.problems import Problem
from gateway.common.files import RepeatedKey, unique_keys

MAX_DEPTH = 16
# The enrolment record of a store with thousands of lockers fits.
MAX_VALUES = 20_000


def _header(scope: Scope, name: bytes) -> str:
    return next((value.decode("latin-1") for key, value in scope["headers"] if key == name), "")


def bearer_token(scope: Scope) -> str | None:
    scheme, _, token = _header(scope, b"authorization").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


async def read_body(scope: Scope, receive: Receive, max_bytes: int) -> Receive:
    """Returns a `receive` that gives the body again. Raises Problem."""
    length, body, more = int(_header(scope, b"content-length") or 0), bytearray(), True
    while more and max(length, len(body)) <= max_bytes:
        message = await receive()
        if message["type"] != "http.request":
            raise Problem(400, "incomplete", "the connection ended before the body did")
        body += message.get("body", b"")
        more = message.get("more_body", False)
    if max(length, len(body)) > max_bytes:
        size = f"{max_bytes >> 20} MiB" if max_bytes >> 20 else f"{max_bytes >> 10} KiB"
        raise Problem(413, "too_large", f"a body may have at most {size}")
    if body:
        _check_json(body)
    unread = [{"type": "http.request", "body": bytes(body)}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again


def _check_json(body: bytearray) -> None:
    try:
        level, count = [json.loads(body, object_pairs_hook=unique_keys)], 0
    except RepeatedKey as error:
        raise _invalid(str(error)) from None
    except RecursionError:
        raise _invalid(f"may be nested at most {MAX_DEPTH} deep") from None
    except ValueError:
        return  # The route has its own answer to a body that is not JSON.
    for _ in range(MAX_DEPTH + 1):
        holders = [each for each in level if isinstance(each, dict | list)]
        if not holders:
            return
        if (count := count + sum(map(len, holders))) > MAX_VALUES:
            raise _invalid(f"may hold at most {MAX_VALUES:,} values")
        level = [value for each in holders for value in (each.values() if isinstance(each, dict) else each)]
    raise _invalid(f"may be nested at most {MAX_DEPTH} deep")


def _invalid(detail: str) -> Problem:
    return Problem(422, "invalid_request", f"body: {detail}")


def _shallow(value: Any, depth: int = MAX_DEPTH + 1) -> Any:
    if not isinstance(value, dict | list):
        return value
    if not depth:
        return "…"
    if isinstance(value, list):
        return [_shallow(each, depth - 1) for each in value]
    return {name: _shallow(each, depth - 1) for name, each in value.items()}


# For an answer. Release 0.1.0 stored JSON of any depth, and pydantic cannot write all of it.
StoredJson = Annotated[dict[str, Any], AfterValidator(_shallow)]
