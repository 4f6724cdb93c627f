"""Replacing the keys that gateways trust."""

import dataclasses
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.remote.connection import (
    CommandConnection,
    SendingConnection,
    StatusKeyOption,
    with_connection,
)
from gateway.cli.remote.key_changes import describe_changes
from gateway.cli.remote.results import EXITS, report
from gateway.cli.remote.stores import NotDone, read_statuses, run_on_stores
from gateway.client import Client, Outcome, Result, Status, features, load_signer
from gateway.common.files import read_json, read_text
from gateway.common.text import printable
from gateway.errors import UserError
from gateway.protocol.key_sets import read_key_set
from gateway.protocol.keys import PublicKey, key_set, set_hash
from gateway.protocol.names import Action, Evidence, Feature, Reason

app = typer.Typer()

_NAMED_STORES = 3


@app.command("set-keys", epilog=EXITS)
@with_connection
def set_keys(
    connection: CommandConnection,
    file: Annotated[Path, typer.Argument(help="A JWK set of every key to trust from now on.")],
    keys_version: Annotated[int, typer.Option(min=1, help="Above the version that status shows.")],
    status_key: StatusKeyOption = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before sending.")] = False,
) -> None:
    """Replace the cloud keys that gateways trust. Shows what changes and, on a terminal, asks first."""
    keys = read_json(file, key_set)
    status_signer = load_signer(status_key) if status_key else None
    asking = not (yes or connection.as_json) and sys.stdin.isatty() and sys.stderr.isatty()
    passed_over: dict[str, Result | NotDone] = {}
    # A script's own expiry could pass while we wait for the status. One that has passed only settles.
    if connection.exp is None or (asking and connection.exp > time.time()):
        asker = dataclasses.replace(connection, key=status_key) if status_key else connection
        present = _present_keys(asker, keys, keys_version)
        left = {
            g: each
            for g, each in present.items()
            if isinstance(each, Result) and each.action == Action.STATUS
        }
        if not left:
            report(connection, present, Action.SET_KEYS)
        # These are done, or offline. None of them may get keys whose changes were not shown.
        passed_over = {gateway: each for gateway, each in present.items() if gateway not in left}
        _show_changes(left.values(), keys)
        if asking and not typer.confirm("Replace the keys?", err=True):
            raise UserError("The keys were not sent.")

    def send(client: Client, gateway: str) -> Result | NotDone:
        jwks = [key.to_jwk() for key in keys.values()]
        return passed_over.get(gateway) or client.set_keys(
            gateway, jwks, keys_version=keys_version, status_signer=status_signer, **connection.identity
        )

    report(connection, run_on_stores(connection, send, {} if passed_over else None), Action.SET_KEYS)


@app.command("deliver-keys", epilog=EXITS)
@with_connection
def deliver_keys(
    connection: SendingConnection,
    file: Annotated[Path, typer.Argument(help="Holds the token from `keys sign-set`.")],
) -> None:
    """Hand a signed set of keys to gateways. This needs no key, and can be repeated."""
    token = read_text(file)
    try:
        _, version, keys = read_key_set(token)
    except ValueError as error:
        raise UserError(f"{file}: {error}") from None
    statuses = read_statuses(connection)

    def deliver(client: Client, gateway: str) -> Result:
        if (kept := statuses.get(gateway)) and kept.online:
            # A store that is done may no longer trust the set's signer.
            if done := _done(kept, keys, version):
                return done
            features.require(Feature.KEY_SETS, gateway, kept.claims)
        return client.deliver_key_set(gateway, token)

    report(connection, run_on_stores(connection, deliver, {}), Action.SET_KEYS)


def _present_keys(
    connection: CommandConnection, keys: Mapping[str, PublicKey], version: int
) -> dict[str, Result | NotDone]:
    """Each store's answer to `status`. Among many stores, one that is done gets its result for `set_keys`."""
    statuses = read_statuses(connection)

    def ask(client: Client, gateway: str) -> Result:
        # A store that is done may no longer trust the key that asks. It has told the broker its keys, though.
        kept = statuses.get(gateway)
        if connection.many and kept and kept.online and (done := _done(kept, keys, version)):
            return done
        answer = client.status(gateway)
        return (connection.many and _done(answer, keys, version)) or answer

    return run_on_stores(connection, ask, statuses, abort=True)


def _done(proof: Result | Status, keys: Mapping[str, PublicKey], version: int) -> Result | None:
    """The result for a store whose status shows that it has these keys."""
    status = proof.claims if isinstance(proof, Status) else proof.status or {}
    if status.get("keys_version") != version or status.get("keys_hash") != set_hash(keys):
        return None
    return Result(
        outcome=Outcome.CONFIRMED,
        evidence=Evidence.STATUS.value,
        detail=f"it already has version {version}, with these keys",
        command_id="",
        expires_at=None,
        gateway=proof.gateway,
        action=Action.SET_KEYS.value,
        token=proof.token,
    )


def _show_changes(answers: Iterable[Result], keys: Mapping[str, PublicKey]) -> None:
    """Stores for which the same would change share one description."""
    stores: dict[tuple[str, ...], list[str]] = {}
    for answer in answers:
        stores.setdefault((*_heading(answer), *describe_changes(keys, answer.status)), []).append(
            answer.gateway
        )
    for (before, after, *lines), gateways in stores.items():
        more = len(gateways) - _NAMED_STORES
        names = ", ".join(gateways[:_NAMED_STORES]) + (f" and {more} more" if more > 0 else "")
        for line in [before + names + after, *lines]:
            typer.echo(printable(line), err=True)


def _heading(answer: Result) -> tuple[str, str]:
    """The words before the stores' names, and after them."""
    if answer.status is not None:
        return "The keys of ", f", now at version {answer.status.get('keys_version')}:"
    if answer.reason == Reason.NOT_PERMITTED:
        return "This key may not ask ", " for the present keys; see --status-key. The new keys:"
    return "", f" did not tell the present keys ({answer.detail or answer.reason}). The new keys:"
