import asyncio

import pytest
import sqlalchemy as sa

from gateway.cloud.access import Role
from gateway.cloud.database.rows import run_built
from gateway.protocol import tokens
from gateway.protocol.names import Kind
from tests.support.waiting import until


async def test_one_key_opens_once_however_it_is_repeated(rig, either_database):
    store = await rig.add_store()
    replies = list(await asyncio.gather(*(rig.open(key="order-1", sub="c-1") for _ in range(5))))
    await rig.restart()
    replies.append(await rig.open(key="order-1", sub="c-1"))

    result = replies[0].json()
    assert [(each.status_code, each.json()) for each in replies] == [(200, result)] * 6
    assert (store.releases, store.acted[0]["sub"]) == (1, "c-1")
    signed = tokens.parse(result["token"].encode(), Kind.RESULT).claims
    assert result == {**signed, "gateway": "store-1", "final": True, "token": result["token"]}
    assert await rig.get(f"/v1/commands/{result['command_id']}") == result
    assert [each["action"] for each in await rig.items("/v1/audit", gateway="store-1")] == [
        "open",
        "add_gateway",
    ]


async def test_a_key_is_refused_for_another_request_but_each_caller_has_its_own(rig):
    store = await rig.add_store(doors=("front", "back"))
    await rig.open(key="k", sub="a")
    for other in ({"sub": "b"}, {"sub": "a", "door": "back"}, {"sub": "a", "duration_s": 5}):
        reply = await rig.open(key="k", **other)
        assert (reply.status_code, reply.json()["reason"]) == (422, "key_reused")
    hold = await rig.post("/v1/gateways/store-1/doors/front/hold_open", {"sub": "a", "duration_s": 60}, "k")
    assert hold.status_code == 422
    assert (await rig.post("/v1/gateways/store-1/doors/front/open")).status_code == 400
    assert (store.releases, store.acted[0]["sub"]) == (1, "a")

    async with rig.client_for(await rig.fleet.api_keys.add("test", "other", Role.OPERATOR)) as rig.http:
        assert (await rig.open(key="k", sub="b")).status_code == 200


@pytest.mark.parametrize(("outcome", "status"), [("failed", 409), ("unknown", 504)])
async def test_the_status_follows_the_outcome(rig, outcome, status):
    store = await rig.add_store()
    store.door.jam() if outcome == "failed" else store.board.go_silent_after_next_pulse()
    reply = await rig.open()
    assert (reply.status_code, reply.json()["outcome"], reply.json()["final"]) == (status, outcome, True)


async def test_an_unanswered_opening_is_settled_and_never_sent_late(rig):
    store = await rig.add_store()
    store.deaf = True
    reply = await rig.open(key="k")
    assert (reply.status_code, reply.json()["reason"], reply.json()["token"]) == (504, "no_answer", None)

    store.deaf = False
    await rig.shows(
        f"/v1/commands/{reply.json()['command_id']}", outcome="failed", reason="expired", final=True
    )
    assert (await rig.open(key="k")).status_code == 409
    assert not store.releases


async def test_an_opening_whose_service_died_is_settled_by_the_next(rig):
    store = await rig.add_store()
    store.mute = True
    store.announce([])
    opening = asyncio.create_task(rig.open(key="k"))
    await until(lambda: store.acted)
    opening.cancel()
    await rig.kill()
    store.mute = False
    await rig.start()

    await rig.shows(f"/v1/commands/{store.acted[0]['jti']}", outcome="confirmed", final=True)
    assert (await rig.open(key="k")).status_code == 200
    assert store.releases == 1


async def test_an_answer_without_seq_is_not_final(rig):
    store = await rig.add_store()
    store.disk.fail("error")
    result = (await rig.open()).json()
    assert (result["reason"], result["final"]) == ("journal_unavailable", False)
    store.disk.fail(None)
    await rig.shows(f"/v1/commands/{result['command_id']}", reason="expired", final=True)


async def test_nothing_is_sent_unless_the_key_was_stored_and_no_outcome_is_hidden(rig, monkeypatch):
    store, refused = await rig.add_store(), ["INSERT INTO commands"]

    def fail(connection, statement, values):
        if refused and str(statement.compile(connection)).startswith(refused[0]):
            raise sa.exc.OperationalError(None, None, OSError("disk I/O error"))
        return run_built(connection, statement, values)

    monkeypatch.setattr("gateway.cloud.commands.sending.run_built", fail)

    reply = await rig.open(key="k")
    assert (reply.status_code, reply.json()["reason"], store.releases) == (503, "database_unavailable", 0)
    refused[0] = "UPDATE commands"
    assert (await rig.open(key="k")).status_code == 200
    refused.clear()
    await rig.has_all_records(store)


async def test_a_key_opens_once_even_if_its_store_is_removed_and_added_again(rig):
    store = await rig.add_store()
    first = (await rig.open(key="one", sub="c-1")).json()
    removed = await rig.http.delete("/v1/gateways/store-1")
    assert (removed.is_success, (await rig.post("/v1/gateways", store.enrolment)).status_code) == (True, 201)
    assert (await rig.open(key="one", sub="c-1")).json() == first
    assert store.releases == 1
