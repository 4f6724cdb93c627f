"""Searching for a seed that exposes a planted fault, in a small store where that is quick."""

from tests.simulation.run import run
from tests.simulation.sites import MAX_PULSE_S


def exposed(promise, *kinds, traffic="commands", driver="waveshare", door=(), gateway=(), **wanted):
    """`kinds` are faults. `traffic` has spaces between its kinds. `first_seed` only saves time."""
    front = {"board": "main", "relay": 1, "pulse_s": 1, "max_pulse_s": MAX_PULSE_S, "continuous_duty": True}
    site = {
        "boards": {"main": {"driver": driver, "link": "/dev/bus", "poll_s": 1, "sim": {"latency_s": 0.025}}},
        "doors": {"front": {**front, "max_opens_per_minute": 10**6, **dict(door)}},
        "gateway": {"clock": "trusted", **dict(gateway)},
    }
    plan = {"pace": "quiet", "faults_per_s": 0.3, "kinds": kinds, "traffic": traffic.split(), **wanted}
    first = plan.pop("first_seed", 0)
    for seed in range(first, first + 100):
        broken = {each.promise: each for each in run(seed, site=site, **plan).breaches}
        # A plant that no longer fits the gateway would break other promises too, and prove nothing.
        assert "no worker dies" not in broken, broken["no worker dies"]
        if promise in broken:
            return True
    return False
