"""One customer message: the model proposes, this code decides, and the reply follows from what happened.

What the customer clearly asked for is done even if the model proposes nothing.
"""

import dataclasses
import logging
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

from pydantic import ValidationError

from gateway.assistant import phones
from gateway.assistant.buttons import NO_OPEN_BUTTON, offer_buttons, reply_buttons
from gateway.assistant.calls import (
    TOOLS,
    Arguments,
    Call,
    Caller,
    Change,
    GetDoorStatus,
    Offer,
    OpenDoor,
    SearchRules,
    ToolResult,
)
from gateway.assistant.chat.model_rounds import ModelRounds, system_prompt
from gateway.assistant.config import Config
from gateway.assistant.consent import booking_words, phrases
from gateway.assistant.consent.decision import Circumstances, Consent
from gateway.assistant.consent.intent import Kind
from gateway.assistant.consent.prose import safe_to_show
from gateway.assistant.models.base import Model, ToolInvocation
from gateway.assistant.records.audit import Audit
from gateway.assistant.records.turns import Memory, PastTurn
from gateway.assistant.text import fold
from gateway.assistant.tools.changes import not_confirmed
from gateway.assistant.tools.help import Help
from gateway.assistant.tools.runner import ToolRunner, which_door

log = logging.getLogger(__name__)
# Someone is waiting outside, and the reply does not depend on the model.
DOOR_TIMEOUT_S = 3
# The lock is released while the model finds its words.
WORDING_TIMEOUT_S = 2
MAX_NUMBERS_TRIED = 4
MAX_OFFER_REPEATS = 2
# Unless they open, these get the question whether to open now.
_MAY_BE_REQUESTS = {Kind.UNSURE, Kind.STATUS, Kind.NUMBER, Kind.OPEN_IT, Kind.ONLY_DOOR_NAME}
_ONLY_YES = {Kind.YES, Kind.BOOK_IT, Kind.CANCEL_IT, Kind.EXTEND_IT}


class Tools(Protocol):
    async def run(self, caller: Caller, arguments: Arguments) -> ToolResult: ...


