"""A failing disk: relays still go off, and the answers stay true."""

import itertools
import sqlite3

import pytest

from gateway.edge.journal.database import JOURNAL_FILE
from tests.simulation.world import World, read

NO_TIMER = {"main": {"driver": "modbus", "link": "tcp://simulated"}}


def why(result):
    return f"{result['outcome']}/{result.get('evidence') or result['reason']}"


def fail_from(world, number, for_good):
    """Make SQLite itself refuse the statement of that number, and every later one if `for_good`."""
    state = {"count": 0, "armed": True}
    connect = world.disk.connect

    def opener(path):
        db = connect(path)
        execute = db.execute

        def counted(sql, parameters=()):
            state["count"] += 1
            if state["armed"] and (state["count"] >= number if for_good else state["count"] == number):
                raise sqlite3.OperationalError("disk I/O error")
            return execute(sql, parameters)

        db.execute = counted
        return db

    world.disk.connect = opener
    return state


@pytest.mark.parametrize("for_good", [False, True], ids=["once", "for good"])
def test_each_journal_statement_fails_in_turn(for_good):
    for number in itertools.count(1):
        with World(NO_TIMER) as world:
            fault = fail_from(world, number, for_good)
            world.start()
            tokens = [world.sign(lifetime=60), world.sign(door="back", lifetime=60)]
            first = [world.send(token) for token in tokens]
            world.run(2)
            assert not world.board.relay(1)
            if fault["count"] < number:
                break
            fault["armed"] = False
            world.run(8)
            final = [world.send(token) for token in tokens]
            world.run(8)

            for before, after in zip(first, final, strict=True):
                assert before == after or why(before) == "unknown/journal_unavailable"
            assert [why(result) for result in final] == ["confirmed/lock", "failed/unknown_door"]
            assert (world.door.pulses, world.status()["alarms"]) == (1, [])
            assert set(world.stored()) == {token for _, token in world.broker.received}
    assert number > 40


@pytest.mark.parametrize("pragma", ["max_page_count = 1", "query_only = 1"], ids=["full", "read-only"])
def test_a_disk_that_takes_no_more_opens_nothing_until_it_does(pragma):
    with World(door={"max_opens_per_minute": 1000}) as world:
        connect = world.disk.connect

        def limited(path):
            db = connect(path)
            db.execute(f"PRAGMA {pragma}")
            return db

        world.start().stop()
        world.disk.connect = limited
        world.start()
        for _ in range(50):
            result = world.command(sub="x" * 1000)
            world.run(2)
            if "seq" not in result:
                break
        for _ in range(20):
            pulses = world.door.pulses
            result = world.command(sub="x" * 1000)
            world.run(2)
        assert (why(result), world.door.pulses) == ("unknown/journal_unavailable", pulses)
        assert (world.status()["alarms"], world.board.relay(1)) == (["journal_fault"], False)
        world.crash()
        world.disk.connect = connect
        world.wait(lambda: world.gateway)
        assert why(world.command()) == "confirmed/lock"


def test_a_commit_that_was_stored_though_it_failed_never_acts():
    with World() as world:
        world.start().run(3)
        world.disk.fail("lying", 1)
        token = world.sign()
        assert why(world.send(token)) == "unknown/journal_unavailable"
        assert (why(world.send(token)), world.door.pulses) == ("unknown/interrupted", 0)


def scribble(world):
    with (world.state_dir / JOURNAL_FILE).open("r+b") as file:
        file.seek(4096)
        file.write(b"\xa5" * 4096 * 4)


@pytest.mark.parametrize(
    ("lose", "kept"),
    [
        (lambda w: w.lose_journal(), 0),
        (lambda w: w.lose_journal(damage=True), 1),
        (lambda w: (w.state_dir / JOURNAL_FILE).write_bytes(b""), 0),
        (scribble, 1),
    ],
    ids=["missing", "garbage", "emptied", "bad pages"],
)
def test_a_lost_journal_neither_repeats_nor_denies(lose, kept):
    with World() as world:
        exp = world.start().true_time() + 59
        token = world.sign(jti="before", exp=exp)
        epoch = world.send(token)["epoch"]
        world.stop()
        lose(world)
        assert why(world.start().send(token)) == "unknown/journal_lost"
        world.run(30)
        world.crash()
        world.wait(lambda: world.gateway)
        world.run(60)
        assert why(world.command()) == "unknown/journal_lost"
        world.run(7)
        assert why(world.command(jti="before", iat=exp, exp=exp)) == "unknown/journal_lost"
        assert world.door.pulses == 1
        result = world.command()
        assert (why(result), result["epoch"] != epoch) == ("confirmed/lock", True)
        assert len(list(world.state_dir.glob("damaged-*.sqlite"))) == kept
        assert [event["active"] for event in world.events("journal_fault")] == [True, False]


def test_damage_found_while_running_is_a_loss():
    with World() as world:
        world.start().send(token := world.sign(lifetime=60))
        world.run(3)
        world.disk.fail("damage", 1)
        assert [why(world.send(token)) for _ in range(2)] == [
            "unknown/journal_unavailable",
            "unknown/journal_lost",
        ]
        world.run(70)
        assert (why(world.command()), world.door.pulses) == ("confirmed/lock", 2)


def test_a_journal_is_dated_once_the_clock_is_trusted():
    with World(gateway={"clock": "auto"}) as world:
        world.synchronised, world.clock_error_s = False, -7 * 86400
        began = world.start().true_time()
        assert why(world.command(iat=began + 9, exp=began + 9)) == "unknown/journal_lost"
        world.run(100)
        world.synchronised, world.clock_error_s = True, 0
        world.run(2)
        assert why(world.command(iat=began + 9, exp=began + 9)) == "failed/expired"
        assert why(world.command(iat=began - 9, exp=began - 9)) == "unknown/journal_lost"


def test_a_pruned_id_stays_unknown_even_if_the_clock_goes_back():
    with World(gateway={"retention_days": 100 / 86400}) as world:
        token = world.start().sign()
        seq = world.send(token)["seq"]
        ahead = world.sign(iat=world.true_time() + 1000, exp=world.true_time() + 1010)
        refusal = world.send(ahead)
        world.run(320)
        assert seq not in [read(each)["seq"] for each in world.stored()]
        assert world.send(ahead) == refusal
        world.clock_error_s = -320
        assert (why(world.send(token)), world.door.pulses) == ("unknown/journal_lost", 1)
        world.clock_error_s = 0
        assert world.command()["seq"] > refusal["seq"]


def test_status_is_answered_while_the_disk_hangs():
    with World() as world:
        world.start().disk.latency_s = 1000
        assert world.status()["doors"]["front"]["lock"] == "locked"
