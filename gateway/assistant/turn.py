"""One customer message: the model proposes, this code decides, and the reply follows from what happened.

What the customer clearly asked for is done even if the model proposes nothing.
"""

import dataclasses
import time
from collections.abc import Sequence
from typing import Any, Protocol

from pydantic import ValidationError

from gateway.assistant.buttons import Button, open_button, open_buttons
from gateway.assistant.config import Config
from gateway.assistant.consent import booking_words, phrases
from gateway.assistant.consent.decision import Circumstances, Consent, reason_not_to_open
from gateway.assistant.consent.intent import Kind
from gateway.assistant.consent.prose import allows_prose, safe_to_show
from gateway.assistant.model_rounds import ModelRounds, system_prompt
from gateway.assistant.models.base import Model, ToolInvocation
from gateway.assistant.store.audit import Audit
from gateway.assistant.store.turns import Memory, PastTurn
from gateway.assistant.text import fold
from gateway.assistant.tool_runner import ToolRunner, which_door
from gateway.assistant.tools import (
    TOOLS,
    Arguments,
    BookSeat,
    Caller,
    GetDoorStatus,
    ListBookings,
    OpenDoor,
    SearchRules,
    ToolResult,
)

# Someone is waiting outside, and the reply does not depend on the model.
DOOR_TIMEOUT_S = 3
# The lock is released while the model finds its words.
WORDING_TIMEOUT_S = 2
MAX_NUMBERS_TRIED = 4
# All other replies carry the button, since any message may be a request in words that we do not know.
_NO_OPEN_BUTTON = {"number_missing", "no_booking", "too_early", "booked"}


class Tools(Protocol):
    async def run(self, caller: Caller, arguments: Arguments) -> ToolResult: ...


@dataclasses.dataclass(frozen=True, kw_only=True)
class TurnServices:
    """What every turn works with. `tools` is the runner itself, or the way to it through MCP."""

    config: Config
    model: Model
    tools: Tools
    tool_runner: ToolRunner
    audit: Audit


