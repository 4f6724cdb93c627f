"""`scan` and `set-board`, which use a board's link while the service is stopped."""

import json
import os
import socket
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from gateway.cli.options import INSTALLED_CONFIG, ConfigOption, JsonOption
from gateway.cli.site.setup_options import LINK_HELP
from gateway.common.text import paragraph
from gateway.edge.config.model import load_config
from gateway.edge.hardware.boards import driver_class
from gateway.edge.hardware.boards.modbus_board import ModbusBoard, ModbusSettings
from gateway.edge.hardware.errors import NothingSent
from gateway.edge.hardware.wires import endpoint
from gateway.errors import UserError
from gateway.technician.init.ports import lasting_name, serial_ports
from gateway.technician.init.template import table
from gateway.technician.scan import Scan, sweeps
from gateway.technician.set_board import apply, check_wish, own_settings

app = typer.Typer()

EXIT_NOTHING_FOUND, EXIT_INTERRUPTED = 1, 130
_ParityOption = Annotated[
    Literal["N", "E", "O"], typer.Option(case_sensitive=False, help="None, even or odd.")
]


@app.command(epilog="Exits with 0 if it found a board, and 1 if not.")
def scan(
    link: Annotated[str | None, typer.Argument(help=f"{LINK_HELP} Without it, the ports are listed.")] = None,
    baud: Annotated[
        list[int] | None, typer.Option(min=300, max=4_000_000, help="Only this baud rate. Repeatable.")
    ] = None,
    unit: Annotated[
        list[int] | None, typer.Option(min=1, max=255, help="Only this unit id. Repeatable.")
    ] = None,
    parity: _ParityOption = "N",
    timeout: Annotated[float, typer.Option(min=0.01, max=10, help="Seconds to wait for each answer.")] = 0.1,
    everything: Annotated[
        bool, typer.Option("--all", help="Go on after the first boards are found.")
    ] = False,
    config: ConfigOption = INSTALLED_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Look for boards on one port or address, with reads only, and print their config."""
    if link is None:
        ports = [f"  {port}" for port in serial_ports()] or ["  none; is the adapter plugged in?"]
        raise UserError("\n".join(["Name a serial port, or tcp://HOST:502.", "Serial ports here:", *ports]))
    link = _free_link(link, config)
    plan = sweeps(link, list(dict.fromkeys(baud or [])), list(dict.fromkeys(unit or [])))
    progress = _progress()
    task = progress.add_task("", total=sum(len(sweep.units) for sweep in plan))
    search = Scan(
        link,
        parity=parity,
        timeout_s=timeout,
        tried=lambda place: progress.update(task, advance=1, description=place),
        say=lambda text: progress.console.print(paragraph(text), markup=False, highlight=False),
    )
    typer.echo("Scanning, with reads only. Ctrl-C stops.", err=True)
    interrupted = False
    try:
        with progress:
            search.run(plan, everything=everything, usb_relays=not unit)
    except KeyboardInterrupt:
        interrupted = True
    except NothingSent as error:
        if search.found:
            _report(search, as_json, complete=False)
        raise _link_error(link, error) from None
    _report(search, as_json, complete=not interrupted)
    if interrupted or not search.found:
        raise typer.Exit(EXIT_INTERRUPTED if interrupted else EXIT_NOTHING_FOUND)


@app.command("set-board")
def set_board(
    link: Annotated[str, typer.Argument(help="The serial port.")],
    driver: Annotated[str, typer.Option(help="The board's family: waveshare or lc.")],
    new_unit: Annotated[int | None, typer.Option(min=1, max=255, help="The unit id to give it.")] = None,
    new_baud: Annotated[int | None, typer.Option(help="The baud rate to give it.")] = None,
    unit: Annotated[
        int | None, typer.Option(min=1, max=255, help="Its present unit id. By default the factory's.")
    ] = None,
    baud: Annotated[int, typer.Option(min=300, max=4_000_000, help="Its present baud rate.")] = 9600,
    parity: _ParityOption = "N",
    timeout: Annotated[float, typer.Option(min=0.01, max=10, help="Seconds to wait for an answer.")] = 0.3,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    config: ConfigOption = INSTALLED_CONFIG,
) -> None:
    """Give a board another unit id or baud rate. It switches no relay."""
    link, driver = _free_link(link, config), driver.strip().lower()
    if endpoint(link).kind != "serial":
        raise UserError(
            paragraph("A board can be set only through a serial port. Use a USB to RS-485 adapter.")
        )
    if new_unit is None and new_baud is None:
        raise UserError("Give --new-unit, --new-baud, or both.")
    own_settings(driver)
    unit = unit or driver_class(driver).settings_model.model_fields["unit"].default
    present = ModbusSettings(driver=driver, link=link, unit=unit, baud=baud, parity=parity, timeout_s=timeout)
    check_wish(present, new_baud)
    wanted = present.model_copy(update={"unit": new_unit or unit, "baud": new_baud or baud})
    # Two boards that are alike can answer as one, so no read can replace this question.
    question = "Is this the only board on the cable?" if new_unit else f"Set unit {unit} to {new_baud}?"
    if not yes and not typer.confirm(question, err=True):
        raise UserError("Nothing was written.")
    try:
        with _progress() as progress:
            task = progress.add_task("unit ids", total=len(ModbusBoard.units), visible=bool(new_unit))
            apply(present, wanted, tried=lambda _: progress.advance(task))
    except NothingSent as error:
        raise _link_error(link, error) from None
    except UserError as error:
        raise UserError(paragraph(str(error))) from None
    typer.echo(paragraph(f"The board now answers as unit {wanted.unit} at {wanted.baud}."))
    typer.echo(paragraph("If it is new to this store, go on with `door-gateway add board`."))


def _progress() -> Progress:
    console = Console(stderr=True)
    columns = BarColumn(bar_width=16), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def _free_link(link: str, config: Path) -> str:
    link = _checked(link.strip())
    if _service_has(link, config):
        raise UserError(paragraph(f"The door-gateway service is using this link. {_STOP_IT}"))
    return link


def _link_error(link: str, error: NothingSent) -> UserError:
    return UserError(f"{link}\n{paragraph(f'{error}. {_remedy(link, str(error))}')}")


_STOP_IT = "Ask it with `door-gateway doctor`, or stop it first: sudo systemctl stop door-gateway"


def _checked(link: str) -> str:
    try:
        serial = endpoint(link).kind == "serial"
    except ValueError:
        serial = None
    if serial is None or not link.isprintable():
        raise UserError(paragraph(f"That is not a link. Give one of these: {LINK_HELP}"))
    return lasting_name(link) if serial else link


def _service_has(link: str, config: Path) -> bool:
    """A serial port is locked as well, but nothing else would show a second master on TCP."""
    try:
        settings = load_config(config)
        links = [board.link for board in settings.boards.values()]
        if _bus(link) not in map(_bus, links):
            return False
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(2)
            return probe.connect_ex(str(settings.gateway.state_dir / "gateway.sock")) == 0
    except (UserError, OSError, ValueError):
        return False


def _bus(link: str) -> tuple[str, int]:
    end = endpoint(link)
    return (os.path.realpath(link) if end.kind == "serial" else end.place), end.port


def _remedy(link: str, cause: str) -> str:
    if "holds the port" in cause:
        return f"Most likely that is the door-gateway service. {_STOP_IT}"
    if "permission denied" in cause:
        return "Use sudo."
    if endpoint(link).kind == "serial":
        return "`door-gateway scan` lists the ports. For an address, write tcp://HOST:502."
    return "Check the address. A Waveshare POE board leaves the factory at rtu+tcp://HOST:4196."


def _report(search: Scan, as_json: bool, *, complete: bool) -> None:
    tables = {"main" if n == 1 else f"board{n}": found for n, found in enumerate(search.found, 1)}
    if as_json:
        boards = [{**found.table, "evidence": found.evidence} for found in search.found]
        typer.echo(json.dumps({"boards": boards, "notes": list(search.notes), "interrupted": not complete}))
        return
    # All of standard output is TOML, so that it can be pasted whole.
    for name, found in tables.items():
        typer.echo(f"\n{paragraph(found.evidence, '# ')}\n{table(('boards', name), found.table)}", nl=False)
    notes = list(search.notes)
    if not search.found and not search.garbled and complete:
        notes.append(
            "No board answered. Check its power, swap the A and B wires, or try --parity E or --timeout 0.5. "
            'Many LCUS USB relays never answer: for one of those, use driver = "lcus".'
        )
    for note in notes:
        typer.echo(f"\n{paragraph(note)}", err=True)
