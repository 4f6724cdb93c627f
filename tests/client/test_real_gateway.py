import asyncio
import contextlib
import sqlite3
import time
import uuid

import pytest

from gateway.client import AsyncClient, Client, Event, gaps, sign_key_set
from gateway.client.link import Link
from gateway.edge.journal import entry_state
from gateway.edge.journal.dating import BEGAN_AFTER_LOSS
from gateway.protocol import tokens
from gateway.protocol.keys import PrivateKey
from tests.client.real_gateway import real_gateway


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with real_gateway(tmp_path_factory.mktemp("store"), clock="trusted") as running:
        yield running


async def test_one_id_from_many_callers_on_both_transports_releases_once(store):
    before = store.at_rest()
    same = {"command_id": str(uuid.uuid4()), "expires_at": time.time() + 60, "sub": "顾客-1"}
    async with (
        AsyncClient(store.urls["mqtt"], **store.options) as mqtt,
        AsyncClient(store.urls["https"], **store.options) as https,
    ):
        results = await asyncio.gather(
            *(each.open("store-17", "front", **same) for each in [mqtt, https] * 3)
        )
        results.append(await https.settle("store-17", "front", **same))
        conflict = await mqtt.open("store-17", "front", **{**same, "sub": "customer-2"})
        misdescribed = await mqtt.settle("store-17", "front", **{**same, "sub": None})
    assert {(each.outcome, each.evidence, each.seq) for each in results} == {
        ("confirmed", "lock", results[0].seq)
    }
    assert (conflict.outcome, conflict.reason, conflict.seq) == ("failed", "id_conflict", None)
    assert (misdescribed.outcome, misdescribed.reason) == ("unknown", "id_conflict")
    assert store.at_rest() == before + 1


@pytest.mark.parametrize("transport", ["mqtt", "https"])
async def test_command_settled_before_it_arrives_never_opens(store, transport):
    before = store.at_rest()
    same = {"command_id": str(uuid.uuid4()), "expires_at": time.time() + 30}
    async with AsyncClient(store.urls[transport], **store.options) as client:
        settled = await client.settle("store-17", "front", **same)
        late = await client.open("store-17", "front", **same)
    assert (settled.outcome, settled.reason) == ("failed", "expired")
    assert (late.outcome, late.seq, store.door.releases) == ("failed", settled.seq, before)


def test_a_challenge_about_the_date_of_a_lost_journal_is_answered(make_store):
    store = make_store(door={"pulse_s": 0.2}).start()
    store.stop()
    with contextlib.closing(sqlite3.connect(store.state_dir / "journal.sqlite")) as db, db:
        db.execute("UPDATE journal SET began_at = ?", (time.time() + 86400,))
        entry_state.write(db, BEGAN_AFTER_LOSS, True)
    assert store.start().command()["reason"] == "nonce_required"
    with Client(store.url, signer=store.key, gateways=[store.enrolment]) as client:
        assert (client.open("store-17", "front").outcome, store.door.pulses) == ("confirmed", 1)


async def test_result_that_comes_after_the_expiry_is_still_returned(store):
    store.at_rest()
    store.door.jam()
    async with AsyncClient(store.urls["https"], lifetime_s=1.5, **store.options) as client:
        result = await client.open("store-17", "front", duration_s=2)
    assert (result.outcome, result.reason) == ("unknown", "lock_did_not_release")
    assert time.time() > result.expires_at


async def test_untrusted_key_is_unknown_and_is_reported(store):
    options = {**store.options, "signer": PrivateKey.generate("stranger")}
    async with (
        asyncio.timeout(30),
        AsyncClient(store.urls["mqtt"], **options) as watcher,
        watcher.follow() as messages,
        AsyncClient(store.urls["https"], **options) as client,
    ):
        result = await client.open("store-17", "front")
        event = await anext(
            each async for each in messages if isinstance(each, Event) and each.event == "refused"
        )
    assert (result.outcome, result.reason, event.claims["reason"]) == (
        "unknown",
        "unknown_key",
        "unknown_key",
    )


async def test_gateway_whose_certificate_is_not_trusted_gets_no_command(store):
    before = store.at_rest()
    options = {**store.options, "ca_file": None, "lifetime_s": 0.5, "settle_timeout_s": 0.5}
    async with AsyncClient(store.urls["https"], **options) as client:
        result = await client.open("store-17", "front")
    assert (result.outcome, store.door.releases) == ("unknown", before)
    assert "certificate verify failed" in result.detail


async def test_result_that_the_broker_lost_is_fetched_from_the_store(store, monkeypatch):
    monkeypatch.setattr(gaps, "PATIENCE_S", 0.2)
    deliver = Link._deliver

    def lose_lockdowns(link, delivery):
        if tokens.stored_claims(delivery.payload.decode()).get("action") == "lockdown":
            return delivery.acknowledge()
        return deliver(link, delivery)

    monkeypatch.setattr(Link, "_deliver", lose_lockdowns)
    async with (
        asyncio.timeout(60),
        AsyncClient(store.urls["mqtt"], **store.options) as follower,
        follower.follow(results=True) as messages,
        AsyncClient(store.urls["https"], **store.options) as client,
    ):
        await anext(messages)
        lost = await client.lockdown("store-17")
        await client.resume("store-17")
        fetched = await anext(each async for each in messages if each.claims.get("action") == "lockdown")
    assert (fetched.command_id, fetched.seq) == (lost.command_id, lost.seq)


async def test_a_key_set_is_delivered_by_a_client_without_a_signer(store):
    signer = store.options["signer"]
    for version, url in enumerate(store.urls.values(), 1):
        token = sign_key_set(signer, [signer.public().to_jwk()], keys_version=version)
        async with AsyncClient(url, **store.options | {"signer": None}) as client:
            assert (await client.deliver_key_set("store-17", token)).evidence == "stored"
