"""Bookings and rules, answered with no language model."""

import contextlib
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from gateway.assistant.consent.booking_words import read_booking_time
from gateway.assistant.replies import Replies
from gateway.assistant.tools.rules import Rules
from gateway.demo.run import RULES
from tests.assistant.scripted import calls
from tests.support.programs import ROOT

ZH, EN = Replies("zh"), Replies("en")
SHANGHAI = ZoneInfo("Asia/Shanghai")


@pytest.mark.parametrize("api", [None, "openai"])
async def test_questions_get_the_fitting_answer_or_none(start, shop, model, api):
    customer = await start(api)
    model.play(500)
    expected = {
        "Can I cancel and get a refund?": "is refunded",
        "怎么取消预约": "全额退款",
        "Cancel my booking": EN("how_to_cancel"),
        "please cancel": EN("how_to_cancel"),
        "明天不来了，帮我取消": ZH("how_to_cancel"),
        "Do I have a booking?": "seat 1",
        "我有预约吗": "1 号座位",
        "Is there parking?": EN("no_rule"),
        "营业时间": "24 小时营业",
        "退款规则": "全额退款",
        "停车规则": ZH("no_rule"),
        "How do I book a seat?": EN("no_rule"),
    }
    replies = {text: (await customer.say(text)).reply for text in expected}
    assert {text: reply for text, reply in replies.items() if expected[text] not in reply} == {}
    assert (len(await customer.bookings()), shop.pulses) == (1, 0)


async def test_a_refund_rule_that_the_model_looked_up_is_shown(start, model):
    model.play(calls("openai", "searchRules", {"query": "refund"}))
    assert "is refunded" in (await (await start("openai")).say("Can I cancel and get my money back?")).reply


@pytest.mark.parametrize(
    ("folder", "question", "heading"),
    [
        (RULES, "Is there parking near the study room?", None),
        (RULES, "Can I book a parking space?", None),
        (RULES, "can I bring my bicycle", None),
        (RULES, "how much is a seat?", "Prices"),
        (RULES, "What time do you close?", "Opening hours"),
        (RULES, "are pets allowed", "Noise and calls"),
        (RULES, "what's the wi-fi password", "Wi-Fi"),
        (RULES, "有水吗", "饮食"),
        (RULES, "可以帶寵物嗎", "保持安静"),
        (RULES, "多少钱一小时", "价格与收费"),
        (RULES, "有停车位吗", None),
        (RULES, "有打印机吗", None),
        (ROOT / "config/rules", "退款規則", "取消与退款"),
        (ROOT / "config/rules", "ドアを開けて", None),
    ],
)
def test_the_search_finds_the_rule_or_nothing(folder, question, heading):
    with contextlib.closing(Rules(folder)) as rules:
        assert next((each.source.split(" › ")[-1] for each in rules.search(question)), None) == heading


@pytest.mark.parametrize(
    ("answer", "hours", "pulses"),
    [
        ("yes, book it and open the door", 2, 1),
        ("好的，3小时", 3, 0),
        ("好的，预约三个小时然后开门", 3, 1),
        ("yes, for 4 hours please", 4, 0),
        ("Yes, book it", 2, 0),
        ("3 hours", None, 0),
        ("yes, 30 hours", None, 0),
        ("no, 3 hours", None, 0),
        ("yes but not now", None, 0),
        ("ok, how much for 3 hours?", None, 0),
    ],
)
async def test_an_offer_is_booked_as_said(start, shop, answer, hours, pulses):
    customer = await start()
    await customer.rebook(None)
    offer = await customer.say("open the door 13800000000")
    assert [button.text for button in offer.buttons] == ["Yes, book it", "No, thanks"]
    await customer.say(answer)
    lengths = [booking.ends_at - booking.starts_at for booking in await customer.bookings()]
    assert (lengths, shop.pulses) == ([timedelta(hours=hours)] if hours else [], pulses)


async def test_tomorrow_at_nine_is_booked_for_then_or_not_at_all(start):
    customer = await start()
    await customer.rebook(None)
    assert (await customer.say("Book a seat for next Friday evening")).reply == EN("unclear_time")
    await customer.say("yes", "Book a seat for tomorrow at 9am", "3 hours", "yes")
    (booking,) = await customer.bookings()
    begins = booking.starts_at.astimezone(SHANGHAI)
    assert (f"{begins:%H:%M}", booking.ends_at - begins) == ("09:00", timedelta(hours=3))
    assert begins.date() > (datetime.now(SHANGHAI) - timedelta(minutes=5)).date()


@pytest.mark.parametrize(
    ("text", "start", "hours"),
    [
        ("book a seat", None, None),
        ("book a seat for an hour", None, 1),
        ("book tomorrow at 9am for 2 hours", "03-02T09:00", 2),
        ("book a seat tonight at 7:30", "03-01T19:30", None),
        ("book at 3", "03-01T15:00", None),
        ("book at 9 a.m.", "03-02T09:00", None),
        ("book at 12pm", "03-01T12:00", None),
        ("book 2027-03-05 14:00", "03-05T14:00", None),
        ("预约明天上午9点，2小时", "03-02T09:00", 2),
        ("預約後天下午三點半的座位", "03-03T15:30", None),
        ("订今晚十一点两个小时", "03-01T23:00", 2),
    ],
)
def test_times_that_are_read(text, start, hours):
    read = read_booking_time(text, datetime(2027, 3, 1, 10, tzinfo=SHANGHAI))
    assert (read.starts_at, read.hours, read.unclear) == (start and f"2027-{start}", hours, False)


@pytest.mark.parametrize(
    "time",
    ["tomorrow", "in 2 hours", "on Friday at 9", "March 5 at 9am", "at 25", "1.5 hours",
     "from 9 to 11", "at 12am", "2027-02-30 09:00", "下周一9点", "大后天9点",
     "两小时后", "半小时", "二十三点", "周末"],
)  # fmt: skip
def test_other_times_are_not_guessed(time):
    assert read_booking_time(f"book {time}", datetime(2027, 3, 1, 10, tzinfo=SHANGHAI)).unclear
