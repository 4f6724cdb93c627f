"""mosquitto, simulated stores, the processes that serve them, and a cloud that times its commands."""

import contextlib
import itertools
import json
import os
import socket
import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import NamedTuple

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from firmware_sim import Simulator, Site, Wire
from gateway.protocol import tokens
from gateway.protocol.names import Kind
from tests.support.certificates import Authority
from tests.support.mosquitto import Mosquitto
from tests.support.programs import DOOR_GATEWAY, free_port, running
from tests.support.store import SENSORS, Cloud, toml
from tests.support.waiting import wait_for

PATIENCE_S = 30
# Time for a gateway to read that the lock is locked again, and to store the event.
REST_S = 0.17
OPENS_PER_MINUTE = 400


class Timed(NamedTuple):
    published_at: float
    relay_on_at: float
    answered_at: float
    result: dict


class Rig(contextlib.ExitStack):
    """Everything that it starts ends with its `with` block."""

    def __init__(self, parent, plan):
        super().__init__()
        self.plan = plan
        self.cloud = Cloud()
        self.results = []  # (arrival time, token)
        self._parent = parent
        self._numbers = itertools.count(1)

    def __enter__(self):
        with contextlib.ExitStack() as unless_started:
            unless_started.push(super().__enter__())
            self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=self._parent)))
            self.broker = self.enter_context(Mosquitto(self.folder))
            self._connect()
            unless_started.pop_all()
        return self

    def store(self, **layout):
        return Store(self, f"store-{next(self._numbers)}", **layout)

    def publish(self, store, token):
        self._client.publish(f"doors/{store.id}/commands", token, qos=1)

    def next_result(self):
        """Its arrival time and its token."""
        deadline = time.monotonic() + PATIENCE_S
        while not self.results:
            assert time.monotonic() < deadline, "timed out waiting for a result"
            self._client.loop(1)
        return self.results.pop(0)

    def _connect(self):
        # No network thread, which would compete with the simulator's for the interpreter.
        client = self._client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTProtocolVersion.MQTTv5)
        granted = []
        client.on_subscribe = lambda *_: granted.append(True)
        client.on_message = lambda _c, _d, message: self.results.append((time.monotonic(), message.payload))
        client.connect("127.0.0.1", self.broker.port, keepalive=0)
        self.callback(client.disconnect)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.subscribe("doors/+/results", qos=1)
        wait_for(lambda: client.loop(0.1) or granted, "the subscription")


