"""Wheels and one real installation, made once per run and shared, also between xdist's workers."""

import fcntl
import importlib.util
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.install.scratch import Root, run_installer
from tests.support.programs import ROOT


def pytest_itemcollected(item):
    """These tests wait for pip, and for the worker that makes the shared installation."""
    if not item.get_closest_marker("timeout"):
        item.add_marker(pytest.mark.timeout(600))


def made_once(factory, name, make):
    base = factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    place, done = shared / name, shared / f"{name}.done"
    with (shared / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(place, ignore_errors=True)
            make(place)
            done.touch()
    return place


@pytest.fixture(scope="session")
def quick_python(tmp_path_factory):
    """A Python whose virtual environments borrow pip, as installing it takes most of their time."""
    folder = tmp_path_factory.mktemp("python")
    (folder / "pip").symlink_to(Path(importlib.util.find_spec("pip").origin).parent)
    script = folder / "python"
    script.write_text(
        f"""#!/bin/sh
[ "$2" = venv ] || exec "{sys.executable}" "$@"
"{sys.executable}" "$@" --without-pip
cd "$3"/lib/python*/site-packages && echo "{folder}" > pip.pth
"""
    )
    script.chmod(0o755)
    return str(script)


@pytest.fixture(autouse=True)
def _with_quick_python(quick_python, monkeypatch):
    monkeypatch.setenv("PYTHON", quick_python)


@pytest.fixture(scope="session")
def wheels(tmp_path_factory, quick_python):
    def make(place):
        run_installer(ROOT / "systemd/install.sh", "--make-wheels", place, env={"PYTHON": quick_python})

    return made_once(tmp_path_factory, "offline wheels", make)


@pytest.fixture(scope="session")
def installed(tmp_path_factory, wheels):
    """Installed from the folder of wheels alone, under a tight umask. Tests must not change it."""

    def make(place):
        run_installer(
            wheels / "systemd/install.sh", "--root", place, umask=0o077, env={"PYTHON": sys.executable}
        )

    return Root(made_once(tmp_path_factory, "installed", make))


@pytest.fixture
def new_root(installed, tmp_path):
    """Makes a fresh installation at once, by linking to the shared one's release."""

    def make(name):
        shutil.copytree(
            installed.path, tmp_path / name, symlinks=True, ignore=shutil.ignore_patterns("releases")
        )
        root = Root(tmp_path / name)
        (root.opt / "releases").mkdir()
        (root.opt / (root.opt / "current").readlink()).symlink_to((installed.opt / "current").resolve())
        return root

    return make


@pytest.fixture
def root(new_root):
    return new_root("root")
