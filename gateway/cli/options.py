"""Options and exit codes that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from gateway.protocol.names import Outcome

INSTALLED_CONFIG = Path("/etc/door-gateway/gateway.toml")
EXIT_CODES = {Outcome.CONFIRMED: 0, Outcome.FAILED: 3, Outcome.UNKNOWN: 4}

Door = Annotated[str, typer.Argument(help="The door's id.")]
ConfigOption = Annotated[
    Path,
    typer.Option("--config", "-c", envvar="DOOR_GATEWAY_CONFIG", help="The gateway's configuration file."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
