"""What the adapters share. They accept harmless oddities, and never repair or guess."""

import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from gateway.assistant.calls import ToolResult
from gateway.assistant.text import storable
from gateway.common.files import RepeatedKey, unique_keys

Message = dict[str, Any]
MAX_CALLS = 32
MAX_OUTPUT_CHARS = 100_000
CUT_OFF = "cut off at the token limit; raise max_tokens"

_CALL_MARKUP = re.compile(
    r"</?(?:tool_call|tool_use|function|invoke|think)|<[|｜]|\[TOOL_CALLS\]"
    r"""|["'](?:arguments|action|tool_calls|tel)["']\s*:|openDoor""",
    re.IGNORECASE,
)


class Unusable(Exception):
    """The model answered with something that must be neither run nor shown."""


class Unavailable(Exception):
    """The model did not answer. The message never holds the server's words, which may echo a key."""


@dataclass(frozen=True)
class ToolInvocation:
    name: str
    arguments: dict[str, Any]
    id: str = ""


@dataclass(frozen=True, kw_only=True)
class Proposal:
    original: Message  # in the model's own format, fit to be sent back to it
    text: str = ""
    calls: Sequence[ToolInvocation] = field(default=())


class Model(Protocol):
    dialect: str  # names the format of stored messages
    label: str

    async def propose(self, system: str, messages: list[Message]) -> Proposal:
        """Raises Unusable or Unavailable."""

    def results(self, results: Sequence[tuple[ToolInvocation, ToolResult]]) -> list[Message]:
        """The messages that answer a proposal's calls."""

    def said(self, text: str, answer: Proposal | None) -> Message:
        """What the customer was really told, as the model's own message, in place of its `answer`."""

    async def close(self) -> None: ...


def parse_json(text: str) -> Any:
    def not_a_number(name: str) -> None:
        raise ValueError(name)

    try:
        return storable(json.loads(text, object_pairs_hook=unique_keys, parse_constant=not_a_number))
    except RepeatedKey:
        raise Unusable("a JSON key appears twice") from None
    except (ValueError, RecursionError):
        raise Unusable("not one complete JSON value") from None


def response_object(body: str) -> dict[str, Any]:
    """The SDKs do not validate responses, so the adapters read the body themselves."""
    if len(body) > MAX_OUTPUT_CHARS:
        raise Unusable("the response is too long")
    response = parse_json(body)
    if not isinstance(response, dict):
        raise Unusable("the response is not a JSON object")
    return response


def invocation(name: object, arguments: object, call_id: object, taken: set[str]) -> ToolInvocation:
    """Adds the call's id to `taken`. Servers leave ids out and reuse them, and then refuse such a history."""
    for _ in range(2):  # some servers encode the arguments twice
        if isinstance(arguments, str):
            arguments = parse_json(arguments) if arguments.strip() else None
    if not isinstance(name, str) or not name or not isinstance(arguments, dict | None):
        raise Unusable("a call needs a name, and an object as its arguments")
    if not isinstance(call_id, str) or not call_id or call_id in taken:
        call_id = f"call_{secrets.token_hex(8)}"
    taken.add(call_id)
    return ToolInvocation(name, arguments or {}, call_id)


def without_reasoning(text: str) -> str:
    # Some models leave out the opening tag.
    answer = text.rpartition("</think>")[2]
    if "<think>" in answer:
        raise Unusable("its reasoning never ends")
    return answer.strip()


def proposal(original: Message, text: str, calls: Sequence[ToolInvocation]) -> Proposal:
    if len(calls) > MAX_CALLS:
        raise Unusable("too many calls")
    if calls:
        # A server may have lifted these calls out of the reasoning.
        if "<tool_call>" in text:
            raise Unusable("a call stands in its text")
        without_reasoning(text)
        return Proposal(original=original, calls=calls)
    text = without_reasoning(text)
    if not text:
        raise Unusable("no answer and no call")
    if _CALL_MARKUP.search(text):
        raise Unusable('a call leaked into its text; if this model lacks native calls, set api = "json"')
    return Proposal(original=original, text=text)
