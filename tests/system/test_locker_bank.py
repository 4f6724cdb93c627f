"""A bank of 24 lockers, from `scan` to a signed opening, as docs/commissioning.md describes it."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from firmware_sim import Simulator, Site
from gateway.client import Client, load_enrolment, load_signer
from gateway.edge.config.model import load_config
from gateway.edge.doctor import check_boards
from gateway.edge.doctor.service_socket import ask
from gateway.technician.commission import inputs_to_read
from gateway.technician.local_gateway import local_gateway
from gateway.technician.locker_walk import LockerWalk
from tests.support.programs import DOOR_GATEWAY, free_port, listening, running
from tests.support.technician import run
from tests.support.waiting import wait_for


@pytest.fixture
def bank(tmp_path):
    site = Site()
    bus = site.add_bus("bus")
    board = bus.add_board("main", "locker8a", unit=3, open_when="11", events=True)
    lockers = {n: site.add_door(f"locker-{n}", board, n) for n in range(1, 25)}
    bus.set_echo(True)
    with Simulator(site) as simulator:
        link = simulator.serve_pty(bus, tmp_path / "port")
        yield SimpleNamespace(
            board=board, lockers=lockers, link=link, config=tmp_path / "gateway.toml", port=free_port()
        )


def init(bank, unit=3, open_when="11", driver="locker8a", lockers="1-24"):
    board = (
        "--link",
        bank.link,
        "--driver",
        driver,
        "--unit",
        unit,
        "--board-setting",
        f"open_when={open_when}",
    )
    places = ("--listen", f"127.0.0.1:{bank.port}", "--handover", bank.config.parent / "handover")
    assert run(bank, "init", "--id", "store-17", *board, "--lockers", lockers, *places).code == 0


def faults(bank):
    findings = json.loads(run(bank, "doctor", "--json").out)["findings"]
    wiring = [each for each in findings if each["subject"].startswith(("board", "door"))]
    return {each["code"]: each["fix"] for each in wiring if each["level"] == "fault"}


def test_from_scan_to_a_signed_opening(bank):
    (board,) = json.loads(run(bank, "scan", bank.link, "--baud", 9600, "--unit", 3, "--json").out)["boards"]
    assert "locks 1-24" in board["evidence"]
    init(bank, board["unit"], board["open_when"], board["driver"])
    handover = bank.config.parent / "handover"
    keys = {
        "signer": load_signer(handover / "cloud.jwk"),
        "gateways": [load_enrolment(handover / "store-17.json")],
    }
    with running(DOOR_GATEWAY, "run", "--config", bank.config):
        wait_for(lambda: listening(bank.port))
        with Client(f"http://127.0.0.1:{bank.port}", **keys) as client:
            result = client.open("store-17", "locker-17")
        assert (result.outcome, result.evidence) == ("confirmed", "lock")
        assert faults(bank) == {}
    assert [n for n, locker in bank.lockers.items() if locker.is_open] == [17]
    assert [request.relay for request in bank.board.requests] == [17]


async def test_a_local_gateway_does_not_wait_for_open_lockers_to_be_shut(bank):
    init(bank)
    for locker in bank.lockers.values():
        locker.force()
    # Waiting for each of the 24 would take 108 s.
    async with asyncio.timeout(40), local_gateway(bank.config, load_config(bank.config)) as source:
        assert (await ask(source, "examine"))["answered"] == {"main": True}
        await asyncio.sleep(0.3)


def test_doctor_finds_the_unit_of_a_locker_board(bank, monkeypatch):
    monkeypatch.setattr(check_boards, "_UNITS", (2, 255, 3))
    init(bank, unit=1)
    assert "set unit = 3" in faults(bank)["wrong_unit"]


@pytest.mark.parametrize(
    ("open_when", "fault", "failed", "changes"),
    [
        ("11", None, [], {}),
        ("00", None, ["latch"], {("boards", "main"): {"open_when": "11"}}),
        ("11", lambda locker: locker.cut_wire("lock_sensor"), ["latch"], {}),
        ("11", lambda locker: locker.jam(), ["unlock"], {}),
    ],
    ids=["sound", "reversed", "cut", "jammed"],
)
async def test_commission_proves_a_locker(bank, open_when, fault, failed, changes):
    init(bank, open_when=open_when, lockers="5")
    bank.config.write_text(bank.config.read_text().replace("relays =", "pulse_s = 0.3\nrelays ="))
    config, locker = load_config(bank.config), bank.lockers[5]
    if fault:
        fault(locker)

    async def prompt(question):
        if question.startswith("Push"):
            locker.close()
        return "n" if question.startswith("Did") and not locker.is_open else "y"

    async with local_gateway(bank.config, config) as source:
        walk = LockerWalk(config, "locker-5", source, prompt)
        await walk.run(inputs_to_read(config, "locker-5", 8, (), ()))
    assert [check.name for check in walk.sheet if check.mark == "FAIL"] == failed
    assert walk.changes() == changes
    assert [request.relay for request in bank.board.requests] == [5]
