"""A store whose gateway runs in the emulated machine. Its boards, readers, broker and time are outside."""

import contextlib
import json
import shlex
import time
import uuid

from firmware_sim import Simulator, Site, Wire
from gateway.protocol import tokens
from gateway.protocol.codes import encrypt_code
from gateway.protocol.names import Kind
from tests.real_os.machine import PATIENCE_S, SERVER, Machine
from tests.real_os.pins import CHIP, wire_pins
from tests.real_os.time_server import TimeServer
from tests.support.mosquitto import Listener, Mosquitto
from tests.support.store import GATEWAY_ID, Cloud, toml
from tests.support.waiting import wait_for

ETC, STATE = "/etc/door-gateway", "/var/lib/door-gateway"
_USB = "pci-0000:00:02.0-usb-0"
_READ_JOURNAL = f"""
import sqlite3, sys
db = sqlite3.connect("file:{STATE}/journal.sqlite?mode=ro", uri=True)
assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
for (value,) in db.execute(sys.argv[1]):
    print(value)
"""


def eventually(condition, what):
    """For a question to the guest, which is too slow to be asked often."""
    return wait_for(lambda: condition() or time.sleep(1), what, PATIENCE_S / 2)


class EmulatedStore(Cloud):
    """It starts with a Waveshare board `main` on USB and a door `front`. Add to it, then `set_up()`."""

    def __init__(self, folder, image):
        self.folder, self._image = folder, image
        self._running = contextlib.ExitStack()
        self.time = self._running.enter_context(TimeServer())
        super().__init__(self.time.now)
        broker = self._running.enter_context(Mosquitto(folder))
        self.listener = self._running.enter_context(Listener(broker, "doors/#"))
        self._forwards = {1883: broker.port, 123: self.time.port}
        self.machine = Machine(folder, image, self._forwards)
        self._running.callback(lambda: self.machine.cut_power())

        self.site = Site()
        self._simulator = self._running.enter_context(Simulator(self.site))
        self._usb, self._serial_lines, self._gpio = {}, {}, None
        bus = self.site.add_bus("bus")
        self.board = bus.add_board("main", "waveshare")
        link = self._add_adapter("main", self._simulator.serve_pty(bus, folder / "main.tty"))
        self.tables = {
            "gateway": {
                "id": GATEWAY_ID,
                "state_dir": STATE,
                "signing_key": "gateway.jwk",
                "trusted_keys": "cloud.jwks",
            },
            "mqtt": {"url": f"mqtt://{SERVER}:1883"},
            # An emulated machine can take longer to hear an answer than a Pi.
            "boards.main": {"driver": "waveshare", "link": link, "timeout_s": 1},
        }
        self.door = self.add_door("front", 1)

    def add_door(self, name, relay, board="main", sensor=None, **keys):
        sensor = {"input": sensor or relay, "released_when": "on"}
        self.tables[f"doors.{name}"] = {"board": board, "relay": relay, "lock_sensor": sensor, **keys}
        return self.site.add_door(name, board, relay, lock_sensor=Wire(sensor["input"]))

    def add_gpio_door(self, name, **keys):
        self._gpio = self.site.add_bus("header").add_board("pins", "gpio")
        self.tables["boards.pins"] = {"driver": "gpio", "link": CHIP, "relay_on_when": "high"}
        return self.add_door(name, 1, "pins", sensor=2, **keys)

    def add_reader(self, name, driver, **keys):
        device = self.site.add_reader(name, driver)
        link = self._add_adapter(name, self._simulator.serve_reader(device, self.folder / f"{name}.tty"))
        self.tables[f"readers.{name}"] = {"driver": driver, "link": link, "doors": ["front"], **keys}
        return device

    def add_keypad(self, name):
        port = len(self._usb) + 1
        self._usb[name] = {"driver": "usb-kbd", "port": str(port)}
        link = f"/dev/input/by-path/platform-4010000000.pcie-{_USB}:{port}:1.0-event-kbd"
        self.tables[f"readers.{name}"] = {
            "driver": "keyboard",
            "link": link,
            "doors": ["front"],
            "digits": "pin",
        }

    def _add_adapter(self, name, line):
        port = len(self._usb) + 1
        self._usb[name] = {"driver": "usb-serial", "port": str(port), "chardev": name}
        self._serial_lines[name] = line
        return f"/dev/serial/by-path/platform-4010000000.pcie-{_USB}:{port}:1.0-port0"

    # The machine

    def power_on(self, battery="good", network=True, usb=True):
        """A flat battery leaves the hardware clock in 1970, and with "missing" there is no such clock."""
        hardware_clock = {"good": self.clock(), "flat": 0, "missing": None}[battery]
        self.machine.power_on(hardware_clock, network, self._serial_lines)
        if usb:
            self.plug(*self._usb)
        if self._gpio:
            wire_pins(self.machine, self._gpio, inputs=[2])
        self.machine.resume()

    def plug(self, *names):
        for name in names or self._usb:
            self.machine.plug(name, **self._usb[name])

    def set_up(self):
        """Write the config and the keys, and start the service."""
        for name, text in {
            "gateway.jwk": json.dumps(self.gateway_key.to_jwk()),
            "cloud.jwks": json.dumps({"keys": [self.key.public().to_jwk()]}),
            "gateway.toml": toml(self.tables),
        }.items():
            self.machine.write(f"{ETC}/{name}", text.encode())
        self.machine.run("sync; systemctl start door-gateway")
        eventually(lambda: self.status()["clock_trusted"], "a synchronised clock")

    def use_copy_of(self, disk, folder):
        self.machine.cut_power()
        self.machine = Machine(folder, self._image, self._forwards, disk)

    def service(self, name):
        return self.machine.run(f"systemctl show --value --property {name} door-gateway")

    def log(self):
        return self.machine.run(
            "journalctl --boot --unit door-gateway --output short-monotonic | grep -v \"'status' None\""
        )

    def query(self, statement):
        """Asks the journal, with no network."""
        program = shlex.join(["python3", "-c", _READ_JOURNAL, statement])
        return self.machine.run(f"runuser -u door-gateway -- {program}")

    def stored(self):
        return self.query("SELECT token FROM records ORDER BY seq").split()

    def events(self, name):
        return [each for each in map(self.read, self.stored()) if each.get("event") == name]

    # The cloud

    def publish(self, token):
        self.listener.publish(f"doors/{GATEWAY_ID}/commands", token)

    def result_token(self, action="open", door="front", **claims):
        """Sends until there is an answer, always with a new expiry, and meets any challenge."""
        claims = {"jti": uuid.uuid4().hex, "lifetime": 55, **claims}
        seen = len(self.listener.received)
        deadline, due = time.monotonic() + PATIENCE_S, 0
        while time.monotonic() < deadline:
            if time.monotonic() > due:
                self.publish(self.sign(action, door, **claims))
                due = time.monotonic() + 2
            time.sleep(0.02)
            for message in self.listener.received[seen:]:
                seen += 1
                if not message.topic.endswith("/results"):
                    continue
                result = self.read(token := message.payload.decode())
                if result["command_id"] == claims["jti"]:
                    if result["outcome"] != "pending":
                        return token
                    claims["nonce"], due = result["nonce"], 0
        raise AssertionError(f"no answer to {action}")

    def command(self, action="open", door="front", **claims):
        return self.read(self.result_token(action, door, **claims))

    def confirm(self, action="open", door="front", **claims):
        result = self.command(action, door, **claims)
        assert result["outcome"] == "confirmed", result
        return result

    def status(self):
        return self.confirm("status", None)["status"]

    def grant(self, credential, kind, digits):
        code = encrypt_code(digits, self.status()["enc_key"])
        self.confirm("grant", credential=credential, kind=kind, code=code)

    def issue_pass(self, credential, valid_s):
        now = self.clock()
        times = {"iat": now, "nbf": now, "exp": now + valid_s}
        return tokens.sign(
            Kind.PASS, {"jti": credential, "aud": GATEWAY_ID, "door": "front", **times}, self.key
        )

    # The door

    @contextlib.contextmanager
    def one_release(self, door=None):
        door = door or self.door
        before = door.pulses, door.releases
        yield
        wait_for(lambda: door.releases > before[1], "the release", 60)
        wait_for(lambda: not door.released, "the relock", 60)
        assert (door.pulses, door.releases) == (before[0] + 1, before[1] + 1)

    def wait_for_board(self):
        eventually(lambda: self.status()["doors"]["front"]["lock"] == "locked", "the board")

    def wait_for_reader(self, name, online=True):
        eventually(lambda: self.status()["readers"][name]["online"] == online, f"{name} online={online}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._running.close()
