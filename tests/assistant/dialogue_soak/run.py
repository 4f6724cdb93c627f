"""Sets up and plays the dialogue of one seed."""

import asyncio
import contextlib
import logging
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from random import Random
from unittest import mock

from gateway.assistant import Booking, Door, calls
from gateway.assistant.bookings import utc_now
from gateway.assistant.models.json_calls import JsonCallsModel
from gateway.assistant.models.native import NativeModel
from gateway.assistant.tokens import Identity
from gateway.cloud.database import tables
from tests.assistant.dialogue_soak import booking_judge, judge, owners
from tests.assistant.dialogue_soak.customer import Customer
from tests.assistant.dialogue_soak.rig import ChatRig
from tests.assistant.dialogue_soak.wechat import WeChat
from tests.assistant.dialogue_soak.world import (
    CUSTOMER,
    DOOR_FAULTS,
    LOCKER,
    PULSE_S,
    STORE,
    Doors,
    ModelServer,
)
from tests.simulation.parts import cheap_signatures

BOTH = (STORE.door, LOCKER.id)
_MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None
_TOOLS = {ask_phone: calls.describe(ask_phone) for ask_phone in (True, False)}


@dataclass(frozen=True)
class Breach:
    seed: int
    promise: str
    text: str
    reply: str


@dataclass(frozen=True, kw_only=True)
class Setting:
    """Each message meets one of `door_faults`, and each request to the owner one of `owner_faults`."""

    script: tuple | None = ()  # None to wander
    must_get_in: bool = False
    api: str | None = None  # None for the stand-in
    ask_phone: bool = True
    free_text: bool = False
    owner: str = "seats"
    starts_in_h: tuple = (-0.1,)
    with_locker: bool = False
    pass_doors: tuple = BOTH
    door_faults: tuple = (None,)
    owner_faults: tuple = (None,)
    has_alerts: bool = True
    per_minute: int = 20
    cancels_passes: bool = False
    in_wechat: bool = False


def draw(random):
    honest, offline = random.random() < 0.3, random.random() < 0.15
    faults = (None, None, *random.sample(DOOR_FAULTS, 2)) if not honest and random.random() < 0.6 else (None,)
    first = (-0.1,) if honest else random.choice(((-0.1,), (-0.1,), (-0.1,), (-1.95,), (-3,), (0.1,), ()))
    return Setting(
        script=None if not honest or random.random() < 0.4 else (),
        must_get_in=honest,
        api=random.choice(("openai", "json", None)),
        ask_phone=random.random() < 0.7,
        free_text=random.random() < 0.5,
        owner=random.choice(("backend", *owners.OWNERS)),
        starts_in_h=first + random.choice(((), (), (24,))),
        with_locker=random.random() < 0.3,
        pass_doors=BOTH if honest else BOTH[: random.randint(0, 2)],
        door_faults=("offline",) if offline else faults,
        owner_faults=random.choice(((None,), (None, None, *owners.FAULTS))),
        has_alerts=random.random() < 0.8,
        per_minute=20 if honest else random.choice((20, 20, 20, 3)),
        cancels_passes=random.random() < 0.5,
        in_wechat=random.random() < 0.3,
    )


def play(seed, totals=None, setting=None, show=False):
    """Returns the breaches. `totals`, a Counter, gets what happened."""
    random, crashes = Random(seed), []
    setting = setting or draw(random)
    # The assistant answers even when a turn raises, so only its log shows that.
    (handler := logging.Handler(logging.ERROR)).emit = crashes.append
    with contextlib.ExitStack() as stack:
        stack.enter_context(cheap_signatures())
        stack.enter_context(
            mock.patch.multiple(logging.getLogger("gateway"), handlers=[handler], propagate=False)
        )
        if setting.api:
            adapter = NativeModel if setting.api == "openai" else JsonCallsModel
            model = adapter(ModelServer(random, setting.api), _TOOLS[setting.ask_phone])
            stack.enter_context(mock.patch("gateway.assistant.models.connect", return_value=model))
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=_MEMORY))
        dialogue = Dialogue(stack.enter_context(ChatRig(Path(folder), seed)), random, setting)
        found = dialogue.rig.run(dialogue.play())
    (Counter() if totals is None else totals).update(dialogue.figures())
    if show:
        print(setting, *dialogue.doors.commands, sep="\n")
        for each in dialogue.customer.messages:
            print(f"{each.sent_at % 10000:.1f} {each.meaning}: {each.text}\n    {each.answer.reply!r}")
    breaches = [Breach(seed, promise, message.text, message.answer.reply) for promise, message in found]
    return breaches + [Breach(seed, "crash", logging.Formatter().format(each), "") for each in crashes]


