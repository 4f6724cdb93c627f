"""Tool calls as agreed JSON, for a model that has no calls of its own."""

import json
import re
from collections.abc import Sequence
from typing import Protocol

from gateway.assistant.calls import ToolResult
from gateway.assistant.models import base
from gateway.assistant.models.base import Message, Proposal, ToolInvocation, Unusable

_FORMAT = """

Reply with exactly one JSON object and nothing else, in one of these forms:
{"action": "tool_call", "name": "<tool>", "arguments": {...}}
{"action": "answer", "text": "<what to tell the customer>"}
A call's result comes back as {"action": "tool_result", ...}. The tools:
"""
_CODE_BLOCK = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


class Completer(Protocol):
    label: str

    async def complete(self, messages: list[Message]) -> Message: ...

    async def close(self) -> None: ...


class JsonCallsModel:
    dialect = "json"

    def __init__(self, server: Completer, tools: list[Message]) -> None:
        self._server = server
        self._format = _FORMAT + json.dumps(tools)
        self.label = server.label

    async def propose(self, system: str, messages: list[Message]) -> Proposal:
        message = await self._server.complete(
            [{"role": "system", "content": system + self._format}, *messages]
        )
        message.pop("tool_calls", None)
        text = base.without_reasoning(message["content"])
        if block := _CODE_BLOCK.fullmatch(text):
            text = block[1].strip()
        original = {**message, "content": text}
        match base.parse_json(text):
            case {"action": "tool_call", "name": name, **rest}:
                call = base.invocation(name, rest.get("arguments"), None, set())
                return base.proposal(original, "", [call])
            case {"action": "answer", "text": str(answer)}:
                return base.proposal(original, answer, [])
        raise Unusable("neither of the agreed forms")

    def results(self, results: Sequence[tuple[ToolInvocation, ToolResult]]) -> list[Message]:
        ((call, result),) = results
        body = {"action": "tool_result", "id": call.id, "name": call.name}
        content = json.dumps({**body, "result": json.loads(result.for_model())}, ensure_ascii=False)
        return [{"role": "user", "content": content}]

    def said(self, text: str, answer: Proposal | None) -> Message:
        content = json.dumps({"action": "answer", "text": text}, ensure_ascii=False)
        return {**(answer.original if answer else {}), "role": "assistant", "content": content}

    async def close(self) -> None:
        await self._server.close()
