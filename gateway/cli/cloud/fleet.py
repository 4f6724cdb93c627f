"""`door-gateway fleet`: serve the fleet service, set it up, and manage its API keys."""

import asyncio
import base64
import contextlib
import json
import os
import secrets
import tempfile
import time
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from gateway.cli.cloud.options import (
    FLEET_MODULES,
    ConfigFile,
    load_config,
    local_caller,
    require_extra,
    with_database,
)
from gateway.cli.options import JsonOption
from gateway.common.new_files import create_file
from gateway.errors import UserError
from gateway.protocol.enrolment import NAME, NAME_RULE
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action

app = typer.Typer()
commands = typer.Typer(invoke_without_command=True)
app.add_typer(commands, name="fleet")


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
def init(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Argument(help="Where to write. By default, here.")] = None,
    url: Annotated[str, typer.Option(help="The MQTT broker that the stores use.")] = "mqtt://127.0.0.1:1883",
    listen: Annotated[str, typer.Option(help="The API's address.")] = "127.0.0.1:8090",
    database: Annotated[str, typer.Option(help="A SQLite file, or a postgresql:// URL.")] = "fleet.db",
    webhook: Annotated[str | None, typer.Option(help="A URL that gets each result and event.")] = None,
    alert: Annotated[str | None, typer.Option(help="An Apprise URL that gets the alerts.")] = None,
    config: ConfigFile = None,
) -> None:
    """Write a configuration, a signing key and a webhook secret. It overwrites nothing."""
    require_extra("fleet", FLEET_MODULES)
    from gateway.cloud.template import config_text

    path = Path(folder or ".", config or context.obj or "fleet.toml")
    key = PrivateKey.generate(f"fleet-{secrets.token_hex(4)}", actions=set(Action) - {Action.SET_KEYS})
    files = {
        "fleet.jwk": (json.dumps(key.to_jwk(), indent=2), 0o600),
        "fleet.jwks": (json.dumps({"keys": [key.public().to_jwk()]}, indent=2), 0o644),
        "webhook.secret": ("whsec_" + base64.b64encode(secrets.token_bytes(32)).decode(), 0o600),
        path.name: (config_text(url, listen, database, webhook=webhook, alert=alert).rstrip(), 0o600),
    }
    if taken := [name for name in files if path.with_name(name).exists()]:
        raise UserError(
            f"{path.with_name(taken[-1])}: already exists, so nothing was written; choose another folder"
        )
    with tempfile.TemporaryDirectory() as trial:
        _write(Path(trial), files)
        try:
            _check(Path(trial, path.name))
        except UserError as error:
            raise UserError(f"{str(error).replace(trial + os.sep, '')}\nNothing was written.") from None
    _write(path.parent, files)
    typer.echo(
        f"Wrote {path}, and beside it fleet.jwk, fleet.jwks and webhook.secret. Next:\n"
        "1. Make each store trust the public key in fleet.jwks. docs/service.md says how.\n"
        f"2. door-gateway fleet add-key NAME --role admin --config {path}\n"
        f"3. door-gateway fleet --config {path}"
    )


def _write(folder: Path, files: dict[str, tuple[str, int]]) -> None:
    with contextlib.suppress(OSError):  # The first file then gives the error.
        folder.mkdir(parents=True, exist_ok=True)
    for name, (text, mode) in files.items():
        create_file(folder / name, f"{text}\n".encode(), mode=mode)


def _check(path: Path) -> None:
    from gateway.cloud.config import Config
    from gateway.cloud.service import make_client, receivers
    from gateway.common.settings import load_settings

    config = load_settings(path, Config)
    make_client(config.gateways)
    receivers(config)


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
