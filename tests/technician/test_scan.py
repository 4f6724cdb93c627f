import json
import signal
import socket
import subprocess
import time
import tomllib

import pytest
import serial
from typer.testing import CliRunner

from firmware_sim import Simulator, Site
from firmware_sim.framing import with_crc
from gateway.cli.site.boards import app
from gateway.common.text import PHONE_COLUMNS
from gateway.edge.config.model import load_config
from gateway.errors import UserError
from gateway.technician.init import ports
from gateway.technician.scan import _RESTART_S, BAUDS, sweeps
from tests.support.programs import DOOR_GATEWAY, free_port, running
from tests.support.waiting import wait_for

HEAD = '[gateway]\nid = "s"\nstate_dir = "."\nsigning_key = "k"\ntrusted_keys = "t"\n'
DOOR = '[doors.front]\nboard = "main"\nrelay = 1\n'


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("DOOR_GATEWAY_CONFIG", str(tmp_path / "gateway.toml"))
    monkeypatch.setattr("gateway.technician.scan._RESTART_S", 0)
    return tmp_path / "gateway.toml"


@pytest.fixture
def site():
    """Whatever a test scans for, no board may hear a write."""
    site = Site()
    yield site
    for board in site.boards.values():
        assert (board.writes, list(board.requests)) == (0, [])


@pytest.fixture
def simulator(site):
    with Simulator(site) as simulator:
        yield simulator


@pytest.fixture
def bus(site):
    return site.add_bus("bus")


@pytest.fixture
def port(simulator, bus, tmp_path):
    return lambda: str(simulator.serve_pty(bus, tmp_path / "port"))


def scan(*words):
    return CliRunner().invoke(app, ["scan", *words], catch_exceptions=False)


def found(*words):
    boards = json.loads(scan(*words, "--json").stdout)["boards"]
    return [
        {key: value for key, value in board.items() if key not in ("link", "evidence")} for board in boards
    ]


def test_families_on_one_bus_are_told_apart_and_the_output_is_config(bus, port, config):
    for kind, unit in (("waveshare", 1), ("lc", 255), ("eletechsup", 2), ("modbus", 3)):
        bus.add_board(kind, kind, unit=unit)
    bus.add_board("from-one", "modbus", unit=4, relays=2, coil_base=1)
    result = scan(port(), "--timeout", "0.3")
    config.write_text(HEAD + DOOR + result.stdout)
    boards = load_config(config).boards.values()
    assert [(board.driver, board.unit, getattr(board, "coil_base", 0)) for board in boards] == [
        ("waveshare", 1, 0),
        ("lc", 255, 0),
        ("eletechsup", 2, 0),
        ("modbus", 3, 0),
        ("modbus", 4, 1),
    ]
    assert result.exit_code == 0
    assert all(board.reads for board in bus.boards)
    assert all(len(line) <= PHONE_COLUMNS for line in result.output.splitlines() if "link =" not in line)


def test_locker_boards_are_found_with_their_polarity_and_size(site, bus, port):
    for unit, open_when in ((1, "00"), (9, "11")):
        board = bus.add_board(f"bank{unit}", "locker8a", unit=unit, relays=4, open_when=open_when)
        doors = [site.add_door(f"locker-{unit}-{n}", board, n) for n in range(1, 5)]
    doors[0].force()
    bus.set_echo(True)
    boards = json.loads(scan(port(), "--unit", "1", "--unit", "9", "--baud", "9600", "--json").stdout)[
        "boards"
    ]
    assert [(each["driver"], each["unit"], each["open_when"]) for each in boards] == [
        ("locker8a", 1, "00"),
        ("locker8a", 9, "11"),
    ]
    assert "locks 1-4. All read 11" in boards[0]["evidence"]
    assert "3 read 00" in boards[1]["evidence"]


def test_lockers_are_looked_for_before_any_modbus_frame_that_begins_like_an_unlock():
    order = [(sweep.protocol, sweep.baud, unit) for sweep in sweeps("/port", [], []) for unit in sweep.units]
    assert all(order.index(("8A", baud, 32)) < order.index(("Modbus", baud, 0x8A)) for baud in BAUDS)
    assert {sweep.protocol for sweep in sweeps("tcp://192.0.2.1", [], [])} == {"Modbus"}


