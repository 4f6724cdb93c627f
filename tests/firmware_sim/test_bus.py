import pytest

from tests.firmware_sim.bench import FLASH, READ_RELAYS, RELAY_OFF, RELAY_ON, Bench, rtu

ALL_OFF = rtu("01 01 01 00")


@pytest.mark.parametrize(("fault", "on"), [("lost_request", []), ("lost_reply", [1])])
def test_only_a_lost_reply_leaves_the_relay_on(fault, on):
    bench = Bench()
    bench.board.inject(fault, 1, only="writes")
    assert bench.ask(READ_RELAYS) == ALL_OFF
    assert (bench.ask(FLASH), bench.on()) == ("", on)
    assert bench.ask(FLASH) == FLASH


def test_a_fault_without_a_count_lasts_until_cleared():
    bench = Bench()
    bench.board.inject("lost_reply", only="reads")
    assert [bench.ask(frame) for frame in (READ_RELAYS, RELAY_OFF, READ_RELAYS)] == ["", RELAY_OFF, ""]
    bench.board.clear("lost_reply")
    assert bench.ask(READ_RELAYS) == ALL_OFF


def test_late_and_split_replies_add_to_the_latency():
    bench = Bench(latency_s=0.25)
    bench.board.inject("late_reply", delay_s=2)
    bench.board.inject("split_reply", delay_s=1)
    (first_s, first), (second_s, second) = bench.chunks(FLASH)
    assert (first_s, second_s, first + second) == (2.25, 3.25, bytes.fromhex(FLASH))


def test_a_corrupt_reply_fails_its_crc():
    bench = Bench()
    bench.board.inject("corrupt_reply")
    for reply in (bench.ask(READ_RELAYS) for _ in range(50)):
        assert reply != rtu(reply[:-6])


def test_a_corrupt_modbus_tcp_reply_has_the_wrong_function():
    bench = Bench(framing="mbap")
    bench.board.inject("corrupt_reply")
    assert bench.ask("00 01 00 00 00 06 01 01 00 00 00 08") == "00 01 00 00 00 04 01 41 01 00"


def test_garbage_comes_before_the_reply_and_follows_the_seed():
    def replies(seed):
        bench = Bench(seed=seed)
        bench.board.inject("garbage")
        return [bench.ask(READ_RELAYS) for _ in range(5)]

    assert replies(1) == replies(1) != replies(2)
    assert all(reply.endswith(" " + ALL_OFF) for reply in replies(1))


def test_local_echo_needs_no_board():
    bench = Bench()
    bench.bus.set_echo(True)
    assert bench.ask(READ_RELAYS) == f"{READ_RELAYS} {ALL_OFF}"
    bench.board.set_silent(True)
    assert (bench.ask(FLASH), bench.on()) == (FLASH, [])


def test_a_board_that_goes_silent_still_ends_its_pulse():
    bench = Bench()
    bench.board.go_silent_after_next_pulse()
    assert bench.ask(RELAY_OFF) == RELAY_OFF
    assert (bench.ask(FLASH), bench.ask(READ_RELAYS), bench.on()) == ("", "", [1])
    bench.now = 1
    bench.site.clear()
    assert bench.ask(READ_RELAYS) == ALL_OFF


@pytest.mark.parametrize(
    ("remembers", "frame", "after"), [(False, RELAY_ON, []), (True, RELAY_ON, [1]), (True, FLASH, [])]
)
def test_power_cycle(remembers, frame, after):
    bench = Bench(remembers_relays=remembers)
    bench.ask(frame)
    bench.board.power_cycle(0.1)
    assert (bench.ask(READ_RELAYS), bench.on()) == ("", [])
    bench.now = 0.1
    assert (bench.ask(READ_RELAYS), bench.on()) == (rtu(f"01 01 01 0{len(after)}"), after)


@pytest.mark.parametrize(
    ("fault", "shows", "frames", "contact", "reads"),
    [
        ("welded", True, [], False, 0),
        ("welded", True, [RELAY_ON, RELAY_OFF], True, 1),
        ("welded", False, [RELAY_ON, RELAY_OFF], True, 0),
        ("dead", True, [RELAY_ON], False, 0),
        ("dead", False, [RELAY_ON], False, 1),
    ],
)
def test_relay_faults(fault, shows, frames, contact, reads):
    bench = Bench()
    bench.board.set_relay_fault(1, fault, shows=shows)
    assert [bench.ask(frame) for frame in frames] == frames
    assert (bench.board.relay(1), bench.ask(READ_RELAYS)) == (contact, rtu(f"01 01 01 0{reads}"))
    bench.board.clear()
    assert bench.board.relay(1) is (frames[-1:] == [RELAY_ON])


@pytest.mark.parametrize(("kind", "on"), [("waveshare", [1]), ("lcus", []), ("numato", [])])
def test_unplugging_ends_connections_and_usb_power(kind, on):
    bench = Bench(kind)
    bench.board.set_relay(1, True)
    bench.bus.unplug()
    with pytest.raises(ConnectionRefusedError):
        bench.bus.connect()
    bench.bus.plug()
    with pytest.raises(ConnectionResetError):
        bench.ask(READ_RELAYS)
    assert not bench.bus.connect().closed
    assert bench.on() == on


def test_wire_time_counts_both_frames_and_queues_exchanges():
    bench = Bench(wire_time=True)
    exchange_s = (8 + 3.5 + 8) * 10 / 9600
    assert [delay for delay, _ in bench.chunks(FLASH + FLASH)] == pytest.approx([exchange_s, 2 * exchange_s])


def test_a_fragment_is_joined_at_once_but_forgotten_after_a_silence():
    bench = Bench()
    assert (bench.ask(FLASH[:8]), bench.ask(FLASH[8:])) == ("", FLASH)
    bench.ask("01 05 02")
    bench.now = 1
    assert bench.ask(READ_RELAYS) == ALL_OFF


def test_boards_share_a_bus_and_collide_on_one_id():
    bench = Bench()
    other = bench.bus.add_board("other", "lc")
    bench.ask("FF 05 00 00 FF 00 99 E4")
    assert (other.relay(1), bench.on()) == (True, [])
    bench.bus.add_board("twin", "modbus", unit=1)
    assert bench.ask(READ_RELAYS) not in ("", ALL_OFF)
    with pytest.raises(ValueError, match="only Modbus boards can share"):
        bench.bus.add_board("usb", "lcus")
