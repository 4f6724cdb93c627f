"""Plays one seed, or a script of steps."""

import asyncio
import contextlib
import logging
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random
from typing import NamedTuple
from unittest import mock

from tests.cloud.simulation.judge import Breach
from tests.cloud.simulation.play import FAULTS, TRAFFIC, Play
from tests.cloud.simulation.rig import VirtualRig
from tests.simulation.parts import cheap_signatures

ROUNDS, STEPS = 2, 30
_MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None


class Report(NamedTuple):
    breaches: list
    figures: Counter
    trace: list


def run(seed, script=None):
    """`script` names steps with spaces between them, such as "grant wipe calm", for one door."""
    trace, crashes = [], []

    def say(text):
        trace.append(f"{time.monotonic():8.2f} {text}")

    def log(record):
        say(f"    [{record.name}] {record.getMessage()}")
        if record.exc_info:
            crashes.append(Breach("crash", logging.Formatter().format(record)))

    (handler := logging.Handler(logging.WARNING)).emit = log
    with contextlib.ExitStack() as stack:
        for each in (
            cheap_signatures(),
            mock.patch.multiple(logging.getLogger("gateway"), handlers=[handler], propagate=False),
            # The judge tries more dead codes than a reader would put up with.
            mock.patch("gateway.edge.core.presenting._LIMITS", ((10**6, 1),)),
        ):
            stack.enter_context(each)
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=_MEMORY))
        rig = stack.enter_context(VirtualRig(Path(folder), seed))
        play, began_at = Play(rig, Random(seed), say), rig.time.now
        rig.run(_follow(play, script.split()) if script else _wander(play))
        play.figures["seconds"] = round(rig.time.now - began_at)
    breaches = [each for judge in play.judges.values() for each in judge.breaches]
    return Report(breaches + crashes, play.figures, trace)


async def _follow(play, steps):
    await play.begin(stores=1, doors=["front"])
    ((store, judge),) = play.judges.items()
    for name in steps:
        await (play.calm() if name == "calm" else play.step(name, store))
        await asyncio.sleep(0.2)
        await judge.at_any_time()


async def _wander(play):
    """Each seed leaves out some kinds of fault, so that the others meet more often."""
    random = play.random
    await play.begin(stores=random.choice((1, 1, 2)), doors=["front", "back"])
    faults = dict(random.sample(list(FAULTS.items()), random.randint(2, len(FAULTS))))
    for _ in range(ROUNDS):
        for _ in range(STEPS):
            kinds = faults if random.random() < 0.25 else TRAFFIC
            store = random.choice(list(play.judges))
            await play.step(*random.choices(list(kinds), list(kinds.values())), store)
            await asyncio.sleep(random.choice((0, 0.02, 0.3, 3)))
            if random.random() < 0.2:
                await play.judges[store].at_any_time()
        await play.calm()
