import asyncio
import contextlib
import itertools
import json
import sqlite3
import time

import pytest

from gateway.cloud.access import Role
from gateway.cloud.alerts import text as alert_text
from gateway.cloud.alerts import words
from gateway.cloud.alerts.outbox import receiver_id
from gateway.cloud.alerts.text import Alert
from gateway.cloud.commands.sending import new_command
from gateway.cloud.history.statuses import COMPARE_AFTER_S
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Alarm
from tests.cloud.test_tables import VERSION_1
from tests.support.waiting import until

OFFLINE = "store-1: The store is offline. Check its power and its internet connection."
ONLINE = f"store-1: {words.ENDINGS['network'][0]}"
FORCED = 'store-1: The door "front" was forced open. Look at the camera, or send somebody.'
CLOSED = 'store-1: The door "front" is closed again.'


async def alerted(rig, count):
    await until(lambda: len(rig.alerts.alerts()) >= count, f"{count} alerts", timeout=150)


async def after_all_is_read(rig, store):
    """The alerts, once the service has had time to compare the store's status with them."""
    store.reconnect()
    await rig.shows(f"/v1/gateways/{store.name}", online=True)
    store.send_status()
    await asyncio.sleep(COMPARE_AFTER_S + 1)
    return await rig.all_alerts()


async def test_an_absence_is_one_alert_and_one_all_clear_whatever_restarts(rig, either_database):
    store = await rig.add_store()
    await store.force()
    await alerted(rig, 1)
    store.disconnect()
    await alerted(rig, 2)
    await rig.all_alerts()
    await rig.restart()
    store.send_status(online=False)
    assert await after_all_is_read(rig, store) == [FORCED, OFFLINE, ONLINE]


async def test_a_short_absence_alerts_nobody(unstarted):
    unstarted.settings["offline_after_s"] = 30
    rig = await unstarted.start()
    store = await rig.add_store()
    await rig.lose(store)
    assert await after_all_is_read(rig, store) == []


async def test_a_store_that_left_without_a_will_is_alerted_and_its_old_status_clears_nothing(rig):
    store = await rig.add_store()
    store.disconnect(will=False)
    rig.network.stop()  # The broker never notices, and keeps the last status.
    rig.network.start()
    await alerted(rig, 1)
    await rig.all_alerts()
    await rig.restart()
    await asyncio.sleep(5)
    assert await rig.all_alerts() == [OFFLINE]
    assert await after_all_is_read(rig, store) == [OFFLINE, ONLINE]


async def test_losing_the_broker_is_one_alert_and_not_one_for_each_store(unstarted):
    unstarted.settings["offline_after_s"] = 3
    rig = await unstarted.start()
    stores = [await rig.add_store(f"store-{number}") for number in range(3)]
    await rig.lose(stores[0])  # as a broker that is stopping may do
    rig.network.stop(forget=True)
    stores[0].reconnect()
    await alerted(rig, 1)
    assert (await rig.get("/v1/gateways/store-1"))["stale"]
    rig.network.start()
    await rig.shows("/v1/gateways/store-0", online=True, stale=False)
    await asyncio.sleep(20)
    assert ["MQTT broker" in each for each in await rig.all_alerts()] == [True, True]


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
        features = store.gateway.status()["features"]
        store.announce([])  # so that nothing is fetched yet
        await asyncio.sleep(1)
        rig.network.filters.append(lambda message: message.topic != f"doors/{order}/status")
        for step in order.split(":"):
            store.mute = step.startswith("lose")
            if step == "status":
                await after_all_is_read(rig, store)
            elif step.startswith("again"):
                alarms = [each["seq"] for each in store.records if each["event"] == "forced_open"]
                store.send_again(alarms[int(step[-1]) - 1])
            else:
                await (store.force() if step.endswith("raise") else store.close())
        store.mute = False
        store.announce(features)
        store.send_status()
        await rig.has_all_records(store)
        alerts = await after_all_is_read(rig, store)
        return [line.replace(order, "store-1") for line in alerts if line.startswith(f"{order}: ")]

    found = dict(zip(orders, await asyncio.gather(*map(play, orders)), strict=True))
    assert found == {order: [FORCED, CLOSED] for order in orders}


async def test_a_boards_alarm_is_one_alert_although_every_door_shows_it(rig):
    store = await rig.add_store(doors=("front", "back"), name="Xuhui")
    store.mute = True
    store.announce([])
    store.board.set_silent(True)
    await rig.shows("/v1/gateways/store-1", alarms=["board_offline"])
    assert len(await after_all_is_read(rig, store)) == 1
    store.mute = False
    store.send_again(next(each["seq"] for each in store.records if each["event"] == "board_offline"))
    assert len(await after_all_is_read(rig, store)) == 1
    store.board.set_silent(False)
    await rig.shows("/v1/gateways/store-1", alarms=[])
    assert (await after_all_is_read(rig, store))[1:] == [
        'Xuhui (store-1): The relay board "main" answers again.'
    ]


