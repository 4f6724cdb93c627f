"""When the next attempt comes, on simulated time."""

import random

import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from gateway.common.mqtt_failures import ClosedBeforeLogin, ReconnectPauses, Refused


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    monkeypatch.setattr(random, "uniform", random.Random(1).uniform)


def attempts_in(seconds, error, connected_s):
    backoff, now, attempts = ReconnectPauses(), 0, 0
    while now < seconds:
        now += (connected_s or 0) + backoff.pause_s(error, connected_s)
        attempts += 1
    return attempts


@pytest.mark.parametrize(
    "while_down", [ConnectionRefusedError(), ClosedBeforeLogin()], ids=["direct", "proxy"]
)
def test_a_broker_that_dies_for_a_moment_each_second_costs_about_its_downtime(while_down):
    backoff, now, outages = ReconnectPauses(), 0.3, []
    while now < 600:
        lost_at = int(now) + 1
        now = lost_at + backoff.pause_s(ConnectionError(), lost_at - now)
        while now % 1 < 0.3:
            now += backoff.pause_s(while_down, None)
        outages.append(now - lost_at)
    assert max(outages) < 0.4


def test_a_broker_that_refuses_us_is_not_hammered():
    refusal = Refused("login refused", ReasonCode(PacketTypes.CONNACK, "Not authorized"))
    assert attempts_in(1, refusal, None) <= 5
    assert attempts_in(60, refusal, None) < 35


def test_a_broker_that_hangs_up_after_each_login_is_not_hammered():
    assert attempts_in(60, ConnectionError(), 0.01) < 35


def test_a_long_outage_is_polled_slowly_but_at_least_every_3_s():
    backoff = ReconnectPauses()
    pauses = [backoff.pause_s(ConnectionRefusedError(), None) for _ in range(200)]
    assert 1.5 <= min(pauses[30:]) <= max(pauses) <= 3
