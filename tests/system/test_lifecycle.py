"""Starting, stopping and dying."""

import contextlib
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gateway.client import Client, load_signer
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action
from tests.support.mosquitto import Mosquitto
from tests.support.programs import DOOR_GATEWAY, listening, running
from tests.support.store import GATEWAY_ID, Store
from tests.support.waiting import wait_for


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGQUIT])
def test_a_signal_mid_pulse_relocks_and_leaves_other_relays_alone(tmp_path, ending):
    with Store(tmp_path, driver="modbus", link="pty", door={"pulse_s": 30}) as store:
        store.board.set_relay(1, True)
        store.board.set_relay(2, True)
        store.start()
        assert not store.board.relay(1)
        assert store.command()["outcome"] == "confirmed"
        store.process.send_signal(ending)
        assert store.process.wait(30) == 0
        assert (store.board.relay(1), store.board.relay(2)) == (False, True)


def test_a_command_cut_off_by_sigterm_gets_a_true_answer(tmp_path):
    with Store(tmp_path, door={"pulse_s": 30}) as store, ThreadPoolExecutor() as pool:
        store.start().door.jam("locked")
        token = store.sign()
        answer = pool.submit(store.send, token)
        wait_for(lambda: store.board.relay(1))
        assert (store.stop(), store.board.relay(1)) == (0, False)
        assert answer.result()["outcome"] == "unknown"
        assert store.start().send(token) == answer.result()


@pytest.mark.parametrize("driver", ["waveshare", "modbus"])
def test_killed_mid_pulse_the_command_is_interrupted_and_the_next_start_relocks(tmp_path, driver):
    with Store(tmp_path, driver=driver, door={"pulse_s": 30}) as store, ThreadPoolExecutor() as pool:
        store.start().door.jam("locked")
        token = store.sign(lifetime=60)
        pool.submit(store.post, token)
        wait_for(lambda: store.board.relay(1))
        store.kill()
        store.start()
        assert not store.board.relay(1)
        result = store.send(token)
        assert (result["outcome"], result["reason"], store.door.pulses) == ("unknown", "interrupted", 1)


def test_a_second_run_exits_and_disturbs_nothing(tmp_path):
    with Store(tmp_path, door={"pulse_s": 30}) as store:
        store.start().command()
        second = store.cli("run")
        assert (second.returncode, "another door-gateway" in second.stderr) == (1, True)
        assert store.board.relay(1)


def test_sighup_does_not_stop_the_service(tmp_path):
    with Store(tmp_path) as store:
        store.start(command=("env", "--default-signal=HUP", DOOR_GATEWAY))
        store.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "SIGHUP ignored" in store.log())
        assert (store.command()["outcome"], store.door.releases) == ("confirmed", 1)


def test_a_port_in_use_is_an_alarm_and_mqtt_goes_on(tmp_path):
    with Mosquitto(tmp_path) as broker, Store(tmp_path / "store", broker=broker) as store:
        with socket.create_server(("127.0.0.1", store.port)):
            store.start()
            with Client(
                broker.url, signer=load_signer(store.cloud_key_file), gateways=[store.enrolment]
            ) as client:
                assert client.open(GATEWAY_ID, "front").outcome == "confirmed"
                assert client.status(GATEWAY_ID).status["alarms"] == ["listen_failed"]
            assert (
                f"https.listen: cannot listen on 127.0.0.1:{store.port} (Address already in use)"
                in store.log()
            )
        wait_for(lambda: listening(store.port))
        assert store.status()["alarms"] == []


def test_silent_links_do_not_starve_the_watchdog(tmp_path):
    with Store(tmp_path) as store, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(name := f"\0door-gateway-silent-{os.getpid()}")
        systemd.settimeout(20)
        store.tables["boards.main"]["timeout_s"] = 10
        store.board.set_silent(True)
        store.start({"NOTIFY_SOCKET": f"@{name[1:]}", "WATCHDOG_USEC": "200000"})
        assert [systemd.recv(99) for _ in range(11)] == [b"READY=1", *[b"WATCHDOG=1"] * 10]
        # All of that came while the first exchange was still waiting for its reply.
        assert store.board.reads + store.board.writes <= 1
        store.board.set_silent(False)
        store.kill()


def test_lockdown_and_rotated_keys_survive_a_crash_and_the_loss_of_the_journal(tmp_path):
    new = PrivateKey.generate("cloud-2", actions=list(Action))
    with Store(tmp_path) as store:
        store.start()
        assert store.command("lockdown", None)["evidence"] == "stored"
        powerless = [PrivateKey.generate("cloud-3").public().to_jwk()]
        assert (
            "none could rotate" in store.command("set_keys", None, keys=powerless, keys_version=9)["detail"]
        )
        assert (
            store.command("set_keys", None, keys=[new.public().to_jwk()], keys_version=5)["evidence"]
            == "stored"
        )
        old, store.key = store.key, new
        replay = store.command("set_keys", None, keys=[old.public().to_jwk()], keys_version=5)
        assert replay["reason"] == "invalid_command"
        assert store.command()["reason"] == "lockdown"
        store.kill()
        for path in store.state_dir.glob("journal.sqlite*"):
            path.unlink()

        status = store.start().status()
        assert (status["key_ids"], status["keys_version"]) == (["cloud-2"], 5)
        assert (status["doors"]["front"]["mode"], status["alarms"]) == ("lockdown", ["journal_fault"])
        assert store.post(store.sign(key=old))[0] == 401
        assert (store.command()["reason"], store.door.pulses) == ("journal_lost", 0)


