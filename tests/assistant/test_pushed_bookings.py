"""What a backend pushes works in the chat, and an erased customer leaves nothing behind."""
# ruff: noqa: F811

import contextlib
import json
import sqlite3
import subprocess
import time
from datetime import UTC, datetime, timedelta

import httpx2
import pytest

from gateway.assistant import Store
from gateway.assistant.channels.web import create_app
from gateway.assistant.records.seats import SqlBookings
from gateway.cloud.access import Role
from gateway.cloud.alerts.outbox import Outbox
from gateway.cloud.database.connection import Database
from tests.assistant.test_one_service import STORE, operator  # noqa: F401
from tests.cloud.conftest import either_database, postgresql  # noqa: F401
from tests.cloud.rig import eventually
from tests.support.programs import need

PERSON = {"name": "Wilhelmina", "phone": "13912345678", "wechat_openid": "openid-of-w"}
PATH = "/v1/bookings/wilma-locker"


def terms(**more):
    booked = {"customer": "wilma-w", "gateway": "demo-store", "doors": ["front", "locker-12"]}
    return booked | {"starts_at": 1000, "ends_at": None, "label": "Wilma's desk"} | more


async def ask(chat, token, path="/v1/open", **body):
    transport = httpx2.ASGITransport(create_app(chat.assistant))
    async with httpx2.AsyncClient(transport=transport, headers={"Authorization": f"Bearer {token}"}) as http:
        return await http.post(f"http://chat{path}", json={"id": str(time.time()), **body})


async def link(api, **more):
    page, _, token = (await api.http.put(PATH, json=terms(**more))).json()["link"].partition("/#token=")
    assert page == "https://doors.example.com/chat"
    return token


async def test_a_link_opens_within_the_hours_and_lasts_as_long_as_its_booking(start, shop, operator):
    chat = await start(fleet={}, public_url="https://doors.example.com/chat/")
    api, sign_in = await operator(chat), chat.assistant.sign_in
    another_day = (datetime.now(UTC) + timedelta(days=2)).strftime("%a").lower()
    closed = {"time_zone": "UTC", "weekly": [{"days": [another_day], "from": "09:00", "to": "10:00"}]}
    token = await link(api, hours=closed)
    assert (await ask(chat, token, door="front")).json()["door"] is None
    assert await link(api) == token
    assert (await ask(chat, token, door="front")).json()["door"]["outcome"] == "confirmed"
    assert shop.pulses == 1
    viewer = await chat.cloud.api_keys.add("test", "viewer", Role.VIEWER)
    assert (await api.http.get(PATH, headers={"Authorization": f"Bearer {viewer}"})).json()["link"] is None

    short = await link(api, ends_at=time.time() + 60)
    with pytest.MonkeyPatch.context() as patch:
        now = time.time
        await api.http.put(PATH, json=terms(ends_at=now() + 40 * 86400))
        for days, customer in ((1, "wilma-w"), (31.01, None)):
            patch.setattr(time, "time", lambda days=days: now() + days * 86400)
            identity = await sign_in.identify(short)
            assert (identity and identity.customer) == customer
    await api.http.delete(PATH)
    assert (await ask(chat, token)).status_code == 401


async def test_a_store_needs_no_seats_and_a_pushed_booking_is_not_the_chats_to_change(start, operator):
    chat = await start(fleet={})
    api, seats, now = await operator(chat), chat.assistant.bookings, datetime.now(UTC)
    record = chat.cloud.stores.enrolments["demo-store"].to_dict() | {"gateway": "north", "name": "North"}
    await api.post("/v1/gateways", record | {"time_zone": "Asia/Tokyo", "door_names": {"locker-12": "柜子"}})
    await api.http.put(PATH, json=terms(gateway="north"))
    (booking,) = await seats.bookings("wilma-w", now)
    assert booking.store == Store(
        id="north", name="North", gateway="north", door="front", time_zone="Asia/Tokyo"
    )
    assert ([door.name for door in booking.doors], booking.ends_at) == (["", "柜子"], None)
    assert not await seats.cancel("wilma-w", booking.id, "k")
    assert await seats.extend("wilma-w", booking.id, now + timedelta(days=1), "k") is None
    assert await seats.bookings("wilma-w", now) == [booking]


