"""Running the demo as a user does."""

import contextlib
import json
import os

import psutil

from tests.support import forked


def gone(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def demo(*arguments):
    return forked.run("demo", *arguments)


@contextlib.contextmanager
def kept(folder, *flags):
    words = "demo", "--dir", folder, "--no-showcase", "--json", *flags
    ours, theirs = os.pipe()
    with (
        os.fdopen(ours) as output,
        os.fdopen(theirs, "w") as stdout,
        forked.running(*words, stdout=stdout) as process,
    ):
        stdout.close()
        addresses = json.loads(output.readline())
        assert addresses == json.loads((folder / "demo.json").read_text())
        yield process, addresses