def test_a_board_that_restarts_when_its_port_opens_is_found(bus, port, monkeypatch):
    board, really_open = bus.add_board("main", "modbus"), serial.Serial.open

    def open_and_restart(device):  # A pty has no DTR line by which the simulator could notice.
        really_open(device)
        board.deaf_until = time.monotonic() + 1.6

    monkeypatch.setattr(serial.Serial, "open", open_and_restart)
    monkeypatch.setattr("gateway.technician.scan._RESTART_S", _RESTART_S)
    assert found(port(), "--unit", "1", "--baud", "9600") == [{"driver": "modbus", "unit": 1, "baud": 9600}]


def test_baud_rate_is_found(site, simulator, tmp_path):
    bus = site.add_bus("fast", 115200, True)
    bus.add_board("main", "waveshare", relays=4)
    link = str(simulator.serve_pty(bus, tmp_path / "port"))
    assert found(link, "--unit", "1", "--timeout", "0.2") == [
        {"driver": "waveshare", "unit": 1, "baud": 115200}
    ]


def test_likely_units_come_first_at_every_baud_rate_and_none_is_left_out():
    plan = [sweep for sweep in sweeps("/port", [], []) if sweep.protocol == "Modbus" and not sweep.try_quirks]
    order = [(sweep.baud, unit) for sweep in plan for unit in sweep.units]
    assert order[:2] == [(9600, 1), (9600, 255)]
    assert order.index((BAUDS[-1], 255)) < order.index((9600, 5))
    assert sorted(order) == sorted((baud, unit) for baud in BAUDS for unit in range(1, 256))


@pytest.mark.parametrize("framing", ["mbap", "rtu"])
def test_board_on_a_network_is_found(simulator, bus, framing):
    bus.add_board("main", "waveshare", unit=77)
    link = simulator.serve_tcp(bus, framing)
    assert found(link, "--unit", "76", "--unit", "77", "--timeout", "0.3") == [
        {"driver": "waveshare", "unit": 77}
    ]


def test_device_that_answers_every_unit_id_is_one_board(simulator, bus):
    bus.add_board("main", "modbus").addressed = lambda request: True
    assert found(simulator.serve_tcp(bus, "mbap"), "--timeout", "2") == [{"driver": "modbus", "unit": 1}]


@pytest.mark.parametrize(
    "table", [{"driver": "numato"}, *({"driver": "lcus", "readback": r} for r in ("text", "binary"))]
)
def test_usb_relays_are_found_and_the_output_is_config(bus, port, config, table):
    bus.add_board("main", table["driver"], **{key: table[key] for key in table.keys() - {"driver"}})
    link = port()
    printed = scan(link, "--timeout", "0.4").stdout
    assert tomllib.loads(printed) == {"boards": {"main": {**table, "link": link}}}
    config.write_text(HEAD + DOOR + printed)
    assert load_config(config).boards["main"].driver == table["driver"]


def test_half_typed_command_in_a_numato_is_not_completed(tmp_path):
    site = Site()
    bus = site.add_bus("usb")
    board = bus.add_board("main", "numato")
    with Simulator(site) as simulator:
        link = str(simulator.serve_pty(bus, tmp_path / "port"))
        with serial.Serial(link) as terminal:
            terminal.write(b"relay on 0")
            terminal.flush()
        assert found(link, "--timeout", "2") == [{"driver": "numato"}]
    assert not board.requests


@pytest.mark.parametrize("kind", ["lcus", "numato"])
def test_no_run_of_modbus_probes_spells_a_command_of_a_usb_relay(bus, kind):
    board = bus.add_board("main", kind)
    wire = bus.connect()
    for sweep in sweeps("/port", [], []):
        for unit in sweep.units:
            wire.receive(with_crc(bytes((unit, 1, 0, 0, 0, 8))) + with_crc(bytes((unit, 3, 0, 1, 0, 1))))
    assert board.writes == 0


