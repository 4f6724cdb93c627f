"""What every reader must do, against the simulator's reader of the same kind."""

import asyncio
import sys
import time

import pytest

from gateway.edge.hardware.readers import READERS
from gateway.edge.hardware.readers.base import FROZEN_S
from tests.edge.hardware.readers.rig import KEY, PASS, PIN, reading, settings_for, simulated
from tests.support.waiting import until


@pytest.fixture(params=READERS)
def device(request, tmp_path):
    with simulated(request.param, tmp_path, **({"key": KEY} if request.param == "osdp" else {})) as device:
        yield device


async def until_read(heard, device, pin):
    """A reader is deaf for a moment after a freeze, so the person tries again."""
    async with asyncio.timeout(20):
        while ("pin", pin) not in heard.codes:
            device.enter_pin(pin)
            await asyncio.sleep(0.6)


async def test_it_reads_codes_but_none_from_before_the_start_or_from_a_freeze(device, tmp_path):
    for _ in range(8):
        device.enter_pin("111111")
    async with reading(settings_for(device.kind, tmp_path, digits="pin")) as heard:
        device.enter_pin("222222")
        await until(lambda: heard.codes)
        device.enter_pin("333333")
        time.sleep(FROZEN_S + 0.1)  # noqa: ASYNC251
        await until_read(heard, device, PIN)
        assert set(heard.codes) == {("pin", "222222"), ("pin", PIN)}
        assert heard.states == [(True, "")]


async def test_it_returns_after_being_unplugged(device, tmp_path):
    async with reading(settings_for(device.kind, tmp_path, digits="card")) as heard:
        device.unplug()
        await until(lambda: not heard.is_online)
        device.plug()
        await until(lambda: heard.is_online)
        device.present_card("0004211337")
        if device.scans:
            device.scan(PASS)
        await until(lambda: len(heard.codes) == 1 + device.scans)
        assert heard.codes == [("card", "4211337"), ("pass", PASS)][: 1 + device.scans]


async def test_a_missing_extra_is_named_and_stops_nothing(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "gateway.edge.hardware.readers.key_events", raising=False)
    monkeypatch.setitem(sys.modules, "evdev", None)
    async with reading(settings_for("keyboard", tmp_path)) as heard:
        assert "is not installed; install door-gateway[keyboard]" in heard.states[0][1]
