import asyncio
import contextlib
import itertools
import json
import sqlite3
import time
import uuid

import pytest

from gateway.cloud.access import Role
from gateway.cloud.alerts import text as alert_text
from gateway.cloud.alerts import words
from gateway.cloud.alerts.outbox import receiver_id
from gateway.cloud.alerts.text import Alert
from gateway.cloud.commands.sending import new_command
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Alarm
from tests.cloud.simulated import Network
from tests.cloud.test_tables import VERSION_1
from tests.support.mosquitto import Mosquitto
from tests.support.waiting import until

OFFLINE = "store-1: The store is offline. Check its power and its internet connection."
ONLINE = "store-1: The store is online again."
FORCED = 'store-1: The door "front" was forced open. Look at the camera, or send somebody.'
CLOSED = 'store-1: The door "front" is closed again.'


async def alerted(rig, count):
    await until(lambda: len(rig.alerts.alerts()) >= count, f"{count} alerts")


async def after_all_is_read(rig, store):
    """The alerts, once the service has had time to compare the store's status with them."""
    store.send_status(version=(mark := uuid.uuid4().hex))
    await rig.shows(f"/v1/gateways/{store.name}", version=mark)
    await asyncio.sleep(0.35)
    return await rig.all_alerts()


async def test_an_absence_is_one_alert_and_one_all_clear_whatever_restarts(rig, either_database):
    store = await rig.add_store()
    store.alarm("forced_open", True)
    store.send_status()
    await alerted(rig, 1)
    store.send_will()
    await alerted(rig, 2)
    await rig.all_alerts()
    await rig.restart()
    store.send_will()
    assert await after_all_is_read(rig, store) == [FORCED, OFFLINE, ONLINE]


async def test_a_short_absence_alerts_nobody(unstarted):
    unstarted.settings["offline_after_s"] = 30
    rig = await unstarted.start()
    store = await rig.add_store()
    store.send_will()
    await rig.shows("/v1/gateways/store-1", online=False)
    assert await after_all_is_read(rig, store) == []


async def test_a_store_that_left_without_a_will_is_alerted_and_its_old_status_clears_nothing(
    rig, monkeypatch
):
    store = await rig.add_store()
    monkeypatch.setattr("gateway.cloud.history.following.CHECK_SILENCE_EVERY_S", 0.1)
    for module in ("history.following", "history.statuses"):
        monkeypatch.setattr(f"gateway.cloud.{module}.SILENT_AFTER_S", 0.5)
    await rig.restart()
    await alerted(rig, 1)
    await rig.all_alerts()
    monkeypatch.setattr("gateway.cloud.history.following.SILENT_AFTER_S", 90)
    await rig.restart()
    store.event("marker")
    await rig.has_events(1)
    await asyncio.sleep(0.2)
    assert await rig.all_alerts() == [OFFLINE]
    assert await after_all_is_read(rig, store) == [OFFLINE, ONLINE]


async def test_losing_the_broker_is_one_alert_and_not_one_for_each_store(unstarted, tmp_path, monkeypatch):
    monkeypatch.setattr("gateway.cloud.history.statuses.RECONNECT_S", 15)
    with Mosquitto(tmp_path) as broker:
        async with Network(broker.url, unstarted.key) as unstarted.network:
            unstarted.gateways, unstarted.settings = {"url": broker.url}, {"offline_after_s": 3}
            rig = await unstarted.start()
            await until(lambda: rig.network.ready)
            stores = [await rig.add_store(f"store-{number}") for number in range(3)]
            stores[0].send_will()  # as a broker that is stopping may do
            await rig.shows("/v1/gateways/store-0", online=False)
            monkeypatch.setattr("gateway.cloud.history.following._LEAST_BROKER_ABSENCE_S", 0)
            broker.stop()
            stores[0].online = True
            await alerted(rig, 1)
            assert (await rig.get("/v1/gateways/store-1"))["stale"]
            await asyncio.to_thread(broker.start)
            await rig.shows("/v1/gateways/store-0", online=True, stale=False)
            await alerted(rig, 2)
            assert ["MQTT broker" in each for each in await rig.all_alerts()] == [True, True]
            await rig.stop()


