"""One process at a time uses a `state_dir`."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from gateway.errors import UserError


@contextlib.contextmanager
def owning(state_dir: Path) -> Iterator[None]:
    """Locks the folder itself, which works on a read-only disk and ends with the process."""
    try:
        state_dir.mkdir(mode=0o750, parents=True, exist_ok=True)
        folder = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise UserError(
            f"{state_dir}: cannot be used as gateway.state_dir ({error.strerror}); "
            "name a folder that this user may write"
        ) from None
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"{state_dir}: another door-gateway is running on this state_dir; stop it first"
            ) from None
        yield
    finally:
        os.close(folder)
