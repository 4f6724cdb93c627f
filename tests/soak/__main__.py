"""The long proof: seeds on virtual time, then kills of the real process. See docs/testing.md."""

import argparse
import itertools
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait

from tests.simulation.entry.run import run_entry
from tests.simulation.run import run
from tests.soak.entry_kills import kill_at_reader
from tests.soak.kills import BOARDS, kill_many

FIGURES = ("commands", "tokens", "reached_a_relay", "writes", "crashes")
ENTRY_FIGURES = ("presentations", "writes", "scheduled_s")
# The parts for entry without the network grow with the rest.
COMMANDS_PER_ENTRY_SEED, KILLS_PER_ENTRY_KILL = 5000, 8


def main(words=None):
    parser = argparse.ArgumentParser("python -m tests.soak", description=__doc__)
    parser.add_argument("--commands", type=int, default=1_000_000, help="simulate at least so many")
    parser.add_argument("--kills", type=int, default=500, help="kill the real process so often")
    parser.add_argument("--first-seed", type=int, default=0, help="start from another seed")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--seed", type=int, help="replay one seed, and print all that happened")
    parser.add_argument("--entry-seed", type=int, help="the same, for credentials and schedules")
    options = parser.parse_args(words)
    if options.seed is not None:
        report = run(options.seed, traced=True)
        return replay(report, f"{report.pace}: {report.commands} commands, digest {report.digest()[:16]}")
    if options.entry_seed is not None:
        report = run_entry(options.entry_seed, traced=True)
        return replay(report, f"entry: {report.presentations} presentations")
    with ProcessPoolExecutor(options.processes) as pool:
        broken = simulate(pool, options) + simulate_entry(pool, options) + kill(pool, options)
    print(f"FAILED: {broken} runs broke a promise" if broken else "No promise was broken.")
    return int(bool(broken))


def replay(report, summary):
    for at, line in report.trace:
        print(f"{at:9.4f} {line}")
    print(f"Seed {report.seed}, {summary}")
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
            if commands // 100_000 < (commands := commands + report.commands) // 100_000:
                print(f"{commands:,} commands, {time.monotonic() - started_at:.0f} s", flush=True)
            figures = {name: getattr(report, name) for name in FIGURES}
            for pace in (report.pace, "total"):
                paces.setdefault(pace, Counter()).update(seeds=1, **figures)
            outcomes += report.outcomes
            faults += report.faults
    if paces:
        print(f"Seeds {options.first_seed} to {next(seeds) - 1}, {time.monotonic() - started_at:.0f} s")
        print(f"  {'':6}", *(f"{name.replace('_', ' '):>16}" for name in ("seeds", *FIGURES)))
        for pace, counts in sorted(paces.items()):
            print(f"  {pace:6}", *(f"{counts[name]:16,}" for name in ("seeds", *FIGURES)))
        print(f"  Outcomes: {listed(outcomes)}\n  Faults: {listed(faults)}", flush=True)
    return broken


def simulate_entry(pool, options):
    started_at, first = time.monotonic(), options.first_seed
    seeds = range(first, first + options.commands // COMMANDS_PER_ENTRY_SEED)
    figures, outcomes, faults, broken = Counter(), Counter(), Counter(), 0
    for report in pool.map(run_entry, seeds):
        if report.breaches:
            broken += 1
            print(f"Entry seed {report.seed}: {report.breaches[0]}")
            print(f"  python -m tests.soak --entry-seed {report.seed}", flush=True)
        figures.update({name: getattr(report, name) for name in ENTRY_FIGURES})
        outcomes += report.outcomes
        faults += report.faults
    if seeds:
        print(f"Entry seeds {first} to {seeds[-1]}, {time.monotonic() - started_at:.0f} s: {listed(figures)}")
        print(f"  Outcomes: {listed(outcomes)}\n  Faults: {listed(faults)}", flush=True)
    return broken


def kill(pool, options):
    if not options.kills:
        return 0
    started_at, counts, broken = time.monotonic(), Counter(), 0
    shares = [(options.kills + at) // len(BOARDS) for at in range(len(BOARDS))]
    runs = [pool.submit(kill_many, *each, options.first_seed) for each in zip(BOARDS, shares, strict=True)]
    runs += [
        pool.submit(kill_at_reader, driver, share // KILLS_PER_ENTRY_KILL, options.first_seed)
        for driver, share in zip(BOARDS, shares, strict=True)
    ]
    for done in runs:
        if error := done.exception():
            broken += 1
            traceback.print_exception(error, file=sys.stdout)
        else:
            counts += done.result()
    kills, freezes = counts.pop("kills", 0), counts.pop("freezes", 0)
    print(f"{kills} kills and {freezes} freezes, {time.monotonic() - started_at:.0f} s\n  {listed(counts)}")
    return broken


def listed(counts):
    return ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items()))


if __name__ == "__main__":
    sys.exit(main())
