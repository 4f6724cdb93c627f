"""A store on virtual time: the real gateway, drivers and journal against the simulator.

    with World() as world:
        world.start()
        world.board.go_silent_after_next_pulse()
        assert world.command("open")["outcome"] == "unknown"
        world.crash()
        world.run(10)
        assert world.door.pulses == 1

Time passes only inside `run`, `wait`, `start`, `stop`, `send`, `command` and `status`.
"""

import base64
import contextlib
import itertools
import math
import shutil
import sqlite3
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic_core import from_json

from firmware_sim import Site, Wire
from gateway.edge.config.model import load_config
from gateway.edge.core.trust import TrustedKeys
from gateway.edge.doors.relock import switch_all_off
from gateway.edge.gateway import Gateway
from gateway.edge.hardware.link import Link
from gateway.edge.journal.database import JOURNAL_FILE
from gateway.edge.journal.state_files import KEYS_FILE, LOCKDOWN_FILE
from gateway.edge.system.clock import Clock
from gateway.protocol import tokens
from gateway.protocol.codes import encrypt_code
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action, Kind
from tests.simulation.loop import Loop, Time
from tests.simulation.parts import Broker, Cable, Disk, Scanner
from tests.support.battery_clock import BatteryClock
from tests.support.store import GATEWAY_ID, SENSORS, toml

CLOUD_KEY = PrivateKey.generate("cloud-1", actions=list(Action))
GATEWAY_KEY = PrivateKey.generate("gateway-1")
TRUSTED = TrustedKeys({CLOUD_KEY.kid: CLOUD_KEY.public()})
START_OF_TIME = 1_800_000_000.0
_MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None
_LAUNCH_S = 0.5


