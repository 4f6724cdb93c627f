"""`configure`: what it may change, its version, and what a restart keeps."""

import shutil

import pytest

from gateway.edge.journal.state_files import SETTINGS_FILE
from tests.simulation.world import World
from tests.support.programs import ROOT

FIXTURE = ROOT / "tests/edge/journal/remote_settings_1" / SETTINGS_FILE.name


def configure(world, version, **front):
    return world.command("configure", None, config_version=version, settings={"doors": {"front": front}})


def pulse_s(world):
    began_at = world.now
    assert world.command()["outcome"] == "confirmed"
    world.wait(lambda: not world.board.relay(1))
    return round(world.now - began_at)


def change_file(world, **front):
    door = world.config.doors["front"].model_copy(update=front)
    world.config = world.config.model_copy(update={"doors": {"front": door}})


def test_it_applies_at_once_and_the_next_one_replaces_it_whole():
    with World() as world:
        before = world.start().status()
        result = configure(world, 1, pulse_s=5)
        assert (result["outcome"], result["evidence"], result["config_version"]) == ("confirmed", "stored", 1)
        assert pulse_s(world) == 5
        after, (event,) = world.status(), world.events("config_changed")
        assert (before["config_version"], after["config_version"], event["config_version"]) == (0, 1, 1)
        assert before["config_hash"] != after["config_hash"] == event["config_hash"]
        configure(world, 2)
        assert (pulse_s(world), world.status()["config_hash"]) == (1, before["config_hash"])


def test_an_alarm_follows_its_new_time():
    with World() as world:
        configure(world.start(), 1, held_open_s=4)
        world.command()
        world.door.push()
        world.run(7)
        assert world.status()["doors"]["front"]["alarms"] == ["held_open"]


def test_it_survives_a_crash_and_the_loss_of_the_journal():
    with World() as world:
        configure(world.start(), 3, pulse_s=5)
        world.crash(restart_s=None)
        world.run(1)
        world.lose_journal()
        world.start().run(70)
        assert (pulse_s(world), world.status()["config_version"]) == (5, 3)


def test_the_version_must_rise():
    with World() as world:
        configure(world.start(), 2, pulse_s=5)
        assert configure(world, 2, pulse_s=5.0)["outcome"] == "confirmed"
        assert configure(world, 2, pulse_s=6)["reason"] == "stale_version"
        assert configure(world, 1, pulse_s=5)["reason"] == "stale_version"
        assert (pulse_s(world), len(world.events("config_changed"))) == (5, 1)


def test_of_two_at_once_with_one_version_only_one_is_taken():
    with World() as world:
        world.start()
        settings = [{"doors": {"front": {"pulse_s": seconds}}} for seconds in (4, 6)]
        sent = [world.submit(world.sign("configure", None, config_version=1, settings=s)) for s in settings]
        world.wait(lambda: all(each.answer for each in sent))
        assert [each.answer.get("reason") for each in sent] == [None, "stale_version"]
        assert pulse_s(world) == 4


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (None, "settings"),
        ({"mqtt": {"url": "mqtt://elsewhere"}}, "only doors"),
        ({"doors": {"front": 5}}, "only doors"),
        ({"doors": {"front": {"pulse_s": 5}, "back": {}}}, "doors.back"),
        *(
            ({"doors": {"front": {"held_open_s": 9, **values}}}, next(iter(values)))
            for values in (
                {"relay": 2},
                {"max_pulse_s": 60},
                {"pulse_s": 31},
                {"pulse_s": 0.4},
                {"pulse_s": 0.1, "lock_travel_s": 0},
                {"pulse_s": 2.55},
                {"pulse_s": "5"},
                {"pulse_s": True},
                {"pulse_s": 10**400},
                {"relock_s": None},
                {"lock_travel_s": 2},
                {"max_opens_per_minute": 9},
                {"held_open_s": 0},
                {"held_open_s": 10**400},
                {"forced_alarm": True},
            )
        ),
    ],
)
def test_anything_else_is_refused_and_changes_nothing(settings, named):
    with World(sensors=("lock_sensor",)) as world:
        before = world.start().status()
        result = world.command("configure", None, config_version=1, settings=settings)
        assert result["reason"] == "invalid_command"
        assert named in result["detail"]
        assert world.status()["config_hash"] == before["config_hash"]
        assert not (world.state_dir / SETTINGS_FILE.name).exists()


def test_a_shorter_pulse_keeps_the_files_limit_on_duration():
    with World(door={"pulse_s": 60}) as world:
        configure(world.start(), 1, pulse_s=2)
        assert world.command(duration_s=50)["outcome"] == "confirmed"


def test_a_value_that_the_file_no_longer_allows_is_ignored_with_an_alarm():
    with World() as world:
        configure(world.start(), 1, pulse_s=20, held_open_s=4)
        world.stop()
        change_file(world, max_pulse_s=10)
        assert world.start().status()["alarms"] == ["setting_ignored"]
        assert (pulse_s(world), world.gateway.doors["front"].settings.held_open_s) == (1, 4)
        assert "doors.front.pulse_s" in world.events("setting_ignored")[0]["detail"]
        configure(world, 2, pulse_s=8)
        assert (pulse_s(world), world.status()["alarms"]) == (8, [])


def test_a_damaged_file_does_not_shut_the_store():
    with World() as world:
        (world.state_dir / SETTINGS_FILE.name).write_bytes(b"\0" * 90)
        assert (world.start().status()["alarms"], pulse_s(world)) == (["setting_ignored"], 1)
        world.stop()
        (world.state_dir / SETTINGS_FILE.name).unlink()
        assert world.start().status()["alarms"] == []


def test_the_first_format_of_the_file_is_read():
    with World() as world:
        shutil.copy(FIXTURE, world.state_dir)
        assert (world.start().status()["config_version"], pulse_s(world)) == (7, 5)
        assert configure(world, 7, pulse_s=5, held_open_s=False)["outcome"] == "confirmed"
