"""The `door-gateway` command. Only the module of the command in use is imported, which keeps `run` small."""

import os
import sys
from pathlib import Path

from gateway.errors import UserError

# Each module has an `app`, a Typer holding the commands named here.
MODULES = {
    "site.service": ("run", "check", "relock"),
    "site.setup": ("init",),
    "site.boards": ("scan", "set-board"),
    "site.add": ("add",),
    "site.commission": ("test", "commission"),
    "site.diagnose": ("doctor", "watch", "bundle"),
    "site.readers": ("readers",),
    "site.history": ("history", "trace"),
    "keys": ("keys",),
    "remote.doors": ("open", "status", "hold-open", "lockdown", "resume", "events"),
    "remote.rotation": ("set-keys",),
    "remote.entry": ("issue-pass", "grant", "revoke", "set-schedule"),
    "remote.maintenance": ("inspect", "configure"),
    "cloud.assistant": ("assistant",),
    "cloud.fleet": ("fleet",),
    "cloud.fleet_users": ("fleet",),
    "cloud.demo": ("demo",),
}
EXIT_ERROR = 1


def main() -> None:
    try:
        match sys.argv[1:]:
            case ["run", "--config" | "-c", config]:
                # As systemd starts it. The parser would stay in memory for good, and takes 3 MiB.
                os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # The search reads every installed package.
                from gateway.edge.service import run_service

                sys.exit(run_service(Path(config)))
            case words:
                from gateway.cli.app import run_command

                named = [module for module, commands in MODULES.items() if words and words[0] in commands]
                run_command(named or MODULES)
    except UserError as error:
        print(error, file=sys.stderr)
        sys.exit(EXIT_ERROR)
