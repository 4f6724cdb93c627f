"""Getting in: the button, the phone number, several doors, the booking's time and repeated requests."""

import asyncio
import json
import logging
from datetime import timedelta
from types import SimpleNamespace

import pytest

from gateway.assistant import Door, Store
from gateway.assistant.bookings import on_store_clock, utc_now
from gateway.assistant.consent.door_names import KnownDoors, mark_door_names
from gateway.assistant.replies import Replies
from gateway.assistant.tools.doors import report
from tests.assistant.conftest import LOCKER
from tests.assistant.scripted import HANG, calls
from tests.support.programs import free_port
from tests.support.waiting import wait_for

ZH, EN = Replies("zh"), Replies("en")
NUMBER = "13800000000"
REQUEST = f"开门 {NUMBER}"
BOTH = (Door(id="front"), Door(id=LOCKER, name="Locker 12", aliases=("小黄柜",)))


@pytest.mark.parametrize(
    "text", ["I'm at the door", "Abre la puerta", "门打不开", "open the door?", "芝麻开门"]
)
async def test_an_unclear_message_costs_one_tap(start, shop, model, text):
    customer = await start("openai")
    model.play(500)
    (button,) = (await customer.say(text)).buttons
    asked = len(model.requests)
    assert shop.pulses == 0
    opened = await customer.say(button.text)
    assert (opened.door["outcome"], opened.buttons, shop.pulses) == ("confirmed", [], 1)
    assert len(model.requests) == asked


async def test_the_button_does_not_wait_for_a_model_that_hangs_on_an_earlier_message(start, shop, model):
    customer = await start("openai", model_settings={"timeout_s": 300})
    model.play(HANG)
    earlier = asyncio.create_task(customer.say("tell me a joke"))
    await asyncio.to_thread(wait_for, lambda: model.requests, "the model to be asked")
    assert ((await customer.say("[Open the door]")).reply, shop.pulses) == (EN("confirmed"), 1)
    assert (await earlier).door is None


async def test_the_button_needs_a_booking_but_no_mcp_server(start, shop):
    customer = await start(tools="mcp", mcp={"server_url": f"http://127.0.0.1:{free_port()}/mcp"})
    assert (await customer.say("[开门]")).reply == ZH("confirmed")
    await customer.rebook(None)
    assert ((await customer.say("[开门]")).reply.startswith(ZH("no_booking")), shop.pulses) == (True, 1)


@pytest.mark.parametrize("tools", ["direct", "mcp"])
async def test_without_ask_phone_one_message_opens(start, shop, model, tools):
    customer = await start("openai", ask_phone=False, tools=tools)
    model.play(calls("openai", arguments={}))
    assert (await customer.say("is the door open?", "别开门")).door is None
    assert (await customer.say("开门 13900000000")).reply == ZH("number_not_yours")
    assert ((await customer.say("开门")).reply, shop.pulses) == (ZH("confirmed"), 1)
    assert model.requests[0]["tools"][0]["function"]["parameters"]["properties"] == {}


@pytest.mark.parametrize("text", ["unlock the side door please", "把门锁打开", "幫我開下門", "唔該開門"])
async def test_requests_as_people_put_them_need_no_second_message(start, shop, text):
    assert ((await (await start()).say(f"{text} {NUMBER}")).door["outcome"], shop.pulses) == ("confirmed", 1)


@pytest.mark.parametrize(
    ("messages", "pulses"),
    [
        ([f"open the door {NUMBER}"], (0, 0)),
        ([f"open the door {NUMBER}", "the locker"], (0, 1)),
        ([f"open the door {NUMBER}", "not the locker"], (0, 0)),
        ([f"open the door {NUMBER}", "yes"], (0, 0)),
        (["开门", "大门", NUMBER], (1, 0)),
        (["帮我把小黄柜打开", NUMBER], (0, 1)),
        ([f"unlock locker 12, {NUMBER}"], (0, 1)),
        ([f"unlock locker 13, {NUMBER}"], (0, 0)),
        ([f"open the front door {NUMBER}", "open the door"], (1, 0)),
        (["[Open the door: front]", NUMBER, "yes"], (1, 0)),
        ([f"open the door, my bag is in the locker {NUMBER}"], (0, 0)),
        ([f"open the front door and my locker {NUMBER}"], (0, 0)),
        ([NUMBER, "the locker", "is my locker open?", "lock my locker"], (0, 0)),
        (["[Open the door: back]"], (0, 0)),
    ],
)
async def test_among_several_doors_none_is_guessed(start, shop, messages, pulses):
    customer = await start(tools="mcp" if len(messages) == 3 else "direct")
    await customer.rebook(doors=BOTH)
    await customer.say(*messages)
    assert (shop.pulses, shop.locker_pulses) == pulses


