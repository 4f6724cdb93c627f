import json
import os
import pty
import re
import stat
import termios
import time

import pytest
import zxingcpp
from PIL import Image, ImageDraw

from gateway.client import render_qr
from gateway.common.typed_times import parse_length, parse_moment
from tests.cli.chain import chain
from tests.support.programs import DOOR_GATEWAY, running
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with chain(tmp_path_factory.mktemp("entry"), "north") as made:
        made.env["DOOR_GATEWAY_ENROLMENT"] = "stores/north.json"
        yield made


def present(shop, text):
    """The event that the code becomes."""

    def presented():
        events = map(shop.stores["north"].read, shop.listener.messages("doors/north/events"))
        return [each for each in events if each["event"] == "presented"]

    before = len(presented())
    shop.readers["north"].scan(text)
    return wait_for(lambda: presented()[before:])[0]


def scan(picture):
    (code,) = zxingcpp.read_barcodes(picture)
    return code.text


def test_picture_of_a_pass_opens_the_door(shop):
    done = shop.run("issue-pass", "front", "--for", "2h", "--out", "pass.PNG", "--json")
    event = present(shop, scan(Image.open(shop.folder / "pass.PNG")))
    assert (event["outcome"], event["credential"]) == ("confirmed", json.loads(done.stdout)["credential"])
    assert shop.stores["north"].door.releases >= 1
    assert "WARNING" not in done.stderr


def test_a_grant_is_replaced_with_its_pin_and_a_misspelt_revocation_is_named(shop):
    shop.run("grant", "front", "--credential", "week-1", "--keep-pin", "week.txt")
    assert shop.run("grant", "front", "--credential", "week-2", "--replaces", "week-1").returncode == 0
    assert "NO PIN OR CARD HAS THIS ID" in shop.run("revoke", "weak-2").stdout
    event = present(shop, (shop.folder / "week.txt").read_text().strip())
    assert (event["outcome"], event["credential"]) == ("confirmed", "week-2")
    assert "NO PIN" not in shop.run("revoke", "week-2").stdout


def test_svg_and_terminal_codes_hold_the_token():
    token = "eyJ-_." * 60
    lines = re.sub(r"\x1b.*?m", "", render_qr(token, "terminal").decode()).splitlines()
    rows = [[255 * (each in lit) for each in line] for line in lines for lit in ("▀█", "▄█")]
    from_terminal = Image.frombytes("L", (len(rows[0]), len(rows)), b"".join(map(bytes, rows)))

    from_svg, x, y = Image.new("L", from_terminal.size, 255), 0, 0
    dark_path = re.search(r'stroke="#000" d="(.*?)"', render_qr(token, "svg").decode())[1]
    for right, down, length in re.findall(r"[Mm](-?\d+)[ ]?(-?[\d.]+)h(\d+)", dark_path):
        x, y = x + int(right), y + int(float(down))
        ImageDraw.Draw(from_svg).line((x, y, (x := x + int(length)) - 1, y), 0)
    for picture in (from_terminal, from_svg):
        assert scan(picture.resize((picture.width * 4, picture.height * 4), Image.NEAREST)) == token


def test_pin_that_is_made_or_piped_in_opens_until_it_is_revoked(shop):
    made = re.search(r"PIN: (\d{8})", shop.run("grant", "front").stdout)[1]
    piped = shop.run(
        "grant", "front", "--credential", "staff", "--code-file", "-", typed="\ufeff0123 4567\r\n"
    )
    assert (piped.returncode, "01234567" in piped.stdout + piped.stderr) == (0, False)
    assert shop.run("revoke", "staff").returncode == 0
    assert present(shop, made)["outcome"] == "confirmed"
    assert present(shop, "01234567")["outcome"] == "failed"


def test_grant_to_a_folder_is_the_same_grant_on_each_run(shop):
    words = ["grant", "front", "--credential", "guard", "--keep-pin", "pin.txt", "--enrolment", "stores"]
    assert [shop.run(*words).returncode for _ in range(2)] == [0, 0]
    assert stat.S_IMODE((shop.folder / "pin.txt").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["issue-pass", "front", "--for", "32d"], "at most 31 days"),
        (["grant", "front", "--enrolment", "stores"], "many stores need --credential"),
        (["configure", "--unset", "front.pluse_s"], "pluse_s is no remote setting"),
    ],
)
def test_mistake_is_named(shop, words, named):
    done = shop.run(*words)
    assert (done.returncode in (1, 2), done.stdout, named in done.stderr) == (True, "", True)


@pytest.fixture
def _in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("_in_berlin")
def test_times_are_read_as_typed_and_ambiguous_ones_are_refused():
    typed = ["2027-02-06 09:00", "2027-02-06t08:00z", " 2027-02-06 16：00+08:00", "1801900800"]
    assert set(map(parse_moment, typed)) == {1801900800}
    assert set(map(parse_length, ["90m", "1.5 H"])) == {5400}
    for text in ["2027-02-06", "2027-10-31 02:30", "2027-03-28 02:30", "1801900800000", "06/02/2027 09:00"]:
        with pytest.raises(ValueError, match=r"such as|clocks change"):
            parse_moment(text)


def test_schedule_releases_the_door_until_it_is_removed(shop):
    always = [{"days": ["mon", "tue", "wed", "thu", "fri", "sat", "sun"], "from": "00:00", "to": "24:00"}]
    (shop.folder / "hours.json").write_text(json.dumps({"time_zone": "Asia/Shanghai", "weekly": always}))
    door = shop.stores["north"].door
    wait_for(lambda: not door.released)
    assert (
        "confirmed (stored): set_schedule front version 1"
        in shop.run("set-schedule", "front", "hours.json").stdout
    )
    wait_for(lambda: door.released)
    assert (
        "confirmed (stored): set_schedule front version 2"
        in shop.run("set-schedule", "front", "--remove").stdout
    )
    wait_for(lambda: not door.released)


def test_pin_typed_on_a_terminal_is_not_shown(shop):
    keyboard, terminal = pty.openpty()
    words = [DOOR_GATEWAY, "grant", "front", "--code-file", "-"]
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal, "start_new_session": True}
    with (
        os.fdopen(keyboard, "r+b", 0) as user,
        os.fdopen(terminal, "r+b", 0),
        running(*words, cwd=shop.folder, env=shop.env, **streams),
    ):
        shown = b""
        for prompt in (b"PIN:", b"confirmation:", b"confirmed (stored)"):
            while prompt not in shown:
                shown += user.read(4096)
            wait_for(lambda: b"stored" in shown or not termios.tcgetattr(terminal)[3] & termios.ECHO)  # noqa: B023
            user.write(b"24681357\n")
    assert b"24681357" not in shown
    assert present(shop, "24681357")["outcome"] == "confirmed"
