import asyncio
import contextlib
import logging
import time
from datetime import UTC, datetime, timedelta

import httpx2
import pytest

from gateway.assistant import Door, Store
from gateway.assistant.bookings import store_time
from gateway.assistant.calls import Caller
from gateway.assistant.channels.web import create_app
from gateway.assistant.records.seats import SqlBookings
from gateway.assistant.records.turns import Turns, TurnState
from gateway.assistant.replies import Replies
from gateway.assistant.tools.rules import Rules
from gateway.cloud.commands.sending import answer_of
from gateway.cloud.database import chat_tables
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import commands
from gateway.errors import UserError
from tests.cloud.rig import eventually
from tests.support.postgres import Postgres

REQUEST = "开门 13800000000"
BERLIN = Store(id="s", name="S", gateway="g", door="d", time_zone="Europe/Berlin")


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/assistant.db"
    server = request.getfixturevalue("postgres")
    server.empty()
    return server.url.replace("://", "+psycopg://")


@pytest.fixture
def database(url):
    with contextlib.closing(Database(url)) as database:
        yield database


async def test_calls_for_a_person_on_two_workers_raise_one_alert(url, start, caplog):
    caplog.set_level(logging.INFO)
    workers = [await start(database=url), await start(database=url, support="400-123-4567")]
    assert caplog.text.count("assistant.support is not set") == 1
    headers = {"Authorization": f"Bearer {workers[1].assistant.tokens.issue(workers[1].identity, 600)}"}
    site = httpx2.ASGITransport(create_app(workers[1].assistant))
    async with httpx2.AsyncClient(transport=site, base_url="http://chat", headers=headers) as web:
        pressed, *_ = await asyncio.gather(
            web.post("/v1/help", json={"id": "a", "language": "en"}),
            *(each.say("转人工") for each in workers * 2),
        )
    # No alert is set up, so the reply does not say that anybody was told.
    assert pressed.json()["reply"] == "Please contact the store's staff (400-123-4567)."
    assert pressed.json()["support"] == {"text": "400-123-4567", "url": "tel:4001234567"}
    assert caplog.text.count("alert: demo-store help") == 1


async def test_two_workers_racing_on_one_message_open_once(url, start, shop):
    workers = [await start(database=url), await start(database=url, tools="mcp")]
    await workers[0].say("开门")  # one request, with four copies of the number
    answers = await asyncio.gather(*(each.say("13800000000") for each in workers * 2))
    assert [answer.door is not None for answer in answers].count(True) == 1
    shop.rest()
    answers = await asyncio.gather(*(each.say(REQUEST, message_id="m") for each in workers * 2))
    assert answers[0].door["outcome"] == "confirmed"
    assert all(answer == answers[0] for answer in answers)
    assert shop.pulses == 2


async def settled(customer, command_id):
    final = commands.select().filter_by(id=command_id, settle_at=None)
    (command,) = await eventually(lambda: customer.cloud.database.select(final))
    return answer_of(command)


async def test_a_dead_workers_command_is_settled_and_not_sent_again(database, url, start, shop):
    customer = await start(database=url)
    first = await customer.say(REQUEST, message_id="m")
    forget = commands.update().values(token=None, settle_at=0)
    await database.change(forget)
    await database.change(chat_tables.turns.update().values(reply=None, memory=None, leased_until=1))
    assert await customer.say(REQUEST, message_id="m") == first
    await database.change(forget)
    assert await settled(customer, first.command_id) == first.door
    assert shop.pulses == 1


@pytest.mark.parametrize("reason", ["journal_unavailable", "journal_lost", "id_conflict"])
async def test_a_stored_answer_without_seq_is_not_final(database, url, start, shop, reason):
    customer = await start(database=url)
    first = await customer.say(REQUEST, message_id="m")
    unstored = {"outcome": "failed" if reason == "id_conflict" else "unknown", "reason": reason}
    unsettled = commands.update().values(token=None, claims=unstored)
    await database.change(unsettled.values(settle_at=time.time() + 3600))
    assert (await customer.say(REQUEST, message_id="m")).door == first.door
    await database.change(unsettled.values(settle_at=0, created_at=time.time() - 30 * 86400))
    assert (await settled(customer, first.command_id), shop.pulses) == (first.door, 1)


async def test_a_gateway_out_of_reach_is_not_confirmed(start, shop, monkeypatch):
    monkeypatch.setattr("gateway.cloud.commands.sending.LIFETIME_S", 0.2)
    customer = await start(gateways={"prefix": "nobody-listens"})
    customer.cloud.client._settle_timeout_s = 0.2
    answer = await customer.say(REQUEST, message_id="m")
    assert (answer.reply, answer.door["signed"]) == (Replies("zh")("unknown"), False)
    settled = await (await start()).say(REQUEST, message_id="m")
    assert (settled.door["reason"], shop.pulses) == ("expired", 0)
    assert settled.reply == Replies("zh")("failed")


