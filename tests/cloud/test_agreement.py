"""The service against a real gateway that loses things, and that others command too."""

import asyncio
import contextlib
import json
import sqlite3
import time

import pytest
from typer.testing import CliRunner

from gateway.cli.cloud import fleet, fleet_keys  # noqa: F401 - importing it adds its command
from gateway.client import AsyncClient, sign_key_set
from gateway.edge.journal.state_files import CODE_KEY_FILE
from gateway.errors import UserError
from gateway.protocol.keys import PrivateKey
from tests.cloud.real import STORE, RealStore
from tests.cloud.rig import eventually, new_key
from tests.support.store import GATEWAY_ID
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("real_time")

HOURS = {"time_zone": "UTC", "weekly": [{"days": ["mon"], "from": "03:00", "to": "03:01"}]}
FRONT = {"gateway": GATEWAY_ID, "door": "front"}


@pytest.fixture
async def store(rig, shared_broker, monkeypatch):
    monkeypatch.setattr("gateway.cloud.commands.wish_sender.ANSWER_WITHIN_S", 20)
    rig.settings["offline_after_s"] = 60
    await rig.restart()
    with RealStore(rig, shared_broker) as store:
        await rig.post("/v1/gateways", store.enrolment.to_dict())
        await store.run()
        await agrees(rig, store)
        yield store
        await store.other.close()
        await store.halt()


async def agrees(rig, store, *attention):
    """Waits until the service has read what the store holds now, and has nothing left to do."""

    async def done():
        (row,) = await rig.fleet.database.read(
            lambda each: list(each.exec_driver_sql("SELECT * FROM gateways"))
        )
        return row.digest == store.gateway.status()["digest"] and row.check_at is None and row.online

    await eventually(done, "agreement")
    await rig.shows(STORE, attention=list(attention), differs=[], restoring=None)


async def grant(rig, **terms):
    return (await rig.post("/v1/grants", FRONT | {"kind": "pin", **terms})).json()


async def issue(rig, **terms):
    return (await rig.post("/v1/passes", FRONT | {"valid_until": time.time() + 600, **terms})).json()


def path(credential):
    return f"/v1/credentials/{credential['credential']}"


def reissued(rig):
    return [each["data"] for each in rig.webhooks.webhooks() if each["type"] == "pass.reissued"]


async def alerted(rig, name):
    async def listed():
        return [each for each in await rig.items("/v1/alerts") if each["name"] == name]

    return (await eventually(listed, f"the alert {name}"))[0]


def copy_database(source, target):
    with (
        contextlib.closing(sqlite3.connect(source)) as old,
        contextlib.closing(sqlite3.connect(target)) as new,
    ):
        old.backup(new)


async def test_a_wiped_store_gets_everything_back_in_order(rig, store, either_database):
    pin, ended, theirs = await grant(rig, uses=3), await grant(rig), await grant(rig)
    a_pass = await issue(rig)
    await rig.http.delete(path(ended))
    await store.other.revoke(GATEWAY_ID, credential=theirs["credential"])
    await rig.shows(path(theirs), state="revoked")
    await rig.post(f"{STORE}/doors/front/set_schedule", {"hours": HOURS})
    await rig.post(f"{STORE}/configure", {"settings": {"doors": {"front": {"held_open_s": 99}}}})
    await rig.post(f"{STORE}/lockdown")
    await agrees(rig, store, "lockdown")

    await store.wipe()
    await agrees(rig, store, "lockdown")
    assert [await store.takes(each["code"]) for each in (pin, ended, theirs)] == [True, False, False]
    status = store.gateway.status()
    assert (status["config_version"], status["doors"]["front"]["schedule_version"]) == (1, 1)
    sent = [each for each in await rig.items("/v1/events") if each["epoch"] == status["epoch"]]
    actions = [each["action"] for each in sent if each.get("action") in ("lockdown", "revoke", "grant")]
    assert actions == ["lockdown", "revoke", "revoke", "revoke", "grant"]
    await until(lambda: reissued(rig))
    assert [store.verified_pass(each["token"])["jti"] for each in reissued(rig)] == [a_pass["credential"]]


