"""How the service last ended. It is noted at a start and at a stop, so an idle store spares its SD card."""

import contextlib
from pathlib import Path
from typing import Literal

from gateway.edge.journal.state_files import LAST_RUN_FILE, LAST_SEQ_FILE
from gateway.edge.system.clock import boot_id
from gateway.protocol.tokens import Claims

RunState = Literal["running", "stopped", "crashed"]


def note_run(state_dir: Path, state: RunState) -> None:
    with contextlib.suppress(OSError):
        LAST_RUN_FILE.write(state_dir, f"{state} {boot_id()}")


def note_crash(state_dir: Path) -> None:
    """Call just after the service has ended. After a clean stop it does nothing."""
    with contextlib.suppress(OSError):
        # After a power cut, a start that fails must not hide the earlier time.
        if _read(state_dir) == ("running", boot_id()):
            note_run(state_dir, "crashed")


def last_stop(state_dir: Path) -> Claims:
    """The claims for the event `started`. Empty if nothing is known."""
    try:
        (state, _), noted_at = _read(state_dir), (state_dir / LAST_RUN_FILE.name).stat().st_mtime
    except OSError:
        return {}
    recorded_at = 0.0
    with contextlib.suppress(OSError):
        recorded_at = (state_dir / LAST_SEQ_FILE.name).stat().st_mtime
    return {
        "last_stop": "clean" if state == "stopped" else "unclean",
        "down_since": round(max(noted_at, recorded_at), 3),
        # A later record comes from a `test`.
        "down_since_exact": state in ("stopped", "crashed") and recorded_at <= noted_at,
    }


def _read(state_dir: Path) -> tuple[str, str]:
    state, _, boot = (LAST_RUN_FILE.read(state_dir) or "").partition(" ")
    return state, boot
