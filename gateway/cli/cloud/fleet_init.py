"""`door-gateway fleet init`."""

import base64
import os
import secrets
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.cloud.options import (
    FLEET_MODULES,
    ConfigFile,
    load_config,
    local_caller,
    require_extra,
    with_database,
)
from gateway.common.files import json_text
from gateway.common.new_files import NewFile, create_all, person
from gateway.errors import UserError
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action

_PUBLIC = (".jwks", ".crt")


def init(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Argument(help="Where to write. By default, here.")] = None,
    url: Annotated[str, typer.Option(help="The MQTT broker that the stores use.")] = "mqtt://127.0.0.1:1883",
    listen: Annotated[str, typer.Option(help="The API's address.")] = "127.0.0.1:8090",
    database: Annotated[str, typer.Option(help="A SQLite file, or a postgresql:// URL.")] = "fleet.db",
    webhook: Annotated[str | None, typer.Option(help="A URL that gets each result and event.")] = None,
    alert: Annotated[str | None, typer.Option(help="An Apprise URL that gets the alerts.")] = None,
    # install-cloud.sh gives these three.
    domain: Annotated[str | None, typer.Option(hidden=True)] = None,
    private_ca: Annotated[bool, typer.Option("--private-ca", hidden=True)] = False,
    recovery_key: Annotated[Path, typer.Option(hidden=True)] = Path("recovery.jwk"),
    config: ConfigFile = None,
) -> None:
    """Write a configuration, a signing key and a webhook secret. It overwrites nothing."""
    require_extra("fleet", FLEET_MODULES)
    from gateway.cloud.private_ca import make_ca, read_domain
    from gateway.cloud.template import config_text

    path = Path(folder or ".", config or context.obj or "fleet.toml")
    key = PrivateKey.generate(f"fleet-{secrets.token_hex(4)}", actions=set(Action) - {Action.SET_KEYS})
    texts = {
        "fleet.jwk": json_text(key.to_jwk()),
        "fleet.jwks": json_text({"keys": [key.public().to_jwk()]}),
        "webhook.secret": f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}\n",
    }
    host, is_public = read_domain(domain) if domain else (None, True)
    private_ca, elsewhere = private_ca or not is_public, []
    if host:
        recovery = PrivateKey.generate(
            f"recovery-{secrets.token_hex(4)}", actions=(Action.SET_KEYS, Action.STATUS)
        )
        elsewhere.append(NewFile(recovery_key, json_text(recovery.to_jwk()), 0o600, person()))
        texts["recovery.jwks"] = json_text({"keys": [recovery.public().to_jwk()]})
        texts |= {name: f"{secrets.token_hex(32)}\n" for name in ("broker.password", "token.secret")}
        if private_ca:
            texts["ca.crt"], texts["ca.key"] = make_ca(host)
    texts[path.name] = config_text(url, listen, database, webhook, alert, host=host, private_ca=private_ca)
    with tempfile.TemporaryDirectory() as trial:
        create_all(_files(Path(trial), texts))
        try:
            _check(context, Path(trial, path.name))
        except UserError as error:
            raise UserError(f"{str(error).replace(trial + os.sep, '')}\nNothing was written.") from None
    create_all(files := [*elsewhere, *_files(path.parent, texts)])
    if not host:
        typer.echo(
            f"Wrote {path}, and beside it fleet.jwk, fleet.jwks and webhook.secret. Next:\n"
            f"1. door-gateway fleet add-user NAME --role admin --config {path}\n"
            f"2. door-gateway fleet --config {path}\n"
            "3. Add the stores, as docs/service.md says."
        )
        return
    try:
        password = _add_admin(context, path)
    except UserError as error:
        for file in files:
            file.path.unlink()
        raise UserError(f"{error}\nNothing was written. The database must be reachable, and empty.") from None
    typer.echo(
        f"Sign in as admin, with the password {password}\n"
        "It is shown only this once.\n\n"
        "Now take the recovery key away. Only it can replace the stores' keys, and no backup holds it.\n"
        f"Copy {recovery_key} to a safe place, and then run:\n"
        f"  shred -u {recovery_key}"
    )


def _files(folder: Path, texts: dict[str, str]) -> list[NewFile]:
    return [
        NewFile(folder / name, text, 0o644 if name.endswith(_PUBLIC) else 0o600)
        for name, text in texts.items()
    ]


def _check(context: typer.Context, path: Path) -> None:
    from gateway.cloud.service import make_client, receivers

    config = load_config(context, path)
    make_client(config.gateways)
    receivers(config)


def _add_admin(context: typer.Context, path: Path) -> str:
    from gateway.cloud.console.users import Users

    config = load_config(context, path)
    return with_database(config, lambda database: Users(database).add(local_caller(), "admin", "admin"))