async def test_a_seat_is_extended_only_while_it_is_free_and_cancelled_only_by_its_customer(tmp_path):
    with contextlib.closing(Database(f"sqlite:///{tmp_path}/db")) as database:
        seats, at = SqlBookings(database), [datetime(2040, 1, 1, hour, tzinfo=UTC) for hour in range(6)]
        await seats.add_store(Store(id="s", name="S", gateway="g", door="front", time_zone="UTC"), 1)
        for name, phone, start in (("a", "13800000001", 0), ("b", "13800000002", 3)):
            await seats.add_customer(name, phone)
            await seats.book(name, "s", at[start], at[start + 1], f"of-{name}")
        ends = [await seats.extend("a", "of-a", at[hour], str(hour)) for hour in (2, 3, 2, 4)]
        assert [each and each.ends_at for each in ends] == [at[2], at[3], at[3], None]
        assert [await seats.cancel(name, "of-b", "k") for name in "abb"] == [False, True, True]
        assert (await seats.extend("a", "of-a", at[4], "4")).ends_at == at[4]


def dump(url, folder):
    if url.startswith("postgresql"):
        return subprocess.check_output([need("pg_dump"), url.replace("+psycopg", "")], text=True)
    with contextlib.closing(sqlite3.connect(folder / "fleet.db")) as connection:
        rows = "\n".join(connection.iterdump())
    return rows + subprocess.check_output(["cat", *folder.glob("fleet.db*")]).decode("latin-1")


async def test_an_erased_customer_is_in_no_dump_and_their_tokens_stay_dead(
    start,
    shop,
    operator,
    either_database,
    tmp_path,
    monkeypatch,
):
    url = (
        either_database.replace("://", "+psycopg://")
        if "://" in either_database
        else f"sqlite:///{tmp_path}/fleet.db"
    )
    # Nothing is delivered to these receivers, so every webhook and alert goes on waiting.
    monkeypatch.setattr(
        "gateway.cloud.service.Outbox", lambda key, *_: Outbox(key, ["hook"], {"alert": None})
    )
    chat = await start(fleet={}, database=url, public_url="https://doors.example.com/chat")
    api = await operator(chat)
    await api.shows(STORE, online=True)
    await api.http.put("/v1/customers/wilma-w", json=PERSON)
    chat.identity = type(chat.identity)("wilma-w")
    tokens = [await link(api), chat.assistant.tokens.issue(chat.identity, 600)]
    await chat.say("I am Wilhelmina, 13912345678")
    opened = (await ask(chat, tokens[0], door="front")).json()["command_id"]
    assert (await ask(chat, tokens[1], "/v1/help")).status_code == 200
    await api.post(f"{PATH}/open", {"door": "back"}, "k")
    await eventually(lambda: api.items("/v1/events", customer="wilma-w", name="open"))
    words = ["wilma", *PERSON.values(), "5678"]
    before = dump(url, tmp_path)
    assert [word for word in words if word not in before] == []
    assert json.dumps({"customer": "wilma-w"})[1:-1] in before

    assert (await api.http.delete("/v1/customers/wilma-w")).status_code == 204
    after = dump(url, tmp_path).lower()
    assert [word for word in (*words[:-1], "****5678") if word.lower() in after] == []
    assert "result.confirmed" in after
    (entry,) = [each for each in await api.items("/v1/timeline", name="open") if each["command_id"] == opened]
    assert (entry["outcome"], entry.get("customer")) == ("confirmed", None)

    fresh = [await link(api), chat.assistant.tokens.issue(chat.identity, 600)]
    signed_in = [bool(await chat.assistant.sign_in.identify(each)) for each in (*tokens, *fresh)]
    assert signed_in == [False, False, True, True]
    assert await api.items("/v1/timeline", customer="wilma-w") == []
