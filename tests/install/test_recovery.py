"""The procedures in the manual, for a dead Pi and for lost keys."""

import os
import re
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

import pytest

from firmware_sim import Simulator, Site
from gateway.client import Client, load_enrolment, load_signer
from gateway.edge.journal.state_files import SCHEDULES_FILE, SETTINGS_FILE, StoredSettings
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action
from tests.install.scratch import documented
from tests.support.waiting import wait_for


@pytest.fixture
def store(root, tmp_path):
    """A door and a gateway that is set up for it, but not running."""
    site = Site()
    bus = site.add_bus("bus")
    door = site.add_door("front", bus.add_board("main", "waveshare"), 1)
    with Simulator(site) as simulator:
        yield Store(root, door, root.init(simulator.serve_pty(bus, tmp_path / "port")))


class Store:
    def __init__(self, root, door, url):
        self.door, self.url = door, url
        self.enrolment = load_enrolment(root.path / "handover/store-17.json")
        self.first_key = load_signer(root.path / "handover/cloud.jwk")
        self.recovery_key = load_signer(root.path / "handover/recovery.jwk")

    def send(self, key, action, *arguments, patience_s=30, **options):
        with Client(
            self.url,
            signer=key,
            gateways=[self.enrolment],
            lifetime_s=patience_s,
            settle_timeout_s=patience_s,
        ) as client:
            return getattr(client, action)("store-17", *arguments, **options)

    def rotate(self):
        key = PrivateKey.generate("second", actions=set(Action) - {Action.SET_KEYS})
        keys = [each.public().to_jwk() for each in (key, self.recovery_key)]
        assert self.send(self.recovery_key, "set_keys", keys=keys, keys_version=1).outcome == "confirmed"
        return key

    def assert_refuses(self, key):
        before = self.door.pulses
        assert self.send(key, "open", "front", patience_s=0.5).outcome != "confirmed"
        assert self.door.pulses == before


def test_new_pi_has_the_current_keys_and_lockdown_and_denies_nothing(root, new_root, store, tmp_path):
    with root.serving(store.url):
        key = store.rotate()
        opened = store.send(key, "open", "front", patience_s=3)
        assert opened.outcome == "confirmed"
        assert store.send(key, "lockdown").outcome == "confirmed"
        SETTINGS_FILE.save(root.state, StoredSettings(4, {"doors": {"front": {"held_open_s": 90}}}))
        root.installer("--backup", tmp_path / "backup.tar.gz")
    with tarfile.open(tmp_path / "backup.tar.gz") as backup:
        assert not [name for name in backup.getnames() if "journal" in name]
    assert (tmp_path / "backup.tar.gz").stat().st_mode & 0o777 == 0o600

    # The new Pi has the same paths as the old, whose card is now mounted somewhere.
    card = root.path.rename(tmp_path / "card")
    restored = []
    for source in (card, tmp_path / "backup.tar.gz"):
        shutil.rmtree(root.path, ignore_errors=True)
        new_root("root").installer("--restore", source)
        restored.append(root.data())
    assert restored[0] == restored[1]
    assert sorted(path.name for path in root.state.iterdir()) == [
        "lockdown.json",
        "remote-settings.json",
        "trusted-keys.json",
    ]
    assert (root.etc / "gateway.jwk").stat().st_mode & 0o777 == 0o600

    wait_for(lambda: time.time() > opened.expires_at + 1, "the old command to expire")
    with root.serving(store.url):
        old = store.send(key, "open", "front", command_id=opened.command_id, expires_at=opened.expires_at)
        assert (old.outcome, old.reason) == ("unknown", "journal_lost")
        assert store.send(key, "open", "front").reason == "lockdown"
        assert store.send(key, "status").status["config_version"] == 4
        assert store.send(key, "resume").outcome == "confirmed"
        store.assert_refuses(store.first_key)
        assert store.send(key, "open", "front").outcome == "confirmed"
    assert store.door.pulses == 2


def test_restore_overwrites_nothing_and_takes_only_what_it_can_restore_whole(root, new_root, tmp_path):
    root.init()
    before = root.data()
    assert "nothing is overwritten" in root.installer("--restore", root.path, fails=True)
    assert "already exists" in root.installer("--backup", root.config, fails=True)
    assert root.data() == before

    spare = new_root("spare")
    assert "not a backup" in spare.installer("--restore", root.config, fails=True)
    assert "root partition" in spare.installer("--restore", tmp_path, fails=True)
    root.config.write_text(root.config.read_text().replace(str(root.state), "state"))
    assert "would be missed" in spare.installer("--restore", root.path, fails=True)
    assert spare.data() == {}


def test_keys_are_replaced_on_the_pi_when_all_are_lost(root, store):
    with root.serving(store.url):
        lost = store.rotate()
    make, put_in_place = documented("security.md", "Keys")[0], documented("security.md", "Lost keys")[0]
    put_in_place = put_in_place.replace("sudo ", "").replace("systemctl", "true")
    put_in_place = re.sub("(?=/(etc|var)/)", str(root.path), put_in_place)
    env = {"PATH": f"{root.program.parent}:{os.environ['PATH']}", "DOOR_GATEWAY_CONFIG": str(root.config)}
    subprocess.run(["bash", "-ec", make + put_in_place], cwd=root.path, env=env, check=True)

    key, recovery_key = (load_signer(root.path / name) for name in ("cloud.jwk", "recovery.jwk"))
    with root.serving(store.url):
        store.assert_refuses(lost)
        assert store.send(key, "open", "front").outcome == "confirmed"
        store.recovery_key = recovery_key
        store.rotate()


def test_schedules_are_restored_from_the_card_but_not_from_a_backup(root, new_root, store, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "edge/journal/with_credentials" / SCHEDULES_FILE.name, root.state)
    root.installer("--backup", tmp_path / "backup.tar.gz")
    card = root.path.rename(tmp_path / "card")
    for source, restored in ((card, True), (tmp_path / "backup.tar.gz", False)):
        shutil.rmtree(root.path, ignore_errors=True)
        new_root("root").installer("--restore", source)
        assert (root.state / SCHEDULES_FILE.name).exists() == restored
