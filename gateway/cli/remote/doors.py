"""Commanding and following gateways from elsewhere, as the cloud does."""

import itertools
import json
import logging
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.options import Door
from gateway.cli.remote.connection import CommandConnection, Connection, SigningConnection, with_connection
from gateway.cli.remote.results import EXITS, report, send
from gateway.cli.remote.stores import run_on_stores
from gateway.cli.remote.text import describe_message
from gateway.client import Client, ConnectionChange, Event, Notice, Result, Status
from gateway.client.mqtt import COMMANDS_LOGGER
from gateway.common.files import read_json
from gateway.common.text import printable
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action

app = typer.Typer()

_SAFE_HOLD_S = 60  # Many strikes are rated for about a minute at a time.
_STATUS_S = 2

AnyDoor = Annotated[str | None, typer.Argument(help="The door's id. Without it, every door.")]
Anew = Annotated[bool, typer.Option("--anew", hidden=True)]  # Scripts pass it, and every run is new.


@app.command("open", epilog=EXITS)
@with_connection
def open_door(
    connection: CommandConnection,
    door: Door,
    duration: Annotated[float | None, typer.Option(help="Seconds, instead of the door's pulse.")] = None,
    anew: Anew = False,
) -> None:
    """Release a door's lock, and report what it did."""
    send(connection, Action.OPEN, door, duration_s=duration)


@app.command("status", epilog=EXITS)
@with_connection
def status(connection: SigningConnection) -> None:
    """Ask a gateway for the state of its doors."""
    report(connection, run_on_stores(connection, Client.status), Action.STATUS)


@app.command("hold-open", epilog=EXITS)
@with_connection
def hold_open(
    connection: CommandConnection,
    door: Door,
    duration: Annotated[float, typer.Option(help="Seconds, up to 43200 (12 hours).")],
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Do not check the lock before a long hold.")
    ] = False,
    anew: Anew = False,
) -> None:
    """Keep a door's lock released for a while."""
    # A script's own expiry could pass while we wait for the status.
    if duration > _SAFE_HOLD_S and not yes and connection.exp is None:
        _warn_of_heat(connection, door)
    send(connection, Action.HOLD_OPEN, door, duration_s=duration)


def _warn_of_heat(connection: CommandConnection, door: str) -> None:
    def is_rated(client: Client, gateway: str) -> bool:
        status = client.status(gateway, timeout_s=_STATUS_S).status or {}
        return status.get("doors", {}).get(door, {}).get("continuous_duty") is True

    rated = run_on_stores(connection, is_rated, {}, abort=True)
    if others := [gateway for gateway, answer in rated.items() if answer is not True]:
        where = others[0] + (f" and {len(others) - 1} more" if others[1:] else "")
        warning = (
            f"{door} at {where} is not known to have continuous_duty. A long hold can burn out its lock."
        )
        typer.echo(printable(f"WARNING: {warning}"), err=True)
        if not connection.as_json and sys.stdin.isatty() and sys.stderr.isatty():
            typer.confirm("Hold it open?", abort=True, err=True)


@app.command("lockdown", epilog=EXITS)
@with_connection
def lockdown(connection: CommandConnection, door: AnyDoor = None) -> None:
    """Relock, and refuse openings until resume."""
    send(connection, Action.LOCKDOWN, door)


@app.command("resume", epilog=EXITS)
@with_connection
def resume(connection: CommandConnection, door: AnyDoor = None) -> None:
    """End a lockdown or a hold."""
    send(connection, Action.RESUME, door)


@app.command("events")
@with_connection
def events(
    connection: Connection,
    client_id: Annotated[
        str | None, typer.Option(help="The MQTT client id. The broker keeps events for it between runs.")
    ] = None,
    persistent: Annotated[bool, typer.Option(help="Whether the broker keeps events for --client-id.")] = True,
    status: Annotated[bool, typer.Option("--status", help="Show status messages too.")] = False,
    results: Annotated[bool, typer.Option("--results", help="Show stored results too.")] = False,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    key: Annotated[
        Path | None,
        typer.Option(
            envvar="DOOR_GATEWAY_KEY", help="A private JWK. If it may inspect, lost events are fetched."
        ),
    ] = None,
) -> None:
    """Print events and alarms as they happen, one a line."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    was_down = False
    private = read_json(key, PrivateKey.from_jwk) if key else None
    # A signer takes a second connection, which is of no use unless it may inspect.
    signer = private if private and Action.INSPECT in private.actions else None
    logging.getLogger(COMMANDS_LOGGER).disabled = True  # It would report each lost connection a second time.

    def on_notice(notice: Notice) -> None:
        # The client's log already shows gaps, messages that did not verify, and a lost connection.
        nonlocal was_down
        if isinstance(notice, ConnectionChange):
            if notice.connected and was_down:
                typer.echo(notice, err=True)
            was_down = not notice.connected

    try:
        with (
            connection.connect(signer=signer, client_id=client_id and f"{client_id}-inspect") as client,
            client.follow(
                client_id=client_id,
                persistent=persistent,
                status=status,
                results=results,
                on_notice=on_notice,
            ) as messages,
        ):
            typer.echo("Waiting for events. Ctrl-C stops.", err=True)
            for message in itertools.islice(messages, count):
                typer.echo(
                    _json_line(message) if connection.as_json else printable(describe_message(message))
                )
    except KeyboardInterrupt:
        return


def _json_line(message: Event | Status | Result) -> str:
    line = {"type": type(message).__name__.lower(), **(message.claims or {}), "token": message.token}
    if isinstance(message, Status):
        line |= {name: getattr(message, name) for name in ("online", "stale", "as_of")}
    return json.dumps(line)
