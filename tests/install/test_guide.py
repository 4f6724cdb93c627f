import json
import os
import re
import shlex
import subprocess
import urllib.request

from tests.install.scratch import documented
from tests.support.programs import ROOT, free_port, listening, running
from tests.support.waiting import wait_for


def test_both_languages_give_the_same_commands():
    english, chinese = (
        re.findall(r"```\w*\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
        for page in ("install.md", "install.zh.md")
    )
    assert english == chinese != []


def test_rehearsal_opens_the_simulated_door(installed, tmp_path, monkeypatch):
    page, https = free_port(), free_port()
    simulate, set_up, run, send = (
        block.replace("8090", str(page)).replace("8443", str(https))
        for block in documented("install.md", "Rehearse without hardware")
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{installed.program.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("DOOR_GATEWAY_CONFIG", str(tmp_path / "none.toml"))
    with running(*shlex.split(simulate)):
        wait_for(lambda: listening(page), "the simulator", 60)
        scanned = subprocess.run(["bash", "-ec", set_up], check=True, capture_output=True, text=True).stdout
        assert 'driver = "waveshare"' in scanned
        with running(*shlex.split(run)):
            wait_for(lambda: listening(https), "the gateway", 60)
            opened = subprocess.run(["bash", "-ec", send], capture_output=True, text=True).stdout
            assert opened.startswith("confirmed")
        with urllib.request.urlopen(f"http://127.0.0.1:{page}/api/state") as state:
            assert json.load(state)["doors"]["front"]["releases"] == 1
