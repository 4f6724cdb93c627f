"""What happened in a run, as the simulator, the cloud and the fault log saw it."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import NamedTuple

from gateway.protocol.key_sets import read_key_set
from tests.simulation.faults import FRAME_FAULTS
from tests.simulation.spans import Spans
from tests.simulation.world import read

# The makers' figures, not the drivers'.
TIMER_STEP_S = {"waveshare": 0.1, "lc": 0.1, "eletechsup": 1.0}
# A late reply, then the slow poll of an absent board, twice on a shared bus.
RECOVERY_S = 10.0
LINK_FAULTS = (*FRAME_FAULTS, "silence", "echo", "unplug", "power_cut")
RELAY_FAULTS = ("dead_relay", "hidden_dead_relay", "welded_relay", "hidden_welded_relay", "other_master")


class Breach(NamedTuple):
    promise: str
    at: float
    what: str

    def __str__(self):
        return f"{self.promise} at {self.at:.3f} s: {self.what}"


class Record:
    def __init__(self, world, faults, rush):
        self.rush = rush
        self.world, self.faults, self.clocks = world, faults, faults.clocks
        self.last_due_seq = math.inf  # later records may still be on their way to the broker
        self.changes = defaultdict(list)  # by kind, name and relay
        self.requests = defaultdict(list)  # by board and relay
        world.site.observe(lambda change: self.changes[change.kind, change.name, change.relay].append(change))
        self._drain()

    def close(self):
        world = self.world
        self._drain()
        claims = {token: _as_command(token) for token in {each.token for each in world.deliveries}}
        self.sent = [(each, claims[each.token]) for each in world.deliveries]
        # Every stored result and event, once, with the time when it was first seen.
        self.stored = {}
        for each in world.deliveries:
            if each.answer and "seq" in each.answer:
                self._saw(each.answered_at, each.answer_token, each.answer)
        for at, token in world.broker.received:
            self._saw(at, token)
        self.in_journal = world.stored()
        for token in self.in_journal:
            self._saw(world.now, token)
        self.results = {}  # the first, by id
        for at, claims in sorted(self.stored.values(), key=lambda each: each[0]):
            if "event" not in claims:
                self.results.setdefault(claims["command_id"], (at, claims))
        self.slow_disk = self.faults.spans("slow_disk") | world.disk.slow
        self.stalled = self.faults.spans("stall")
        starts = [life.ready_at for life in world.lives[1:]]
        self.down = Spans(
            (min(life.stopping_at, life.ended_at), min(starts[at:], default=math.inf))
            for at, life in enumerate(world.lives)
        )
        self.disk_trouble = self.slow_disk | self.faults.spans("disk_error", "journal_loss")
        self.lost_at = min(self.faults.spans("journal_loss").starts, default=math.inf)
        self.doors = {name: DoorRecord(self, name) for name in world.config.doors}

    def made_at(self, seen_at, claims):
        """When a message may have been made, going by its stamp and by what the clock showed."""
        stamp, errors = claims["iat"] - self.world.start_of_time, self.clocks.errors
        times = [(stamp - error, error) for error in set(errors(-1, seen_at))]
        return [
            at + 1e-3 for at, error in times if at < seen_at + 1e-3 and error in errors(at - 1e-3, at + 1e-3)
        ]

    def _saw(self, at, token, claims=None):
        if (seen := self.stored.get(token)) is None:
            self.stored[token] = at, claims or read(token)
        elif at < seen[0]:
            self.stored[token] = at, seen[1]

    def _drain(self):
        for board in self.world.site.boards.values():
            for request in board.drain_requests():
                self.requests[board.name, request.relay].append(request)
        self.world.time.after(5, self._drain)


def _as_command(token):
    """A signed key set has no id and no action of its own."""
    claims = read(token)
    return claims if "jti" in claims else {**claims, "jti": read_key_set(token).id, "action": "set_keys"}


class DoorRecord:
    def __init__(self, record, name):
        config, spans = record.world.config, record.faults.spans
        self.name = name
        self.settings = settings = config.doors[name]
        self.twin = record.world.site.doors[name]
        self.board = board = config.boards[settings.board]
        self.options = record.world.options[settings.board]
        self.step_s = TIMER_STEP_S.get(board.driver)
        self.reads_relay = board.driver != "lcus" or board.readback != "none"
        self.has_readback = self.reads_relay or settings.lock_sensor is not None

        # Whether a request may rightly be turned away for the sake of others.
        self.crowded = record.rush or settings.max_opens_per_minute < 1000

        self.writes = [each for each in record.requests[settings.board, settings.relay] if each.kind != "off"]
        self._times = [each.time for each in self.writes]
        self.on = Spans.while_active(record.changes["relay", settings.board, settings.relay])
        self.reads_on = self.on | spans("hidden_dead_relay", at=[name])
        self.released = Spans.while_active(locks := record.changes["lock", name, None])
        self.released_by_relay = Spans((each.time, each.time) for each in locks if each.cause == "relay")
        self.open = Spans.while_active(record.changes["door", name, None])
        self.pressed = Spans.while_active(record.changes["exit", name, None])

        # A fault of any board on the same bus holds up this door too.
        links = {board.link, *(config.boards[wired.board].link for wired in settings.inputs().values())}
        places = links | {each for each, other in config.boards.items() if other.link in links}
        self.link_trouble = spans(*LINK_FAULTS, at=places).longer(RECOVERY_S)
        self.unpowered = spans("power_cut", at=[settings.board])
        if self.twin.board.usb_powered:
            self.unpowered |= spans("unplug", at=[board.link])
        self.relay_trouble = spans(*RELAY_FAULTS, at=[name]) | self.unpowered
        self.faults = lambda *kinds: spans(*kinds, at=[name])

    def writes_between(self, start, end):
        """Their places in `writes`."""
        return range(bisect_left(self._times, start), bisect_right(self._times, end))
