"""Each row of the clock's table, for credentials."""

import contextlib

import pytest

from tests.edge.entry.test_credentials import DAY, PIN, cause, restart
from tests.simulation.world import World

ALWAYS = {
    "time_zone": "UTC",
    "weekly": [{"days": ["mon", "tue", "wed", "thu", "fri", "sat", "sun"], "from": "00:00", "to": "24:00"}],
}


@contextlib.contextmanager
def store(offline_clock="auto", clock="auto", battery="missing"):
    gateway = {"clock": clock, "offline_clock": offline_clock}
    with World(gateway=gateway, readers={"entrance": {"doors": ["front"]}}) as world:
        world.battery_clock.state = battery
        world.start().run(2)
        yield world


def power_cut(world, off_s, error_s):
    """The clock comes back wrong by so much, and nothing synchronises it."""
    world.reboot(off_s)
    world.clock_error_s = error_s
    world.run(off_s)
    world.wait(lambda: world.gateway)


def test_a_synchronisation_serves_for_thirty_days_of_its_boot_across_restarts():
    with store() as world:
        # From here on the system itself has forgotten, as with chrony.
        world.synchronised = False
        for days, wanted in ((1, "lock"), (28, "lock"), (1.1, "clock_unknown")):
            world.stop()
            world.run(days * DAY)
            assert cause(world.start().present(world.issue_pass())) == wanted
            assert cause(world.command()) == "nonce_required"


def test_after_a_reboot_only_what_needs_no_clock_opens():
    with store() as world:
        world.grant("plain", PIN, uses=5)
        world.grant("timed", "11223344", valid_until=world.true_time() + DAY)
        token = world.issue_pass()
        power_cut(world, 10, 0)
        causes = [cause(world.present(each)) for each in (PIN, "11223344", token)]
        assert causes == ["lock", "clock_unknown", "clock_unknown"]
        world.synchronised = True
        world.run(1.1)
        assert cause(world.present(token)) == "lock"


def test_an_untrusted_clock_is_tested_before_the_journals_date():
    with store(clock="untrusted") as world:
        assert cause(world.present(world.issue_pass())) == "clock_unknown"
    with store("rtc", clock="untrusted", battery="good") as world:
        assert cause(world.present(world.issue_pass())) == "credentials_lost"


@pytest.mark.parametrize("offline_clock", ["auto", "rtc"])
def test_a_battery_clock_is_believed_unless_it_is_behind(offline_clock):
    with store(offline_clock, battery="good") as world:
        world.grant("g-1", PIN, hours=ALWAYS)
        short, long = world.issue_pass(lifetime=600), world.issue_pass(lifetime=DAY)
        power_cut(world, 13 * 3600, -13 * 3600)
        assert [cause(world.present(each)) for each in (short, long, PIN)] == ["expired", "lock", "lock"]
        world.battery_clock.error_s = -3500
        power_cut(world, 10, 0)
        assert {cause(world.present(each)) for each in (short, long, PIN)} == {"clock_unknown"}


def test_the_last_known_time_runs_on_but_not_through_a_power_cut():
    with store("last_known") as world:
        world.grant("g-1", PIN, hours=ALWAYS)
        ran_out = world.issue_pass(lifetime=120)
        power_cut(world, 3600, -30 * DAY)
        fresh, later = world.issue_pass(), world.issue_pass(nbf=world.true_time() + 1)
        causes = [cause(world.present(each)) for each in (ran_out, fresh, later, PIN)]
        assert causes == ["lock", "lock", "not_yet_valid", "clock_unknown"]
        world.run(170)
        restart(world)
        assert cause(world.present(ran_out)) == "expired"
        power_cut(world, 10, 0)
        assert cause(world.present(ran_out)) == "expired"


@pytest.mark.parametrize("offline_clock", ["rtc", "last_known"])
def test_a_synchronisation_replaces_a_remembered_time_that_was_ahead(offline_clock):
    with store(offline_clock, battery="good") as world:
        for error_s in (400 * DAY, 0):
            world.clock_error_s = error_s
            world.run(2)
        token = world.issue_pass()
        power_cut(world, 10, 0)
        assert cause(world.present(token)) == "lock"


def alarm(world):
    return [each.get("detail") for each in world.events("clock_unknown")]


@pytest.mark.parametrize("offline_clock", ["auto", "rtc"])
def test_a_flat_clock_is_not_believed_once_the_system_has_written_its_saved_time(offline_clock):
    with store(offline_clock, battery="flat") as world:
        token = world.issue_pass(lifetime=7200)
        power_cut(world, DAY, -DAY)
        world.battery_clock.error_s = -DAY
        world.run(40)
        power_cut(world, 10, -DAY)
        world.battery_clock.error_s = -DAY
        assert cause(world.present(token)) == "clock_unknown"
        world.synchronised, world.clock_error_s = True, 0
        world.run(2)
        raised, cleared = alarm(world)
        assert ("flat battery" in raised, cleared) == (True, None)


@pytest.mark.parametrize(
    ("offline_clock", "wanted"), [("auto", "clock_unknown"), ("rtc", "lock"), ("refuse", "clock_unknown")]
)
def test_a_clock_that_was_never_seen_to_agree_needs_the_operators_word(offline_clock, wanted):
    with store(offline_clock) as world:
        world.stop()
        world.battery_clock.state = "good"
        power_cut(world, 3600, -3600)
        assert cause(world.present(world.issue_pass())) == wanted


@pytest.mark.parametrize("offline_clock", ["auto", "rtc"])
@pytest.mark.parametrize("hours", [8, -5])
def test_a_clock_in_local_time_is_not_believed(offline_clock, hours):
    with store(offline_clock, battery="good") as world:
        world.battery_clock.error_s = hours * 3600
        world.run(130)
        power_cut(world, DAY, -DAY)
        assert cause(world.present(world.issue_pass(lifetime=DAY))) == "clock_unknown"


def test_a_reading_far_ahead_is_neither_believed_nor_remembered():
    with store(battery="good") as world:
        token, world.battery_clock.error_s = world.issue_pass(), 9000 * DAY
        power_cut(world, 10, 0)
        assert cause(world.present(token)) == "clock_unknown"
        world.battery_clock.error_s = 0
        world.run(10)
        assert cause(world.present(token)) == "lock"
        world.battery_clock.error_s = 9 * DAY
        world.run(130)
        assert cause(world.present(token)) == "lock"


def test_a_store_that_needs_no_time_has_no_alarm():
    with World(gateway={"clock": "auto"}) as world:
        world.start().grant("plain", PIN)
        power_cut(world, 10, 0)
        world.command("revoke", None, credential="plain")
        world.run(40)
        assert alarm(world) == []
