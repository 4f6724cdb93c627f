"""The service and real gateways under faults, on virtual time. docs/testing.md gives the method."""

import argparse
import json
import sys
import time
from collections import Counter

from tests.cloud.simulation.run import run


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.cloud.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=40, help="default: 40")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seed", type=int, help="show this seed step by step")
    options = parser.parse_args()
    if options.seed is not None:
        report = run(options.seed)
        print(*report.trace, *report.breaches, sep="\n")
        return bool(report.breaches)
    figures = Counter()
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        report = run(seed)
        figures.update(report.figures, seeds=1, breaches=len(report.breaches))
        for breach in dict.fromkeys(report.breaches):
            print(f"seed {seed}: {breach.promise}: {breach.text}", flush=True)
    print(
        json.dumps(dict(sorted(figures.items())) | {"seconds of CPU": round(time.process_time())}, indent=2)
    )
    return bool(figures["breaches"])


if __name__ == "__main__":
    sys.exit(main())
