"""The `[readers.NAME]` tables."""

import subprocess
import sys

import pytest

from gateway.edge.config.model import load_config
from gateway.edge.reports.redaction import Redactor
from tests.edge.config.test_boards import mistakes, write

SCANNER = {"driver": "serial", "link": "/dev/scanner", "doors": ["front"]}


def with_reader(folder, changes, **tables):
    return write(folder, {"driver": "waveshare"}, **{"readers.entrance": SCANNER | changes, **tables})


def test_a_pattern_stands_for_its_doors_and_a_link_is_beside_the_file(tmp_path):
    lockers = {"door_ranges.bank": {"board": "main", "relays": "2-3", "id": "locker-{n}"}}
    path = with_reader(tmp_path, {"doors": ["locker-*", "front", "locker-2"], "link": " port "}, **lockers)
    reader = load_config(path).readers["entrance"]
    assert (reader.doors, reader.link) == (["locker-2", "locker-3", "front"], str(tmp_path / "port"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"driver": "wiegand"}, '.driver: no driver "wiegand"; use one of: serial'),
        ({"driver": None}, ".driver: missing; name the kind of reader"),
        ({"doors": ["back"]}, '.doors: no door "back"; use one of: front'),
        ({"doors": []}, ".doors: List should have at least 1 item"),
        ({"link": "/dev/port"}, '.link: board "main" has it too'),
        ({"link": "tcp://192.0.2.1:4196"}, ".link: must be the path of a device"),
        ({"digit": "pin"}, ".digit: unknown key (did you mean digits?)"),
        ({"passes": False}, ": with passes = false it reads nothing"),
        ({"card_length": 10}, ': card_length needs digits = "card"'),
        ({"card_format": "hex", "digits": "pin"}, ': card_format needs digits = "card"'),
    ],
)
def test_a_mistake_is_named_with_its_place(changes, message, tmp_path):
    (found,) = mistakes(with_reader(tmp_path, changes))
    assert found.startswith(f"readers.entrance{message}")


def test_two_readers_cannot_share_a_link(tmp_path):
    (found,) = mistakes(with_reader(tmp_path, {}, **{"readers.side": SCANNER}))
    assert found.startswith('readers.side.link: reader "entrance" has it too')


def test_a_bundle_shows_a_readers_table(tmp_path):
    changes = {"digits": "card", "baud": 115200, "card_format": "rdm6300", "reverse_bytes": True}
    assert Redactor(with_reader(tmp_path, changes)).settings["readers"] == {"entrance": SCANNER | changes}


def test_a_store_without_readers_loads_no_reader(tmp_path):
    program = (
        "import sys, pathlib; from gateway.edge.config.model import load_config;"
        "load_config(pathlib.Path(sys.argv[1]));"
        "print(*(name for name in sys.modules if 'hardware.readers.' in name))"
    )
    path = write(tmp_path, {"driver": "waveshare"})
    loaded = subprocess.check_output([sys.executable, "-c", program, path], text=True)
    assert loaded.split() == ["gateway.edge.hardware.readers.settings"]
