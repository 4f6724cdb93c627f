"""`add`, and how it and `commission` change a configuration file."""

import os
import tomllib
from types import SimpleNamespace

import pytest

from gateway.edge.config.model import load_config
from gateway.errors import UserError
from gateway.technician import config_file
from tests.support.technician import NOBODY, contents, run

SENSOR = {"input": 5, "released_when": "off"}
LOCK = {("doors", "front"): {"lock_sensor": SENSOR, "lock_travel_s": 0.3}}


@pytest.fixture
def store(tmp_path):
    store = SimpleNamespace(config=tmp_path / "etc/gateway.toml", port=tmp_path / "port")
    flags = ("--id", "store-17", "--link", store.port, "--handover", tmp_path / "handover")
    assert run(store, "init", *flags).code == 0
    return store


def test_a_store_grows_and_keeps_every_line_that_it_had(store, tmp_path):
    before = store.config.read_text()
    for words in (
        ["board", "second", "--link", store.port, "--unit", 2],
        ["door", "后门.1", "--board", "second", "--relay", 3, "--pulse", 2],
        [
            "board",
            "bank",
            "--link",
            tmp_path / "b",
            "--driver",
            "locker8a",
            "--board-setting",
            "open_when=11",
        ],
        ["lockers", "box", "--board", "bank", "--relays", "1-2"],
        ["reader", "side", "--link", tmp_path / "scanner", "--door", "box-*", "--digits", "card"],
    ):
        added = run(store, "add", *words)
        assert added.code == 0, added.err
    config = load_config(store.config)
    assert list(config.doors) == ["front", "后门.1", "box-1", "box-2"]
    assert config.doors["box-1"].held_open_s is False
    assert (config.boards["second"].unit, config.doors["后门.1"].pulse_s) == (2, 2)
    assert (config.readers["side"].doors, config.readers["side"].digits) == (["box-1", "box-2"], "card")
    lines = iter(store.config.read_text().splitlines())
    assert all(line in lines for line in before.splitlines())
    assert store.config.with_name("gateway.toml.bak1").read_text() == before
    assert len(list(store.config.parent.glob("gateway.toml.*"))) == 5


def test_an_osdp_reader_is_given_a_key_file_and_the_next_step(store, tmp_path):
    added = run(store, "add", "reader", "side", "--link", tmp_path / "rs485", "--driver", "osdp")
    assert load_config(store.config).readers["side"].key_file == store.config.with_name("side.key")
    assert "readers set-key side" in " ".join(added.out.split())


def test_a_card_format_makes_a_card_reader(store, tmp_path):
    words = ("--link", tmp_path / "uart", "--card-format", "rdm6300", "--reverse-bytes")
    assert run(store, "add", "reader", "side", *words).code == 0
    added = load_config(store.config).readers["side"]
    assert (added.digits, added.card_format, added.reverse_bytes) == ("card", "rdm6300", True)


def test_a_second_board_does_not_move_the_fire_input(store):
    config_file.save(store.config, {("gateway",): {"fire_input": {"input": 8, "active_when": "off"}}})
    assert run(store, "add", "board", "aside", "--link", store.port, "--unit", 2).code == 0
    assert load_config(store.config).fire_input()[:3] == ("main", 8, False)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["door", "front", "--relay", 2], "already a door"),
        (["door", "back", "--relay", 1], "already belongs"),
        (["door", "back", "--relay", 2, "--board", "mian"], "use one of: main"),
        (["door", 'a"]\n[mqtt', "--relay", 2], "must be 1 to 64"),
        (["board", "second", "--link", "PORT"], "its own unit"),
        (["lockers", "box", "--relays", "all"], "list the relays"),
        (["reader", "side", "--link", "PORT"], "link of its own"),
        (["reader", "side", "--link", "/dev/null", "--door", "back"], "no door"),
    ],
)
def test_a_change_that_would_not_load_leaves_nothing(store, words, cause):
    before = contents(store.config.parent)
    refused = run(store, "add", *(store.port if word == "PORT" else word for word in words))
    assert (refused.code, contents(store.config.parent)) == (1, before)
    assert cause in refused.err


def test_owner_mode_and_a_link_are_kept(store, tmp_path):
    real = store.config.rename(tmp_path / "real.toml")
    store.config.symlink_to(real)
    owner = (NOBODY, NOBODY) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(real, *owner)
    real.chmod(0o604)
    backup = config_file.save(store.config, LOCK)
    for found in (real.stat(), backup.stat()):
        assert (found.st_uid, found.st_gid, found.st_mode & 0o777) == (*owner, 0o604)
    assert store.config.is_symlink()
    assert not config_file.differs(store.config, LOCK)


def test_new_keys_stay_in_their_table_when_a_later_one_is_uncommented(store):
    config_file.save(store.config, LOCK)
    store.config.write_text(store.config.read_text().replace("# [metrics]", "[metrics]"))
    assert load_config(store.config).doors["front"].lock_travel_s == 0.3


@pytest.mark.parametrize(
    "door",
    [
        '[doors.front]\nboard = "main"\nrelay = 1\nlock_sensor = {input=1, released_when="on"} # 红线',
        '[doors.front]\nboard = "main"\nrelay = 1 # 红线\n[doors.front.lock_sensor]\ninput = 1\n'
        'released_when = "on"\n',
        '[doors]\nfront = { board = "main", relay = 1 } # 红线\n',
        '[doors]\nfront.board = "main" # 红线\nfront.relay = 1\n',
        '[doors.side]\nboard = "main"\nrelay = 7\n[metrics]\n'
        '[doors.front] # 红线\nboard = "main"\nrelay = 1\n',
    ],
)
@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_file_as_people_write_it_is_changed_and_keeps_its_comments(store, door, start, line_end):
    text = store.config.read_text().partition("[doors.front]")[0] + door
    store.config.write_bytes((start + text.replace("\n", line_end)).encode())
    config_file.save(store.config, LOCK)
    config_file.save(store.config, {("doors", "back"): {"board": "main", "relay": 2}})
    saved = store.config.read_bytes().decode()
    doors = tomllib.loads(saved)["doors"]
    assert (doors["front"]["lock_sensor"], doors["back"]["relay"]) == (SENSOR, 2)
    assert "# 红线" in saved
    assert saved.count("\n") == saved.count(line_end)


def test_a_file_that_was_spoilt_meanwhile_is_left_alone(store):
    store.config.write_text("doors = [")
    with pytest.raises(UserError, match="has a mistake"):
        config_file.save(store.config, LOCK)
    assert store.config.read_text() == "doors = ["
