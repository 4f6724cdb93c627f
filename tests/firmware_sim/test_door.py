from concurrent.futures import ThreadPoolExecutor

import pytest

from firmware_sim import Change, Wire
from tests.firmware_sim.bench import FLASH, Bench


def test_an_entry_is_recorded_at_exact_times_however_late_anyone_looks():
    bench = Bench()
    door = bench.door(travel_s=0.25)
    seen = []
    bench.site.observe(lambda change: seen.append((change, door.released)))
    bench.ask(FLASH)
    assert not door.push()
    bench.now = 0.5
    assert door.push()
    bench.now = 60
    door.close()
    assert seen == [
        (Change(0, "relay", "main", True, relay=1), False),
        (Change(0.25, "lock", "front", True, cause="relay"), True),
        (Change(0.5, "door", "front", True, cause="push"), True),
        (Change(0.7, "relay", "main", False, relay=1), True),
        (Change(0.95, "lock", "front", False), False),
        (Change(60, "door", "front", False), False),
    ]
    assert bench.site.drain_changes() == [change for change, _ in seen]
    assert (bench.site.changes, door.releases, door.pulses) == ([], 1, 1)


def test_a_pulse_shorter_than_the_travel_releases_nothing():
    bench = Bench()
    door = bench.door(travel_s=1)
    bench.ask(FLASH)
    bench.now = 5
    assert (door.pulses, door.releases) == (1, 0)


@pytest.mark.parametrize(
    ("lock", "released", "sensor"), [("strike", False, False), ("maglock", False, True), ("bolt", True, True)]
)
def test_a_door_still_open_after_the_pulse(lock, released, sensor):
    bench = Bench()
    door = bench.door(lock=lock, travel_s=0)
    bench.ask(FLASH)
    door.push()
    bench.now = 5
    assert (door.released, bench.board.input(1), bench.board.input(2)) == (released, sensor, False)
    door.close()
    assert (door.released, bench.board.input(1), bench.board.input(2)) == (False, False, True)


@pytest.mark.parametrize("lock", ["strike", "maglock", "bolt"])
def test_forcing_is_not_a_release(lock):
    door = Bench().door(lock=lock, travel_s=0)
    door.force()
    assert (door.is_open, door.releases) == (True, 0)


@pytest.mark.parametrize("wired", [True, False])
def test_exit_button_reaches_the_lock_only_if_wired_to_it(wired):
    bench = Bench()
    door = bench.door(travel_s=0, exit_wired=wired)
    door.press_exit()
    assert (door.released, bench.board.input(3), door.pulses) == (wired, True, 0)
    door.release_exit()
    assert (door.released, bench.board.input(3)) == (False, False)


def test_override_works_with_the_board_dead():
    bench = Bench()
    door = bench.door(travel_s=0)
    bench.board.set_power(False)
    door.set_override(True)
    assert door.push()


def test_fire_releases_maglocks_only():
    bench = Bench()
    maglock = bench.door(lock="maglock", travel_s=0)
    strike = bench.site.add_door("back", "main", 2, travel_s=0)
    bench.site.add_fire_input(Wire(8, "off", "main"))
    assert bench.board.input(8)
    bench.site.set_fire(True)
    assert (maglock.released, strike.released, bench.board.input(8)) == (True, False, False)


@pytest.mark.parametrize(
    ("jam", "states"),
    [("locked", [False] * 3), ("released", [True] * 3), ("after_release", [False, True, True])],
)
def test_jams_before_during_and_after_a_pulse(jam, states):
    bench = Bench()
    door = bench.door(travel_s=0)
    door.jam(jam)
    before = door.released
    bench.ask(FLASH)
    during = door.released
    bench.now = 1
    assert [before, during, door.released] == states
    door.jam(None)
    assert not door.released


def test_a_cut_wire_on_another_board_reads_off():
    bench = Bench()
    other = bench.bus.add_board("other", "modbus", unit=2)
    door = bench.door(door_contact=Wire(5, "off", other))
    assert other.input(5)
    door.cut_wire("door_contact")
    assert not other.input(5)
    door.clear()
    assert other.input(5)


def test_chatter_flips_the_contact_and_not_the_door():
    bench = Bench()
    door = bench.door()

    def levels():
        for _ in range(30):
            bench.now += 0.1
            yield bench.board.input(2)

    door.set_chatter(True)
    assert (set(levels()), bench.site.changes) == ({True, False}, [])
    door.set_chatter(False)
    assert set(levels()) == {True}


def test_a_refused_door_leaves_its_inputs_free():
    bench = Bench()
    bench.door()
    with pytest.raises(ValueError, match="relay 1 of board 'main' already has a door"):
        bench.site.add_door("back", "main", 1, lock_sensor=Wire(5))
    with pytest.raises(ValueError, match="input 1 of board 'main' is already wired"):
        bench.site.add_door("back", "main", 2, lock_sensor=Wire(5), door_contact=Wire(1))
    assert bench.site.add_door("back", "main", 2, lock_sensor=Wire(5)).relay == 2


def test_threads_lose_no_count_and_the_record_stays_bounded():
    bench = Bench()
    door = bench.door(travel_s=0)

    def pulse(_):
        for _ in range(1000):
            with bench.site.frozen():
                bench.board.set_relay(1, True)
                bench.board.set_relay(1, False)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(pulse, range(4)))
    assert (door.releases, len(bench.site.changes)) == (4000, 10_000)
