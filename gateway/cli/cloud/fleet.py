"""`door-gateway fleet`: serve the fleet service, set it up, and manage its API keys."""

import asyncio
import json
import time
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from gateway.cli.cloud.fleet_init import init
from gateway.cli.cloud.options import (
    ConfigFile,
    load_config,
    local_caller,
    with_database,
)
from gateway.cli.options import JsonOption
from gateway.errors import UserError
from gateway.protocol.enrolment import NAME, NAME_RULE

app = typer.Typer()
commands = typer.Typer(invoke_without_command=True)
app.add_typer(commands, name="fleet")
commands.command()(init)


def _name(value: str) -> str:
    if not NAME.fullmatch(value):
        raise typer.BadParameter(f"must be {NAME_RULE}")
    return value


Name = Annotated[str, typer.Argument(callback=_name, help="It stands for the key in the audit table.")]


@commands.callback()
def fleet(context: typer.Context, config: ConfigFile = None) -> None:
    """Serve an HTTP API, webhooks and alerts for all your stores."""
    context.obj = config
    if context.invoked_subcommand is None:
        loaded = load_config(context, config)
        from gateway.cli.cloud.serving import serve

        asyncio.run(serve(loaded))


@commands.command()
def add_key(
    context: typer.Context,
    name: Name,
    role: Annotated[Literal["viewer", "operator", "admin"], typer.Option(case_sensitive=False)],
    config: ConfigFile = None,
) -> None:
    """Print a new API key. It is shown only this once."""
    loaded = load_config(context, config)
    from gateway.cloud.access import ApiKeys, Role

    typer.echo(
        with_database(loaded, lambda database: ApiKeys(database).add(local_caller(), name, Role(role)))
    )


@commands.command()
def list_keys(context: typer.Context, as_json: JsonOption = False, config: ConfigFile = None) -> None:
    """List the API keys by name."""
    loaded = load_config(context, config)
    from gateway.cloud.access import ApiKeys
    from gateway.cloud.paging import Paging

    everything = Paging.model_construct(limit=1_000_000)
    keys = with_database(loaded, lambda database: ApiKeys(database).search(everything)).items
    if as_json:
        typer.echo(json.dumps([key.model_dump() for key in keys]))
        return
    for key in keys:
        typer.echo(
            f"{datetime.fromtimestamp(key.created_at).astimezone():%Y-%m-%d}  {key.role:<8}  {key.name}"
        )


@commands.command()
def withdraw_key(context: typer.Context, name: Name, config: ConfigFile = None) -> None:
    """Make an API key stop working, at once."""
    loaded = load_config(context, config)
    from gateway.cloud.access import ApiKeys

    with_database(loaded, lambda database: ApiKeys(database).withdraw(local_caller(), name))
    typer.echo(f"The key {name} no longer works.")


@commands.command("import")
def import_database(
    context: typer.Context,
    database: Annotated[str, typer.Argument(help="A SQLite file, or a postgresql:// URL. It is only read.")],
    config: ConfigFile = None,
) -> None:
    """Merge an assistant's database into this service's. Running it twice is harmless."""
    loaded = load_config(context, config)
    from gateway.cloud import importing
    from gateway.cloud.config import database_url

    try:
        url = database_url(database, Path())
    except ValueError as error:
        raise UserError(f"DATABASE {error}") from None
    merge = partial(importing.import_database, config=loaded, url=url, caller=local_caller())
    added = with_database(loaded, lambda ours: ours.run(merge))
    counts = ", ".join(f"{count} {table}" for table, count in added.items())
    typer.echo(f"Rows added: {counts}." if added else "There was nothing new to import.")


@commands.command("test-alerts")
def send_test_alerts(context: typer.Context, config: ConfigFile = None) -> None:
    """Send a test message to each receiver of alerts."""
    loaded = load_config(context, config)
    from gateway.cloud.alerts.text import Alert
    from gateway.cloud.service import receivers

    if not (alerts := receivers(loaded)[1]):
        raise UserError("the configuration has no [[alerts]] table; add one")
    test, failed = [Alert(name="test", active=True, at=time.time())], False
    for receiver in alerts:
        refusal = asyncio.run(receiver.send(test))
        typer.echo(f"{receiver.place}: {f'FAILED: {refusal}' if refusal else 'sent'}")
        failed |= bool(refusal)
    raise typer.Exit(int(failed))
