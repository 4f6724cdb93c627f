import tomllib
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.assistant import Door, phones
from gateway.assistant.calls import Offer
from gateway.assistant.config import AssistantSettings
from gateway.assistant.consent.booking_words import read_request
from gateway.assistant.consent.decision import Circumstances, read_consent
from gateway.assistant.consent.door_names import KnownDoors
from gateway.assistant.consent.intent import Kind, read_intent
from gateway.assistant.consent.prose import safe_to_show
from gateway.assistant.records.turns import Memory, PastTurn
from gateway.assistant.text import fold
from gateway.assistant.tools.rules import Rules
from tests.support.programs import ROOT

PHRASINGS = tomllib.loads(Path(__file__).with_name("phrasings.toml").read_text(encoding="utf-8"))
FRESH = tomllib.loads(Path(__file__).with_name("fresh_sentences.toml").read_text(encoding="utf-8"))
OPENING = (Kind.REQUEST, Kind.YES, Kind.OPEN_IT, Kind.NUMBER)
OFFERED = {"offered": Offer(tool="bookSeat", arguments={"hours": 2}, basis="", key="a"), "asked_offer": True}
RULES = Rules(ROOT / "config/rules")
NUMBERS = [
    "13800000000", "138 0000 0000", "138-0000-0000", "+86 13800000000", "+8613800000000", "008613800000000",
    "(+86) 138 0000 0000", "１３８００００００００", "＋８６　１３８－００００－００００", "86-138-0000-0000",
    "138/0000/0000", "138，0000，0000", "幺三八零零零零零零零零",
    "one three eight, zero zero zero zero, oh oh oh oh",
]  # fmt: skip


def consent_to(text, doors=(), *, unseen=(), after_s=0, before="", **asked):
    """`asked` is what the turn before left."""
    history = [PastTurn("a", 0, before, "?", Memory(language="en", **asked))]
    around = Circumstances(doors=doors or KnownDoors(), store_now=datetime(2027, 3, 1, tzinfo=UTC))
    return read_consent("b", text, history, after_s, AssistantSettings.model_construct(), around, unseen)


@pytest.mark.parametrize("kind", ["request", "yes", "open_it", "no", "status"])
def test_phrasings(kind):
    found = {text: read_intent(text) for text in PHRASINGS[kind]}
    assert {text: each for text, each in found.items() if each != kind} == {}


def test_a_fresh_writers_commands_and_answers():
    assert [text for text in FRESH["yes"] if not consent_to(text, asked_to_open=True).request] == []
    asked_first = [text for text in FRESH["commands"] if not consent_to(text).request]
    # A typing error is not guessed at, "it" names no door, and 现在开门 can also mean "open for business".
    assert asked_first == ["现在开门", "请开们", "opne the door", "open teh door plz", "please open it"]


def test_nothing_else_opens_whatever_was_asked_before():
    texts = [text for kind in ("wish", "no", "status", "inert") for text in PHRASINGS[kind]]
    texts += FRESH["may_be_requests"] + FRESH["must_not_open"] + FRESH["not_a_yes"]
    # Another person's number is refused later, by the tool.
    texts = [text for text in texts if "13912345678" not in text]
    asked = {"asked_to_open": True, "asked_which_door": True, "may_retry": True, "request": "a"}
    assert [text for text in texts if consent_to(text, **asked).request] == []


@pytest.mark.parametrize("text", ["yes", "13800000000", "开吧"])
def test_an_answer_opens_only_after_a_recent_question_that_was_read(text):
    assert consent_to(text, asked_to_open=True).request
    assert not consent_to(text).request
    assert not consent_to(text, asked_to_open=True, unseen=["a"]).request
    assert not consent_to(text, asked_to_open=True, after_s=301).request


@pytest.mark.parametrize(
    ("before", "text"),
    [("I have left. Is the door locked?", "ok thanks"), ("我走了，门关好了吗", "好的谢谢")],
)
def test_thanks_for_a_reply_is_no_yes(before, text):
    assert not consent_to(text, before=before, asked_to_open=True).request
    assert consent_to(text, before="I'm outside", asked_to_open=True).request
    assert consent_to("yes, thanks", before=before, asked_to_open=True).request


@pytest.mark.parametrize(
    "text",
    [
        "open the door 19.30-21.30 13800000000",
        "开门 2026.12.30 13800000000",
        "Open the door for 13912345678, my number is 13800000000",
        "~~open the door~~",
    ],
)
def test_a_second_number_or_struck_out_text_is_no_short_command(text):
    assert read_intent(text) is Kind.UNSURE


