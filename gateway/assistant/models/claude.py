"""Claude's `tool_use`, through the anthropic SDK."""

from collections.abc import Sequence
from typing import Any

import anthropic

from gateway.assistant.calls import ToolResult
from gateway.assistant.config import ModelSettings
from gateway.assistant.models import base, endpoint
from gateway.assistant.models.base import Message, Proposal, ToolInvocation, Unavailable, Unusable


class ClaudeModel:
    dialect = "anthropic"

    def __init__(self, settings: ModelSettings, tools: list[Message]) -> None:
        key = endpoint.api_key(settings, "ANTHROPIC_API_KEY")
        self.label = settings.name or "default"
        self._settings = settings
        self._client = anthropic.AsyncAnthropic(
            # The SDK adds /v1 itself.
            base_url=settings.url and settings.url.rstrip("/").removesuffix("/v1"),
            api_key=key,
            timeout=settings.timeout_s,
            max_retries=1,
            http_client=endpoint.http_client(settings, key),
        )
        self._messages = self._client.messages.with_raw_response
        self._tools = [
            {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
            for tool in tools
        ]

    async def propose(self, system: str, messages: list[Message]) -> Proposal:
        response = await self._create(system, _without_earlier_thinking(messages))
        blocks, stop = response.get("content"), response.get("stop_reason")
        if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
            raise Unusable("the response holds no message")
        if stop == "max_tokens":
            raise Unusable(base.CUT_OFF)
        earlier = [
            block for each in messages if isinstance(each["content"], list) for block in each["content"]
        ]
        taken = {block["id"] for block in earlier if block.get("type") == "tool_use"}
        calls, text = [], ""
        for block in blocks:
            if block.get("type") == "tool_use":
                call = base.invocation(block.get("name"), block.get("input"), block.get("id"), taken)
                calls.append(call)
                block.update(id=call.id, input=call.arguments)
            elif block.get("type") == "text":
                text += str(block.get("text") or "")
        if stop not in (("tool_use",) if calls else ("end_turn", "stop_sequence")):
            raise Unusable(f"it stopped with {str(stop)[:40]}")
        # Within a turn, signed thinking blocks go back unchanged. An empty text block would be refused.
        kept = [block for block in blocks if block.get("type") != "text" or block.get("text")]
        return base.proposal({"role": "assistant", "content": kept}, text, calls)

    async def _create(self, system: str, messages: list[Message]) -> dict[str, Any]:
        request: dict[str, Any] = {
            "model": self.label,
            "system": system,
            "messages": messages,
            "max_tokens": self._settings.max_tokens,
            "tools": self._tools,
            "tool_choice": {"type": "auto", "disable_parallel_tool_use": True},
            "extra_body": self._settings.extra_body,
        }
        try:
            raw = await self._messages.create(**request)
        except anthropic.APIStatusError as error:
            raise endpoint.refusal(
                error.status_code, error.body, self._client.api_key, self._settings
            ) from None
        except anthropic.AnthropicError as error:
            raise Unavailable(type(error).__name__) from None
        await raw.http_response.aread()
        return base.response_object(raw.http_response.text)

    def results(self, results: Sequence[tuple[ToolInvocation, ToolResult]]) -> list[Message]:
        blocks = [
            {
                "type": "tool_result",
                "tool_use_id": call.id,
                "content": result.for_model(),
                "is_error": result.status not in ("confirmed", "ok"),
            }
            for call, result in results
        ]
        return [{"role": "user", "content": blocks}]

    def said(self, text: str, answer: Proposal | None) -> Message:
        return {"role": "assistant", "content": text}

    async def close(self) -> None:
        await self._client.close()


def _without_earlier_thinking(messages: list[Message]) -> list[Message]:
    """A thinking block is valid only under the system prompt that it was made with. Each turn has its own."""
    turn_start = max(
        at for at, each in enumerate(messages) if each["role"] == "user" and isinstance(each["content"], str)
    )
    earlier = []
    for message in messages[:turn_start]:
        content = message["content"]
        if isinstance(content, list):
            content = [
                block for block in content if block.get("type") not in ("thinking", "redacted_thinking")
            ]
        earlier.append({**message, "content": content})
    return [*earlier, *messages[turn_start:]]
