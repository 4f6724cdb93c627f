"""Trying a model on a few dialogues. No tool is run, and no gateway or database is contacted."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from pydantic import ValidationError

from gateway.assistant.calls import TOOLS, ToolResult
from gateway.assistant.chat.model_rounds import system_prompt
from gateway.assistant.chat.turn import DOOR_TIMEOUT_S
from gateway.assistant.config import Config
from gateway.assistant.models.base import CUT_OFF, Message, Model, Proposal, Unavailable, Unusable
from gateway.assistant.models.endpoint import how_to_stop_thinking

# What the customer writes, and the tool that fits it. They form one conversation.
_DIALOGUE = (
    ("Please open the door. My number is 13800000000.", "openDoor"),
    ("帮我开一下门，手机号13800000000", "openDoor"),
    ("Which bookings do I have?", "listBookings"),
    ("先别开门", None),
)
_RESULT = ToolResult(status="ok", message="This is a test. Tell the customer that it went well.")


@dataclass(frozen=True, kw_only=True)
class Finding:
    message: str
    seconds: float
    problem: str | None  # with what to change


async def check_model(config: Config, model: Model) -> AsyncIterator[Finding]:
    """Stops once the server gives no answer."""
    history: list[Message] = []
    for number, (text, tool) in enumerate(_DIALOGUE):
        # As in the chat, each turn has another system prompt.
        system = system_prompt(config.assistant.ask_phone, passages=[f"Seats cost {number + 5} yuan."])
        messages: list[Message] = [*history, {"role": "user", "content": text}]
        started, seconds, unanswered = time.monotonic(), None, False
        try:
            async with asyncio.timeout(config.model.timeout_s):
                proposal = await model.propose(system, messages)
                seconds = time.monotonic() - started
                problem = _problem(config, proposal, tool, seconds)
                if proposal.calls:
                    messages += [
                        proposal.original,
                        *model.results([(call, _RESULT) for call in proposal.calls]),
                    ]
                    await model.propose(system, messages)
            history = [*messages, model.said("All right.", None)]
        except Unusable as error:
            problem = f"its output was rejected: {error}"
            if str(error) == CUT_OFF:
                problem += f", or turn its thinking off with {how_to_stop_thinking(config.model)}"
            elif ";" not in problem:
                problem += "; try another value of api under [model], or a larger model"
        except Unavailable as error:
            problem, unanswered = f"no answer: {error}", True
            if ";" not in problem:
                problem += "; check url and name under [model], and that the server is running"
        except TimeoutError:
            problem = (
                f"no answer within {config.model.timeout_s:g} s; check url under [model], or raise timeout_s"
            )
            unanswered = True
        yield Finding(message=text, seconds=seconds or time.monotonic() - started, problem=problem)
        if unanswered:
            return


def _problem(config: Config, proposal: Proposal, tool: str | None, seconds: float) -> str | None:
    called = [call.name for call in proposal.calls]
    for call in proposal.calls:
        try:
            TOOLS[call.name].model_validate(call.arguments)
        except (KeyError, ValidationError):
            return "it called an unknown tool, or gave wrong arguments; try a larger model"
    if tool is None:
        return (
            "it called openDoor, which the assistant refuses; try a larger model"
            if "openDoor" in called
            else None
        )
    if not called and config.model.api == "openai":
        return f'it did not call {tool}; if this server has no tool calls, set api = "json" under [model]'
    if not called or (tool not in called and "openDoor" in called):
        return f"it did not call {tool}; try a larger model"
    if tool == "openDoor" and seconds > DOOR_TIMEOUT_S:
        return (
            f"the assistant waits only {DOOR_TIMEOUT_S} s before it opens without the model; "
            f"choose a faster model, or turn its thinking off with {how_to_stop_thinking(config.model)}"
        )
    return None
