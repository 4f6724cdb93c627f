"""Events: why a mode changed, what a disk fault does to them, and the order in which they leave."""

import pytest

from gateway.edge.events.recorder import MAX_UNSTORED_EVENTS
from gateway.protocol.names import EventName
from tests.simulation.world import World, read
from tests.support.store import SENSORS


def restart(world):
    world.crash()
    world.wait(lambda: world.gateway)


ENDINGS = {
    "time_over": lambda world: world.run(30),
    "relay_dropped": lambda world: world.board.power_cycle(0.2),
    "board_lost": lambda world: world.board.set_silent(True),
    "stopping": lambda world: (world.stop(), world.start()),
    "restart": restart,
}


def mode_changes(world):
    return [(each["mode"], each["reason"], each.get("command_id")) for each in world.events("mode_changed")]


@pytest.mark.parametrize("reason", ENDINGS)
def test_the_end_of_a_hold_names_its_reason_and_its_command(reason):
    with World() as world:
        world.start().command("hold_open", jti="hold", duration_s=30)
        world.run(3)
        ENDINGS[reason](world)
        world.run(15)
        assert mode_changes(world) == [("hold_open", "hold_open", "hold"), ("normal", reason, "hold")]


def test_a_command_that_changes_the_mode_is_named_and_a_restart_repeats_nothing():
    with World() as world:
        world.start().command("hold_open", jti="a", duration_s=30)
        world.command("lockdown", jti="b")
        world.run(1)
        restart(world)
        world.command("resume", jti="c")
        world.run(1)
        assert mode_changes(world)[1:] == [("lockdown", "lockdown", "b"), ("normal", "resume", "c")]


def add_events(world, count):
    for _ in range(count):
        world.gateway.tasks.call_at(
            0, lambda: world.gateway.recorder.event(EventName.DOOR_OPENED, door="front")
        )
    world.run(0.1)


def test_events_that_a_failing_disk_loses_are_counted():
    with World() as world:
        world.start().disk.fail("error")
        add_events(world, MAX_UNSTORED_EVENTS + 500)
        world.disk.fail(None)
        world.run(20)
        (dropped,) = world.events("events_dropped")
        assert dropped["count"] + len(world.events("door_opened")) == MAX_UNSTORED_EVENTS + 500


@pytest.mark.parametrize("lies", [1, 3])
def test_an_event_whose_commit_reported_an_error_is_stored_once(lies):
    with World() as world:
        world.start().run(3)
        world.disk.fail("lying", lies)
        add_events(world, 1)
        world.run(20)
        assert len(world.events("door_opened")) == 1
        assert [each["active"] for each in world.events("journal_fault")] == [True, False]


def test_a_true_result_outlives_damage_to_the_journal_in_mid_command():
    with World() as world:
        delivery = world.start().submit(token := world.sign())
        world.wait(lambda: world.door.pulses)
        world.disk.fail("damage", 1)
        world.run(5)
        assert delivery.answer["reason"] == "journal_unavailable"
        assert [read(each).get("evidence") for _, each in world.broker.received].count("lock") == 1
        assert (world.send(token)["evidence"], world.door.pulses) == ("lock", 1)


def challenged(world, action, ahead_s):
    now = world.true_time() + ahead_s
    claims = {"jti": f"{action}-{world.now}", "iat": now, "exp": now + 10}
    return world.command(action, **claims, nonce=world.command(action, **claims)["nonce"])


@pytest.mark.parametrize("action", ["status", "open"])
def test_a_token_dated_a_year_ahead_prunes_nothing(action):
    with World(gateway={"clock": "auto"}) as world:
        world.broker.set_up(False)
        world.start().command()
        world.run(5)
        world.synchronised = False
        restart(world)
        before = world.stored()
        assert challenged(world, action, 366 * 86400)["outcome"] == "confirmed"
        world.run(5)
        assert world.stored()[: len(before)] == before


def test_wrongly_dated_tokens_do_not_make_later_commands_fail():
    with World(gateway={"clock": "untrusted", "retention_days": 30 / 86400}) as world:
        challenged(world.start(), "open", 0)
        challenged(world, "open", 365 * 86400)
        for _ in range(5):
            world.run(25)
            challenged(world, "status", 366 * 86400)
        assert challenged(world, "open", 0)["outcome"] == "confirmed"


def test_without_a_trusted_clock_running_time_makes_a_record_old_across_restarts():
    with World(gateway={"clock": "untrusted", "retention_days": 30 / 86400}) as world:
        first = challenged(world.start(), "open", 0)["seq"]
        for _ in range(4):
            world.run(35)
            restart(world)
            challenged(world, "status", 0)
        world.run(2)
        assert first not in [read(each)["seq"] for each in world.stored()]


@pytest.mark.parametrize(("backlog", "round_trip_s"), [(20_000, 0.002), (1000, 0.05)])
@pytest.mark.parametrize("raised", ["offline", "while draining"])
def test_an_alarm_overtakes_a_backlog(backlog, round_trip_s, raised):
    with World() as world:
        world.broker.latency_s = round_trip_s / 2
        world.broker.set_up(False)
        world.start()
        for _ in range(backlog // 1000):
            add_events(world, 1000)
        if raised == "offline":
            world.door.force()
            world.run(2)
        world.broker.set_up(True)
        world.door.force()
        world.run(1)
        assert len(world.events("forced_open")) == 1
        assert len(world.events("door_opened")) < backlog


@pytest.mark.parametrize("times", [2, 66])
def test_alarms_keep_their_order_among_themselves(times):
    with World() as world:
        world.broker.set_up(False)
        world.start()
        for _ in range(times):
            world.door.force()
            world.run(3)
            world.door.close()
            world.run(3)
        restart(world)
        world.broker.set_up(True)
        world.door.force()
        world.run(20)
        assert [each["active"] for each in world.events("forced_open")] == [True, False] * times + [True]


@pytest.mark.parametrize(("debounce_s", "pairs"), [(None, 2), (0.4, 1)])
def test_a_door_that_rebounds_gives_one_pair_of_events_with_debounce_s(debounce_s, pairs):
    with World(
        door={"pulse_s": 5, "door_contact": {**SENSORS["door_contact"], "debounce_s": debounce_s}}
    ) as world:
        world.start().command()
        for move, seconds in [(world.door.push, 1), (world.door.close, 0.25), (world.door.push, 0.25)]:
            move()
            world.run(seconds)
        world.door.close()
        world.run(10)
        assert (len(world.events("door_opened")), len(world.events("door_closed"))) == (pairs, pairs)
        assert not [each for each in world.events() if "active" in each]
