"""Building the guest in stages. A stage is kept outside the checkout until what it is made from changes."""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.install.last_release import COMMIT
from tests.support.programs import ROOT

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "door-gateway/test-os"
_AS_ROOT = ["sudo", "-n"] if os.geteuid() else []
_SHIPPED = ("gateway", "firmware_sim", "systemd", "pyproject.toml", "constraints.txt")
# These are amd64, which most hosts build without emulation.
GOING_LIVE = (("server", "bookworm"), ("server", "trixie"), ("store", "trixie"))


def build():
    """A folder with `kernel`, `initrd` and `disk`. This checkout is installed over the last release."""
    debian = _stage("debian", "", lambda _: [_mirror(), "trixie", "python3-venv,python3-dev,gcc,libc6-dev"])
    last = _stage("last_release", debian.name + COMMIT, lambda scratch: [debian, _last_wheels(scratch)])
    shipped = _digest(*(ROOT / name for name in _SHIPPED))
    today = _stage("today", last.name + shipped, lambda scratch: [last, _wheels(ROOT, scratch)])
    return _stage("disk", today.name + _digest(HERE / "guest"), lambda _: [today, HERE / "guest"])


def blank(role, suite):
    """The same for a "server" or a "store" that has its programs and no settings."""
    debian = _stage(
        "debian", "", lambda _: [_mirror(), suite, "sudo,ca-certificates,iproute2"], "amd64", suite
    )
    kind, shipped = f"{suite}_{role}", _digest(*(ROOT / name for name in _SHIPPED))
    ready = _stage(
        "programs", debian.name + shipped, lambda _: [debian, role, ROOT, *_SHIPPED], "amd64", kind
    )
    return _stage(
        "disk", ready.name + _digest(HERE / "guest"), lambda _: [ready, HERE / "guest"], "amd64", kind
    )


def _stage(step, made_from, arguments, arch="arm64", kind="pi"):
    script, name = HERE / f"build/{step}.sh", f"{kind}-{step}"
    folder = CACHE / f"{name}-{hashlib.sha256(made_from.encode() + script.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        print(f"Building {folder}", flush=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        _run(*_AS_ROOT, "rm", "-rf", "--one-file-system", *CACHE.glob(f"{name}-*"))
        unfinished = folder.with_suffix(".unfinished")
        with tempfile.TemporaryDirectory() as scratch:
            pip = (f"{key}={os.environ[key]}" for key in ("PIP_INDEX_URL", "PIP_CERT") if key in os.environ)
            shell = [*_AS_ROOT, "env", f"GUEST_ARCH={arch}", *pip, "unshare", "--mount", "bash"]
            _run(*shell, script, unfinished, *arguments(Path(scratch)))
        unfinished.rename(folder)
    return folder


def _digest(*paths):
    digest = hashlib.sha256()
    for path in paths:
        for file in sorted(path.rglob("*")) or [path]:
            if file.is_file() and "__pycache__" not in file.parts:
                digest.update(bytes(file.relative_to(ROOT)) + file.read_bytes())
    return digest.hexdigest()


def _mirror():
    if mirror := os.environ.get("DEBIAN_MIRROR"):
        return mirror
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    mirrors = subprocess.check_output(query, text=True).split()
    assert mirrors, "apt knows no mirror of Debian; set DEBIAN_MIRROR"
    return mirrors[0]


def _wheels(source, scratch):
    installer = ["bash", source / "systemd/install.sh", "--make-wheels", scratch / "wheels"]
    _run(*installer, "--arch", "aarch64", "--python-version", "3.13")
    return scratch / "wheels"


def _last_wheels(scratch):
    _run("git", "-C", ROOT, "archive", "--prefix=source/", "--output", scratch / "source.tar", COMMIT)
    _run("tar", "--extract", "--file", scratch / "source.tar", "--directory", scratch)
    wheels = _wheels(scratch / "source", scratch)
    evdev = re.search(r"^evdev==.*", (wheels / "constraints.txt").read_text(), re.M)[0]
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", "evdev"]
    _run(*download, "--dest", wheels / "source", evdev, "setuptools")
    return wheels


def _run(*command):
    subprocess.run(command, check=True)


if __name__ == "__main__":
    print(build(), *(blank(*each) for each in GOING_LIVE), sep="\n")
