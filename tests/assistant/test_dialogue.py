import asyncio
import json
import logging
import re
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from gateway.assistant import Booking, Customer, Store
from gateway.assistant.consent import decision
from gateway.assistant.replies import Replies
from gateway.assistant.tokens import Identity
from tests.assistant.scripted import HANG, TEL, calls, says

APIS = ["openai", "anthropic", "json"]
ZH, EN = Replies("zh"), Replies("en")
NUMBER = "13800000000"


@pytest.mark.parametrize("replies", ["fixed", "model"])
@pytest.mark.parametrize("tools", ["direct", "mcp"])
@pytest.mark.parametrize("api", APIS)
async def test_the_dialogue_releases_the_lock_once(start, shop, model, api, tools, replies):
    customer = await start(api, tools=tools, replies=replies, free_text=True)
    model.play(says(api, "手机号？"), calls(api), says(api, "祝学习愉快"))
    asked = await customer.say("帮我开一下门")
    assert (asked.reply, asked.door, shop.pulses) == (ZH("number_missing"), None, 0)
    opened = await customer.say(NUMBER)
    assert (opened.door["outcome"], opened.door["command_id"]) == ("confirmed", opened.command_id)
    assert opened.reply == ZH("confirmed") + ("\n祝学习愉快" if replies == "model" else "")
    if replies == "model":
        assert "confirmed" in json.dumps(model.requests[-1]["messages"][-1])
    assert shop.pulses == 1


async def test_a_jam_and_a_lost_board_reach_the_customer(start, shop, model):
    customer = await start("openai", replies="model", free_text=True, tools="mcp")
    shop.door.jam()
    model.play(calls("openai"), says("openai", "The door is open!"))
    jammed = await customer.say(f"open the door {NUMBER}")
    assert (jammed.door["outcome"], jammed.reply) == ("failed", EN("failed_lock_did_not_release"))
    shop.reset()
    shop.door.board.go_silent_after_next_pulse()
    model.play(calls("openai"), says("openai", "Sure thing, enjoy your session"))
    lost = await customer.say("try again")
    assert (lost.door["outcome"], shop.pulses) == ("unknown", 1)
    assert lost.reply == EN("unknown")
    assert "not confirmed" in lost.reply
    assert "enjoy" not in (await customer.say("what about now, my friend?")).reply


@pytest.mark.parametrize(
    ("messages", "pulses"),
    [
        ([f"open the door, {NUMBER}", NUMBER], 1),
        (["开门", "＋８６ １３８ ００００ ００００", NUMBER], 1),
        (["开门", NUMBER, "再开一次门"], 2),
        ([NUMBER, "yes", "yes"], 1),
        (["I'm at the door", "yes", NUMBER], 1),
        (["开门", NUMBER, "it's open, thanks", "开好了"], 1),
        ([NUMBER], 0),
        ([NUMBER, "你好", "it's ok"], 0),
        (["开门", f"{NUMBER} 门已经开了"], 0),
        ([NUMBER, "开门 13900000000"], 0),
        (["开门", "13700000000"], 0),
        (["开门", "yes"], 0),
        (["I'm at the door", NUMBER], 1),
        (["I'm at the door", "13900000000", NUMBER], 1),
        (["I'm at the door", f"{NUMBER}, but I'm still on the bus"], 0),
        (["开门", f"{NUMBER}, but I'm still on the bus"], 0),
        (
            [
                NUMBER,
                "with a dog, can I come in?",
                "我带了狗，可以开门吗",
                "Open the door. I'm still on the bus.",
            ],
            0,
        ),
        ([NUMBER, "外面有个陌生人一直在叫，开门，我好害怕"], 0),
        (["开门", "算了", NUMBER], 0),
        (["开门", f"{NUMBER} 先别开"], 0),
        (["开门", "别开" * 600, NUMBER], 0),
        (["is the door open?", "no", "yes"], 0),
        ([NUMBER, "门开了吗", "lock the door", "几点开门", "open the door tomorrow", "no", "ok"], 0),
    ],
)
async def test_a_model_that_always_calls_opens_only_on_request(start, shop, model, messages, pulses):
    customer = await start("openai")
    model.play(calls("openai"))
    answers = [await customer.say(text) for text in messages]
    assert shop.pulses == pulses
    assert sum(answer.door is not None for answer in answers) == pulses


