import time

from gateway.protocol.passes import verify_pass
from tests.cloud.rig import new_key
from tests.cloud.test_wishes import HOURS, STORE, acted, come_back, offline
from tests.support.waiting import until

FRONT = {"gateway": "store-1", "door": "front"}


async def grant(rig, key=None, **terms):
    return (await rig.post("/v1/grants", FRONT | {"kind": "pin", **terms}, key)).json()


async def issue(rig, **terms):
    return (await rig.post("/v1/passes", FRONT | {"valid_until": int(time.time()) + 600, **terms})).json()


def path(credential):
    return f"/v1/credentials/{credential['credential']}"


def reissued(rig):
    return [each["data"] for each in rig.webhooks.webhooks() if each["type"] == "pass.reissued"]


async def test_a_pin_is_made_stored_and_revoked_and_never_kept_in_the_clear(rig, caplog):
    store = await rig.add_store()
    pin, a_pass = await grant(rig, "k", sub="c-1", uses=2), await issue(rig)
    assert (pin["state"], len(pin["code"]), store.grants) == (
        "stored",
        8,
        {pin["credential"]: (pin["code"], 2)},
    )
    assert await grant(rig, "k", sub="c-1", uses=2) == pin
    for other in ({"uses": 3}, {"uses": 2, "code": "123456"}):
        assert (await grant(rig, "k", sub="c-1", **other))["reason"] == "key_reused"
    assert (await rig.http.get(f"{path(a_pass)}/qr")).content.startswith(b"\x89PNG")

    await rig.has_events(1)
    lists = [await rig.items(f"/v1/{name}") for name in ("credentials", "wishes", "events", "audit")]
    files = b"".join(file.read_bytes() for file in rig.folder.glob("fleet.db*"))
    for secret in (pin["code"], a_pass["token"]):
        assert secret.encode() not in files + f"{lists}{caplog.text}{rig.webhooks.requests}".encode()

    assert (await rig.http.delete(path(pin))).json()["state"] == "revoked"
    assert (await rig.http.delete(path(pin))).json()["state"] == "revoked"
    assert acted(store) == [("grant", "front"), ("revoke", "front")]


async def test_a_refused_grant_fails_but_a_refused_revocation_does_not_look_ended(rig):
    store = await rig.add_store()
    working = await grant(rig, kind="card", code="00123")
    store.answer["grant"] = {"outcome": "failed", "reason": "code_in_use"}
    store.answer["revoke"] = {"outcome": "failed", "reason": "not_permitted"}
    refused, unrevoked = await grant(rig), (await rig.http.delete(path(working))).json()
    assert (refused["state"], refused["reason"]) == ("failed", "code_in_use")
    assert (unrevoked["state"], unrevoked["reason"], working["code"]) == ("revoking", "not_permitted", "123")


async def test_an_offline_store_gets_revocations_first_and_no_grant_that_was_revoked(rig, either_database):
    store = await rig.add_store()
    await offline(rig, store)
    kept, dropped = await grant(rig), await grant(rig)
    assert (kept["state"], (await rig.http.delete(path(dropped))).json()["state"]) == ("pending", "revoking")
    come_back(store)
    await rig.shows(path(kept), state="stored")
    await rig.shows(path(dropped), state="revoked")
    assert acted(store) == [("revoke", "front"), ("grant", "front")]


async def test_a_new_signing_key_signs_everything_again(rig):
    store = await rig.add_store()
    pin = await grant(rig)
    await issue(rig)
    await rig.post(f"{STORE}/doors/front/set_schedule", {"hours": HOURS})
    store.acted.clear()
    rig.key = new_key("fleet-2")
    rig.network.trusted = {"fleet-2": rig.key.public()}

    await rig.restart()  # The operator forgot earlier_signing_key, which must lose nothing.
    store.send_status()
    await until(lambda: reissued(rig) and store.acted)
    verify_pass(reissued(rig)[0]["token"].encode(), "store-1", rig.network.trusted)
    rig.gateways["earlier_signing_key"] = "fleet-1.jwk"
    store.grants.clear()
    await rig.restart()
    store.send_status()
    await until(lambda: store.grants)
    assert store.grants == {pin["credential"]: (pin["code"], None)}
    assert acted(store) == [("set_schedule", "front"), ("grant", "front")]
