"""Mutes the keyboard readers while the service does not hold them: keypads.py mute|unmute CONFIG.

Otherwise a PIN is typed at the console, whose login prompt or shell may log it. The service's unit runs this
as root. It imports nothing of the gateway, so that it is quick and works whatever state that is in.
"""

import contextlib
import sys
import tomllib
from pathlib import Path


def set_muted(config: Path, muted: bool, inputs: Path = Path("/sys/class/input")) -> None:
    for reader in tomllib.loads(config.read_text("utf-8-sig")).get("readers", {}).values():
        if reader.get("driver") == "keyboard":
            switch = inputs / (config.parent / reader["link"]).resolve().name / "device/inhibited"
            with contextlib.suppress(FileNotFoundError):  # It is unplugged.
                switch.write_text("1" if muted else "0")


if __name__ == "__main__":
    try:
        set_muted(Path(sys.argv[2]), {"mute": True, "unmute": False}[sys.argv[1]])
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        sys.exit(f"The keyboard readers of {sys.argv[2]} were left as they are: {error!r}")