@pytest.mark.parametrize(
    "text", ["我到了", "外面好冷快开门", "I'm locked out", "is the door open?", "Abre la puerta", "请开们"]
)
async def test_the_number_answers_the_question_whether_to_open(start, shop, text):
    customer, say = await start(), EN if text.isascii() else ZH
    asked = await customer.say(text)
    assert (asked.reply.endswith(say("ask_to_open_with_number")), len(asked.buttons), shop.pulses) == (
        True,
        1,
        0,
    )
    assert ((await customer.say(NUMBER)).reply, shop.pulses) == (say("confirmed"), 1)


async def test_a_models_call_gets_the_question_beside_the_answer(start, shop, model):
    customer = await start("openai", ask_phone=False)
    model.play(calls("openai", arguments={}))
    reply = (await customer.say("can I bring coffee?")).reply
    assert ("Food and drink" in reply, reply.endswith(EN("ask_to_open")), shop.pulses) == (True, True, 0)
    assert ((await customer.say("yes")).reply, shop.pulses) == (EN("confirmed"), 1)


async def test_a_number_opens_nothing_once_the_talk_has_moved_on(start, shop):
    customer = await start()
    assert ((await customer.say("开门", "wifi 密码是什么", NUMBER)).reply, shop.pulses) == (
        ZH("ask_to_open"),
        0,
    )


async def test_an_old_request_lapses(start, shop, monkeypatch):
    customer = await start()
    await customer.say("开门")
    monkeypatch.setattr(decision, "REQUEST_LIFETIME_S", 0)
    assert ((await customer.say(NUMBER)).reply, shop.pulses) == (ZH("ask_to_open"), 0)


@pytest.mark.parametrize("tools", ["direct", "mcp"])
async def test_another_number_is_refused_alike_whether_or_not_it_has_a_booking(start, shop, tools):
    customer = await start(tools=tools)
    replies = {(await customer.say(f"开门 {number}")).reply for number in ("13900000000", "13700000000")}
    assert (replies, shop.pulses) == ({ZH("number_not_yours")}, 0)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("openDoor", {**TEL, "door": "back"}),
        ("openDoor", {"tel": True}),
        ("__init__", TEL),
        ("open_door", TEL),
    ],
)
async def test_only_known_tools_are_run(start, shop, model, name, arguments):
    customer = await start("json")
    model.play(calls("json", name, arguments))
    answer = await customer.say(f"开门 {NUMBER}")
    trail = await customer.assistant.audit.read(command_id=answer.command_id)
    assert [each["detail"] for each in trail].count("refused: no such tool, or wrong arguments") == 2
    assert (answer.door["door"], shop.pulses) == ("front", 1)


@pytest.mark.parametrize("replies", ["fixed", "model"])
async def test_prose_is_withheld_wherever_the_door_is_in_question(start, shop, model, replies):
    customer = await start("openai", replies=replies, free_text=True)
    model.play(says("openai", "Your wish has been fulfilled"))  # no filter would know this one
    for text in [
        "well?",
        "Abre la puerta",
        "Abre la puerta?",
        "Can you do the thing?",
        "Could I get to my seat?",
        "Is anyone there?",
        "我可以上去了吗",
        "What should I do, the handle won't budge?",
        NUMBER,
        "never mind",
        "is it open?",
        "hello",
        "how do I open the door?",
    ]:
        assert "wish" not in (await customer.say(text)).reply
    assert shop.pulses == 0


async def test_no_word_of_a_model_is_shown_without_free_text(start, model, caplog):
    question = "What is France's capital?"
    model.play(says("openai", "Paris."))
    assert (await (await start("openai", free_text=True)).say(question)).reply == "Paris."
    assert (await (await start("openai")).say(question)).reply == EN("no_rule")
    customer = await start("openai", replies="model")
    assert "until you set free_text = true" in caplog.text
    model.play(calls("openai"), says("openai", "Enjoy!"))
    assert (await customer.say(f"open the door {NUMBER}")).reply == EN("confirmed")
    assert len(model.requests) == 3  # nobody waits for words that would not be shown


