"""Sets up and plays one dialogue for each seed."""

import asyncio
import contextlib
import json
import logging
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random
from unittest import mock

import sqlalchemy as sa

from gateway.assistant import Door, calls, service
from gateway.assistant.config import AssistantSettings, Config
from gateway.assistant.models.json_calls import JsonCallsModel
from gateway.assistant.models.native import NativeModel
from gateway.assistant.tokens import Tokens
from gateway.assistant.tools.rules import Rules
from gateway.cloud.config import FleetSettings, GatewaySettings
from gateway.cloud.database import tables
from gateway.cloud.database.connection import Database
from gateway.cloud.service import Service
from gateway.cloud.signing_key import SigningKey
from gateway.protocol.keys import PrivateKey
from tests.assistant.dialogue_soak import judge
from tests.assistant.dialogue_soak.customer import Customer
from tests.assistant.dialogue_soak.world import LOCKER, STORE, BookingSystem, Gateway, ModelServer
from tests.simulation.loop import Loop, Time
from tests.support.programs import ROOT

OFFLINE_SHARE = 0.15
_KEY = PrivateKey.generate("k", actions=["open", "status", "pass", "revoke"])
_FIRST_MOMENT = 1_800_000_000
_TOOLS = {ask_phone: calls.describe(ask_phone) for ask_phone in (True, False)}


@dataclass(frozen=True)
class Breach:
    seed: int
    promise: str
    text: str
    reply: str


class _LoopWithoutThreads(Loop):
    def run_in_executor(self, executor, function, *arguments):
        future = self.create_future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class _MemoryDatabase(Database):
    """One connection, which is enough without threads."""

    def __init__(self):
        self.engine = sa.create_engine("sqlite://")
        self._connection, self._on_the_loop = self.engine.connect(), None
        tables.metadata.create_all(self._connection)
        self._connection.commit()

    async def run(self, work):
        await asyncio.sleep(0)  # as with a thread, other tasks run in between
        with self._connection.begin():
            return work(self._connection)

    read = run

    def empty(self):
        with self._connection.begin():
            for table in reversed(tables.metadata.sorted_tables):
                self._connection.execute(table.delete())
            self._connection.execute(
                tables.service.insert().values(instance="", revision=0, lease_until=0, following=False)
            )

    def close(self):
        self._connection.close()
        self.engine.dispose()


class _Crashes(logging.Handler):
    """The assistant answers even when a turn raises, so only its log shows that."""

    def __init__(self, errors):
        super().__init__(logging.ERROR)
        self.emit = lambda record: errors.append(
            record.exc_info[1] if record.exc_info else record.getMessage()
        )


def soak(count, first_seed=0, totals=None):
    """Plays `count` dialogues and returns their breaches. `totals`, a Counter, gets what happened in them."""
    breaches, errors, clock = [], [], Time()
    log = logging.getLogger("gateway")
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(_MemoryDatabase()) as database,
        contextlib.closing(Rules(ROOT / "config/rules")) as rules,
        mock.patch.multiple("time", time=lambda: _FIRST_MOMENT + clock.now, monotonic=lambda: clock.now),
        mock.patch.multiple(log, handlers=[_Crashes(errors)], propagate=False),
    ):
        parts = {"rules": rules, "tokens": Tokens(b"s" * 32)}
        (path := Path(folder, "key")).write_text(json.dumps(_KEY.to_jwk()))
        gateways = GatewaySettings(url="mqtt://127.0.0.1", signing_key=str(path))
        key = SigningKey(Config.model_construct(gateways=gateways))
        for seed in range(first_seed, first_seed + count):
            clock = Time()
            database.empty()
            dialogue = _LoopWithoutThreads(clock, errors).create_task(
                _dialogue(seed, parts, (gateways, key, database), Counter() if totals is None else totals)
            )
            clock.run(86400, until=dialogue.done)
            clock.run(1)  # lets cancelled tasks end
            breaches += dialogue.result() + [Breach(seed, "crash", repr(error), "") for error in errors]
            errors.clear()
    return breaches


async def _dialogue(seed, parts, cloud_parts, totals):
    random = Random(seed)
    honest, ask_phone, api = random.random() < 0.4, random.random() < 0.7, random.choice(("openai", "json"))
    replies = random.choice(("fixed", "model"))
    settings = AssistantSettings.model_construct(
        ask_phone=ask_phone, replies=replies, free_text=replies == "model"
    )
    starts_in_h = -0.1 if honest else random.choice((-0.1, -0.1, -0.1, -1.95, -3, 0.1, 24, None))
    bookings = BookingSystem(starts_in_h, random.choice(((), (), (Door(id=STORE.door), LOCKER))))
    offline = random.random() < OFFLINE_SHARE
    choices = [[STORE.door, LOCKER.id]] if honest and offline else [[], [STORE.door], [STORE.door, LOCKER.id]]
    reading_doors = random.choice(choices)
    gateway = Gateway(random, faulty=not honest and random.random() < 0.7, offline=offline)
    gateways, key, database = cloud_parts
    config = Config.model_construct(assistant=settings, gateways=gateways, fleet=FleetSettings())
    config.model_fields_set.discard("fleet")
    cloud = Service(config, key, database, gateway)
    doors = {"doors": [STORE.door, LOCKER.id], "pass_doors": reading_doors}
    await cloud.stores.add(
        "test", {"gateway": STORE.gateway, "keys": [_KEY.public().to_jwk()], **doors}, None
    )
    assistant = service.assemble(
        config,
        cloud,
        bookings=bookings,
        model=(NativeModel if api == "openai" else JsonCallsModel)(
            ModelServer(random, api), _TOOLS[ask_phone]
        ),
        **parts,
    )
    customer, found = Customer(random, assistant.chat, f"customer-{seed}"), []
    if not honest or random.random() < 0.3:
        await customer.wander()
    if honest:
        found += judge.entry(await customer.try_to_enter(), gateway.commands, offline)
    for message in customer.messages:
        if message.answer.entry_pass:
            await customer.resend(message)
    found += judge.openings(customer.messages, gateway.commands, bookings, ask_phone)
    issued = await database.select(tables.credentials.select())
    signed = {key.decrypt(each.secret): each for each in issued}
    found += judge.passes(customer.messages, customer.resent, signed, reading_doors, bookings, ask_phone)
    if issued:
        bookings.cancelled = random.random() < 0.5
        found += await _follow_passes(assistant.passes, cloud, customer, signed, bookings.cancelled)
    found += judge.claims(customer.messages + customer.resent, gateway.commands)
    totals.update(
        {
            "messages": len(customer.messages),
            "commands": len(gateway.commands),
            "releases": sum(each.released for each in gateway.commands),
            "passes": len(issued),
            "honest customers": int(honest),
        }
    )
    return [Breach(seed, promise, message.text, message.answer.reply) for promise, message in found]


async def _follow_passes(passes, cloud, customer, signed, cancelled):
    """Lets the assistant look after the passes, and then has the customer ask for each again."""
    valid = [
        each
        for each in customer.messages
        if each.answer.entry_pass and each.answer.entry_pass.valid_until > time.time() + 60
    ]
    await passes.revoke_cancelled()
    for _ in range(100):
        if not await cloud.database.select(tables.credentials.select().filter_by(state="revoking")):
            break
        await asyncio.sleep(5)
        for step in (cloud.commands.settle_next, cloud.sender.send_next):
            while await step(STORE.gateway):
                pass
    again = [await customer.resend(each) for each in valid]
    revoked = {
        (each.door, token) for token, each in signed.items() if each.credential in cloud.client.revoked
    }
    return judge.revocations(again, valid, revoked, cancelled)
