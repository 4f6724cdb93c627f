"""`door-gateway fleet change-key`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from gateway.cli.cloud import fleet
from gateway.cli.cloud.options import ConfigFile, load_config, local_caller, with_database

# The command joins the group `fleet`, so this has none of its own.
app = typer.Typer()


@fleet.commands.command()
def change_key(
    context: typer.Context,
    recovery_key: Annotated[Path, typer.Option(help="A private key that may set_keys. It is only read.")],
    finish: Annotated[bool, typer.Option("--finish", help="Remove the earlier key from the stores.")] = False,
    keys: Annotated[Path | None, typer.Option(help="The keys to keep, if the stores' differ.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Finish although stores still need it.")] = False,
    config: ConfigFile = None,
) -> None:
    """Give the service a new signing key. Run it again with --finish to retire the earlier one."""
    loaded = load_config(context, config)
    from gateway.client import load_signer
    from gateway.cloud.agreement import changing_key
    from gateway.common.files import read_json
    from gateway.protocol.keys import key_set

    who: dict[str, Any] = {"config": loaded, "caller": local_caller(), "recovery": load_signer(recovery_key)}
    if finish:
        step = partial(changing_key.finish, **who, force=force)
        text = "The stores now drop the key {}, and those that are offline will when they return."
    else:
        step = partial(changing_key.begin, **who, given=read_json(keys, key_set) if keys else None)
        text = (
            "The service's key is now {}. Back up its file, and copy both key files to any other server.\n"
            "When the stores have changed over and customers have their new passes, run this with --finish."
        )
    typer.echo(text.format(with_database(loaded, lambda database: database.run(step))))
