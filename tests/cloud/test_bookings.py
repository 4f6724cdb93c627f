import asyncio
import time
from datetime import datetime, timedelta, timezone

import pytest

from gateway.cloud.access import Role
from gateway.cloud.claims import claims_of
from gateway.edge.core.presenting import REPEAT_S
from tests.cloud.rig import eventually
from tests.support.waiting import until

DOORS = ["front", "locker"]
PATH = "/v1/bookings/order-1"


def terms(hours=1, **more):
    start = int(time.time()) // 600 * 600 - 600
    booked = {"customer": "anna", "gateway": "store-1", "doors": DOORS, "pin": True}
    return booked | {"starts_at": start, "ends_at": start + 1200 + hours * 3600} | more


async def put(rig, body, path=PATH, state="stored"):
    reply = await rig.http.put(path, json=body)
    assert reply.status_code in (200, 201), reply.text
    return await rig.shows(path, state=state) if state else reply.json()


async def opens(store, code, door="front"):
    await asyncio.sleep(REPEAT_S)
    return await store.opens(code, door)


def states(rig):
    return [each["data"]["state"] for each in rig.webhooks.webhooks() if each["type"].startswith("booking.")]


def changes(store):
    return [(each["action"], each["door"]) for each in store.acted if each["action"] in ("grant", "revoke")]


async def test_one_put_gives_a_pin_for_each_door_and_a_delete_ends_it(rig, either_database):
    store, body = await rig.add_store(doors=[*DOORS, "back"]), terms(label="A12")
    first = await rig.http.put(PATH, json=body)
    assert (first.status_code, first.json()["state"], first.json()["link"]) == (201, "pending", None)
    pin = (booking := await rig.shows(PATH, state="stored"))["pin"]
    assert [await opens(store, pin, door) for door in (*DOORS, "back")] == [True, True, False]
    again = await rig.http.put(PATH, json=body)
    assert (again.status_code, again.json(), len(changes(store))) == (200, booking, 2)

    viewer = rig.client_for(await rig.fleet.api_keys.add("test", "viewer", Role.VIEWER))
    assert (await viewer.get("/v1/bookings")).json()["items"] == [booking | {"pin": None}]
    assert (await viewer.put(PATH, json=body)).status_code == 403
    assert len(await rig.items("/v1/credentials", issued_by="admin", booking="order-1")) == 2

    assert (await rig.http.delete(PATH)).json()["state"] == "revoking"
    await rig.shows(PATH, state="revoked", pin=None)
    assert not await opens(store, pin)
    await rig.has_all_records(store)
    for route in ("/v1/timeline", "/v1/events"):
        for name in ({"customer": "anna"}, {"booking": "order-1"}):
            tries = await rig.items(route, name="presented", order="oldest", **name)
            assert [each.get("reason") for each in tries] == [None, None, "wrong_door", "revoked"]
            assert {(each["customer"], each["booking"]) for each in tries} == {("anna", "order-1")}
    await until(lambda: states(rig)[-1:] == ["revoked"])
    assert states(rig).count("stored") == 1
    assert not [word for word in ("anna", "order-1", "A12") if word in str([store.records, store.commands])]
    assert pin not in str(rig.webhooks.webhooks())


async def test_changes_while_the_store_is_away_keep_the_pin_with_no_gap(rig):
    store = await rig.add_store(doors=[*DOORS, "back"])
    pin = (await put(rig, terms()))["pin"]
    await rig.lose(store)
    for body in (terms(2), terms(ends_at=time.time() - 1), last := terms(3, doors=["front", "back"])):
        assert (changed := await put(rig, body, state=None))["pin"] == pin
    assert changed["state"] == "pending"
    assert await opens(store, pin)
    store.reconnect()
    await rig.shows(PATH, state="stored")
    first, *later = (each for each in store.acted if each["action"] == "grant" and each["door"] == "front")
    assert [(each["replaces"], each["valid_until"]) for each in later] == [
        (first["credential"], last["ends_at"])
    ]
    assert first["credential"] not in [
        each["credential"] for each in store.acted if each["action"] == "revoke"
    ]
    assert [await opens(store, pin, door) for door in (*DOORS, "back")] == [True, False, True]
    assert states(rig)[-2:] == ["pending", "stored"]
    await rig.shows("/v1/gateways/store-1", attention=[])


