"""Each board and wiring finding, by causing it."""

import errno
import json
import os
import subprocess
import sys
import termios
import time

import pytest
import serial

from firmware_sim import Connection, Wire
from gateway.edge.doctor import board_reader, check_boards, doctor
from tests.support import fake_gpiod
from tests.support.programs import running
from tests.support.technician import NOBODY, examine, found, run
from tests.support.waiting import wait_for

RESTART_S = board_reader._RESTART_S
HOLD_THE_PORT = "import serial,sys; p = serial.Serial(sys.argv[1], exclusive={}); print(flush=True); input()"


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(check_boards, "_UNITS", (1, 3))
    monkeypatch.setattr(check_boards, "_BAUDS", (9600, 19200))


def test_a_gateway_that_never_started_is_healthy_and_left_as_it_was(make_store):
    store = make_store(link="pty")
    report = run(store, "doctor")
    assert report.code == 0
    assert "board main: answers" in report.out
    assert max(map(len, report.out.splitlines())) <= 48
    assert not store.state_dir.exists()
    assert store.board.writes == 0


def test_a_board_that_restarts_when_its_port_opens_passes(make_store, monkeypatch):
    store, really_open = make_store(link="pty"), serial.Serial.open

    def open_and_restart(port):  # A pty has no DTR line by which the simulator could notice.
        really_open(port)
        store.board.deaf_until = time.monotonic() + 1.6

    monkeypatch.setattr(serial.Serial, "open", open_and_restart)
    monkeypatch.setattr(board_reader, "_RESTART_S", RESTART_S)
    report = run(store, "doctor")
    assert (report.code, "board main: answers" in report.out, store.board.writes) == (0, True, 0)


def test_a_missing_port_is_a_fault_in_text_and_json(make_store):
    store = make_store(link="pty")
    store.bus.unplug()
    wait_for(lambda: not os.path.lexists(store.link))
    text, document = run(store, "doctor"), json.loads(run(store, "doctor", "--json").out)
    assert (text.code, text.err, document["ok"]) == (1, "", False)
    assert "FAULT board main" in text.out
    assert "Fix: plug" in text.out
    assert [each["code"] for each in document["findings"] if each["level"] == "fault"] == ["port_missing"]


def test_a_port_that_the_service_user_may_not_use(make_store):
    store = make_store(link="pty")
    if os.geteuid() == 0:
        os.chown(store.folder / "gateway.jwk", NOBODY, NOBODY)
    (store.folder / "tty").chmod(0)
    assert "board main" in found(store)["port_permission"]


@pytest.mark.parametrize(
    ("exclusive", "level", "code"), [(True, "fault", "port_held"), (None, "warning", "port_shared")]
)
def test_another_holder_of_the_port_is_named(make_store, exclusive, level, code):
    store = make_store(link="pty")
    script = HOLD_THE_PORT.format(exclusive)
    with running(
        sys.executable, "-c", script, store.link, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as thief:
        thief.stdout.readline()
        assert f"(pid {thief.pid})" in found(store, level)[code]
        assert bool(found(store)) == bool(exclusive)


def test_wrong_unit_wrong_baud_and_silence_are_told_apart_with_reads(make_store):
    store = make_store(link="pty")
    bus = store.site.add_bus("slow", baud=19200, wire_time=True)
    board = bus.add_board("other", "waveshare", unit=3)
    table = store.tables["boards.main"]
    table |= {"link": store.simulator.serve_pty(bus, store.folder / "slow"), "timeout_s": 0.1}
    table |= {"unit": 3, "baud": 9600}
    assert "baud = 19200" in found(store)["wrong_baud"]
    table |= {"unit": 1, "baud": 19200}
    assert "unit = 3" in found(store)["wrong_unit"]
    board.set_silent(True)
    assert list(found(store)) == ["board_silent"]
    assert board.writes == 0


def test_garbled_answers_and_a_refused_connection(make_store):
    store = make_store(link="rtu+tcp")
    store.tables["boards.main"]["timeout_s"] = 0.2
    store.board.inject("corrupt_reply")
    assert list(found(store)) == ["board_garbled"]
    store.bus.unplug()
    wait_for(lambda: "board_unreachable" in found(store))


def test_a_refused_address(make_store):
    store = make_store(driver="modbus")
    store.tables["boards.main"]["input_base"] = 500
    assert "illegal address" in found(store)["address_refused"]


def test_each_board_is_named_and_one_fault_hides_no_other(make_store):
    store = make_store()
    store.tables["boards.cellar"] = {"driver": "waveshare", "link": "absent"}
    store.tables["doors.back"] = {"board": "cellar", "relay": 1}
    store.board.set_mode(1, "linkage")
    (store.folder / "cloud.jwks").unlink()
    faults = found(store)
    assert faults.keys() == {"config", "port_missing", "relay_mode"}
    assert faults["port_missing"].startswith("board cellar")
    assert faults["relay_mode"].startswith("board main: relay 1 is in linkage mode")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("relay_on", lambda store: store.board.set_relay(1, True)),
        ("lock_released", lambda store: store.door.jam("released")),
        ("door_open", lambda store: store.door.cut_wire("door_contact")),
        ("exit_pressed", lambda store: store.door.press_exit()),
        ("override_active", lambda store: store.door.set_override(True)),
        ("fire", lambda store: store.site.set_fire(True)),
    ],
)
def test_what_a_door_reads_at_rest(make_store, code, cause):
    store = make_store(gateway={"fire_input": {"input": 8, "active_when": "off"}})
    store.site.add_fire_input(Wire(8, "off", store.board))
    cause(store)
    wait_for(lambda: code in found(store))
    assert store.board.writes == 0


