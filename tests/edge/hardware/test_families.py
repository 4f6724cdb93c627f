"""What only one family of boards does."""

import asyncio
import sys
from datetime import timedelta

import pytest
from gpiod.line import Bias, Direction

from gateway.edge.hardware.errors import NoAnswer, NothingSent, Rejected
from gateway.edge.hardware.turns import Priority
from tests.edge.hardware.cases import MODBUS_LINKS, case_named
from tests.edge.hardware.rig import TIMEOUT_S, in_memory, skipping_time


@pytest.mark.parametrize("link", MODBUS_LINKS)
@skipping_time
async def test_waveshare_reports_its_own_relays_modes_in_words(link):
    rig = in_memory(
        case_named(f"waveshare-{link}"), relays=(2, 3, 4), modes={1: "linkage", 2: "linkage", 4: "edge"}
    )
    found = await rig.call("inspect")
    assert found.keys() == {2, 4}
    assert found[2] == (
        "relay 2 is in linkage mode, where input 2 drives it; write 0 to register 0x1001 for normal mode"
    )
    assert rig.board.writes == 0


@skipping_time
async def test_waveshare_without_inputs_has_no_modes_to_report():
    rig = in_memory(case_named("waveshare-serial"))
    rig.board._inputs.clear()
    assert await rig.call("inspect") == {}


@skipping_time
async def test_a_refusal_is_believed_unless_it_may_be_meant_for_an_earlier_write():
    rig = in_memory(case_named("waveshare-serial"), relays=(1, 9))
    with pytest.raises(Rejected, match="illegal address"):
        await rig.call("switch_on", 9, 1)
    rig.board.inject("late_reply", 1, delay_s=TIMEOUT_S * 1.5)
    with pytest.raises(NoAnswer):
        await rig.call("switch_on", 9, 1)
    rig.board.inject("lost_reply", 1)
    with pytest.raises(NoAnswer):
        await rig.call("switch_on", 1, 1)
    assert rig.board.relay(1)


@skipping_time
async def test_one_doors_lost_acknowledgement_casts_no_doubt_on_anothers():
    rig = in_memory(case_named("waveshare-serial"), relays=(1, 2))
    rig.board.inject("lost_reply", 1)
    with pytest.raises(NoAnswer):
        await rig.call("switch_on", 1, 1)
    assert all([await rig.call("switch_on", 2, tenths / 10) for tenths in range(1, 80)])
    assert not await rig.call("switch_on", 1, 1)


@skipping_time
async def test_modbus_counts_from_its_bases():
    bases = {"coil_base": 16, "input_base": 100}
    rig = in_memory(case_named("modbus-serial"), relays=(2,), inputs=(3,), settings=bases, **bases)
    rig.board.set_input(3, True)
    await rig.call("switch_on", 2, 1)
    assert rig.heard() == [(2, "on")]
    assert (await rig.levels(), await rig.levels("read_inputs")) == ({2: True}, {3: True})


@skipping_time
async def test_an_echo_shaped_like_the_reply_is_no_reading():
    """Reading 24 coils from 0x0300 is also, byte for byte, a reply of three bytes."""
    rig = in_memory(case_named("modbus-serial"), relays=(24,), settings={"coil_base": 0x300})
    rig.bus.set_echo(True)
    rig.board.set_silent(True)
    with pytest.raises(NoAnswer, match="no answer"):
        await rig.call("read_relays")


@skipping_time
async def test_numato_numbers_relays_with_letters_and_names_one_that_is_missing():
    rig = in_memory(case_named("numato-serial"), relays=(8, 18))
    with pytest.raises(Rejected, match='"relay read H"'):
        await rig.call("read_relays")
    await rig.call("switch_on", 11, 1)
    assert rig.sent[-1] == b"relay on A\r"


@skipping_time
async def test_lcus_binary_does_not_take_the_end_of_one_reply_for_the_start_of_the_next():
    rig = in_memory(case_named("lcus-binary-serial"))
    rig.board.set_relay(5, True)
    await rig.levels()
    rig.board.set_silent(True)
    for tail in (b"\1\0\0\0", b"\1\0\0\0" + b"\0\0\0\0\1\0\0\0"):
        rig.wire.deliver(tail, 0.05)
        with pytest.raises(NoAnswer):
            await rig.call("read_relays")


@pytest.mark.parametrize("configured", ["text", "binary", "feedback"])
@pytest.mark.parametrize("firmware", ["none", "text", "binary", "feedback"])
@skipping_time
async def test_lcus_reads_nothing_from_another_firmware(configured, firmware):
    rig = in_memory(case_named(f"lcus-{configured}-serial"), readback=firmware)
    if configured == firmware:
        assert await rig.levels() == {1: False}
    else:
        with pytest.raises(NoAnswer):
            await rig.levels()


@pytest.mark.parametrize(("level", "idle"), [("high", False), ("low", True)])
async def test_gpio_drives_the_idle_level_first_and_last(level, idle, real):
    rig = real(case_named(f"gpio-{level}-pins"), relays=(17,), inputs=())
    assert await rig.call("switch_on", 17, 1)
    assert not rig.driver.reads_relays
    rig.link.close()
    assert rig.kernel.driven == [(17, idle), (17, not idle), (17, idle)]
    assert rig.kernel.held() == set()


@pytest.mark.parametrize(
    ("settings", "bias", "debounce_ms"),
    [
        ({}, Bias.PULL_UP, 10),
        ({"bias": "pull_down", "debounce_s": 0.05}, Bias.PULL_DOWN, 50),
        ({"bias": "none", "debounce_s": 0}, Bias.DISABLED, 0),
    ],
)
async def test_gpio_inputs_have_bias_and_debounce_but_not_the_relays_polarity(
    settings, bias, debounce_ms, real
):
    rig = real(case_named("gpio-low-pins"), relays=(17,), inputs=(27,), **settings)
    rig.board.set_input(27, True)
    sample = await rig.call("read_inputs")
    assert sample.levels == {27: True}
    assert sample.asked_at <= asyncio.get_running_loop().time() - debounce_ms / 1000
    line = rig.kernel.settings[27]
    assert (line.direction, line.bias) == (Direction.INPUT, bias)
    assert line.debounce_period == timedelta(milliseconds=debounce_ms)


async def test_gpio_says_why_it_cannot_have_its_pins(real, monkeypatch):
    rig = real(case_named("gpio-high-pins"), relays=(17,), inputs=())

    async def refusal(**changes):
        settings = rig.driver.settings.model_copy(update=changes)
        link = rig.driver.new_link(settings)
        type(rig.driver)(settings, link, [17], [])
        with pytest.raises(NothingSent) as caught:
            async with link.turn(Priority.OFF):
                pass
        return str(caught.value)

    await rig.call("switch_off", 17)
    assert "another program" in await refusal()
    assert 'label "pinctrl-bcm2711"; found: gpio-brcmstb@107d508500, pinctrl-rp1' in await refusal(
        link="pinctrl-bcm2711"
    )
    assert "lacks one of these pins" in await refusal(link="gpio-brcmstb@107d508500")
    rig.kernel.denied = True
    assert 'the group "gpio"' in await refusal()
    monkeypatch.setitem(sys.modules, "gpiod", None)
    assert 'pip install "door-gateway[gpio]"' in await refusal()
