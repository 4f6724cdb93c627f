"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

INSTALLED_CONFIG = Path("/etc/door-gateway/gateway.toml")

ConfigOption = Annotated[
    Path,
    typer.Option("--config", "-c", envvar="DOOR_GATEWAY_CONFIG", help="The gateway's configuration file."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
