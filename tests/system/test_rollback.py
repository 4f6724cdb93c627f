"""Going back a release: the last release starts on today's files, and today's on a later release's."""

import contextlib
import json
import socket
import sqlite3
import subprocess
from functools import partial

import jwt

from gateway.protocol.holdings import fingerprint
from gateway.protocol.keys import PrivateKey
from tests.install.last_release import unpack_last_release
from tests.support.mosquitto import Listener, Mosquitto
from tests.support.programs import listening
from tests.support.store import Store
from tests.support.waiting import wait_for


def query(store, statement, *values):
    with contextlib.closing(sqlite3.connect(store.state_dir / "journal.sqlite")) as db, db:
        return db.execute(statement, values).fetchall()


def test_the_last_release_takes_over_todays_files_and_hands_them_back(tmp_path):
    last_release = unpack_last_release(tmp_path / "release")
    broker = Mosquitto(tmp_path)  # Not started, so all that happens waits in the outbox.
    with Store(tmp_path / "store", broker=broker, door={"pulse_s": 0.3}) as store:
        answers = {}

        def confirm(action, door="front", **claims):
            token = store.sign(action, door, lifetime=60, **claims)
            answers[token] = store.post(token)
            assert store.read(answers[token][1])["outcome"] == "confirmed"

        def assert_answers_as_before():
            pulses = store.door.pulses
            assert {token: store.post(token) for token in answers} == answers
            assert store.door.pulses == pulses

        features = store.start().status()["features"]
        confirm("open")
        confirm("open", sub="booking-7")
        confirm("hold_open", duration_s=600)
        wait_for(lambda: query(store, "SELECT 1 FROM records WHERE name = 'mode_changed'"))
        store.kill()
        store.start()
        confirm("set_keys", None, keys=[store.key.public().to_jwk()], keys_version=4)
        confirm("configure", None, config_version=5, settings={"doors": {"front": {"held_open_s": 90}}})
        confirm("set_schedule", schedule_version=6)
        confirm("lockdown", None)
        confirm("revoke", credential="first")
        store.stop()
        with socket.create_server(("127.0.0.1", store.port)):
            store.start()
            wait_for(lambda: query(store, "SELECT 1 FROM records WHERE name = 'listen_failed'"))
            store.kill()
        waiting = {token for (token,) in query(store, "SELECT token FROM records JOIN outbox USING (seq)")}
        events = [store.read(token) for token in waiting]
        assert any(each.get("reason") == "restart" for each in events)
        assert {answer for _, answer in answers.values()} < waiting

        with broker, Listener(broker) as cloud:
            store.start(command=(last_release,))
            wait_for(lambda: waiting <= set(cloud.messages()), "the outbox")
            assert_answers_as_before()
            assert store.command()["reason"] == "lockdown"
            status = store.status()
            versions = status["keys_version"], status["config_version"]
            assert (*versions, status["doors"]["front"]["schedule_version"]) == (4, 5, 6)
            assert set(status["features"]) <= set(features)
            confirm("resume", None)
            confirm("revoke", credential="second")
            releases = store.door.releases
            confirm("open")
            assert store.door.releases == releases + 1
            for command in ("check", "history"):
                subprocess.run([last_release, command, "--config", store.config], check=True)
            assert store.stop() == 0

            store.start()
            wait_for(lambda: listening(store.port))
            assert_answers_as_before()
            status = store.status()
            assert (status["alarms"], status["doors"]["front"]["mode"]) == ([], "normal")
            revoked = [{"credential": name, "door": "front", "revoked": True} for name in ("first", "second")]
            total = f"{fingerprint(revoked[0]) ^ fingerprint(revoked[1]):x}"
            # Until the sum is known there is none, and a report that is asked for too often is refused.
            holdings = partial(store.command, "inspect", None, report="holdings")
            assert wait_for(lambda: holdings().get("report", {}).get("sum")) == total
            confirm("open")
            assert store.door.releases == releases + 2
            wait_for(lambda: not query(store, "SELECT 1 FROM outbox"), "the outbox")

        stored = [store.read(token) for (token,) in query(store, "SELECT token FROM records ORDER BY seq")]
        assert [each["seq"] for each in stored] == list(range(1, len(stored) + 1))
        assert len({each["epoch"] for each in stored}) == 1
        assert [each["active"] for each in stored if each.get("event") == "listen_failed"] == [True, False]


def test_names_from_a_later_release_stop_nothing_and_are_kept(tmp_path):
    with Store(tmp_path) as store:
        store.start().stop()
        for table in ("alarms", "later_alarms"):
            for place in ("", "front"):
                query(store, f"INSERT INTO {table} VALUES ('flooded', ?)", place)
        [(at, started)] = query(store, "SELECT at, token FROM records WHERE name = 'started'")
        [(last,)] = query(store, "SELECT max(seq) FROM records")
        for number, (name, more) in enumerate(
            (("doorbell_rang", {}), ("flooded", {"active": True})), last + 1
        ):
            claims = store.read(started) | {"seq": number, "event": name, "door": "front", **more}
            token = jwt.encode(
                claims, jwt.PyJWK(store.gateway_key.to_jwk()).key, "ES256", jwt.get_unverified_header(started)
            )
            insert = "INSERT INTO records VALUES (?, 'event', ?, 'front', NULL, ?, NULL, ?)"
            query(store, insert, number, name, at, token)
        later_key = PrivateKey.generate("later", actions=["open", "ring_doorbell"])
        keys = [key.public().to_jwk() for key in (store.key, later_key)]
        key_files = (tmp_path / "cloud.jwks", store.state_dir / "trusted-keys.json")
        for file in key_files:
            file.write_text(json.dumps({"format": 1, "keys_version": 3, "keys": keys}))

        def kept():
            return (
                query(store, "SELECT * FROM alarms UNION ALL SELECT * FROM later_alarms"),
                query(store, "SELECT seq, token FROM records WHERE name IN ('doorbell_rang', 'flooded')"),
                [file.read_bytes() for file in key_files],
            )

        def assert_doctor_has_no_fault_but(*subjects):
            findings = json.loads(store.cli("doctor", "--json").stdout)["findings"]
            assert [
                each for each in findings if each["level"] == "fault" and each["subject"] not in subjects
            ] == []

        before = kept()
        assert_doctor_has_no_fault_but("service")
        store.start()
        assert store.send(store.sign(key=later_key))["outcome"] == "confirmed"
        assert store.send(store.sign("ring_doorbell", key=later_key))["outcome"] == "failed"
        assert (store.alarms(), store.door.releases) == ([], 1)
        assert store.cli("check").returncode == 0
        history = store.cli("history", "--json")
        assert (history.returncode, "doorbell_rang" in history.stdout) == (0, True)
        assert store.cli("history").returncode == 0
        assert_doctor_has_no_fault_but()
        assert store.stop() == 0
        assert kept() == before
