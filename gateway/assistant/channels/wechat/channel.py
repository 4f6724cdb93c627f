"""Hands a WeChat message to the conversation, and gets the answer back within WeChat's limits."""

import asyncio
import base64
import contextlib
import logging
import re
import time
from collections.abc import AsyncIterator, Coroutine
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from gateway.assistant.buttons import Button, Press, button, read_press
from gateway.assistant.channels.wechat import people
from gateway.assistant.channels.wechat.api import Api, WeChatError
from gateway.assistant.channels.wechat.messages import Incoming, link, texts
from gateway.assistant.channels.wechat.notes import Notes
from gateway.assistant.channels.wechat.scenes import store_of
from gateway.assistant.channels.wechat.words import MENU, say
from gateway.assistant.chat.answering import Answer
from gateway.assistant.consent.help_words import read_help
from gateway.assistant.replies import Replies
from gateway.assistant.service import Assistant
from gateway.assistant.text import Language, language_of
from gateway.assistant.tokens import Identity

log = logging.getLogger(__name__)
# WeChat hangs up after 5 s, of which the network takes some.
REPLY_WITHIN_S = 4.0
# After this, whoever wrote it may have left the door.
FRESH_S = 60
# WeChat allows three later messages after a tap, and one is kept for a pass.
MAX_LATER_TEXTS = 2
FINISH_WITHIN_S = 20
_ASKS_FOR_RESULT = re.compile(r"\[🔎 (wechat-[\w-]{1,60})\]")


@dataclass(kw_only=True)
class _Exchange:
    """One request from WeChat, and what is known of it so far."""

    message: Incoming
    language: Language
    reply: asyncio.Future[str | None] = field(default_factory=asyncio.Future)

    @property
    def earlier_id(self) -> str | None:
        match = _ASKS_FOR_RESULT.fullmatch(self.message.text)
        return match[1] if match else None

    @property
    def result_button(self) -> Button:
        return Button(say(self.language, "result"), f"[🔎 {self.earlier_id or self.message.id}]")

    def words(self, *keys: str, store: str = "") -> list[str]:
        reply = "\n".join(say(self.language, key, store=store) for key in keys)
        return texts(reply, [button(self.language, action) for action in MENU])


