"""The demo runs from an installed package, away from the checkout."""

import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.programs import ROOT, need


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_demo_opens_a_door(request, tmp_path, source):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    if source == "git":
        need("git")
        # Older pips take no URL without a host.
        url = "git+" + ROOT.as_uri().replace("file://", "file://localhost")
    else:
        url = next(request.getfixturevalue("wheels").glob("door_gateway-*.whl")).as_uri()
    venv.create(tmp_path / "venv", symlinks=True)
    python = tmp_path / "venv/bin/python"
    install = (sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile")
    run(*install, "--no-deps", f"door-gateway[demo] @ {url}")
    # The dependencies are borrowed, which is far quicker. The checkout is not: a .pth in there is not read.
    packages = next(tmp_path.glob("venv/lib/python*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert Path(run(python, "-c", "import gateway; print(gateway.__file__)").strip()).is_relative_to(packages)
    if source == "git":  # The same build makes the wheel, whose demo is run.
        for page in ("demo/static/index.html", "assistant/channels/static/index.html", "demo/rules"):
            assert (packages / "gateway" / page).exists()
        assert "door-gateway" in run(tmp_path / "venv/bin/door-gateway", "--version")
        return
    run(*install, "--no-index", "--dry-run", "door-gateway[demo]")

    steps = json.loads(run(tmp_path / "venv/bin/door-gateway", "demo", "--json"))["showcase"]
    assert (steps[0]["outcome"], steps[0]["new_pulses"]) == ("confirmed", 1)
