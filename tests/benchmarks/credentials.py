"""Time from a PIN's last byte to the relay: against a command, and with few grants and many."""

import itertools
import random
import time

from gateway.edge.core.credentials import Credential
from gateway.edge.core.trust import Signer
from gateway.edge.journal.grants import Grants
from gateway.edge.journal.journal import Journal
from gateway.protocol.names import Via
from tests.benchmarks.figures import ratio
from tests.benchmarks.latency import to_relay, warm
from tests.support.waiting import wait_for

_FEW = 10
# A PIN that comes again sooner is a repeat, and opens nothing.
_REPEAT_S = 3.1


def grants(rig):
    many, few = _Keypad(rig, rig.plan.grants), _Keypad(rig, _FEW)
    chance = random.Random(0)
    spans = {many.enter: [], few.enter: [], many.command: []}
    for _ in range(rig.plan.warm_up_rounds + rig.plan.floor_rounds):
        for timed in chance.sample(list(spans), len(spans)):
            spans[timed].append(timed(chance))
    with_many, with_few, commands = (each[rig.plan.warm_up_rounds :] for each in spans.values())
    name = f"{rig.plan.grants:,} grants: last byte to relay on"
    yield ratio(f"{name}, against a command", 1.0, with_many, "command", commands)
    yield ratio(f"{name}, against {_FEW}", 1.1, with_many, "few", with_few)


class _Keypad:
    def __init__(self, rig, count):
        self._store = store = rig.store()
        self._keypad = store.add_keypad()
        pins = [str(pin) for pin in random.Random(count).sample(range(10**7, 10**8), count)]
        _fill(store, pins)
        self._pins, self._used_at = itertools.cycle(pins), {}
        warm(store.run_gateway())

    def enter(self, chance):
        pin = next(self._pins)
        time.sleep(max(0, self._used_at.get(pin, 0) + _REPEAT_S - time.monotonic()))
        door = self._ready(chance)
        releases, sent_at = door.releases, time.monotonic()
        self._keypad.send(f"{pin}\r".encode())
        # Looking sooner would take the interpreter from the simulator's thread.
        time.sleep(0.02)
        wait_for(lambda: door.releases == releases + 1, "the release")
        self._used_at[pin] = time.monotonic()
        return self._store.relay_on_at - sent_at

    def command(self, chance):
        return to_relay(self._store.open(self._ready(chance)))

    def _ready(self, chance):
        door = self._store.locked_door()
        time.sleep(chance.uniform(0.01, 0.06))
        return door


def _fill(store, pins):
    """Through the gateway's own code, but without a sync for each grant."""
    store.state_dir.mkdir(exist_ok=True)
    journal, key = Journal(store.state_dir, sign=None, outbox=False), store.rig.cloud.key.public()
    with journal.connection() as db:
        db.execute("PRAGMA synchronous = OFF")
    stored, now = Grants(journal), time.time()
    terms = {"via": Via.PIN, "door": next(store.doors).name, "signer": Signer.of(key), "uses": 1000}
    for number, pin in enumerate(pins):
        grant = Credential(
            id=f"booking-{number}", sub=f"customer-{number}", valid_from=now, valid_until=now + 86400, **terms
        )
        assert stored.add(grant, pin, None, {key.kid: key}, now) is None
    journal.close()