async def test_which_door_is_answered_with_one_tap(start, shop):
    customer = await start()
    await customer.rebook(doors=BOTH)
    asked = await customer.say("open the door")
    assert [button.label for button in asked.buttons] == ["Entrance", "Locker 12"]
    opened = await customer.say(asked.buttons[1].text)
    assert (opened.reply, shop.pulses, shop.locker_pulses) == (f"Locker 12: {EN('confirmed_by_relay')}", 0, 1)


@pytest.mark.parametrize("text", ["open the back door", "open my locker", "开一下后门"])
async def test_asking_for_a_door_outside_the_booking_opens_no_other(start, shop, text):
    answer = await (await start()).say(f"{text}, {NUMBER}")
    assert (len(answer.buttons), shop.pulses, shop.locker_pulses) == (1, 0, 0)


async def test_asking_for_the_entrance_does_not_open_the_only_booked_locker(start, shop):
    enrolment = json.loads((shop.folder / "enrolment.json").read_text())
    renamed = shop.folder / "renamed.json"
    renamed.write_text(json.dumps(enrolment | {"doors": ["d1", LOCKER]}))
    customer = await start(gateways={"enrolments": [renamed]})
    await customer.rebook(None)
    seats, now = customer.assistant.bookings, utc_now()
    await seats.add_store(Store(id="east", name="East", gateway="demo-store", door="d1", time_zone="UTC"), 1)
    await seats.book("customer-1", "east", now, now + timedelta(hours=1), "east", BOTH[1:])
    answer = await customer.say(f"open the front door, {NUMBER}")
    assert (answer.reply, shop.locker_pulses) == (EN("not_your_door", doors="Locker 12"), 0)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("I'm back, open the door", set()),
        ("open the back door", {"back"}),
        ("Back", {"back"}),
        ("open a door", set()),
        ("open door A", {"a"}),
        ("open locker 1", {"locker-1"}),
        ("open locker 12", {"locker-12"}),
        ("开12号柜", {"locker-12"}),
        ("open my locker", {"locker-1", "locker-12"}),
        ("打開靜音室的門", {"quiet"}),
    ],
)
def test_door_names(text, named):
    doors = [
        *(Door(id=each) for each in ("back", "a", "locker-1", "locker-12")),
        Door(id="quiet", name="静音室"),
    ]
    assert mark_door_names(text, KnownDoors(booked=doors))[1] == named


async def test_ten_minutes_early_is_told_when_and_a_setting_lets_them_in(start, shop):
    customer = await start()
    await customer.rebook(timedelta(minutes=10))
    (booking,) = await customer.bookings()
    answer = await customer.say(f"open the door {NUMBER}")
    next_minute = on_store_clock(booking.starts_at + timedelta(minutes=1), booking.store)
    assert answer.reply == EN("too_early", start=next_minute, minutes=10)
    assert "in 5 min" in (await (await start(early_entry_minutes=5)).say("[Open the door]")).reply
    assert shop.pulses == 0
    assert ((await (await start(early_entry_minutes=15)).say(REQUEST)).reply, shop.pulses) == (
        ZH("confirmed"),
        1,
    )


async def test_three_requests_written_before_the_first_reply_send_one_command(start, shop):
    workers = [await start(), await start()]
    answers = await asyncio.gather(*(workers[n % 2].say(REQUEST) for n in range(3)))
    assert sorted(answer.reply for answer in answers) == sorted(
        [ZH("confirmed"), *[ZH("already_handled")] * 2]
    )
    assert (sum(answer.door is not None for answer in answers), shop.pulses) == (1, 1)


async def test_one_id_sent_many_times_at_once_gets_one_answer(start, shop):
    customer = await start()
    answers = await asyncio.gather(*(customer.say(REQUEST, message_id="m") for _ in range(9)))
    assert (answers[0].door["outcome"], shop.pulses) == ("confirmed", 1)
    assert answers == [answers[0]] * 9


async def test_a_broker_that_was_never_reached_means_nothing_was_sent(start, shop, caplog, monkeypatch):
    monkeypatch.setattr("gateway.cloud.stores.presence.ASK_S", 0.3)
    caplog.set_level(logging.WARNING)
    answer = await (await start(gateways={"version": "5"})).say(REQUEST)  # this broker speaks only 3.1.1
    assert (answer.reply, answer.door, len(answer.buttons), shop.pulses) == (ZH("not_connected"), None, 2, 0)
    assert 'version = "3.1.1"' in caplog.text


def test_a_confirmed_opening_of_a_door_with_an_alarm_says_to_try_it():
    claims = {"outcome": "confirmed", "evidence": "lock", "alarms": ["sensor_fault"], "seq": 1}
    assert "Try it now" in report(SimpleNamespace(id="a", door="d"), claims, EN).message
