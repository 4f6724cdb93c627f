import logging
import uuid

import pytest

from tests.cloud.receiver import Receiver
from tests.cloud.rig import Rig, new_key
from tests.cloud.simulated import Network
from tests.support.mosquitto import Mosquitto
from tests.support.postgres import Postgres
from tests.support.waiting import until

_SHORTER_WAITS = {
    "workers.POLL_S": 0.05,
    "alerts.webhooks.POLL_S": 0.05,
    "alerts.sender.POLL_S": 0.05,
    "alerts.watchdog.POLL_S": 0.05,
    "alerts.alert_state.EXPLAIN_WITHIN_S": 0.1,
    "history.statuses.COMPARE_AFTER_S": 0.1,
    "history.statuses.RECONNECT_S": 0.5,
    "history.gaps.PATIENCE_S": 0.1,
    "history.following.CHECK_GAPS_EVERY_S": 0.1,
    "commands.endings._CHECK_WITHIN_S": 0.3,
    "history.statuses._CHECK_A_RESTORE_AFTER_S": 0.3,
    "agreement.verdict.SOON_S": 0.1,
    "agreement.verdict.WHILE_SENDING_S": 0.3,
    "agreement.verdict.WHILE_IT_LASTS_S": 0.5,
    "commands.wish_sender._LOOK_AGAIN_S": 0.1,
    "commands.wishes._HEAD_START_S": 0.3,
    "history.intake._CATCH_UP_S": 0.1,
    "commands.sending._ASK_AGAIN_S": 0.1,
    "commands.sending._CLOCK_SKEW_S": 0,
}


@pytest.fixture(scope="session")
def shared_broker(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("broker")) as broker:
        yield broker


@pytest.fixture(scope="session")
def postgresql():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def either_database(request):
    if request.param == "sqlite":
        return "fleet.db"
    server = request.getfixturevalue("postgresql")
    server.empty()
    return server.url


@pytest.fixture
async def unstarted(request, tmp_path, shared_broker, monkeypatch, caplog):
    """A test that also names `either_database` runs on SQLite and on PostgreSQL."""
    for name, seconds in _SHORTER_WAITS.items():
        monkeypatch.setattr(f"gateway.cloud.{name}", seconds)
    key = new_key()
    with Receiver() as webhooks, Receiver() as alerts:
        async with Network(shared_broker.url, key, prefix=uuid.uuid4().hex) as network:
            await until(lambda: network.ready)
            rig = Rig(tmp_path, shared_broker.url, network, key, webhooks, alerts)
            if "either_database" in request.fixturenames:
                rig.settings["database"] = request.getfixturevalue("either_database")
            yield rig
            await rig.stop()
    assert not [
        each for each in caplog.get_records("call") if each.levelno >= logging.ERROR and each.exc_info
    ]


@pytest.fixture
async def rig(unstarted):
    return await unstarted.start()


@pytest.fixture
def short_lives(monkeypatch):
    """For tests that wait for a command to expire."""
    monkeypatch.setattr("gateway.cloud.commands.sending.LIFETIME_S", 1)
    monkeypatch.setattr("gateway.cloud.commands.sending._SETTLE_AFTER_S", 0.1)
    monkeypatch.setattr("gateway.cloud.commands.wish_sender.ANSWER_WITHIN_S", 0.05)
