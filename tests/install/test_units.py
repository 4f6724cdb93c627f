import json
import re
import runpy
import socket
import subprocess

import pytest

from firmware_sim import Simulator, Site
from tests.support.programs import ROOT, need, running

UNITS = ("door-gateway.service", "door-sim.service", "door-gateway-join.service")


def values(key):
    return re.findall(rf"^{key}=(.*)$", (ROOT / "systemd/door-gateway.service").read_text(), re.MULTILINE)


def analyze(*words):
    return subprocess.run([need("systemd-analyze"), *words], capture_output=True, text=True)


def command(key, root):
    return re.sub("(?=/(opt|etc)/)", str(root.path), values(key)[0]).split()


def system_calls(group):
    names = re.findall(r"^\s+([@\w-]+)$", analyze("syscall-filter", group).stdout, re.MULTILINE)
    return {call for name in names for call in (system_calls(name) if name[0] == "@" else [name])}


def allowed_system_calls():
    allowed = set()
    for line in values("SystemCallFilter"):
        names = line.lstrip("~").split()
        calls = {call for name in names for call in (system_calls(name) if name[0] == "@" else [name])}
        allowed = allowed - calls if line[0] == "~" else allowed | calls
    return allowed


@pytest.mark.parametrize("unit", UNITS)
def test_unit_is_valid(installed, tmp_path, unit):
    # `verify` also wants the programs to exist.
    (tmp_path / unit).write_text(
        (ROOT / "systemd" / unit).read_text().replace("/opt/", f"{installed.path}/opt/")
    )
    verified = analyze("verify", "--recursive-errors=no", tmp_path / unit)
    assert (verified.returncode, verified.stderr) == (0, "")


@pytest.mark.parametrize("unit", UNITS)
def test_unit_is_hardened(unit):
    report = analyze("security", "--offline=true", ROOT / "systemd" / unit).stdout
    limit = 3.5 if "join" in unit else 2.5  # Joining needs root.
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1]) <= limit


def test_hardening_leaves_the_boards_the_clock_and_name_lookup():
    report = analyze("security", "--offline=true", "--json=short", ROOT / "systemd" / UNITS[0]).stdout
    in_force = {row["name"] for row in json.loads(report) if row["set"]}
    assert not in_force & {"PrivateDevices=", "PrivateNetwork=", "PrivateUsers=", "ProtectClock="}
    assert {f"char-{kind} rw" for kind in ("ttyUSB", "ttyACM", "ttyAMA", "gpiochip")} <= set(
        values("DeviceAllow")
    )
    assert {"AF_UNIX", "AF_INET", "AF_INET6", "AF_NETLINK"} == set(
        values("RestrictAddressFamilies")[0].split()
    )
    assert {"adjtimex", "clock_adjtime"} <= allowed_system_calls()
    assert not {"clock_settime", "settimeofday"} & allowed_system_calls()


def test_only_the_configured_keypad_is_muted_while_the_service_is_not_ready(tmp_path):
    steps = [values(key)[-1].split()[-2] for key in ("ExecStartPre", "ExecStartPost", "ExecStopPost")]
    assert steps == ["mute", "unmute", "mute"]
    switches = [tmp_path / f"event{n}/device/inhibited" for n in range(2)]
    for switch in switches:
        switch.parent.mkdir(parents=True)
        switch.write_text("0")
    (tmp_path / "keypad-event-kbd").symlink_to("event1")
    (config := tmp_path / "gateway.toml").write_text(
        '[readers]\nunplugged = { driver = "keyboard", link = "/dev/input/by-id/gone" }\n'
        f'keypad = {{ driver = "keyboard", link = "{tmp_path}/keypad-event-kbd" }}\n'
    )
    set_muted = runpy.run_path(ROOT / "systemd/installer/keypads.py")["set_muted"]
    for muted, expected in ((True, ["0", "1"]), (False, ["0", "0"])):
        set_muted(config, muted, tmp_path)
        assert [switch.read_text() for switch in switches] == expected


def test_units_commands_start_open_and_relock_within_its_system_call_filter(root, tmp_path, monkeypatch):
    site = Site()
    bus = site.add_bus("bus")
    board = bus.add_board("main", "waveshare")
    door = site.add_door("front", board, 1)
    # Run by root, SQLite also calls fchown, which it spares the service's user.
    trace = [
        need("strace"),
        "-D",
        "-f",
        "-qq",
        "-A",
        "-e",
        "trace=!" + ",".join(f"?{c}" for c in allowed_system_calls() | {"fchown"}),
    ]
    trace += ["-e", "signal=none", "-o", tmp_path / "forbidden"]
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
    with Simulator(site) as simulator, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(90)
        url = root.init(simulator.serve_pty(bus, tmp_path / "port"), clock="auto")
        with running(*trace, *command("ExecStart", root)):
            while b"READY=1" not in systemd.recv(4096):
                pass
            cloud = ("--url", url, "--key", "handover/cloud.jwk", "--enrolment", "handover/store-17.json")
            assert root.command("open", "front", *cloud).startswith("confirmed")
        board.set_relay(1, True)
        subprocess.run([*trace, *command("ExecStopPost", root)], check=True)
    assert (door.pulses, board.relay(1)) == (2, False)
    assert (tmp_path / "forbidden").read_text() == ""
