"""Each row of the outcome table, and the timing promises around it."""

from pathlib import Path

import pytest

from gateway.edge.config.model import Config
from tests.simulation.world import World

LOCK, CONTACT, ALL = ("lock_sensor",), ("door_contact",), ("lock_sensor", "door_contact", "exit_button")


def board(driver="waveshare", **more):
    return {"main": {"driver": driver, "link": "/dev/simulated", **more}}


def why(result):
    return f"{result['outcome']}/{result.get('evidence') or result['reason']}"


def switch_ons(simulated):
    return [request for request in simulated.requests if request.kind in ("on", "pulse")]


def push_soon(world):
    world.time.after(0.4, world.door.force)


def leave_soon(world):
    world.time.after(0.2, world.door.press_exit)
    push_soon(world)


def cut_lock(world):
    world.door.cut_wire("lock_sensor")


def jam(world):
    world.door.jam("locked")


def kill_relay(world):
    world.board.set_relay_fault(1, "dead")


def lose_reads_mid_pulse(world):
    world.time.after(0.1, lambda: world.board.inject("lost_reply", 3, only="reads"))


@pytest.mark.parametrize("driver", ["waveshare", "modbus"])
@pytest.mark.parametrize(
    ("sensors", "faults", "expected"),
    [
        (ALL, [], "confirmed/lock"),
        (ALL, [lambda w: w.board.inject("lost_reply", 1, only="writes")], "confirmed/lock"),
        (ALL, [cut_lock, push_soon], "confirmed/door"),
        ((), [], "confirmed/relay"),
        (LOCK, [lambda w: w.door.jam("released"), lambda w: w.run(1)], "confirmed/relay"),
        (ALL, [lambda w: w.board.set_silent(True), lambda w: w.run(2)], "failed/device_unreachable"),
        (ALL, [lambda w: w.bus.unplug(), lambda w: w.run(0.01)], "failed/device_unreachable"),
        (ALL, [kill_relay], "failed/relay_did_not_switch"),
        (CONTACT, [kill_relay, push_soon], "failed/relay_did_not_switch"),
        (ALL, [jam], "failed/lock_did_not_release"),
        (LOCK, [jam], "unknown/lock_did_not_release"),
        (LOCK, [cut_lock], "unknown/lock_did_not_release"),
        (ALL, [cut_lock, leave_soon], "unknown/lock_did_not_release"),
        (
            ALL,
            [cut_lock, lambda w: w.door.cut_wire("door_contact"), lambda w: w.run(1)],
            "unknown/lock_did_not_release",
        ),
        (ALL, [jam, lose_reads_mid_pulse], "unknown/readback_lost"),
        (ALL, [lambda w: w.board.inject("lost_request", 1, only="writes")], "unknown/readback_lost"),
        (ALL, [lambda w: w.board.go_silent_after_next_pulse()], "unknown/readback_lost"),
        ((), [lambda w: w.bus.set_echo(True), lambda w: w.board.set_silent(True)], "unknown/readback_lost"),
    ],
)
def test_the_outcome_is_what_readback_showed(driver, sensors, faults, expected):
    with World(board(driver), sensors=sensors) as world:
        world.start().run(1)
        for fault in faults:
            fault(world)
        sent_at = world.now
        result = world.send(token := world.sign())
        assert why(result) == expected
        assert world.now - sent_at < 1 + 3
        world.site.clear()
        world.run(10)
        assert world.send(token) == result
        assert len(switch_ons(world.board)) <= ("unreachable" not in expected)
        assert not world.board.relay(1)


@pytest.mark.parametrize(
    ("board_keys", "released_when", "open_when", "witness"),
    [
        ({}, "off", None, "lock_sensor"),
        ({}, "on", "off", "door_contact"),
        ({}, "on", "on", None),
        ({"driver": "gpio", "link": "pinctrl-bcm2711", "relay_on_when": "high"}, "off", None, None),
        ({"driver": "gpio", "link": "pinctrl-bcm2711", "relay_on_when": "high"}, "on", None, "lock_sensor"),
        ({"driver": "numato"}, "off", None, None),
        ({"driver": "numato"}, "on", "off", "door_contact"),
    ],
)
def test_a_witness_is_a_sensor_that_a_cut_wire_would_change(board_keys, released_when, open_when, witness):
    door = {"board": "main", "relay": 1, "lock_sensor": {"input": 2, "released_when": released_when}}
    door["door_contact"] = open_when and {"input": 3, "open_when": open_when}
    files = dict.fromkeys(("id", "state_dir", "signing_key", "trusted_keys"), "unused")
    tables = {"gateway": files, "boards": board(**board_keys), "doors": {"front": door}}
    assert Config.model_validate(tables, context={"folder": Path()}).witness("front") == witness


