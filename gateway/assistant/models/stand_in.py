"""A few rules that speak agreed JSON, so that everything runs without a key. Not a language model."""

import json
from typing import Any

from gateway.assistant import phones
from gateway.assistant.consent import booking_words, phrases
from gateway.assistant.consent.intent import Kind, read_intent
from gateway.assistant.models.base import Message
from gateway.assistant.replies import Replies
from gateway.assistant.text import Language, fold, language_of

_RESULT = '{"action": "tool_result"'


class StandIn:
    label = "rule-based stand-in (not a language model)"

    async def complete(self, messages: list[Message]) -> Message:
        return {"role": "assistant", "content": json.dumps(_decide(messages), ensure_ascii=False)}

    async def close(self) -> None:
        """It holds no connection."""


def _decide(messages: list[Message]) -> dict[str, Any]:
    said = [each["content"] for each in messages if each["role"] == "user"]
    said = [text for text in said if not text.startswith(_RESULT)]
    language: Language = "zh"
    for text in said:
        language = language_of(text, language)
    if messages[-1]["content"].startswith(_RESULT):
        if '"status": "confirmed"' in messages[-1]["content"]:
            return _answer("祝您学习愉快！" if language == "zh" else "Enjoy your session!")
        return _answer(Replies(language)("help"))
    text, kind = fold(said[-1]), read_intent(said[-1])
    if kind is Kind.STATUS:
        return _call("getDoorStatus")
    numbers = [number for each in said for number in sorted(phones.find(each))]
    if numbers and kind in (Kind.REQUEST, Kind.NUMBER, Kind.OPEN_IT):
        return _call("openDoor", tel=numbers[-1])
    if kind is Kind.OTHER and (wanted := booking_words.read_request(text, None)) and not wanted[1]:
        return _call(wanted[0].tool, **wanted[0].arguments)
    if kind is Kind.OTHER and phrases.QUESTION.search(text):
        return _call("searchRules", query=said[-1])
    return _answer(Replies(language)("number_missing" if kind is Kind.REQUEST else "help"))


def _call(name: str, **arguments: object) -> dict[str, Any]:
    return {"action": "tool_call", "name": name, "arguments": arguments}


def _answer(text: str) -> dict[str, Any]:
    return {"action": "answer", "text": text}
