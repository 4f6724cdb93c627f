"""Cards at a reader that sends text: their formats, and numbers that come in parts."""

import pytest

from firmware_sim import Site
from tests.edge.hardware.readers.rig import Bench

NUMBER = "0012345678"


def cards(bench):
    return [int(text) for _, text in bench.codes]


@pytest.mark.parametrize(
    ("keys", "sent", "number"),
    [
        ({"card_format": "rdm6300"}, "\x020A00BC614E99\x03", 12345678),
        ({"card_format": "rdm6300"}, "\x02010012345671\x03", 0x123456),
        ({"card_format": "hex"}, "00bc614e\r\n", 12345678),
        ({"card_format": "hex", "card_length": 8}, "00:BC:61:4E", 12345678),
        ({"card_format": "hex", "reverse_bytes": True}, "4E61BC00\r", 12345678),
        ({"card_format": "hex", "reverse_bytes": True}, "00E5D4C3B2A104\r", 0x04A1B2C3D4E500),
        ({"reverse_bytes": True}, f"{0x4E61BC00}\r", 12345678),
        ({"reverse_bytes": True}, f"{0x004E61BC}\r", 0xBC614E00),
        ({"reverse_bytes": True}, f"{0x00E5D4C3B2A104}\r", 0x04A1B2C3D4E500),
        ({"card_length": 7}, "4211337", 4211337),
        ({"card_length": 12}, "\x02010012345671\x03", 10012345671),
    ],
)
def test_a_card_has_one_number_in_every_format(keys, sent, number):
    with Bench(digits="card", **keys) as bench:
        bench.send(sent)
        assert (cards(bench), bench.reader.ignored) == ([number], 0)


@pytest.mark.parametrize("reverse_bytes", [False, True])
@pytest.mark.parametrize("card_format", ["decimal", "hex", "rdm6300"])
def test_the_simulators_reader_agrees_even_if_it_stalls(card_format, reverse_bytes):
    keys, sent = {"card_format": card_format, "reverse_bytes": reverse_bytes}, []
    device = Site().add_reader("entrance", **keys)
    device.outputs.append(sent.append)
    device.present_card(4211337)
    with Bench(digits="card", **keys) as bench:
        for cut in range(len(sent[0])):
            bench.send(sent[0][:cut], 0.5)
            bench.send(sent[0][cut:])
        assert cards(bench) == [4211337] * len(sent[0])


@pytest.mark.parametrize(
    ("keys", "sent", "why"),
    [
        ({"digits": "card"}, "\x020A00BC614E99\x03", 'card_format = "rdm6300"'),
        ({"digits": "card"}, "\x02010012345671\x03", 'card_format = "rdm6300"'),
        ({"digits": "pin"}, "\x02010012345671\x03", 'card_format = "rdm6300"'),
        ({"digits": "card", "card_format": "hex"}, "\x020A00BC614E99\x03", 'card_format = "rdm6300"'),
        ({"digits": "card", "card_format": "rdm6300"}, "\x020A00BC614F99\x03", "cut or damaged"),
        ({"digits": "card"}, "00BC614E", 'card_format = "hex"'),
        ({}, "00BC614E\r", 'digits = "card" and card_format = "hex"'),
        ({"digits": "card"}, "066,20417\r", "not one number"),
        ({"digits": "card"}, "4211337", "set card_length"),
    ],
)
def test_a_card_that_is_ignored_names_the_setting(keys, sent, why):
    with Bench(**keys) as bench:
        bench.send(sent, 2)
        assert not bench.codes
        assert why in bench.reader.last_ignored


@pytest.mark.parametrize("card_length", [None, 10])
@pytest.mark.parametrize("suffix", ["\r", ""])
@pytest.mark.parametrize("pause_s", [0.3, 0.9, 2, 9])
def test_a_part_of_a_number_is_never_a_card(pause_s, suffix, card_length):
    with Bench(digits="card", card_length=card_length) as bench:
        for cut in range(1, len(NUMBER)):
            bench.send(NUMBER[:cut], pause_s)
            bench.send(NUMBER[cut:] + suffix, 2)
        assert cards(bench) == [12345678] * (9 if pause_s < 1 else 0)


@pytest.mark.parametrize("start", [NUMBER[:5], "\xff\x00", NUMBER[:5] + "*"])
def test_half_a_card_does_not_spoil_the_next(start):
    with Bench(digits="card") as bench:
        for end in (NUMBER[5:], NUMBER):
            bench.send(start, 2)
            bench.send(end + "\r")
        bench.send("4211337\r")
        assert cards(bench) == [12345678, 4211337]


def test_ten_digits_of_a_reader_that_sends_more_are_no_card():
    with Bench(digits="card") as bench:
        bench.send(f"1234{NUMBER}\r")
        for part in ("1234", NUMBER + "\r", NUMBER, "1234\r"):
            bench.send(part, 2)
        assert cards(bench) == [int("1234" + NUMBER)]


def test_the_end_of_a_number_that_began_before_the_start_is_no_card():
    with Bench(waiting=NUMBER[:5].encode(), digits="card") as bench:
        bench.send(NUMBER[5:] + "\r")
        assert not bench.codes


def test_a_card_without_an_ending_is_read_while_it_is_held_there():
    with Bench(digits="card") as bench:
        for _ in range(4):
            bench.send(NUMBER, 0.5)
        assert set(cards(bench)) == {12345678}