@pytest.mark.parametrize(("pulse_s", "silent_s"), [(3, 1.2), (30, 10)])
def test_somebody_who_enters_between_two_reads_of_the_witness_is_not_failed(pulse_s, silent_s):
    with World(door={"pulse_s": pulse_s}) as world:
        cut_lock(world.start())
        delivery = world.submit(world.sign())
        world.run(0.5)
        world.board.set_silent(True)
        assert world.door.push()
        world.run(silent_s - 0.2)
        world.door.close()
        world.board.clear()
        world.wait(lambda: delivery.answer)
        assert why(delivery.answer) == "unknown/lock_did_not_release"


def test_somebody_who_enters_while_a_slow_lock_moves_back_is_not_failed():
    with World(door={"sim": {"travel_s": 0.4}}) as world:
        cut_lock(world.start())
        delivery = world.submit(world.sign())
        world.run(1.35)
        assert world.door.push()
        world.wait(lambda: delivery.answer)
        assert why(delivery.answer) == "unknown/lock_did_not_release"


def test_without_readback_only_the_door_can_confirm():
    boards = {**board("lcus"), "io": {"driver": "modbus", "link": "tcp://simulated"}}
    contact = {"input": 1, "open_when": "off", "board": "io"}
    with World(boards, sensors=(), door={"door_contact": contact}) as world:
        assert why(world.start().command()) == "unknown/no_readback"
        world.run(2)
        push_soon(world)
        assert why(world.command()) == "confirmed/door"


@pytest.mark.parametrize("late_s", [0.35, 0.5, 0.8, 1.4, 3])
def test_a_late_reply_from_an_earlier_pulse_confirms_nothing(late_s):
    with World(sensors=(), door={"pulse_s": 0.3}) as world:
        world.start().command()
        world.board.inject("late_reply", 1, only="reads", delay_s=late_s)
        world.run(0.32)
        kill_relay(world)
        assert world.command(duration_s=4)["outcome"] != "confirmed"


def test_linkage_mode_is_named_in_the_result():
    with World() as world:
        world.start().board.set_mode(1, "linkage")
        result = world.command()
        assert (why(result), "linkage mode" in result["detail"]) == ("failed/relay_did_not_switch", True)


@pytest.mark.parametrize("driver", ["waveshare", "modbus"])
@pytest.mark.parametrize(("second_s", "ends_s"), [(4, 6), (0.5, 4)])
def test_an_open_during_a_release_extends_it_and_never_shortens_it(driver, second_s, ends_s):
    with World(board(driver)) as world:
        began_at = world.start().now
        world.command(duration_s=4)
        world.run(began_at + 2 - world.now)
        assert why(world.command(duration_s=second_s)) == "confirmed/lock"
        world.wait(lambda: not world.board.relay(1))
        assert world.now - began_at == pytest.approx(ends_s, abs=0.25)
        assert world.door.pulses == 1


def test_no_read_precedes_the_write():
    with World(board(poll_s=60)) as world:
        world.start().run(20)
        reads = world.board.reads
        world.submit(world.sign())
        world.wait(lambda: world.board.relay(1))
        assert world.board.reads == reads


def test_a_command_that_expires_in_our_own_queue_is_not_written():
    with World() as world:
        world.start().disk.latency_s = 4
        assert (why(world.command(lifetime=3)), world.door.pulses) == ("failed/expired", 0)


@pytest.mark.parametrize("jump_s", [-1.8e9, -7 * 86400, 3600])
@pytest.mark.parametrize("driver", ["waveshare", "modbus"])
def test_a_jump_of_the_clock_does_not_change_a_pulse(driver, jump_s):
    with World(board(driver), door={"pulse_s": 3}) as world:
        began_at = world.start().now
        world.command()
        world.clock_error_s = jump_s
        world.wait(lambda: not world.board.relay(1))
        assert world.now - began_at == pytest.approx(3, abs=0.15)


