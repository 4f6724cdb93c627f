"""One seed, from its store to its verdict."""

import contextlib
import gc
import hashlib
import logging
import math
import re
from collections import Counter
from dataclasses import dataclass
from random import Random

from tests.simulation.clocks import BATTERIES, Clocks
from tests.simulation.desk import Desk
from tests.simulation.faults import KINDS, Faults
from tests.simulation.hours import CHANGES
from tests.simulation.judge import judge
from tests.simulation.parts import cheap_signatures
from tests.simulation.record import RECOVERY_S, Record
from tests.simulation.sites import choose_site
from tests.simulation.traffic import Cloud, visit
from tests.simulation.world import World, read

# Commands a second for each bus, and seconds. In a quiet store each write can be for one id only, so the
# judge is at its sharpest. A rush has the races, and costs far less polling for each command.
PACES = {"quiet": (0.4, 80), "busy": (4, 45), "rush": (120, 20)}
# The longest hold, and the last repeat of a token.
_AFTERMATH_S = 27
TRAFFIC = ("commands", "customers", "schedules", "settings", "keys")


@dataclass(frozen=True)
class Report:
    seed: int
    pace: str
    breaches: list
    figures: dict
    outcomes: Counter
    faults: Counter
    trace: list

    def digest(self):
        return hashlib.sha256(repr(self.trace).encode()).hexdigest()


def pace_of(seed):
    return ("quiet", "busy", "quiet", "rush", "quiet", "rush")[seed % 6]


def run(seed, *, traced=False, **wanted):
    """`wanted` replaces what the seed would choose: the `pace`, the `site`, the `battery`, the kinds of
    `traffic`, the `kinds` of fault and the `faults_per_s`."""
    random = Random(seed)
    site, change = choose_site(random), random.choice(CHANGES)
    # Each seed has only some kinds of traffic and of fault, so that those meet each other often.
    plan = {
        "pace": pace_of(seed),
        "site": site,
        "battery": random.choice(BATTERIES),
        "traffic": ["commands", *(each for each in TRAFFIC[1:] if random.random() < 0.7)],
        "kinds": random.sample(KINDS, random.choice((2, 4, 8, len(KINDS)))),
        "faults_per_s": random.choice((0.03, 0.1, 0.3, 1)),
        **wanted,
    }
    site, rush = plan["site"], plan["pace"] == "rush"
    readers = {name: {"doors": list(site["doors"]), "digits": "pin"} for name in ("outer", "inner")}
    with (
        _undisturbed(),
        cheap_signatures() if rush else contextlib.nullcontext(),
        World(**site, readers=readers if "customers" in plan["traffic"] else {}, seed=seed) as world,
    ):
        world.start_of_time = change.at - random.uniform(0, PACES[plan["pace"]][1])
        faults = Faults(world, Clocks(world, plan["battery"]), Random(f"faults {seed}"))
        record = Record(world, faults, rush)
        desk = _play(world, faults, record, random, change, plan)
        record.close()
        breaches = judge(record, desk, change)
        world.errors.clear()
    doors = record.doors.values()
    figures = {
        "commands": len({claims["jti"] for each, claims in record.sent if not each.refusal}),
        "tokens": len(record.sent),
        "codes shown": len(desk.showings),
        "reached a relay": len({each.id for door in doors for each in door.permits if each.writes}),
        "writes": sum(len(door.writes) for door in doors),
        "scheduled s": round(sum(e - s for door in doors for s, e in door.schedule.may_release)),
        "crashes": sum(life.stopping_at == math.inf for life in world.lives[:-1]),
    }
    said = [claims for _, claims in record.results.values()]
    said += [claims for _, claims in record.stored.values() if claims.get("event") == "presented"]
    return Report(
        seed,
        plan["pace"],
        breaches,
        figures,
        outcomes=Counter(f"{each['outcome']}/{each.get('evidence') or each['reason']}" for each in said),
        faults=Counter(kind for _, _, kind, _ in faults.log),
        trace=trace(site, record, desk) if traced else [],
    )


@contextlib.contextmanager
def _undisturbed():
    """Without the log and the collector, which would search the growing record again and again."""
    logging.disable(logging.CRITICAL)
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        logging.disable(logging.NOTSET)


