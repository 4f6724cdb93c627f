"""Events and alarms: each is raised and cleared, and ordinary use raises none."""

import random

import pytest

from tests.simulation.world import World
from tests.support.store import SENSORS

FIRE = {"fire_input": {"board": "main", "input": 8, "active_when": "off"}}
TWO_BOARDS = {
    "main": {"driver": "waveshare", "link": "/dev/simulated"},
    "io": {"driver": "modbus", "link": "tcp://simulated"},
}
ON_IO = {name: {**sensor, "board": "io"} for name, sensor in SENSORS.items()}


def alarm_events(world):
    return [(event["event"], event["active"]) for event in world.events() if "active" in event]


def alarms(world):
    return world.status()["doors"]["front"]["alarms"]


def prop_open(world):
    world.command()
    world.door.push()
    world.run(30)


def weld(world, shows=True):
    world.board.set_relay_fault(1, "welded", shows=shows)
    world.command()
    world.run(1)


def enter_past_a_cut_sensor(world):
    world.door.cut_wire("lock_sensor")
    world.time.after(0.3, world.door.push)
    world.command()
    world.run(1)
    world.door.close()


def mend(world):
    world.site.clear()
    world.site.set_fire(False)
    world.disk.fail(None)
    world.door.close()


def mend_and_open(world):
    mend(world)
    world.command()


@pytest.mark.parametrize(
    ("alarm", "cause", "cure"),
    [
        ("forced_open", lambda w: w.door.force(), mend),
        ("held_open", prop_open, mend),
        ("relock_failed", weld, mend),
        ("relock_failed", lambda w: weld(w, shows=False), mend),
        ("uncommanded_release", lambda w: w.door.jam("released"), mend),
        ("sensor_fault", enter_past_a_cut_sensor, mend_and_open),
        ("sensor_fault", lambda w: (w.door.press_exit(), w.run(60)), lambda w: w.door.release_exit()),
        ("board_offline", lambda w: w.bus.unplug(), mend),
        ("fire", lambda w: w.site.set_fire(True), mend),
        ("journal_fault", lambda w: (w.disk.fail("full"), w.command()), mend),
    ],
)
@pytest.mark.parametrize("lock", ["strike", "maglock"])
def test_an_alarm_is_raised_and_cleared_once(alarm, cause, cure, lock):
    with World(gateway=FIRE, door={"sim": {"lock": lock}}) as world:
        world.start().run(3)
        cause(world)
        world.run(3)
        assert alarms(world) == [alarm]
        cure(world)
        world.run(10)
        assert (alarms(world), alarm_events(world)) == ([], [(alarm, True), (alarm, False)])


def test_an_alarm_from_before_a_crash_is_cleared_after_it():
    with World() as world:
        world.start().run(3)
        world.door.force()
        world.run(3)
        world.crash()
        world.run(10)
        assert alarms(world) == ["forced_open"]
        world.crash()
        world.door.close()
        world.run(10)
        assert alarm_events(world) == [("forced_open", True), ("forced_open", False)]


def test_a_relay_switched_on_by_another_master_is_switched_off():
    with World() as world:
        world.start().run(3)
        world.board.set_relay(1, True)
        world.board.set_relay(2, True)
        world.run(0.3)
        assert (world.board.relay(1), world.board.relay(2)) == (False, True)
        world.run(10)
        assert alarm_events(world) == [("uncommanded_release", True), ("uncommanded_release", False)]


@pytest.mark.parametrize("fault", ["welded", "deaf"])
def test_a_failed_off_is_retried_each_second_and_is_an_alarm_within_three(fault):
    with World({"main": {"driver": "modbus", "link": "tcp://simulated"}}, sensors=()) as world:
        world.start().command()
        if fault == "welded":
            world.board.set_relay_fault(1, "welded")
        else:
            world.board.inject("lost_request", only="writes")
        world.run(1 + 3)
        assert alarms(world) == ["relock_failed"]
        world.board.drain_requests()
        world.run(10)
        assert fault == "deaf" or 8 <= len(world.board.requests) <= 11
        world.site.clear()
        world.run(2)
        assert (world.board.relay(1), alarms(world)) == (False, [])


def test_the_key_switch_gives_an_event_and_no_alarm():
    with World() as world:
        world.start().door.set_override(True)
        world.run(1)
        assert world.door.push()
        world.run(90)
        world.door.close()
        world.door.set_override(False)
        world.run(10)
        events = [event["event"] for event in world.events()]
        assert events == ["started", "override_used", "door_opened", "door_closed", "relocked"]