async def test_an_alarm_is_one_alert_and_one_all_clear_in_any_order_of_arrival(rig):
    orders = [
        "raise:clear",
        "raise:status:clear:status",
        "lose-raise:lose-clear",
        "lose-raise:clear",
        "raise:lose-clear",
        "lose-raise:status:again-1:clear",
        "lose-raise:status:clear:again-1",
        "lose-raise:status:lose-clear:status:again-1:again-2",
    ]

    async def play(order):
        store = await rig.add_store(order)
        store.features = []  # so that nothing is fetched yet
        for step in order.split(":"):
            store.mute = step.startswith("lose")
            if step == "status":
                await after_all_is_read(rig, store)
            elif step.startswith("again"):
                store.send_again(int(step[-1]))
            else:
                store.alarm("forced_open", step.endswith("raise"))
        store.features = ["inspect"]
        store.send_status()
        await rig.has_events(2, order)
        alerts = await after_all_is_read(rig, store)
        return [line.replace(order, "store-1") for line in alerts if line.startswith(f"{order}: ")]

    found = dict(zip(orders, await asyncio.gather(*map(play, orders)), strict=True))
    assert found == {order: [FORCED, CLOSED] for order in orders}


async def test_a_boards_alarm_is_one_alert_although_every_door_shows_it(rig):
    store = await rig.add_store(doors=("front", "back"), name="Xuhui")
    for door in (store.doors["front"], store.doors["back"]):
        door["alarms"] = store.alarms
    store.alarms.append("board_offline")
    assert len(await after_all_is_read(rig, store)) == 1
    store.event("board_offline", active=True, board="main")
    assert len(await after_all_is_read(rig, store)) == 1
    store.alarms.clear()
    store.event("board_offline", active=False, board="main")
    assert (await after_all_is_read(rig, store))[1:] == [
        'Xuhui (store-1): The relay board "main" answers again.'
    ]


async def test_a_partial_status_clears_no_door_that_it_leaves_out(rig):
    store = await rig.add_store()
    store.alarm("forced_open", True)
    store.send_status()
    await alerted(rig, 1)
    store.send_status(partial=True, doors={}, version="partial")
    assert list((await rig.shows("/v1/gateways/store-1", version="partial"))["doors"]) == ["front"]
    await asyncio.sleep(0.35)
    assert await rig.all_alerts() == [FORCED]


async def test_only_faults_in_a_row_are_repeated_failed_openings(rig, either_database):
    store = await rig.add_store()

    async def openings(*reasons):
        for reason in reasons:
            store.answer = {"open": {"outcome": "failed", "reason": reason}} if reason else {}
            await rig.open()
        await rig.has_events(len(store.records))
        return await rig.all_alerts()

    jammed = "lock_did_not_release"
    assert await openings(jammed, jammed, None, jammed, "lockdown", "expired", jammed) == []
    assert "It may be jammed" in (await openings(jammed, jammed))[0]
    assert (await rig.get("/v1/gateways/store-1"))["attention"] == ["openings_fail", "upgrade"]
    assert (await openings(None, None))[1:] == ['store-1: The door "front" opens again.']


async def test_a_misspelt_door_raises_no_alert_that_could_never_clear(rig):
    store = await rig.add_store()
    store.answer["open"] = {"outcome": "failed", "reason": "unknown_door"}
    for door in ("frnt", "front") * 3:
        await rig.open(door=door)
    await rig.has_events(6)
    (alert,) = await rig.all_alerts()
    assert '"front"' in alert

    store.answer.clear()
    await rig.open()
    await rig.shows("/v1/gateways/store-1", attention=["upgrade"])


async def test_alerts_wait_in_order_for_their_receiver_and_many_share_a_message(rig):
    store = await rig.add_store()
    rig.alerts.status = 503
    for _ in range(10):
        store.alarm("forced_open", True)
        store.alarm("forced_open", False)
    await rig.has_events(20)
    await until(lambda: rig.alerts.requests)
    rig.alerts.status = 200
    assert await rig.all_alerts() == [FORCED, CLOSED] * 10
    assert sum(status == 200 for *_, status in rig.alerts.requests) <= 4


