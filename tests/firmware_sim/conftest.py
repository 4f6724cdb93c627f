import pytest

from firmware_sim import Simulator, Site
from tests.firmware_sim.bench import front_door


@pytest.fixture
def site():
    site = Site()
    front_door(site, site.add_bus("main").add_board("main", "waveshare"), travel_s=0)
    return site


@pytest.fixture
def simulator(site):
    with Simulator(site) as simulator:
        yield simulator
