"""From blank machines to a proven door, with the commands of docs/going-live.md, on a network of their own.

The store's installer ran when its image was built. The server's fetched its packages then, and runs again.
"""

import base64
import contextlib
import re
import shlex
import socket
import time

import pytest

from firmware_sim import Simulator, Site
from tests.install.console import Console
from tests.install.scratch import documented
from tests.real_os import images
from tests.real_os.machine import Machine
from tests.real_os.time_server import TimeServer
from tests.support.programs import free_port
from tests.support.waiting import wait_for

SERVER, STORE, PIN = "192.168.77.10", "192.168.77.20", "48151623"
PATIENCE_S = 1800


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class World:
    """A server and a store on one cable. The board and the keypad outlive the store's machine."""

    def __init__(self, folder, stack):
        self._folder, self._stack, self.machines = folder, stack, []
        self._time = stack.enter_context(TimeServer())
        self._ends, self.https_port = (free_udp_port(), free_udp_port()), free_port()
        site = Site()
        simulator, bus = stack.enter_context(Simulator(site)), site.add_bus("bus")
        bus.add_board("main", "waveshare")
        self.door, self.keypad = site.add_door("front", "main", 1), site.add_reader("keypad", "serial")
        self._lines = {
            "board": simulator.serve_pty(bus, folder / "board.tty"),
            "keypad": simulator.serve_reader(self.keypad, folder / "keypad.tty"),
        }

    def server(self, suite):
        machine = self._machine("server", suite)
        machine.power_on(time.time(), True, {}, (SERVER, *self._ends), self.https_port)
        machine.resume()
        return machine

    def store(self, join_code=""):
        machine = self._machine("store", "trixie")
        machine.power_on(time.time(), True, self._lines, (STORE, *self._ends[::-1]), join_code=join_code)
        for port, name in enumerate(self._lines, 1):
            machine.plug(name, driver="usb-serial", port=str(port), chardev=name)
        machine.resume()
        return machine

    def _machine(self, role, suite):
        (folder := self._folder / f"{len(self.machines) + 1}-{role}").mkdir()
        self.machines.append(machine := Machine(folder, images.blank(role, suite), {123: self._time.port}))
        self._stack.callback(machine.cut_power)
        return machine

    def pin_opens(self, console):
        console.wait("/v1/gateways/store-17", online=True, attention=[])
        wait_for(lambda: not self.door.released, "the relock", 60)
        before = self.door.releases
        self.keypad.scan(f"{PIN}#")
        wait_for(lambda: self.door.releases == before + 1, "the PIN to open", 60)
        wait_for(lambda: not self.door.released, "the relock", 60)


@pytest.fixture
def world(tmp_path):
    with contextlib.ExitStack() as stack:
        world = World(tmp_path, stack)
        yield world
        for machine in world.machines:
            with contextlib.suppress(OSError):
                print(machine.run("journalctl --lines 60 --unit 'door-*' --unit caddy --unit mosquitto"))


def typed(machine, command):
    """By the machine's owner, in the checkout."""
    script = shlex.quote(f"cd ~/door-gateway\n{command}")
    return machine.run(f"runuser -u owner -- env HOME=/home/owner bash -ec {script}", patience_s=PATIENCE_S)


def commands(heading):
    return "".join(documented("going-live.md", heading)).replace("doors.example.com", SERVER).splitlines()


def destroy(machine):
    machine.cut_power()
    machine.disk.unlink()


@pytest.mark.timeout(5400)
def test_a_door_opens_and_outlives_its_pi_and_its_server(world):
    server = world.server("bookworm")
    install, _copy_from_elsewhere, shred = commands("1. The server")
    printed = typed(server, install)
    assert re.findall(r"^(?:WARN|FAULT) +([^:]+)", printed, re.M) == ["alerts", "recovery key"], printed
    typed(server, shred)
    ca = server.run("cat /etc/door-fleet/ca.crt")
    with contextlib.closing(Console(SERVER, world.https_port, ca, printed, PATIENCE_S)) as console:
        store = world.store(console.send_json("/v1/joins", gateway="store-17")["code"])
        console.opens("store-17", world.door)

        assert_only_https_is_open(server, store)
        assert console.get("/metrics").status_code == 404
        store.run("while [ -e /boot/firmware/door-gateway-join.txt ]; do sleep 1; done")
        keypad = store.run("ls /dev/serial/by-path/*-usb-0:2:*")
        typed(store, "\n".join(commands("4. A customer at the door")).replace("/dev/ttyACM0", keypad))
        grant = console.send_json("/v1/grants", gateway="store-17", door="front", kind="pin", code=PIN)
        console.wait(f"/v1/credentials/{grant['credential']}", state="stored", warning=None)
        world.pin_opens(console)

        destroy(store)
        store = world.store()
        store.run("systemctl stop systemd-timesyncd; rm -f /run/systemd/timesync/synchronized")
        store.run("date --set '-5 months'")
        code = console.send_json("/v1/joins", gateway="store-17")["code"]
        _ran_when_the_image_was_built, join = commands("2. A store")
        typed(store, join.replace("CODE", code))
        store.run("systemctl start systemd-timesyncd")
        console.opens("store-17", world.door)
        world.pin_opens(console)

        typed(server, commands("Backups")[0])
        backup = base64.b64decode(server.run("base64 /home/owner/doors.zip"))
        destroy(server)
        server = world.server("trixie")
        server.write("/home/owner/doors.zip", backup)
        printed = typed(server, commands("Backups")[1])
        assert "FAULT" not in printed, printed
        console.opens("store-17", world.door)
        assert_only_https_is_open(server, store)


def assert_only_https_is_open(server, store):
    listening = {line.split()[4] for line in server.run("ss -Htuln").splitlines()}
    # timesyncd asks from a UDP port of its own.
    own = {line.split()[4] for line in server.run("ss -Htulnp | grep timesyn || true").splitlines()}
    assert {each for each in listening - own if not each.startswith("127.0.0.1:")} == {"*:80", "*:443"}
    ports = "80 443 1883 2019 8080 8090 9001"
    probe = f"for port in {ports}; do (: >/dev/tcp/{SERVER}/$port) 2>&- && echo $port; done"
    assert store.run(probe, check=False).splitlines() == ["80", "443"]
