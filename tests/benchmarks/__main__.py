"""Measure the installed gateway against its targets. docs/testing.md gives the method."""

import argparse
import compileall
import dataclasses
import json
import os
import sys
from pathlib import Path

import psutil

import gateway
from tests.benchmarks.agreement import agreement, restore
from tests.benchmarks.bookings import bookings
from tests.benchmarks.cloud import cloud
from tests.benchmarks.credentials import grants
from tests.benchmarks.figures import FULL, QUICK
from tests.benchmarks.fleet import fleet
from tests.benchmarks.footprint import flat, idle, memory, start
from tests.benchmarks.latency import doors, floor, journal, outbox
from tests.benchmarks.reports import reports
from tests.benchmarks.rig import Rig
from tests.benchmarks.rs485 import lockers, rs485, store

MEASUREMENTS = {
    each.__name__: each
    for each in (
        floor,
        doors,
        journal,
        outbox,
        grants,
        reports,
        rs485,
        store,
        lockers,
        idle,
        start,
        memory,
        flat,
        cloud,
        fleet,
        restore,
        agreement,
        bookings,
    )
}


def main():
    options = _options()
    # pip does this at installation, but not for an editable one. Compiling takes time and memory.
    compileall.compile_dir(gateway.__path__[0], quiet=1)
    load_before, figures = os.getloadavg()[0], []
    for name in options.names or MEASUREMENTS:
        with Rig(options.folder, QUICK if options.quick else FULL) as rig:
            for figure in MEASUREMENTS[name](rig):
                figures.append({"name": name, **dataclasses.asdict(figure), "met": figure.met})
                print(_lines(figure), file=sys.stderr if options.json else sys.stdout, flush=True)
    missed = sum(not figure["met"] for figure in figures)
    if options.json:
        print(json.dumps({"quick": options.quick, "load_before": load_before, "figures": figures}, indent=2))
    else:
        print(f"{missed} of {len(figures)} missed. The load average beforehand was {load_before:.2f}.")
    return 1 if missed else 0


def _options():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(MEASUREMENTS)}; default: all")
    parser.add_argument("--quick", action="store_true", help="smaller and noisier, in about a minute")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON at the end")
    parser.add_argument("--folder", type=Path, default="/var/tmp", help="for state, 1 GB; default: /var/tmp")
    options = parser.parse_args()
    if unknown := set(options.names) - set(MEASUREMENTS):
        parser.error(f"no measurement {min(unknown)!r}; choose from: {', '.join(MEASUREMENTS)}")
    options.folder = options.folder.resolve()
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    mounts = [
        each for each in psutil.disk_partitions(all=True) if options.folder.is_relative_to(each.mountpoint)
    ]
    if max(reversed(mounts), key=lambda each: len(each.mountpoint)).fstype in ("tmpfs", "ramfs"):
        parser.error(f"{options.folder} is in memory, where a commit costs nothing; give --folder on a disk")
    return options


def _lines(figure):
    value, target = (f"{number:g} {figure.unit}".strip() for number in (figure.value, figure.at_most))
    line = f"{figure.measure:<60} at most {target:<7} {value:>10}  {'met' if figure.met else 'MISSED'}"
    detail = "; ".join(f"{key} {value}".replace("'", "") for key, value in figure.detail.items())
    return f"{line}\n    {detail}" if detail else line


if __name__ == "__main__":
    sys.exit(main())
