"""Openings and relocks while a technician asks for reports on a long journal, as fast as they are given."""

import itertools
import json
import sys
from pathlib import Path

import psutil

from gateway.client import Client, load_enrolment, load_signer
from gateway.edge.journal.database import JOURNAL_FILE
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.tokens import stored_claims
from tests.benchmarks.figures import ratio, spread_ms
from tests.benchmarks.journals import fill_with_commands
from tests.benchmarks.latency import compare, race, to_relay, to_result, warm
from tests.support.programs import ROOT, running
from tests.support.waiting import wait_for

# The first three find nothing, and so read the whole journal.
_ASKED = (
    ("history", {"door": "no-such-door"}),
    ("history", {"sub": "no-such-booking", "limit": 50}),
    ("trace", {"command_id": "never-sent"}),
    ("messages", {}),
    ("doctor", {}),
)


class _ResultsOfOpenings(list):
    def append(self, arrival):
        if stored_claims(arrival[1].decode())["action"] != "inspect":
            super().append(arrival)


def reports(rig):
    # With this driver the gateway itself times the pulse, so a late relock would show.
    store, other = rig.store(driver="modbus"), rig.store(driver="modbus")
    fill_with_commands(store, rig.plan.journal_commands)
    stores = [warm(each.run_gateway()) for each in (store, other)]
    quiet, _ = race(rig.plan.scale_rounds, *stores)

    rig.results, made = _ResultsOfOpenings(), store.folder / "reports"
    public = rig.cloud.gateway_key.public()
    record = Enrolment(gateway=store.id, doors=(), keys={public.kid: public})
    (store.folder / "enrolment.json").write_text(json.dumps(record.to_dict()))
    (store.folder / "cloud.jwk").write_text(json.dumps(rig.cloud.key.to_jwk()))
    _read_into_cache(store.state_dir / JOURNAL_FILE)
    with (
        made.open("w") as out,
        running(sys.executable, "-m", __name__, rig.broker.url, store.folder, stdout=out, cwd=ROOT) as asking,
    ):
        wait_for(made.read_text, "the first report", 120)
        pulses = [_pulse_lengths(each) for each in stores]
        (maker,) = psutil.Process(store.process.pid).children()
        read_before = maker.io_counters().read_bytes
        timed, base = race(rig.plan.scale_rounds, *stores)
        read_mib = (maker.io_counters().read_bytes - read_before) >> 20
        assert asking.poll() is None, "the reports stopped"

    name = f"Reports on {rig.plan.journal_commands:,} commands"
    for measure, span in (("to relay on", to_relay), ("to result", to_result)):
        figure = compare(f"{name}: {measure}", 1.2, span, timed, "no_reports", base)
        figure.detail["before_reports_ms"] = spread_ms([*map(span, quiet)])
        figure.detail["read_from_disk_mib"] = read_mib
        yield figure
    count = len(made.read_text().splitlines())
    yield ratio(f"{name}: relay on to off", 1.05, pulses[0], "no_reports", pulses[1], reports=count)


def _read_into_cache(path):
    """Some hosts empty a virtual machine's cache, and pause the whole machine while it reads the disk."""
    for _ in range(2):  # Pages that were read once are the first to go.
        with path.open("rb", buffering=0) as file:
            while file.read(1 << 20):
                pass


def _pulse_lengths(store):
    """A list that grows with each pulse."""
    lengths, on_at = [], []

    def note(change):
        if change.kind == "relay" and change.active:
            on_at.append(change.time)
        elif change.kind == "relay" and on_at:
            lengths.append(change.time - on_at.pop())

    store.site.observe(note)
    return lengths


def _ask_for_ever(url, folder):
    record = load_enrolment(folder / "enrolment.json")
    with Client(url, gateways=[record], signer=load_signer(folder / "cloud.jwk")) as client:
        for report, query in itertools.cycle(_ASKED):
            page = next(client.inspect_pages(record.gateway, report, query))
            assert page.report, page
            print(report, flush=True)


if __name__ == "__main__":
    _ask_for_ever(sys.argv[1], Path(sys.argv[2]))
