"""Cutting the power at random moments. POWER_CUTS and SEED in the environment change the run.

One command is under way at a time, so each pulse that the board hears belongs to a known id.
After a cut, that id is sent again with a new expiry, so a journal that had lost it would open again.
"""

import itertools
import os
import time
from collections import Counter
from random import Random

import pytest

from tests.real_os.store import STATE, EmulatedStore
from tests.support.waiting import wait_for

CUTS, SEED = int(os.environ.get("POWER_CUTS", 20)), int(os.environ.get("SEED", 0))
MOMENTS = ("sent", "pulse", "answered", "sent", "pulse", "starting")


@pytest.fixture
def store(image, tmp_path):
    with EmulatedStore(tmp_path, image) as store:
        store.tables["doors.front"]["pulse_s"] = 1
        store.power_on()
        store.set_up()
        yield store


class Ledger:
    def __init__(self, store):
        self.answers, self.pulses = {}, Counter()
        self._store = store

    def ask(self, name):
        """Holds the id's outcome against its earlier one, and against all that the board heard for it."""
        store = self._store
        answer = store.result_token(jti=name)
        assert self.answers.setdefault(name, answer) == answer, f"the outcome of {name} changed"
        wait_for(lambda: not store.board.relay(1) and not store.door.released, "the relock", 60)
        self.count_pulses(name)
        result = store.read(answer)
        allowed = {"confirmed": [1], "failed": [0], "unknown": [0, 1]}[result["outcome"]]
        assert self.pulses[name] in allowed, f"{self.pulses[name]} pulses for {result}"
        assert "seq" in result, result
        return result

    def count_pulses(self, name):
        self.pulses[name] += sum(each.kind != "off" for each in self._store.board.drain_requests())


def cut_at(store, moment, name, random, typical_s):
    """The moment is a random time after the command was sent, its pulse was heard or its answer came."""
    before, seen = store.door.pulses, len(store.listener.messages("doors/+/results"))
    store.publish(store.sign(jti=name, lifetime=55))
    if moment == "pulse":
        wait_for(lambda: store.door.pulses > before, "the pulse", 60)
    elif moment == "answered":
        store.listener.wait("doors/+/results", seen + 1)
    time.sleep(typical_s * random.random() ** 2)
    store.machine.cut_power()


@pytest.mark.timeout(CUTS * 300)
def test_no_id_is_released_twice_and_no_stored_outcome_is_lost(store, capsys):
    random, ledger, outcomes, unflushed_lost = Random(SEED), Ledger(store), Counter(), 0
    name = start_s = None
    for number, moment in zip(range(CUTS), itertools.cycle(MOMENTS)):
        if moment == "starting":
            store.machine.cut_power()
            store.power_on()
            store.machine.run("true")
            time.sleep(random.uniform(0, start_s))
            store.machine.cut_power()
        else:
            store.wait_for_board()
            typical_s = ledger.ask(f"before-{number}")["timings_ms"]["total"] / 1000
            wait_for(lambda: store.status()["clock_trusted"] or time.sleep(1), "a synchronised clock", 120)
            store.machine.run(f"echo unflushed >/srv/{number}")
            cut_at(store, moment, name := f"cut-{number}", random, typical_s)
        store.power_on()
        store.machine.run("true")
        began = time.monotonic()
        store.machine.run("systemctl start door-gateway")
        start_s = time.monotonic() - began
        store.wait_for_board()
        result = ledger.ask(name)
        if moment != "starting":
            outcomes[f"{moment}: {result['outcome']}/{result.get('evidence') or result['reason']}"] += 1
            unflushed_lost += store.machine.run(f"cat /srv/{number}", check=False) != "unflushed"

    for name in list(ledger.answers):
        ledger.ask(name)
    stored = store.stored()
    assert [store.read(token)["seq"] for token in stored] == list(range(1, len(stored) + 1))
    wait_for(lambda: set(stored) <= set(store.listener.messages()), "the broker to have every record", 60)
    heard = store.listener.messages("doors/+/results") + store.listener.messages("doors/+/events")
    assert {token for token in heard if "seq" in store.read(token)} <= set(store.stored())
    assert "damaged" not in store.machine.run(f"ls {STATE}")
    assert unflushed_lost, "these cuts lose nothing, so they prove nothing"
    with capsys.disabled():
        print(f"\n{CUTS} cuts, {len(ledger.answers)} ids, {len(stored)} records.", dict(outcomes))
        print(f"A file that was not flushed was lost in {unflushed_lost} of {outcomes.total()} cuts.")
