"""`hold_open`, `lockdown`, `resume`, and the exit button that obeys none of them."""

import pytest

from tests.simulation.world import World
from tests.support.store import SENSORS

DRIVERS = ["waveshare", "modbus", "lc", "eletechsup"]
RELEASING_EXIT = {"exit_button": {**SENSORS["exit_button"], "releases": True}, "sim": {"exit_wired": False}}


def world_of(driver):
    return World({"main": {"driver": driver, "link": "/dev/simulated"}}, sensors=())


def modes(world):
    return [event["mode"] for event in world.events("mode_changed")]


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_hold_is_one_release_of_its_duration(driver):
    with world_of(driver) as world:
        began_at = world.start().now
        assert world.command("hold_open", duration_s=47.5)["outcome"] == "confirmed"
        assert world.status()["doors"]["front"]["mode"] == "hold_open"
        world.command()
        world.wait(lambda: not world.board.relay(1))
        assert world.now - began_at == pytest.approx(47.5, abs=0.2)
        world.run(5)
        assert (world.door.pulses, modes(world)) == (1, ["hold_open", "normal"])
        assert all(request.length_s <= 10 for request in world.board.requests if request.kind == "pulse")


@pytest.mark.parametrize("after_s", [0, 1.1, 30])
def test_a_timed_board_relocks_within_ten_seconds_of_a_death(after_s):
    with World() as world:
        world.start().command("hold_open", duration_s=3600)
        world.run(after_s)
        world.crash(restart_s=None, relock=False)
        world.run(10)
        assert not world.board.relay(1)
        assert world.start().status()["doors"]["front"]["mode"] == "normal"


@pytest.mark.parametrize("driver", ["waveshare", "lc", "eletechsup"])
@pytest.mark.parametrize("fault", ["lost_reply", "lost_request", "corrupt_reply"])
@pytest.mark.parametrize("after_s", [0, 3])
def test_a_hold_outlives_one_spoilt_renewal(driver, fault, after_s):
    with world_of(driver) as world:
        world.start().command("hold_open", duration_s=60)
        world.run(after_s)
        world.board.inject(fault, 1, only="writes")
        world.run(50)
        assert (world.door.released, world.door.pulses) == (True, 1)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_hold_that_was_broken_does_not_release_again(driver):
    with world_of(driver) as world:
        world.start().command("hold_open", duration_s=600)
        world.run(3)
        world.board.power_cycle(0.5)
        world.run(60)
        assert (world.door.released, world.door.pulses, modes(world)) == (False, 1, ["hold_open", "normal"])


def test_a_hold_on_a_jammed_lock_fails_and_never_releases_later():
    with World() as world:
        world.start().door.jam("locked")
        assert world.command("hold_open", duration_s=600)["reason"] == "lock_did_not_release"
        world.door.jam(None)
        world.run(30)
        assert (world.door.releases, modes(world)) == (0, [])


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("action", ["resume", "lockdown"])
def test_resume_and_lockdown_end_a_hold_at_once(driver, action):
    with world_of(driver) as world:
        world.start().command("hold_open", duration_s=600)
        world.run(2)
        assert world.command(action, None)["evidence"] == "stored"
        world.run(0.3)
        assert not world.door.released
        world.run(30)
        assert world.door.pulses == 1


def test_lockdown_is_by_door_and_survives_a_crash():
    with World(
        doors={name: {"board": "main", "relay": n} for n, name in enumerate(["front", "back"], 1)}
    ) as world:
        world.start().command("lockdown", None)
        world.command("resume", "back")
        world.crash()
        world.wait(lambda: world.gateway)
        assert world.command("hold_open", duration_s=9)["reason"] == world.command()["reason"] == "lockdown"
        assert world.command(door="back")["outcome"] == "confirmed"
        world.command("resume", None)
        assert (world.command()["outcome"], world.door.pulses) == ("confirmed", 1)


def test_lockdown_catches_a_command_that_is_waiting_for_the_bus():
    with World() as world:
        world.start().board.inject("lost_reply", 1, only="reads")
        reads = world.board.reads
        world.wait(lambda: world.board.reads > reads)
        waiting = world.submit(world.sign())
        world.command("lockdown")
        world.run(5)
        assert (waiting.answer["reason"], world.door.pulses) == ("lockdown", 0)


def press(world):
    world.door.press_exit()
    world.run(0.3)
    world.door.release_exit()
    world.run(5)


def test_an_exit_button_is_only_watched_by_default():
    with World(door={"sim": {"exit_wired": False}}) as world:
        press(world.start())
        assert (len(world.events("exit_pressed")), world.door.pulses) == (1, 0)


def test_an_exit_button_releases_in_lockdown_with_broker_and_journal_down():
    with World(door=RELEASING_EXIT) as world:
        world.start().command("lockdown", None)
        world.broker.set_up(False)
        world.disk.fail("error")
        press(world)
        assert (world.door.pulses, world.door.released) == (1, False)
        world.broker.set_up(True)
        world.disk.fail(None)
        world.run(10)
        assert len(world.events("exit_pressed")) == 1


def test_a_button_found_pressed_at_a_start_or_a_reconnect_releases_nothing():
    with World(door=RELEASING_EXIT) as world:
        world.door.press_exit()
        world.start().run(5)
        world.door.release_exit()
        world.run(1)
        world.board.set_silent(True)
        world.run(5)
        world.door.press_exit()
        world.board.set_silent(False)
        world.run(5)
        assert world.door.pulses == 0


@pytest.mark.parametrize("after_s", [step / 100 for step in range(10)])
@pytest.mark.parametrize(
    ("actions", "mode"), [(("hold_open", "resume"), "normal"), (("resume", "hold_open"), "hold_open")]
)
def test_a_hold_and_a_resume_sent_together_take_effect_in_order(actions, mode, after_s):
    with World() as world:
        world.start().run(6 + after_s)
        for action in actions:
            world.submit(world.sign(action, duration_s=3600))
        world.run(12)
        assert (world.status()["doors"]["front"]["mode"], world.door.released) == (mode, mode == "hold_open")


def test_a_hold_does_not_shorten_a_long_open():
    with World() as world:
        began_at = world.start().now
        world.command(duration_s=30)
        world.command("hold_open", duration_s=100)
        world.run(16)
        world.command("resume")
        world.wait(lambda: not world.board.relay(1))
        assert world.now - began_at == pytest.approx(30, abs=0.3)


def test_an_exit_button_still_releases_after_impatient_presses():
    with World(door=RELEASING_EXIT) as world:
        world.start()
        for _ in range(20):
            world.door.press_exit()
            world.run(0.25)
            world.door.release_exit()
            world.run(0.25)
        world.run(2)
        pulses = world.door.pulses
        press(world)
        assert world.door.pulses == pulses + 1
