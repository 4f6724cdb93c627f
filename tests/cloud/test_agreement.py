"""The service against a real gateway that loses things, and that others command too."""

import asyncio
import contextlib
import dataclasses
import json
import sqlite3
import time

import pytest

from gateway.client import sign_key_set
from gateway.edge.core.trust import TrustedKeys
from gateway.edge.journal.state_files import CODE_KEY_FILE
from tests.cloud.real import STORE
from tests.cloud.rig import eventually, new_key
from tests.cloud.simulation.store import RECOVERY
from tests.simulation.world import read
from tests.support.store import GATEWAY_ID
from tests.support.waiting import until

HOURS = {"time_zone": "UTC", "weekly": [{"days": ["mon"], "from": "03:00", "to": "03:01"}]}
FRONT = {"gateway": GATEWAY_ID, "door": "front"}


@pytest.fixture
def rig(unstarted):
    unstarted.settings["offline_after_s"] = 60
    return unstarted.run(unstarted.start())


@pytest.fixture
def store(rig):
    store = rig.run(rig.add_store(GATEWAY_ID))
    rig.run(agrees(rig, store))
    return store


async def restart(store):
    store.switch_off()
    await asyncio.sleep(1)
    await store.switch_on()


def mode(store):
    return store.gateway.status()["doors"]["front"]["mode"]


async def takes(store, *credentials):
    """Whether each one's PIN opens. A lockdown is ended first."""
    if mode(store) == "lockdown":
        await store.order("resume")
    await asyncio.sleep(3)  # or a PIN would count as a repeat
    return [await store.opens(each["code"]) for each in credentials]


def trust_service_without(rig, store, action):
    ours = dataclasses.replace(rig.key.public(), actions=rig.key.public().actions - {action})
    store.trusted = TrustedKeys({**store.trusted.keys, ours.kid: ours})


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


async def test_a_wiped_store_gets_everything_back_in_order(rig, store, either_database):
    pin, ended, theirs = await grant(rig, uses=3), await grant(rig), await grant(rig)
    a_pass = await issue(rig)
    await rig.http.delete(path(ended))
    await store.order("revoke", credential=theirs["credential"])
    await rig.shows(path(theirs), state="revoked")
    await rig.post(f"{STORE}/doors/front/set_schedule", {"hours": HOURS})
    await rig.post(f"{STORE}/configure", {"settings": {"doors": {"front": {"held_open_s": 99}}}})
    await rig.post(f"{STORE}/lockdown")
    await agrees(rig, store, "lockdown")

    await store.wipe()
    await agrees(rig, store, "lockdown")
    status = store.gateway.status()
    assert (status["config_version"], status["doors"]["front"]["schedule_version"]) == (1, 1)
    sent = [each for each in await rig.items("/v1/events") if each["epoch"] == status["epoch"]]
    actions = [each["action"] for each in sent if each.get("action") in ("lockdown", "revoke", "grant")]
    assert actions == ["lockdown", "revoke", "revoke", "revoke", "grant"]
    await until(lambda: reissued(rig))
    assert [read(each["token"])["jti"] for each in reissued(rig)] == [a_pass["credential"]]
    assert await takes(store, pin, ended, theirs) == [True, False, False]
    assert await store.opens(reissued(rig)[0]["token"])


