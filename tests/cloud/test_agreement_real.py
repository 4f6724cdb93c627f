"""Agreement in real time, where it takes the command line or a changed configuration file."""

import asyncio

import pytest
from typer.testing import CliRunner

from gateway.cli.cloud import fleet, fleet_keys  # noqa: F401 - importing it adds its command
from gateway.errors import UserError
from tests.cloud.real import STORE, RealStore
from tests.cloud.rig import eventually
from tests.cloud.test_agreement import HOURS, agrees, grant, issue, path, reissued
from tests.support.store import GATEWAY_ID
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("real_time")


@pytest.fixture
async def store(unstarted, shared_broker, monkeypatch):
    monkeypatch.setattr("gateway.cloud.commands.wish_sender.ANSWER_WITHIN_S", 20)
    unstarted.settings["offline_after_s"] = 60
    rig = await unstarted.start()
    with RealStore(rig, shared_broker) as store:
        await rig.post("/v1/gateways", store.enrolment.to_dict())
        await store.run()
        await agrees(rig, store)
        yield store
        await store.other.close()
        await store.halt()


@pytest.fixture
def rig(unstarted, store):
    return unstarted


@pytest.mark.parametrize("offline", [False, True])
async def test_two_commands_change_the_key_even_of_a_store_that_is_offline(rig, store, offline):
    async def change_key(*more):
        words = [
            "fleet",
            "change-key",
            "--recovery-key",
            str(store.cloud_key_file),
            "--config",
            str(rig.config),
            *more,
        ]
        await asyncio.to_thread(CliRunner().invoke, fleet.app, words, catch_exceptions=False)
        await rig.fleet.stores.load_keys()

    pin = await grant(rig)
    await issue(rig)
    await rig.post(f"{STORE}/doors/front/set_schedule", {"hours": HOURS})
    with pytest.raises(UserError, match="no change"):
        await change_key("--finish")
    if offline:
        await store.halt()
        await rig.shows(STORE, online=False)
    await change_key()
    if not offline:
        assert await store.takes(pin["code"])
        await rig.shows(STORE, keys_version=1, signing_key=rig.fleet.key.id)
        await agrees(rig, store)
    await change_key("--finish")
    if offline:
        await store.run()
    await rig.shows(STORE, keys_version=2)
    await agrees(rig, store)
    assert (
        set(store.gateway.status()["key_ids"])
        == {rig.fleet.key.id, store.key.kid}
        != {rig.key.kid, store.key.kid}
    )
    assert await store.takes(pin["code"])
    await until(lambda: reissued(rig))
    store.verified_pass(reissued(rig)[-1]["token"])
    assert (await rig.open(GATEWAY_ID)).status_code == 200


async def test_a_revocation_for_a_door_that_is_gone_is_no_difference(rig, store):
    await rig.http.delete(path(await grant(rig)))
    await agrees(rig, store)
    store.tables["doors.main"] = store.tables.pop("doors.front")
    store.tables["readers.pad"]["doors"] = ["main"]
    await store.wipe()
    await eventually(lambda: rig.items("/v1/wishes", action="revoke", state="failed"))
    await agrees(rig, store)