def test_chatter(make_store, monkeypatch):
    monkeypatch.setattr(doctor, "_SHORT_WATCH_S", 0.6)
    monkeypatch.setattr(doctor, "_LONG_WATCH_S", 1.2)
    store = make_store()
    store.door.set_chatter(True, 0.05)
    wait_for(lambda: "door_contact" in found(store).get("chatter", ""))


def test_a_bus_that_loses_replies(make_store, monkeypatch):
    monkeypatch.setattr(doctor, "_SHORT_WATCH_S", 0.6)
    monkeypatch.setattr(doctor, "_LONG_WATCH_S", 0.9)
    store = make_store()
    store.tables["boards.main"]["timeout_s"] = 0.1
    look = doctor.Boards.look

    async def lossy(boards, **options):
        store.board.inject("lost_reply", 1)
        return await look(boards, **options)

    monkeypatch.setattr(doctor.Boards, "look", lossy)
    wait_for(lambda: "bus_errors" in found(store))


def test_gpio_is_checked_without_driving_a_pin(make_store, monkeypatch, tmp_path):
    store = make_store(sensors=())
    bus = store.site.add_bus("header")
    kernel = fake_gpiod.Kernel(bus, bus.add_board("pi", "gpio"), tmp_path)
    fake_gpiod.install(kernel, monkeypatch.setattr)
    monkeypatch.setattr(check_boards, "KERNEL_MODULES", tmp_path)
    store.tables["boards.main"] = {"driver": "gpio", "link": fake_gpiod.LABEL, "relay_on_when": "high"}
    setting = tmp_path / "pinctrl_rp1/parameters/persist_gpio_outputs"
    setting.parent.mkdir(parents=True)
    setting.write_text("N\n")
    assert not found(store)
    setting.write_text("Y\n")
    kernel.denied = True
    faults = found(store)
    assert "strict_gpiod" in faults["gpio_persists"]
    assert 'group "gpio"' in faults["gpio"]
    assert kernel.driven == []


def test_the_running_service_is_asked_for_what_only_it_can_see(make_store):
    store = make_store(link="pty")
    store.tables["boards.ghost"] = {"driver": "waveshare", "link": store.link, "unit": 9, "timeout_s": 0.05}
    store.tables["doors.back"] = {"board": "ghost", "relay": 1}
    store.bus.add_board("ghost", "waveshare", unit=3)
    store.start()
    store.command("lockdown")
    store.board.set_mode(1, "toggle")
    store.door.force()
    wait_for(lambda: "forced_open" in store.alarms())
    assert found(store).keys() == {"relay_mode", "door_open", "forced_open", "lockdown", "wrong_unit"}
    store.tables["doors.front"]["held_open_s"] = 5
    assert "config_changed" in found(store, "warning")

    store.kill()
    assert (store.state_dir / "gateway.sock").exists()
    codes = {each.code for each in examine(store)}
    assert codes >= {"service_down", "lockdown", "door_open", "last_alarms"}
    assert store.door.pulses == 0


def test_a_port_that_does_not_take_the_settings(make_store, monkeypatch):
    def refuse(*_):
        raise termios.error(errno.EINVAL, "Invalid argument")

    store = make_store(link="pty")
    monkeypatch.setattr(termios, "tcsetattr", refuse)
    assert "board main" in found(store)["port_unusable"]


def test_a_board_that_answers_for_its_relays_but_not_its_inputs(make_store, monkeypatch):
    store = make_store()
    store.tables["boards.main"]["timeout_s"] = 0.2
    hear = Connection.receive
    monkeypatch.setattr(
        Connection, "receive", lambda self, data: [] if data[7:8] == b"\x02" else hear(self, data)
    )
    assert "inputs cannot be read" in found(store)["board_unreadable"]
