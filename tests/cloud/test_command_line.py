import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gateway.cli.cloud.fleet import app
from gateway.cloud import config, service
from gateway.cloud.template import config_text
from gateway.common.settings import load_settings
from gateway.errors import UserError
from gateway.protocol.keys import PrivateKey
from tests.cloud.receiver import Receiver
from tests.support.programs import ROOT, free_port, need

MANUAL = (ROOT / "docs/service.md").read_text()


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(app, ["fleet", *words], catch_exceptions=False)


def test_the_manuals_trial_opens_a_door_and_posts_its_result(tmp_path):
    need("mosquitto"), need("curl")
    text, ports = MANUAL, {usual: str(free_port()) for usual in ("9000", "1884", "5020", "8090")}
    text = re.sub("|".join(ports), lambda found: ports[found[0]], text)
    _, receiver, starting, opening = re.findall(r"```\w+\n(.*?)```", text, re.S)[:4]
    (tmp_path / "receiver.py").write_text(receiver)
    starting = starting.replace("fleet init", f"fleet init --listen 127.0.0.1:{ports['8090']}")
    waiting = "for _ in $(seq 600); do grep -q result.confirmed printed && break; sleep 0.1; done"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
    with (tmp_path / "printed").open("a") as printed:
        script = f"trap 'kill $(jobs -p); wait' EXIT\n{starting}{opening}{waiting}"
        subprocess.run(
            ["bash", "-c", script], cwd=tmp_path, env={"PATH": path}, stdout=printed, stderr=printed
        )
    output = (tmp_path / "printed").read_text()
    assert '"outcome":"confirmed"' in output, output
    assert '/webhook {"type": "result.confirmed"' in output
    assert "Traceback" not in output


def test_init_overwrites_nothing_and_writes_nothing_that_would_not_work(fleet, tmp_path):
    for option, value, words in [
        ("--url", "https://store.example.com", "reaches one gateway"),
        ("--url", "broker.example.com", "mqtts://"),
        ("--alert", "nothing://x", "Apprise"),
        ("--webhook", "backend", "webhooks.0.url"),
    ]:
        with pytest.raises(UserError, match=words):
            fleet("init", option, value)
        assert not list(tmp_path.iterdir())
    fleet("init", "--database", 'a "{b}".db')
    written = {file.name: (file.read_bytes(), file.stat().st_mode & 0o077) for file in tmp_path.iterdir()}
    assert [name for name, (_, for_others) in written.items() if for_others] == ["fleet.jwks"]
    assert load_settings(tmp_path / "fleet.toml", config.Config).fleet.database.endswith('/a "{b}".db')
    with pytest.raises(UserError, match="already exists"):
        fleet("init")
    assert (tmp_path / "fleet.jwk").read_bytes() == written["fleet.jwk"][0]


def test_keys_are_added_listed_and_withdrawn(fleet):
    fleet("init")
    named = ("--config", "fleet.toml")
    assert re.fullmatch(r"dgk_\w{64}\n", fleet("add-key", "backend", "--role", "operator", *named).stdout)
    with pytest.raises(UserError, match="a key is named 'backend'"):
        fleet("add-key", "backend", "--role", "admin", *named)
    assert fleet(*named, "list-keys").stdout.split()[1:] == ["operator", "backend"]
    fleet("withdraw-key", "backend", *named)
    assert json.loads(fleet("list-keys", "--json", *named).stdout) == []
    with pytest.raises(UserError, match="no key 'backend'"):
        fleet("withdraw-key", "backend", *named)


def test_a_test_alert_says_whether_it_was_taken(fleet, tmp_path):
    with Receiver() as receiver:
        fleet("init")
        (tmp_path / "alert.url").write_bytes(f"\ufeffjson://{receiver.address}/\r\n".encode())
        with (tmp_path / "fleet.toml").open("a") as file:
            file.write('[[alerts]]\nurl_file = "alert.url"\nlanguage = "zh"\n')
        assert fleet("test-alerts", "-c", "fleet.toml").stdout == "alerts.0: sent\n"
        assert "测试" in receiver.alerts()[0]
        receiver.status = 500
        refused = fleet("test-alerts", "-c", "fleet.toml")
        assert (refused.exit_code, refused.stdout[:16], "500" in refused.stdout) == (
            1,
            "alerts.0: FAILED",
            True,
        )


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        (
            "fleet.jwk",
            json.dumps(PrivateKey.generate("k", actions=["open", "set_keys"]).to_jwk()),
            "may set_keys",
        ),
        ("webhook.secret", "secret", "must hold whsec_"),
        ("webhook.secret", "whsec_", "must hold whsec_"),
        ("webhook.secret", "whsec_" + "A" * 31 + "=", "at least 24 bytes"),
        ("fleet.db", "notes " * 200, "cannot be used as the database"),
    ],
    ids=["set_keys", "no_prefix", "no_secret", "short_secret", "no_database"],
)
async def test_a_file_that_cannot_be_used_stops_the_start(fleet, tmp_path, file, content, words):
    fleet("init", "--url", f"mqtt://127.0.0.1:{free_port()}", "--webhook", f"http://127.0.0.1:{free_port()}")
    (tmp_path / file).write_text(content)
    with pytest.raises(UserError, match=words):
        async with service.running(load_settings(tmp_path / "fleet.toml", config.Config)):
            pass


def test_the_example_is_what_init_writes_and_the_manual_names_every_key():
    assert (ROOT / "config/fleet.toml").read_text() == config_text()
    tables = (config.FleetSettings, config.GatewaySettings, config.WebhookSettings, config.AlertSettings)
    assert [key for table in tables for key in table.model_fields if f"`{key}`" not in MANUAL] == []


def test_the_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "door-fleet.service"
    installed = (ROOT / "systemd/cloud" / unit.name).read_text()
    unit.write_text(installed.replace("/opt/door-fleet/current/bin", str(Path(sys.executable).parent)))
    analyze = need("systemd-analyze")
    verified = subprocess.run(
        [analyze, "verify", "--recursive-errors=no", unit], capture_output=True, text=True
    )
    assert (verified.returncode, verified.stderr) == (0, "")
    report = subprocess.run(
        [analyze, "security", "--offline=true", unit], capture_output=True, text=True
    ).stdout
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1]) <= 2.5