def test_the_rate_limit_counts_a_minute_and_not_repeats():
    with World(door={"max_opens_per_minute": 2}) as world:
        token = world.start().sign()
        assert [why(world.send(token)) for _ in range(3)] == ["confirmed/lock"] * 3
        assert [why(world.command()) for _ in range(2)] == ["confirmed/lock", "failed/rate_limited"]
        world.run(60)
        assert why(world.command()) == "confirmed/lock"


def test_over_64_waiting_for_a_board_is_busy():
    with World(board(timeout_s=1), door={"max_opens_per_minute": 1000}) as world:
        world.start().board.set_silent(True)
        world.run(5)
        sent = [world.submit(world.sign()) for _ in range(70)]
        world.wait(lambda: all(each.answer for each in sent))
        assert [why(each.answer) for each in sent] == ["failed/device_unreachable"] * 64 + ["failed/busy"] * 6


def test_a_silent_board_is_offline_within_two_seconds_and_its_state_unknown():
    with World() as world:
        world.start().run(1)
        world.board.set_silent(True)
        world.run(2)
        front = world.status()["doors"]["front"]
        assert front == {
            "lock": "unknown",
            "contact": "unknown",
            "mode": "normal",
            "alarms": ["board_offline"],
        }
        world.board.set_silent(False)
        assert why(world.command()) == "confirmed/lock"


def test_a_dead_board_costs_its_neighbour_one_timeout_now_and_then():
    boards = {
        name: {"driver": "modbus", "link": "/dev/simulated", "unit": unit}
        for unit, name in enumerate("ab", 1)
    }
    doors = {"front": {"board": "a", "relay": 1, "pulse_s": 1}}
    doors |= {f"dead-{relay}": {"board": "b", "relay": relay} for relay in range(1, 9)}
    with World(boards, doors) as world:
        world.site.boards["b"].set_silent(True)
        world.start().run(5)
        waits = []
        for _ in range(50):
            world.run(1.37)
            waits.append(world.command()["timings_ms"]["write"] / 1000)
        assert max(waits) < 0.3 + 0.05
        assert sum(wait > 0.05 for wait in waits) < 15


def test_a_slow_disk_does_not_delay_a_relock():
    with World(board("modbus")) as world:
        world.start().submit(world.sign())
        world.wait(lambda: world.board.relay(1))
        world.disk.latency_s = 20
        world.wait(lambda: not world.board.relay(1), 1.1)


def test_the_switch_off_at_start_is_retried_until_the_board_answers():
    with World(board("modbus")) as world:
        world.board.set_relay(1, True)
        world.board.set_silent(True)
        world.start().run(30)
        world.board.set_silent(False)
        world.wait(lambda: not world.board.relay(1), 2)


def test_a_door_that_opened_between_slow_polls_confirms_nothing():
    with World(board(poll_s=30)) as world:
        world.start().run(10)
        reads = world.board.reads
        world.wait(lambda: world.board.reads >= reads + 2, 1.1)
        world.run(0.5)
        jam(world)
        world.door.force()
        assert why(world.command()) == "unknown/lock_did_not_release"


def test_a_lock_that_moves_after_a_short_pulse_is_not_called_jammed():
    with World(sensors=LOCK, door={"pulse_s": 0.2}) as world:
        jam(world.start())
        world.time.after(0.35, world.board.set_input, 1, True)
        assert why(world.command()) == "confirmed/lock"


@pytest.mark.parametrize("after_s", [4.4, 4.8, 5.2, 5.6])
def test_listening_for_a_late_reply_delays_no_write(after_s):
    with World(board("modbus", sim={"latency_s": 0.08}), door={"pulse_s": 0.5}) as world:
        world.start().run(6)
        world.board.inject("lost_reply", 1, only="reads")
        world.run(after_s)
        world.board.drain_requests()
        assert world.command()["timings_ms"]["write"] < 200
        world.run(2)
        on, off, *_ = world.board.requests
        assert off.time - on.time < 0.5 + 0.1
