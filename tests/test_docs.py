"""The README's examples run as written, and the manual's links lead somewhere."""

import contextlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from gateway import __version__
from tests.support.programs import ROOT, free_port, listening, running
from tests.support.waiting import wait_for

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readme_opens_a_door(tmp_path):
    board, https = free_port(), free_port()
    text = (ROOT / "README.md").read_text().replace("5020", str(board)).replace("8443", str(https))
    shell, python = re.findall(r"```\w+\n(.*?)```", text.partition("## Open a door")[2], re.S)[:2]
    init, *servers, opening = (
        shlex.split(line, comments=True) for line in shell.splitlines() if line.startswith("door-")
    )
    here = {"cwd": tmp_path, "env": {**os.environ, "PATH": str(Path(sys.executable).parent)}}
    subprocess.run([*init, "--listen", f"127.0.0.1:{https}"], check=True, **here)
    with contextlib.ExitStack() as stack:
        for server, port in zip(servers, (board, https), strict=True):
            stack.enter_context(running(*server[:-1], **here))
            wait_for(lambda port=port: listening(port))
        for command in (opening, [sys.executable, "-c", python]):
            assert subprocess.check_output(command, text=True, **here).startswith("confirmed")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_pages_that_the_product_names_exist():
    folders = ("gateway", "firmware_sim", "config", "systemd", "ansible", "examples")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.is_file()]
    sources = b"".join(file.read_bytes() for file in files if file.suffix != ".pyc")
    named = {page.decode() for page in re.findall(rb"docs/[\w.-]+\.md", sources)}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_the_changelog_begins_with_this_version():
    assert re.findall(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[0] == __version__
