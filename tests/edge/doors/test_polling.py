"""The short cuts of polling change nothing that a board hears or that a door reports."""

import pytest

from firmware_sim.faults import FAULT_KINDS
from gateway.edge.hardware.boards.waveshare import Waveshare
from gateway.edge.hardware.repeats import Repeats
from tests.simulation.world import World
from tests.support.store import SENSORS

LINKS = ("/dev/simulated", "rtu+tcp://simulated", "tcp://simulated")
EXCHANGE_S = 0.0113


def store(link):
    """Two boards on one link. Reading the first one's inputs takes three requests."""
    board = {"driver": "waveshare", "link": link, "sim": {"inputs": 32, "latency_s": EXCHANGE_S}}

    def door(board, relay, skipped):
        wired = {name: {**keys, "input": keys["input"] + skipped} for name, keys in SENSORS.items()}
        return {"board": board, "relay": relay, "sim": {"travel_s": 0}, **wired}

    return World(
        {"main": {**board, "unit": 1}, "other": {**board, "unit": 2}},
        {"front": door("main", 1, 8), "side": door("main", 2, 0), "back": door("other", 1, 0)},
        gateway={"fire_input": {"board": "main", "input": 20, "active_when": "off"}},
    )


def frames(world):
    """A list that gets each frame, with its time."""
    sent, link = [], world.gateway.boards["main"].driver.link
    link.taps.append(lambda direction, data: direction == "sent" and sent.append((world.now, data)))
    return sent


def short_presses(world):
    for _ in range(4):
        world.door.press_exit()
        world.run(0.2)
        world.door.release_exit()
        world.run(1.03)


def unplug(world):
    world.bus.unplug()
    world.run(0.2)
    world.bus.plug()


DISTURBANCES = {
    "presses": short_presses,
    "forced": lambda world: world.door.force(),
    "fire": lambda world: world.site.set_fire(True),
    "stray relay": lambda world: world.board.set_relay(1, True),
    "silence": lambda world: world.board.set_silent(True),
    "echo": lambda world: world.bus.set_echo(True),
    "unplugged": unplug,
    **{
        fault: lambda world, fault=fault: (world.board.inject(fault, 2), world.door.force())
        for fault in FAULT_KINDS
    },
}


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("disturbance", DISTURBANCES)
def test_a_board_at_rest_is_watched_as_closely_as_any(link, disturbance, monkeypatch):
    monkeypatch.setattr("tests.simulation.loop.STEP_S", 1e-9)  # or the two runs would drift apart
    reads, read = [], Waveshare.read
    monkeypatch.setattr(Waveshare, "read", lambda *arguments: reads.append(1) or read(*arguments))

    def play():
        with store(link) as world:
            world.start().run(6)
            sent, before = frames(world), len(reads)
            world.run(0.3 + 0.017 * len(disturbance))
            read_at_rest = len(reads) - before
            DISTURBANCES[disturbance](world)
            world.run(2.5)
            return read_at_rest, sent, [(each["event"], each.get("active")) for each in world.events()]

    read_at_rest, sent, events = play()
    monkeypatch.setattr(Repeats, "possible", lambda *_: False)
    read_usually, usual, usual_events = play()
    assert read_at_rest == 0 < read_usually
    assert events == usual_events
    assert [frame for _, frame in sent] == [frame for _, frame in usual]
    assert [at for at, _ in sent] == pytest.approx([at for at, _ in usual], abs=1e-4)


@pytest.mark.parametrize("link", LINKS[1:])
def test_a_readback_reads_only_the_inputs_of_its_door(link):
    with store(link) as world:
        world.start().run(6)
        result = world.command()
        assert (result["outcome"], result["evidence"]) == ("confirmed", "lock")
        assert result["timings_ms"]["readback"] < 2000 * EXCHANGE_S
