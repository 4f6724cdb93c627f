import json
import socket
import subprocess
import urllib.request

import pytest
import serial
from typer.testing import CliRunner

from firmware_sim.cli import app
from firmware_sim.config import build, load
from tests.firmware_sim.bench import rtu, spaced
from tests.support.programs import DOOR_SIM, ROOT, running

SMALL = '[buses.a]\npty = "tty"\n[boards.main]\nbus = "a"\nkind = "waveshare"\n'
DOOR = '[doors.front]\nboard = "main"\nrelay = 1\n'


def test_it_serves_the_default_door_and_stops_on_sigterm(tmp_path):
    link = tmp_path / "tty"
    flags = ["--json", "--wire-time", "--pty", link, "--tcp", 0, "--rtu-tcp", 0, "--lock", "maglock"]
    with running(DOOR_SIM, *flags, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        report = json.loads(process.stdout.readline())
        assert list(report["boards"]["main"]["links"]) == ["pty", "tcp", "rtu_tcp"]
        with serial.Serial(str(link), timeout=20) as port:
            port.write(bytes.fromhex("01 02 00 00 00 08 79 CC"))
            assert spaced(port.read(6)) == rtu("01 02 01 82")
        with urllib.request.urlopen(report["page"] + "api/state") as response:
            state = json.load(response)
        assert (state["doors"]["front"]["lock"], state["buses"]["main"]["wire_time"]) == ("maglock", True)
        process.terminate()
        assert (process.wait(20), process.stderr.read(), link.is_symlink()) == (0, b"", False)


def test_a_port_in_use_is_named_and_the_pty_removed(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        done = subprocess.run(
            [DOOR_SIM, "--pty", tmp_path / "tty", "--tcp", port], capture_output=True, text=True
        )
    assert done.stderr.startswith(f"door-sim: cannot serve Modbus TCP on 127.0.0.1 port {port}: ")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])


def test_the_example_builds():
    site = build(load(ROOT / "config/sim.toml"))
    assert site.doors["stockroom"].circuits["lock_sensor"].board.name == "main"


def test_a_file_saved_on_windows(tmp_path):
    path = tmp_path / "sim.toml"
    path.write_text(SMALL + 'modes = { 2 = "linkage" }\n' + DOOR, encoding="utf-8-sig", newline="\r\n")
    config = load(path)
    assert config.buses["a"].pty == str(tmp_path / "tty")
    assert build(config).boards["main"].mode(2) == "linkage"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (SMALL.encode("utf-16"), "not UTF-8"),
        ("[buses", "not valid TOML"),
        pytest.param("#" * 2_000_000, "over 1 MiB", id="huge"),
        (SMALL + "unti = 2", "boards.main.unti: unknown key"),
        (SMALL + "unit = 300", "boards.main: unit must be from 1 to 255"),
        (SMALL + 'readback = "text"', "boards.main: a waveshare board has no option readback"),
        (SMALL + '[buses.b]\npty = "./tty"', "another bus has the same pty"),
        (SMALL.replace('"a"', '"b"'), "boards.main: there is no bus 'b'"),
        (SMALL + DOOR + "travel_s = nan", "doors.front: travel_s must be"),
        (SMALL + DOOR + "lock_sensor = { input = 1 }", "doors.front.lock_sensor.released_when: missing"),
        (SMALL + DOOR + 'override = { input = 9, active_when = "on" }', "board 'main' has no input 9"),
        (
            SMALL + DOOR + DOOR.replace("front", "back"),
            "doors.back: relay 1 of board 'main' already has a door",
        ),
    ],
)
def test_a_mistake_names_the_file_and_the_key(tmp_path, content, message):
    path = tmp_path / "sim.toml"
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    result = CliRunner().invoke(app, ["--config", str(path)])
    assert result.exit_code == 2
    assert result.stderr.startswith(f"door-sim: {path}: ")
    assert message in result.stderr


def test_flags_are_not_silently_overruled_by_a_file():
    result = CliRunner().invoke(app, ["--config", "sim.toml", "--travel", "0"])
    assert result.exit_code == 2
    assert "leave out the flags" in result.stderr
