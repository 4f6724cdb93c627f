"""Creating a set of files: all of them or none, and never over one that exists."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from gateway.common.files import sync_folder
from gateway.errors import UserError


class Owner(NamedTuple):
    """-1 leaves the user or the group as it is."""

    uid: int = -1
    gid: int = -1


class NewFile(NamedTuple):
    path: Path
    content: str | bytes | None  # None for a folder
    mode: int
    owner: Owner = Owner()


def refuse_existing(paths: Iterable[Path]) -> None:
    for path in paths:
        if os.path.lexists(path):
            raise UserError(f"{path}: already exists, and nothing is overwritten; move it away first")


def person() -> Owner:
    """Who typed sudo, and has to be able to fetch a file with scp."""
    uid, gid = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    return Owner(int(uid), int(gid)) if uid.isdecimal() and gid.isdecimal() and os.geteuid() == 0 else Owner()


def create_file(path: Path, content: str | bytes, *, mode: int) -> None:
    """Its folder must exist, so that a misspelt one is noticed."""
    if not os.path.isdir(path.parent):  # noqa: PTH112
        raise UserError(f"{path}: cannot be created, because its folder is missing")
    create_all([NewFile(path, content, mode)])


def create_all(files: Sequence[NewFile]) -> None:
    refuse_existing(file.path for file in files)
    with contextlib.ExitStack() as undo:
        for file in files:
            try:
                _create(file, undo)
            except OSError as error:
                advice = "use sudo" if isinstance(error, PermissionError) else "check the path and the disk"
                raise UserError(f"{file.path}: cannot be written ({error.strerror}); {advice}") from None
        undo.pop_all()


def _create(file: NewFile, undo: contextlib.ExitStack) -> None:
    for parent in reversed(file.path.parents):
        if not parent.is_dir():
            parent.mkdir()
            undo.callback(parent.rmdir)
    with contextlib.ExitStack() as opened:
        if file.content is None:
            file.path.mkdir(0o700)
            undo.callback(file.path.rmdir)
            descriptor = os.open(file.path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            opened.callback(os.close, descriptor)
        else:
            descriptor = os.open(file.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            undo.callback(file.path.unlink)
            stream = opened.enter_context(os.fdopen(descriptor, "wb"))
            stream.write(file.content.encode() if isinstance(file.content, str) else file.content)
            stream.flush()
        if os.name != "posix":  # Keys and passes are also made on Windows.
            return
        if file.owner != Owner():
            os.fchown(descriptor, *file.owner)
        os.fchmod(descriptor, file.mode)
        # Installers pull the plug when they are done.
        os.fsync(descriptor)
        sync_folder(file.path.parent)
