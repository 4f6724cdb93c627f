"""A second run of `open` or `hold-open` on many stores, after each kind of first answer."""

import json
import signal
import time

import pytest
from typer.testing import CliRunner

from gateway.cli.remote.doors import app
from tests.client.impostor import CLOUD_KEY, Impostor, http_server, settling

GATEWAY = Impostor()
FAILED, MAY_HAVE_OPENED = {"outcome": "failed", "seq": 1}, {"outcome": "unknown", "seq": 1}


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """Gives `run(answer, *words)`, which returns the exit code, and the releasing commands by id."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    (tmp_path / "stores").mkdir()
    (tmp_path / "stores" / "store-17.json").write_text(json.dumps(GATEWAY.enrolment.to_dict()))
    (tmp_path / "cloud.jwk").write_text(json.dumps(CLOUD_KEY.to_jwk()))
    answers, sent = [], {}

    def respond(command):
        if not settling(command):
            sent[command["jti"]] = command
        # Only the first command gets the scripted answer.
        answer = answers[-1] if command["jti"] == next(iter(sent), None) else {}
        return None if answer is None else (200, GATEWAY.result(command, **answer))

    def run(answer, *words):
        answers.append(answer)
        brief = ["--lifetime", "1", "--settle-timeout", "0.1"] if answer is None else []
        options = ["--url", url, "--key", "cloud.jwk", "--enrolment", "stores", *brief]
        return CliRunner().invoke(app, [*words, *options], catch_exceptions=False).exit_code

    with http_server(respond) as url:
        yield run, sent


@pytest.mark.parametrize(
    ("first", "when_settled", "codes", "commands"),
    [
        (None, {"outcome": "confirmed"}, [4, 0], 1),
        (None, FAILED, [4, 0], 2),
        (MAY_HAVE_OPENED, MAY_HAVE_OPENED, [4, 4], 1),
        (FAILED, FAILED, [3, 0], 2),
    ],
)
def test_only_a_store_that_proved_it_did_not_open_is_sent_another(desk, first, when_settled, codes, commands):
    run, sent = desk
    assert [run(first, "open", "front"), run(when_settled, "open", "front")] == codes
    assert len(sent) == commands


def test_anew_and_a_finished_run_both_start_a_new_opening(desk):
    run, sent = desk
    assert [run(MAY_HAVE_OPENED, "open", "front", *more) for more in ([], ["--anew"], [])] == [4, 0, 0]
    assert len(sent) == 3


def test_hold_that_starts_later_ends_with_the_others(desk, monkeypatch):
    run, sent = desk
    run(FAILED, "hold-open", "front", "--duration", "600")
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 500)
    run(FAILED, "hold-open", "front", "--duration", "600")
    first, second = (each["duration_s"] for each in sent.values())
    assert (first, 40 < second <= 100) == (600, True)
