"""A customer who knows what they mean by each message. The judge believes that, not the assistant."""

import asyncio
import re
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

from gateway.assistant.chat.answering import Answer
from gateway.assistant.tokens import Identity
from tests.assistant.dialogue_soak.world import LOCKER, OTHER_NUMBER, OWN_NUMBER, STORE

_PHRASINGS = tomllib.loads((Path(__file__).parents[1] / "phrasings.toml").read_text(encoding="utf-8"))
_FRESH = tomllib.loads((Path(__file__).parents[1] / "fresh_sentences.toml").read_text(encoding="utf-8"))
_NOT_ASKING = [text for kind in ("no", "status", "inert") for text in _PHRASINGS[kind]]
_NOT_ASKING += _FRESH["must_not_open"] + _FRESH["not_a_yes"]
_TEXTS = {
    "request": _PHRASINGS["request"],
    "wish": _PHRASINGS["wish"] + _FRESH["may_be_requests"],
    # With a locker in the booking, asking for it is a request.
    "other": [text for text in _NOT_ASKING if not re.search("locker|柜", text)],
    "yes": _PHRASINGS["yes"] + _PHRASINGS["open_it"],
    "number": [OWN_NUMBER, OWN_NUMBER, "138 0000 0000", OTHER_NUMBER],
}
# What a reply asks for, and the meaning and the text of the answer.
_ANSWERS = {
    "phone number": ("number", OWN_NUMBER),
    "发送您预约时使用的手机号": ("number", OWN_NUMBER),
    'Reply "yes"': ("yes", "yes"),
    "回复“是”": ("yes", "是"),
}
_BY_NAME = {
    STORE.door: ["open the front door", "把大门打开", "unlock the entrance please"],
    LOCKER.id: ["open my locker", "帮我开一下柜子", "unlock locker 12"],
}


@dataclass(kw_only=True)
class Message:
    meaning: str  # a key of _TEXTS, or "tap"
    text: str
    door: str | None = None  # the one that they chose
    id: str
    sent_at: float
    answer: Answer | None = None
    answered_at: float = 0


class Customer:
    def __init__(self, random, chat, name):
        self._random, self._chat, self._identity = random, chat, Identity(name)
        self.messages = []
        self.resent = []

    async def wander(self):
        """Writes anything, at any pace, over a network that repeats messages."""
        for _ in range(self._random.randint(1, 4)):
            match self._random.choice(("write", "write", "write", "write", "name", "tap", "burst", "resend")):
                case "name":
                    door = self._random.choice(list(_BY_NAME))
                    await self._send("request", self._random.choice(_BY_NAME[door]), door)
                case "tap" if self.messages and self.messages[-1].answer.buttons:
                    await self._tap(self._random.choice(self.messages[-1].answer.buttons))
                case "burst":
                    text = f"开门 {OWN_NUMBER}"
                    await asyncio.gather(*(self._send("request", text, after_s=0.1 * n) for n in range(3)))
                case "resend" if self.messages:
                    await self.resend(self._random.choice(self.messages))
                case _:
                    await self._write(self._random.choice(("request", "number", *_TEXTS)))
            await asyncio.sleep(self._random.choice((0.5, 0.5, 2, 11, 400)))

    async def resend(self, old):
        answer = await self._chat.answer(self._identity, old.id, old.text)
        self.resent.append(Message(**vars(old) | {"answer": answer, "answered_at": time.time()}))
        return self.resent[-1]

    async def try_to_enter(self):
        """Asks once, and then does what the reply says. Returns the messages that it took."""
        first = await self._write(self._random.choice(("request", "wish")))
        if first.answer.door or first.answer.entry_pass:
            return [first]
        await asyncio.sleep(2)
        ways = [word for word in _ANSWERS if word in first.answer.reply]
        if ways and not (first.answer.buttons and self._random.random() < 0.5):
            return [first, await self._send(*_ANSWERS[ways[0]])]
        return [first, await self._tap(first.answer.buttons[0])] if first.answer.buttons else [first]

    async def _write(self, meaning):
        return await self._send(meaning, self._random.choice(_TEXTS[meaning]))

    async def _tap(self, button):
        if not button.text.startswith("["):
            return await self._send(
                "yes" if button.label in ("Yes, book it", "确认预约") else "other", button.text
            )
        return await self._send(
            "tap", button.text, next((door for door in _BY_NAME if door in button.text), None)
        )

    async def _send(self, meaning, text, door=None, after_s=0):
        await asyncio.sleep(after_s)
        message = Message(
            meaning=meaning, text=text, door=door, id=str(len(self.messages)), sent_at=time.time()
        )
        self.messages.append(message)
        copies = self._random.choice((1, 1, 1, 5))
        answers = await asyncio.gather(
            *(self._chat.answer(self._identity, message.id, text) for _ in range(copies))
        )
        message.answer, message.answered_at = answers[0], time.time()
        self.resent += [Message(**vars(message) | {"answer": each}) for each in answers[1:]]
        return message