async def test_yesterdays_image_and_then_yesterdays_database(rig, store):
    ended = await grant(rig)
    await store.take_image()
    later = await grant(rig)
    await rig.http.delete(path(ended))
    await rig.post(f"{STORE}/lockdown")
    await agrees(rig, store, "lockdown")

    await store.wipe(to_image=True)
    await agrees(rig, store, "lockdown")
    assert [await store.takes(each["code"]) for each in (ended, later)] == [False, True]
    await alerted(rig, "rolled_back")
    await eventually(lambda: _count(rig, 3, name="started"))
    await eventually(lambda: _count(rig, 2, name="lockdown"))

    copy_database(rig.folder / "fleet.db", rig.folder / "backup.db")
    newest = await grant(rig, sub="today")
    await rig.http.delete(path(later))
    await rig.post(f"{STORE}/resume")
    await rig.post(f"{STORE}/doors/front/set_schedule", {"hours": HOURS})
    await rig.stop()
    copy_database(rig.folder / "backup.db", rig.folder / "fleet.db")
    await rig.start()
    await agrees(rig, store)
    await rig.shows(path(later), state="revoked")
    await rig.shows(path(newest), state="stored", made_here=False, sub="today")
    (schedule,) = await rig.items("/v1/wishes", action="set_schedule")
    assert (schedule["made_here"], schedule["content"]["hours"]["weekly"]) == (False, HOURS["weekly"])
    assert (await rig.http.delete(path(newest))).json()["state"] == "revoked"
    assert (store.mode, await store.takes(newest["code"])) == ("normal", False)


async def _count(rig, count, **query):
    return len(await rig.items("/v1/events", **query)) == count


async def test_an_image_from_a_lockdown_that_has_ended_does_not_bring_it_back(rig, store):
    await rig.post(f"{STORE}/lockdown")
    await store.take_image()
    await rig.post(f"{STORE}/resume")
    await agrees(rig, store)
    await store.wipe(to_image=True)
    await agrees(rig, store)
    assert store.mode == "normal"


async def test_another_senders_changes_hold_if_the_store_is_wiped_before_the_service_has_asked(rig, store):
    pin = await grant(rig)
    await rig.stop()
    async with AsyncClient(**store.over_mqtt, signer=store.key, gateways=[store.enrolment]) as other:
        await other.revoke(GATEWAY_ID, credential=pin["credential"])
        await other.lockdown(GATEWAY_ID)
    await store.wipe()
    await rig.start()
    await rig.shows(path(pin), state="revoked")
    await agrees(rig, store, "lockdown")
    assert not await store.takes(pin["code"])


async def test_records_that_the_store_no_longer_has_are_shown_as_lost(rig, store):
    mqtt, store.tables["mqtt"] = store.tables["mqtt"], None
    await store.halt()
    await store.run()  # Nothing that it stores now is published.
    await store.other.revoke(GATEWAY_ID, credential="a")
    await store.halt()
    with contextlib.closing(sqlite3.connect(store.state_dir / "journal.sqlite")) as db, db:
        db.execute("DELETE FROM records WHERE seq = 2")
    store.tables["mqtt"] = mqtt
    await store.run()
    await rig.shows(STORE, lost_records=1)
    await alerted(rig, "records_lost")


async def test_a_lost_code_key_is_mended_and_an_unknown_code_is_an_alert(rig, store):
    ours, theirs = await grant(rig), await store.other.grant(GATEWAY_ID, "front", credential="cleaner")
    await agrees(rig, store)
    await store.halt()
    (store.state_dir / CODE_KEY_FILE.name).unlink()
    await store.run()
    await rig.shows("/v1/credentials/cleaner", state="failed", reason="code_unknown")
    await eventually(lambda: store.takes(ours["code"]))
    assert not await store.takes(theirs.code)
    assert (await alerted(rig, "credentials_lost"))["details"]["first"] == ["cleaner"]


