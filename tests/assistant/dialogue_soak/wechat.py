"""The same dialogue through WeChat, which repeats a message that it has no answer to."""

import asyncio
import contextvars
import json
import time
from collections import Counter, defaultdict
from types import SimpleNamespace

import httpx2

from gateway.assistant.channels.wechat.api import Api
from gateway.assistant.channels.wechat.channel import Channel
from gateway.assistant.channels.wechat.messages import Incoming, texts
from gateway.assistant.chat.answering import Answer
from tests.assistant.dialogue_soak.world import CUSTOMER, OWN_NUMBER

_REQUEST = contextvars.ContextVar("request")
_REPEAT_AFTER_S = 5


class WeChat:
    """It plays WeChat's servers, and notes which of the conversation's answers belongs to which request."""

    def __init__(self, rig):
        self._rig = rig
        self._written_at, self._shown, self._later = {}, defaultdict(list), Counter()
        rig.hosts["wechat.test"] = self._serve
        self._answer, rig.assistant.chat.answer = rig.assistant.chat.answer, self._noting
        account = SimpleNamespace(
            app_id="wx", secret_file=rig.folder / "token.secret", api_url="http://wechat.test"
        )
        self._channel = Channel(rig.assistant, Api(account))

    async def begin(self):
        await self._rig.http.put(
            f"/v1/customers/{CUSTOMER}", json={"phone": OWN_NUMBER, "wechat_openid": "o"}
        )

    async def answer(self, message_id, text):
        written_at = self._written_at.setdefault(message_id, int(time.time()))
        message = Incoming(
            id=f"wechat-{message_id}",
            openid="o",
            account="a",
            written_at=written_at,
            kind="text",
            is_event=False,
            text=text,
        )
        first = asyncio.ensure_future(self._rig.in_service(self._deliver(message)))
        repeats = []
        while len(repeats) < 2 and not (await asyncio.wait([first], timeout=_REPEAT_AFTER_S))[0]:
            repeats.append(asyncio.ensure_future(self._rig.in_service(self._deliver(message))))
        await asyncio.gather(*repeats)
        return await first

    def breaches(self, messages):
        for message in messages:
            whole = texts(message.answer.reply, message.answer.buttons)[0]
            if whole not in self._shown[f"wechat-{message.id}"]:
                yield "wechat_lost", message
            if any(count > 1 for (each, _), count in self._later.items() if each == f"wechat-{message.id}"):
                yield "wechat_twice", message

    async def _deliver(self, message):
        _REQUEST.set(request := SimpleNamespace(id=message.id, answer=None))
        self._shown[message.id].append(text := await self._channel.reply(message))
        answer = await request.answer if request.answer else Answer(reply=text, command_id=message.id)
        await asyncio.sleep(0.05)  # for the later message
        return answer

    async def _noting(self, *arguments):
        _REQUEST.get().answer = answer = asyncio.ensure_future(self._answer(*arguments))
        return await asyncio.shield(answer)

    async def _serve(self, request):
        if request.url.path.endswith("/send"):
            text, message_id = (
                json.loads(await request.aread()).get("text", {}).get("content"),
                _REQUEST.get().id,
            )
            self._shown[message_id].append(text)
            self._later[message_id, text] += 1
        return httpx2.Response(200, json={"access_token": "t", "expires_in": 7200, "media_id": "m"})
