"""Bookings and rules, answered with no language model."""

import contextlib
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from gateway.assistant.consent.booking_words import read_booking_time, read_request
from gateway.assistant.consent.help_words import read_help
from gateway.assistant.replies import Replies, contact_of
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
        "Cancel my booking": "Shall I cancel",
        "please cancel": "Shall I cancel",
        "大后天不来了，帮我取消": "没有找到该预约",
        "how much time do I have left?": " left)",
        "我几号座位": "1 号座位",
        "Do I have a booking?": "seat 1",
        "我有预约吗": "1 号座位",
        "Is there parking?": EN("no_rule"),
        "营业时间": "24 小时营业",
        "退款规则": "全额退款",
        "停车规则": ZH("no_rule"),
        "How do I book a seat?": "You already have a booking then",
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
        assert next((each.heading for each in rules.search(question)), None) == heading


@pytest.mark.parametrize(
    ("answer", "hours", "pulses"),
    [
        ("yes, book it and open the door", 2, 1),
        ("好的，预约两个小时然后开门", 2, 1),
        ("好的，预约三个小时然后开门", None, 0),
        ("yes, for 4 hours please", None, 0),
        ("Yes, book it", 2, 0),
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
    assert [button.label for button in offer.buttons][:2] == ["Yes, book it", "No, thanks"]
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
        ("book a seat tomorrow 9am to 11am", "03-02T09:00", 2),
        ("book tomorrow 9-11am", "03-02T09:00", 2),
        ("book tomorrow from 2 to 5pm", "03-02T14:00", 3),
        ("book tomorrow 11 to 1pm", "03-02T11:00", 2),
        ("book tomorrow 9am until noon", "03-02T09:00", 3),
        ("book 10pm to 1am", "03-01T22:00", 3),
        ("book 2027-03-05 14:00-17:00", "03-05T14:00", 3),
        ("i want to book a seat for two hours", None, 2),
        ("订明天下午2点到5点", "03-02T14:00", 3),
        ("订明天中午12点到下午2点", "03-02T12:00", 2),
        ("book tomorrow between 9 and 11", "03-02T09:00", 2),
        ("订明天下午2到5点", "03-02T14:00", 3),
        ("预约明天上午9点半至下午两点半", "03-02T09:30", 5),
        ("订今晚八点到十二点", "03-01T20:00", 4),
        ("订今晚十一点两个小时", "03-01T23:00", 2),
    ],
)
def test_times_that_are_read(text, start, hours):
    read = read_booking_time(text, datetime(2027, 3, 1, 10, tzinfo=SHANGHAI))
    assert (read.starts_at, read.hours, read.unclear) == (start and f"2027-{start}", hours, False)


@pytest.mark.parametrize(
    "time",
    ["tomorrow", "in 2 hours", "next Friday at 9", "March 5 at 9am", "at 25", "1.5 hours",
     "until 5pm", "9 to 11 for 3 hours", "at 12am", "2027-02-30 09:00", "每周一9点",
     "friday next week at 9", "sat 9am", "mon or tue at 9", "jan fifth at 9",
     "两小时后", "半小时", "二十三点", "周末"],
)  # fmt: skip
def test_other_times_are_not_guessed(time):
    assert read_booking_time(f"book {time}", datetime(2027, 3, 1, 10, tzinfo=SHANGHAI)).unclear


@pytest.mark.parametrize(
    ("tool", "arguments", "texts"),
    [
        (
            "extendBooking",
            {"hours": 1},
            ["续费一小时", "can i stay one more hour?", "再加一个小时", "extend 1h"],
        ),
        ("extendBooking", {"hours": 2}, ["add 2 hours", "two more hours please", "延长2小时"]),
        ("extendBooking", {"hours": 0.5}, ["续半小时", "extend by half an hour", "add 30 minutes"]),
        (
            "extendBooking",
            {"hours": 1.5},
            ["续一个半小时", "extend by 1.5 hours", "extend an hour and a half"],
        ),
        ("extendBooking", {"ends_at": "2027-03-01T18:00"}, ["续到下午6点", "can i stay until 6pm?"]),
        ("extendBooking", {}, ["续时", "another hour please", "i want to extend my booking"]),
        ("cancelBooking", {"day": "2027-03-02"}, ["明天不来了，帮我取消", "cancel tomorrow's booking"]),
        ("cancelBooking", {}, ["please cancel", "keep today, cancel tomorrow"]),
        (
            "listBookings",
            {},
            ["how much time do i have left?", "我几号座位", "还剩多久", "when does my time end?"],
        ),
        ("bookSeat", {}, ["有座位吗"]),
        (
            "bookSeat",
            {"starts_at": "2027-03-05T19:00"},
            ["book friday at 7pm", "book fri 7pm", "订周五晚7点"],
        ),
        ("bookSeat", {"starts_at": "2027-03-14T15:00"}, ["订下周日三点", "预约下个星期天下午3点"]),
        ("bookSeat", {"starts_at": "2027-03-04T09:00"}, ["订大后天9点", "book this thursday at 9"]),
        ("cancelBooking", {"day": "2027-03-05"}, ["cancel friday's", "帮我取消一下周五的预约"]),
        ("extendBooking", {"day": "2027-03-02", "hours": 2}, ["周二的再加俩小时", "extend tmr by 2 hours"]),
        (
            "listBookings",
            {},
            ["cancel next friday", "取消下下周五的", "don't cancel tomorrow", "别取消明天的"],
        ),
    ],
)
def test_what_is_asked_of_the_bookings(tool, arguments, texts):
    for text in texts:
        call, unclear = read_request(text, datetime(2027, 3, 1, 10, tzinfo=SHANGHAI))
        assert (text, call.tool, call.arguments, unclear) == (text, tool, arguments, False)


def test_more_ways_to_need_a_person():
    danger = "my friend isn't waking up|sparks!|call 911|he stole my bag|有人倒在地上|快打120"
    for cause, texts in {"danger": danger, "person": "get me the boss|客服在吗|我要跟人说话"}.items():
        assert {read_help(text, has_tried=False) for text in texts.split("|")} == {cause}


@pytest.mark.parametrize(
    ("cause", "texts"),
    [
        (
            "person",
            [
                "转人工",
                "轉人工",
                "call staff",
                "客服",
                "can I talk to a real person?",
                "help!!",
                "老板电话多少",
            ],
        ),
        (
            "danger",
            [
                "着火了",
                "我被锁在里面了出不去",
                "外面有个陌生人一直在叫，开门，我好害怕",
                "I smell gas",
                "FIRE",
            ],
        ),
        ("door", ["还是推不开", "it still will not open", "still locked", "门还是没开"]),
        (
            None,
            [
                "客服帮我开门",
                "where is the fire exit?",
                "can I smoke?",
                "is the door still locked?",
                "门打不开",
            ],
        ),
    ],
)
def test_what_calls_a_person(cause, texts):
    assert {text: read_help(text, has_tried=False) for text in texts} == dict.fromkeys(texts, cause)


@pytest.mark.parametrize(
    ("support", "url"),
    [
        ("400-123-4567（9:00-18:00）", "tel:4001234567"),
        ("Call +44 (0)20 7946 0000 24/7", "tel:+442079460000"),
        ("https://example.com/help/12345678.", "https://example.com/help/12345678"),
        ("desk@example.com", "mailto:desk@example.com"),
        ("微信 wxid_13800000000", None),
    ],
)
def test_the_link_to_call(support, url):
    assert contact_of(support).url == url
