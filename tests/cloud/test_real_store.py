"""The service against the real gateway and the simulated board."""

import asyncio
import json
import shutil

import pytest

from tests.cloud.real import RealStore
from tests.cloud.rig import eventually
from tests.cloud.test_credentials import grant, issue, path, reissued
from tests.support.store import GATEWAY_ID, Store
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("real_time")

STORE = f"/v1/gateways/{GATEWAY_ID}"
HOURS = {"time_zone": "UTC", "weekly": [{"days": ["mon"], "from": "03:00", "to": "03:01"}]}


async def test_every_action_works_and_a_new_pi_gets_its_credentials_back(rig, shared_broker, monkeypatch):
    monkeypatch.setattr("gateway.cloud.commands.wish_sender.ANSWER_WITHIN_S", 20)
    rig.fleet.client._settle_timeout_s = 6
    with Store(rig.folder / "store", broker=shared_broker, door={"continuous_duty": True}) as store:
        (store.folder / "cloud.jwks").write_text(json.dumps({"keys": [rig.key.public().to_jwk()]}))
        store.tables["mqtt"]["prefix"] = rig.gateways["prefix"]
        await asyncio.to_thread(store.start)
        await rig.post("/v1/gateways", store.enrolment.to_dict())
        await rig.shows(STORE, online=True)

        replies = [await rig.open(GATEWAY_ID, "order-1") for _ in range(2)]
        assert ([each.status_code for each in replies], store.door.releases) == ([200, 200], 1)
        for route, body in [
            ("doors/front/hold_open", {"duration_s": 5}),
            ("lockdown", None),
            ("doors/front/resume", None),
            ("doors/front/set_schedule", {"hours": HOURS}),
            ("configure", {"settings": {"doors": {"front": {"held_open_s": 99}}}}),
        ]:
            reply = await rig.post(f"{STORE}/{route}", body, route)
            assert reply.status_code == 200, reply.text
        refused = await rig.post(f"{STORE}/configure", {"settings": {"doors": {"front": {"relay": 2}}}})
        assert (refused.status_code, refused.json()["reason"]) == (409, "invalid_command")
        pin, ended = await grant(rig, gateway=GATEWAY_ID, uses=2), await grant(rig, gateway=GATEWAY_ID)
        a_pass = await issue(rig, gateway=GATEWAY_ID)
        assert (await grant(rig, gateway=GATEWAY_ID, code=pin["code"]))["reason"] == "code_in_use"
        assert (await rig.http.delete(path(ended))).json()["state"] == "revoked"
        # It was published before the store was added, so it has to be fetched.
        await eventually(lambda: rig.items("/v1/events", name="started"))

        await asyncio.to_thread(store.stop)
        shutil.rmtree(store.state_dir)
        await asyncio.to_thread(store.start)
        await until(lambda: reissued(rig))
        await rig.shows(path(pin), state="stored")
        await rig.shows(STORE, config_version=1)
        report = (await rig.post(f"{STORE}/inspect", {"report": "credentials"})).json()["report"]
        assert pin["credential"] in json.dumps(report)
        assert [each["credential"] for each in reissued(rig)] == [a_pass["credential"]]


async def test_requests_with_one_key_that_race_on_threads_open_once(rig, shared_broker, either_database):
    with RealStore(rig, shared_broker) as store:
        await rig.post("/v1/gateways", store.enrolment.to_dict())
        await store.run()
        await rig.shows(STORE, online=True)
        replies = await asyncio.gather(*(rig.open(GATEWAY_ID, "order-1") for _ in range(5)))
        await store.halt()
        assert [(each.status_code, each.json()) for each in replies] == [(200, replies[0].json())] * 5
        assert store.door.releases == 1


async def test_over_https_every_record_is_fetched_as_a_gap(rig):
    await rig.stop()
    with Store(rig.folder / "store") as store:
        (store.folder / "cloud.jwks").write_text(json.dumps({"keys": [rig.key.public().to_jwk()]}))
        (rig.folder / "store.json").write_text(json.dumps(store.enrolment.to_dict()))
        await asyncio.to_thread(store.start)
        rig.gateways = {"url": f"http://127.0.0.1:{store.port}", "enrolments": ["store.json"]}
        await rig.start()
        await eventually(lambda: rig.items("/v1/events", name="started"))
        await rig.open(GATEWAY_ID)
        await eventually(lambda: rig.items("/v1/events", name="open"))
