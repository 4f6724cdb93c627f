"""The `door-sim` command."""

import contextlib
import json
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from firmware_sim.boards import KINDS
from firmware_sim.boards.locker8a import LockerBoard
from firmware_sim.boards.modbus import ModbusBoard
from firmware_sim.bus import Bus
from firmware_sim.config import BusConfig, ConfigError, ReaderConfig, SiteConfig, build, load, parse
from firmware_sim.present import fail, present
from firmware_sim.readers import ReaderKind
from firmware_sim.readers.base import CardFormat
from firmware_sim.simulator import LOOPBACK, Simulator

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
SENSORS = {
    "lock_sensor": {"input": 1, "released_when": "on"},
    "door_contact": {"input": 2, "open_when": "off"},
    "exit_button": {"input": 3, "pressed_when": "on"},
    "override": {"input": 4, "active_when": "on"},
}
FIRE_INPUT = {"board": "main", "input": 8, "active_when": "off"}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(present)


def _port(name: str, text: str) -> Any:
    return typer.Option(name, min=0, max=65535, metavar="PORT", help=f"{text} 0 picks a free port.")


@app.callback(invoke_without_command=True)
def run(
    context: typer.Context,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML file of boards and doors.")
    ] = None,
    board: Annotated[
        Literal["waveshare", "modbus", "lc", "eletechsup", "lcus", "numato", "locker8a"] | None,
        typer.Option(help="The kind of board; waveshare unless given."),
    ] = None,
    unit: Annotated[int | None, typer.Option(min=1, max=255, help="The unit id; 1, or 255 for lc.")] = None,
    readback: Annotated[
        Literal["none", "text", "binary", "feedback"] | None, typer.Option(help="An lcus board's firmware.")
    ] = None,
    lock: Annotated[
        Literal["strike", "maglock", "bolt"] | None,
        typer.Option(help="The kind of lock; strike unless given."),
    ] = None,
    travel: Annotated[
        float | None,
        typer.Option(min=0, metavar="SECONDS", help="The lock's travel time; 0.05 unless given."),
    ] = None,
    pty: Annotated[str | None, typer.Option(metavar="PATH", help="Serve a serial port at this path.")] = None,
    tcp: Annotated[int | None, _port("--tcp", "Serve Modbus TCP.")] = None,
    rtu_tcp: Annotated[int | None, _port("--rtu-tcp", "Serve the serial bytes over TCP.")] = None,
    wire_time: Annotated[
        bool,
        typer.Option("--wire-time", help="Take as long as the wire would, and ignore a wrong baud rate."),
    ] = False,
    baud: Annotated[
        int | None, typer.Option(help="The baud rate for --wire-time; 9600 unless given.")
    ] = None,
    reader: Annotated[ReaderKind | None, typer.Option(help='Add a reader of this kind, "entrance".')] = None,
    card_format: Annotated[CardFormat | None, typer.Option(help="How the reader sends a card.")] = None,
    reader_path: Annotated[
        str | None, typer.Option(metavar="PATH", help="Serve the reader at this path.")
    ] = None,
    page_port: Annotated[int | None, _port("--page-port", "Serve the page here.")] = None,
    host: Annotated[str, typer.Option(help="The address to listen on. There is no password.")] = LOOPBACK,
    as_json: Annotated[bool, typer.Option("--json", help="Print the addresses as one line of JSON.")] = False,
) -> None:
    """Simulate relay boards, locks, doors and readers until stopped.

    Without --config: one board, "main", with door "front" on relay 1.
    A locker8a board has the doors "locker-1" to "locker-24" instead.
    """
    if context.invoked_subcommand:
        return
    reader_flags = _given(kind=reader, path=reader_path, card_format=card_format)
    bus_flags = _given(pty=pty, tcp=tcp, rtu_tcp=rtu_tcp, wire_time=wire_time or None, baud=baud)
    board_flags = _given(kind=board, unit=unit, readback=readback)
    door_flags = _given(lock=lock, travel_s=travel)
    if config and (bus_flags or board_flags or door_flags or reader_flags):
        fail("--config describes the boards, links, doors and readers; leave out the flags that do")
    try:
        settings = load(config) if config else _one_door(bus_flags, board_flags, door_flags)
        if reader_flags:
            settings.readers["entrance"] = ReaderConfig(**reader_flags)
        if page_port is not None:
            settings.page_port = page_port
        _serve(settings, host, as_json)
    except ConfigError as error:
        fail(f"{config}: {error}" if config else str(error))


