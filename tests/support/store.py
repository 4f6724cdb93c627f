"""A store for tests: the real `door-gateway run` against the simulator, and a cloud that uses PyJWT."""

import contextlib
import http.client
import json
import os
import signal
import subprocess
import time
import uuid
from pathlib import Path

import jwt

from firmware_sim import Simulator, Site, Wire
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action
from tests.support import forked
from tests.support.programs import DOOR_GATEWAY, free_port, stop
from tests.support.waiting import wait_for

GATEWAY_ID = "store-17"
SENSORS = {
    "lock_sensor": {"input": 1, "released_when": "on"},
    "door_contact": {"input": 2, "open_when": "off"},
    "exit_button": {"input": 3, "pressed_when": "on"},
    "override": {"input": 4, "active_when": "on"},
}
WIRES = {name: Wire(*sensor.values()) for name, sensor in SENSORS.items()}


def toml(tables):
    """`{"doors.front": {...}}` as TOML. Tables and keys that are None are left out."""

    def pairs(table):
        return [f"{key} = {text(value)}" for key, value in table.items() if value is not None]

    def text(value):
        return (
            "{ " + ", ".join(pairs(value)) + " }"
            if isinstance(value, dict)
            else json.dumps(value, default=str)
        )

    return "\n".join(
        "\n".join([f"[{name}]", *pairs(table), ""]) for name, table in tables.items() if table is not None
    )


class Cloud:
    """Signs and verifies with a JOSE library that the gateway does not use."""

    def __init__(self, clock=time.time):
        self.clock = clock
        self.key = PrivateKey.generate("cloud-1", actions=list(Action))
        self.gateway_key = PrivateKey.generate("gateway-1")
        self._verifier = jwt.PyJWK(self.gateway_key.public().to_jwk()).key

    def sign(self, action="open", door="front", *, key=None, lifetime=30, **claims):
        """Claims given as None are left out."""
        key, now = key or self.key, self.clock()
        claims = {"jti": uuid.uuid4().hex, "aud": GATEWAY_ID, "iat": now, "exp": now + lifetime, **claims}
        claims = {
            name: value
            for name, value in {**claims, "action": action, "door": door}.items()
            if value is not None
        }
        return jwt.api_jws.encode(
            json.dumps(claims).encode(),
            jwt.PyJWK(key.to_jwk()).key,
            "ES256" if key.alg == "ES256" else "EdDSA",
            {"kid": key.kid, "typ": "door-command+jwt"},
        )

    def read(self, token):
        """The verified claims of a result, event or status."""
        return json.loads(jwt.api_jws.decode(token, self._verifier, ["ES256"]))


class Store(Cloud):
    """One board `main` and one door `front`. Change `tables` or the simulator, then `start()`.

    link: "tcp", "rtu+tcp" or "pty". broker: a started `Mosquitto`. sensors: the names to wire.
    door, gateway: more keys for those tables. board_options: for the simulated board.
    """

    def __init__(
        self,
        folder,
        *,
        driver="waveshare",
        link="tcp",
        broker=None,
        sensors=tuple(SENSORS),
        lock="strike",
        door=(),
        gateway=(),
        board_options=(),
    ):
        super().__init__()
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config, self.state_dir = self.folder / "gateway.toml", self.folder / "state"
        self.log_file = self.folder / "gateway.log"
        self.process = None
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

        self.site = Site()
        self.bus = self.site.add_bus("bus")
        self.board = self.bus.add_board("main", driver, **dict(board_options))
        self.door = self.site.add_door(
            "front", self.board, 1, lock, **{name: WIRES[name] for name in sensors}
        )
        self._running = contextlib.ExitStack()
        self.simulator = self._running.enter_context(Simulator(self.site))
        if link == "pty":
            self.link = self.simulator.serve_pty(self.bus, self.folder / "tty")
        else:
            self.link = self.simulator.serve_tcp(self.bus, "mbap" if link == "tcp" else "rtu")

        self.cloud_key_file, self.enrolment_file = self.folder / "cloud.jwk", self.folder / "enrolment.json"
        public = self.gateway_key.public()
        self.enrolment = Enrolment(gateway=GATEWAY_ID, doors=("front",), keys={public.kid: public})
        for name, document in {
            "cloud.jwk": self.key.to_jwk(),
            "gateway.jwk": self.gateway_key.to_jwk(),
            "cloud.jwks": {"keys": [self.key.public().to_jwk()]},
            "enrolment.json": self.enrolment.to_dict(),
        }.items():
            (self.folder / name).touch(0o600)
            (self.folder / name).write_text(json.dumps(document))
        self.tables = {
            "gateway": {
                "id": GATEWAY_ID,
                "state_dir": "state",
                "signing_key": "gateway.jwk",
                "trusted_keys": "cloud.jwks",
                "clock": "trusted",
                **dict(gateway),
            },
            "mqtt": broker and {"url": broker.url, "ca_file": broker.ca_file},
            "https": {"listen": f"127.0.0.1:{self.port}"},
            # A loaded test machine can take longer to answer than a board.
            "boards.main": {"driver": driver, "link": self.link, "timeout_s": 0.5},
            "doors.front": {
                "board": "main",
                "relay": 1,
                "pulse_s": 1,
                **{s: SENSORS[s] for s in sensors},
                **dict(door),
            },
        }
        self.write_config()

    def write_config(self):
        self.config.write_text(toml(self.tables))

    def start(self, env=(), command=()):
        """With `env` or `command` it is started as a user would. Otherwise it is forked, which is quicker."""
        self.write_config()
        starts = self.log().count("is ready")
        words = "run", "--config", self.config
        with self.log_file.open("a") as log, Path(os.devnull).open() as nothing:
            if env or command:
                command, env = command or [DOOR_GATEWAY], {**os.environ, **dict(env)}
                self.process = subprocess.Popen([*command, *words], stdout=log, stderr=log, env=env)
            else:
                self.process = forked.Forked(words, nothing, log, log)
        wait_for(
            lambda: self.process.poll() is not None or self.log().count("is ready") > starts,
            "the gateway",
            60,
        )
        assert self.process.poll() is None, self.log()
        return self

    def stop(self):
        """Returns the exit code."""
        stop(self.process)
        return self.process.returncode

    def kill(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()

    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    def post(self, body):
        """The status code and the text of the reply."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("POST", "/v1/commands", body, {"Content-Type": "application/jose"})
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    def send(self, token):
        return self.read(self.post(token)[1])

    def command(self, action="open", door="front", **claims):
        return self.send(self.sign(action, door, **claims))

    def status(self):
        return self.command("status", None)["status"]

    def alarms(self, door="front"):
        return self.status()["doors"][door]["alarms"]

    def cli(self, *words, **options):
        """Run a command that takes this store's --config."""
        if options.keys() <= {"input"}:
            return forked.run(*words, "--config", self.config, typed=options.get("input", ""))
        command = [DOOR_GATEWAY, *map(str, words), "--config", self.config]
        return subprocess.run(command, capture_output=True, text=True, timeout=90, **options)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if self.process:
            self.stop()
        self._running.close()
        if failure:
            print(self.log())
        else:
            assert "Traceback" not in self.log(), self.log()
