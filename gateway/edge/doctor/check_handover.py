"""doctor: the private keys that `init` made for the cloud, which must not stay on an installed Pi."""

import contextlib
import shlex
from collections.abc import Iterator
from pathlib import Path

from gateway.common.files import read_json, read_text
from gateway.edge.doctor.findings import About, Finding
from gateway.errors import UserError
from gateway.protocol.keys import PrivateKey

CLOUD_KEY, RECOVERY_KEY = "cloud.jwk", "recovery.jwk"
HANDOVER_NOTE = "handover-path"  # beside the configuration: where `init` put those two
_POWERS = {CLOUD_KEY: "open doors", RECOVERY_KEY: "replace the trusted keys"}
# An earlier release left no note. It used the folder in which it was run.
_USUAL_PLACES = ("root/handover", "root/*/handover", "home/*/handover", "home/*/*/handover")


def is_installed(folder: Path) -> bool:
    return folder.parts[-2:] == ("etc", "door-gateway")


def check_handover(config: Path) -> Iterator[Finding]:
    """The service cannot see home folders, so a remote report misses these."""
    if not is_installed(folder := config.absolute().parent):
        return
    places = {folder / "handover"}
    with contextlib.suppress(UserError):
        places.add(Path(read_text(folder / HANDOVER_NOTE).strip()))
    for pattern in _USUAL_PLACES:
        with contextlib.suppress(OSError):
            places.update(folder.parents[1].glob(pattern))
    for file in sorted(place / name for place in places for name in _POWERS):
        with contextlib.suppress(UserError):
            read_json(file, PrivateKey.from_jwk)
            cause = f"the private key {file} is still here, so whoever takes this Pi can {_POWERS[file.name]}"
            fix = f"copy it off this machine, then `sudo shred -u {shlex.quote(str(file))}`"
            yield About("keys").fault("private_key_left", cause, fix)