async def test_a_partial_status_clears_no_door_that_it_leaves_out(rig):
    store = await rig.add_store()
    await store.force()
    await alerted(rig, 1)
    store.send_status(partial=True, doors={}, version="partial")
    assert list((await rig.shows("/v1/gateways/store-1", version="partial"))["doors"]) == ["front"]
    await asyncio.sleep(COMPARE_AFTER_S + 1)
    assert await rig.all_alerts() == [FORCED]


async def test_only_faults_in_a_row_are_repeated_failed_openings(rig, either_database):
    store = await rig.add_store()

    async def openings(*reasons):
        for reason in reasons:
            store.door.jam("locked" if reason == jammed else None)
            await store.order("lockdown" if reason == "lockdown" else "resume")
            store.clock_error_s = 20 if reason == "expired" else 0
            assert (await rig.open()).json().get("reason") == reason
            store.clock_error_s = 0
            await asyncio.sleep(1)
        await rig.has_all_records(store)
        return await rig.all_alerts()

    jammed = "lock_did_not_release"
    assert await openings(jammed, jammed, None, jammed, "lockdown", "expired", jammed) == []
    assert "It may be jammed" in (await openings(jammed, jammed))[0]
    assert (await rig.get("/v1/gateways/store-1"))["attention"] == ["openings_fail"]
    assert (await openings(None, None))[1:] == ['store-1: The door "front" opens again.']


async def test_a_misspelt_door_raises_no_alert_that_could_never_clear(rig):
    store = await rig.add_store(doors=("back",))
    await rig.post("/v1/gateways", store.enrolment | {"doors": ["front", "back"]})
    for door in ("frnt", "front") * 3:
        assert (await rig.open(door=door)).json()["reason"] == "unknown_door"
    await rig.has_all_records(store)
    (alert,) = await rig.all_alerts()
    assert '"front"' in alert

    store.switch_off()
    mended = rig.new_store(doors=("front", "back"))
    mended.key = store.key
    await mended.put_back(store.image())
    await rig.open()
    await rig.shows("/v1/gateways/store-1", attention=[])


async def test_alerts_wait_in_order_for_their_receiver_and_many_share_a_message(rig):
    store = await rig.add_store()
    rig.alerts.status = 503
    for active in (True, False) * 10:
        store.event("forced_open", active=active, door="front")
    await rig.has_all_records(store)
    await until(lambda: rig.alerts.requests)
    rig.alerts.status = 200
    assert await rig.all_alerts() == [FORCED, CLOSED] * 10
    assert sum(status == 200 for *_, status in rig.alerts.requests) <= 4


async def test_openings_that_end_unknown_or_get_no_answer_count_once_each(rig, either_database):
    store = await rig.add_store(door={"door_contact": None, "forced_alarm": None})
    store.door.cut_wire("lock_sensor")
    assert (await rig.open()).json()["outcome"] == "unknown"
    store.mute = True  # Its answer comes only when the service asks again.
    command = (await rig.open()).json()["command_id"]
    store.mute = False
    await rig.shows(f"/v1/commands/{command}", final=True)
    await rig.has_all_records(store)
    await rig.restart()
    assert await after_all_is_read(rig, store) == []

    store.deaf = True
    await rig.open()
    await alerted(rig, 1)
    assert "The store did not answer." in rig.alerts.alerts()[0]
    store.switch_off()
    store.deaf, blind = (
        False,
        rig.new_store(driver="lcus", lock_sensor=None, door_contact=None, forced_alarm=None),
    )
    blind.key = store.key
    await blind.put_back(store.image())
    for _ in range(4):
        assert (await rig.open()).json()["reason"] == "no_readback"
    alerts = [each for each in await after_all_is_read(rig, blind) if '"front"' in each]
    assert ["no sensor to confirm" in each for each in alerts] == [False, True]


async def test_attempts_that_the_chat_did_not_send_count_too(rig):
    await rig.add_store()
    for _ in range(3):
        await rig.fleet.commands.note_unsent(new_command("store-1", "open", "front", None), "not_connected")
    await alerted(rig, 1)
    assert "The store did not answer." in rig.alerts.alerts()[0]


async def test_the_all_clear_says_why_the_store_was_away(rig):
    cut = {"last_stop": "unclean", "down_since_exact": False}
    returns = {
        "power": cut,
        "network": None,
        "crash": cut | {"down_since_exact": True},
        "restart": {"last_stop": "clean", "down_since_exact": True},
        "first_start": {},
    }

    async def play(cause):
        store = await rig.add_store(cause)
        store.event("started", last_stop="unclean")  # An earlier start explains nothing.
        await rig.has_all_records(store)
        await after_all_is_read(rig, store)
        store.disconnect()
        await until(lambda: OFFLINE.replace("store-1", cause) in rig.alerts.alerts())
        if returns[cause] is not None:
            store.switch_off()
            store.last_stop = returns[cause]
            await store.switch_on()
        store.reconnect()
        await until(lambda: f"{cause}: {words.ENDINGS[cause][0]}" in rig.alerts.alerts(), cause)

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
    unstarted.settings["repeat_after_s"] = 5
    rig = await unstarted.start()
    store = await rig.add_store(doors=("front", "back"))
    await store.leave_open("back")
    await store.force()
    await store.close()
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

    await store.force()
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
    await store.force()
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
