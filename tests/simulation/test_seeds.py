"""A quick, fixed set of seeds. `python -m tests.soak --seed N` shows any of them step by step."""

import os
import subprocess
import sys

import pytest

from tests.simulation.run import pace_of, run
from tests.support.programs import ROOT


@pytest.mark.parametrize("seed", [seed for seed in range(8) if pace_of(seed) != "rush"] + [3])
def test_every_promise_holds(seed):
    report = run(seed)
    assert not report.breaches, "\n".join(map(str, report.breaches))
    assert report.figures["reached a relay"]


def test_a_seed_replays_exactly_in_another_process():
    replay = "from tests.simulation.run import run; print(run(2, traced=True).digest())"
    elsewhere = subprocess.check_output(
        [sys.executable, "-c", replay], cwd=ROOT, env={**os.environ, "PYTHONHASHSEED": "7"}, text=True
    )
    assert run(2, traced=True).digest() == elsewhere.strip() != run(4, traced=True).digest()
