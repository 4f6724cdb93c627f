"""Running the demo as a user does."""

import contextlib
import json
import subprocess

import psutil

from tests.support.programs import DOOR_GATEWAY, running


def gone(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def demo(*arguments):
    return subprocess.run([DOOR_GATEWAY, "demo", *arguments], capture_output=True, text=True, timeout=150)


@contextlib.contextmanager
def kept(folder, *flags):
    command = [DOOR_GATEWAY, "demo", "--dir", folder, "--no-showcase", "--json", *flags]
    with running(*command, stdout=subprocess.PIPE) as process:
        addresses = json.loads(process.stdout.readline())
        assert addresses == json.loads((folder / "demo.json").read_text())
        yield process, addresses
