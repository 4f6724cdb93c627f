"""`doctor`, `watch` and `bundle`. None of them can release a lock."""

import asyncio
import contextlib
import json
import os
import time
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.live import Live
from rich.text import Text

from gateway.cli.options import INSTALLED_CONFIG, ConfigOption, JsonOption
from gateway.cli.remote.connection import SigningConnection
from gateway.cli.remote.reports import (
    REMOTELY,
    Ask,
    Shown,
    ask_stores,
    note_time_zone,
    on_site_or_remotely,
    show,
    show_stores,
)
from gateway.common.new_files import Owner, create_file, person
from gateway.common.text import printable, wrap
from gateway.edge.config.model import Config, load_config
from gateway.edge.doctor.doctor import Doctor
from gateway.edge.doctor.findings import Finding, as_document, healthy, read_findings, tally
from gateway.errors import UserError
from gateway.protocol.names import Report
from gateway.technician import bundle as archive
from gateway.technician.local_gateway import run_interruptibly
from gateway.technician.watch import news_lines, snapshots, state_lines

app = typer.Typer()

_COLOURS = {"fault": "red", "warning": "yellow"}


@app.command("doctor", epilog=f"Exits with 1 if it finds a fault. Warnings alone exit with 0. {REMOTELY}")
@on_site_or_remotely
def doctor(
    remote: SigningConnection | None, config: ConfigOption = INSTALLED_CONFIG, as_json: JsonOption = False
) -> None:
    """Check everything that can be checked without a pulse, and say how to fix what is wrong."""
    if remote:
        show_stores(remote, ask_stores(remote, _remote_doctor))
    findings: list[Finding] = []

    async def examine() -> None:
        async for finding in Doctor(config).findings():
            findings.append(finding)
            if not as_json:
                typer.echo(_coloured(finding))

    asyncio.run(examine())
    show(_shown(findings, printed=len(findings)), as_json)


def _remote_doctor(ask: Ask, gateway: str) -> Shown:
    pages = ask(Report.DOCTOR, {})
    note_time_zone(gateway, pages[0], "the store's")
    return _shown(read_findings(pages))


def _shown(findings: list[Finding], printed: int = 0) -> Shown:
    text = "\n".join([*map(_coloured, findings[printed:]), "", tally(findings)])
    return Shown(text, as_document(findings), tally(findings), 0 if healthy(findings) else 1)


def _coloured(finding: Finding) -> str:
    return typer.style("\n".join(finding.lines()), fg=_COLOURS.get(finding.level))


@app.command()
def watch(
    config: ConfigOption = INSTALLED_CONFIG,
    frames: Annotated[bool, typer.Option("--frames", help="Show the raw bytes on each link too.")] = False,
    once: Annotated[bool, typer.Option("--once", help="Show the present state and exit.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show doors, inputs, alarms and bus health as they change, until Ctrl-C."""
    run_interruptibly(_watch(load_config(config), frames, once, as_json))


async def _watch(config: Config, frames: bool, once: bool, as_json: bool) -> None:
    shown: list[str] = []
    async with contextlib.AsyncExitStack() as stack:
        live = None
        if os.isatty(1) and not (once or as_json) and not (console := Console()).is_dumb_terminal:
            live = stack.enter_context(Live(console=console, auto_refresh=False))
        async for snapshot in await stack.enter_async_context(
            contextlib.aclosing(snapshots(config, frames=frames))
        ):
            state = list(state_lines(snapshot, counting=once or live is not None))
            stamp, news = time.strftime("%H:%M:%S "), list(news_lines(snapshot))
            if live:
                if news:
                    live.console.print(Text("\n".join(stamp + printable(line) for line in news)))
                live.update(Text("\n".join(["", *map(wrap, state)])), refresh=True)
            elif as_json:
                if news or state != shown:
                    typer.echo(json.dumps(snapshot))
            else:
                for line in [*news, *(line for line in state if line not in shown)]:
                    typer.echo(wrap(line) if once else stamp + printable(line))
            if once:
                return
            shown = state


@app.command("bundle", epilog=REMOTELY)
@on_site_or_remotely
def bundle(
    remote: SigningConnection | None,
    config: ConfigOption = INSTALLED_CONFIG,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to make, or a folder. By default here.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write an archive to send to support. It holds no key or password."""
    if remote is None:
        show(_write_bundle(asyncio.run(archive.gather(config)), output, "support"), as_json)
    if remote.many and output and not os.path.isdir(output):  # noqa: PTH112
        raise UserError(f"{output}: with many stores, --output must be a folder that exists")

    def fetch(ask: Ask, gateway: str) -> Shown:
        shown = _write_bundle(archive.gather_from_reports(ask), output, f"support-{gateway}")
        return shown._replace(text="") if remote.many else shown

    show_stores(remote, ask_stores(remote, fetch))


def _write_bundle(files: dict[str, str], output: Path | None, name: str) -> Shown:
    if output is None or os.path.isdir(output):  # noqa: PTH112
        output = Path(output or "", f"door-gateway-{name}-{time.strftime('%Y%m%d-%H%M%S')}.tar.gz")
    create_file(output, archive.pack(files), mode=0o600)
    if (owner := person()) != Owner():
        with contextlib.suppress(OSError):  # A USB stick has no owners.
            os.lchown(output, *owner)
    contents = wrap(f"It holds {', '.join(files)}, and no key or password.", rest="")
    return Shown(f"Wrote {printable(output)}\n{contents}", {"file": str(output)}, str(output))