async def test_yesterdays_image_and_then_yesterdays_database(rig, store):
    ended = await grant(rig)
    image = store.image()
    later = await grant(rig)
    await rig.http.delete(path(ended))
    await rig.post(f"{STORE}/lockdown")
    await agrees(rig, store, "lockdown")

    await store.put_back(image)
    await agrees(rig, store, "lockdown")
    await alerted(rig, "rolled_back")
    await eventually(lambda: _count(rig, 2, name="started"))
    await eventually(lambda: _count(rig, 2, name="lockdown"))

    backup = rig.backup()
    newest = await grant(rig, sub="today")
    await rig.post(f"{STORE}/resume")
    assert await takes(store, ended, later) == [False, True]
    await rig.http.delete(path(later))
    await rig.post(f"{STORE}/doors/front/set_schedule", {"hours": HOURS})
    await rig.restore(backup)
    await rig.start()
    await agrees(rig, store)
    await rig.shows(path(later), state="revoked")
    await rig.shows(path(newest), state="stored", made_here=False, sub="today")
    (schedule,) = await rig.items("/v1/wishes", action="set_schedule")
    assert (schedule["made_here"], schedule["content"]["hours"]["weekly"]) == (False, HOURS["weekly"])
    assert (await rig.http.delete(path(newest))).json()["state"] == "revoked"
    assert (mode(store), await takes(store, newest)) == ("normal", [False])


async def _count(rig, count, **query):
    return len(await rig.items("/v1/events", **query)) == count


async def test_an_image_from_a_lockdown_that_has_ended_does_not_bring_it_back(rig, store):
    await rig.post(f"{STORE}/lockdown")
    image = store.image()
    await rig.post(f"{STORE}/resume")
    await agrees(rig, store)
    await store.put_back(image)
    await agrees(rig, store)
    assert mode(store) == "normal"


async def test_another_senders_changes_hold_if_the_store_is_wiped_before_the_service_has_asked(rig, store):
    pin = await grant(rig)
    await rig.stop()
    await store.order("revoke", credential=pin["credential"])
    await store.order("lockdown")
    await asyncio.sleep(0.1)
    await store.wipe()
    await rig.start()
    await rig.shows(path(pin), state="revoked")
    await agrees(rig, store, "lockdown")
    assert await takes(store, pin) == [False]


async def test_records_that_the_store_no_longer_has_are_shown_as_lost(rig, store):
    await rig.lose(store)
    unsent = await store.order("revoke", credential="a")
    await store.order("revoke", credential="b")
    store.switch_off()
    with contextlib.closing(sqlite3.connect(store.state_dir / "journal.sqlite")) as db, db:
        db.execute("DELETE FROM records WHERE seq = ?", [unsent["seq"]])
    store.reconnect()
    await store.switch_on()
    await rig.shows(STORE, lost_records=1)
    await alerted(rig, "records_lost")


async def test_a_lost_code_key_is_mended_and_an_unknown_code_is_an_alert(rig, store):
    ours, theirs = await grant(rig), {"credential": "cleaner", "kind": "pin", "code": "27182818"}
    await store.order("grant", "front", **theirs)
    await agrees(rig, store)
    store.switch_off()
    (store.state_dir / CODE_KEY_FILE.name).unlink()
    await store.switch_on()
    await rig.shows("/v1/credentials/cleaner", state="failed", reason="code_unknown")
    await rig.shows(path(ours), state="stored")
    assert await takes(store, ours, theirs) == [True, False]
    assert (await alerted(rig, "credentials_lost"))["details"]["first"] == ["cleaner"]


async def test_a_waiting_resume_does_not_end_a_later_lockdown_of_another_sender(rig, store):
    await rig.post(f"{STORE}/lockdown")
    await rig.lose(store)
    resume = (await rig.post(f"{STORE}/resume")).json()
    await store.order("lockdown")
    store.reconnect()
    await rig.shows(f"/v1/wishes/{resume['id']}", state="failed", reason="lockdown")
    await agrees(rig, store, "lockdown")

    await store.wipe()
    await agrees(rig, store, "lockdown")
    await store.order("resume")
    await agrees(rig, store)
    assert mode(store) == "normal"


async def test_a_setting_of_another_sender_stays_until_it_is_named(rig, store):
    async def configure(**values):
        reply = await rig.post(f"{STORE}/configure", {"settings": {"doors": {"front": values}}})
        assert reply.status_code == 200, reply.text
        return store.gateway.settings.stored.settings["doors"]["front"]

    await store.order("configure", settings={"doors": {"front": {"relock_s": 4}}}, config_version=7)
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
    await rig.post("/v1/gateways", store.enrolment)
    await agrees(rig, store)
    assert (await rig.http.delete(path(pin))).json()["state"] == "revoked"
    assert await takes(store, pin) == [False]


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


