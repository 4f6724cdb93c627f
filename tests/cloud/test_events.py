import asyncio
import time

from gateway.cloud.history import gaps, statuses
from gateway.cloud.pruning import prune
from gateway.protocol import tokens
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Kind
from tests.cloud.receiver import Receiver
from tests.cloud.rig import eventually
from tests.support.waiting import until


async def test_each_record_is_verified_stored_once_and_posted_once(rig, either_database):
    store = await rig.add_store()
    await rig.open(sub="c-1")
    await until(lambda: store.records[-1].get("event") == "relocked")
    await rig.has_all_records(store)
    await rig.restart()
    store.send_again(1)
    forged = store.records[0] | {"event": "forged", "seq": len(store.records) + 1}
    store.publish("events", tokens.sign(Kind.EVENT, forged, PrivateKey.generate("gateway-1")))
    store.event("odd", sub="a\0b")

    events = await rig.has_all_records(store)
    assert [each["token"] for each in events] == store.stored()
    assert events[-1]["sub"] == "a\0b"
    await rig.all_alerts()
    posted = {each["data"]["seq"]: each for each in rig.webhooks.webhooks()}
    assert [posted[seq]["type"] for seq in sorted(posted)] == [
        f"event.{each['event']}" if "event" in each else "result.confirmed" for each in store.records
    ]
    assert all(posted[each["seq"]]["data"].items() <= each.items() for each in events)
    assert len({headers["webhook-id"] for headers, *_ in rig.webhooks.requests}) == len(events)


async def test_records_that_were_lost_while_no_process_ran_are_fetched(rig, either_database):
    store = await rig.add_store()
    await rig.has_events(1)
    await rig.stop()
    store.mute = True
    for _ in range(70):
        store.event("lost")
    await asyncio.sleep(1)
    store.mute = False
    await rig.start()
    assert [each["seq"] for each in await rig.has_events(71)] == list(range(1, 72))


async def stores_with_gaps(rig, count):
    async def shown():
        return f"door_fleet_stores_with_gaps {count}.0" in (await rig.http.get("/metrics")).text

    await eventually(shown)


async def test_a_gap_is_counted_and_outlasts_a_restart_until_the_store_can_be_asked(rig, either_database):
    store = await rig.add_store()
    store.announce([])
    for number in range(8):
        store.mute = number % 2 == 0
        store.event("something")
        await asyncio.sleep(0.1)
    store.send_status()
    await rig.has_events(5)
    await stores_with_gaps(rig, 1)
    await rig.restart()
    store.announce(["inspect"])
    assert sorted(each["seq"] for each in await rig.has_events(9)) == list(range(1, 10))
    await stores_with_gaps(rig, 0)


async def test_a_store_that_refuses_keeps_its_gap_and_is_asked_again(rig, monkeypatch):
    monkeypatch.setattr(gaps, "_AFRESH_S", 20)
    store = await rig.add_store()
    store.switch_off()
    store.trust(PrivateKey.from_jwk(rig.key.to_jwk() | {"actions": ["open", "status"]}))
    store.mute = True
    await store.switch_on()
    store.mute = False
    await until(lambda: any(each.get("report") == "messages" for each in store.commands.values()))
    await asyncio.sleep(1)
    await stores_with_gaps(rig, 1)
    store.switch_off()
    store.trust(rig.key)
    await store.switch_on()
    assert sorted(each["token"] for each in await rig.has_all_records(store)) == sorted(store.stored())


async def test_only_the_last_records_of_a_new_store_are_fetched(rig, monkeypatch):
    monkeypatch.setattr(statuses, "FIRST_RECORDS", 3)
    store = await rig.new_store().switch_on()
    for _ in range(9):
        store.event("earlier")
    await asyncio.sleep(1)
    store.send_status()
    await rig.post("/v1/gateways", store.enrolment)
    await rig.has_events(3)
    await stores_with_gaps(rig, 0)
    assert [each["seq"] for each in await rig.has_events(3)] == [8, 9, 10]


async def test_a_new_stores_past_is_fetched_and_alerts_nobody(rig):
    store = await rig.new_store().switch_on()
    await store.force()
    await store.close()
    for active in (True, False):
        store.event("fire", active=active, clock_trusted=False)
    await asyncio.sleep(1)
    store.send_status()
    await rig.post("/v1/gateways", store.enrolment)
    await rig.has_all_records(store)
    assert await rig.all_alerts() == []


