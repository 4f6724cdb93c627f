import json
import os
import pty
import signal
import subprocess

import pytest

from gateway.protocol.keys import PrivateKey
from tests.client.impostor import CLOUD_KEY, Impostor, http_server
from tests.client.real_gateway import real_gateway
from tests.support import forked
from tests.support.programs import DOOR_GATEWAY, running
from tests.support.waiting import wait_for

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
FILES = ["--key", "cloud.jwk", "--enrolment", "store-17.json"]
IMPOSTOR = Impostor()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with real_gateway(tmp_path_factory.mktemp("store")) as gateway:
        yield gateway


@pytest.fixture
def in_store(store, monkeypatch):
    """Everything about the connection comes from the environment."""
    monkeypatch.chdir(store.folder)
    for name, value in {
        "URL": store.urls["mqtt"],
        "KEY": "cloud.jwk",
        "ENROLMENT": "store-17.json",
        "CA_FILE": store.options["ca_file"],
        "USERNAME": "cloud",
        "PASSWORD": "secret",
    }.items():
        monkeypatch.setenv(f"DOOR_GATEWAY_{name}", os.fspath(value))
    return store


@pytest.fixture
def in_cloud(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cloud.jwk").write_text(json.dumps(CLOUD_KEY.to_jwk()))
    (tmp_path / "store-17.json").write_text(json.dumps(IMPOSTOR.enrolment.to_dict()))


def run(*words):
    return forked.run(*words)


def test_open_is_confirmed_and_asking_again_releases_nothing(in_store):
    before = in_store.at_rest()
    first = run("open", "front")
    assert (first.returncode, first.stdout.splitlines()[0]) == (0, "confirmed (lock): open front at store-17")
    again = run("open", "front", "--json", "--url", in_store.urls["https"], *first.stdout.split()[-4:])
    assert (again.returncode, json.loads(again.stdout)["evidence"]) == (0, "lock")
    assert in_store.at_rest() == before + 1


def test_open_fits_a_phone_terminal(in_store):
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "wb") as output:
        subprocess.run([DOOR_GATEWAY, "open", "front"], stdout=output, env={**os.environ, "COLUMNS": "50"})
        lines = shown.read(4096).decode().splitlines()
    assert lines[0].startswith("confirmed")
    assert max(map(len, lines)) <= 50


def test_lockdown_ends_a_hold_and_refuses_until_resume(in_store):
    before = in_store.at_rest()
    with running(DOOR_GATEWAY, "events", "--json", **PIPES) as events:
        assert "Waiting" in events.stderr.readline()
        assert run("hold-open", "front", "--duration", "600").returncode == 0
        assert in_store.door.released
        assert run("lockdown").returncode == 0
        assert in_store.at_rest() == before + 1
        refused = run("open", "front")
        assert (refused.returncode, refused.stdout.split(":")[0]) == (3, "failed (lockdown)")
        assert "front: lock locked, contact unknown, lockdown" in run("status").stdout
        assert run("resume", "front").returncode == 0
        modes = (each["mode"] for each in map(json.loads, events.stdout) if each["event"] == "mode_changed")
        assert [next(modes) for _ in range(3)] == ["hold_open", "lockdown", "normal"]
    assert events.returncode == 0


def test_set_keys_makes_a_new_key_work(in_store):
    (in_store.folder / "next.jwk").write_text(json.dumps(PrivateKey.generate("next", "Ed25519").to_jwk()))
    run("keys", "public", "cloud.jwk", "next.jwk", "--out", "both.jwks")
    done = run("set-keys", "both.jwks", "--keys-version", "1", "--password-file", "password")
    assert (done.returncode, done.stdout.split(":")[0]) == (0, "confirmed (stored)")
    assert "next: is new, and may sign open, status, at every door" in done.stderr
    status = json.loads(run("status", "--key", "next.jwk", "--json").stdout)["status"]
    assert (status["keys_version"], sorted(status["key_ids"])) == (1, ["cloud-1", "next"])


def test_events_prints_a_readable_line_and_stops_at_its_count(in_store):
    in_store.at_rest()
    done = run("events", "--status", "--count", "1")
    assert done.returncode == 0
    # This gateway's clock is not trusted, so its retained status cannot be dated.
    assert " store-17 last reported online, at an unknown time; front: lock " in done.stdout


@pytest.mark.usefixtures("in_cloud")
def test_unsigned_refusal_exits_unknown_and_cannot_steer_the_terminal():
    with http_server(
        lambda _: (401, json.dumps({"reason": "unknown_key", "detail": "\x1b[2J\nconfirmed"}))
    ) as url:
        done = run("open", "front", "--url", url, *FILES)
    assert done.returncode == 4
    assert done.stdout.startswith("unknown (unknown_key): open front at store-17: \\x1b[2J\\nconfirmed\n")


@pytest.mark.usefixtures("in_cloud")
def test_interrupted_open_is_unknown_and_says_how_to_settle():
    seen = []
    with (
        http_server(seen.append) as url,
        running(DOOR_GATEWAY, "open", "front", "--url", url, *FILES, **PIPES) as process,
    ):
        wait_for(lambda: seen)
        process.send_signal(signal.SIGTERM)
        printed, _ = process.communicate()
    assert process.returncode == 4
    assert f"repeat with --id {seen[0]['jti']} --exp {seen[0]['exp']}" in printed


@pytest.mark.usefixtures("in_cloud")
@pytest.mark.parametrize(
    ("words", "code", "named"),
    [
        (["open", "front", "--id", "again"], 2, "needs --exp"),
        (["open", "front", "--exp", "1800000000000"], 1, "milliseconds"),
        (["open", "front", "--key", "store-17.json"], 1, "store-17.json: this is not a private JWK"),
        (["set-keys", "cloud.jwk", "--keys-version", "1"], 1, "cloud.jwk: key 'cloud' is a private key"),
    ],
)
def test_mistake_is_named_without_a_traceback_and_nothing_is_sent(words, code, named):
    seen = []
    with http_server(seen.append) as url:
        done = run(words[0], "--url", url, *FILES, *words[1:])
    assert (done.returncode, seen) == (code, [])
    assert named in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.usefixtures("in_cloud")
@pytest.mark.parametrize(
    ("typed", "options", "code"), [(b"n\n", [], 1), (b"y\n", [], 0), (b"", ["--yes"], 0)]
)
def test_set_keys_on_a_terminal_shows_the_loss_and_asks(tmp_path, typed, options, code):
    (tmp_path / "new.jwks").write_text(json.dumps(CLOUD_KEY.public().to_jwk()))
    status = {"key_ids": ["cloud"], "keys": {"cloud": {"actions": ["open", "status", "lockdown"]}}}
    actions = []

    def answer(command):
        actions.append(command["action"])
        return 200, IMPOSTOR.result(command, status=status if command["action"] == "status" else None)

    keyboard, terminal = pty.openpty()
    with http_server(answer) as url, os.fdopen(keyboard, "r+b", 0) as user, os.fdopen(terminal, "r+b", 0):
        user.write(typed)
        words = [DOOR_GATEWAY, "set-keys", "new.jwks", "--keys-version", "1", "--url", url, *FILES, *options]
        done = subprocess.run(words, stdin=terminal, stdout=terminal, stderr=terminal)
        shown = b""
        while b"no key in the new set may sign lockdown" not in shown:
            shown += user.read(4096)
    assert b"cloud: LOSES lockdown" in shown
    assert (done.returncode, "set_keys" in actions) == (code, code == 0)
