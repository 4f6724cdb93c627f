"""Answers the installer's questions about a store's configuration: read_config.py QUESTION FILE.

It imports nothing of the gateway, because any release may be installed, or none.
"""

import sys
import tomllib
from pathlib import Path
from typing import Any

UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError)


def load(config: Path) -> dict[str, Any]:
    return tomllib.loads(config.read_text("utf-8-sig"))


def state_dir(config: Path) -> list[str]:
    return [str(config.parent / load(config)["gateway"]["state_dir"])]


def drivers(config: Path) -> list[str]:
    """Of the readers. One that needs an extra has that extra's name."""
    try:
        return sorted({reader["driver"] for reader in load(config).get("readers", {}).values()})
    except UNREADABLE:
        return []  # `check` runs later, and names the mistake.


if __name__ == "__main__":
    question = {"state-dir": state_dir, "drivers": drivers}[sys.argv[1]]
    try:
        print(*question(Path(sys.argv[2])), sep="\n")
    except UNREADABLE as error:
        sys.exit(f"{sys.argv[2]} cannot be read ({error}). Run `door-gateway check`.")
