"""The power and the network are cut for half a day, with the default settings for the clock.

The system clock comes back as it was saved. By it, the short pass is valid and the door `early` is open.
"""

import datetime

import pytest

from tests.real_os.store import EmulatedStore, eventually
from tests.support.waiting import wait_for

HOUR = 3600


def hours_around(moment):
    start, end = (datetime.datetime.fromtimestamp(moment + n * HOUR, datetime.UTC) for n in (-2, 2))
    window = {"days": [f"{start:%a}".lower()], "from": f"{start:%H:%M}", "to": f"{end:%H:%M}"}
    return {"time_zone": "UTC", "weekly": [window]}


@pytest.fixture(scope="module")
def cut_off(image, tmp_path_factory):
    """A new store, whose hardware clock was never set, has worked online and then lost its power."""
    with EmulatedStore(tmp_path_factory.mktemp("clocks"), image) as store:
        store.add_reader("scanner", "serial")
        early = store.add_door("early", 2, continuous_duty=True)
        store.add_door("late", 3, continuous_duty=True)
        store.power_on(battery="flat")
        store.set_up()
        for door, moment in (("early", store.clock()), ("late", store.clock() + 12 * HOUR)):
            store.confirm("set_schedule", door, hours=hours_around(moment), schedule_version=1)
        passes = {"short": store.issue_pass("short", 2 * HOUR), "long": store.issue_pass("long", 24 * HOUR)}
        store.wait_for_reader("scanner")
        for token in passes.values():
            with store.one_release():
                store.site.readers["scanner"].scan(token)
        wait_for(lambda: early.released, "the schedule", 60)
        agreed = "SELECT json_extract(value, '$[5]') FROM entry_state WHERE name = 'clock'"
        eventually(lambda: "true" in store.query(agreed), "the kernel to set the hardware clock")
        # A timer does this every hour.
        store.machine.run("fake-hwclock save; sync /etc/fake-hwclock.data")
        store.machine.cut_power()
        wait_for(lambda: not early.released, "the board's timer", 60)
        store.time.ahead_s = 12 * HOUR
        yield store, store.machine.disk, passes


@pytest.fixture
def store(cut_off, tmp_path):
    store, disk, store.passes = cut_off
    store.use_copy_of(disk, tmp_path)
    wait_for(lambda: not any(door.released for door in store.site.doors.values()), "the board's timer", 60)
    return store


def boot_offline(store, battery):
    store.power_on(battery, network=False)
    store.machine.run("systemctl start door-gateway")
    open_files = f"ls -l /proc/{store.service('MainPID')}/fd"
    eventually(lambda: store.machine.run(open_files).count("ttyUSB") == 2, "the board and the scanner")
    assert store.clock() - int(store.machine.run("date +%s")) > 11 * HOUR, "the system clock is not stale"


def present(store, name):
    before = len(store.events("presented"))
    store.site.readers["scanner"].scan(store.passes[name])
    [event] = eventually(lambda: store.events("presented")[before:], "the event")
    return event["outcome"], event.get("reason")


def clock_alarms(store):
    return [each["active"] for each in store.events("clock_unknown")]


def pulses(store):
    return {name: door.pulses for name, door in store.site.doors.items()}


def test_with_a_good_battery_passes_and_schedules_follow_the_true_time(store):
    before = pulses(store)
    boot_offline(store, "good")
    wait_for(lambda: store.site.doors["late"].released, "the schedule", 60)
    assert present(store, "short") == ("failed", "expired")
    with store.one_release():
        assert present(store, "long") == ("confirmed", None)
    assert (pulses(store)["front"], pulses(store)["early"]) == (before["front"] + 1, before["early"])
    assert clock_alarms(store)[-1:] != [True]


@pytest.mark.parametrize("battery", ["flat", "missing"])
def test_without_the_time_every_door_stays_locked_and_the_store_says_why(store, battery):
    before = pulses(store)
    boot_offline(store, battery)
    assert store.machine.run("ls /sys/class/rtc") == {"flat": "rtc0", "missing": ""}[battery]
    eventually(lambda: clock_alarms(store)[-1:] == [True], "the alarm")
    for name in store.passes:
        assert present(store, name) == ("failed", "clock_unknown")
    assert pulses(store) == before

    store.machine.set_network(True)
    eventually(lambda: clock_alarms(store)[-1:] == [False], "the alarm's end")
    wait_for(lambda: store.site.doors["late"].released, "the schedule", 60)
    assert present(store, "short") == ("failed", "expired")
    with store.one_release():
        assert present(store, "long") == ("confirmed", None)
    assert pulses(store)["early"] == before["early"]
