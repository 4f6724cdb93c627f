"""A follower fetches from the store what the broker lost, and says so when it cannot."""

import asyncio
import contextlib

import pytest

from gateway.client import Gap, gaps
from gateway.client.backfill import Backfill
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Kind
from tests.client.impostor import CLOUD_KEY
from tests.support.waiting import until

INSPECTOR = PrivateKey.from_jwk({**CLOUD_KEY.to_jwk(), "actions": ["inspect"]})


@pytest.fixture(autouse=True)
def _short_patience(monkeypatch):
    monkeypatch.setattr(gaps, "PATIENCE_S", 0.3)


@contextlib.asynccontextmanager
async def following(broker, impostor, signer=INSPECTOR, **options):
    """Gives the `seq` of each event so far, and the gaps that were reported."""
    seqs, found = [], []

    def on_notice(notice):
        if isinstance(notice, Gap):
            found.append(notice)

    async def read():
        async for message in messages:
            seqs.append(message.seq)

    async with (
        impostor.client(broker.url, signer=signer, **options) as client,
        client.follow(status=False, on_notice=on_notice) as messages,
    ):
        reading = asyncio.create_task(read())
        yield seqs, found
    await reading


def record(impostor, seq, **claims):
    return impostor.sign(Kind.EVENT, **{"event": "forced_open", "epoch": "a", "seq": seq, **claims})


def heartbeat(impostor, seq):
    impostor.say(impostor.sign(Kind.STATUS, online=True, epoch="a", seq=seq), "status")


async def answer(impostor, after_seq, messages, following=None):
    command = await impostor.command(lambda each: each["query"]["after_seq"] == after_seq)
    impostor.say(impostor.result(command, report={"messages": messages, "next": following}))


async def test_status_ahead_of_the_follower_fetches_the_lost_alarms_over_several_pages(broker, impostor):
    async with following(broker, impostor) as (seqs, found):
        impostor.event(1)
        heartbeat(impostor, 4)
        result = impostor.result({"jti": "id-1"}, epoch="a", seq=3)
        await answer(impostor, 1, [record(impostor, 2), result], {"epoch": "a", "after_seq": 3})
        await answer(impostor, 3, [record(impostor, 4), record(impostor, 5)])
        await until(lambda: len(seqs) == 3)
    assert (seqs, found) == ([1, 2, 4], [])


async def test_pruned_forged_and_other_journals_records_stay_a_gap(broker, impostor):
    async with following(broker, impostor) as (seqs, found):
        impostor.event(1)
        impostor.event(7)
        forged = record(impostor, 3, key=PrivateKey.generate("gateway"))
        await answer(impostor, 1, [forged, record(impostor, 4), record(impostor, 5, epoch="b")])
        await until(lambda: len(found) == 2 and len(seqs) == 3)
    assert (seqs, [(each.first_seq, each.last_seq) for each in found]) == ([1, 7, 4], [(2, 3), (5, 6)])


async def test_store_that_does_not_answer_is_asked_again_when_it_returns(broker, impostor):
    async with following(broker, impostor, lifetime_s=1.5) as (seqs, found):
        impostor.event(1)
        impostor.event(3)
        await until(lambda: found)
        unanswered = {each["jti"] for each in impostor.commands}
        heartbeat(impostor, 3)
        command = await impostor.command(lambda each: each["jti"] not in unanswered)
        impostor.say(impostor.result(command, report={"messages": [record(impostor, 2)], "next": None}))
        await until(lambda: len(seqs) == 3)
    assert (seqs, [each.retrying for each in found]) == ([1, 3, 2], [True])


async def test_refusal_is_reported_with_its_cause(broker, impostor):
    async with following(broker, impostor) as (_, found):
        impostor.event(1)
        impostor.event(3)
        impostor.say(impostor.result(await impostor.command(), "failed", reason="not_permitted"))
        await until(lambda: found)
    assert ("not_permitted" in str(found[0]), found[0].retrying) == (True, False)


async def test_key_that_may_not_inspect_asks_nothing_and_says_so(broker, impostor):
    async with following(broker, impostor, CLOUD_KEY) as (_, found):
        impostor.event(1)
        heartbeat(impostor, 2)
        await until(lambda: found)
    assert ("a key that may inspect" in str(found[0]), impostor.commands) == (True, [])


async def test_more_gaps_than_are_kept_apart_are_joined_and_not_given_up():
    given_up = []
    with contextlib.closing(Backfill(None, {}, None, given_up.append)) as backfill:
        for seq in range(1, 300, 2):
            backfill.fill(Gap(gateway="a", epoch="a", first_seq=seq, last_seq=seq))
        *apart, last = backfill.waiting("a")
    assert (given_up, len(apart), last.first_seq, last.last_seq) == ([], 99, 199, 299)
