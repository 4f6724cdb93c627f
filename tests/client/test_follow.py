import asyncio
import threading

import pytest

from gateway.client import Client, Event, Result, Status
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Kind
from tests.support.waiting import until, wait_for


async def take(messages, count):
    async with asyncio.timeout(20):
        return [await anext(messages) for _ in range(count)]


async def test_forged_retained_and_repeated_events_are_dropped(broker, impostor):
    impostor.say(impostor.sign(Kind.EVENT, event="fire", epoch="a", seq=1), "events", retain=True)
    async with impostor.client(broker.url, signer=None) as client, client.follow() as messages:
        # More than the broker sends without an acknowledgement.
        for seq in range(25):
            impostor.event(seq, key=PrivateKey.generate("gateway"))
        impostor.event(2, iss="store-18")
        impostor.say(impostor.sign(Kind.STATUS, epoch="a", seq=2), "events")
        impostor.event(4, event="forced_open", door="front", active=True)
        for epoch, seq in [("a", 4), ("a", 3), ("a", 3), ("b", 3)]:
            impostor.event(seq, epoch=epoch)
        events = await take(messages, 3)
    assert [(each.epoch, each.seq) for each in events] == [("a", 4), ("a", 3), ("b", 3)]
    assert (events[0].event, events[0].door, events[0].active) == ("forced_open", "front", True)


async def test_replayed_status_is_dropped_but_the_will_is_not(broker, impostor):
    def status(seq, online=True, **options):
        impostor.say(impostor.sign(Kind.STATUS, online=online, epoch="a", seq=seq), "status", **options)

    status(5, retain=True)
    async with impostor.client(broker.url) as client, client.follow() as messages:
        status(4)
        status(5)
        status(1, online=False)
        seen = [(type(each), each.seq, each.online, each.retained) for each in await take(messages, 3)]
    assert seen == [(Status, 5, True, True), (Status, 5, True, False), (Status, 1, False, False)]


async def test_only_stored_results_are_followed(broker, impostor):
    command = {"jti": "id-1", "action": "open"}
    async with impostor.client(broker.url) as client, client.follow(results=True) as messages:
        impostor.say(impostor.result(command, "pending", nonce="nonce-1"))
        impostor.say(impostor.result(command, "failed", reason="id_conflict"))
        impostor.say(impostor.result(command, epoch="a", seq=1))
        (result,) = await take(messages, 1)
    assert (type(result), result.outcome) == (Result, "confirmed")


@pytest.mark.parametrize("version", ["5", "3.1.1"])
async def test_restart_loses_no_event_that_was_not_handled(broker, impostor, version):
    async def run(count, crash=False):
        async with (
            impostor.client(broker.url, mqtt_version=version) as client,
            client.follow(client_id="alarms") as messages,
        ):
            handled.append([each.seq for each in await take(messages, count)])
            if crash:
                raise ZeroDivisionError

    handled = []
    await run(0)
    for seq in range(1, 31):
        impostor.event(seq)
    with pytest.raises(ZeroDivisionError):
        await run(3, crash=True)
    await run(2)
    await run(26)
    assert handled == [[], [1, 2, 3], [3, 4], list(range(5, 31))]


async def test_unread_subscription_does_not_hold_up_commands(broker, impostor):
    async with impostor.client(broker.url) as client, client.follow():
        for seq in range(25):
            impostor.event(seq)
        call = asyncio.create_task(client.open("store-17", "front"))
        impostor.say(impostor.result(await impostor.command()))
        assert (await call).outcome == "confirmed"


async def test_following_goes_on_after_the_broker_restarts(broker, impostor):
    async with impostor.client(broker.url) as client, client.follow() as messages:
        waiting = asyncio.create_task(take(messages, 1))
        broker.stop()
        broker.start()
        await until(lambda: impostor.event(1) or waiting.done())
        assert (await waiting)[0].seq == 1


def test_blocking_iteration_ends_when_the_client_closes(broker, impostor):
    seen = []
    with impostor.client(broker.url, Client) as client, client.follow() as messages:
        reader = threading.Thread(target=lambda: [seen.append(each) for each in messages], daemon=True)
        reader.start()
        impostor.event(1)
        wait_for(lambda: seen)
        client.close()
        reader.join(20)
    assert not reader.is_alive()
    assert [type(each) for each in seen] == [Event]
    wait_for(lambda: not any(each.name.startswith("door-client") for each in threading.enumerate()))
