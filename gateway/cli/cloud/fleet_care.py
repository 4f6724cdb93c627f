"""`door-gateway fleet doctor`, `backup` and `restore`."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.cloud import fleet
from gateway.cli.cloud.options import ConfigFile, config_path, load_config, local_caller
from gateway.cli.options import JsonOption
from gateway.common.files import json_text

# The commands below join the group `fleet`, so this has none of its own.
app = typer.Typer()


@fleet.commands.command(epilog="Exits with 1 if it finds a fault. Warnings alone exit with 0.")
def doctor(context: typer.Context, as_json: JsonOption = False, config: ConfigFile = None) -> None:
    """Check the whole cloud, and say how to fix what is wrong. It changes nothing."""
    loaded = load_config(context, config)
    from gateway.cli.cloud.checks import examine
    from gateway.edge.doctor.findings import as_document, healthy, tally

    findings = asyncio.run(examine(loaded, config_path(context, config)))
    lines = [*(line for each in findings for line in each.lines()), "", tally(findings)]
    typer.echo(json_text(as_document(findings)).rstrip() if as_json else "\n".join(lines))
    raise typer.Exit(0 if healthy(findings) else 1)


@fleet.commands.command()
def backup(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(help="A new file. Or a folder, which then keeps two weeks of them.")
    ],
    config: ConfigFile = None,
) -> None:
    """Save the database, keys and settings in one private file. The service keeps running."""
    loaded = load_config(context, config)
    from gateway.cloud.backups.making import back_up

    written = back_up(loaded, config_path(context, config), file, local_caller())
    typer.echo(f"Wrote {written}. It opens every door, so keep it private.")


@fleet.commands.command()
def restore(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="What `fleet backup` wrote.")],
    database: Annotated[
        str | None, typer.Option(help="Another SQLite file or postgresql:// URL to fill.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Put a backup in place. The configuration need not exist yet, and a running service starts afresh."""
    path = config_path(context, config)
    from gateway.cloud.backups import restoring

    notes = restoring.restore(file, path, database, partial(load_config, context), local_caller())
    typer.echo("\n".join([f"Restored {file}.", *notes]))
