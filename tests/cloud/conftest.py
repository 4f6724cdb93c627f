import contextlib
import inspect
import logging
import uuid

import pytest

from tests.cloud.receiver import Receiver
from tests.cloud.rig import Rig, new_key
from tests.cloud.simulation.rig import VirtualRig
from tests.support.mosquitto import Mosquitto
from tests.support.postgres import Postgres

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
    "history.statuses._CHECK_A_BUSY_STORE_AFTER_S": 0.3,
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
def unstarted(request, tmp_path, caplog):
    """The service on virtual time, unless the test uses `real_time`.

    A test that also names `either_database` runs on SQLite and on PostgreSQL.
    """
    with contextlib.ExitStack() as stack:
        if "real_time" in request.fixturenames:
            rig = request.getfixturevalue("real_time")
        else:
            rig = stack.enter_context(VirtualRig(tmp_path))
        rig.settings["offline_after_s"] = 0.5
        if "either_database" in request.fixturenames:
            rig.settings["database"] = request.getfixturevalue("either_database")
        yield rig
    assert not [
        each for each in caplog.get_records("call") if each.levelno >= logging.ERROR and each.exc_info
    ]


@pytest.fixture
def rig(request, unstarted):
    if isinstance(unstarted, VirtualRig):
        return unstarted.run(unstarted.start())
    return request.getfixturevalue("started_in_real_time")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs a test on its rig's virtual time."""
    if isinstance(rig := pyfuncitem.funcargs.get("unstarted"), VirtualRig):
        test = inspect.unwrap(pyfuncitem.obj)
        rig.run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
        return True
    return None


@pytest.fixture
async def real_time(tmp_path, shared_broker, monkeypatch):
    """For tests that need mosquitto, sockets or threads."""
    for name, seconds in _SHORTER_WAITS.items():
        monkeypatch.setattr(f"gateway.cloud.{name}", seconds)
    with Receiver() as webhooks, Receiver() as alerts:
        rig = Rig(tmp_path, shared_broker.url, new_key(), webhooks, alerts)
        rig.gateways["prefix"] = uuid.uuid4().hex
        yield rig
        await rig.stop()


@pytest.fixture
async def started_in_real_time(real_time):
    return await real_time.start()
