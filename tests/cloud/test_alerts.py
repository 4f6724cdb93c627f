import asyncio
import uuid

import pytest

from gateway.cloud.alerts import text as alert_text
from gateway.cloud.alerts.text import Alert
from gateway.protocol.names import Alarm
from tests.cloud.simulated import Network
from tests.support.mosquitto import Mosquitto
from tests.support.waiting import until

OFFLINE = "store-1: The store is offline. Check its power and its internet connection."
ONLINE = "store-1: The store is online again."
FORCED, CLOSED = 'store-1: The door "front" was forced open.', 'store-1: The door "front" is closed again.'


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
    assert "failed to open several times" in (await openings(jammed, jammed))[0]
    assert (await rig.get("/v1/gateways/store-1"))["attention"] == ["openings_fail"]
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
    await rig.shows("/v1/gateways/store-1", attention=[])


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
    assert sum(status == 200 for *_, status in rig.alerts.requests) <= 2


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_alarm_has_its_own_sentences_and_a_newer_one_is_named(language):
    for active in (True, False):
        for name in (*Alarm, "offline", "broker", "openings_fail"):
            line = alert_text.line(Alert(name=name, active=active, at=0, gateway="s", place="{0}"), language)
            assert "_" not in line
            assert line.isascii() == (language == "en")
        assert "flood_9" in alert_text.line(Alert(name="flood_9", active=active, at=0), language)
