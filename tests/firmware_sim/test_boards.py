"""Frames with their checksum written out are the published ones, byte for byte."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.firmware_sim.bench import FLASH, READ_RELAYS, RELAY_OFF, RELAY_ON, Bench, rtu

SAME = "the request"
ALL = list(range(1, 9))
R413 = {"model": "R413D08"}
FEEDBACK = {"readback": "feedback"}

# kind, options, relays on before, request, reply, relays on after
EXCHANGES = [
    ("waveshare", {}, [], RELAY_ON, SAME, [1]),
    ("waveshare", {}, [1], RELAY_OFF, SAME, []),
    ("waveshare", {}, [1], "01 05 00 00 55 00 F2 9A", SAME, []),
    ("waveshare", {}, ALL, "01 05 00 FF 00 00 FD FA", SAME, []),
    ("waveshare", {}, [], "01 05 00 FF FF 00 BC 0A", SAME, ALL),
    ("waveshare", {}, [], "01 0F 00 00 00 08 01 FF BE D5", "01 0F 00 00 00 08 54 0D", ALL),
    ("waveshare", {}, [1, 7], READ_RELAYS, "01 01 01 41 91 B8", [1, 7]),
    ("waveshare", {}, [1], "01 02 00 00 00 08 79 CC", "01 02 01 00 A1 88", [1]),
    ("waveshare", {}, [], "01 03 10 00 00 08 40 CC", rtu("01 03 10" + "00" * 16), []),
    ("waveshare", {}, [], "01 06 10 00 00 00 8D 0A", SAME, []),
    ("waveshare", {}, [], "01 03 80 00 00 01 AD CA", "01 03 02 01 2C B8 09", []),
    ("waveshare", {"unit": 2}, [], "00 03 40 00 00 01 90 1B", "00 03 02 00 02 04 45", []),
    ("waveshare", {}, [], "01 06 20 00 00 05 42 09", SAME, []),
    ("waveshare", {}, [], rtu("01 05 00 00 12 34"), "01 85 03 02 91", []),
    ("waveshare", {}, [], rtu("01 05 02 00 FF 00"), "01 85 03 02 91", []),
    ("waveshare", {}, [], rtu("01 05 02 08 00 07"), rtu("01 85 02"), []),
    ("waveshare", {"inputs": 0}, [], "01 03 10 00 00 08 40 CC", rtu("01 83 02"), []),
    ("waveshare", {"relays": 16}, [2, 9], rtu("01 01 00 01 00 0F"), rtu("01 01 02 81 00"), [2, 9]),
    ("waveshare", {"unit": 2}, [], RELAY_ON, "", []),
    ("waveshare", {}, [], "01 05 00 00 FF 00 8C 3B", "", []),
    ("modbus", {}, [], FLASH, "01 85 03 02 91", []),
    ("modbus", {}, [], "01 03 80 00 00 01 AD CA", rtu("01 83 01"), []),
    ("modbus", {}, [], rtu("01 11"), rtu("01 91 01"), []),
    ("modbus", {}, [], rtu("00 05 00 00 FF 00"), "", [1]),
    ("modbus", {"coil_base": 16}, [], rtu("01 05 00 11 FF 00"), SAME, [2]),
    ("modbus", {"coil_base": 16}, [], RELAY_ON, rtu("01 85 02"), []),
    ("modbus", {"input_base": 16}, [], rtu("01 02 00 10 00 08"), "01 02 01 00 A1 88", []),
    ("lc", {}, [], "FF 05 00 00 FF 00 99 E4", SAME, [1]),
    ("lc", {}, [1], "FF 05 00 00 00 00 D8 14", SAME, []),
    ("lc", {"relays": 2}, [1, 2], "FF 0F 00 00 00 08 01 00 70 5D", "FF 0F 00 00 00 08 41 D3", []),
    ("lc", {"relays": 2}, [1], "FF 01 00 00 00 08 28 12", "FF 01 01 01 A1 A0", [1]),
    ("lc", {}, [], "00 03 00 00 00 01 85 DB", "00 03 02 00 FF C5 C4", []),
    ("lc", {}, [], "00 10 00 00 00 01 02 00 01 6A 00", SAME, []),
    ("lc", {}, [], "FF 10 03 E9 00 01 02 00 03 8B CC", "FF 10 03 E9 00 01 C5 A7", []),
    ("lc", {}, [], rtu("FF 10 00 08 00 02 04 00 04 00 14"), rtu("FF 10 00 08 00 02"), [2]),
    ("eletechsup", {}, [], "01 06 00 01 01 00 D9 9A", SAME, [1]),
    ("eletechsup", {}, [1], "01 06 00 01 02 00 D9 6A", SAME, []),
    ("eletechsup", {}, [], "01 06 00 01 03 00 D8 FA", SAME, [1]),
    ("eletechsup", {}, [2, 3], "01 06 00 01 04 00 DA CA", SAME, [1]),
    ("eletechsup", R413, [], "01 06 00 00 07 00 8B FA", SAME, ALL),
    ("eletechsup", R413, ALL, "01 06 00 00 08 00 8E 0A", SAME, []),
    ("eletechsup", R413, [], "FF 03 00 FF 00 01 A1 E4", rtu("FF 03 02 00 01"), []),
    ("eletechsup", {}, [1], "01 03 00 01 00 01 D5 CA", "01 03 02 00 01 79 84", [1]),
    ("eletechsup", {}, [], "01 03 00 01 00 01 D5 CA", "01 03 02 00 00 B8 44", []),
    ("eletechsup", {}, [8], "01 03 00 01 00 08 15 CC", rtu("01 03 10" + "00" * 15 + "01"), [8]),
    ("eletechsup", {}, [], RELAY_ON, "", []),
    ("lcus", {}, [], "A0 01 01 A2 A0 02 01 A3", "", [1, 2]),
    ("lcus", {}, [1, 2], "A0 01 00 A1 A0 02 00 A2", "", []),
    ("lcus", {}, [], "A0 01 01 A3 FF A0 01 05 A6 A0 01 03 A4", "", []),
    ("lcus", {"readback": "binary", "relays": 2}, [2], "FF", "00 01", [2]),
    ("lcus", FEEDBACK, [1], "A0 01 05 A6", "A0 01 01 A2", [1]),
    ("lcus", FEEDBACK, [], "A0 01 05 A6", "A0 01 00 A1", []),
    ("lcus", FEEDBACK, [], "A0 01 03 A4", "A0 01 01 A2", [1]),
    ("lcus", FEEDBACK, [1], "A0 01 02 A3", "A0 01 00 A1", []),
    ("lcus", FEEDBACK, [], "A0 01 04 A5", "A0 01 01 A2", [1]),
]


@pytest.mark.parametrize(("kind", "options", "before", "frame", "reply", "after"), EXCHANGES)
def test_exchange(kind, options, before, frame, reply, after):
    bench = Bench(kind, **options)
    for number in before:
        bench.board.set_relay(number, True)
    assert bench.ask(frame) == (frame if reply is SAME else reply)
    assert bench.on() == after


@pytest.mark.parametrize(
    ("kind", "frame", "reply", "relay", "what", "length_s"),
    [
        ("waveshare", FLASH, SAME, 1, "pulse", 0.7),
        ("waveshare", "01 05 02 01 00 08 9C 74", SAME, 2, "pulse", 0.8),
        ("waveshare", "01 05 04 01 00 06 1D 38", SAME, 2, "pulse_off", 0.6),
        ("lc", "FF 10 00 03 00 02 04 00 04 00 14 C5 9F", "FF 10 00 03 00 02 A4 16", 1, "pulse", 2),
        ("lc", "FF 10 00 03 00 02 04 00 02 00 1E A5 99", "FF 10 00 03 00 02 A4 16", 1, "pulse_off", 3),
        ("eletechsup", "01 06 00 01 05 00 DB 5A", SAME, 1, "pulse", 1),
        ("eletechsup", "01 06 00 01 06 0A 5B AD", SAME, 1, "pulse", 10),
    ],
)
def test_board_times_its_own_pulse(kind, frame, reply, relay, what, length_s):
    bench = Bench(kind)
    assert bench.ask(frame) == (frame if reply is SAME else reply)
    bench.now = length_s - 0.001
    assert bench.board.relay(relay) is (what == "pulse")
    bench.now = length_s
    assert bench.board.relay(relay) is (what != "pulse")
    assert bench.board.drain_requests() == [(0, relay, what, length_s)]
    assert bench.board.requests == []


@pytest.mark.parametrize(
    ("options", "frame", "off_at"),
    [
        ({}, FLASH, 1.2),
        ({"second_flash": "ignore"}, FLASH, 0.7),
        ({}, RELAY_OFF, 0.5),
        ({}, RELAY_ON, None),
        ({"write_during_flash": "keep_timer"}, RELAY_ON, 0.7),
        ({"write_during_flash": "ignore"}, RELAY_OFF, 0.7),
    ],
)
def test_write_during_a_flash(options, frame, off_at):
    bench = Bench(**options)
    bench.ask(FLASH)
    bench.now = 0.5
    bench.ask(frame)
    bench.now = 100
    assert next((change.time for change in bench.site.changes if not change.active), None) == off_at


def test_linkage_echoes_writes_but_follows_the_input():
    bench = Bench()
    bench.ask("01 06 10 00 00 01 4C CA")
    assert (bench.ask(FLASH), bench.on()) == (FLASH, [])
    bench.board.set_input(1, True)
    assert bench.on() == [1]
    assert bench.ask(rtu("01 03 10 00 00 02")) == rtu("01 03 04 00 01 00 00")


def test_toggle_and_edge_modes():
    bench = Bench(modes={1: "toggle", 2: "edge"})
    for level in (True, False):
        bench.board.set_input(1, level)
        bench.board.set_input(2, level)
    assert bench.on() == [1]


def test_a_new_unit_id_takes_effect():
    bench = Bench()
    bench.ask("00 06 40 00 00 02 1C 1A")
    assert bench.ask(READ_RELAYS) == ""
    assert bench.ask(rtu("02 01 00 00 00 08")) == rtu("02 01 01 00")


def test_modbus_tcp_flash_in_two_pieces():
    bench = Bench(framing="mbap")
    assert bench.ask("00 01 00 00 00 06 01") == ""
    assert bench.ask("05 02 00 00 07") == "00 01 00 00 00 06 01 05 02 00 00 07"
    assert bench.on() == [1]


def test_lc_inputs():
    bench = Bench("lc")
    bench.board.set_input(1, True)
    assert bench.ask("FF 02 00 00 00 08 6C 12") == "FF 02 01 01 51 A0"


def test_lcus_text():
    bench = Bench("lcus", relays=2, readback="text")
    assert bench.chunks("A0 02 01 A3 FF") == [(0, b"CH1:OFF \r\nCH2:ON \r\n")]


def test_numato_console_counts_from_zero():
    bench = Bench("numato", relays=32)
    bench.board.set_input(2, True)
    for line, result in [
        (b"relay on 0", b""),
        (b"relay on G", b""),
        (b"relay read 0", b"on\n\r"),
        (b"relay read 1", b"off\n\r"),
        (b"relay readall", b"00010001\n\r"),
        (b"relay writeall 0000000a", b""),
        (b"relay off 3", b""),
        (b"gpio read 0", b"0\n\r"),
        (b"gpio read 1", b"1\n\r"),
        (b"relay on Z", b""),
    ]:
        assert bench.connection.receive(line + b"\r") == [(0, line + b"\n\r" + result + b">")]
    assert bench.on() == [2]


@pytest.mark.parametrize("active_low", [False, True])
def test_gpio_polarity(active_low):
    bench = Bench("gpio", active_low=active_low)
    pins = bench.board
    pins.set_level(17, active_low)
    assert bench.site.changes == []
    pins.set_level(17, not active_low)
    assert (bench.on(), pins.level(17)) == ([17], not active_low)
    pins.float_pin(17)
    pins.set_input(27, True)
    assert (bench.on(), pins.level(27)) == ([], True)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("wavshare", {}, "kind must be one of waveshare"),
        ("waveshare", {"readback": "text"}, "has no option readback"),
        ("waveshare", {"unit": 256}, "unit must be from 1 to 255"),
        ("lcus", {"readback": "yes"}, "readback must be one of"),
        ("lc", {"latency_s": float("nan")}, "latency_s must be"),
    ],
)
def test_bad_options_are_named(kind, options, message):
    with pytest.raises(ValueError, match=message):
        Bench(kind, **options)


@pytest.mark.parametrize("kind", ["waveshare", "modbus", "lc", "eletechsup"])
@settings(max_examples=40)
@given(function=st.sampled_from([0, 1, 2, 3, 5, 6, 15, 16, 200]), data=st.binary(max_size=10))
def test_any_modbus_request_gets_a_well_formed_answer_or_none(kind, function, data):
    header = bytes([0, 7, 0, 0, 0, 2 + len(data), 1, function])
    for _, reply in Bench(kind, unit=1, framing="mbap").connection.receive(header + data):
        assert (reply[:4], reply[5], reply[7] | 0x80) == (header[:4], len(reply) - 6, function | 0x80)
