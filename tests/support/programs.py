"""Finding, starting and stopping the real programs that tests run."""

import contextlib
import os
import secrets
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DOOR_GATEWAY = str(Path(sys.executable).with_name("door-gateway"))
DOOR_SIM = str(Path(sys.executable).with_name("door-sim"))
_claims = []


def need(program, *also_in):
    """The path of a system program. Skips the test where it is not installed."""
    path = shutil.which(program, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, also_in)]))
    if path is None:
        pytest.skip(f"{program} is not installed; `make system-packages` installs it")
    return path


def free_port():
    """A port that stays free until its server starts, also while that server is restarted.

    The system hands out no port this low by itself. Other tests skip it while we hold its UDP twin.
    """
    while True:
        address = "127.0.0.1", 10_000 + secrets.randbelow(10_000)
        claim = socket.socket(type=socket.SOCK_DGRAM)
        with contextlib.suppress(OSError), socket.socket() as probe:
            claim.bind(address)
            probe.bind(address)
            _claims.append(claim)
            if len(_claims) > 200:
                _claims.pop(0).close()
            return address[1]
        claim.close()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def stop(process):
    if process.poll() is None:
        process.terminate()
        try:
            process.wait(15)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            stop(process)