@pytest.mark.parametrize("lost", ["commands", "results"])
async def test_a_change_replaces_whichever_grant_the_store_holds(rig, lost):
    store = await rig.add_store()
    pin = (await put(rig, terms(doors=["front"])))["pin"]
    sent = len(store.commands)

    def lose_the_grant_or_its_answer(message):
        if any(each["action"] == "grant" for each in list(store.commands.values())[sent:]):
            return not message.topic.endswith(lost)
        return True

    rig.network.filters.append(lose_the_grant_or_its_answer)
    await put(rig, terms(2, doors=["front"]), state=None)
    await asyncio.sleep(3)
    await put(rig, terms(3, doors=["front"]), state=None)
    rig.network.filters.remove(lose_the_grant_or_its_answer)
    while (await rig.get(PATH))["state"] != "stored":
        assert await opens(store, pin)
    assert [each.get("reason") for each in store.records if each.get("reason") == "code_in_use"] == []
    assert len(await rig.items("/v1/credentials", state="stored")) == 1
    await rig.http.delete(PATH)
    await rig.shows(PATH, state="revoked")
    assert not await opens(store, pin)


async def test_two_bookings_can_swap_times_with_one_pin(rig):
    store, now = await rig.add_store(doors=DOORS), int(time.time())

    def slot(number):
        return terms(
            pin="246810", doors=["front"], starts_at=now + number * 900, ends_at=now + (number + 1) * 900
        )

    paths = [PATH, "/v1/bookings/order-2"]
    for number, path in enumerate(paths):
        await put(rig, slot(number), path)
    await rig.lose(store)
    for path, number in ((paths[0], 2), (paths[1], 0), (paths[0], 1)):
        await put(rig, slot(number), path, state=None)
    store.reconnect()
    for path in paths:
        await rig.shows(path, state="stored")
    assert await opens(store, "246810")


async def test_an_extension_into_a_time_that_is_not_free_yet_leaves_no_gap(rig):
    store, now = await rig.add_store(), int(time.time())

    def span(start, end):
        return terms(pin="246810", doors=["front"], starts_at=now + start * 900, ends_at=now + end * 900)

    def lose_the_move(message):
        is_command = message.topic.endswith("commands")
        return not (is_command and claims_of(message.payload.decode()).get("valid_from") == now + 1800)

    await put(rig, span(0, 1))
    await put(rig, span(1, 2), other := "/v1/bookings/order-2")
    rig.network.filters.append(lose_the_move)
    await put(rig, span(2, 3), other, state=None)
    await put(rig, span(0, 2), state=None)
    while time.time() < now + 90:
        assert await opens(store, "246810")
        await asyncio.sleep(5)
    rig.network.filters.remove(lose_the_move)
    for path in (other, PATH):
        await rig.shows(path, state="stored")


async def test_a_code_with_no_end_needs_no_clock_once_it_has_begun(rig):
    store = await rig.add_store()
    pin = (await put(rig, body := terms(doors=["front"], starts_at=time.time() + 10, ends_at=None)))["pin"]
    assert not await opens(store, pin)
    await asyncio.sleep(10)
    await put(rig, body)
    staff = await put(rig, body, "/v1/bookings/staff")
    assert [each.get("valid_from") for each in store.acted if each["action"] == "grant"] == [
        body["starts_at"],
        None,
    ]
    assert await opens(store, staff["pin"])


async def test_a_store_that_cannot_replace_a_grant_still_gets_the_change(rig):
    store = await rig.add_store()
    pin = (await put(rig, terms(doors=["front"])))["pin"]
    store.announce([each for each in store.gateway._features if each != "replace_grant"])
    await asyncio.sleep(3)
    await put(rig, terms(2, doors=["front"]))
    assert [action for action, _ in changes(store)] == ["grant", "revoke", "grant"]
    assert await opens(store, pin)


async def test_a_revoked_pin_stays_revoked_and_another_customer_gets_another(rig):
    store = await rig.add_store()
    pin = (await put(rig, terms(doors=["front"])))["pin"]
    (credential,) = await rig.items("/v1/credentials")
    await store.order("revoke", "front", credential=credential["credential"])
    await rig.shows(PATH, state="revoked")
    await put(rig, terms(2, doors=["front"], pin=pin), state="revoked")
    assert not await opens(store, pin)
    pins = [(await put(rig, terms(doors=["front"], customer=name)))["pin"] for name in ("bo", "cai")]
    assert [await opens(store, each) for each in pins] == [False, True]