async def test_a_message_id_whose_record_is_gone_does_not_get_the_old_success(start, shop, tmp_path):
    await (await start()).say(REQUEST, message_id="m")
    answer = await (await start(database=f"sqlite:///{tmp_path}/new.db")).say(REQUEST, message_id="m")
    assert (answer.reply, shop.pulses) == (Replies("zh")("unknown"), 1)


async def test_a_worker_that_lost_its_turn_can_send_nothing(database, url, start, shop):
    customer = await start(database=url)
    turns = Turns(database)
    assert await turns.begin("a", "c", "text", 9) is TurnState.STARTED
    assert await turns.begin("b", "c", "text", 9) is TurnState.WAIT
    await database.change(chat_tables.turns.update().values(leased_until=1))
    assert await turns.begin("b", "c", "text", 9) is TurnState.STARTED
    late = Caller(customer="c", store=None, language="en", command_id="a", in_chat=True)
    opening = customer.assistant.doors.open(
        late, "demo-store", "front", "a", Replies("en"), booking="b", unless_away=False
    )
    assert (await opening, await database.select(commands.select()), shop.pulses) == (None, [], 0)


async def test_a_seat_is_taken_once(database):
    seats, now = SqlBookings(database), datetime.now(UTC)
    await seats.add_store(BERLIN, 2)
    await seats.add_customer("c", "13800000000")
    taken = await asyncio.gather(
        *(seats.book("c", "s", now, now + timedelta(hours=1), key) for key in "abcde")
    )
    assert sorted(booking.seat for booking in taken if booking) == ["1", "2"]
    won = next(booking for booking in taken if booking)
    assert await seats.book("c", "s", now, now + timedelta(hours=1), won.id) == won
    assert await seats.bookings("c", won.ends_at) == []


def test_times_are_on_the_stores_clock():
    assert store_time("2027-07-01 09:00", BERLIN) == datetime(2027, 7, 1, 7, tzinfo=UTC)
    for unclear in ("2027-03-28T02:30", "2027-10-31T02:30"):
        with pytest.raises(ValueError, match="clocks change"):
            store_time(unclear, BERLIN)


async def test_a_bookings_doors_are_kept(database):
    seats, now, doors = SqlBookings(database), datetime.now(UTC), (Door(id="a", name="甲", aliases=("b",)),)
    await seats.add_store(BERLIN, 2)
    await seats.add_customer("c", "13800000000")
    await seats.book("c", "s", now, now + timedelta(hours=1), "key", doors)
    assert [(owner, booking.doors) for owner, booking in await seats.search(now, None, "s")] == [("c", doors)]


def test_a_file_that_is_no_database_is_named_and_kept(tmp_path):
    (tmp_path / "notes").write_text("some notes " * 100)
    with pytest.raises(UserError, match="notes: cannot be used"):
        Database(f"sqlite:///{tmp_path}/notes")
    assert (tmp_path / "notes").read_text() == "some notes " * 100


def test_rules_reach_the_customer_as_plain_text_without_the_operators_notes(tmp_path):
    (tmp_path / ".trash").mkdir()
    (tmp_path / ".trash/old.md").write_text("# Printer\nThe printer is gone.")
    (tmp_path / "rules.md").write_text(
        "---\ntitle: draft\n---\n# Rules\n## Printer\n### Colour\n**2 yuan** a page <!-- cost: 1 -->\n\n"
        "1. Open [the form](https://example.com/f)\n2. Pay\n\n##停车\n<p>地下车库 &amp; 路边</p>\n",
        encoding="utf-8",
    )
    with contextlib.closing(Rules(tmp_path)) as rules:
        assert [(each.heading, each.text) for each in rules.search("printer") + rules.search("停车")] == [
            (
                "Printer › Colour",
                "2 yuan a page\n1. Open the form (https://example.com/f)\n2. Pay",
            ),
            ("停车", "地下车库 & 路边"),
        ]
        assert rules.search("draft cost") == []


def test_rules_as_an_editor_on_windows_saves_them(tmp_path):
    (tmp_path / "规则.MD").write_bytes(
        "\ufeff# 停车\r\n地下车库免费。\r\n\r\nParking\r\n---\r\nCars park free.".encode()
    )
    with contextlib.closing(Rules(tmp_path)) as rules:
        assert [each.heading for each in rules.search("可以停车吗")] == ["停车"]
        assert [each.text for each in rules.search('my car" OR NEAR( *')] == ["Cars park free."]
        assert rules.search("is it?") == []
    (tmp_path / "old.md").write_bytes("停车".encode("gbk") + b"\xff")
    with pytest.raises(UserError, match=r"old\.md: not UTF-8"):
        Rules(tmp_path)
