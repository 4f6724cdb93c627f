"""The `door-gateway` command. Only the module of the command in use is imported, which keeps `run` small."""

import gc
import sys
from pathlib import Path
from types import SimpleNamespace

from gateway.errors import UserError

# Each module has an `app`, a Typer holding the commands named here.
MODULES = {
    "site.service": ("run", "check", "relock"),
    "site.setup": ("init",),
    "site.join": ("join",),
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
    "cloud.fleet_care": ("fleet",),
    "cloud.fleet_keys": ("fleet",),
    "cloud.fleet_members": ("fleet",),
    "cloud.fleet_users": ("fleet",),
    "cloud.demo": ("demo",),
}
EXIT_ERROR = 1


def _spare_the_start() -> None:
    # pydantic's own switch for plugins still loads their finder, which takes 0.7 MiB. The store uses none.
    sys.modules["pydantic.plugin._loader"] = SimpleNamespace(get_plugins=tuple)  # type: ignore[assignment]
    sys.modules.update(dict.fromkeys(("bz2", "lzma")))  # type: ignore[arg-type]  # shutil does without them
    gc.disable()  # until the service is ready: nearly all that a start makes is kept


def main() -> None:
    try:
        match sys.argv[1:]:
            case ["run", "--config" | "-c", config]:
                # As systemd starts it. The parser would stay in memory for good, and takes 3 MiB.
                _spare_the_start()
                from gateway.edge.service import run_service

                sys.exit(run_service(Path(config)))
            case words:
                from gateway.cli.app import run_command

                named = [module for module, commands in MODULES.items() if words and words[0] in commands]
                run_command(named or MODULES)
    except UserError as error:
        print(error, file=sys.stderr)
        sys.exit(EXIT_ERROR)
