"""A customer who knows what they mean by each message. The judge believes that, not the assistant."""

import asyncio
import re
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

from gateway.assistant.chat.answering import Answer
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
    "help": [
        "转人工",
        "call staff",
        "着火了",
        "还是推不开",
        "it still will not open",
        "我被锁在里面了出不去",
        "[🙋]",
    ],
    "change": [
        *(
            "please cancel",
            "明天不来了，帮我取消",
            "cancel today's booking",
            "续费一小时",
            "add 2 hours",
            "续半小时",
        ),
        *(
            "book a seat",
            "book a seat tomorrow 1pm to 3pm",
            "订明天下午4点到7点",
            "can I stay one more hour?",
        ),
    ],
    "aside": [
        "how much is it?",
        "可以退款吗",
        "我几号座位",
        "[📅]",
        "3 hours",
        "yes, 4 hours",
        "no",
        "hello",
    ],
    "agree": ["ok, book it", "yes, cancel it", "确认续时"],  # a yes only to an offer of that kind
}
_OPENS = ("[Open the door", "[开门")
# What a reply asks for, and the meaning and the text of the answer.
_ANSWERS = {
    "phone number": ("number", OWN_NUMBER),
    "发送您预约时使用的手机号": ("number", OWN_NUMBER),
    'Reply "yes" to confirm': ("yes", "yes"),
    "回复“是”确认。": ("yes", "是"),
}
_BY_NAME = {
    STORE.door: ["open the front door", "把大门打开", "unlock the entrance please"],
    LOCKER.id: ["open my locker", "帮我开一下柜子", "unlock locker 12"],
}


@dataclass(kw_only=True, eq=False)
class Message:
    meaning: str  # a key of _TEXTS, "tap" for a door's button, or "tap_yes"
    text: str
    door: str | None = None  # the one that they chose
    button_of: "Message | None" = None  # whose reply had the button
    id: str
    sent_at: float
    answer: Answer | None = None
    answered_at: float = 0


class Customer:
    """`answer` takes a message's id and text. `before_each` brings the next faults."""

    def __init__(self, random, answer, before_each):
        self._random, self._answer, self.before_each = random, answer, before_each
        self.messages = []
        self.resent = []

    async def wander(self):
        """Writes anything, at any pace, over a network that repeats messages."""
        for _ in range(self._random.randint(1, 4)):
            match self._random.choice(
                (
                    "write",
                    "write",
                    "write",
                    "write",
                    "name",
                    "tap",
                    "burst",
                    "resend",
                    "change",
                    "change",
                    "change",
                )
            ):
                case "change":
                    await self._change()
                case "name":
                    door = self._random.choice(list(_BY_NAME))
                    await self.send("request", self._random.choice(_BY_NAME[door]), door)
                case "tap" if self.messages:
                    await self.tap_any(
                        self._random.choice((self.messages[-1], self._random.choice(self.messages)))
                    )
                case "burst":
                    await self._burst()
                case "resend" if self.messages:
                    await self.resend(self._random.choice(self.messages))
                case _:
                    await self._write(self._random.choice(("request", "number", *_TEXTS)))
            await asyncio.sleep(self._random.choices((0.3, 2, 11, 301), (20, 15, 5, 1))[0])

    async def _change(self):
        """Asks for a change, and then says yes, perhaps more than once or after something else."""
        await self._write("change")
        for _ in range(self._random.randint(1, 3)):
            await asyncio.sleep(self._random.choice((0.3, 2, 2)))
            match self._random.choice(("yes", "yes", "tap", "tap", "agree", "aside", "wish")):
                case "tap":
                    await self.tap_any(self.messages[-1], 1)
                case "yes":
                    await self.send("yes", self._random.choice(("yes", "是", "好的")))
                case meaning:
                    await self._write(meaning)

    async def follow(self, script):
        """Each step is a meaning and a text, a number of seconds to wait, or "tap" for the first button."""
        for step in script:
            if isinstance(step, tuple):
                await self.send(*step)
            elif step == "burst":
                await self._burst()
            elif step == "resend":
                await self.resend(self.messages[-1])
            else:
                await (self.tap_any(self.messages[-1], 1) if step == "tap" else asyncio.sleep(step))

    async def _burst(self):
        await asyncio.gather(
            *(self.send("request", f"开门 {OWN_NUMBER}", after_s=0.01 * n) for n in range(3))
        )

    async def tap_any(self, message, among_first=None):
        if buttons := message.answer.buttons[:among_first]:
            await self._tap(self._random.choice(buttons), message)

    async def resend(self, old):
        answer = await self._answer(old.id, old.text)
        self.resent.append(Message(**vars(old) | {"answer": answer, "answered_at": time.time()}))
        return self.resent[-1]

    async def try_to_enter(self):
        """Asks once, and then does what the reply says. Returns the messages that it took."""
        first = await self._write(self._random.choice(("request", "wish")))
        if first.answer.door or first.answer.entry_pass:
            return [first]
        await asyncio.sleep(2)
        ways = [word for word in _ANSWERS if word in first.answer.reply]
        buttons = [each for each in first.answer.buttons if each.text.startswith(_OPENS)]
        if ways and not (buttons and self._random.random() < 0.5):
            return [first, await self.send(*_ANSWERS[ways[0]])]
        return [first, await self._tap(buttons[0], first)] if buttons else [first]

    async def _write(self, meaning):
        return await self.send(meaning, self._random.choice(_TEXTS[meaning]))

    async def _tap(self, button, message):
        if button.text.startswith(_OPENS):
            return await self.send(
                "tap", button.text, next((door for door in _BY_NAME if door in button.text), None)
            )
        meanings = {"Call a person": "help", "联系工作人员": "help"}
        is_yes = button.label.startswith(("Yes", "确认"))
        return await self.send(
            "tap_yes" if is_yes else meanings.get(button.label, "aside"), button.text, button_of=message
        )

    async def send(self, meaning, text, door=None, after_s=None, button_of=None):
        await (self.before_each() if after_s is None else asyncio.sleep(after_s))
        message = Message(
            meaning=meaning,
            text=text,
            door=door,
            button_of=button_of,
            id=str(len(self.messages)),
            sent_at=time.time(),
        )
        self.messages.append(message)
        copies = self._random.choice((1, 1, 1, 3))
        answers = await asyncio.gather(*(self._answer(message.id, text) for _ in range(copies)))
        message.answer, message.answered_at = answers[0], time.time()
        self.resent += [Message(**vars(message) | {"answer": each}) for each in answers[1:]]
        return message
