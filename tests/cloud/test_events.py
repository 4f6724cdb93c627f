import time

from gateway.cloud.history import gaps, statuses
from gateway.cloud.pruning import prune
from gateway.protocol.keys import PrivateKey
from tests.cloud.receiver import Receiver
from tests.cloud.rig import eventually
from tests.support.waiting import until


async def test_each_record_is_verified_stored_once_and_posted_once(rig, either_database):
    store = await rig.add_store()
    store.event("door_opened", door="front")
    await rig.open(sub="c-1")
    await rig.has_events(2)
    await rig.restart()
    store.send_again(1)
    real, store.key = store.key, PrivateKey.generate("gateway-1")
    store.event("forged")
    store.key = real
    store.event("odd", sub="a\0b")

    events = await rig.has_events(3)
    assert [each.get("event") or each["action"] for each in events] == ["door_opened", "open", "odd"]
    assert events[2]["sub"] == "a\0b"
    await rig.all_alerts()
    posted = {each["data"]["seq"]: each for each in rig.webhooks.webhooks()}
    assert [posted[seq]["type"] for seq in sorted(posted)] == [
        "event.door_opened",
        "result.confirmed",
        "event.odd",
    ]
    assert posted[2]["data"].items() <= events[1].items()
    assert len({headers["webhook-id"] for headers, *_ in rig.webhooks.requests}) == 3


async def test_records_that_were_lost_while_no_process_ran_are_fetched(rig, either_database):
    store = await rig.add_store()
    store.event("first")
    await rig.has_events(1)
    await rig.stop()
    store.mute = True
    for _ in range(70):
        store.event("lost")
    store.send_status()
    await rig.start()
    assert [each["seq"] for each in await rig.has_events(71)] == list(range(1, 72))


async def stores_with_gaps(rig, count):
    async def shown():
        return f"door_fleet_stores_with_gaps {count}.0" in (await rig.http.get("/metrics")).text

    await eventually(shown)


async def test_a_gap_is_counted_and_outlasts_a_restart_until_the_store_can_be_asked(rig, either_database):
    store = await rig.add_store()
    store.features = []
    for number in range(8):
        store.mute = number % 2 == 0
        store.event("something")
    store.send_status()
    await rig.has_events(4)
    await stores_with_gaps(rig, 1)
    await rig.restart()
    store.features = ["inspect"]
    store.send_status()
    assert sorted(each["seq"] for each in await rig.has_events(8)) == list(range(1, 9))
    await stores_with_gaps(rig, 0)


async def test_a_store_that_refuses_keeps_its_gap_and_is_asked_again(rig, monkeypatch):
    monkeypatch.setattr(gaps, "_AFRESH_S", 1)
    store = await rig.add_store()
    honest, refusals = store._unstored_answer, [{"outcome": "failed", "reason": "not_permitted"}]
    store._unstored_answer = lambda command: (
        refusals.pop() if refusals and command["action"] == "inspect" else honest(command)
    )
    store.mute = True
    store.event("lost")
    store.send_status()
    await rig.has_events(1)
    assert refusals == []


async def test_only_the_last_records_of_a_new_store_are_fetched(rig, monkeypatch):
    monkeypatch.setattr(statuses, "FIRST_RECORDS", 3)
    store = rig.network.add("store-1")
    store.mute = True
    for _ in range(10):
        store.event("earlier")
    store.send_status()
    await rig.post("/v1/gateways", store.enrolment)
    await rig.has_events(3)
    await stores_with_gaps(rig, 0)
    assert [each["seq"] for each in await rig.has_events(3)] == [8, 9, 10]


async def test_a_new_stores_past_is_fetched_and_alerts_nobody(rig):
    store = rig.network.add("store-1")
    store.mute = True
    store.alarm("forced_open", True)
    store.alarm("forced_open", False)
    for active in (True, False):
        store.event("fire", active=active, clock_trusted=False)
    store.send_status()
    await rig.post("/v1/gateways", store.enrolment)
    await rig.has_events(4)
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
    events = await rig.has_events(4)
    assert events[3]["at"] > midnight + 86400

    for query, found in [
        ({"order": "newest", "limit": 1}, [4, 3, 2, 1]),
        ({"door": "back"}, [3]),
        ({"outcome": "failed"}, [2]),
        ({"alarm": True}, [4]),
        ({"name": "presented", "since": midnight, "until": midnight + 3600}, [2]),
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
    store = await rig.add_store()
    rig.webhooks.status = 500
    store.event("door_opened")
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
        store.event("door_opened")
        await until(lambda: hanging.requests)
        store.alarm("forced_open", True)
        assert (await rig.open()).status_code == 200
        await until(lambda: len(rig.webhooks.webhooks()) == 3 and rig.alerts.alerts())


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
    await rig.has_events(len(store.records))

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
    for number in range(1, 301):
        store.event("door_opened", **({"seq": 2**70} if number == 150 else {}))
    assert [each["seq"] for each in await rig.has_events(299)] == [*range(1, 150), *range(151, 301)]
    assert "from store-1, failed" in caplog.text
    await rig.stop()
    caplog.clear()
