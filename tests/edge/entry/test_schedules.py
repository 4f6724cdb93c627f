"""Schedules against the simulated lock. The simulation starts on a Friday at 08:00 UTC."""

import pytest

from gateway.edge.journal.state_files import SCHEDULES_FILE
from gateway.protocol.keys import PrivateKey
from tests.edge.entry.test_credentials import cause, restart, rotate
from tests.simulation.world import World


def hours(start="08:00", end="08:02"):
    return {"time_zone": "UTC", "weekly": [{"days": ["fri"], "from": start, "to": end}]}


def store(driver="waveshare", **gateway):
    boards = {"main": {"driver": driver, "link": "/dev/simulated"}}
    sensors = ("lock_sensor", "door_contact") if driver in ("waveshare", "modbus") else ()
    return World(boards, sensors=sensors, door={"continuous_duty": True}, gateway=gateway)


@pytest.fixture
def world():
    with store() as world:
        yield world.start()


def schedule(world, version=1, **claims):
    result = world.command("set_schedule", schedule_version=version, **{"hours": hours(), **claims})
    assert result.get("schedule_version") == version
    world.run(1)
    return cause(result)


def modes(world):
    return [f"{each['mode']}/{each['reason']}" for each in world.events("mode_changed")]


def front(world):
    return world.status()["doors"]["front"]


@pytest.mark.parametrize("driver", ["waveshare", "eletechsup", "modbus", "lcus"])
def test_the_door_is_released_once_for_exactly_its_hours(driver):
    with store(driver) as world:
        assert schedule(world.start(), hours=hours("08:01", "08:03")) == "stored"
        for at_s, released in ((59.9, False), (60.6, True), (179.8, True), (180.3, False)):
            world.run(at_s - world.now)
            assert world.door.released == released, at_s
        world.run(10)
        assert (world.door.releases, modes(world)) == (1, ["scheduled/schedule", "normal/time_over"])
        assert not [event for event in world.events() if event.get("active")]


def test_a_version_must_rise_and_stays_after_a_removal(world):
    assert "schedule_version" not in front(world)
    assert [schedule(world, 2), schedule(world, 2)] == ["stored", "stored"]
    assert {schedule(world, 1), schedule(world, 2, hours=None)} == {"stale_version"}
    assert front(world)["mode"] == "scheduled"
    assert schedule(world, 3, hours=None) == "stored"
    assert (world.door.released, world.door.releases) == (False, 1)
    restart(world)
    assert front(world).items() >= {"mode": "normal", "schedule_version": 3}.items()
    assert modes(world) == ["scheduled/schedule", "normal/schedule"]


@pytest.mark.parametrize("claims", [{"version": None}, {"hours": {"weekly": []}}, {"hours": hours("8am")}])
def test_a_bad_schedule_changes_nothing(world, claims):
    assert (schedule(world, **claims), world.door.pulses) == ("invalid_command", 0)


def test_a_lock_must_be_fit_for_continuous_duty():
    with World() as world:
        assert (schedule(world.start()), world.door.pulses) == ("not_permitted", 0)


def test_a_dead_gateway_relocks_and_the_schedule_returns_after_the_restart(world):
    schedule(world)
    world.crash(restart_s=15, relock=False)
    world.run(11)
    assert not world.door.released
    world.run(6)
    assert world.door.released
    assert modes(world) == ["scheduled/schedule", "normal/restart", "scheduled/schedule"]


def test_the_schedule_outlives_a_lost_journal(world):
    schedule(world)
    world.stop()
    world.lose_journal()
    world.start().run(2)
    assert front(world).items() >= {"mode": "scheduled", "schedule_version": 1}.items()


def test_the_schedule_returns_after_the_boards_power_cut(world):
    schedule(world)
    world.board.set_power(False)
    world.run(20)
    assert front(world)["mode"] == "normal"
    world.board.set_power(True)
    world.run(5)
    assert (world.door.released, front(world)["mode"]) == (True, "scheduled")