class Turn:
    def __init__(
        self,
        services: TurnServices,
        caller: Caller,
        text: str,
        consent: Consent,
        history: Sequence[PastTurn],
        circumstances: Circumstances,
    ) -> None:
        self._services = services
        self._settings = services.config.assistant
        self._caller = caller
        self._consent = consent
        self._circumstances = circumstances
        self._text = text
        self._say = services.tool_runner.replies(caller)
        self._rule = services.tool_runner.search(text, self._say)
        self._results: dict[Arguments, ToolResult] = {}  # of calls other than openDoor
        self._model_called_open = False
        self._booking: ToolResult | None = None  # of the offer that was accepted
        self._attempt: ToolResult | None = None  # of the attempt to open, whether or not a command went out
        self.rounds = ModelRounds(
            services.model, services.audit, caller, text, history, services.config.model.timeout_s
        )

    @property
    def opening(self) -> ToolResult | None:
        """The result of this turn's command, if one was sent."""
        return self._attempt if self._attempt and self._attempt.door else None

    async def run(self) -> tuple[str, Memory]:
        """The reply, and what the next turn needs to know."""
        consent = self._consent
        standing = "a request to open stands" if consent.request else "no request to open"
        await self._note("intent", f"{'button' if consent.pressed else consent.intent.kind}; {standing}")
        if consent.offer:
            self._booking = await self._book(consent.offer, agreed=True)
        if not consent.pressed:
            if consent.about_door or consent.offer:
                self.rounds.limit(DOOR_TIMEOUT_S)
            passages = [each["text"] for each in self._rule.data.get("passages", ())]
            system = system_prompt(self._settings.ask_phone, self._circumstances.store_now, passages)
            await self.rounds.run(system, self._run_call, self._wants_more)
        result = await self._conclude()
        reply, asks = result.message, result.reason == "ask_to_open"
        if self._booking and result is not self._booking:
            reply = f"{self._booking.message} {reply}"
        elif result.reason == "booked" and result.data["current"] and consent.door_pending:
            reply, asks = f"{reply} {self._say('ask_to_open')}", True
        reply = self._with_prose(result, reply)
        sent = self.opening is not None or result.status == "repeated"
        spoke_of_door = consent.intent.kind not in (Kind.OTHER, Kind.YES) or consent.intent.numbers
        return reply, Memory(
            language=self._caller.language,
            request=None if sent or consent.request != self._caller.command_id else consent.request,
            door=consent.door,
            asked_to_open=asks,
            asked_which_door=result.reason == "which_door",
            offer=result.data.get("offer"),
            may_retry=result.status != "confirmed" and (sent or result.reason == "not_connected"),
            door_pending=result.status != "confirmed" and bool(spoke_of_door or consent.door_pending),
            buttons=self._buttons(result, asks),
            answered_at=time.time(),
            dialect=self._services.model.dialect,
            messages=self.rounds.transcript(reply),
        )

    def _wants_more(self) -> bool:
        results = [*self._results.values(), *filter(None, [self._attempt])]
        if any(result.status not in ("ok", "confirmed") for result in results):
            return False  # no wording of the model's would be shown
        if self._model_called_open and not self._attempt:
            return False
        # A model may look at the bookings first, and open next.
        unfinished = reason_not_to_open(self._consent) is None and self._attempt is None
        return unfinished or self._settings.replies == "model"

    async def _run_call(self, call: ToolInvocation) -> ToolResult:
        try:
            arguments = TOOLS[call.name].model_validate(call.arguments)
        except (KeyError, ValidationError):
            await self._note("checks", "refused: no such tool, or wrong arguments")
            return ToolResult(status="refused", reason="invalid_call", message="No such tool or arguments.")
        if isinstance(arguments, OpenDoor):
            self._model_called_open = True
            return await self._open()
        if isinstance(arguments, BookSeat) and self._booking:
            return self._booking  # the yes was to this, and nothing else
        return await self._run_tool(arguments)

    async def _run_tool(self, arguments: Arguments) -> ToolResult:
        if arguments not in self._results:
            self._results[arguments] = await self._services.tools.run(self._caller, arguments)
        return self._results[arguments]

    async def _book(self, wanted: dict[str, Any], *, agreed: bool = False) -> ToolResult:
        try:
            arguments = BookSeat.model_validate(wanted)
        except ValidationError:
            return self._fixed("bad_length")
        return await self._services.tools.run(dataclasses.replace(self._caller, agreed=agreed), arguments)

    async def _open(self) -> ToolResult:
        """Only numbers that the customer typed are checked, whichever one a model passed."""
        consent = self._consent
        if self._attempt:
            return self._attempt
        if reason := reason_not_to_open(consent):
            await self._note("checks", f"refused: {reason}")
            doors = self._circumstances.doors.booked
            if reason == "number_missing" and len(doors) > 1 and consent.door is None:
                return which_door(doors, self._say)  # first, because its buttons need no number
            return self._fixed(reason)
        caller = dataclasses.replace(
            self._caller, request=consent.request, door=consent.door, pressed=consent.pressed, agreed=True
        )
        # The button depends on as little as possible, so it does not go through MCP.
        tools = self._services.tool_runner if consent.pressed else self._services.tools
        numbers: list[str | None] = [*sorted(consent.typed)[:MAX_NUMBERS_TRIED]]
        for number in numbers or [None]:
            self._attempt = result = await tools.run(caller, OpenDoor(tel=number))
            if result.reason != "number_not_yours":
                break
        self.rounds.limit(WORDING_TIMEOUT_S)
        return result

    async def _conclude(self) -> ToolResult:
        """The result that the reply is made from."""
        consent, text = self._consent, fold(self._text)
        if self._attempt:
            return self._attempt
        if self._booking and not (consent.request and self._booking.data.get("current")):
            return self._booking
        if consent.request:
            return await self._open()
        if consent.intent.kind is Kind.CANCEL:
            return self._fixed("cancelled")
        if consent.changed_offer:
            return await self._book(consent.changed_offer)
        if consent.intent.kind is Kind.OTHER and (result := await self._about_bookings(text)):
            return result
        # A model's own search may have found less than the customer's words do.
        useful = [each for each in self._results.values() if each.reason != "no_rule" or not self._rule.data]
        if useful:
            return useful[-1]
        if consent.intent.kind is Kind.STATUS:
            return await self._run_tool(GetDoorStatus())
        return self._without_tools(text)

    async def _about_bookings(self, text: str) -> ToolResult | None:
        if booking_words.ASKS_TO_CANCEL.search(text):
            how = self._fixed("how_to_cancel")
            if self._rule.data:
                return self._rule.model_copy(update={"message": f"{self._rule.message}\n{how.message}"})
            return how
        if phrases.ABOUT_RULES.search(text):
            return None
        if booking_words.ASKS_FOR_LIST.search(text):
            return await self._run_tool(ListBookings())
        proposed = any(isinstance(arguments, BookSeat) for arguments in self._results)
        if proposed or not booking_words.ASKS_TO_BOOK.search(text):
            return None
        wanted = booking_words.read_booking_time(text, self._circumstances.store_now)
        return self._fixed("unclear_time") if wanted.unclear else await self._book(wanted.given)

    def _without_tools(self, text: str) -> ToolResult:
        intent = self._consent.intent
        names_door = intent.numbers or phrases.DOOR_NAMED.search(phrases.HOURS.sub("", text))
        if self._rule.data and not names_door and (intent.question or intent.kind is Kind.OTHER):
            return self._rule
        reason = reason_not_to_open(self._consent)
        if reason == "ask_to_open" or intent.kind is Kind.DOOR:
            return self._fixed(reason or "no_request")
        asks_about_rules = intent.question or phrases.ABOUT_RULES.search(text)
        return self._rule if asks_about_rules and not self._rule.data else self._fixed("help")

    def _with_prose(self, result: ToolResult, reply: str) -> str:
        """A model's words go beside a confirmed opening, or answer something that is plainly not the door."""
        consent, answer = self._consent, self.rounds.answer
        prose = answer.text if answer and self._settings.free_text else ""
        if result.status == "confirmed":
            # Words written before the opening say nothing about it.
            shown = self._model_called_open and safe_to_show(prose, consent.language, door_confirmed=True)
            return f"{reply}\n{prose}" if shown else reply
        if consent.about_door or consent.door_pending or self._model_called_open:
            return reply
        if not allows_prose(self._text) or not safe_to_show(prose, consent.language):
            return reply
        searched = any(isinstance(arguments, SearchRules) for arguments in self._results)
        if result.reason == "help" or (result.reason == "no_rule" and not searched):
            return prose
        return f"{prose}\n\n{reply}" if result.status == "ok" else reply

    def _buttons(self, result: ToolResult, asks_to_open: bool) -> list[Button]:
        language = self._caller.language
        if "offer" in result.data:
            return [Button(self._say(word), self._say(word)) for word in ("book_it", "no_thanks")]
        if "doors" in result.data:
            return [open_button(language, door["id"], door["name"]) for door in result.data["doors"]]
        if result.status == "confirmed" or (result.reason in _NO_OPEN_BUTTON and not asks_to_open):
            return []
        doors = self._circumstances.doors.booked
        if result.door and len(doors) != 1:
            return [open_button(language, result.door.get("door"))]
        return open_buttons(language, doors)

    def _fixed(self, key: str) -> ToolResult:
        return ToolResult(status="refused", reason=key, message=self._say(key))

    async def _note(self, step: str, detail: str) -> None:
        await self._services.audit.note(self._caller, step, detail)