async def test_events_can_be_filtered_ordered_and_counted(rig, either_database):
    store = await rig.add_store(doors=("front", "back"))
    midnight = (time.time() // 86400 - 2) * 86400 - 5.5 * 3600  # in India
    for after_s, door, outcome in [
        (-1, "front", "confirmed"),
        (0, "front", "failed"),
        (3600, "back", "confirmed"),
    ]:
        store.event("presented", iat=midnight + after_s, door=door, outcome=outcome)
    store.event("held_open", active=True, iat=5, clock_trusted=False)
    _started, *events = await rig.has_events(5)
    assert events[3]["at"] > midnight + 86400

    for query, found in [
        ({"order": "newest", "limit": 1}, [5, 4, 3, 2, 1]),
        ({"door": "back"}, [4]),
        ({"outcome": "failed"}, [3]),
        ({"alarm": True}, [5]),
        ({"name": "presented", "since": midnight, "until": midnight + 3600}, [3]),
        ({"gateway": "other"}, []),
    ]:
        assert [each["seq"] for each in await rig.items("/v1/events", **query)] == found, query
    assert len((await rig.get("/v1/events", after=events[1]["id"]))["items"]) == 2

    span = {"since": midnight - 3600, "until": midnight + 3 * 3600, "time_zone": "Asia/Kolkata"}
    for interval, wanted in {
        "hour": [(-1, 1, 0), (0, 0, 1), (1, 1, 0), (2, 0, 0)],
        "day": [(-24, 1, 0), (0, 1, 1)],
    }.items():
        counts = await rig.items("/v1/events/counts", interval=interval, **span)
        assert [
            ((each["start"] - midnight) / 3600, each["confirmed"], each["failed"]) for each in counts
        ] == wanted


async def test_a_webhook_keeps_its_id_across_retries_and_a_restart(rig):
    rig.webhooks.status = 500
    await rig.add_store()
    await until(lambda: rig.webhooks.requests)
    await rig.stop()
    rig.webhooks.status = 200
    await rig.start()
    await until(rig.webhooks.webhooks)
    assert len({(headers["webhook-id"], body) for headers, body, _ in rig.webhooks.requests}) == 1


async def test_a_receiver_that_hangs_delays_nothing_else(unstarted):
    with Receiver() as hanging:
        hanging.status = None
        unstarted.more_webhooks = [hanging]
        rig = await unstarted.start()
        store = await rig.add_store()
        await until(lambda: hanging.requests)
        await store.force()
        assert (await rig.open()).status_code == 200
        await until(
            lambda: len(rig.webhooks.webhooks()) == len(store.records) and rig.alerts.alerts(), timeout=3
        )


async def test_pruning_keeps_what_a_new_journal_would_need(rig, either_database):
    store = await rig.add_store()
    terms = {"gateway": "store-1", "door": "front"}
    await rig.open()
    await rig.post("/v1/gateways/store-1/lockdown")
    await rig.post("/v1/gateways/store-1/configure", {"settings": {}})
    kept = (await rig.post("/v1/grants", terms | {"kind": "pin"})).json()["credential"]
    ended = (await rig.post("/v1/grants", terms | {"kind": "pin"})).json()["credential"]
    revoked_pass = (await rig.post("/v1/passes", terms | {"valid_until": time.time() + 600})).json()[
        "credential"
    ]
    for name in (ended, revoked_pass):
        await rig.http.delete(f"/v1/credentials/{name}")
    await asyncio.sleep(5)
    await rig.has_all_records(store)

    await prune(rig.fleet.database, 0, time.time() - 60)
    assert len(await rig.items("/v1/events")) == len(store.records)
    await prune(rig.fleet.database, 0, time.time() + 1)
    assert await rig.items("/v1/events") == await rig.items("/v1/audit") == []
    assert [each["action"] for each in await rig.items("/v1/wishes")] == ["configure"]
    assert [each["credential"] for each in await rig.items("/v1/credentials")] == [revoked_pass, kept]


async def test_a_burst_is_stored_in_order_and_a_record_that_cannot_be_stored_takes_no_other_with_it(
    rig, caplog
):
    store = await rig.add_store()
    store.mute = True
    for _ in range(299):
        store.event("door_opened")
    await asyncio.sleep(1)
    for record in store.records[1:]:
        claims = record | ({"seq": 2**70} if record["seq"] == 150 else {})
        store.publish("events", tokens.sign(Kind.EVENT, claims, store.key))
    assert [each["seq"] for each in await rig.has_events(299)] == [*range(1, 150), *range(151, 301)]
    assert "from store-1, failed" in caplog.text
    await rig.stop()
    caplog.clear()