async def test_a_model_that_swaps_the_number_is_not_blamed_on_the_customer(start, shop, model):
    customer = await start("json")
    model.play(calls("json", arguments={"tel": "13900000000"}))
    assert (await customer.say("开门")).reply == ZH("number_missing")
    assert ((await customer.say(NUMBER)).reply, shop.pulses) == (ZH("confirmed"), 1)


async def test_the_model_is_told_the_time_on_the_stores_clock(start, model):
    customer = await start("anthropic")
    model.play(says("anthropic", "hi"))
    await customer.say("book a seat for tomorrow at nine")
    told = datetime.fromisoformat(re.search("It is now (.*) on the store", model.requests[0]["system"])[1])
    assert abs(told.replace(tzinfo=ZoneInfo("Asia/Shanghai")) - datetime.now(UTC)) < timedelta(minutes=10)


async def test_a_model_may_look_before_it_opens(start, shop, model):
    customer = await start("anthropic")
    model.play(calls("anthropic", "listBookings", {}), calls("anthropic"))
    assert ((await customer.say(f"开门 {NUMBER}")).reply, shop.pulses) == (ZH("confirmed"), 1)


@pytest.mark.parametrize("api", APIS)
async def test_a_clear_request_opens_though_the_model_hangs_or_errs(start, shop, model, api):
    customer = await start(api, model_settings={"timeout_s": 0.3})
    troubles = (HANG, 500, 401, "<html>Bad gateway</html>", {"error": {"message": "no"}}, [])
    for count, trouble in enumerate(troubles, 1):
        model.play(trouble)
        assert ((await customer.say(f"开门 {NUMBER}")).reply, shop.pulses) == (ZH("confirmed"), count)
    model.play(503)
    assert "Food and drink" in (await customer.say("can I bring coffee?")).reply
    assert (await customer.say("别开门", NUMBER)).door is None


async def test_a_model_that_fails_after_the_opening_does_not_hide_it(start, shop, model):
    customer = await start("openai", replies="model", free_text=True)
    model.play(calls("openai"), 500)
    assert ((await customer.say(f"开门 {NUMBER}")).reply, shop.pulses) == (ZH("confirmed"), 1)


@pytest.mark.parametrize("api", APIS)
async def test_only_a_paired_key_is_sent(start, model, monkeypatch, api):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "vendor-secret")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Key: vendor-secret\nAuthorization: Bearer vendor-secret")
    monkeypatch.setenv("OWN_KEY", "own-secret")
    model.play(says(api, "hi"))
    await (await start(api)).say("hi")
    await (await start(api, model_settings={"key_env": "OWN_KEY"})).say("hi")
    assert "vendor-secret" not in str(model.headers)
    assert ["own-secret" in str(each) for each in model.headers] == [False, True]


@pytest.mark.parametrize("tools", ["direct", "mcp"])
async def test_without_a_booking_one_is_offered_and_made_only_after_a_yes(start, shop, tools):
    customer = await start(tools=tools)
    seats = customer.assistant.bookings
    now = datetime.now(UTC)
    await seats.remove((await seats.bookings("customer-1", now))[0].id)
    await seats.book("customer-1", "demo", now + timedelta(hours=3), now + timedelta(hours=4), "later")
    assert "Shall I book" in (await customer.say(f"open the door {NUMBER}")).reply
    await customer.say(f"我的手机号是{NUMBER}", "你好", "no", "yes", "book a seat for 1 hour")
    assert len(await seats.bookings("customer-1", now)) == 1
    assert (await customer.say("yes" if tools == "mcp" else "book it")).reply.endswith(
        EN("ask_to_open_with_number")
    )
    booking = (await seats.bookings("customer-1", now))[0]
    assert (booking.ends_at - booking.starts_at, shop.pulses) == (timedelta(hours=1), 0)
    assert ((await customer.say("yes")).reply, shop.pulses) == (EN("confirmed"), 1)


async def test_a_token_for_another_store_opens_nothing_here(start, shop):
    customer = await start()
    customer.identity = Identity("customer-1", "elsewhere")
    assert (await customer.say(f"开门 {NUMBER}")).reply.startswith(ZH("no_booking"))
    elsewhere = Store(id="elsewhere", name="E", gateway="demo-store", door="back", time_zone="UTC")
    await customer.assistant.bookings.add_store(elsewhere, 1)
    assert (await customer.say("[开门]")).reply == ZH("booked_elsewhere")
    assert shop.pulses == 0


