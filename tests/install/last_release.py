"""The last release, taken from git. A store must be able to go back to it."""

import subprocess
import sys

from tests.support.programs import ROOT, need

COMMIT = "76f6c7c"


def unpack_last_release(folder):
    """Returns its `door-gateway`, which is in `folder`/bin and borrows today's dependencies."""
    (folder / "bin").mkdir(parents=True)
    archive = subprocess.check_output([need("git"), "archive", COMMIT, "gateway", "systemd"], cwd=ROOT)
    subprocess.run(["tar", "--extract", "--directory", folder], input=archive, check=True)
    program = folder / "bin/door-gateway"
    program.write_text(
        f"""#!{sys.executable}
import sys
sys.path.insert(0, {str(folder)!r})
from gateway import cli
assert cli.__file__.startswith(sys.path[0])
cli.main()
"""
    )
    program.chmod(0o755)
    return program
