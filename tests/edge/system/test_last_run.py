"""The file `last-run`."""

import os

import pytest

from gateway.edge.journal.state_files import LAST_RUN_FILE
from gateway.edge.system.last_run import last_stop, note_crash

EARLIER_BOOT = "6f1c0e2a-5b7d-4c39-9a80-2d4e6f8a0b1c"


@pytest.mark.parametrize(
    ("text", "how", "exact"),
    [
        (f"stopped {EARLIER_BOOT}\n", "clean", True),
        (f"crashed {EARLIER_BOOT}\n", "unclean", True),
        (f"running {EARLIER_BOOT}\n", "unclean", False),
        ("\0\0\0", "unclean", False),
    ],
)
def test_a_start_that_fails_after_a_reboot_does_not_hide_the_last_stop(tmp_path, text, how, exact):
    (tmp_path / LAST_RUN_FILE.name).write_text(text)
    os.utime(tmp_path / LAST_RUN_FILE.name, (1e9, 1e9))
    note_crash(tmp_path)
    assert last_stop(tmp_path) == {"last_stop": how, "down_since": 1e9, "down_since_exact": exact}