class Store:
    """Waveshare boards with `doors` doors each, whose locks take no time to move.

    Each board has its own Modbus TCP link, or with `serial` all share a 9600-baud cable with wire time.
    With `lockers` they are locker boards on such a cable.
    """

    def __init__(
        self,
        rig,
        name,
        *,
        boards=1,
        doors=1,
        sensors=tuple(SENSORS),
        serial=False,
        https=False,
        lockers=False,
        driver="waveshare",
    ):
        self.rig, self.id, self._driver = rig, name, driver
        self.folder = rig.folder / name
        self.folder.mkdir()
        self.config, self.state_dir, self.log_file = (
            self.folder / each for each in ("gateway.toml", "state", "log")
        )
        self.process = None
        self.site = Site()
        self.relay_on_at = None
        self._rested_at = {}
        self.site.observe(self._note)
        self._tables = {
            "gateway": {
                "id": name,
                "state_dir": "state",
                "signing_key": "gateway.jwk",
                "trusted_keys": "cloud.jwks",
                "clock": "trusted",
            },
            "mqtt": {"url": rig.broker.url},
        }
        if https:
            self.authority, self.port = Authority(self.folder), free_port()
            self._tables["https"] = {"listen": f"127.0.0.1:{self.port}", **self.authority.server()._asdict()}
        if lockers:
            self._wire_lockers(boards, doors)
        else:
            self._wire(boards, doors, sensors, serial)
        self.doors = itertools.cycle(self.site.doors.values())
        self.config.write_text(toml(self._tables))
        for file, document in {
            "gateway.jwk": rig.cloud.gateway_key.to_jwk(),
            "cloud.jwks": {"keys": [rig.cloud.key.public().to_jwk()]},
        }.items():
            (self.folder / file).touch(0o600)
            (self.folder / file).write_text(json.dumps(document))

    @property
    def command_line(self):
        return DOOR_GATEWAY, "run", "--config", self.config

    @property
    def releases(self):
        return sum(door.releases for door in self.site.doors.values())

    def add_keypad(self):
        """A serial keypad for every door, which get the plan's pulse. Call before `run_gateway`."""
        keypad = self.site.add_reader("keypad")
        link = self._simulator.serve_reader(keypad, self.folder / "keypad")
        self._tables["readers.keypad"] = {"driver": "serial", "link": link, "doors": ["*"], "digits": "pin"}
        self.use_the_plans_pulse()
        return keypad

    def use_the_plans_pulse(self):
        for door in self.site.doors:
            self._tables[f"doors.{door}"]["pulse_s"] = self.rig.plan.pulse_s
        self.config.write_text(toml(self._tables))

    def run_gateway(self, **environment):
        return self._run(self.command_line, environment)

    def run_floor(self, **environment):
        floor = Path(__file__).with_name("floor.py")
        return self._run(
            (sys.executable, floor, self.folder, self.id, self.rig.broker.port, self._link), environment
        )

    def sign(self, door, *, lifetime_s=30):
        now = time.time()
        claims = {
            "jti": uuid.uuid4().hex,
            "aud": self.id,
            "iat": now,
            "exp": now + lifetime_s,
            "action": "open",
            "door": door.name,
            "sub": "booking-20481",
            "duration_s": self.rig.plan.pulse_s,
        }
        return tokens.sign(Kind.COMMAND, claims, self.rig.cloud.key)

    def locked_door(self):
        """The next door in turn, once its last release is over."""
        door = next(self.doors)
        wait_for(lambda: not door.released, "the relock")
        time.sleep(max(0, self._rested_at.get(door.name, 0) - time.monotonic()))
        return door

    def open(self, door):
        releases, token = door.releases, self.sign(door)
        published_at = time.monotonic()
        self.rig.publish(self, token)
        answered_at, answer = self.rig.next_result()
        # Checking at once would take a core from the process that has just answered.
        time.sleep(0.002)
        result = self.rig.cloud.read(answer)
        assert result["command_id"] == tokens.stored_claims(token)["jti"], result
        assert door.releases == releases + 1, f"not one fresh release: {result}"
        return Timed(published_at, self.relay_on_at, answered_at, result)

    def _note(self, change):
        if change.kind == "relay" and change.active:
            self.relay_on_at = change.time
        elif change.kind == "lock" and not change.active:
            self._rested_at[change.name] = change.time + REST_S

    def _wire(self, boards, doors, sensors, serial):
        simulator = self._simulator = self.rig.enter_context(Simulator(self.site))
        for unit in range(1, boards + 1):
            name = f"board-{unit}"
            if unit == 1 or not serial:
                bus = self.site.add_bus(name, wire_time=serial)
                self._link = (
                    simulator.serve_pty(bus, self.folder / "tty") if serial else simulator.serve_tcp(bus)
                )
            board = bus.add_board(name, self._driver, unit, max(8, doors), max(8, doors * len(sensors)))
            self._tables[f"boards.{name}"] = {"driver": self._driver, "link": self._link, "unit": unit}
            inputs = itertools.count(1)
            for relay in range(1, doors + 1):
                door = f"door-{unit}-{relay}"
                wired = {sensor: {**SENSORS[sensor], "input": next(inputs)} for sensor in sensors}
                wires = {sensor: Wire(*keys.values()) for sensor, keys in wired.items()}
                self.site.add_door(door, board, relay, travel_s=0, **wires)
                self._tables[f"doors.{door}"] = {
                    "board": name,
                    "relay": relay,
                    "max_opens_per_minute": OPENS_PER_MINUTE,
                    **wired,
                }

    def _wire_lockers(self, boards, lockers):
        bus = self.site.add_bus("board-1", wire_time=True)
        link = self.rig.enter_context(Simulator(self.site)).serve_pty(bus, self.folder / "tty")
        for unit in range(1, boards + 1):
            name = f"board-{unit}"
            board = bus.add_board(name, "locker8a", unit, lockers)
            self._tables[f"boards.{name}"] = {
                "driver": "locker8a",
                "link": link,
                "unit": unit,
                "open_when": "00",
            }
            self._tables[f"door_ranges.{name}"] = {
                "board": name,
                "relays": f"1-{lockers}",
                "id": f"{unit}-{{n}}",
            }
            for number in range(1, lockers + 1):
                self.site.add_door(f"{unit}-{number}", board, number, "latch")

    def _run(self, command, environment):
        with self.log_file.open("w") as log:
            self.process = self.rig.enter_context(
                running(*command, stdout=log, stderr=log, env=os.environ | environment)
            )
        wait_for(
            lambda: self.process.poll() is not None or "connected" in self.log_file.read_text(), self.id, 60
        )
        assert self.process.poll() is None, self.log_file.read_text()
        return self
