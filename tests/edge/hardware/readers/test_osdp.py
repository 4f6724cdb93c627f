"""The OSDP reader: its key and its cards, and the rest against libosdp's own peripheral, in the simulator."""

import asyncio
import random

import pytest

from gateway.edge.hardware.readers.cards import CardFormat
from gateway.edge.hardware.readers.osdp import read_key
from gateway.errors import UserError
from tests.edge.hardware.readers.rig import KEY, PIN, reading, settings_for, simulated
from tests.support.waiting import until


def packed(bits):
    bits = bits.replace(" ", "")
    return (int(bits, 2) << -len(bits) % 8).to_bytes((len(bits) + 7) // 8), len(bits)


@pytest.mark.parametrize(
    ("bits", "number"),
    [
        ("1 00000001 0000000000000001 0", 65537),  # facility 1, card 1
        ("0 0000000000000011 0000000000000001 0", 196609),
        ("1 00000000000000000 1 00000000000000000 0", 1 << 17),
        ("11011110 10101101 10111110 11101111", 0xDEADBEEF),
    ],
)
def test_a_cards_number_has_no_parity_bits(bits, number):
    assert CardFormat().from_bits(*packed(bits), raw=False) == number


def test_any_one_wrong_bit_in_a_wiegand_card_is_noticed():
    good = "10000000100000000000000010"
    for place in range(26):
        bad = good[:place] + "10"[int(good[place])] + good[place + 1 :]
        with pytest.raises(ValueError, match="raw_cards = true"):
            CardFormat().from_bits(*packed(bad), raw=False)
        assert CardFormat().from_bits(*packed(bad), raw=True) == int(bad, 2)


@pytest.mark.parametrize("text", [KEY, f"\ufeff{KEY.upper()}\r\n", bytes.fromhex(KEY).hex(" ")])
def test_a_key_is_read_as_people_save_it(text, tmp_path):
    (tmp_path / "key").write_text(text)
    assert read_key(tmp_path / "key").hex() == KEY


@pytest.mark.parametrize("text", [KEY[:-1], "303132333435363738393A3B3C3D3E3F"])
def test_a_short_key_and_the_factorys_key_are_refused(text, tmp_path):
    (tmp_path / "key").write_text(text)
    with pytest.raises(UserError, match=r"32 hexadecimal|everyone knows"):
        read_key(tmp_path / "key")


async def test_the_light_and_the_buzzer_show_each_outcome(tmp_path):
    with simulated("osdp", tmp_path, key=KEY, address=5) as device:
        async with reading(settings_for("osdp", tmp_path, address=5)) as heard:
            assert device.secure
            for outcome, seen in {"confirmed": ("green", 1), "unknown": ("amber", 3)}.items():
                heard.reader.show(outcome)
                await until(lambda seen=seen: (device.light, device.beeps) == seen)
            device.press("123#")
            await until(lambda: (device.light, device.beeps) == ("red", 6))
            device.press(f"9*{PIN}#")
            device.present_card(0x04A1B2C3D4E5F6)
            await until(lambda: len(heard.codes) == 2)
            assert heard.codes == [("pin", PIN), ("card", str(0x04A1B2C3D4E5F6))]


@pytest.mark.parametrize("key", [None, "77" * 16], ids=["new", "another key"])
async def test_a_reader_without_our_key_is_not_heard_and_is_not_given_the_key(key, tmp_path):
    with simulated("osdp", tmp_path, key=key) as device:
        device.present_card(4211337)
        async with reading(settings_for("osdp", tmp_path)) as heard:
            assert "does not have this key" in heard.states[0][1]
            assert (heard.codes, device.key) == ([], key)


async def test_it_works_without_the_secure_channel_only_when_told(tmp_path):
    with simulated("osdp", tmp_path) as device:
        async with reading(settings_for("osdp", tmp_path, secure=False)) as heard:
            device.present_card(4211337)
            assert await until(lambda: heard.codes) == [("card", "4211337")]


async def test_a_flood_of_noise_logs_nothing_and_a_person_who_keeps_trying_gets_through(tmp_path, capfd):
    with simulated("osdp", tmp_path, key=KEY) as device:
        async with reading(settings_for("osdp", tmp_path)) as heard, asyncio.timeout(40):
            for seed in range(30):
                device.send(random.Random(seed).randbytes(300) + b"\x53" * 4000)
                await asyncio.sleep(0.01)
            device.unplug()
            await until(lambda: not heard.is_online)
            device.plug()
            while not heard.codes:
                device.present_card(77)
                await asyncio.sleep(0.4)
            assert (set(heard.codes), capfd.readouterr().err) == ({("card", "77")}, "")


async def test_a_wrong_address_is_named(tmp_path):
    with simulated("osdp", tmp_path, key=KEY, address=1):
        async with reading(settings_for("osdp", tmp_path)) as heard:
            assert heard.states[0][1].startswith("no answer from address 0 at 9600 baud")