def read(token):
    """The claims of a token, unchecked."""
    return from_json(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


@dataclass(slots=True, eq=False)
class Life:
    """One process of the gateway."""

    began_at: float
    ready_at: float = math.inf
    stopping_at: float = math.inf
    ended_at: float = math.inf
    relocked_at: float = math.inf


@dataclass(slots=True, eq=False)
class Delivery:
    """One token's way to the gateway. `at` stays None if no process was there to take it."""

    token: str
    via: str
    retained: bool
    key: PrivateKey | None = None  # that signed it
    at: float | None = None
    life: Life | None = None
    refusal: str | None = None  # why it is not the gateway's
    answered_at: float | None = None
    answer_token: str | None = None
    answer: dict | None = None


class World:
    """`boards`, `doors` and `gateway` are the configuration's tables, from which the simulator is built.

    A board or a door may also have "sim": options for its simulated twin. Without them there is one
    Waveshare board `main`, and one door `front` with `sensors` and the keys in `door`.
    `site`, `bus`, `board` and `door` are the simulator's; `disk` and `broker` take faults;
    `readers` are tables without `driver` and `link`, and become a `Scanner` each;
    `clock_error_s`, `synchronised` and `synchronised_s_ago` are the gateway's clock;
    `battery_clock` is its hardware clock.
    """

    def __init__(
        self, boards=None, doors=None, *, sensors=tuple(SENSORS), door=(), gateway=(), readers=(), seed=0
    ):
        boards = boards or {"main": {"driver": "waveshare", "link": "/dev/simulated"}}
        doors = doors or {
            "front": {
                "board": "main",
                "relay": 1,
                "pulse_s": 1,
                **{s: SENSORS[s] for s in sensors},
                **dict(door),
            }
        }
        self.time, self.start_of_time = Time(), START_OF_TIME
        self.clock_error_s, self.synchronised, self.synchronised_s_ago = 0.0, True, 0.0
        self.booted_at = 0.0
        self.battery_clock = BatteryClock(self.true_time)
        self.site = Site(clock=lambda: self.time.now, seed=seed)
        self.disk, self.broker = Disk(), Broker(self.time)
        self.gateway = None  # while it is ready
        self.lives, self.deliveries, self.errors = [], [], []
        self.options = {name: table.get("sim", {}) for name, table in boards.items()}
        self._loop = self._next = self._journal = None
        self._ids = itertools.count(1)
        self._folder = Path(tempfile.mkdtemp(prefix="door-gateway-", dir=_MEMORY))
        self.state_dir = self._folder / "state"
        self.state_dir.mkdir()
        self.config = self._configure(boards, doors, dict(gateway), dict(readers))
        self.readers = {name: Scanner(self.time, table) for name, table in self.config.readers.items()}
        self._cables = {}
        self._build(doors)
        self.bus, self.board, self.door = (
            next(iter(each.values())) for each in (self.site.buses, self.site.boards, self.site.doors)
        )

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self._kill()
        shutil.rmtree(self._folder)
        if self.errors and not failure:
            raise self.errors[0]

    # Time

    @property
    def now(self):
        return self.time.now

    def true_time(self):
        return self.start_of_time + self.time.now

    def run(self, seconds):
        self.time.run(seconds)
        self.site.advance()

    def wait(self, condition, seconds=60):
        self.time.run(seconds, condition)
        assert condition(), self.errors or f"still waiting after {seconds} s"

    # The process

    def start(self):
        self.launch()
        self.wait(lambda: self.gateway)
        self.run(0.001)
        return self

    def launch(self):
        """Start a process, unless there is one."""
        if not self.alive:
            self._kill()
            self.lives.append(Life(self.now))
            self._spawn(self._serve(self.lives[-1]))

    @property
    def alive(self):
        return bool(self.lives) and self.lives[-1].ended_at == math.inf

    def crash(self, restart_s=2.0, relock=True):
        """kill -9. As under systemd `relock` runs, and then after `restart_s` (unless None) a new process."""
        if self.alive:
            self.lives[-1].ended_at = self.now
            self._kill()
            if relock:
                self._next = self.time.after(_LAUNCH_S, lambda: self._spawn(self._relock(restart_s)))
            else:
                self._restart(restart_s)

    def reboot(self, off_s=10.0):
        """The Pi loses power. It comes back without a synchronised clock, and with `clock_error_s` as set."""
        self.crash(None, relock=False)
        self._kill()
        self.battery_clock.cut_power(off_s)
        self.synchronised, self.booted_at = False, self.now + off_s
        self._next = self.time.after(off_s + _LAUNCH_S, self.launch)

    def terminate(self, restart_s=None):
        """SIGTERM, without waiting for the end."""
        if gateway := self.gateway:
            self.gateway, self.lives[-1].stopping_at = None, self.now
            self._watch(self._loop.create_task(self._stop(gateway, restart_s)))

    def stop(self):
        self.terminate()
        self.wait(lambda: self.lives[-1].relocked_at < math.inf)

    def stall(self, seconds):
        """SIGSTOP, and SIGCONT so much later."""
        if self.alive:
            self._loop.stall()
            self.time.after(seconds, self._loop.resume)

    def lose_journal(self, damage=False):
        """Call while no process is running."""
        for path in self.state_dir.glob(f"{JOURNAL_FILE}*"):
            path.unlink()
        if damage:
            (self.state_dir / JOURNAL_FILE).write_bytes(b"\xa5" * 4096)

    # The cloud

    def sign(self, action="open", door="front", *, key=CLOUD_KEY, lifetime=10, **claims):
        """Claims given as None are left out."""
        now = self.true_time()
        fresh = {"jti": f"id-{next(self._ids)}", "aud": GATEWAY_ID, "iat": now, "exp": now + lifetime}
        return tokens.sign(Kind.COMMAND, {**fresh, "action": action, "door": door, **claims}, key)

    def submit(self, token, via="https", *, retained=False, key=CLOUD_KEY, then=None):
        """Hand over a token without waiting. `then` is called with the delivery once it is answered."""
        delivery = Delivery(token, via, retained, key)
        if self.gateway:
            self._loop.call_soon(self._deliver, self.gateway, delivery, then)
        return delivery

    def send(self, token, via="https"):
        """The claims of the answer."""
        delivery = self.submit(token, via)
        self.wait(lambda: delivery.answer or delivery.refusal)
        return delivery.answer or {"refusal": delivery.refusal}

    def command(self, action="open", door="front", **claims):
        return self.send(self.sign(action, door, **claims))

    def status(self):
        return self.command("status", None)["status"]

    def issue_pass(self, door="front", *, key=CLOUD_KEY, lifetime=3600, **claims):
        now = self.true_time()
        fresh = {"jti": f"pass-{next(self._ids)}", "aud": GATEWAY_ID, "iat": now, "nbf": now}
        return tokens.sign(Kind.PASS, {**fresh, "exp": now + lifetime, "door": door, **claims}, key)

    def grant(self, credential, digits, door="front", kind="pin", **claims):
        code = encrypt_code(digits, self.status()["enc_key"])
        return self.command("grant", door, credential=credential, kind=kind, code=code, **claims)

    def present(self, text, kind=None, reader=None):
        """The event for a code, after which its repeat time and the door's pulse have passed."""
        before = len(self.events("presented"))
        self.readers[reader or next(iter(self.readers))].send(
            kind or ("pin" if text.isdigit() else "pass"), text
        )
        self.run(3.5)
        self.wait(lambda: len(self.events("presented")) > before)
        return self.events("presented")[before]

    def events(self, name=None):
        """The events that the broker has, in order and once each."""
        found = [read(token) for token in dict.fromkeys(token for _, token in self.broker.received)]
        return [each for each in found if "event" in each and name in (None, each["event"])]

    def stored(self):
        """The tokens in the journal's file."""
        return self._column("SELECT token FROM records ORDER BY seq")

    def unfinished(self):
        """The ids in the journal's file that have no result."""
        return self._column("SELECT id FROM commands WHERE seq IS NULL")

    def _column(self, query):
        with contextlib.closing(sqlite3.connect(self.state_dir / JOURNAL_FILE)) as db:
            return [value for (value,) in db.execute(query)]

    def _deliver(self, gateway, delivery, then):
        delivery.at, delivery.life = self.now, self.lives[-1]
        self.deliveries.append(delivery)
        try:
            task = gateway.dispatcher.submit(
                delivery.token.encode(), delivery.via, retained=delivery.retained
            )
        except tokens.TokenRejected as refusal:
            delivery.refusal = refusal.reason.value
        else:
            task.add_done_callback(partial(self._answered, delivery, then))

    def _answered(self, delivery, then, task):
        if not task.cancelled() and not task.exception():
            delivery.answered_at, delivery.answer_token = self.now, task.result().token
            delivery.answer = read(delivery.answer_token)
            if then:
                then(delivery)

    def _spawn(self, work):
        self._loop = Loop(self.time, self.errors)
        for part in (self.disk, *self._cables.values(), *self.readers.values()):
            part.loop = self._loop
        self._watch(self._loop.create_task(work))

    def _watch(self, task):
        task.add_done_callback(lambda _: task.result())

    def _kill(self):
        self.gateway = None
        if self._next:
            self._next.cancel()
        for part in (*self._cables.values(), *self.readers.values()):
            part.close()
        self.broker.detach()
        self.disk.abandon()
        if self._journal:
            self._journal._close_last_seq()  # as the system would
        if self._loop:
            self._loop.kill()

    def _restart(self, restart_s):
        self._kill()
        if restart_s is not None:
            self._next = self.time.after(restart_s, self.launch)

    def _drivers(self):
        return self.config.wiring().drivers(lambda board: Link(self._cables[board.link]))

    async def _serve(self, life):
        gateway = Gateway(
            self.config,
            key=GATEWAY_KEY,
            trusted=KEYS_FILE.load(self.state_dir) or TRUSTED,
            lockdown=LOCKDOWN_FILE.load(self.state_dir) or {},
            drivers=self._drivers(),
            clock=Clock(
                self.config.gateway.clock,
                wall=lambda: self.true_time() + self.clock_error_s,
                since_synchronised=lambda: self.synchronised_s_ago if self.synchronised else None,
                uptime=lambda: (f"boot-{self.booted_at}", self.time.now - self.booted_at),
                read_hardware=self.battery_clock.read,
            ),
            readers=self.readers,
            disk=self.disk,
            opener=self.disk.connect,
        )
        self._journal = gateway.journal
        gateway.tasks.failed.add_done_callback(lambda failed: self.errors.append(failed.result()))
        await gateway.start()
        self.gateway, life.ready_at = gateway, self.now
        self.broker.attach(self._loop, gateway.outbox)

    async def _stop(self, gateway, restart_s):
        await gateway.stop()
        self.broker.detach()
        await gateway.close()
        self._next = self.time.after(0, self.crash, restart_s)

    async def _relock(self, restart_s):
        await switch_all_off(self._drivers())
        self.lives[-1].relocked_at = self.now
        self._next = self.time.after(0, self._restart, restart_s)

    def _configure(self, boards, doors, gateway, readers):
        files = {"state_dir": "state", "signing_key": "unused", "trusted_keys": "unused"}
        tables = {
            "gateway": {"id": GATEWAY_ID, **files, "clock": "trusted", **gateway},
            "mqtt": {"url": "mqtt://simulated"},
            **{f"boards.{name}": {**table, "sim": None} for name, table in boards.items()},
            **{f"doors.{name}": {**table, "sim": None} for name, table in doors.items()},
            **{
                f"readers.{n}": {"driver": "serial", "link": f"/dev/reader-{n}", **t}
                for n, t in readers.items()
            },
        }
        (path := self._folder / "gateway.toml").write_text(toml(tables))
        return load_config(path)

    def _build(self, doors):
        def wire(wired):
            return Wire(wired.number, "on" if wired.true_level else "off", wired.board)

        for name, board in self.config.boards.items():
            if board.link not in self._cables:
                self._cables[board.link] = Cable(self.time, self.site.add_bus(board.link), board.link)
            options = {"readback": board.readback} if board.driver == "lcus" else {}
            options = {"latency_s": 0.01, **options, **self.options[name]}
            unit = getattr(board, "unit", None)  # A USB board has none.
            self.site.buses[board.link].add_board(name, board.driver, unit, **options)
        for name, door in self.config.doors.items():
            wires = {sensor.value: wire(wired) for sensor, wired in door.inputs().items()}
            self.site.add_door(name, door.board, door.relay, **wires, **doors[name].get("sim", {}))
        if fire := self.config.fire_input():
            self.site.add_fire_input(wire(fire))