async def test_a_waiting_resume_does_not_end_a_later_lockdown_of_another_sender(rig, store):
    await rig.post(f"{STORE}/lockdown")
    await store.halt()
    await rig.shows(STORE, online=False)
    resume = (await rig.post(f"{STORE}/resume")).json()
    mqtt, store.tables["mqtt"] = store.tables["mqtt"], None
    await store.run()
    await store.other.lockdown(GATEWAY_ID)
    await store.halt()
    store.tables["mqtt"] = mqtt
    await store.run()
    await rig.shows(f"/v1/wishes/{resume['id']}", state="failed", reason="lockdown")
    await agrees(rig, store, "lockdown")

    await store.wipe()
    await agrees(rig, store, "lockdown")
    await store.other.resume(GATEWAY_ID)
    await agrees(rig, store)
    assert store.mode == "normal"


async def test_a_setting_of_another_sender_stays_until_it_is_named(rig, store):
    async def configure(**values):
        reply = await rig.post(f"{STORE}/configure", {"settings": {"doors": {"front": values}}})
        assert reply.status_code == 200, reply.text
        return store.gateway.settings.stored.settings["doors"]["front"]

    await store.other.configure(GATEWAY_ID, {"doors": {"front": {"relock_s": 4}}}, config_version=7)
    await agrees(rig, store)
    assert await configure(held_open_s=99) == {"relock_s": 4, "held_open_s": 99}
    assert await configure(pulse_s=1) == {"relock_s": 4, "pulse_s": 1}
    assert await configure(relock_s=None, pulse_s=1) == {"pulse_s": 1}


async def test_a_store_is_removed_only_by_force_and_its_pins_are_listed_when_it_is_added_again(rig, store):
    pin, card = await grant(rig), await grant(rig, kind="card", code="123")
    assert (pin["warning"], card["warning"]) == (None, "no_reader")
    refused = await rig.http.delete(STORE)
    assert (refused.status_code, refused.json()["reason"]) == (409, "has_credentials")
    assert (await rig.http.delete(f"{STORE}?force=true")).status_code == 204
    await rig.post("/v1/gateways", store.enrolment.to_dict())
    await agrees(rig, store)
    assert (await rig.http.delete(path(pin))).json()["state"] == "revoked"
    assert not await store.takes(pin["code"])


async def test_a_change_costs_one_report_and_agreement_none(rig, store, monkeypatch):
    asked, inspect = [], rig.fleet.client.inspect

    def counted(gateway, report, query=None):
        asked.append((report, query))
        return inspect(gateway, report, query)

    monkeypatch.setattr(rig.fleet.client, "inspect", counted)
    await rig.http.delete(path(await grant(rig, uses=2, valid_until=time.time() + 60.5, hours=HOURS)))
    await agrees(rig, store)
    assert {json.dumps(each) for each in asked} == {'["holdings", {}]'}
    asked.clear()
    await rig.open(GATEWAY_ID)
    await eventually(lambda: rig.items("/v1/events", name="relocked"))
    assert not [each for each in asked if each[0] == "holdings"]


async def test_keys_that_are_behind_are_an_alert_until_a_key_set_mends_them(rig, store, monkeypatch):
    monkeypatch.setattr("gateway.cloud.agreement.verdict.ALERT_AFTER_S", 0)
    recovery = PrivateKey.generate("recovery", actions=["set_keys"])
    token = sign_key_set(store.key, [k.public().to_jwk() for k in (rig.key, recovery)], keys_version=2)
    await store.other.deliver_key_set(GATEWAY_ID, token)
    await agrees(rig, store)
    await store.wipe()
    await rig.shows(STORE, attention=["differs"], differs=["keys"])
    assert (await alerted(rig, "differs"))["cause"] == "keys"

    without_ours = sign_key_set(store.key, [recovery.public().to_jwk()], keys_version=3)
    for bad in ("nonsense", without_ours):
        assert (await rig.http.put("/v1/key-set", json={"token": bad})).status_code == 422
    assert (await rig.http.put("/v1/key-set", json={"token": token + "\n"})).json()["stores_behind"] == 1
    await agrees(rig, store)
    assert store.gateway.status()["key_ids"] == [rig.key.kid, "recovery"]