async def test_openings_that_end_unknown_or_get_no_answer_count_once_each(rig, either_database, short_lives):
    store = await rig.add_store()
    store.answer["open"] = {"outcome": "unknown", "reason": "lock_did_not_release"}
    await rig.open()
    await rig.has_events(1)
    store.mute = True  # Its answer comes only when the service asks again.
    store.answer["open"] = {"outcome": "failed", "reason": "device_unreachable"}
    command = (await rig.open()).json()["command_id"]
    store.mute = False
    await rig.shows(f"/v1/commands/{command}", final=True)
    await rig.has_events(2)
    await rig.restart()
    assert await after_all_is_read(rig, store) == []

    store.deaf = True
    await rig.open()
    await alerted(rig, 1)
    assert "The store did not answer." in rig.alerts.alerts()[0]
    store.deaf, store.answer["open"] = False, {"outcome": "unknown", "reason": "no_readback"}
    for _ in range(4):
        await rig.open()
    await alerted(rig, 2)
    assert ["no sensor to confirm" in each for each in await after_all_is_read(rig, store)] == [False, True]


async def test_attempts_that_the_chat_did_not_send_count_too(rig):
    await rig.add_store()
    for _ in range(3):
        await rig.fleet.commands.note_unsent(new_command("store-1", "open", "front", None), "not_connected")
    await alerted(rig, 1)
    assert "The store did not answer." in rig.alerts.alerts()[0]


async def test_the_all_clear_says_why_the_store_was_away(rig, monkeypatch):
    monkeypatch.setattr("gateway.cloud.alerts.alert_state.EXPLAIN_WITHIN_S", 600)
    cut = {"event": "started", "last_stop": "unclean", "down_since_exact": False}
    lost, restored = {"event": "link_lost"}, {"event": "link_restored"}
    returns = {
        "power": [lost, cut, lost, restored],
        "network": [lost, restored],
        "crash": [cut | {"down_since_exact": True}],
        "restart": [cut | {"last_stop": "clean", "down_since_exact": True}],
        "first_start": [{"event": "started"}],
    }

    async def play(cause):
        store = await rig.add_store(cause)
        store.event("started", last_stop="unclean")  # An earlier start explains nothing.
        await after_all_is_read(rig, store)
        store.send_will()
        await until(lambda: OFFLINE.replace("store-1", cause) in rig.alerts.alerts())
        await after_all_is_read(rig, store)
        for claims in returns[cause]:
            store.event(claims["event"], **claims)
        await until(lambda: f"{cause}: {words.ENDINGS[cause][0]}" in rig.alerts.alerts())

    await asyncio.gather(*map(play, returns))
    assert len(await rig.all_alerts()) == 2 * len(returns)


async def test_an_alert_has_peoples_names_the_stores_time_and_a_link(unstarted):
    unstarted.settings["public_url"] = "https://doors.example.com/"
    unstarted.alerts.settings = {"language": "zh"}
    rig = await unstarted.start()
    described = {"name": "徐汇店", "time_zone": "Asia/Kathmandu", "door_names": {"front": "临街大门"}}
    store = await rig.add_store(doors=("front", "back"), **described)
    assert (await rig.post("/v1/gateways", store.enrolment | {"time_zone": "Mars"})).status_code == 422
    assert described.items() <= (await rig.post("/v1/gateways", store.enrolment)).json().items()
    store.event("sensor_fault", active=True, door="front", detail="input 2\nchatters")
    store.event("held_open", active=True, door="back")
    await alerted(rig, 2)
    assert rig.alerts.alerts() == [
        "徐汇店 (store-1)：“临街大门”的传感器读数异常。请检查接线。详情：input 2 chatters。",
        "徐汇店 (store-1)：后门开着的时间过长。请让人把门关上。",
    ]
    message = json.loads(rig.alerts.requests[0][1])["message"]
    assert message.endswith(" +0545) https://doors.example.com/console/#at=store/store-1")


