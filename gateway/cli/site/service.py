"""`run`, `check` and `relock`."""

import asyncio
import json
import os
from typing import Annotated

import typer

from gateway.cli.options import INSTALLED_CONFIG, ConfigOption, JsonOption
from gateway.edge.config.model import load_config
from gateway.edge.config.site import load_site
from gateway.edge.config.wiring import Wiring
from gateway.edge.doors.relock import Relocked, switch_all_off
from gateway.edge.doors.settings import load_and_judge, summary
from gateway.edge.journal.database import refuse_newer
from gateway.edge.service import run_service
from gateway.edge.system.last_run import note_crash
from gateway.errors import UserError

app = typer.Typer()

_NARROW_COLUMNS = 60


@app.command()
def run(
    config: ConfigOption = INSTALLED_CONFIG,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Log each bus error too.")] = False,
) -> None:
    """Run the gateway until SIGTERM or Ctrl-C."""
    raise typer.Exit(run_service(config, verbose=verbose))


@app.command()
def check(config: ConfigOption = INSTALLED_CONFIG, as_json: JsonOption = False) -> None:
    """Check the configuration and the files that it names. Touches no board."""
    from gateway.common.text import columns, wrap  # `run` has no use for it

    try:
        site = load_site(config)
        refuse_newer(site.config.gateway.state_dir)
        trusted, _ = site.stored_controls()
    except UserError as error:
        if not as_json:
            # In a log or a wide terminal, each mistake stays on one line.
            if columns(usual=100) <= _NARROW_COLUMNS:
                raise UserError("\n".join(map(wrap, str(error).splitlines()))) from None
            raise
        typer.echo(json.dumps({"ok": False, "errors": str(error).splitlines()}))
        raise typer.Exit(1) from None
    settings = site.config
    found = {
        "doors": list(settings.doors),
        "boards": list(settings.boards),
        "transports": [name for name in ("mqtt", "https") if getattr(settings, name)],
        "key_ids": list(trusted.keys),
    }
    if as_json:
        typer.echo(json.dumps({"ok": True, "errors": [], "gateway": settings.gateway.id, **found}))
        return
    heading = [f"{config}:", f"OK for gateway {settings.gateway.id}"]
    typer.echo((" " if len(" ".join(heading)) <= columns() else "\n").join(heading))
    for name, values in found.items():
        typer.echo(wrap(f"{name.replace('_', ' ')}: {', '.join(values) or 'none'}", "  ", "    "))
    if ignored := load_and_judge(settings)[2]:
        typer.echo(wrap(f"A remote setting will be ignored: {summary(ignored)}"))


@app.command()
def relock(config: ConfigOption = INSTALLED_CONFIG, as_json: JsonOption = False) -> None:
    """Switch off every configured relay. Needs no keys, journal or running service."""
    settings = load_config(config)
    wiring = settings.wiring()
    relays = asyncio.run(_relock(wiring))
    if "SERVICE_RESULT" in os.environ:  # systemd runs this as soon as the service has ended.
        note_crash(settings.gateway.state_dir)
    doors = {door: relays[place] for door, place in wiring.relays.items()}
    ok = not any(how.problem for how in doors.values())
    if as_json:
        report = {door: {"read_back": how.read_back, "problem": how.problem} for door, how in doors.items()}
        typer.echo(json.dumps({"ok": ok, "doors": report}))
    else:
        for door, how in doors.items():
            done = "relay read back off" if how.read_back else "off sent; this board has no readback"
            typer.echo(f"{door}: {f'MAY STILL BE RELEASED: {how.problem}' if how.problem else done}")
    if not ok:
        if not as_json:
            typer.echo("If the service is running, it holds the boards: stop it, which relocks too.")
        raise typer.Exit(1)


async def _relock(wiring: Wiring) -> dict[tuple[str, int], Relocked]:
    drivers = wiring.drivers()
    try:
        return await switch_all_off(drivers)
    finally:
        for driver in drivers.values():
            driver.link.close()