class Channel:
    def __init__(self, assistant: Assistant, api: Api) -> None:
        self._assistant, self._api = assistant, api
        self._settings, self._cloud = assistant.config.assistant, assistant.cloud
        self._notes = Notes(self._cloud.database, assistant.tokens)
        self._tasks: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if not (self._settings.sign_in_url and self._assistant.config.has_fleet):
            log.warning(
                "a stranger in WeChat cannot sign in without assistant.sign_in_url and a [fleet] table"
            )
        try:
            yield
        finally:
            with contextlib.suppress(TimeoutError):  # Someone may be waiting to hear about the door.
                await asyncio.wait_for(asyncio.gather(*self._tasks), FINISH_WITHIN_S)
            await self._api.aclose()

    async def reply(self, message: Incoming) -> str | None:
        """The text for WeChat's request, in time. Whatever else there is follows by itself."""
        exchange = _Exchange(message=message, language=self._settings.language)
        task = asyncio.create_task(self._handle(exchange))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        await asyncio.wait([exchange.reply], timeout=REPLY_WITHIN_S)
        if not exchange.reply.done():
            waiting = texts(say(exchange.language, "waiting"), [exchange.result_button])[0]
            exchange.reply.set_result(None if message.kind == "unsubscribe" else waiting)
        return exchange.reply.result()

    async def _handle(self, exchange: _Exchange) -> None:
        try:
            answer = await self._answer(exchange)
        except Exception:
            log.exception("a WeChat message could not be answered")
            answer = texts(Replies(exchange.language, self._settings.support)("broken"))
        parts = texts(answer.reply, answer.buttons) if isinstance(answer, Answer) else answer
        message, later = exchange.message, parts
        if not exchange.reply.done():
            exchange.reply.set_result(parts[0] if parts else None)
            later = parts[1:]
        elif exchange.earlier_id:
            return  # The request that is asked about sends the answer.
        if later and await self._is_first(message, "text"):
            for text in later[:MAX_LATER_TEXTS]:
                await _sent(self._api.send_text(message.openid, text))
        if isinstance(answer, Answer) and answer.entry_pass and await self._is_first(message, "picture"):
            png = base64.b64decode(answer.entry_pass.image.partition(",")[2])
            if not await _sent(self._api.send_picture(message.openid, png)):
                apology = f"{say(exchange.language, 'no_picture')} {self._contact(exchange.language)}"
                await _sent(self._api.send_text(message.openid, texts(apology, [exchange.result_button])[0]))

    async def _answer(self, exchange: _Exchange) -> Answer | list[str]:
        message, chat = exchange.message, self._assistant.chat
        if message.kind == "unsubscribe":
            await people.forget(self._cloud.database, self._notes, message.openid)
            return []
        is_menu, is_greeting = (
            message.kind == "click" and message.text in MENU,
            message.kind in ("subscribe", "scan"),
        )
        if message.is_event and not (is_menu or is_greeting):
            return []
        customer = await self._cloud.customers.by_wechat_openid(message.openid)
        language = customer.language if customer else None
        exchange.language = _language(exchange, language or exchange.language)
        scanned = await self._choose_store(message) if is_greeting else None
        store = await self._notes.get(message.openid, "store")
        if not customer:
            return self._to_stranger(exchange, store)
        if is_greeting:
            return exchange.words("store", "welcome", store=scanned) if scanned else exchange.words("welcome")
        if not is_menu and message.kind != "text":
            return exchange.words("only_text")
        identity = Identity(customer.customer, store)
        if exchange.earlier_id:
            return await chat.earlier_answer(identity, exchange.earlier_id) or exchange.words("no_result")
        text = Press(language, action=message.text).text if is_menu else message.text
        if time.time() - message.written_at > FRESH_S and not read_help(text, has_tried=False):
            return await chat.earlier_answer(identity, message.id) or exchange.words("too_late")
        return await chat.answer(identity, message.id, text)

    async def _choose_store(self, message: Incoming) -> str | None:
        """Returns its name. The account may have codes for other purposes, which choose nothing."""
        scene = message.text.removeprefix("qrscene_") if message.kind == "subscribe" else message.text
        found = scene and await store_of(scene, self._assistant.bookings, self._cloud.database)
        if not found:
            return None
        await self._notes.put(message.openid, "store", found.id, replace=True)
        return found.name

    def _to_stranger(self, exchange: _Exchange, store: str | None) -> list[str]:
        language, url = exchange.language, people.sign_in_link(self._settings, exchange.message.openid, store)
        links = [link(say(language, "sign_in"), url)] if url else []
        return texts(f"{say(language, 'stranger')} {self._contact(language)}", links=links)

    def _contact(self, language: Language) -> str:
        return say(
            language, "contact", support=f" ({self._settings.support})" if self._settings.support else ""
        )

    async def _is_first(self, message: Incoming, part: str) -> bool:
        """Of a message's repeats, in any process, one sends each part."""
        try:
            return await self._notes.put(message.openid, f"{part} {message.id}", "sent")
        except SQLAlchemyError:
            return True  # Twice is better than never.


def _language(exchange: _Exchange, otherwise: Language) -> Language:
    if exchange.message.is_event or exchange.earlier_id:
        return otherwise
    press = read_press(exchange.message.text)
    return (press.language or otherwise) if press else language_of(exchange.message.text, otherwise)


async def _sent(sending: Coroutine[Any, Any, None]) -> bool:
    try:
        await sending
    except WeChatError as error:
        log.warning("a customer did not get a message: %s", error)
        return False
    return True
