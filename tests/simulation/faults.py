"""What goes wrong, and a log of when and where, from which the judge knows what to excuse."""

from collections import defaultdict
from functools import partial

from gateway.edge.journal.state_files import LOCKDOWN_FILE
from tests.simulation.clocks import DAY_S
from tests.simulation.spans import Spans

FRAME_FAULTS = ("lost_request", "lost_reply", "late_reply", "corrupt_reply", "split_reply", "garbage")
KINDS = (
    *FRAME_FAULTS,
    *("silence", "silence_after_pulse", "echo", "unplug", "power_cut"),
    *("dead_relay", "welded_relay", "other_master", "jam", "cut_wire", "chatter"),
    *("broker_outage", "broker_denial", "clock_jump", "clock_leap"),
    *("disk_error", "slow_disk", "unwritable_lockdown", "journal_loss"),
    *("crash", "crash_at_pulse", "crash_at_commit", "restart", "stall", "reboot", "reboot"),
)
# The drivers assume that a reply comes within 5 s or never.
LATEST_REPLY_S = 4.9


class Faults:
    def __init__(self, world, clocks, random):
        self.log = []  # (start, end, kind, place)
        self.clocks = clocks
        self._world, self._random = world, random
        self._busy_until = defaultdict(lambda: -1.0)
        self._crash_at = None
        world.site.observe(lambda change: change.kind == "relay" and change.active and self._spring("pulse"))
        world.disk.on_commit.append(partial(self._spring, "commit"))

    def spans(self, *kinds, at=None):
        return Spans(
            (start, end)
            for start, end, kind, place in self.log
            if kind in kinds and (at is None or place in at)
        )

    def strike(self, kind):
        if kind in FRAME_FAULTS:
            self._frames(kind)
        else:
            getattr(self, f"_{kind}")()

    def disarm(self):
        self._crash_at = None

    def boot(self, off_s, unsynchronised_s):
        now = self._world.now
        self._busy_until["reboot"] = end = now + off_s + unsynchronised_s
        self.clocks.boot(self._random.choice((0.0, -off_s, -DAY_S, -DAY_S)), until=end)

    def _for_a_while(self, kind, place, begin, end, *, group=None, lengths=(0.05, 0.4, 1, 2.5, 7)):
        """Faults of one group take turns at a place, so that the end of one does not undo another."""
        now, seconds = self._world.now, self._random.choice(lengths) * self._random.uniform(0.5, 1.5)
        if now > self._busy_until[group or kind, place]:
            self._busy_until[group or kind, place] = now + seconds
            self.log.append((now, now + seconds, kind, place))
            begin()
            self._world.time.after(seconds, end)

    def _pick(self, things):
        return self._random.choice(list(things.values()))

    def _blind(self, board):
        """Whether it never answers. All that it is promised is three offs, and more at each reconnect."""
        settings = self._world.config.boards[board.name]
        return settings.driver == "lcus" and settings.readback == "none"

    # Boards and buses

    def _frames(self, kind):
        random, board = self._random, self._pick(self._world.site.boards)
        count, only = random.choice((1, 1, 2, 5, None)), random.choice((None, "writes", "reads"))
        delay_s = {
            "late_reply": random.choice((random.uniform(0.1, 1), random.uniform(0.3, LATEST_REPLY_S))),
            "split_reply": random.choice((0.005, 0.02, 0.4)),
        }.get(kind)
        lengths = (0.4, 1, 2.5, 7)
        if self._blind(board):
            count, lengths = 1, (2,)
        begin = partial(board.inject, kind, count, only=only, delay_s=delay_s)
        self._for_a_while(kind, board.name, begin, partial(board.clear, kind), lengths=lengths)

    def _silence(self):
        if not self._blind(board := self._pick(self._world.site.boards)):
            self._for_a_while("silence", board.name, *_on_and_off(board.set_silent))

    def _silence_after_pulse(self):
        if not self._blind(board := self._pick(self._world.site.boards)):
            end = partial(board.set_silent, False)
            self._for_a_while("silence", board.name, board.go_silent_after_next_pulse, end, lengths=(2, 7))

    def _echo(self):
        bus = self._pick(self._world.site.buses)
        if bus.boards[0].kind not in ("lcus", "numato"):
            self._for_a_while("echo", bus.name, *_on_and_off(bus.set_echo), lengths=(3, 15))

    def _unplug(self):
        bus = self._pick(self._world.site.buses)
        self._for_a_while("unplug", bus.name, bus.unplug, bus.plug)

    def _power_cut(self):
        if not (board := self._pick(self._world.site.boards)).usb_powered:
            self._for_a_while("power_cut", board.name, *reversed(_on_and_off(board.set_power)))

    # Relays, locks and sensors

    def _relay_fault(self, fault):
        door, shows = self._pick(self._world.site.doors), self._random.random() < 0.7
        set_fault = partial(door.board.set_relay_fault, door.relay)
        kind = f"{fault}_relay" if shows else f"hidden_{fault}_relay"
        begin = partial(set_fault, fault, shows=shows)
        self._for_a_while(kind, door.name, begin, partial(set_fault, None), group="relay", lengths=(1, 4, 10))

    def _dead_relay(self):
        self._relay_fault("dead")

    def _welded_relay(self):
        self._relay_fault("welded")

    def _other_master(self):
        door, now = self._pick(self._world.site.doors), self._world.now
        if not self._blind(door.board):
            self.log.append((now, now, "other_master", door.name))
            door.board.set_relay(door.relay, self._random.random() < 0.7)

    def _jam(self):
        door = self._pick(self._world.site.doors)
        how = self._random.choice(("locked", "locked", "released", "after_release"))
        self._for_a_while(
            "jam", door.name, partial(door.jam, how), partial(door.jam, None), lengths=(1, 4, 10)
        )

    def _cut_wire(self):
        door, sensor = (
            self._pick(self._world.site.doors),
            self._random.choice(("lock_sensor", "door_contact")),
        )
        if sensor in door.circuits:
            self._for_a_while(f"cut_{sensor}", door.name, *_on_and_off(partial(door.cut_wire, sensor)))

    def _chatter(self):
        if "door_contact" in (door := self._pick(self._world.site.doors)).circuits:
            self._for_a_while("chatter", door.name, *_on_and_off(door.set_chatter))

    # Broker, clock and disk

    def _broker_outage(self):
        self._for_a_while("broker_outage", None, *reversed(_on_and_off(self._world.broker.set_up)))

    def _broker_denial(self):
        self._for_a_while(
            "broker_denial", None, *_on_and_off(partial(setattr, self._world.broker, "denying"))
        )

    def _wrong_clock(self, seconds, **more):
        set_error = self.clocks.set_error
        self._for_a_while("clock_jump", None, partial(set_error, seconds), partial(set_error, 0.0), **more)

    def _clock_jump(self):
        self._wrong_clock(self._random.choice((2, 20, 7 * DAY_S)) * self._random.choice((-1, 1)))

    def _clock_leap(self):
        """A time server is far out. The gateway starts meanwhile, which is when it prunes."""
        self._wrong_clock(self._random.choice((1, 100, 800, 800, -400)) * DAY_S, lengths=(4, 10))
        self._restart()

    def _disk_error(self):
        disk, random = self._world.disk, self._random
        begin = partial(disk.fail, random.choice(("error", "full", "lying")), random.choice((1, 1, 3, None)))
        self._for_a_while("disk_error", None, begin, partial(disk.fail, None))

    def _slow_disk(self):
        disk = self._world.disk
        set_latency = partial(setattr, disk, "latency_s")
        begin = partial(set_latency, self._random.choice((0.05, 0.3, 2)))
        self._for_a_while("slow_disk", None, begin, partial(set_latency, disk.latency_s), lengths=(0.4, 1, 3))

    def _unwritable_lockdown(self):
        in_the_way = self._world.state_dir / f"{LOCKDOWN_FILE.name}.new"
        self._for_a_while("unwritable_lockdown", None, in_the_way.mkdir, in_the_way.rmdir)

    def _journal_loss(self):
        world, how = self._world, self._random.choice(("deleted", "overwritten", "in use"))
        # Each loss shuts the doors for 65 s, so one is enough.
        if not world.gateway or any(kind == "journal_loss" for _, _, kind, _ in self.log):
            return
        self.log.append((world.now, world.now, "journal_loss", None))
        if how == "in use":
            world.disk.fail("damage", 1)
        else:
            world.crash()
            world.lose_journal(damage=how == "overwritten")

    # The process

    def _crash(self):
        # Sometimes without systemd, and sometimes again while it recovers.
        self._world.crash(restart_s := self._random.choice((0.3, 2)), relock=self._random.random() < 0.7)
        if self._random.random() < 0.2:
            self._world.time.after(restart_s, setattr, self, "_crash_at", "commit")

    def _crash_at_pulse(self):
        self._crash_at = "pulse"

    def _crash_at_commit(self):
        self._crash_at = "commit"

    def _spring(self, step):
        if self._crash_at == step:
            self._crash_at = None
            self._world.time.after(self._random.choice((0, 0, 1e-5, 0.002, 0.03)), self._crash)

    def _restart(self):
        self._world.terminate(restart_s=0.3)

    def _reboot(self):
        world, off_s = self._world, self._random.choice((3, 15))
        if world.now > self._busy_until["reboot"]:
            self.log.append((world.now, world.now + off_s, "reboot", None))
            world.reboot(off_s)
            self.boot(off_s, unsynchronised_s=self._random.choice((5, 20, 40)))

    def _stall(self):
        now, seconds = self._world.now, self._random.choice((0.05, 0.4, 1.5, 6))
        if now > self._busy_until["stall"]:
            self._busy_until["stall"] = now + seconds
            self.log.append((now, now + seconds, "stall", None))
            self._world.stall(seconds)


def _on_and_off(setter):
    return partial(setter, True), partial(setter, False)