@pytest.mark.parametrize(("forced_alarm", "expected"), [(None, []), (True, ["forced_open"])])
def test_without_an_exit_button_leaving_by_the_handle_is_no_break_in(forced_alarm, expected):
    with World(sensors=("lock_sensor", "door_contact"), door={"forced_alarm": forced_alarm}) as world:
        world.start().door.force()
        world.run(3)
        assert alarms(world) == expected


def test_a_door_that_stands_open_during_a_hold_is_not_held_open():
    with World() as world:
        world.start().command("hold_open", duration_s=100)
        world.door.push()
        world.run(125)
        assert alarms(world) == []
        world.run(10)
        assert alarms(world) == ["held_open"]


def test_a_blip_on_the_contact_is_no_event():
    with World() as world:
        world.start().run(3)
        reads = world.board.reads
        world.door.force()
        world.wait(lambda: world.board.reads >= reads + 2)
        world.door.close()
        world.run(5)
        assert [event["event"] for event in world.events()] == ["started"]


@pytest.mark.parametrize("period_s", [0.02, 0.15, 0.6])
def test_a_chattering_contact_cannot_flood_the_journal(period_s):
    with World() as world:
        world.start().door.set_chatter(True, period_s=period_s)
        world.run(180)
        assert "sensor_fault" in alarms(world)
        assert len(world.events()) < 70
        world.door.set_chatter(False)
        world.run(10)
        assert alarms(world) == []


def test_sensors_on_another_board():
    with World(TWO_BOARDS, sensors=(), door=ON_IO) as world:
        assert world.start().command()["evidence"] == "lock"
        world.site.boards["io"].set_silent(True)
        world.run(5)
        assert alarms(world) == ["board_offline", "sensor_fault"]
        assert (world.command()["outcome"], world.door.releases) == ("unknown", 2)
        world.site.clear()
        world.run(5)
        assert alarms(world) == []


@pytest.mark.parametrize("lock", ["strike", "maglock", "bolt"])
@pytest.mark.parametrize(
    ("boards", "wired"),
    [(None, SENSORS), (TWO_BOARDS, ON_IO), (None, {**SENSORS, "lock_sensor": None})],
    ids=["one board", "two boards", "no lock sensor"],
)
def test_a_long_run_of_ordinary_entries_and_exits_raises_no_alarm(lock, boards, wired):
    dice = random.Random(lock)
    travel_s = {"strike": 0.05, "maglock": 0.2, "bolt": 0.5}[lock]
    door = {**wired, "pulse_s": 3, "sim": {"lock": lock, "travel_s": travel_s}}
    with World(boards, sensors=(), door=door) as world:
        world.start()
        passages = 0
        for _ in range(120):
            way = dice.choice(["command", "command", "exit", "key"])
            if way == "command":
                world.submit(world.sign())
                # Some push at once, some at the last instant, and some too late.
                world.run(dice.choice([travel_s + 0.05, dice.uniform(0, 4), 3 + travel_s - 0.01]))
            else:
                world.door.press_exit() if way == "exit" else world.door.set_override(True)
                world.run(travel_s + dice.uniform(0.2, 1.5))
            passages += world.door.push()
            world.door.release_exit()
            world.door.set_override(False)
            world.run(dice.uniform(0.5, 7))
            world.door.close()
            if dice.random() < 0.2:
                world.run(dice.uniform(0, travel_s))
                world.door.push()
                world.run(dice.uniform(0.05, 2))
                world.door.close()
            world.run(dice.uniform(0.3, 4))
        assert alarm_events(world) == []
        assert len(world.events("door_opened")) >= passages > 90


def test_a_stream_of_people_during_a_hold_is_not_chatter():
    with World() as world:
        world.start().command("hold_open", duration_s=100)
        for _ in range(40):
            world.door.push()
            world.run(0.5)
            world.door.close()
            world.run(0.5)
        assert (alarm_events(world), len(world.events("door_opened"))) == ([], 40)


def test_relocked_names_its_own_command_when_the_next_follows_at_once():
    with World(door={"sim": {"travel_s": 0.3}}) as world:
        world.start().run(6)
        world.command(jti="first")
        world.wait(lambda: world.gateway.doors["front"].status()["lock"] == "locked")
        world.command(jti="second")
        world.run(5)
        assert [event["command_id"] for event in world.events("relocked")] == ["first", "second"]