def _play(world, faults, record, random, change, plan):
    pace, kinds = plan["pace"], list(plan["kinds"])
    rate, seconds = PACES[pace]
    rate *= len(world.site.buses)
    setting, wrong_clocks = world.config.gateway.clock, ("clock_jump", "clock_leap")
    if "journal_loss" in kinds and set(wrong_clocks) & set(kinds) and setting != "untrusted":
        # A journal dated by a trusted clock that is wrong cannot know which ids it has missed.
        left_out = random.choice((["journal_loss"], wrong_clocks))
        kinds = [kind for kind in kinds if kind not in left_out]
    if "journal_loss" in kinds and pace != "rush":
        seconds += 60
    if setting == "untrusted" or random.random() < 0.25:
        faults.boot(0, unsynchronised_s=random.uniform(0, seconds / 2))
    elif "clock_leap" in kinds and random.random() < 0.5:
        faults.strike("clock_leap")
    world.disk.latency_s = random.choice((0.0002, {"quiet": 0.02, "busy": 0.004, "rush": 0.0005}[pace]))
    cloud = Cloud(
        world,
        Random(random.random()),
        mischief=0.06 if pace == "rush" else 0.35,
        modes=random.choice((0, 0.1, 0.3)) / max(1, rate),
    )
    desk = Desk(world, cloud, Random(random.random()), change)

    def repeat(per_s, action):
        at = world.now
        while (at := at + random.expovariate(per_s)) < seconds:
            world.time.at(at, action)

    world.launch()
    traffic = {
        "commands": (rate, cloud.command),
        "customers": (0.4 if pace == "quiet" else 1, desk.customer),
        "schedules": (3 / seconds, desk.set_schedule),
        "settings": (3 / seconds, desk.configure),
        "keys": (3 / seconds, desk.rotate),
    }
    for name in plan["traffic"]:
        repeat(*traffic[name])
    repeat(random.choice((0.05, 0.5)), lambda: visit(world, random))
    if kinds:
        repeat(plan["faults_per_s"], lambda: faults.strike(random.choice(kinds)))
    world.run(seconds)

    faults.disarm()
    world.run(_AFTERMATH_S)
    for _ in cloud.settle_the_rest():
        world.run(0.001)
    world.run(RECOVERY_S / 2)
    record.last_due_seq = read(world.stored()[-1])["seq"]
    world.run(RECOVERY_S)
    return desk


def trace(site, record, desk):
    """Everything but what is random by design: keys, signatures, nonces, epochs and the folder."""

    def words(claims):
        hidden = ("iss", "aud", "iat", "epoch", "timings_ms", "status", "code", "keys", "keys_hash")
        return " ".join(f"{k}={'*' if k == 'nonce' else v}" for k, v in claims.items() if k not in hidden)

    lines = [(0.0, f"{name}: {table}") for tables in site.values() for name, table in tables.items()]
    lines += [(s, f"fault {kind} {place or ''} until {e:.3f}") for s, e, kind, place in record.faults.log]
    lines += [(at, f"clock error {error}") for at, error in record.clocks.log[1:]]
    lines += [(s, f"not synchronised until {e:.3f}") for s, e in record.clocks.unsynchronised]
    lines += [(0.0, f"time {record.world.start_of_time}, battery clock {record.clocks.battery}")]
    lines += [
        (c.issued_at, f"issued {c.id} {c.via} {c.door} {c.key.kid} {c.terms}") for c in desk.credentials
    ]
    for each in desk.showings:
        lines.append(
            (each.at, f"shown at {each.reader}: {[c.id for c in desk.credentials if c.text == each.text]}")
        )
    for life in record.world.lives:
        lines += [(getattr(life, name), f"process {name}") for name in life.__slots__]
    for changes in record.changes.values():
        lines += [(c.time, f"{c.kind} {c.name} {c.relay or ''} {c.active} {c.cause or ''}") for c in changes]
    for (board, relay), requests in record.requests.items():
        lines += [
            (each.time, f"heard {board} {relay} {each.kind} {each.length_s or ''}") for each in requests
        ]
    for delivery, claims in record.sent:
        lines.append((delivery.at, f"sent {words(claims)} {delivery.refusal or ''}"))
        if delivery.answer:
            lines.append((delivery.answered_at, f"answer {words(delivery.answer)}"))
    lines += [(at, f"event {words(claims)}") for at, claims in record.stored.values() if "event" in claims]
    folder = str(record.world.state_dir)
    lines = [
        (at, re.sub(r"keys-[0-9a-f]{32}", "key-set", line.replace(folder, "state")))
        for at, line in lines
        if at < math.inf
    ]
    return sorted(lines, key=lambda line: line[0])
