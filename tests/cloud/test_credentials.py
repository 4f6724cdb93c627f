import asyncio
import time

from gateway.cloud.database.tables import credentials
from gateway.edge.core.presenting import REPEAT_S
from gateway.protocol.keys import PrivateKey
from tests.cloud.rig import new_key
from tests.cloud.test_wishes import HOURS, STORE, acted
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
    assert (pin["state"], len(pin["code"])) == ("stored", 8)
    assert [(each["credential"], each["uses"]) for each in store.acted] == [(pin["credential"], 2)]
    assert await grant(rig, "k", sub="c-1", uses=2) == pin
    for other in ({"uses": 3}, {"uses": 2, "code": "123456"}):
        assert (await grant(rig, "k", sub="c-1", **other))["reason"] == "key_reused"
    assert (await rig.http.get(f"{path(a_pass)}/qr")).content.startswith(b"\x89PNG")

    assert await store.opens(pin["code"])
    await rig.has_all_records(store)
    lists = [await rig.items(f"/v1/{name}") for name in ("credentials", "wishes", "events", "audit")]
    files = b"".join(file.read_bytes() for file in rig.folder.glob("fleet.db*"))
    for secret in (pin["code"], a_pass["token"]):
        assert secret.encode() not in files + f"{lists}{caplog.text}{rig.webhooks.requests}".encode()

    assert (await rig.http.delete(path(pin))).json()["state"] == "revoked"
    assert (await rig.http.delete(path(pin))).json()["state"] == "revoked"
    assert acted(store) == [("grant", "front"), ("revoke", "front")]
    await asyncio.sleep(REPEAT_S)
    assert not await store.opens(pin["code"])


async def test_a_refused_grant_fails_but_a_refused_revocation_does_not_look_ended(rig):
    store = await rig.add_store()
    working = await grant(rig, kind="card", code="00123")
    store.switch_off()
    store.trust(PrivateKey.from_jwk(rig.key.to_jwk() | {"actions": sorted(rig.key.actions - {"revoke"})}))
    await store.switch_on()
    await rig.shows(STORE, online=True)
    refused = await grant(rig, kind="card", code="123")
    unrevoked = (await rig.http.delete(path(working))).json()
    assert (refused["state"], refused["reason"]) == ("failed", "code_in_use")
    assert (unrevoked["state"], unrevoked["reason"], working["code"]) == ("revoking", "not_permitted", "123")


async def test_an_offline_store_gets_revocations_first_and_no_grant_that_was_revoked(rig, either_database):
    store = await rig.add_store()
    await rig.lose(store)
    kept, dropped = await grant(rig), await grant(rig)
    assert (kept["state"], (await rig.http.delete(path(dropped))).json()["state"]) == ("pending", "revoking")
    store.reconnect()
    await rig.shows(path(kept), state="stored")
    await rig.shows(path(dropped), state="revoked")
    assert acted(store) == [("revoke", "front"), ("grant", "front")]


async def test_a_new_signing_key_signs_everything_again(rig):
    store = await rig.add_store()
    pin = await grant(rig)
    await issue(rig)
    await rig.post(f"{STORE}/doors/front/set_schedule", {"hours": HOURS})
    before, rig.key = len(store.acted), new_key("fleet-2")
    store.switch_off()
    store.trust(rig.key)

    await rig.restart()  # The operator forgot earlier_signing_key, which must lose nothing.
    await store.switch_on()
    await until(lambda: reissued(rig) and store.acted[before:])
    assert await store.opens(reissued(rig)[0]["token"])
    assert not await store.opens(pin["code"])
    rig.gateways["earlier_signing_key"] = "fleet-1.jwk"
    await rig.restart()
    await rig.shows(path(pin), state="stored")
    await asyncio.sleep(REPEAT_S)
    assert await store.opens(pin["code"])
    assert acted(store)[before:] == [("set_schedule", "front"), ("grant", "front")]

    del rig.gateways["earlier_signing_key"]
    await rig.restart()
    secrets = await rig.fleet.database.select(credentials.select().filter_by(kind="pin"))
    assert [rig.fleet.key.decrypt(row.secret) for row in secrets] == [pin["code"]]
