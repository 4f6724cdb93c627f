import re
import socket
import subprocess
from pathlib import Path

import pytest
import serial

from firmware_sim import Simulator
from tests.firmware_sim.bench import FLASH, READ_RELAYS, rtu, spaced
from tests.support.programs import need
from tests.support.waiting import wait_for


def port_of(link):
    return int(link.rpartition(":")[2])


def mbpoll(link, options, *values):
    tcp = link.startswith("tcp://")
    where = f"-m tcp -p {port_of(link)}" if tcp else "-m rtu -b 9600 -P none"
    command = [need("mbpoll"), *f"{where} -o 10 -1 {options}".split(), "127.0.0.1" if tcp else link, *values]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [int(value) for value in re.findall(r"^\[\d+\]:\s+(\d+)", output, re.MULTILINE)]


@pytest.mark.parametrize("over", ["pty", "tcp"])
def test_mbpoll_drives_the_boards(site, simulator, tmp_path, over):
    bus = site.buses["main"]
    eletechsup = bus.add_board("second", "eletechsup", unit=2)
    link = simulator.serve_pty(bus, tmp_path / "tty") if over == "pty" else simulator.serve_tcp(bus, "mbap")
    mbpoll(link, "-a 1 -t 0 -r 1", "1")
    mbpoll(link, "-a 1 -t 0 -r 6", "1", "0", "1")
    assert site.doors["front"].released
    assert mbpoll(link, "-a 1 -t 0 -r 1 -c 8") == [1, 0, 0, 0, 0, 1, 0, 1]
    assert mbpoll(link, "-a 1 -t 1 -r 1 -c 4") == [1, 1, 0, 0]
    assert mbpoll(link, "-a 1 -t 4 -0 -r 32768") == [300]
    mbpoll(link, "-a 2 -t 4 -0 -r 1", "1541")
    assert [request[1:] for request in eletechsup.requests] == [(1, "pulse", 5)]


def test_a_pty_vanishes_and_returns(site, simulator, tmp_path):
    bus = site.buses["main"]
    link = simulator.serve_pty(bus, tmp_path / "tty")
    with serial.Serial(link, timeout=20) as port:
        bus.unplug()
        assert not Path(link).is_symlink()
        with pytest.raises(serial.SerialException):
            port.read(1)
    bus.plug()
    site.boards["main"].inject("split_reply")
    with serial.Serial(link, timeout=20) as port:
        port.write(bytes.fromhex(FLASH))
        assert spaced(port.read(8)) == FLASH


def test_tcp_is_dropped_refused_and_back_on_the_same_port(site, simulator):
    bus = site.buses["main"]
    link = simulator.serve_tcp(bus, "rtu")
    address = ("127.0.0.1", port_of(link))
    assert link.startswith("rtu+tcp://127.0.0.1:")
    for _ in range(2):
        with socket.create_connection(address, 20) as master:
            master.sendall(bytes.fromhex(FLASH))
            assert spaced(master.recv(8)) == FLASH
            bus.unplug()
            assert master.recv(8) == b""
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address, 20)
        bus.plug()


def test_an_observer_can_unplug_when_the_pulse_ends(site, simulator, tmp_path):
    bus = site.buses["main"]
    link = Path(simulator.serve_pty(bus, tmp_path / "tty"))
    site.observe(lambda change: change.active or bus.unplug())
    bus.connect().receive(bytes.fromhex(rtu("01 05 02 00 00 01")))
    wait_for(lambda: not link.is_symlink(), "the pty to vanish")


def test_with_wire_time_a_wrong_baud_rate_gets_no_answer(site, simulator, tmp_path):
    bus = site.add_bus("slow", baud=19200, wire_time=True)
    board = bus.add_board("slow", "waveshare")
    bus.set_echo(True)  # The echo shows that the simulator has dealt with the frame.
    with serial.Serial(simulator.serve_pty(bus, tmp_path / "tty"), 9600, timeout=20) as port:
        port.write(bytes.fromhex(FLASH))
        assert spaced(port.read(8)) == FLASH
        port.baudrate = 19200
        port.write(bytes.fromhex(READ_RELAYS))
        assert spaced(port.read(14)) == f"{READ_RELAYS} {rtu('01 01 01 00')}"
    assert board.requests == []


def test_only_a_stale_pty_link_is_replaced(site, tmp_path):
    bus = site.buses["main"]
    (tmp_path / "notes").write_text("keep")
    (tmp_path / "link").symlink_to("notes")
    (tmp_path / "stale").symlink_to("/dev/pts/99999")
    with Simulator(site) as simulator:
        for name in ("notes", "link"):
            with pytest.raises(FileExistsError):
                simulator.serve_pty(bus, tmp_path / name)
        assert Path(simulator.serve_pty(bus, tmp_path / "stale")).is_char_device()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"notes": "keep", "link": "keep"}