async def test_stale_and_doubled_requests_do_no_harm(rig):
    await rig.add_store(doors=DOORS)

    async def status(version, path=PATH):
        return (await rig.http.put(path, json=terms(version, version=version))).status_code

    assert [await status(each) for each in (2, 2, 1, 3)] == [201, 200, 409, 200]
    assert (await rig.http.delete(f"{PATH}?version=2")).json()["reason"] == "stale_version"
    assert [(await rig.http.delete(PATH)).status_code for _ in "12"] == [200, 200]
    assert [await status(each) for each in (2, 3, 4)] == [409, 409, 200]
    await rig.http.delete("/v1/customers/anna")
    assert (await rig.http.delete("/v1/bookings/early?version=2")).status_code == 404
    assert (await status(4), await status(1, "/v1/bookings/early")) == (409, 409)
    assert await rig.items("/v1/customers") == []


async def test_bad_input_names_its_field_and_the_remedy(rig):
    await rig.add_store(doors=DOORS)
    await put(rig, terms(pin="135790", customer="bo"), "/v1/bookings/other")
    await asyncio.sleep(5)
    for field, value, words in [
        ("gateway", "store-9", "GET /v1/gateways"),
        ("doors", ["frnt"], "front, locker"),
        ("doors", [], "at least one"),
        ("ends_at", 5, "after starts_at"),
        ("starts_at", int(time.time() * 1000), "divide it by 1000"),
        ("starts_at", "2027-03-01T09:00:00", "+08:00"),
        ("pin", "135790", "taken by booking 'other'"),
        ("pin", 135790, "in quotes"),
        ("pin", "12", "6 to 12 digits"),
        ("card", "12345", "card reader"),
        ("hours", {"weekly": []}, "time_zone"),
    ]:
        reply = await rig.http.put(PATH, json=terms() | {field: value})
        assert reply.status_code == 422, field
        assert f"{field}: " in reply.json()["detail"]
        assert words in reply.json()["detail"]
    assert [each["customer"] for each in await rig.items("/v1/customers")] == ["bo"]
    later = datetime.now(timezone(timedelta(hours=8))).replace(microsecond=0) + timedelta(days=400)
    booking = await put(rig, terms(pin="135790", starts_at=later.isoformat(), ends_at=None))
    assert (booking["starts_at"], booking["ends_at"]) == (later.timestamp(), None)
    assert [each["booking"] for each in await rig.items("/v1/bookings", limit=1)] == ["order-1", "other"]


async def test_a_booking_opens_only_when_it_allows_it(rig):
    store, now = await rig.add_store(doors=[*DOORS, "back"]), time.time()
    tomorrow = time.strftime("%a", time.gmtime(now + 86400 * 2)).lower()
    closed = {"time_zone": "UTC", "weekly": [{"days": [tomorrow], "from": "09:00", "to": "10:00"}]}
    refusals = {
        "booking_not_started": terms(starts_at=now + 60),
        "booking_ended": terms(ends_at=now - 1),
        "outside_hours": terms(hours=1) | {"hours": closed},
        "wrong_door": terms(doors=["back"]),
    }
    for reason, body in refusals.items():
        await put(rig, body | {"pin": None})
        reply = await rig.post(f"{PATH}/open", {"door": "front"}, reason)
        assert (reply.status_code, reply.json()["reason"]) == (403, reason)
    await put(rig, terms(pin=None))
    opened = (await rig.post(f"{PATH}/open", None, "k")).json()
    await rig.http.delete(PATH)
    assert (await rig.post(f"{PATH}/open", None, "k")).json() == opened
    assert (await rig.post(f"{PATH}/open", {"door": "locker"}, "k")).json()["reason"] == "key_reused"
    assert (await rig.post(f"{PATH}/open", None, "new")).json()["reason"] == "booking_cancelled"
    assert (opened["outcome"], opened["door"], store.releases) == ("confirmed", "front", 1)
    tries = await rig.items("/v1/timeline", booking="order-1", name="open", order="oldest")
    assert sorted(each.get("reason", "") for each in tries) == sorted([*refusals, "", "booking_cancelled"])
    assert {(each["customer"], each["caller"]) for each in tries} == {("anna", "admin")}
    await asyncio.sleep(20)
    assert await rig.all_alerts() == []