@dataclasses.dataclass(frozen=True, kw_only=True)
class TurnServices:
    """What every turn works with. `tools` is the runner itself, or the way to it through MCP."""

    config: Config
    model: Model
    tools: Tools
    tool_runner: ToolRunner
    help: Help
    audit: Audit

    def __post_init__(self) -> None:
        if self.config.assistant.replies == "model" and not self.config.assistant.free_text:
            log.warning('replies = "model" shows no words of the model until you set free_text = true')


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
        self._caller = dataclasses.replace(
            caller, offer=consent.offer.model_dump() if consent.offer else None
        )
        self._texts = [*(turn.text for turn in history), text]
        self._consent = consent
        self._circumstances = circumstances
        self._written, self._text = text, fold(text)
        self._about_door = consent.kind not in (Kind.OTHER, Kind.SMALL_TALK, *_ONLY_YES)
        self._say = services.tool_runner.replies(caller)
        self._results: dict[Arguments, ToolResult] = {}  # of calls other than openDoor
        self._model_called_open = False
        self.change: ToolResult | None = None  # of the offer that was accepted
        self._attempt: ToolResult | None = None  # of the attempt to open, whether or not a command went out
        self.rounds = ModelRounds(
            services.model, services.audit, caller, text, history, services.config.model.timeout_s
        )

    @cached_property
    def _rule(self) -> ToolResult:
        return self._services.tool_runner.search(self._caller, self._written)

    @property
    def opening(self) -> ToolResult | None:
        """The result of this turn's command, if one was sent."""
        return self._attempt if self._attempt and self._attempt.door else None

    async def run(self) -> tuple[str, Memory]:
        """The reply, and what the next turn needs to know."""
        consent = self._consent
        standing = "a request to open stands" if consent.request else "no request to open"
        self._services.audit.hold(
            self._caller, "intent", f"{'button' if consent.pressed else consent.kind}; {standing}"
        )
        if consent.accepted and consent.offer:
            self.change = await self._accept(consent.offer)
        elif not (consent.pressed or consent.help or consent.call):
            await self._ask_model()
        result = await self._conclude()
        if consent.pressed and result.status != "confirmed" and not self._circumstances.store:
            self._circumstances = await self._services.tool_runner.circumstances(self._caller)
        reply, asks = result.message, self._asks_to_open(result)
        if self.change and result is not self.change:
            reply = f"{self.change.message} {reply}"
        if not asks:
            reply = self._with_prose(result, reply)
        elif result.reason != "ask_to_open":
            reply = f"{reply.removesuffix(self._say('how_to_enter')).rstrip()}\n{self._question().message}"
        language, doors = self._caller.language, self._circumstances.doors.booked
        buttons = reply_buttons(result, asks, language, doors)
        offer = Offer.model_validate(result.data["offer"]) if "offer" in result.data else None
        if offer:
            buttons = offer_buttons(language, offer) + (buttons if self._about_door or doors else [])
        elif not asks and (again := await self._offer_again(result)):
            reply, offer = f"{reply}\n\n{again[0]}", again[1]
            buttons = offer_buttons(language, offer) + buttons
        answered = consent.accepted or consent.kind is Kind.NO
        sent = self.opening is not None or result.status == "repeated"
        lacks_number = result.reason in ("number_missing", "number_not_yours")
        return reply, Memory(
            language=self._caller.language,
            request=self._caller.command_id if lacks_number else None,
            door=consent.door,
            asked_to_open=asks,
            asked_which_door=result.reason == "which_door",
            offered=offer or (None if answered else consent.offer),
            asked_offer=offer is not None,
            unfinished=result.data.get("unfinished"),
            tried=self._attempt is not None,
            may_retry=result.status != "confirmed" and (sent or result.reason == "not_connected"),
            door_pending=result.status != "confirmed" and (self._about_door or asks or consent.door_pending),
            buttons=buttons,
            answered_at=time.time(),
            dialect=self._services.model.dialect,
            messages=self.rounds.transcript(reply),
        )

    async def _ask_model(self) -> None:
        if self._about_door or self._consent.request:
            self.rounds.limit(DOOR_TIMEOUT_S)
        passages = [each["text"] for each in self._rule.data.get("passages", ())]
        headings = self._services.tool_runner.headings(self._caller)
        system = system_prompt(self._asks_for_number, self._circumstances.store_now, passages, headings)
        await self.rounds.run(system, self._run_call, self._wants_more)

    @property
    def _asks_for_number(self) -> bool:
        return self._settings.ask_phone and self._circumstances.has_phone

    async def _accept(self, offer: Offer) -> ToolResult:
        try:
            caller = dataclasses.replace(self._caller, agreed=True)
            return await self._services.tools.run(caller, TOOLS[offer.tool].model_validate(offer.arguments))
        except Exception:  # the owner may have been asked
            log.exception("%s: %s broke off", self._caller.command_id, offer.tool)
            return not_confirmed(offer, self._say)

    async def _offer_again(self, result: ToolResult) -> tuple[str, Offer] | None:
        """After a question in between, the reply ends with the offer, so that a yes has one meaning."""
        offer, aside = self._consent.offer, result.reason in (None, "no_rule", "help", "offer_gone")
        if not offer or not aside or self._about_door or self.change or offer.repeats >= MAX_OFFER_REPEATS:
            return None
        again = await self._call(offer)
        if again.reason != "offer":
            return None
        return again.message, Offer.model_validate(again.data["offer"] | {"repeats": offer.repeats + 1})

    def _asks_to_open(self, result: ToolResult) -> bool:
        """Whether the reply ends with the question. Never beside an offer, since a yes would fit both."""
        if result.reason == "booked":
            return result.data["current"] and self._consent.door_pending
        if result.reason == "person":
            cause = self._consent.help
            return cause == "door" or (cause == "person" and self._about_door)
        if self._consent.request or "offer" in result.data or result.reason in ("cancelled", *NO_OPEN_BUTTON):
            return False
        unsure = self._consent.kind in _MAY_BE_REQUESTS or result.reason in ("ask_to_open", "not_understood")
        # A rule that shares a word with a plea is seldom the answer to it.
        plea = (
            result is self._rule
            and phrases.PLEA.search(self._text)
            and not phrases.QUESTION.search(self._text)
        )
        return unsure or bool(plea) or self._model_called_open

    def _question(self) -> ToolResult:
        """Whether to open now, put so that one more message is enough."""
        if len(self._circumstances.doors.booked) > 1:
            key = "ask_to_open_which"
        elif self._asks_for_number and not phones.find(self._text):
            key = "ask_to_open_with_number"  # one that they typed earlier may be wrong
        else:
            key = "ask_to_open"
        return ToolResult(status="refused", reason="ask_to_open", message=self._say(key))

    def _wants_more(self) -> bool:
        results = [*self._results.values(), *filter(None, [self._attempt])]
        if any(result.status not in ("ok", "confirmed") for result in results):
            return False  # no wording of the model's would be shown
        if self._model_called_open and not self._attempt:
            return False
        # A model may look at the bookings first, and open next.
        unfinished = bool(self._consent.request) and not self._consent.needs_number and not self._attempt
        return unfinished or (self._settings.free_text and self._settings.replies == "model")

    async def _run_call(self, call: ToolInvocation) -> ToolResult:
        try:
            arguments = TOOLS[call.name].model_validate(call.arguments)
        except (KeyError, ValidationError):
            await self._note("checks", "refused: no such tool, or wrong arguments")
            return ToolResult(status="refused", reason="invalid_call", message="No such tool or arguments.")
        if isinstance(arguments, OpenDoor):
            self._model_called_open = True
            return await self._open()
        return await self._run_tool(arguments)

    async def _run_tool(self, arguments: Arguments) -> ToolResult:
        if arguments not in self._results:
            self._results[arguments] = await self._services.tools.run(self._caller, arguments)
        return self._results[arguments]

    async def _call(self, call: Call) -> ToolResult:
        try:
            arguments = TOOLS[call.tool].model_validate(call.arguments)
        except ValidationError:
            return self._fixed(
                {"bookSeat": "bad_length", "extendBooking": "bad_extension"}.get(call.tool, "help")
            )
        return await self._run_tool(arguments)

    async def _open(self) -> ToolResult:
        """Only numbers that the customer typed are checked, whichever one a model passed."""
        consent = self._consent
        if self._attempt:
            return self._attempt
        if not consent.request:
            await self._note("checks", "refused: ask_to_open")
            return self._question()
        if consent.needs_number:
            await self._note("checks", "refused: number_missing")
            doors = self._circumstances.doors.booked
            if len(doors) > 1 and consent.door is None:
                return which_door(doors, self._say)  # first, because its buttons need no number
            return self._fixed("number_missing")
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
        consent, text = self._consent, self._text
        if self._attempt:
            return self._attempt
        if consent.help:
            known = self._circumstances
            known = await self._services.tool_runner.circumstances(self._caller) if consent.pressed else known
            self._circumstances = known
            return await self._services.help.call(
                self._caller, consent.help, known.store, self._texts, self._say
            )
        if self.change and not (consent.request and self.change.data.get("current")):
            return self.change
        if consent.request:
            return await self._open()
        if consent.kind is Kind.NO:
            return self._fixed("change_unknown" if consent.offer and consent.offer.sent else "cancelled")
        if consent.call or consent.pressed:
            return await self._call(consent.call) if consent.call else self._fixed("offer_gone")
        if consent.kind is Kind.STATUS:
            return await self._run_tool(GetDoorStatus())
        if result := await self._about_bookings(text):
            return result
        useful = [
            each
            for each in self._results.values()
            # A model's own search may have found less than the customer's words do.
            if (each.reason != "no_rule" or self._rule.reason)
            # Nor may its offer of a seat, or a refusal, take the place of the question whether to open.
            and (not self._about_door or (each.status, each.reason) == ("ok", None))
        ]
        return useful[-1] if useful else self._without_tools(text)

    async def _about_bookings(self, text: str) -> ToolResult | None:
        wanted = booking_words.read_request(text, self._circumstances.store_now)
        if wanted is None or (self._about_door and wanted[0].tool in ("bookSeat", "listBookings")):
            return None
        call, unclear = wanted
        if call.tool != "listBookings" and booking_words.ABOUT_RULES.search(text):
            # They ask what it would cost, and have not asked for it yet.
            for rule in (self._rule, *self._results.values()):
                if "passages" in rule.data:
                    choices = [{"action": call.tool.removesuffix("Booking").removesuffix("Seat")}]
                    return rule.model_copy(update={"data": rule.data | {"choices": choices}})
        if unclear or not call.arguments:  # a model may have read more
            for arguments, result in self._results.items():
                if isinstance(arguments, Change) and isinstance(arguments, TOOLS[call.tool]):
                    return result
        if unclear:
            return self._fixed("unclear_time" if call.tool == "bookSeat" else "bad_extension")
        return await self._call(call)

    def _without_tools(self, text: str) -> ToolResult:
        kind, question = self._consent.kind, phrases.QUESTION.search(text)
        if kind in (Kind.SMALL_TALK, *_ONLY_YES):
            return self._question() if self._model_called_open else self._fixed("help")
        if self._about_door or phones.find(text):
            # Too many rules speak of the door for that word to choose one.
            fits = question and not phrases.DOOR_NAMED.search(phrases.HOURS.sub("", text))
            return self._rule if not self._rule.reason and fits else self._question()
        if not self._rule.reason or question or booking_words.ABOUT_RULES.search(text):
            return self._rule
        return self._fixed("not_understood")  # it may be a request in words that we do not know

    def _with_prose(self, result: ToolResult, reply: str) -> str:
        """A model's words go beside a confirmed opening, or answer something that is plainly not the door."""
        consent, answer = self._consent, self.rounds.answer
        prose = answer.text if answer and self._settings.free_text else ""
        if result.status == "confirmed":
            # Words written before the opening say nothing about it.
            shown = (
                self._model_called_open
                and not result.data
                and safe_to_show(prose, consent.language, door_confirmed=True)
            )
            return f"{reply}\n{prose}" if shown else reply
        if self._about_door or consent.door_pending or self._model_called_open:
            return reply
        invited = consent.kind is Kind.SMALL_TALK or phrases.QUESTION.search(self._text)
        if not invited or not safe_to_show(prose, consent.language):
            return reply
        searched = any(isinstance(arguments, SearchRules) for arguments in self._results)
        if result.reason == "help" or (result.reason == "no_rule" and not searched):
            return prose
        return f"{prose}\n\n{reply}" if result.status == "ok" else reply

    def _fixed(self, key: str) -> ToolResult:
        return ToolResult(status="refused", reason=key, message=self._say(key))

    async def _note(self, step: str, detail: str) -> None:
        await self._services.audit.note(self._caller, step, detail)
