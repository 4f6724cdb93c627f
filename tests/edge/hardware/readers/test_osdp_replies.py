"""Whatever an OSDP reader may answer, on virtual time, with and without the secure channel."""

import random

import pytest

from gateway.edge.hardware.readers.osdp import OsdpReader
from tests.edge.hardware.readers import osdp_peer as wire
from tests.edge.hardware.readers.rig import KEY, PIN, Bench, settings_for

CARD = (wire.RAW, bytes.fromhex("00 01 1A 00 80 80 00 80"))
READ = [("card", "65537")]


class Line(Bench):
    """`spoil` changes each reply on its way, and gives the parts in which it arrives."""

    gap_s = 0.004

    def __init__(self, settings, key, *, echo=False, delay_s=0.02, spoil=lambda data: [data], **quirks):
        self.echo, self.delay_s, self.spoil = echo, delay_s, spoil
        self.peer = wire.Peer(self.reply, key, **quirks)
        super().__init__(reader=OsdpReader(settings, self))
        self.wait(3)

    def write(self, data):
        if self.echo:
            self.loop.call_later(0.001, self._receive, data)
        self.peer.receive(data)

    def reply(self, data):
        for index, part in enumerate(self.spoil(data)):
            self.loop.call_later(self.delay_s + index / 960, self._receive, part)

    def report(self, *reports, then_s=2):
        self.peer.reports += reports
        self.wait(then_s)

    def assert_read(self, codes):
        assert (self.codes, self.states, self.errors) == (codes, [(True, "")], [])


@pytest.fixture(params=["secure", "plain"])
def connect(request, tmp_path):
    secure = request.param == "secure"

    def connect(keys=(), **options):
        settings = settings_for("osdp", tmp_path, secure=secure, **dict(keys))
        return Line(settings, bytes.fromhex(KEY) if secure else None, **options)

    return connect


def text(characters, extra=0):
    return wire.FMT, bytes([0, 0, len(characters) + extra]) + characters


def keys(pressed):
    return wire.KEYPAD, bytes([0, len(pressed)]) + pressed.encode()


QUIRKS = {
    "no id until polled": {"poll_first": True},
    "an adapter that echoes": {"echo": True},
    "no CRC": {"checksum_only": True},
    "never an empty answer": {"idle": (wire.LSTATR, b"\0\0")},
    "late": {"delay_s": 0.35},
    "byte by byte, after a false start": {
        "spoil": lambda data: [bytes([b]) for b in b"\xffS\x80\xff" + data]
    },
    "each reply twice": {"spoil": lambda data: [data, data]},
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_reader_with_a_quirk_is_read(connect, quirk):
    with connect(**QUIRKS[quirk]) as line:
        line.report(CARD, *map(keys, PIN + "\r"), then_s=6)
        line.assert_read([*READ, ("pin", PIN)])


def test_no_other_reply_drops_the_link_or_loses_the_next_card(connect):
    others = [(wire.NAK, bytes([cause, 1])) for cause in (0, 2, 3, 7, 8, 9)]
    others += [(wire.LSTATR, b"\1\0"), (wire.ISTATR, b"\1"), (wire.MFGREP, bytes(1000)), (0x7B, b"")]
    with connect() as line:
        for other in others:
            line.report(other, CARD, then_s=0.5)
        line.assert_read(READ * len(others))


def test_a_reader_that_refuses_light_and_sound_still_reads(connect):
    with connect() as line:
        line.peer.answers = {wire.LED: (wire.NAK, b"\x09\x01"), wire.BUZ: CARD}
        line.reader.show("confirmed")
        line.report(CARD)
        line.assert_read(READ * 2)


def test_what_is_presented_while_a_reader_is_busy_is_read_afterwards(connect):
    with connect() as line:
        line.report(keys(PIN[0]))
        line.peer.busy = True
        line.report(*map(keys, PIN[1:] + "\r"), CARD, then_s=2.5)
        line.peer.busy = False
        line.wait(2)
        line.assert_read([("pin", PIN), *READ])


def test_a_reader_that_stays_busy_is_offline_and_its_old_card_opens_nothing(connect):
    with connect() as line:
        line.peer.busy = True
        line.report(CARD, then_s=15)
        line.peer.busy = False
        line.wait(3)
        assert (line.codes, [online for online, _ in line.states]) == ([], [True, False, True])
        assert "busy" in line.states[1][1]


def test_a_reader_that_restarts_loses_no_card(connect):
    with connect() as line:
        line.peer.restart()
        line.report(CARD)
        line.assert_read(READ)


def test_each_card_is_read_once_on_a_line_that_damages_and_drops_replies(connect):
    chance = random.Random(1)

    def spoil(data):
        return chance.choices([[data], [], [data[:-3]], [data[:-1] + bytes([data[-1] ^ 1])]], [15, 1, 1, 1])[
            0
        ]

    with connect(spoil=spoil) as line:
        line.report(*[CARD] * 100, then_s=30)
        line.assert_read(READ * 100)


@pytest.mark.parametrize(
    ("settings", "report", "number"),
    [
        ({}, text(b"0004211337"), 4211337),
        ({}, text(b"4211337", extra=2), 4211337),
        ({"card_format": "hex"}, text(b"04A1B2C3"), 0x04A1B2C3),
        ({"reverse_bytes": True}, (wire.RAW, bytes.fromhex("00 00 20 00 C3 B2 A1 04")), 0x04A1B2C3),
    ],
)
def test_a_card_comes_as_bits_or_as_characters(connect, settings, report, number):
    with connect(settings) as line:
        line.report(report)
        line.assert_read([("card", str(number))])


@pytest.mark.parametrize(
    ("report", "why"),
    [
        (text(b"04A1B2C3"), 'card_format = "hex"'),
        (text(b"00123", extra=5), "do not match their count"),
        ((wire.FMT, b""), "not one number"),
        ((wire.RAW, b"\0"), "a card of 0 bits"),
    ],
)
def test_a_card_that_cannot_be_read_is_explained(connect, report, why):
    with connect() as line:
        line.report(report)
        line.assert_read([])
        assert why in line.reader.last_ignored


def test_a_card_outside_the_secure_channel_or_from_an_old_frame_is_never_read(tmp_path):
    with Line(settings_for("osdp", tmp_path), bytes.fromhex(KEY)) as line:
        seen = []
        line.spoil = lambda data: seen.append(data) or [data]
        line.report(CARD)
        old = max(seen, key=len)
        for forged in (old, *(line.peer.frame(sequence, *CARD) for sequence in range(4))):
            line.spoil = lambda data, forged=forged: [forged, data]
            line.wait(1)
            line.spoil = lambda data: [data]
            line.wait(3)
        assert (line.codes, line.is_online) == (READ, True)


@pytest.mark.parametrize(
    ("secure", "key", "options", "cause"),
    [
        (False, bytes(16), {}, "replace secure = false with key_file"),
        (True, bytes(16), {}, "does not have this key"),
        (True, None, {}, "replace key_file with secure = false"),
        (False, None, {"echo": True, "spoil": lambda _: []}, "no answer from address 0"),
        (False, None, {"spoil": lambda data: [data[::2]]}, "bytes come, but no good reply"),
        (False, None, {"idle": (wire.NAK, b"\x03")}, "refuses every poll, with NAK 03"),
    ],
)
def test_the_true_cause_of_being_offline_is_named(tmp_path, secure, key, options, cause):
    with Line(settings_for("osdp", tmp_path, secure=secure), key, **options) as line:
        line.wait(3)
        assert [cause in problem for _, problem in line.states] == [True]