def test_a_lock_that_does_not_release_is_tried_less_and_less_often(world):
    world.door.jam()
    schedule(world, hours=hours(end="09:00"))
    world.run(600)
    assert (front(world)["mode"], world.door.pulses) == ("normal", 15)
    world.door.jam(None)
    world.run(61)
    assert world.door.released


def test_lockdown_overrides_it_and_resume_does_not_end_it(world):
    schedule(world)
    for action, released in (("resume", True), ("lockdown", False), ("resume", True)):
        world.command(action)
        world.run(2)
        assert world.door.released == released
    assert modes(world) == ["scheduled/schedule", "lockdown/lockdown", "normal/resume", "scheduled/schedule"]


def test_openings_and_holds_neither_break_the_schedule_nor_end_with_it(world):
    schedule(world)
    assert world.command()["outcome"] == world.command("hold_open", duration_s=15)["outcome"] == "confirmed"
    world.run(110 - world.now)
    world.command("hold_open", duration_s=30)
    world.run(29)
    assert (world.door.released, world.door.releases) == (True, 1)
    world.run(2)
    assert not world.door.released
    assert modes(world)[1:] == [
        "hold_open/hold_open",
        "scheduled/time_over",
        "hold_open/hold_open",
        "normal/time_over",
    ]


def test_a_door_may_stand_open_within_its_hours(world):
    schedule(world)
    world.door.push()
    world.run(100)
    assert front(world)["alarms"] == []


def test_a_step_of_the_clock_out_of_the_hours_relocks(world):
    schedule(world)
    world.clock_error_s = 3600
    world.run(0.6)
    assert not world.door.released


@pytest.mark.parametrize("battery", ["good", "flat", "missing"])
@pytest.mark.parametrize("offline_clock", ["auto", "rtc", "refuse", "last_known"])
def test_after_a_reboot_it_runs_only_by_a_battery_clock(offline_clock, battery):
    runs = battery == "good" and offline_clock in ("auto", "rtc")
    with store(clock="auto", offline_clock=offline_clock) as world:
        world.battery_clock.state = battery
        schedule(world.start())
        world.run(1)
        world.reboot()
        world.run(45)
        assert world.door.released == runs
        assert [each["active"] for each in world.events("clock_unknown")] == ([] if runs else [True])


def test_it_ends_with_its_key_and_revives_under_a_new_one(world):
    rotate(world, key := PrivateKey.generate("desk", actions=["set_schedule"]))
    schedule(world, key=key)
    rotate(world)
    world.run(1)
    assert (world.door.released, front(world)["alarms"]) == (False, ["schedule_ignored"])
    assert schedule(world) == "stored"
    assert (world.door.released, front(world)["alarms"]) == (True, [])


def test_a_schedule_that_the_file_no_longer_allows_is_ignored_and_can_be_removed(world):
    schedule(world)
    world.config.doors["front"] = world.config.doors["front"].model_copy(update={"continuous_duty": False})
    restart(world)
    world.run(2)
    assert (world.door.released, front(world)["alarms"]) == (False, ["schedule_ignored"])
    assert (schedule(world, 2, hours=None), front(world)["alarms"]) == ("stored", [])


def test_the_alarm_for_a_damaged_file_stays_until_every_door_is_set_again():
    doors = {name: {"board": "main", "relay": n, "continuous_duty": n < 3} for n, name in enumerate("abc", 1)}
    with World(doors=doors) as world:
        (world.state_dir / SCHEDULES_FILE.name).write_text("{")
        world.start().command("set_schedule", "a", schedule_version=1)
        restart(world)
        assert world.status()["alarms"] == ["schedule_ignored"]
        world.command("set_schedule", "b", schedule_version=1)
        assert world.status()["alarms"] == []


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2, "doors": {}}', '{"format": 1, "doors": {"a": 1}}'])
def test_a_damaged_file_is_an_alarm_and_never_stops_a_start(world, text):
    (path := world.state_dir / SCHEDULES_FILE.name).write_text(text)
    restart(world)
    assert (world.status()["alarms"], cause(world.command())) == (["schedule_ignored"], "lock")
    path.unlink()
    restart(world)
    assert world.status()["alarms"] == []
