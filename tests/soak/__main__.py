"""The long proof: seeds on virtual time, and meanwhile kills of the real process. See docs/testing.md."""

import argparse
import itertools
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait

from tests.simulation.run import run
from tests.soak.entry_kills import kill_at_reader
from tests.soak.kills import BOARDS, kill_many

KILLS_PER_ENTRY_KILL = 8


def main(words=None):
    parser = argparse.ArgumentParser("python -m tests.soak", description=__doc__)
    parser.add_argument("--commands", type=int, default=1_000_000, help="simulate at least so many")
    parser.add_argument("--kills", type=int, default=500, help="kill the real process so often")
    parser.add_argument("--first-seed", type=int, default=0, help="start from another seed")
    parser.add_argument("--processes", type=int, default=2, help="for the seeds")
    parser.add_argument("--seed", type=int, help="replay one seed, and print all that happened")
    options = parser.parse_args(words)
    if options.seed is not None:
        return replay(run(options.seed, traced=True))
    with ProcessPoolExecutor(len(BOARDS)) as killers, ProcessPoolExecutor(options.processes) as pool:
        kills = start_kills(killers, options)
        broken = simulate(pool, options) + sum_up_kills(kills)
    print(f"FAILED: {broken} runs broke a promise" if broken else "No promise was broken.")
    return int(bool(broken))


def replay(report):
    for at, line in report.trace:
        print(f"{at:9.4f} {line}")
    print(f"Seed {report.seed}, {report.pace}: {listed(report.figures)}; digest {report.digest()[:16]}")
    print("\n".join(f"BROKEN {each}" for each in report.breaches) or "No promise was broken.")
    return int(bool(report.breaches))


def simulate(pool, options):
    started_at, seeds = time.monotonic(), itertools.count(options.first_seed)
    paces, outcomes, faults, running = {}, Counter(), Counter(), {}
    commands = broken = 0
    while commands < options.commands or running:
        while commands < options.commands and len(running) <= options.processes:
            seed = next(seeds)
            running[pool.submit(run, seed)] = seed
        for done in wait(running, return_when=FIRST_COMPLETED).done:
            seed = running.pop(done)
            if error := done.exception():
                print(f"Seed {seed} could not run:", *traceback.format_exception(error), sep="\n")
                return broken + 1
            report = done.result()
            if report.breaches:
                broken += 1
                print(f"Seed {seed}: {report.breaches[0]}\n  python -m tests.soak --seed {seed}", flush=True)
            if commands // 100_000 < (commands := commands + report.figures["commands"]) // 100_000:
                print(f"{commands:,} commands, {time.monotonic() - started_at:.0f} s", flush=True)
            for pace in (report.pace, "total"):
                paces.setdefault(pace, Counter()).update(seeds=1, **report.figures)
            outcomes += report.outcomes
            faults += report.faults
    if paces:
        print(f"Seeds {options.first_seed} to {next(seeds) - 1}, {time.monotonic() - started_at:.0f} s")
        print(f"  {'':6}", *(f"{name:>15}" for name in paces["total"]))
        for pace, counts in sorted(paces.items()):
            print(f"  {pace:6}", *(f"{count:15,}" for count in counts.values()))
        print(f"  Outcomes: {listed(outcomes)}\n  Faults: {listed(faults)}", flush=True)
    return broken


def start_kills(pool, options):
    shares = {driver: (options.kills + at) // len(BOARDS) for at, driver in enumerate(BOARDS)}
    return [
        pool.submit(work, driver, share // one_in, options.first_seed)
        for work, one_in in ((kill_many, 1), (kill_at_reader, KILLS_PER_ENTRY_KILL))
        for driver, share in shares.items()
        if options.kills
    ]


def sum_up_kills(runs):
    counts, broken = Counter(), 0
    for done in runs:
        if error := done.exception():
            broken += 1
            traceback.print_exception(error, file=sys.stdout)
        else:
            counts += done.result()
    kills, freezes = counts.pop("kills", 0), counts.pop("freezes", 0)
    print(f"{kills} kills and {freezes} freezes\n  {listed(counts)}")
    return broken


def listed(counts):
    return ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items()))


if __name__ == "__main__":
    sys.exit(main())
