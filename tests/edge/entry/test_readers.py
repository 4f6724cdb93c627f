"""What a reader's codes may do in bulk: repeats, guesses and floods. And the alarms of a reader."""

import pytest

from gateway.edge.entry.refused_codes import BURST
from tests.edge.entry.test_credentials import DOORS, PIN, cause, restart
from tests.simulation.world import World

# The second has a board's name, which must not put its alarms on that board's doors.
READERS = {
    "entrance": {"doors": ["front"], "digits": "pin"},
    "main": {"doors": ["side"], "digits": "pin", "passes": False},
}


@pytest.fixture
def world():
    boards = {"main": {"driver": "waveshare", "link": "/dev/simulated", "poll_s": 10}}
    with World(boards, DOORS, readers=READERS) as world:
        world.start().grant("g-1", PIN)
        yield world


def guess(world, count, every_s=1.0, kind="pin"):
    for number in range(count):
        world.readers["entrance"].send(kind, f"{number:08}")
        world.run(every_s)


def alarms(world, name):
    return [(each["reader"], each["active"]) for each in world.events(name)]


def test_only_readers_that_scan_passes_are_in_the_enrolment_record(world):
    assert world.config.pass_doors() == ("front",)


def test_a_code_held_at_a_scanner_is_one_presentation_and_extends_nothing(world):
    token = world.issue_pass(uses=2)
    for _ in range(10):
        world.readers["entrance"].send("pass", token)
        world.run(2.9)
    assert (world.door.pulses, len(world.events("presented")), world.door.released) == (1, 1, False)
    world.run(0.2)
    assert cause(world.present(token)) == "lock"


def test_five_unknown_pins_shut_only_that_reader_and_only_to_pins(world):
    world.grant("card", "4711", kind="card")
    world.grant("side", PIN, "side")
    guess(world, 4)
    assert cause(world.present(PIN)) == "lock"
    guess(world, 1)
    assert cause(world.present(PIN)) == "locked_out"
    others = [world.present("4711", "card"), world.present(world.issue_pass()), world.command()]
    assert {each["outcome"] for each in [*others, world.present(PIN, reader="main")]} == {"confirmed"}
    status = world.status()
    assert (status["alarms"], status["readers"]["entrance"]["alarms"]) == (["guessing"], ["guessing"])
    world.run(45)
    assert cause(world.present(PIN)) == "lock"
    assert alarms(world, "guessing") == [("entrance", True), ("entrance", False)]


def test_cards_are_counted_apart(world):
    guess(world, 4)
    guess(world, 5, kind="card")
    assert (cause(world.present("4711", "card")), cause(world.present(PIN))) == ("locked_out", "lock")


def lockouts_s(world):
    times = [each["iat"] for each in world.events("guessing")]
    return [round((end - start) / 10) * 10 for start, end in zip(times[::2], times[1::2], strict=True)]


def test_lockouts_double_up_to_fifteen_minutes_until_a_quiet_hour(world):
    for wait_s in (60, 120, 240, 480, 900, 3600, 60):
        guess(world, 5)
        world.run(wait_s + 2)
    assert lockouts_s(world) == [60, 120, 240, 480, 900, 900, 60]


def test_thirty_slow_guesses_in_an_hour_shut_the_reader(world):
    guess(world, 29, every_s=20)
    assert not world.events("guessing")
    guess(world, 1)
    assert cause(world.present(PIN)) == "locked_out"


@pytest.mark.parametrize("how", ["restart", "reboot"])
def test_neither_a_restart_nor_a_reboot_resets_the_count(world, how):
    def interrupt():
        world.crash() if how == "restart" else world.reboot()
        world.wait(lambda: world.gateway)

    guess(world, 4)
    interrupt()
    guess(world, 1)
    interrupt()
    assert cause(world.present(PIN)) == "locked_out"
    world.run(60)
    assert alarms(world, "guessing") == [("entrance", True), ("entrance", False)]


def test_a_lost_reader_is_an_alarm_until_it_returns_even_after_a_restart(world):
    reader = world.readers["main"]
    for plugged in (False, True, False):
        reader.plug(plugged)
        world.run(1)
    assert not world.events("reader_offline")
    world.run(2)
    status = world.status()
    assert status["readers"]["main"] == {"online": False, "alarms": ["reader_offline"]}
    assert status["doors"]["side"]["alarms"] == []
    world.crash()
    reader.plug(True)
    world.run(5)
    assert alarms(world, "reader_offline") == [("main", True), ("main", False)]


def test_a_tap_sees_each_code_before_it_is_judged(world):
    world.gateway.entry.readers["entrance"].taps.append((seen := []).append)
    world.present("4711", "card")
    assert [(code.kind, code.text) for code in seen] == [("card", "4711")]


@pytest.mark.parametrize("kind", ["pin", "pass"])
def test_a_flood_neither_fills_the_journal_nor_delays_a_command_nor_spoils_the_next_code(world, kind):
    calm_ms = world.command()["timings_ms"]["total"]
    world.run(5)
    records, total = len(world.stored()), 20_000
    for number in range(total):
        text = f"{number:08}" if kind == "pin" else f"e30.e30.{number}"
        world.time.after(number / 1000, world.readers["entrance"].send, kind, text)
    world.run(10)
    assert world.command()["timings_ms"]["total"] <= calm_ms + 5
    world.run(10)
    world.readers["entrance"].send("pass", world.issue_pass())
    world.run(70)
    events = world.events("presented")
    assert sum(each.get("count", 1) for each in events) == total + 1
    assert [cause(each) for each in events].count("lock") == 1
    assert len(world.stored()) - records < BURST + 15


def test_refusals_that_were_held_back_are_reported_at_a_stop(world):
    guess(world, BURST + 20, every_s=0.02)
    world.stop()
    world.start()
    restart(world)
    world.run(2)
    assert sum(each.get("count", 1) for each in world.events("presented")) == BURST + 20