def test_echoing_adapter_is_no_board(bus, port):
    bus.add_board("main", "waveshare", unit=9)
    bus.set_echo(True)
    link = port()
    nothing = scan(link, "--baud", "9600", "--unit", "1", "--timeout", "0.3")
    assert (nothing.exit_code, nothing.stdout) == (1, "")
    assert "echoes" in nothing.stderr
    assert "No board answered" in nothing.stderr
    assert found(link, "--unit", "9", "--timeout", "2") == [{"driver": "waveshare", "unit": 9, "baud": 9600}]


def test_two_boards_with_one_unit_id_are_named_as_a_cause(bus, port):
    bus.add_board("first", "waveshare")
    bus.add_board("second", "waveshare")
    report = json.loads(scan(port(), "--baud", "9600", "--unit", "1", "--timeout", "0.2", "--json").stdout)
    assert report["boards"] == []
    assert "share a unit id" in report["notes"][0]


def test_held_port_is_left_alone(bus, port):
    board = bus.add_board("main", "waveshare")
    link = port()
    with (
        serial.Serial(link, exclusive=True),
        pytest.raises(UserError, match=r"(?s)holds\s+the\s+port.*systemctl"),
    ):
        scan(link)
    assert board.reads == 0


def test_network_board_of_a_running_service_is_left_alone(simulator, bus, config, monkeypatch):
    board = bus.add_board("main", "waveshare")
    link = simulator.serve_tcp(bus, "mbap")
    config.write_text(f'{HEAD}{DOOR}[boards.main]\ndriver = "waveshare"\nlink = "{link}/"\n')
    monkeypatch.chdir(config.parent)
    with socket.socket(socket.AF_UNIX) as service:
        service.bind("gateway.sock")
        service.listen()
        with pytest.raises(UserError, match="service is using this link"):
            scan(link)
    assert board.reads == 0
    assert found(link, "--unit", "1", "--timeout", "2") == [{"driver": "waveshare", "unit": 1}]


def test_bad_links_get_a_cause(tmp_path):
    (tmp_path / "file").touch()
    for link, cause in (
        (str(tmp_path / "missing"), "no such file"),
        (str(tmp_path / "file"), "cannot open the link"),
        (f"tcp://127.0.0.1:{free_port()}", "connection refused"),
        ("tcp://", "not a link"),
        ("", "not a link"),
    ):
        with pytest.raises(UserError, match=cause):
            scan(link)


def test_without_a_link_ports_are_listed_by_their_socket(tmp_path, monkeypatch):
    monkeypatch.setattr(ports, "DEVICES", tmp_path)
    (tmp_path / "serial/by-path").mkdir(parents=True)
    (tmp_path / "ttyUSB0").touch()
    (tmp_path / "serial/by-path/usb-0:1").symlink_to("../../ttyUSB0")
    with pytest.raises(UserError, match="serial/by-path/usb-0:1"):
        scan()


def test_interrupted_scan_shows_progress_and_keeps_what_it_found(bus, port, monkeypatch):
    bus.add_board("main", "waveshare")
    second = bus.add_board("second", "eletechsup", unit=2)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    command = (DOOR_GATEWAY, "scan", port(), "--all", "--json", "--timeout", "0.3")
    with running(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: second.reads)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    report = json.loads(out)
    assert (process.returncode, report["interrupted"], report["boards"][0]["unit"]) == (130, True, 1)
    assert f"/{sum(len(sweep.units) for sweep in sweeps('/port', [], []))}" in err


def test_a_scan_that_stops_at_unit_3_says_that_it_has_not_tried_unit_7(bus, port):
    for unit in (3, 7):
        bus.add_board(f"unit{unit}", "waveshare", unit=unit)
    report = json.loads(scan(port(), "--json").stdout)
    assert [board["unit"] for board in report["boards"]] == [3]
    assert report["notes"] == [
        "Not tried: the unit ids 5 to 254, and the baud rates 4800, 19200, 38400, 57600, 115200. "
        "If a board is missing, add --all."
    ]


def test_a_clash_is_named_at_once_and_spares_the_slow_search(bus, port):
    for name in ("first", "second"):
        bus.add_board(name, "waveshare")
    told = " ".join(scan(port(), "--baud", "9600").stderr.split())
    assert "Ctrl-C stops. Garbled answers from unit 1 at 9600. Garbled" in told
    assert "share a unit id" in told
    assert "Not tried: the unit ids 5 to 254." in told
    assert "No board answered" not in told
