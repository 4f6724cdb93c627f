"""The pass that a customer gets when the store does not answer."""

import asyncio
import dataclasses
import json
import time
from datetime import timedelta

import pytest

from gateway.assistant import Booking, Customer, Door, Store
from gateway.assistant.bookings import utc_now
from gateway.assistant.calls import Caller, OpenDoor
from gateway.assistant.config import Config
from gateway.assistant.replies import Replies
from gateway.cloud.commands.sending import new_command
from gateway.cloud.database.tables import commands, credentials, gateways
from gateway.cloud.history import timeline
from gateway.common.settings import load_settings
from gateway.demo import folder, store
from tests.assistant.conftest import LOCKER
from tests.cloud.rig import eventually
from tests.support.programs import free_port
from tests.support.waiting import wait_for

PRESS = "[Open the door]"
EN = Replies("en")
STORE = Store(id="demo", name="Demo", gateway="demo-store", door="front", time_zone="UTC")


@pytest.fixture
def cut_off(start, monkeypatch):
    """Starts an assistant whose broker is not there."""
    monkeypatch.setattr("gateway.cloud.stores.presence.ASK_S", 0.1)

    async def cut_off(table=(), **settings):
        nowhere = {"url": f"mqtt://127.0.0.1:{free_port()}", **dict(table)}
        return await start(gateways=nowhere, **{"pass_minutes": 10} | settings)

    return cut_off


async def until_heard(customer):
    await eventually(lambda: customer.cloud.database.select(gateways.select().where(gateways.c.online)))


async def presented(shop, token):
    """What the gateway made of the pass."""
    events = shop.demo.reports.events
    last = max((event.seq for event in list(events)), default=0)
    shop.scan(token)

    def new():
        return [event for event in list(events) if event.seq > last and event.event == "presented"]

    await asyncio.to_thread(wait_for, new)
    return new()[0].claims.get("reason", new()[0].claims["outcome"])


@pytest.mark.parametrize("tools", ["direct", "mcp"])
async def test_one_message_has_one_pass_at_every_worker_and_it_opens(cut_off, shop, tools):
    first, second = await cut_off(tools=tools), await cut_off()
    answer = await first.say("open the door 13800000000", message_id="m")
    assert (answer.door, answer.entry_pass.door, shop.pulses) == (None, "front", 0)
    assert answer.reply.startswith(EN("not_connected") + "\nYou can use this pass")
    assert answer.entry_pass.valid_until <= time.time() + 600
    assert await second.say("open the door 13800000000", message_id="m") == answer
    assert answer.entry_pass.token not in json.dumps(await first.assistant.audit.read())
    assert (await presented(shop, answer.entry_pass.token), shop.pulses) == ("confirmed", 1)
    query = timeline.TimelineQuery(customer=first.identity.customer, name="open")
    (attempt,) = (await timeline.search(first.cloud.database, query)).items
    assert (attempt.outcome, attempt.reason, attempt.sent) == ("failed", "not_connected", False)
    assert (attempt.caller, attempt.customer) == ("(chat)", first.identity.customer)


async def test_a_store_that_answers_gets_the_command_and_gives_no_pass(start, shop, monkeypatch):
    monkeypatch.setattr("gateway.cloud.stores.presence.ASK_S", 15)
    customer = await start(pass_minutes=10)
    unanswered = new_command("demo-store", "open", "front", None) | {"expires_at": time.time()}
    await customer.cloud.database.change(commands.insert().values(unanswered))  # old news
    answer = await customer.say(PRESS)
    assert (answer.door["outcome"], answer.entry_pass, shop.pulses) == ("confirmed", None, 1)


async def test_a_store_that_has_left_the_broker_gives_a_pass_with_no_command(start, tmp_path, monkeypatch):
    monkeypatch.setattr("gateway.cloud.stores.presence.ASK_S", 0.1)
    path = tmp_path / "other"
    async with store.running(path, folder.prepare(path, pulse_s=1)) as other:
        await other.at_rest()
        customer = await start(
            gateways=dict(load_settings(path / "assistant.toml", Config).gateways), pass_minutes=10
        )
        await until_heard(customer)
        other.gateway.kill()
        async with asyncio.timeout(30):
            while not await customer.cloud.presence.is_away("demo-store"):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        answer = await customer.say(PRESS)
    assert (answer.door, answer.entry_pass.door) == (None, "front")


async def test_no_pass_without_a_reader_a_booking_the_right_key_or_a_chat(cut_off, shop, tmp_path):
    key = json.loads((shop.folder / "cloud.jwk").read_text())
    (tmp_path / "plain.jwk").write_text(json.dumps(key | {"actions": ["open", "status"]}))
    assert (await (await cut_off({"signing_key": tmp_path / "plain.jwk"})).say(PRESS)).entry_pass is None
    assert (await (await cut_off(pass_minutes=0)).say(PRESS)).entry_pass is None
    customer = await cut_off(ask_phone=False)
    host = Caller(customer="customer-1", store=None, language="en", command_id="mcp-1", agreed=True)
    assert (await customer.assistant.tool_runner.run(host, OpenDoor())).message == EN("not_connected")
    await customer.rebook(doors=(Door(id=LOCKER),))
    answer = await customer.say(PRESS)
    assert (answer.reply, answer.entry_pass) == (EN("not_connected"), None)
    await customer.rebook(starts_in=None)
    assert (await customer.say(PRESS)).entry_pass is None


class OwnBookings:
    current = None

    async def customer(self, customer_id):
        return Customer(id=customer_id, phone="13800000000")

    async def stores(self):
        return [STORE]

    async def bookings(self, customer_id, ending_after):
        if isinstance(self.current, Exception):
            raise self.current
        return self.current

    async def book(self, customer_id, store_id, starts_at, ends_at, key):
        return None


@pytest.mark.parametrize("change", ["gone", "moved"])
async def test_a_pass_is_revoked_when_its_booking_no_longer_holds(cut_off, start, shop, monkeypatch, change):
    now, own = utc_now(), f"{__name__}:OwnBookings"
    booking = Booking(id="b", store=STORE, seat="1", starts_at=now, ends_at=now + timedelta(minutes=4))
    monkeypatch.setattr(OwnBookings, "current", [booking])
    customer = await cut_off(bookings=own)
    given = (await customer.say(PRESS, message_id="m")).entry_pass
    assert given.valid_until == int(booking.ends_at.timestamp())

    OwnBookings.current = ConnectionError("the booking system is down")
    await customer.assistant.passes.revoke_cancelled()
    assert (await customer.say(PRESS, message_id="m")).entry_pass == given
    moved = dataclasses.replace(booking, starts_at=now + timedelta(hours=1), ends_at=now + timedelta(hours=2))
    OwnBookings.current = [moved] if change == "moved" else []
    await customer.assistant.passes.revoke_cancelled()  # which cannot reach the store
    again = await customer.say(PRESS, message_id="m")
    assert (again.reply, again.entry_pass) == (f"{EN('not_connected')}\n{EN('pass_ended')}", None)

    await customer.stop()
    connected = await start(bookings=own)  # a later start, with passes turned off
    await eventually(lambda: connected.cloud.database.select(credentials.select().filter_by(state="revoked")))
    assert (await presented(shop, given.token), shop.pulses) == ("revoked", 0)