@pytest.mark.parametrize("kid", ["other", "fleet-1"])
async def test_a_store_that_does_not_trust_the_service_is_not_answering(rig, store, monkeypatch, kid):
    cause = "unknown_key"
    monkeypatch.setattr("gateway.cloud.agreement.verdict.ALERT_AFTER_S", 0)
    monkeypatch.setattr("gateway.cloud.agreement.asking.ANSWER_WITHIN_S", 0.5)
    monkeypatch.setattr("gateway.edge.transports.mqtt_status.STATUS_EVERY_S", 0.3)
    for key, shown in ((new_key(kid), cause), (rig.key, None)):
        await store.halt()
        store.trust(key)
        await store.run()
        await rig.shows(STORE, online=True, not_answering=shown)
        if shown:
            assert (await alerted(rig, "not_answering"))["cause"] == cause
    await agrees(rig, store)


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


async def test_a_store_is_unknown_after_a_restart_until_it_is_heard(rig, store):
    await rig.restart()
    shown = await rig.get(STORE)
    assert (shown["stale"], shown["doors"]["front"]["lock"]) == (True, "unknown")
    await rig.open(GATEWAY_ID)
    await rig.shows(STORE, stale=False)


def trust_service_without(rig, store, action):
    ours = rig.key.public().to_jwk()
    ours["actions"] = sorted(rig.key.public().actions - {action})
    (store.folder / "cloud.jwks").write_text(json.dumps({"keys": [ours, store.key.public().to_jwk()]}))


async def test_a_grant_that_failed_is_not_made_once_the_store_would_take_it(rig, store):
    trust_service_without(rig, store, "grant")
    await store.halt()
    await store.run()
    await agrees(rig, store)
    pin = await grant(rig)
    assert (pin["state"], pin["reason"]) == ("failed", "not_permitted")
    await store.halt()
    store.trust(rig.key, store.key)
    await store.run()
    await agrees(rig, store)
    assert ((await rig.get(path(pin)))["state"], await store.takes(pin["code"])) == ("failed", False)


async def test_a_lost_lockdown_that_the_store_refuses_stays_a_difference(rig, store):
    await rig.post(f"{STORE}/lockdown")
    await agrees(rig, store, "lockdown")
    trust_service_without(rig, store, "lockdown")
    await store.wipe()
    await alerted(rig, "not_restored")
    await rig.shows(STORE, attention=["differs"], differs=["lockdown"], restoring=None)
    assert store.mode == "normal"


async def test_a_revocation_for_a_door_that_is_gone_is_no_difference(rig, store):
    await rig.http.delete(path(await grant(rig)))
    await agrees(rig, store)
    store.tables["doors.main"] = store.tables.pop("doors.front")
    store.tables["readers.pad"]["doors"] = ["main"]
    await store.wipe()
    await eventually(lambda: rig.items("/v1/wishes", action="revoke", state="failed"))
    await agrees(rig, store)


async def test_a_lasting_difference_does_not_hide_a_revocation_that_is_refused(rig, store, monkeypatch):
    async def cause_is(cause):
        return (await alerted(rig, "differs"))["cause"] == cause

    monkeypatch.setattr("gateway.cloud.agreement.verdict.ALERT_AFTER_S", 0)
    pin = await grant(rig)
    trust_service_without(rig, store, "revoke")
    await store.halt()
    await store.run()
    await agrees(rig, store)
    stranger = new_key("stranger")
    unusable = sign_key_set(stranger, [k.public().to_jwk() for k in (rig.key, store.key)], keys_version=2)
    await rig.http.put("/v1/key-set", json={"token": unusable})
    await eventually(lambda: cause_is("keys"))
    first = await alerted(rig, "differs")
    await rig.http.delete(path(pin))
    await eventually(lambda: cause_is("revocations"))
    assert (await alerted(rig, "differs"))["id"] != first["id"]
