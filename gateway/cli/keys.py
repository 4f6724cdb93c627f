"""Making keys, and exporting their public halves."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from gateway.cli.options import INSTALLED_CONFIG, ConfigOption, JsonOption
from gateway.common.files import json_text, merge_keys, read_json
from gateway.common.new_files import create_file
from gateway.errors import UserError
from gateway.protocol.enrolment import NAME, NAME_RULE, Enrolment
from gateway.protocol.keys import DEFAULT_ACTIONS, Algorithm, BadKey, PrivateKey, PublicKey, key_set
from gateway.protocol.names import Action

app = typer.Typer()
keys = typer.Typer(help="Make keys, and export their public halves.", no_args_is_help=True)
app.add_typer(keys, name="keys")

NewFile = Annotated[Path, typer.Argument(help="Where to write the private key. It must not exist yet.")]
KidOption = Annotated[
    str | None, typer.Option(help="The key's name. By default the file's, with a few random characters.")
]
OutOption = Annotated[Path | None, typer.Option("--out", "-o", help="Write a new file instead of printing.")]


@keys.command()
def cloud(
    file: NewFile,
    kid: KidOption = None,
    alg: Annotated[Algorithm, typer.Option(help="The signature algorithm.")] = "ES256",
    actions: Annotated[
        list[str] | None,
        typer.Option(
            help=f"What it may sign, with commas: {', '.join(Action)}; or all. By default open and status."
        ),
    ] = None,
    doors: Annotated[
        list[str] | None,
        typer.Option(help="Limit it to these doors, with commas: ids, or patterns such as 'locker-*'."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a key that signs commands. It stays in the cloud."""
    key = _make(
        file, kid, alg, _actions(actions) if actions else DEFAULT_ACTIONS, _doors(doors) if doors else None
    )
    where = "" if key.doors is None else f", only for the doors {', '.join(key.doors)}"
    advice = (
        f"It may sign: {', '.join(sorted(key.actions))}{where}. Keep the file off the gateway, "
        "which needs only what `door-gateway keys public` prints for it."
    )
    _announce(file, key, advice, as_json)


@keys.command()
def gateway(file: NewFile, kid: KidOption = None, as_json: JsonOption = False) -> None:
    """Make the key with which a gateway signs its results. It stays on the gateway."""
    key = _make(file, kid, "ES256", DEFAULT_ACTIONS)
    advice = "Name it as signing_key, and give the cloud what `door-gateway keys enrolment` prints."
    _announce(file, key, advice, as_json)


@keys.command()
def public(
    files: Annotated[list[Path], typer.Argument(help="Private JWKs, public JWKs or JWK sets.")],
    out: OutOption = None,
    _json: JsonOption = False,
) -> None:
    """Print the public halves as one JWK set, for trusted_keys or set-keys. The output is always JSON."""
    merged = merge_keys((file, key) for file in files for key in read_json(file, _public_halves))
    _export({"keys": [key.to_jwk() for key in merged]}, out)


@keys.command("sign-set")
def sign_set(
    file: Annotated[Path, typer.Argument(help="A JWK set of every key to trust from now on.")],
    keys_version: Annotated[int, typer.Option(min=1, help="Above the version that status shows.")],
    key: Annotated[Path, typer.Option(help="The private recovery key.")],
) -> None:
    """Print a signed set of keys, for deliver-keys. It does not expire, and this needs no connection."""
    from gateway.client.keys import sign_key_set

    signer, wanted = read_json(key, PrivateKey.from_jwk), read_json(file, key_set)
    try:
        token = sign_key_set(signer, [each.to_jwk() for each in wanted.values()], keys_version=keys_version)
    except ValueError as error:
        raise UserError(str(error)) from None
    typer.echo(token)
    # The stores' own files decide, and may say otherwise.
    if refusal := signer.public().refusal(Action.SET_KEYS, None):
        typer.echo(f"WARNING: stores will probably refuse it: {refusal}.", err=True)


@keys.command()
def enrolment(
    config: ConfigOption = INSTALLED_CONFIG, out: OutOption = None, _json: JsonOption = False
) -> None:
    """Print the record by which the cloud knows this gateway. It holds no secret, and is always JSON."""
    from gateway.edge.config.model import load_config

    settings = load_config(config)
    key = read_json(settings.gateway.signing_key, PrivateKey.from_jwk).public()
    record = Enrolment(
        gateway=settings.gateway.id,
        doors=tuple(settings.doors),
        keys={key.kid: key},
        pass_doors=settings.pass_doors(),
    )
    _export(record.to_dict(), out)


def _words(lists: list[str]) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[^\s,，、]+", " ".join(lists))))


def _doors(lists: list[str]) -> list[str]:
    doors = _words(lists)
    if not doors or not all(NAME.fullmatch(door.replace("*", "x")) for door in doors):
        raise typer.BadParameter(f"give door ids of {NAME_RULE}; * stands for any text", param_hint="--doors")
    return doors


def _actions(lists: list[str]) -> list[str]:
    names = [name.replace("-", "_").lower() for name in _words(lists)]
    if not names or not set(names) <= {*Action, "all"}:
        raise typer.BadParameter(f"choose from {', '.join(Action)}; or all", param_hint="--actions")
    return [action.value for action in Action if action in names or "all" in names]


def _make(
    file: Path, kid: str | None, alg: Algorithm, actions: Iterable[str], doors: list[str] | None = None
) -> PrivateKey:
    # A successor made under the same file name must not share its predecessor's kid.
    kid = f"{file.stem[:64]}-{os.urandom(4).hex()}" if kid is None else kid
    try:
        key = PrivateKey.generate(kid, alg, actions, doors)
    except BadKey as error:
        raise typer.BadParameter(str(error), param_hint="--kid") from None
    create_file(file, json_text(key.to_jwk()), mode=0o600)
    return key


def _announce(file: Path, key: PrivateKey, advice: str, as_json: bool) -> None:
    if as_json:
        _export(key.public().to_jwk(), None)
    else:
        typer.echo(f"Wrote the private key {key.kid} to {file}.\n{advice}")


def _public_halves(document: object) -> list[PublicKey]:
    if isinstance(document, dict) and "d" in document:
        return [PrivateKey.from_jwk(document).public()]
    return list(key_set(document).values())


def _export(document: dict[str, Any], out: Path | None) -> None:
    if out is None:
        typer.echo(json_text(document), nl=False)
    else:
        create_file(out, json_text(document), mode=0o644)
