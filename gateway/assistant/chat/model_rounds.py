"""Asking the model about one message, and handing it the results of its calls."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime

from gateway.assistant.bookings import utc_now
from gateway.assistant.calls import Caller, ToolResult
from gateway.assistant.models.base import Message, Model, Proposal, ToolInvocation, Unavailable, Unusable
from gateway.assistant.records.audit import Audit
from gateway.assistant.records.turns import PastTurn

log = logging.getLogger(__name__)
MAX_ROUNDS = 4

_SYSTEM_PROMPT = """\
You are the front desk of a self-service study room. Be brief, and write in the customer's language.
When the customer asks you to open the door, {opening}
To book, cancel or extend, call the tool. Never say what the door did or what became of a booking: the \
application tells the customer that itself.
Answer questions about the house rules only from searchRules or from the passages below. Call searchRules \
with the one heading that answers the question, if any does. The headings: {headings}
It is now {now}.
{passages}"""
_ASK_FOR_NUMBER = (
    "ask for the phone number of their booking unless they have typed it, then call openDoor with it. "
    "Never invent a number."
)


def system_prompt(
    ask_phone: bool,
    store_now: datetime | None = None,
    passages: Sequence[str] = (),
    headings: Sequence[str] = (),
) -> str:
    return _SYSTEM_PROMPT.format(
        opening=_ASK_FOR_NUMBER if ask_phone else "call openDoor. It needs no phone number.",
        now=f"{store_now:%Y-%m-%d %H:%M} on the store's clock"
        if store_now
        else f"{utc_now():%Y-%m-%d %H:%M} UTC",
        headings="; ".join(headings),
        passages="\n\n".join(passages),
    )


class ModelRounds:
    def __init__(
        self,
        model: Model,
        audit: Audit,
        caller: Caller,
        text: str,
        history: Sequence[PastTurn],
        budget_s: float,
    ) -> None:
        """`budget_s` is for all the model's requests together."""
        self._model = model
        self._audit = audit
        self._caller = caller
        self._earlier = [*_replay(model, history), {"role": "user", "content": text}]
        self._messages: list[Message] = []
        self._budget_s = budget_s
        self._timeout: asyncio.Timeout | None = None
        self.answer: Proposal | None = None

    async def run(
        self,
        system: str,
        run_call: Callable[[ToolInvocation], Awaitable[ToolResult]],
        wants_more: Callable[[], bool],
    ) -> None:
        """Whatever the model does, this returns. It gets one more try after output that cannot be used."""
        mistakes = 0
        for _ in range(MAX_ROUNDS):
            if self._budget_s <= 0:
                return
            proposal = await self._propose(system)
            if proposal and not proposal.calls:
                self.answer = proposal
                return
            results = [(call, await run_call(call)) for call in proposal.calls] if proposal else []
            if proposal:
                # Every call gets its result, refused ones too, or the server rejects the history.
                self._messages += [proposal.original, *self._model.results(results)]
            mistaken = all(result.reason == "invalid_call" for _, result in results)
            mistakes += mistaken
            if mistakes > 1 or not (mistaken or wants_more()):
                return

    def limit(self, seconds: float) -> None:
        """Wait for the model at most this much longer, in a request that is running too."""
        self._budget_s = min(self._budget_s, seconds)
        if self._timeout and not self._timeout.expired():
            deadline = asyncio.get_running_loop().time() + seconds
            self._timeout.reschedule(min(deadline, self._timeout.when() or deadline))

    def transcript(self, reply: str) -> list[Message]:
        """This turn as the model is shown it later, ending with what the customer was really told."""
        return [*self._messages, self._model.said(reply, self.answer)]

    async def _propose(self, system: str) -> Proposal | None:
        started, proposal = time.monotonic(), None
        try:
            async with asyncio.timeout(self._budget_s) as self._timeout:
                proposal = await self._model.propose(system, [*self._earlier, *self._messages])
            calls = [
                f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})" for call in proposal.calls
            ]
            detail = ", ".join(calls) or f"no call ({len(proposal.text)} characters of text)"
        except Unusable as error:
            detail = f"rejected: {error}"
            log.warning("%s: the model's output was %s", self._caller.command_id, detail)
        except Exception as error:
            self._budget_s = 0
            detail = f"no answer: {error if isinstance(error, Unavailable) else type(error).__name__}"
            log.warning("%s: the model gave %s", self._caller.command_id, detail)
        finally:
            self._timeout = None
        self._budget_s -= time.monotonic() - started
        await self._audit.note(self._caller, "proposal", detail, started)
        return proposal


def _replay(model: Model, history: Sequence[PastTurn]) -> list[Message]:
    messages: list[Message] = []
    for turn in history:
        if turn.reply and turn.memory:
            same = turn.memory.dialect == model.dialect
            messages.append({"role": "user", "content": turn.text})
            messages += turn.memory.messages if same else [model.said(turn.reply, None)]
    return messages
