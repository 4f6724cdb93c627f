"""Turns on a shared bus, and opening real ports."""

import asyncio

import pytest

from gateway.edge.hardware.boards import driver_class
from gateway.edge.hardware.errors import NoAnswer, NothingSent
from gateway.edge.hardware.turns import Priority
from tests.edge.hardware.cases import MODBUS_LINKS, case_named
from tests.edge.hardware.rig import PLACES, TIMEOUT_S, in_memory, skipping_time


def neighbour(rig, kind, unit):
    board = rig.bus.add_board(kind, kind, unit=unit, latency_s=0.01)
    settings = driver_class(kind).settings_model(driver=kind, link=PLACES[rig.case.link], unit=unit)
    return board, driver_class(kind)(settings, rig.link, [1], [])


@pytest.mark.parametrize("link", MODBUS_LINKS)
@skipping_time
async def test_off_then_pulse_then_readback_go_ahead_of_waiting_polls(link):
    rig = in_memory(case_named(f"waveshare-{link}"))
    dead, dead_driver = neighbour(rig, "lc", 2)
    dead.set_silent(True)
    order = []

    async def take(priority, work):
        async with rig.link.turn(priority):
            order.append(priority.name)
            await work()

    await asyncio.gather(
        *[take(Priority.POLL, dead_driver.read_relays) for _ in range(3)],
        take(Priority.READBACK, rig.driver.read_relays),
        take(Priority.PULSE, lambda: rig.driver.switch_on(1, 1)),
        take(Priority.OFF, lambda: rig.driver.switch_off(2)),
        return_exceptions=True,
    )
    assert order == ["POLL", "OFF", "PULSE", "READBACK", "POLL", "POLL"]
    assert [request.kind for request in rig.board.requests if request.time < TIMEOUT_S * 1.5] == [
        "off",
        "pulse",
    ]


@pytest.mark.parametrize("link", MODBUS_LINKS)
@skipping_time
async def test_a_neighbours_late_reply_is_not_ours(link):
    rig = in_memory(case_named(f"waveshare-{link}"))
    slow, slow_driver = neighbour(rig, "modbus", 2)
    slow.set_relay(1, True)
    slow.inject("late_reply", delay_s=TIMEOUT_S)
    rig.board.latency_s = TIMEOUT_S / 2
    with pytest.raises(NoAnswer):
        async with rig.link.turn(Priority.POLL):
            await slow_driver.read_relays()
    assert (await rig.call("read_relays")).levels == {1: False}


@pytest.mark.parametrize("steps", range(1, 6))
@skipping_time
async def test_cancelled_callers_neither_keep_the_link_nor_leave_a_reading_behind(steps):
    rig = in_memory(case_named("waveshare-serial"), latency_s=0.1)
    rig.board.set_relay(1, True)
    tasks = [asyncio.create_task(rig.call("read_relays")) for _ in range(3)]
    for task in tasks:
        for _ in range(steps):
            await asyncio.sleep(0)
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    await asyncio.sleep(0.05)
    rig.board.set_relay(1, False)
    assert await rig.levels() == {1: False}


async def test_a_port_opens_after_a_caller_gave_up_while_it_was_closing(real):
    rig = real(case_named("waveshare-serial"))
    await rig.levels()
    await asyncio.sleep(0.01)
    rig.link.close()
    opening = asyncio.create_task(rig.levels())
    await asyncio.sleep(0)
    opening.cancel()
    await asyncio.gather(opening, return_exceptions=True)
    assert await rig.levels() == {1: False}


async def test_a_port_in_use_is_named_as_such(real):
    rig = real(case_named("waveshare-serial"))
    await rig.levels()
    second = rig.driver.new_link(rig.driver.settings)
    with pytest.raises(NothingSent, match="another program holds the port"):
        async with second.turn(Priority.OFF):
            pass


@pytest.mark.parametrize("link", MODBUS_LINKS)
async def test_a_timeout_drops_a_connection_that_could_still_deliver_the_pulse(link, real):
    rig = real(case_named(f"waveshare-{link}"), timeout_s=0.2)
    rig.board.set_silent(True)
    for _ in range(2):
        with pytest.raises(NoAnswer, match=r"no answer within 0\.2 s"):
            await rig.call("switch_on", 1, 1)
    assert (len(rig.sent), rig.link.openings) == (2, 1 if link == "serial" else 2)