async def test_keys_that_are_behind_are_an_alert_until_a_key_set_mends_them(rig, store):
    token = sign_key_set(RECOVERY, [k.public().to_jwk() for k in (rig.key, RECOVERY)], keys_version=2)
    store.publish("commands", token)
    await rig.shows(STORE, keys_version=2)
    await agrees(rig, store)
    await store.wipe()
    await rig.shows(STORE, attention=["differs"], differs=["keys"])
    assert (await alerted(rig, "differs"))["cause"] == "keys"

    without_ours = sign_key_set(RECOVERY, [RECOVERY.public().to_jwk()], keys_version=3)
    for bad in ("nonsense", without_ours):
        assert (await rig.http.put("/v1/key-set", json={"token": bad})).status_code == 422
    assert (await rig.http.put("/v1/key-set", json={"token": token + "\n"})).json()["stores_behind"] == 1
    await agrees(rig, store)
    assert store.gateway.status()["key_ids"] == [rig.key.kid, RECOVERY.kid]


@pytest.mark.parametrize("kid", ["other", "fleet-1"])
async def test_a_store_that_does_not_trust_the_service_is_not_answering(rig, store, kid):
    cause = "unknown_key"
    for key, shown in ((new_key(kid), cause), (rig.key, None)):
        store.trust(key)
        await restart(store)
        await rig.shows(STORE, online=True, not_answering=shown)
        if shown:
            assert (await alerted(rig, "not_answering"))["cause"] == cause
    await agrees(rig, store)


async def test_a_store_is_unknown_after_a_restart_until_it_is_heard(rig, store):
    await rig.restart()
    shown = await rig.get(STORE)
    assert (shown["stale"], shown["doors"]["front"]["lock"]) == (True, "unknown")
    await rig.open(GATEWAY_ID)
    await rig.shows(STORE, stale=False)


async def test_a_grant_that_failed_is_not_made_once_the_store_would_take_it(rig, store):
    trust_service_without(rig, store, "grant")
    await restart(store)
    await agrees(rig, store)
    pin = await grant(rig)
    assert (pin["state"], pin["reason"]) == ("failed", "not_permitted")
    store.trust(rig.key)
    await restart(store)
    await agrees(rig, store)
    assert ((await rig.get(path(pin)))["state"], await takes(store, pin)) == ("failed", [False])


async def test_a_lost_lockdown_that_the_store_refuses_stays_a_difference(rig, store):
    await rig.post(f"{STORE}/lockdown")
    await agrees(rig, store, "lockdown")
    trust_service_without(rig, store, "lockdown")
    await store.wipe()
    await alerted(rig, "not_restored")
    await rig.shows(STORE, attention=["differs"], differs=["lockdown"], restoring=None)
    assert mode(store) == "normal"


async def test_a_lasting_difference_does_not_hide_a_revocation_that_is_refused(rig, store):
    async def cause_is(cause):
        return (await alerted(rig, "differs"))["cause"] == cause

    pin = await grant(rig)
    trust_service_without(rig, store, "revoke")
    await restart(store)
    await agrees(rig, store)
    stranger = new_key("stranger")
    unusable = sign_key_set(stranger, [k.public().to_jwk() for k in (rig.key, RECOVERY)], keys_version=2)
    await rig.http.put("/v1/key-set", json={"token": unusable})
    await eventually(lambda: cause_is("keys"))
    first = await alerted(rig, "differs")
    await rig.http.delete(path(pin))
    await eventually(lambda: cause_is("revocations"))
    assert (await alerted(rig, "differs"))["id"] != first["id"]
