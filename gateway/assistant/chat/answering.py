"""Sees that a customer's message is answered once, whichever worker gets it and however often."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from sqlalchemy.exc import SQLAlchemyError

from gateway.assistant.buttons import Button, button, read_press
from gateway.assistant.calls import Caller, ToolResult
from gateway.assistant.chat.turn import DOOR_TIMEOUT_S, Turn, TurnServices
from gateway.assistant.consent.decision import Circumstances, read_consent
from gateway.assistant.consent.help_words import read_help
from gateway.assistant.records.turns import LEASE_S, Memory, PastTurn, Turns, TurnState
from gateway.assistant.replies import Contact, Replies, contact_of
from gateway.assistant.text import language_of, storable
from gateway.assistant.tokens import Identity, Tokens
from gateway.assistant.tools.doors import Doors
from gateway.assistant.tools.passes import Passes, ShownPass

log = logging.getLogger(__name__)
MAX_WAITING = 4
# Beyond the limit on messages, so that nobody is left outside for having written too much.
EXTRA_PRESSES_PER_MINUTE = 20
POLL_S = 0.05


@dataclass(frozen=True, kw_only=True)
class Answer:
    reply: str
    command_id: str
    door: dict[str, Any] | None = None
    refusal: str | None = None  # why the message was not read at all
    buttons: Sequence[Button] = ()
    entry_pass: ShownPass | None = None
    support: Contact | None = None  # if the reply names the staff


@dataclass(frozen=True, kw_only=True)
class _Message:
    text: str
    arrived_at: float
    written_during: str | None  # the command id of a turn whose reply the customer was still waiting for


class Chat:
    def __init__(
        self, services: TurnServices, turns: Turns, doors: Doors, passes: Passes, tokens: Tokens
    ) -> None:
        self._services = services
        self._settings = services.config.assistant
        self.support = contact_of(self._settings.support)
        self._turns = turns
        self._doors = doors
        self._passes = passes
        self._tokens = tokens
        self._answering: dict[tuple[str, str, str], asyncio.Task[Answer]] = {}  # customer, command id, text
        self._running: dict[str, Turn] = {}  # by customer

    async def answer(
        self, identity: Identity, message_id: str, text: str, written_during: str | None = None
    ) -> Answer:
        """`written_during` is the id of an earlier message that had no reply when this one was written."""
        answer = await self._admit(identity, message_id, text, written_during)
        return (
            replace(answer, support=self.support)
            if self.support and self.support.text in answer.reply
            else answer
        )

    async def _admit(
        self, identity: Identity, message_id: str, text: str, written_during: str | None
    ) -> Answer:
        limit, customer = self._settings.max_message_chars, identity.customer
        press = read_press(text)
        caller = Caller(
            customer=customer,
            store=identity.store,
            language=(press.language or self._settings.language)
            if press
            else language_of(text[:limit], self._settings.language),
            command_id=self._command_id(customer, message_id),
            in_chat=True,
        )
        if not text.strip() or (len(text) > limit and not press):
            return await self._refuse(caller, "too_long" if len(text) > limit else "empty", text)
        key = (customer, caller.command_id, text)
        # A refusal says that nothing was sent, so a copy of an accepted message must never get one.
        full = key not in self._answering and len(self._tasks_of(customer)) >= MAX_WAITING * (
            1 + _opens(text)
        )
        if full and not await self._turns.get(caller.command_id):
            return await self._refuse(caller, "too_many", text)
        if key not in self._answering:
            if turn := self._running.get(customer):  # this message must not wait for a model that hangs
                turn.rounds.limit(0 if press else DOOR_TIMEOUT_S)
            message = _Message(
                text=storable(text),
                arrived_at=time.time(),
                written_during=written_during and self._command_id(customer, written_during),
            )
            self._answering[key] = asyncio.create_task(
                self._answer(caller, message, self._tasks_of(customer))
            )
            self._answering[key].add_done_callback(lambda _: self._answering.pop(key))
        return await asyncio.shield(self._answering[key])

    async def earlier_answer(self, identity: Identity, message_id: str) -> Answer | None:
        """The answer to a message that has arrived. Unlike sending it again, this can never open."""
        turn = await self._turns.get(self._command_id(identity.customer, message_id))
        return await self.answer(identity, message_id, turn.text) if turn else None

    async def earlier_pass(self, identity: Identity, message_id: str) -> ShownPass | None:
        """The pass that came with a message's answer, for as long as it is valid."""
        issued = await self._passes.of_turn(self._command_id(identity.customer, message_id))
        return await self._passes.show(issued) if issued else None

    async def waiting_for(self, identity: Identity, message_id: str) -> Literal["store", "bookings", "reply"]:
        command_id = self._command_id(identity.customer, message_id)
        if await self._doors.command(command_id):
            return "store"
        return "bookings" if await self._may_accept(identity.customer, command_id) else "reply"

    async def _may_accept(self, customer: str, command_id: str) -> bool:
        """Whether the turn follows an offer."""
        pairs = itertools.pairwise(await self._turns.history(customer))
        return any(
            turn.command_id == command_id and last.memory and last.memory.asked_offer for last, turn in pairs
        )

    async def close(self) -> None:
        tasks = list(self._answering.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _tasks_of(self, customer: str) -> list[asyncio.Task[Answer]]:
        return [task for key, task in self._answering.items() if key[0] == customer]

    def _command_id(self, customer: str, message_id: str) -> str:
        return f"chat-{self._tokens.digest('command', customer, message_id)}"

    async def _answer(self, caller: Caller, message: _Message, ahead: list[asyncio.Task[Answer]]) -> Answer:
        limit = self._settings.max_messages_per_minute + EXTRA_PRESSES_PER_MINUTE * _opens(message.text)
        while True:
            try:
                state = await self._turns.begin(caller.command_id, caller.customer, message.text, limit)
            except SQLAlchemyError:
                if answer := await self._help_at_once(caller, message.text):
                    return answer
                raise
            if state is not TurnState.WAIT:
                break
            if not await self._turns.get(caller.command_id) and (
                answer := await self._help_at_once(caller, message.text)
            ):
                return answer
            if ahead := [task for task in ahead if not task.done()]:
                await asyncio.wait(ahead)
            else:
                await asyncio.sleep(POLL_S)  # the worker that holds the turn may be on another machine
        if state is TurnState.TOO_MANY:
            return await self._refuse(caller, "too_many", message.text)
        if state is TurnState.SEEN:
            return await self._answer_again(caller, message.text)
        renewing = asyncio.create_task(self._keep_lease(caller.command_id))
        try:
            return await self._run_turn(caller, message)
        finally:
            renewing.cancel()

    async def _run_turn(self, caller: Caller, message: _Message) -> Answer:
        history = (await self._turns.history(caller.customer))[:-1]
        unseen, pressed = _unseen(history, message), read_press(message.text)
        # A press means the same in all circumstances, so they are looked up after the opening.
        known = Circumstances() if pressed else await self._services.tool_runner.circumstances(caller)
        now = message.arrived_at if pressed else time.time()
        read = partial(
            read_consent, caller.command_id, message.text, history, now, self._settings, known, unseen
        )
        consent = read() if pressed else await asyncio.to_thread(read)
        caller = replace(caller, language=consent.language, unseen=unseen)
        turn = Turn(self._services, caller, message.text, consent, history, known)
        self._running[caller.customer] = turn
        if len(self._tasks_of(caller.customer)) > 1:
            turn.rounds.limit(DOOR_TIMEOUT_S)
        try:
            reply, memory = await turn.run()
            opening = turn.opening
        except Exception:
            log.exception("%s: the turn broke off", caller.command_id)
            opening = turn.opening or await self._recover(caller)
            done = [each.message for each in (turn.change, opening) if each]
            reply = " ".join(done).removesuffix(self._say(caller)("ask_again")) or self._say(caller)(
                "unavailable"
            )
            memory = Memory(
                language=caller.language,
                door_pending=True,
                buttons=_retry_buttons(caller, opening),
                answered_at=time.time(),
            )
        finally:
            self._running.pop(caller.customer, None)
        door = opening.door if opening else None
        answer = Answer(reply=reply, command_id=caller.command_id, door=door, buttons=memory.buttons)
        try:
            if not (opening and opening.status == "confirmed"):
                answer = await self._with_pass(caller, answer)
            await self._services.audit.note(caller, "reply", reply)
            await self._turns.finish(caller.command_id, reply, memory)
        except SQLAlchemyError:
            log.exception("%s: the reply could not be stored", caller.command_id)
        return answer

    async def _with_pass(self, caller: Caller, answer: Answer) -> Answer:
        """The pass is read from its record, so that it never travels through MCP or a model."""
        issued = await self._passes.of_turn(caller.command_id)
        if issued is None:
            return answer
        shown = await self._passes.show(issued)
        rest = answer.reply.removesuffix(f"\n{issued.offer}")
        ending = issued.offer if shown else self._say(caller)("pass_ended")
        return replace(answer, reply=f"{rest}\n{ending}", entry_pass=shown)

    async def _recover(self, caller: Caller) -> ToolResult | None:
        # The lease ends first, so "no command was sent" stays true even if an MCP server is still working.
        await self._turns.end_lease(caller.command_id)
        return await self._doors.outcome(caller, self._say(caller))

    async def _answer_again(self, caller: Caller, text: str) -> Answer:
        turn = await self._turns.get(caller.command_id)
        if turn is None or turn.text != text:
            return await self._refuse(caller, "id_reused")
        if turn.memory:
            caller = replace(caller, language=turn.memory.language)
        say = self._say(caller)
        opening = await self._doors.outcome(caller, say)
        if turn.reply and turn.memory and (opening is None or opening.message in turn.reply):
            reply, buttons = turn.reply, turn.memory.buttons
        else:  # its worker died, its command has been settled since, or the door has locked again
            unknown = (
                "change_unknown"
                if await self._may_accept(caller.customer, turn.command_id)
                else "unavailable"
            )
            reply, buttons = opening.message if opening else say(unknown), _retry_buttons(caller, opening)
        door = opening.door if opening else None
        answer = Answer(reply=reply, command_id=caller.command_id, door=door, buttons=buttons)
        return await self._with_pass(caller, answer)

    async def _keep_lease(self, command_id: str) -> None:
        while True:
            await asyncio.sleep(LEASE_S / 4)
            try:
                await self._turns.renew(command_id)
            except SQLAlchemyError:
                log.warning("%s: the turn's lease could not be renewed", command_id)

    async def _refuse(self, caller: Caller, reason: str, text: str = "") -> Answer:
        if answer := await self._help_at_once(caller, text):
            return answer
        await self._turns.drop_request(caller.customer)
        reply = self._say(caller)(reason, limit=self._settings.max_message_chars)
        buttons = [button(caller.language, each) for each in ("open", "help") if reason == "too_many"]
        return Answer(reply=reply, command_id=caller.command_id, refusal=reason, buttons=buttons)

    async def _help_at_once(self, caller: Caller, text: str) -> Answer | None:
        """A call for a person is answered even when it can get no turn."""
        text = storable(text[: self._settings.max_message_chars])
        if (cause := await asyncio.to_thread(read_help, text, has_tried=True)) is None:
            return None
        history: list[PastTurn] = []
        with contextlib.suppress(SQLAlchemyError):
            await self._turns.drop_request(caller.customer)
            history = await self._turns.history(caller.customer)
        press = read_press(text)
        if press and not press.language and (known := [each.memory for each in history if each.memory]):
            caller = replace(caller, language=known[-1].language)
        store = (await self._services.tool_runner.circumstances(caller)).store
        texts = [*(turn.text for turn in history), text]
        result = await self._services.help.call(caller, cause, store, texts, self._say(caller))
        return Answer(
            reply=result.message, command_id=caller.command_id, buttons=[button(caller.language, "open")]
        )

    def _say(self, caller: Caller) -> Replies:
        return self._services.tool_runner.replies(caller)


def _opens(text: str) -> bool:
    return (press := read_press(text)) is not None and press.action == "open"


def _unseen(history: Sequence[PastTurn], message: _Message) -> list[str]:
    """The earlier turns whose replies the customer cannot have read before writing this message."""
    for position, turn in enumerate(history):
        answered_later = turn.memory and turn.memory.answered_at > message.arrived_at
        if answered_later or turn.command_id == message.written_during:
            return [each.command_id for each in history[position:]]
    return []


def _retry_buttons(caller: Caller, opening: ToolResult | None) -> list[Button]:
    if opening and opening.status == "confirmed" and not opening.data.get("relocked"):
        return []
    door = opening.door.get("door") if opening and opening.door else None
    return [button(caller.language, "open", door), button(caller.language, "help")]