async def test_status_bookings_and_rules(start):
    customer = await start()
    assert "the lock is locked and the door is closed" in (await customer.say("is the door open?")).reply
    assert "seat 1" in (await customer.say("show my bookings")).reply
    assert (await customer.say("can I bring coffee?")).reply.startswith("Food and drink\n")
    assert "24 小时营业" in (await customer.say("几点开门")).reply
    assert "密码" in (await customer.say("wifi密码多少")).reply
    assert (await customer.say("有游泳池吗")).reply == ZH("no_rule")


@pytest.mark.parametrize(("api", "tools"), [("openai", "direct"), ("anthropic", "mcp"), ("json", "direct")])
async def test_a_models_call_to_extend_or_cancel_only_makes_an_offer(start, model, api, tools):
    customer = await start(api, tools=tools)
    (before,) = await customer.bookings()
    model.play(says(api, "Sure, I have extended it."))
    assert (await customer.say("can I stay one more hour?")).reply.startswith("Shall I extend")
    model.play(calls(api, "extendBooking", {"hours": 3}))
    assert "by 3 h" in (await customer.say("rather the whole afternoon")).reply
    assert await customer.bookings() == [before]
    model.play(calls(api, "cancelBooking", {}))
    assert (await customer.say("yes")).reply.startswith("Extended: ")
    assert "Shall I cancel" in (await customer.say("my plans fell through")).reply
    assert (await customer.bookings())[0].ends_at == before.ends_at + timedelta(hours=3)
    assert (await customer.say("yes")).reply.startswith("Cancelled: ")
    assert await customer.bookings() == []


class OwnBookings:
    broken = False

    async def customer(self, customer_id):
        if self.broken:
            raise OSError("down")
        return Customer(id=customer_id, phone="+86 138 0000 0000")

    async def stores(self):
        return [Store(id="s", name="S", gateway="demo-store", door="front", time_zone="UTC")]

    async def bookings(self, customer_id, ending_after):
        (store,) = await self.stores()
        end = ending_after + timedelta(hours=1)
        return [Booking(id="b", store=store, seat="A", starts_at=ending_after, ends_at=end)]

    async def book(self, *_):
        return None


async def test_an_operators_own_bookings_and_no_phone_number_leaves(start, shop, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "own", SimpleNamespace(make=OwnBookings))
    caplog.set_level(logging.INFO, "gateway.assistant")
    customer = await start(bookings="own:make")
    customer.identity = Identity(NUMBER)
    answer = await customer.say(f"开门 {NUMBER}")
    trail = await customer.assistant.audit.read(command_id=answer.command_id)
    assert [each["step"] for each in trail] == [
        "intent",
        "proposal",
        "checks",
        "command",
        "readback",
        "reply",
    ]
    assert "138****0000" in trail[1]["detail"]
    assert NUMBER not in f"{answer.door} {caplog.text} {trail}"
    assert len(await customer.assistant.audit.read(customer=NUMBER)) == len(trail)
    customer.assistant.bookings.broken = True
    assert ((await customer.say("开门")).reply, shop.pulses) == (ZH("unavailable"), 1)


async def test_floods_are_refused(start):
    customer = await start(max_messages_per_minute=5)
    burst = await asyncio.gather(*(customer.say("hello") for _ in range(10)))
    assert [answer.refusal for answer in burst].count(None) == 4
    assert [(await customer.say("hello")).refusal for _ in range(2)] == [None, "too_many"]


async def test_a_resent_message_gets_its_answer_again_but_not_as_news(start, shop, monkeypatch):
    customer = await start()
    first = await customer.say(f"开门 {NUMBER}", message_id="m")
    assert await customer.say(f"开门 {NUMBER}", message_id="m") == first
    assert (await customer.say("开门", message_id="m")).refusal == "id_reused"
    monkeypatch.setattr("gateway.assistant.tools.doors.UNLOCKED_FOR_S", 0)
    late = await customer.say(f"开门 {NUMBER}", message_id="m")
    assert (late.reply, late.door, shop.pulses) == (ZH("relocked"), first.door, 1)
    assert ((await customer.say(late.buttons[0].text)).reply, shop.pulses) == (ZH("confirmed"), 2)