def test_a_journal_from_a_newer_version_is_refused_untouched(tmp_path):
    with Store(tmp_path) as store:
        store.start().stop()
        with contextlib.closing(sqlite3.connect(store.state_dir / "journal.sqlite")) as db:
            db.execute("PRAGMA user_version = 999")
        before = {path: path.read_bytes() for path in store.state_dir.iterdir()}
        for command in ("run", "check"):
            refused = store.cli(command)
            assert (refused.returncode, "written by a newer" in refused.stderr) == (1, True)
        assert {path: path.read_bytes() for path in store.state_dir.iterdir()} == before


def test_relock_needs_no_keys_and_says_what_it_could_not_do(tmp_path):
    with Store(tmp_path, driver="modbus") as store:
        (tmp_path / "gateway.jwk").unlink()
        store.board.set_relay(1, True)
        done = store.cli("relock", "--json")
        assert json.loads(done.stdout) == {
            "ok": True,
            "doors": {"front": {"read_back": True, "problem": None}},
        }
        assert (store.board.relay(1), store.state_dir.exists()) == (False, False)
        store.board.set_relay_fault(1, "welded")
        store.board.set_relay(1, True)
        stuck = store.cli("relock")
        assert (stuck.returncode, "still reads on" in stuck.stdout) == (1, True)


HANGING_DISK = """
import os, threading, time
from gateway.cli import main
from gateway.edge.journal.journal import Journal
Journal.reserve_id = lambda *_: threading.Event().wait()
main()
"""


def test_systemd_hears_ready_and_the_watchdog_starves_when_the_disk_hangs(tmp_path):
    with Store(tmp_path) as store, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        name = f"door-gateway-test-{os.getpid()}"
        systemd.bind(f"\0{name}")
        systemd.settimeout(20)
        store.board.set_silent(True)
        store.start(
            {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "200000"}, (sys.executable, "-c", HANGING_DISK)
        )
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]

        with socket.create_connection(("127.0.0.1", store.port)) as client:
            token = store.sign()
            head = f"POST /v1/commands HTTP/1.1\r\nHost: x\r\nContent-Length: {len(token)}\r\n\r\n"
            client.sendall((head + token).encode())
            systemd.settimeout(1.5)
            with pytest.raises(TimeoutError):
                [systemd.recv(99) for _ in range(100)]
        store.board.set_silent(False)
        systemd.settimeout(20)
        store.process.send_signal(signal.SIGTERM)
        assert systemd.recv(99) == b"STOPPING=1"
        assert store.process.wait(30) == 0


def test_the_service_imports_only_what_its_configuration_uses(tmp_path):
    with Store(tmp_path, broker=Mosquitto(tmp_path)) as store:
        store.tables["https"] = None
        store.start({"PYTHONPROFILEIMPORTTIME": "1"})
        imported = {line.split("|")[-1].strip() for line in store.log().splitlines()}
    assert "paho" in imported
    assert not imported & {"pymodbus", "typer", "ctypes", "importlib.metadata"}
    assert not imported & {"fastapi", "uvicorn", "prometheus_client", "gpiod", "sqlalchemy", "rich.console"}


def test_help_lists_the_commands():
    helped = subprocess.run(
        [sys.executable, "-m", "gateway", "--help"], capture_output=True, text=True, check=True
    )
    listed = {line.split()[0] for line in helped.stdout.partition("Commands:")[2].splitlines() if line}
    assert {"run", "check", "relock", "keys", "open", "status", "demo", "doctor", "init"} <= listed


def test_a_log_that_nobody_reads_stops_neither_relock_nor_exit(tmp_path):
    with (
        Store(tmp_path, driver="modbus") as store,
        running(DOOR_GATEWAY, "run", "--config", store.config, stderr=subprocess.PIPE) as gateway,
    ):
        wait_for(lambda: listening(store.port))
        for _ in range(120):  # twice what a pipe holds
            store.command(door="x" * 1000)
        assert store.command()["outcome"] == "confirmed"
        wait_for(lambda: not store.board.relay(1))
        gateway.terminate()
        assert gateway.wait(30) == 0


@pytest.mark.parametrize("spoil", [Path.unlink, lambda wal: wal.write_bytes(b"\xa5" * wal.stat().st_size)])
def test_a_lost_write_ahead_log_is_a_loss_and_not_a_second_release(tmp_path, spoil):
    with Store(tmp_path) as store:
        store.start().stop()
        store.start().send(token := store.sign(lifetime=60))
        store.kill()
        spoil(store.state_dir / "journal.sqlite-wal")
        assert (store.start().send(token)["reason"], store.door.pulses) == ("journal_lost", 1)
