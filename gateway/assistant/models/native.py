"""Chat Completions through the openai SDK, for any compatible server, and its native `tool_calls`."""

import json
from collections.abc import Sequence
from typing import Any

import openai

from gateway.assistant.calls import ToolResult
from gateway.assistant.config import ModelSettings
from gateway.assistant.models import base, endpoint
from gateway.assistant.models.base import Message, Proposal, ToolInvocation, Unavailable, Unusable

REASONING = "reasoning_content"


class ChatCompletions:
    def __init__(self, settings: ModelSettings) -> None:
        key = endpoint.api_key(settings, "OPENAI_API_KEY")
        self.label = settings.name or "default"
        self._settings = settings
        self._client = openai.AsyncOpenAI(
            base_url=settings.url,
            api_key=key,
            timeout=settings.timeout_s,
            max_retries=1,
            http_client=endpoint.http_client(settings, key),
        )
        self._completions = self._client.chat.completions.with_raw_response
        host = self._client.base_url.host
        # OpenAI's newer models refuse the old name, and many other servers know no other.
        usual_name = "max_completion_tokens" if host == "api.openai.com" else "max_tokens"
        self._limit_name = settings.token_limit_name or usual_name
        self._wants_reasoning = "deepseek" in f"{host} {self.label}".lower()

    async def complete(self, messages: list[Message], **options: Any) -> Message:
        """The assistant's message, with `content` as text."""
        # A server that sends its reasoning may refuse a history in which any assistant message lacks it.
        if self._wants_reasoning or any(REASONING in message for message in messages):
            messages = [{REASONING: "", **each} if each["role"] == "assistant" else each for each in messages]
        request: dict[str, Any] = {
            "model": self.label,
            "messages": messages,
            self._limit_name: self._settings.max_tokens,
            "extra_body": self._settings.extra_body,
        }
        try:
            raw = await self._completions.create(**request, **options)
        except openai.APIStatusError as error:
            raise endpoint.refusal(
                error.status_code, error.body, self._client.api_key, self._settings
            ) from None
        except openai.OpenAIError as error:
            raise Unavailable(type(error).__name__) from None
        response = base.response_object(raw.http_response.text)
        match response:
            # Not judged by `usage`, which may count reasoning that the limit leaves out.
            # A call that is cut off without notice is broken JSON, and is rejected as that.
            case {"choices": [{"finish_reason": "length"}, *_]}:
                raise Unusable(base.CUT_OFF)
            case {"choices": [{"finish_reason": "content_filter"}, *_]}:
                raise Unusable("cut off by the server's content filter")
            case {"choices": [{"message": dict(message)}, *_]}:
                kept = {name: message[name] for name in (REASONING, "tool_calls") if message.get(name)}
                return {"role": "assistant", "content": _text(message.get("content")), **kept}
        raise Unusable("the response holds no message")

    async def close(self) -> None:
        await self._client.close()


def _text(content: object) -> str:
    if isinstance(content, list):
        parts = [part for part in content if isinstance(part, dict) and part.get("type") == "text"]
        return "".join(str(part.get("text", "")) for part in parts)
    return content if isinstance(content, str) else ""


class NativeModel:
    dialect = "openai"

    def __init__(self, server: ChatCompletions, tools: list[Message]) -> None:
        self._server = server
        self._tools = [{"type": "function", "function": tool} for tool in tools]
        self.label = server.label

    async def propose(self, system: str, messages: list[Message]) -> Proposal:
        message = await self._server.complete(
            [{"role": "system", "content": system}, *messages], tools=self._tools, parallel_tool_calls=False
        )
        taken = {call["id"] for each in messages for call in each.get("tool_calls", ())}
        offered = message.pop("tool_calls", [])
        calls = []
        for raw in offered if isinstance(offered, list) else [None]:
            if not isinstance(raw, dict) or not isinstance(function := raw.get("function"), dict):
                raise Unusable("a call names no function")
            call = base.invocation(function.get("name"), function.get("arguments"), raw.get("id"), taken)
            calls.append(call)
            function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
            # Other fields stay: some servers put a signature there that they want back.
            extras = {name: value for name, value in raw.items() if name != "index" and value is not None}
            replay = {**extras, "id": call.id, "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(replay)
        return base.proposal(message, message["content"], calls)

    def results(self, results: Sequence[tuple[ToolInvocation, ToolResult]]) -> list[Message]:
        return [
            {"role": "tool", "tool_call_id": call.id, "content": result.for_model()}
            for call, result in results
        ]

    def said(self, text: str, answer: Proposal | None) -> Message:
        return {**(answer.original if answer else {}), "role": "assistant", "content": text}

    async def close(self) -> None:
        await self._server.close()
