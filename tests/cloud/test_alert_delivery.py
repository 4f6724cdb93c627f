"""What a receiver of alerts gets. DingTalk, WeCom and ntfy are stood in for on loopback."""

import asyncio
import base64
import contextlib
import hmac
import itertools
import json
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from apprise import Apprise

from gateway.cloud.alerts.receivers import alert_receivers
from gateway.cloud.alerts.sender import AlertSender
from gateway.cloud.alerts.text import Alert
from gateway.cloud.config import Config
from gateway.cloud.database.tables import deliveries
from gateway.cloud.workers import in_background
from tests.cloud.receiver import Receiver
from tests.cloud.rig import eventually
from tests.support.waiting import until

ROBOTS = {
    "dingtalk://SEC1@token1/13800138000": "oapi.dingtalk.com",
    "wecombot://key-1": "qyapi.weixin.qq.com",
}
TAKEN = {"errcode": 0, "errmsg": "ok"}


@pytest.fixture
def group(monkeypatch):
    """The server of both robots."""
    with Receiver() as server:
        for url, host in ROBOTS.items():
            plugin = type(Apprise.instantiate(url))
            ours = plugin.notify_url.replace(f"https://{host}", f"http://{server.address}")
            assert ours.startswith("http://127.0.0.1:")
            monkeypatch.setattr(plugin, "notify_url", ours)
        server.answer = lambda _: (200, TAKEN)
        yield server


def receivers(*alerts):
    tables = {"gateways": {"url": "mqtt://127.0.0.1:1", "signing_key": "unused"}, "alerts": list(alerts)}
    fleet = {"public_url": "https://doors.example.com/"}
    return alert_receivers(Config.model_validate(tables | {"fleet": fleet}))


@contextlib.asynccontextmanager
async def delivering(rig, url, language="en"):
    """Sends the rig's alerts to `url`, and yields the sender."""
    (receiver,) = receivers({"url": url, "language": language})
    rig.fleet.conditions._outbox._alerts = {receiver.id: None}
    sender = AlertSender(receiver, rig.fleet.database)
    async with in_background(sender.run()):
        yield sender


async def raise_all(rig, *changes):
    """Each change is a store, a name and whether it is active. They are stored together."""

    def store(connection):
        for gateway, name, active in changes:
            rig.fleet.conditions.set(connection, gateway, name, active, time.time(), door="front")

    await rig.fleet.database.run(store)


async def only_waiting(rig, count):
    async def ask():
        return len(await rig.fleet.database.select(deliveries.select())) == count

    await eventually(ask, f"{count} deliveries")


@pytest.mark.parametrize("url", ROBOTS)
async def test_a_robot_has_taken_an_alert_only_if_its_errcode_is_0(group, url):
    (receiver,) = receivers({"url": url})
    test = [Alert(name="test", active=True, at=0)]
    assert await receiver.send(test) is None
    assert "This is a test" in json.loads(group.requests[0][1])["text"]["content"]
    for answer, words in [
        ((200, {"errcode": 93000, "errmsg": "invalid webhook url"}), "errcode 93000: 'invalid webhook url'"),
        ((200, {"errcode": 130101, "errmsg": "send too fast"}), "errcode 130101"),
        ((200, {}), "no errcode"),
        ((200, None), "no errcode"),
        ((502, TAKEN), "status 502"),
    ]:
        group.answer = lambda _, answer=answer: answer
        assert words in await receiver.send(test)


async def test_dingtalk_gets_its_signature_and_whom_to_mention(group):
    (receiver,) = receivers({"url": next(iter(ROBOTS))})
    await receiver.send([Alert(name="fire", active=True, at=0)])
    query = {name: value for name, (value,) in parse_qs(urlsplit(group.paths[0]).query).items()}
    signature = hmac.digest(b"SEC1", f"{query['timestamp']}\nSEC1".encode(), "sha256")
    assert (query["access_token"], query["sign"]) == ("token1", base64.b64encode(signature).decode())
    assert json.loads(group.requests[0][1])["at"]["atMobiles"] == ["13800138000"]


async def test_a_url_that_apprise_calls_optional_can_still_refuse(group):
    group.answer = lambda _: (500, None)
    (receiver,) = receivers({"url": f"json://{group.address}/?optional=yes"})
    assert "500" in await receiver.send([Alert(name="test", active=True, at=0)])


def test_a_robot_gets_under_20_messages_a_minute_also_in_two_languages(group):
    urls = [
        ("wecombot://a", "en"),
        ("wecombot://a", "zh"),
        ("dingtalk://a", "en"),
        ("json://127.0.0.1", "en"),
    ]
    found = receivers(*({"url": url, "language": language} for url, language in urls))
    assert [each.gap_s for each in found] == [6.2, 6.2, 3.1, 0]


