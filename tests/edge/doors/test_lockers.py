"""Locker banks: a latch is its own sensor, and stays open until someone pushes it shut."""

import pytest

from tests.simulation.world import World


def bank(count=3, boards=1, open_when="00", **keys):
    board = {
        "driver": "locker8a",
        "link": "/dev/bus",
        "open_when": open_when,
        "sim": {"open_when": open_when},
    }
    return World(
        {f"b{unit}": {**board, "unit": unit} for unit in range(1, boards + 1)},
        {
            f"{unit}-{n}": {"board": f"b{unit}", "relay": n, **keys}
            for unit in range(1, boards + 1)
            for n in range(1, count + 1)
        },
    )


def alarms(world):
    return [(each["event"], each["active"]) for each in world.events() if "active" in each]


def test_only_a_change_from_shut_to_open_confirms():
    with bank() as world:
        assert world.start().command(door="1-1")["evidence"] == "lock"
        assert world.command(door="1-1")["outcome"] == "unknown"
        assert [door.releases for door in world.site.doors.values()] == [1, 0, 0]


def test_a_latch_that_was_opened_since_its_last_poll_does_not_confirm():
    with bank(24) as world:
        world.start().run(20)
        for number in (5, 11, 17, 23):
            world.site.doors[f"1-{number}"].jam("released")
            world.run(0.3)
            assert world.command(door=f"1-{number}")["outcome"] == "unknown"


@pytest.mark.parametrize("echo", [False, True])
def test_a_jammed_latch_is_never_confirmed(echo):
    with bank() as world:
        world.bus.set_echo(echo)
        world.start().run(6)
        world.door.jam("locked")
        assert world.command(door="1-1")["reason"] == "lock_did_not_release"


@pytest.mark.parametrize(("open_when", "outcome"), [("00", "failed"), ("11", "unknown")])
def test_a_jam_is_proved_only_by_a_latch_that_is_shut_on_a_closed_circuit(open_when, outcome):
    with bank(open_when=open_when) as world:
        world.start().run(6)
        world.door.jam("locked")
        result = world.command(door="1-1")
        assert (result["outcome"], result["reason"]) == (outcome, "lock_did_not_release")


@pytest.mark.parametrize(("held_open_s", "expected"), [(30, [True, False]), (False, [])])
def test_a_latch_left_open_is_held_open_and_no_failed_relock(held_open_s, expected):
    with bank(held_open_s=held_open_s) as world:
        name = world.start().command(door="1-1")["command_id"]
        world.run(120)
        world.door.close()
        world.run(5)
        assert alarms(world) == [("held_open", active) for active in expected]
        assert [each["command_id"] for each in world.events("relocked")] == [name]


def test_a_hold_is_refused():
    with bank() as world:
        result = world.start().command("hold_open", "1-1", duration_s=60)
        assert (result["reason"], world.door.releases) == ("not_permitted", 0)


def test_an_opening_among_200_lockers_waits_for_no_round_of_polling():
    with bank(20, boards=10) as world:
        world.start().run(30)
        assert {door["lock"] for door in world.status()["doors"].values()} == {"locked"}
        for name in ("1-1", "4-13", "10-20"):
            reads = sum(board.reads for board in world.site.boards.values())
            delivery = world.submit(world.sign(door=name))
            world.wait(lambda name=name: world.site.doors[name].pulses)
            assert sum(board.reads for board in world.site.boards.values()) - reads <= 2
            world.wait(lambda delivery=delivery: delivery.answer)
            assert delivery.answer["evidence"] == "lock"


def test_a_whole_bank_that_is_opened_at_once_confirms_every_locker():
    with bank(24) as world:
        world.start().run(10)
        sent = [world.submit(world.sign(door=door)) for door in world.site.doors]
        world.run(20)
        assert [each.answer["outcome"] for each in sent] == ["confirmed"] * 24


def test_opening_a_whole_bank_at_once_raises_no_alarm():
    with bank(24, held_open_s=False) as world:
        world.start().run(10)
        for name in world.site.doors:
            world.submit(world.sign(door=name))
        world.run(30)
        assert ([door.releases for door in world.site.doors.values()], alarms(world)) == ([1] * 24, [])