async def test_an_urgent_alert_repeats_until_it_is_acknowledged(unstarted, either_database):
    unstarted.settings["repeat_after_s"] = 0.2
    rig = await unstarted.start()
    store = await rig.add_store()
    for name, active in (("held_open", True), ("forced_open", True), ("forced_open", False)):
        store.alarm(name, active)
    reminder = f"{FORCED} It has ended since. Nobody has acknowledged this yet."
    await until(lambda: rig.alerts.alerts().count(reminder) >= 2)
    forced, held = await rig.items("/v1/alerts", limit=1)
    assert [(each["urgent"], each["active"]) for each in (forced, held)] == [(True, False), (False, True)]

    viewer = rig.client_for(await rig.fleet.api_keys.add("test", "viewer", Role.VIEWER))
    assert (await viewer.post(f"/v1/alerts/{forced['id']}/acknowledge")).status_code == 403
    for each in (forced, forced, held):
        assert (await rig.post(f"/v1/alerts/{each['id']}/acknowledge")).status_code == 204
    assert await rig.items("/v1/alerts") == [held | {"acknowledged_by": "admin"}]
    assert len(await rig.items("/v1/audit", action="acknowledge_alert")) == 2
    sent = await rig.all_alerts()
    assert await after_all_is_read(rig, store) == sent
    assert sum("too long" in each for each in sent) == 1

    store.alarm("forced_open", True)
    await until(lambda: f"{FORCED} Nobody has acknowledged this yet." in rig.alerts.alerts())
    assert (await rig.post(f"/v1/alerts/{forced['id']}/acknowledge")).status_code == 404


async def test_what_the_service_raises_has_its_cause_and_no_status_ends_it(rig):
    store, conditions = await rig.add_store(), rig.fleet.conditions

    def raise_both(connection):
        conditions.set(
            connection, "store-1", "differs", True, time.time(), cause="flood", details={"a_b": [1, 2]}
        )
        conditions.report(connection, "store-1", "records_lost", time.time())

    await rig.fleet.database.run(raise_both)
    store.alarm("held_open", True)
    alerts = await after_all_is_read(rig, store)
    assert len(alerts) == len(await rig.items("/v1/alerts", gateway="store-1")) == 3
    assert "Cause: flood." in alerts[0]
    assert alerts[0].endswith("Details: a b: 1, 2.")


async def test_an_alert_that_an_earlier_release_left_waiting_is_delivered(unstarted):
    expected = json.loads((VERSION_1 / "expected.json").read_text())
    ours = receiver_id("alert-en", f"json://{unstarted.alerts.address}/")
    with contextlib.closing(sqlite3.connect(unstarted.folder / "fleet.db")) as connection, connection:
        connection.executescript((VERSION_1 / "fleet.sql").read_text())
        connection.execute(
            "UPDATE deliveries SET receiver = ?, due_at = 0, created_at = ?", (ours, time.time())
        )
    unstarted.key, unstarted.api_key = PrivateKey.from_jwk(expected["signing_key"]), expected["api_key"]
    rig = await unstarted.start()
    await alerted(rig, 1)
    assert rig.alerts.alerts()[0].startswith('徐汇店 (store-1): The door "front" has been open for too long.')
    held = next(each for each in await rig.items("/v1/alerts") if each["name"] == "held_open")
    assert (await rig.post(f"/v1/alerts/{held['id']}/acknowledge")).status_code == 204


def test_the_longest_alert_fits_the_smallest_message():
    long, names = "🚪" * 300, {"gateway": "s" * 64, "door": "d"}
    texts = dict.fromkeys(("store_name", "door_name", "place"), long) | {"details": {"detail": long}}
    for name, cause, language in itertools.product(
        [*words.ALERTS, long], [*words.CAUSES, long], ("en", "zh")
    ):
        alert = Alert(name=name, cause=cause, active=True, at=0, reminder=True, ended=True, **names, **texts)
        assert len((alert_text.title([alert], language) + alert_text.line(alert, language)).encode()) < 1800


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_alarm_has_its_own_sentences_and_a_newer_one_is_named(language):
    for active in (True, False):
        for name in (*Alarm, "offline", "broker", "openings_fail", "differs", "not_answering"):
            line = alert_text.line(Alert(name=name, active=active, at=0, gateway="s", place="{0}"), language)
            assert "_" not in line
            assert line.isascii() == (language == "en")
        assert "flood_9" in alert_text.line(Alert(name="flood_9", active=active, at=0), language)
