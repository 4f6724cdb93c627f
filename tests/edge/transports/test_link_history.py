"""`link_lost` and `link_restored`, on virtual time."""

import pytest

from gateway.edge.transports.link_history import LinkHistory
from tests.simulation.world import World


@pytest.fixture
def world():
    with World() as world:

        async def attach():
            world.link = LinkHistory(world.gateway.recorder, world.gateway.tasks)

        world.start().gateway.tasks.spawn(attach())
        world.run(0.1)
        yield world


def outage(world, down_s, up_s):
    for _ in range(2):  # each failed attempt reports again
        world.link.down("it hung up; check the broker")
        world.run(down_s / 2)
    world.link.up()
    world.run(up_s)


def test_an_outage_has_its_cause_and_its_length(world):
    world.link.up()
    outage(world, 300, 1)
    (lost,), (restored,) = world.events("link_lost"), world.events("link_restored")
    assert (lost["cause"], "flapping" in lost) == ("it hung up", False)
    assert (restored["cause"], restored["down_s"], restored["count"]) == ("it hung up", 300, 1)


@pytest.mark.parametrize(("up_s", "times"), [(0.7, 1000), (40, 40)])
def test_a_flapping_link_is_summarised_and_no_loss_goes_uncounted(world, up_s, times):
    for _ in range(times):
        outage(world, 0.3, up_s)
    world.run(601)
    restored = world.events("link_restored")
    assert len(world.events("link_lost")) == len(restored) <= 8
    assert sum(each["count"] for each in restored) == times
    assert sum(each["down_s"] for each in restored) == pytest.approx(0.3 * times, abs=0.5)
    outage(world, 5, 1)
    assert world.events("link_restored")[-1]["down_s"] == 5