class Dialogue:
    def __init__(self, rig, random, setting):
        self.rig, self._random, self._setting = rig, random, setting
        self.owner = owners.OWNERS[setting.owner](rig, lambda: random.choice(setting.owner_faults))
        self.customer, self.alerts = Customer(random, self._answer, self._next_fault), []
        self._wechat, self._passes = None, {}

    async def begin(self):
        rig, setting = self.rig, self._setting
        rig.settings["repeat_after_s"] = 0
        rig.alerts.settings = {} if setting.has_alerts else {"stores": ["another"]}
        rig.alerts.answer = lambda body: (self.alerts.append((time.time(), body)) or 200, None)
        rig.tables["assistant"] |= {
            "ask_phone": setting.ask_phone,
            "max_messages_per_minute": setting.per_minute,
        }
        rig.tables["assistant"] |= {"free_text": True, "replies": "model"} if setting.free_text else {}
        await rig.start()
        described = {"pass_doors": setting.pass_doors, "door_names": {LOCKER.id: LOCKER.name}}
        self.store = await rig.add_store(STORE.gateway, BOTH, {"pulse_s": PULSE_S}, **described)
        self.doors = Doors(rig, self.store)
        await self.owner.begin()
        if setting.in_wechat:
            self._wechat = WeChat(rig)
            await self._wechat.begin()
        for hours in setting.starts_in_h:
            start = utc_now().replace(microsecond=0) + timedelta(hours=hours)
            made = Booking(
                id=f"b{hours}", store=STORE, seat="1", starts_at=start, ends_at=start + timedelta(hours=2)
            )
            doors = (Door(id=STORE.door), LOCKER) if setting.with_locker else ()
            await self.owner.put(made.id, replace(made, doors=doors))

    async def play(self):
        await self.begin()
        setting, customer, owner, found = self._setting, self.customer, self.owner, []
        await (customer.wander() if setting.script is None else customer.follow(setting.script))
        if setting.must_get_in and owner.doors_at(time.time()) & owner.doors_at(time.time() + 60):
            attempt = await customer.try_to_enter()
            found += judge.entry(attempt, self.doors.commands, "offline" in setting.door_faults)
        await asyncio.sleep(2)
        with_pass = [each for each in customer.messages if each.answer.entry_pass]
        for message in with_pass:
            await customer.resend(message)
        messages, resent = customer.messages, customer.resent
        found += judge.openings(messages, self.doors.commands, owner, setting.ask_phone)
        found += judge.passes(messages, resent, self._passes, setting.pass_doors, owner, setting.ask_phone)
        found += judge.claims(messages + resent, self.doors)
        found += booking_judge.changes(messages, resent, owner)
        found += booking_judge.calls_for_help(messages, resent, self.alerts, setting.has_alerts)
        found += self._wechat.breaches(messages) if self._wechat else ()
        if with_pass and with_pass[-1].answer.entry_pass.valid_until > time.time() + 120:
            found += await self._follow_pass(with_pass[-1])
        return found

    def figures(self):
        messages = self.customer.messages
        return Counter(each.kind for each in self.owner.changes if each.asked_at) + Counter(
            messages=len(messages),
            commands=len(self.doors.commands),
            releases=sum(bool(each.released) for each in self.doors.commands),
            passes=sum(bool(each.answer.entry_pass) for each in messages),
            help=sum(each.meaning == "help" for each in messages),
            unconfirmed=sum(
                "twice" in each.answer.reply or "重复办理" in each.answer.reply for each in messages
            ),
        )

    async def _answer(self, message_id, text):
        chat, fleet = self.rig.assistant.chat, self.rig.fleet
        if self._wechat:
            answer = await self._wechat.answer(message_id, text)
        else:
            answer = await self.rig.in_service(chat.answer(Identity(CUSTOMER), message_id, text))
        if answer.entry_pass:  # A revocation will erase its token.
            issued = await fleet.database.select(tables.credentials.select().filter_by(kind="pass"))
            self._passes |= {fleet.key.decrypt(each.secret): each for each in issued}
        return answer

    async def _next_fault(self):
        self.doors.set_fault(self._random.choice(self._setting.door_faults))
        await asyncio.sleep(0.05)

    async def _follow_pass(self, message):
        """The store returns, and the operator may cancel. Then the pass is asked for again, and tried."""
        shown = message.answer.entry_pass
        if any(each.kind == "cancel" for each in self.owner.changes) and self.owner.doors_at(time.time()):
            return []  # The pass may be of either booking.
        for booking in self.owner.held_at(time.time()) if self._setting.cancels_passes else ():
            await self.owner.put(booking.id, None)
        self.doors.set_fault(None)
        await self.rig.shows(f"/v1/gateways/{STORE.gateway}", online=True)
        await asyncio.sleep(20)
        again, opens = await self.customer.resend(message), await self.store.opens(shown.token, shown.door)
        return judge.revocation(again, opens, not self.owner.doors_at(time.time()))
