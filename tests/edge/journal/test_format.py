"""What a release stored opens whole in every later one. The fixtures never change."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

from gateway.edge.core.trust import TrustedKeys
from gateway.edge.journal import database
from gateway.edge.journal.state_files import KEYS_FILE, LOCKDOWN_FILE
from gateway.errors import UserError
from gateway.protocol.keys import PrivateKey
from tests.simulation.world import World
from tests.support.programs import ROOT

VERSIONS = [Path(__file__).with_name(f"version_{number}") for number in range(1, database.VERSION + 1)]


@pytest.mark.parametrize("fixture", VERSIONS, ids=lambda path: path.name)
def test_every_released_state_dir_opens_whole(fixture):
    """It holds a result, a refusal, an interrupted command, an alarm, a lockdown and an unsent outbox."""
    expected = json.loads((fixture / "expected.json").read_text())
    with World() as world:
        shutil.copytree(fixture, world.state_dir, dirs_exist_ok=True)
        rotated = KEYS_FILE.load(world.state_dir)
        assert (list(rotated.keys), rotated.version) == (["cloud-2"], 7)
        (world.state_dir / KEYS_FILE.name).unlink()

        world.start().run(5)
        assert {token for _, token in world.broker.received} >= set(expected)
        assert world.stored()[: len(expected)] == expected
        answers = [world.command(jti=jti, sub="customer-1") for jti in ("opened", "refused", "interrupted")]
        assert [each.get("evidence") or each["reason"] for each in answers] == [
            "lock",
            "not_yet_valid",
            "interrupted",
        ]
        assert [event["active"] for event in world.events("forced_open")] == [True, False]
        assert (world.command()["reason"], world.door.pulses) == ("lockdown", 0)


def test_every_connection_is_wal_and_full(tmp_path):
    for _ in range(2):
        with contextlib.closing(database.open_database(tmp_path)) as db:
            settings = [
                db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("journal_mode", "synchronous")
            ]
            assert settings == ["wal", 2]


def test_a_newer_version_that_is_still_in_the_log_is_refused(tmp_path):
    (newer := tmp_path / "newer").mkdir()
    with contextlib.closing(database.open_database(newer)) as db:
        db.execute("PRAGMA user_version = 999")
        crashed = shutil.copytree(newer, tmp_path / "crashed")
    files = [crashed / "journal.sqlite", crashed / "journal.sqlite-wal"]
    before = [path.read_bytes() for path in files]
    with pytest.raises(database.JournalTooNew):
        database.open_database(crashed)
    assert [path.read_bytes() for path in files] == before


def test_another_programs_database_is_set_aside(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / database.JOURNAL_FILE)) as db:
        db.execute("CREATE TABLE other (x)")
    with contextlib.closing(database.open_database(tmp_path)) as db:
        assert db.execute("SELECT lost FROM journal").fetchall() == [(1,)]
    assert len(list(tmp_path.glob("damaged-*.sqlite"))) == 1


@pytest.mark.parametrize("text", ["", "{}", "[]", '{"format": 2, "doors": [], "keys_version": 1}'])
@pytest.mark.parametrize("file", [LOCKDOWN_FILE, KEYS_FILE], ids=lambda file: file.name)
def test_a_damaged_control_file_is_never_guessed_at(tmp_path, file, text):
    (tmp_path / file.name).write_text(text)
    with pytest.raises(UserError, match=file.name):
        file.load(tmp_path)


def test_stored_credentials_and_schedules_work_as_they_did():
    """A half-used PIN, a revoked card, an interrupted pass, a lockout, a schedule and a known time."""
    vectors = json.loads((ROOT / "docs/test-vectors-entry.json").read_text())
    key = PrivateKey.from_jwk(vectors["signing_key"])
    readers = {"entrance": {"doors": ["front"], "digits": "pin"}}
    gateway = {"clock": "auto", "offline_clock": "last_known"}
    with World(door={"continuous_duty": True}, readers=readers, gateway=gateway) as world:
        shutil.copytree(Path(__file__).with_name("with_credentials"), world.state_dir, dirs_exist_ok=True)
        KEYS_FILE.save(world.state_dir, TrustedKeys({key.kid: key.public()}, 1))
        world.run(30)
        world.synchronised, world.booted_at = False, world.now
        world.start().run(2)
        last = world.events("presented")[-1]
        assert (last["credential"], last["reason"]) == ("cut-short", "interrupted")

        def causes(*codes):
            return [
                each.get("evidence") or each["reason"] for each in (world.present(*code) for code in codes)
            ]

        shown = [("20481357",), ("4711", "card"), (world.issue_pass(jti="cut-short", key=key, uses=1),)]
        assert causes(*shown) == ["locked_out", "revoked", "used_up"]
        world.synchronised = True
        world.run(60)
        assert causes(("20481357",), ("20481357",)) == ["lock", "used_up"]
        world.run(185 - world.now)
        assert world.door.released