async def test_a_person_is_found_and_dismissed_in_one_step(rig):
    stores = [await rig.add_store(name) for name in ("store-1", "store-2")]
    person = {"name": "张三 Anna", "phone": "+86 138-0000-0000", "wechat_openid": "o1"}
    assert (await rig.http.put("/v1/customers/anna", json=person)).json()["phone"] == "13800000000"
    assert "belongs to" in (await rig.http.put("/v1/customers/bo", json=person)).json()["detail"]
    await rig.http.put("/v1/customers/bo", json={})
    pins = [
        (await put(rig, terms(gateway=s.name, doors=["front"], ends_at=None), f"/v1/bookings/at-{s.name}"))[
            "pin"
        ]
        for s in stores
    ]
    for words in ("张", "ANNA", "138 0000", "+8613800000000", "at-store-2"):
        assert [each["customer"] for each in await rig.items("/v1/customers", q=words)] == ["anna"]
    assert len((await rig.post("/v1/customers/anna/end_access")).json()["ended"]) == 2
    for store, pin in zip(stores, pins, strict=True):
        await rig.shows(f"/v1/bookings/at-{store.name}", state="revoked")
        assert not await opens(store, pin)
    assert await rig.items("/v1/bookings", active=True) == []
    assert (await rig.get("/v1/customers/anna"))["name"] == person["name"]


async def test_a_door_that_is_taken_away_and_given_back_has_no_gap(rig):
    store = await rig.add_store(doors=DOORS)
    await put(rig, body := terms())
    await rig.lose(store)
    for each in (body | {"doors": ["front"]}, body):
        await put(rig, each, state=None)
    store.reconnect()
    await rig.shows(PATH, state="stored")
    assert changes(store) == [("grant", "front"), ("grant", "locker"), ("grant", "locker")]


async def test_a_change_that_a_backup_lacks_keeps_its_pin_and_ends_with_its_booking(rig):
    store = await rig.add_store()
    pin, backup = (await put(rig, terms(doors=["front"])))["pin"], rig.backup()
    await put(rig, terms(2, doors=["front"]))
    await rig.restore(backup)
    await rig.start()
    await eventually(lambda: rig.items("/v1/credentials", state="revoked"))
    await rig.shows(PATH, state="stored")
    await rig.lose(store)
    for hours in (2, 3, 4):
        await put(rig, terms(hours, doors=["front"]), state=None)
    store.reconnect()
    booking = await rig.shows(PATH, state="stored", pin=None)
    await asyncio.sleep(5)
    assert [each["valid_until"] for each in await rig.items("/v1/credentials", state="stored")] == [
        booking["ends_at"]
    ]
    assert await opens(store, pin)
    await rig.http.delete(PATH)
    await rig.shows(PATH, state="revoked")
    assert not await opens(store, pin)


async def test_erasing_ends_a_pin_whose_early_end_the_store_has_not_heard_of(rig):
    store = await rig.add_store()
    pin = (await put(rig, terms(doors=["front"])))["pin"]
    await rig.lose(store)
    await put(rig, terms(doors=["front"], ends_at=time.time() - 1), state=None)
    await rig.http.delete("/v1/customers/anna")
    store.reconnect()
    await until(lambda: changes(store).count(("revoke", "front")) == 2)
    assert not await opens(store, pin)


async def test_a_code_is_taken_only_for_its_time_and_also_by_a_plain_grant(rig):
    await rig.post("/v1/gateways", rig.new_store(doors=DOORS).enrolment)
    first = await put(rig, body := terms(doors=["front"], card="66,20417"), state=None)
    assert (first["card"], first["state"]) == ("4345793", "pending")
    await rig.post("/v1/grants", {"gateway": "store-1", "door": "front", "kind": "pin", "code": "112233"})
    for change, status in [
        ({"card": "0004345793"}, 422),
        ({"doors": ["locker"], "customer": "bo"}, 422),
        ({"card": None, "pin": "112233"}, 422),
        ({"starts_at": body["ends_at"], "ends_at": None}, 201),
    ]:
        assert (await rig.http.put("/v1/bookings/other", json=body | change)).status_code == status