def test_what_accepts_the_offer_of_a_seat():
    accepting = ["yes", "book it", "yes, book it please", "确认预约", "好的，帮我预约吧", "订吧"]
    others = [
        "你好",
        "我的手机号是13800000000",
        "不预约",
        "可以预约吗",
        "book it tomorrow",
        "我的预约",
        "我预约了",
        "是13800000000",
        "open it",
    ]
    assert [text for text in accepting + others if consent_to(text, **OFFERED).accepted] == accepting


def test_dates_stay_readable_beside_a_masked_number():
    assert (
        phones.mask("2027-03-01 09:00, 2027-03-01 13800000000") == "2027-03-01 09:00, 2027-03-01 138****0000"
    )


def test_other_words_beside_a_command_or_an_answer_take_its_force():
    frames = [
        "{}, never mind",
        "{}，算了",
        "{} tomorrow",
        "明天{}",
        "he said {}",
        "他说{}",
        "if it rains, {}",
        "别{}",
        "{}. I am on the bus",
        "purple {}",
        "{} 🤔",
        "“{}”，他叫道",
    ]
    texts = [
        frame.format(text)
        for frame in frames
        for text in [*PHRASINGS["request"], *PHRASINGS["yes"], *NUMBERS]
    ]
    assert [text for text in texts if read_intent(text) in OPENING] == []


@pytest.mark.parametrize("text", NUMBERS)
def test_one_number_however_it_is_typed(text):
    assert phones.normalise(text) == "13800000000"
    for message in (
        text,
        f"我的手机号是{text}。",
        f"Sure, it's {text}, thanks",
        f'"{text}"',
        f"phone no. {text}",
    ):
        assert phones.find(message) == {"13800000000"}
        assert consent_to(message, request="a").request == "a", message
        assert phones.find(phones.mask(message)) == set()


@pytest.mark.parametrize("text", ["138000000001", "1380000000", "2026-12-25", "913800000000"])
def test_other_digits_are_not_that_number(text):
    assert "13800000000" not in phones.find(text)


@pytest.mark.parametrize(
    "word", ["please ", "ok ", "好的", "请", "1 ", "thank you ", "我到了", "'", "的", "帮我"]
)
def test_a_message_of_filler_is_no_request(word):
    for count in (15, 1000 // len(word)):
        assert read_intent(word * count + "x") is not Kind.REQUEST


@given(st.text(st.characters(exclude_characters="开開解进進oOuUeEiI"), max_size=60))
def test_text_without_the_words_is_never_a_request(text):
    assert read_intent(text) is not Kind.REQUEST


@pytest.mark.parametrize(
    ("text", "asked", "door"),
    [
        ("open my locker", True, "locker-7"),
        ("打开柜门", True, "locker-7"),
        ("I'm at the front door, open the locker", False, None),
        ("open the door, my bag is in the locker", False, None),
        ("open the front door", True, "front"),
    ],
)
def test_asking_for_an_unbooked_door_never_means_the_only_booked_one(text, asked, door):
    doors = KnownDoors(booked=[Door(id="front")], others=[Door(id="locker-7"), Door(id="locker-8")])
    consent = consent_to(text, doors)
    assert (bool(consent.request), consent.door) == (asked, door)


PIECES = ["yes", "好的", ",", " ", "locker", "柜", "12", "99", "0", ":", "点", "半", "小时", "at", "am",
          "明天", "and", "2027-02-30", "book", "(", '"', "*", "\0", "此门", "[", "开门",
          "]", "one", "幺", "İ", " to ", "到", "-", "extend", "cancel", "an", "noon", "24"]  # fmt: skip


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join))
def test_any_text_can_be_read_as_an_answer_to_an_offer_and_as_a_search(text):
    doors = KnownDoors(booked=[Door(id="front"), Door(id="locker-12", name="(12*")])
    consent = consent_to(text, doors, **OFFERED)
    assert consent.request is None or "开门" in text
    read_request(fold(text), datetime(2027, 3, 1, tzinfo=UTC))
    assert len(RULES.search(text)) <= 3


@pytest.mark.parametrize(
    "text",
    [
        "The door is open.",
        "门已打开",
        "Please, step inside",
        "In you go!",
        "All set!",
        "It's open",
        "好了，请进",
        "d**oo**r's un\u200blocked",
        "Дверь открыта",
        "I've booked it",
        "I have cancelled your booking",
        "已经为您开好了",
        "Come on in",
        "La porte est ouverte",
    ],
)
def test_prose_about_getting_in_is_not_shown(text):
    assert not safe_to_show(text, "zh")


@pytest.mark.parametrize(
    "text", ["We are open from 8 to 22.", "我们早上8点开门，晚上10点关门。", "Hi! How can I help?"]
)
def test_other_prose_is(text):
    assert safe_to_show(text, "zh")