async def test_a_fire_passes_100_other_alerts_and_all_keep_to_the_robots_limits(rig, group):
    times, texts = [], []

    def answer(body):
        times.append(time.monotonic())
        texts.append(json.loads(body)["text"]["content"])
        return 200, TAKEN

    group.answer = answer
    async with delivering(rig, "wecombot://key-1", "zh"):
        others = [(f"store-{number}", "held_open", True) for number in range(100)]
        await raise_all(rig, *others, ("a", "openings_fail", True), ("b", "fire", True))
        await only_waiting(rig, 0)
    lines = [line for text in texts for line in text.splitlines()[1:]]
    assert [line.partition("：")[0] for line in lines] == ["b", "a", *(each[0] for each in others)]
    assert 1800 < max(len(text.encode()) for text in texts) <= 2048
    assert min(later - earlier for earlier, later in itertools.pairwise(times)) >= 3


async def test_31_chinese_alerts_fit_the_bytes_that_ntfy_takes(rig, group):
    group.answer = lambda body: (200 if len(json.loads(body)["message"].encode()) <= 4096 else 413, {})
    async with delivering(rig, f"ntfy://{group.address}/doors?mode=private", "zh"):
        await raise_all(rig, *((f"store-{number}", "openings_fail", True) for number in range(31)))
        await only_waiting(rig, 0)
    assert {status for *_, status in group.requests} == {200}
    assert len(group.alerts()) == 31


async def test_an_alert_that_is_never_taken_holds_up_no_other(rig, group, either_database):
    group.answer = lambda body: (400 if b"store-3:" in body else 200, None)
    async with delivering(rig, f"json://{group.address}/"):
        await raise_all(rig, *((f"store-{number}", "fire", True) for number in range(20)))
        await only_waiting(rig, 1)
        await raise_all(rig, ("store-3", "fire", False), ("later", "held_open", True))
        await only_waiting(rig, 2)
    assert len(set(group.alerts())) == len(group.alerts()) == 20


async def test_a_refused_all_clear_gives_way_to_the_next_alert_and_never_follows_it(rig, group):
    """As with a robot that takes only messages with a keyword."""
    group.answer = lambda body: (400 if b"All clear" in body else 200, None)
    async with delivering(rig, f"json://{group.address}/"):
        await raise_all(rig, *(("store-1", "fire", active) for active in (True, False, True)))
        await only_waiting(rig, 0)
    assert ["is active" in line for line in group.alerts()] == [True, True]


@pytest.mark.parametrize("refusals", [3, 4, 5])
async def test_an_outage_loses_no_alert_whenever_it_ends(rig, group, refusals):
    group.answer = lambda _: (503 if len(group.requests) < refusals else 200, None)
    async with delivering(rig, f"json://{group.address}/"):
        await raise_all(rig, ("store-1", "fire", True), ("store-1", "fire", False))
        await only_waiting(rig, 0)
    assert ["is active" in line for line in group.alerts()[-2:]] == [True, False]


async def test_a_receiver_gets_only_its_stores_and_what_concerns_all(unstarted, caplog):
    unstarted.alerts.settings = {"stores": ["sh-*", "bj-1"]}
    rig = await unstarted.start()
    await raise_all(rig, *((store, "held_open", True) for store in ("sh-1", "bj-1", "bj-10", "")))
    assert [line[:4] for line in await rig.all_alerts()] == ["sh-1", "bj-1", "The "]
    assert "no store has the id 'bj-1'" in caplog.text


async def test_the_watchdog_is_pinged_only_while_the_service_is_well(unstarted, monkeypatch):
    monkeypatch.setattr("gateway.cloud.alerts.watchdog.PING_EVERY_S", 2)
    monkeypatch.setattr("gateway.cloud.alerts.watchdog.REFUSING_FOR_S", 0)

    async def stays_silent():
        count = len(watchdog.paths)
        await asyncio.sleep(5)
        return len(watchdog.paths) == count

    with Receiver() as watchdog:
        unstarted.settings["watchdog_url"] = f"http://{watchdog.address}/ping/1"
        rig = await unstarted.start()
        await until(lambda: watchdog.paths[:2] == ["/ping/1"] * 2)
        rig.alerts.status = 503
        await raise_all(rig, ("store-1", "fire", True))
        await eventually(stays_silent, "silence while alerts are refused")
        rig.alerts.status, watchdog.paths = 200, []
        await until(lambda: watchdog.paths)

        await rig.stop()
        rig.network.stop()
        await rig.start(connected=False)
        assert await stays_silent()
        await rig.stop()


async def test_webhooks_that_hang_hold_up_no_others_to_the_same_receiver(rig):
    rig.webhooks.answer = lambda body: (None if b"door_opened" in body else 200, None)
    store = await rig.add_store()
    await rig.all_alerts()
    rig.webhooks.requests.clear()
    for name in ["door_opened"] * 20 + ["door_closed"] * 20:
        store.event(name)
    await until(lambda: len(rig.webhooks.webhooks()) == 20, timeout=5)
    await only_waiting(rig, 20)
    assert len(rig.webhooks.requests) == 40
