"""Findings about files, the clock, the disk and the journal."""

import contextlib
import json
import os
import socket
import sqlite3
import subprocess
import time

import pytest

from gateway.edge.doctor import doctor, service_socket
from gateway.edge.doctor.account import Account
from gateway.edge.doctor.check_handover import HANDOVER_NOTE, check_handover
from gateway.edge.journal.ownership import owning
from gateway.edge.system import clock
from gateway.protocol.keys import PrivateKey
from tests.support.certificates import Authority
from tests.support.programs import DOOR_GATEWAY, free_port
from tests.support.technician import NOBODY, contents, fill_journal, found, run


@pytest.fixture
def store(make_store):
    return make_store()


def started(at=None):
    return {"event": "started", "iat": at or time.time()}


def change_journal(store, statement):
    with contextlib.closing(sqlite3.connect(store.state_dir / "journal.sqlite", isolation_level=None)) as db:
        db.execute(statement)


def test_a_mistake_in_the_configuration_is_a_finding_on_standard_output(store):
    store.config.write_text(store.config.read_text().replace("pulse_s", "pluse_s"))
    report = run(store, "doctor")
    assert (report.code, report.err) == (1, "")
    assert "pluse_s" in report.out


@pytest.mark.parametrize(("name", "mode"), [("gateway.jwk", 0o644), ("cloud.jwks", 0o666)])
def test_loose_key_modes(store, name, mode):
    (store.folder / name).chmod(mode)
    assert name in found(store)["key_mode"]


def test_no_recovery_key_and_a_forced_clock_only_warn(store):
    public = PrivateKey.generate("cloud-2").public().to_jwk()
    (store.folder / "cloud.jwks").write_text(str(public).replace("'", '"'))
    assert found(store, "warning").keys() == {"no_recovery_key", "clock_forced"}
    assert run(store, "doctor").code == 0


@pytest.mark.parametrize("synchronised", [True, False])
def test_the_clock(store, monkeypatch, synchronised):
    monkeypatch.setattr(clock, "since_synchronised_s", lambda: 0 if synchronised else None)
    store.tables["gateway"]["clock"] = "auto"
    assert list(found(store)) == ([] if synchronised else ["clock_unsynchronised"])


@pytest.mark.parametrize(
    ("code", "synchronised", "error_s", "stored"),
    [
        (None, True, 0, None),
        (None, False, 0, ({"chip": True}, False)),
        ("rtc_missing", True, None, None),
        ("rtc_differs", True, 8 * 3600, None),
        ("rtc_unproven", False, 0, None),
        ("rtc_lost_time", False, -86400 * 9000, ({"chip": True}, False)),
        ("rtc_lost_time", True, 0, ({"chip": True}, True)),
        ("rtc_ahead", False, 86400 * 9000, ({"chip": True}, False)),
    ],
)
def test_the_hardware_clock(store, monkeypatch, tmp_path, code, synchronised, error_s, stored):
    monkeypatch.setattr(clock, "since_synchronised_s", lambda: 0 if synchronised else None)
    monkeypatch.setattr(clock, "_HARDWARE_CLOCKS", tmp_path / "rtc")
    if error_s is not None:
        (chip := tmp_path / "rtc/rtc0").mkdir(parents=True)
        (chip / "name").write_text("chip\n")
        (chip / "since_epoch").write_text(f"{time.time() + error_s:.0f}\n")
    store.tables["gateway"]["clock"] = "auto"
    store.tables["readers.entrance"] = {"driver": "serial", "link": "port", "doors": ["front"]}
    if stored:
        known = time.time() - clock.system_uptime()[1] - 3600
        memory = json.dumps([["earlier", 9], known, 1, "auto", 1, *stored])
        fill_journal(store, started())
        change_journal(store, f"INSERT INTO entry_state VALUES ('clock', '{memory}')")
    assert [each for each in found(store, "warning") if each.startswith("rtc")] == ([code] if code else [])


@pytest.mark.parametrize(
    ("code", "field", "value"), [("disk_full", 4, 0), ("disk_read_only", 8, os.ST_RDONLY)]
)
def test_a_full_or_read_only_disk(store, monkeypatch, code, field, value):
    space = list(os.statvfs(store.folder))
    space[field] = value
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result(space))
    assert list(found(store)) == [code]


