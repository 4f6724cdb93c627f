"""Who has a serial port open."""

import contextlib
import os
from collections.abc import Collection
from pathlib import Path


def holders(port: Path, ignoring: Collection[int]) -> list[str]:
    """By name and pid, since arguments may be secret. Only root sees other users' processes."""
    device, found = os.path.realpath(port), []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            files = _open_files(process)
            if (
                int(process.name) not in ignoring
                and device in files.values()
                and not _is_far_end(process, files, device)
            ):
                name = (process / "comm").read_text(errors="replace").strip()
                found.append(f"{name} (pid {process.name})")
    return found


def _open_files(process: Path) -> dict[str, str]:
    files = {}
    for descriptor in (process / "fd").iterdir():
        with contextlib.suppress(OSError):
            files[descriptor.name] = str(descriptor.readlink())
    return files


def _is_far_end(process: Path, files: dict[str, str], device: str) -> bool:
    """The program behind a pseudo-terminal, such as the simulator, is the board and not a rival."""
    index = f"tty-index:\t{device.removeprefix('/dev/pts/')}\n"
    masters = (number for number, target in files.items() if target.endswith("/ptmx"))
    return any(index in (process / "fdinfo" / number).read_text() for number in masters)
