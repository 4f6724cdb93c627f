"""`lockdown` and `resume` do not depend on the disk, and a repeated token still does not act twice."""

import pytest

from gateway.edge.commands.dispatcher import MAX_IN_PROGRESS
from tests.simulation.world import World


def hang(world):
    world.disk.latency_s = 20


def damage(world):
    world.disk.fail("damage", 1)
    world.command("status", None)
    world.run(3)


FAULTS = {
    "error": lambda world: world.disk.fail("error"),
    "full": lambda world: world.disk.fail("full"),
    "hang": hang,
    "lost": damage,
}


def holding(world):
    assert world.start().command("hold_open", duration_s=600)["outcome"] == "confirmed"
    world.run(2)


def mode(world):
    return world.gateway.status()["doors"]["front"]["mode"]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("action", "expected"), [("lockdown", "lockdown"), ("resume", "normal")])
def test_a_hold_ends_whatever_the_disk_does(fault, action, expected):
    with World() as world:
        holding(world)
        FAULTS[fault](world)
        world.submit(world.sign(action, None, lifetime=60))
        world.run(0.4)
        assert (world.door.released, mode(world)) == (False, expected)
        world.run(100)
        assert (world.door.releases, mode(world)) == (1, expected)


def test_a_lockdown_during_a_disk_fault_is_not_denied_later_and_survives_a_restart():
    with World() as world:
        exp = world.start().true_time() + 10
        world.disk.fail("error")
        assert world.command("lockdown", jti="one", exp=exp)["reason"] == "journal_unavailable"
        world.disk.fail(None)
        world.run(15)
        world.crash()
        world.wait(lambda: world.gateway)
        assert world.command("lockdown", jti="one", iat=exp, exp=exp)["outcome"] == "confirmed"
        assert world.command()["reason"] == "lockdown"


@pytest.mark.parametrize("fault", ["error", "lost"])
def test_only_a_working_journal_ends_a_lockdown(fault):
    with World() as world:
        world.start().command("lockdown")
        FAULTS[fault](world)
        assert (world.command("resume")["outcome"], mode(world)) == ("unknown", "lockdown")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_repeated_token_does_not_act_again(fault):
    with World() as world:
        old = [world.start().sign(action, lifetime=60) for action in ("lockdown", "resume")]
        for token in old:
            world.send(token)
        world.command("hold_open", duration_s=600)
        FAULTS[fault](world)
        for token in old:
            world.submit(token)
        world.run(5)
        assert (world.door.released, mode(world)) == (True, "hold_open")


def test_a_lockdown_is_withdrawn_if_a_slow_journal_shows_that_its_id_is_used():
    with World() as world:
        world.start().command(jti="used")
        world.run(5)
        world.disk.latency_s = 1
        assert world.command("lockdown", jti="used")["reason"] == "id_conflict"
        world.run(10)
        assert [each["reason"] for each in world.events("mode_changed")] == ["lockdown", "withdrawn"]
        assert mode(world) == "normal"


def test_a_resume_withdraws_a_hold_that_still_waits_for_the_disk():
    with World() as world:
        world.start().run(1)
        world.disk.latency_s = 2
        hold = world.submit(world.sign("hold_open", duration_s=600, lifetime=60))
        world.submit(world.sign("resume", lifetime=60))
        world.run(30)
        assert (hold.answer["outcome"], world.door.releases) == ("failed", 0)


@pytest.mark.parametrize("at_s", [1 + step / 250 for step in range(12)])
@pytest.mark.parametrize("sensors", [(), ("lock_sensor",)])
def test_a_lockdown_in_a_rush_leaves_every_outcome_known_and_nothing_lands_after_it(at_s, sensors):
    board = {"main": {"driver": "waveshare", "link": "/dev/bus", "sim": {"latency_s": 0.02}}}
    with World(board, sensors=sensors, door={"max_opens_per_minute": 10000}) as world:
        world.start().run(6)
        openings = []
        for step in range(150):
            world.time.after(step / 100, lambda: openings.append(world.submit(world.sign())))
        world.run(at_s)
        assert world.command("lockdown")["outcome"] == "confirmed"
        writes = sum(each.kind == "pulse" for each in world.board.requests)
        world.run(0.1)
        assert not world.board.relay(1)
        world.run(5)
        assert sum(each.kind == "pulse" for each in world.board.requests) == writes
        assert {each.answer.get("reason") for each in openings} == {None, "lockdown"}


def test_a_lockdown_is_confirmed_only_after_a_pulse_on_its_way_has_arrived():
    board = {"main": {"driver": "waveshare", "link": "/dev/bus", "sim": {"latency_s": 0.2}}}
    with World(board) as world:
        world.start().submit(world.sign())
        world.wait(lambda: world.door.pulses)
        world.command("lockdown")
        sent_at = next(each.time for each in world.board.requests if each.kind == "pulse")
        assert world.now >= sent_at + 0.2


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("action", "expected"), [("lockdown", "lockdown"), ("resume", "normal")])
def test_a_hold_ends_whatever_the_disk_does_when_commands_are_challenged(fault, action, expected):
    with World(gateway={"clock": "auto"}) as world:
        holding(world)
        FAULTS[fault](world)
        world.synchronised = False
        world.run(2)
        nonce = world.command(action, None, jti="safer")["nonce"]
        world.submit(world.sign(action, None, jti="safer", nonce=nonce))
        world.run(0.4)
        assert (world.door.released, mode(world)) == (False, expected)


def test_a_resume_that_expires_while_it_waits_for_the_disk_ends_no_lockdown():
    with World() as world:
        world.start().command("lockdown")
        world.run(3)
        world.disk.latency_s = 10
        assert (world.command("resume", lifetime=5)["outcome"], mode(world)) == ("unknown", "lockdown")


def test_openings_that_wait_for_a_hung_disk_leave_room_for_a_lockdown():
    with World() as world:
        holding(world)
        hang(world)
        for _ in range(MAX_IN_PROGRESS + 1):
            world.submit(world.sign())
        world.submit(world.sign("lockdown"))
        world.run(0.5)
        assert (world.door.released, mode(world)) == (False, "lockdown")


def test_a_retained_copy_does_not_make_the_real_token_a_repeat():
    with World() as world:
        holding(world)
        world.disk.fail("error")
        world.submit(token := world.sign("lockdown"), retained=True)
        world.run(1)
        assert mode(world) == "hold_open"
        world.send(token)
        assert mode(world) == "lockdown"