def main() -> None:
    app(prog_name="door-sim")


def _given(**flags: object) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _one_door(bus: dict[str, Any], board: dict[str, Any], door: dict[str, Any]) -> SiteConfig:
    board = {"bus": "main", "kind": "waveshare", **board}
    if (family := KINDS[board["kind"]]) is LockerBoard:
        numbers = range(1, family.default_relays + 1)
        lockers = {f"locker-{n}": {"board": "main", "relay": n, **door} for n in numbers}
        return parse({"buses": {"main": bus}, "boards": {"main": board}, "doors": lockers})
    has_inputs = family.has_inputs
    return parse(
        {
            "buses": {"main": bus},
            "boards": {"main": board},
            "doors": {"front": {"board": "main", "relay": 1, **(SENSORS if has_inputs else {}), **door}},
            "fire_input": FIRE_INPUT if has_inputs else None,
        }
    )


def _serve(settings: SiteConfig, host: str, as_json: bool) -> None:
    site = build(settings)
    # Blocked before any thread starts, so that a signal can only end the wait below.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    with tempfile.TemporaryDirectory(prefix="door-sim-") as scratch, Simulator(site) as simulator:
        links = {
            name: _links(simulator, site.buses[name], bus, host, Path(scratch, f"tty{index}"))
            for index, (name, bus) in enumerate(settings.buses.items())
        }
        readers = {}
        for index, (name, reader) in enumerate(settings.readers.items()):
            path = Path(scratch, f"reader{index}") if reader.path is None else reader.path
            with _serving(f"a reader at {path}"):
                readers[name] = {
                    "kind": reader.kind,
                    "link": simulator.serve_reader(site.readers[name], path),
                }
        with _serving(f"the page on {host} port {settings.page_port}"):
            page = simulator.serve_page(settings.page_port, host=host)
        boards = {
            board.name: {
                "kind": board.kind,
                "unit": board.unit if board.protocol else None,
                "links": links[bus.name],
            }
            for bus in site.buses.values()
            for board in bus.boards
        }
        doors = {door.name: {"board": door.board.name, "relay": door.relay} for door in site.doors.values()}
        report = {"page": page, "boards": boards, "doors": doors, "readers": readers}
        typer.echo(json.dumps(report) if as_json else "\n".join(_in_words(report)))
        signal.sigwait(STOP_SIGNALS)


def _links(simulator: Simulator, bus: Bus, wanted: BusConfig, host: str, spare_pty: Path) -> dict[str, str]:
    if wanted.pty is None and wanted.tcp is None and wanted.rtu_tcp is None:
        modbus = all(isinstance(board, ModbusBoard) for board in bus.boards)
        wanted = BusConfig(pty=str(spare_pty), tcp=0 if modbus else None)
    links = {}
    if wanted.pty is not None:
        with _serving(f"a pty at {wanted.pty}"):
            links["pty"] = simulator.serve_pty(bus, wanted.pty)
    if wanted.tcp is not None:
        with _serving(f"Modbus TCP on {host} port {wanted.tcp}"):
            links["tcp"] = simulator.serve_tcp(bus, "mbap", wanted.tcp, host=host)
    if wanted.rtu_tcp is not None:
        with _serving(f"RTU over TCP on {host} port {wanted.rtu_tcp}"):
            links["rtu_tcp"] = simulator.serve_tcp(bus, "rtu", wanted.rtu_tcp, host=host)
    return links


@contextlib.contextmanager
def _serving(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot serve {what}: {getattr(error, 'strerror', None) or error}") from None


def _in_words(report: dict[str, Any]) -> Iterator[str]:
    for name, board in report["boards"].items():
        yield f"Board {name}: {board['kind']}" + (f", unit {board['unit']}" if board["unit"] else "")
        for link in board["links"].values():
            yield f"  link = {json.dumps(link, ensure_ascii=False)}"
    for name, door in report["doors"].items():
        yield f"Door {name}: relay {door['relay']} of board {door['board']}"
    for name, reader in report["readers"].items():
        yield f"Reader {name}: {reader['kind']}"
        yield f"  link = {json.dumps(reader['link'], ensure_ascii=False)}"
    yield f"Page: {report['page']}"
    yield "Press Ctrl-C to stop."