def test_a_journal_that_the_service_user_cannot_write(store):
    fill_journal(store, started())
    if os.geteuid() == 0:
        os.chown(store.state_dir, NOBODY, NOBODY)
    (store.state_dir / "journal.sqlite").chmod(0o444)
    assert "journal.sqlite" in found(store)["state_dir"]


def scribble(store, offset):
    with (store.state_dir / "journal.sqlite").open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 4096)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (None, lambda store: None),
        ("journal_corrupt", lambda store: scribble(store, 0)),
        ("journal_corrupt", lambda store: scribble(store, 3 * 4096)),
        ("journal_newer", lambda store: change_journal(store, "PRAGMA user_version = 99")),
        ("journal_lost", lambda store: (store.state_dir / "journal.sqlite").unlink()),
        ("journal_lost", lambda store: (store.state_dir / "epoch").write_text("another\n")),
        (None, lambda store: fill_journal(store, started(time.time() + 86400))),
        ("journal_in_future", lambda store: change_journal(store, "UPDATE journal SET began_at = 4e9")),
    ],
)
def test_the_journal_is_judged_and_never_touched(store, code, cause):
    fill_journal(store, started())
    cause(store)
    before = contents(store.state_dir)
    assert list(found(store)) == ([code] if code else [])
    for command in (["history"], ["trace", "a1"], ["watch", "--once"]):
        assert run(store, *command).code in (0, 1)
    assert contents(store.state_dir) == before


def test_an_outbox_backlog(store):
    store.tables["mqtt"] = {"url": f"mqtt://127.0.0.1:{free_port()}"}
    fill_journal(store, [started()] * 1000, outbox=True)
    assert "1,000" in found(store)["outbox_backlog"]


@pytest.mark.parametrize(
    ("flaw", "level", "code"),
    [
        ({"expired": True}, "fault", "certificate_expired"),
        ({"not_yet_valid": True}, "fault", "certificate_not_yet_valid"),
        ({"days": 5}, "warning", "certificate_expiring"),
        ({"self_signed": True}, "warning", "self_signed"),
    ],
)
def test_the_https_certificate(store, flaw, level, code):
    store.tables["https"] |= Authority(store.folder).server(**flaw)._asdict()
    assert found(store, level)[code].startswith("https.cert_file")
    assert run(store, "doctor").code == (level == "fault")


def test_a_certificate_that_lives_for_hours_is_no_warning(store):
    store.tables["https"] |= Authority(store.folder).server(days=0.5)._asdict()
    assert "certificate_expiring" not in found(store, "warning")


def test_a_listening_port_that_is_taken(store):
    with socket.create_server(("127.0.0.1", store.port)):
        assert list(found(store)) == ["listen"]


def test_a_gateway_without_a_socket_keeps_its_bus(store, monkeypatch):
    monkeypatch.setattr(service_socket, "_STARTING_S", 0)
    with owning(store.state_dir):
        assert list(found(store)) == ["service_unreachable"]
        assert run(store, "watch", "--once").code == 1
    assert store.board.reads == 0


def test_a_key_that_the_service_user_cannot_read(store, monkeypatch):
    monkeypatch.setattr(doctor, "service_account", lambda *_: Account(NOBODY, NOBODY))
    assert "sudo chown nobody" in found(store)["key_owner"]


def test_a_journal_that_cannot_be_opened(store):
    (store.state_dir / "journal.sqlite").mkdir(parents=True)
    assert "journal.sqlite" in found(store)["journal_unreadable"]


@pytest.mark.parametrize("place", ["home/pi/handover", "srv/out"])
def test_private_keys_that_init_left_are_faults_only_on_an_installed_pi(tmp_path, place):
    config, handover = tmp_path / "etc/door-gateway/gateway.toml", tmp_path / place
    words = ["init", "--id", "store-17", "--link", "tcp://127.0.0.1:1", "-c", config, "--handover", handover]
    subprocess.run([DOOR_GATEWAY, *words], check=True, capture_output=True)
    if place.startswith("home"):
        config.with_name(HANDOVER_NOTE).unlink()  # as the last release left it
    assert [(each.level, each.code) for each in check_handover(config)] == [("fault", "private_key_left")] * 2
    assert not list(check_handover(handover.parent / "gateway.toml"))
    for key in handover.glob("*.jwk"):
        key.unlink()
    assert not list(check_handover(config))
