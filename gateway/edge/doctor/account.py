"""The user that the service runs as. Technicians use sudo, and root can do what that user cannot."""

import contextlib
import os
import pwd
import stat
from dataclasses import dataclass
from pathlib import Path

from gateway.edge.config.model import GatewaySettings

READ, WRITE = 4, 2


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @property
    def name(self) -> str:
        try:
            return pwd.getpwuid(self.uid).pw_name
        except KeyError:
            return str(self.uid)

    def may(self, path: Path, access: int) -> bool:
        """For another user, by the file's mode alone. Raises OSError."""
        found = path.stat()
        if self.uid == os.geteuid():
            return os.access(path, access)
        groups = os.getgrouplist(self.name, self.gid)
        shift = 6 if found.st_uid == self.uid else 3 if found.st_gid in groups else 0
        return self.uid == 0 or found.st_mode >> shift & access == access

    def take_over(self, state_dir: Path, *, folder_too: bool) -> None:
        """Give this user what root made in the folder."""
        if os.geteuid() != 0 or self.uid == 0:
            return
        for path in [*state_dir.iterdir(), *([state_dir] if folder_too else [])]:
            with contextlib.suppress(OSError):
                found = path.lstat()
                # A link could lead to any of root's files.
                plain = stat.S_ISREG(found.st_mode) and found.st_nlink == 1
                if found.st_uid == 0 and (plain or path == state_dir):
                    os.chown(path, self.uid, self.gid, follow_symlinks=False)


def service_account(settings: GatewaySettings, running_as: int | None = None) -> Account:
    """Unless it runs: whoever owns its folder, its key, or the folder in which its own will be made."""
    if running_as is not None:
        return _account(running_as, -1)
    for path in (settings.state_dir, settings.signing_key, settings.state_dir.parent):
        with contextlib.suppress(OSError):
            if (found := path.stat()).st_uid:
                return _account(found.st_uid, found.st_gid)
            if path == settings.signing_key and settings.state_dir.exists():
                break
    return Account(os.geteuid(), os.getegid())


def _account(uid: int, gid: int) -> Account:
    try:
        return Account(uid, pwd.getpwuid(uid).pw_gid)
    except KeyError:
        return Account(uid, uid if gid < 0 else gid)
