"""install-cloud.sh under a scratch root, with real mosquitto and Caddy on the files that it writes."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

from firmware_sim import Simulator, Site
from gateway.cli.cloud import fleet, fleet_care  # noqa: F401 - importing it adds its commands
from gateway.cloud.private_ca import read_domain
from gateway.errors import UserError
from tests.install.console import Console
from tests.install.scratch import run_installer
from tests.support.programs import DOOR_GATEWAY, ROOT, free_port, listening, need, running
from tests.support.waiting import wait_for


class Server:
    """Its release is the environment of these tests, so the installer builds none."""

    def __init__(self, root, ports):
        self.root, self.ports = root, ports
        self.config, self.logins = (
            root / "etc/door-fleet/fleet.toml",
            root / "var/lib/mosquitto/door-fleet-logins.json",
        )
        self.release = root / "opt/door-fleet/releases/1"
        shutil.copytree(ROOT / "systemd", self.release / "systemd")
        (self.release / "bin").symlink_to(Path(sys.executable).parent)
        (root / "opt/door-fleet/current").symlink_to("releases/1")

    def installer(self, *words, **options):
        return run_installer(
            self.release / "systemd/install-cloud.sh", "--root", self.root, *words, **options
        )

    def fleet(self, *words):
        return CliRunner().invoke(
            fleet.app, ["fleet", "-c", str(self.config), *map(str, words)], catch_exceptions=False
        )

    def troubles(self):
        findings = json.loads(self.fleet("doctor", "--json").stdout)["findings"]
        assert all(each["fix"] for each in findings if each["level"] != "ok")
        return {each["code"] for each in findings} - {"ok"}

    def on_free_ports(self, file):
        text = (
            file.read_text()
            .replace('//localhost"', '//localhost:443"')
            .replace("//localhost/", "//localhost:443/")
        )
        text = text.replace("//localhost {", "//localhost:443 {")
        file.write_text(
            re.sub(r"(?<=[: ])\d+\b", lambda found: str(self.ports.get(found[0], found[0])), text)
        )
        return file

    @contextlib.contextmanager
    def broker(self):
        script = self.release / "systemd/cloud/neighbours.py"
        subprocess.run([sys.executable, script, "mend-logins", self.root], check=True)
        file = self.on_free_ports(self.root / "etc/mosquitto/conf.d/door-fleet.conf")
        (main := self.root / "mosquitto.conf").write_text(f"user root\ninclude_dir {file.parent}\n")
        with running(need("mosquitto"), "-c", main) as process:
            wait_for(lambda: listening(self.ports["9001"]), "mosquitto")
            yield process

    @contextlib.contextmanager
    def serving(self):
        file = self.on_free_ports(self.root / "etc/caddy/door-fleet/Caddyfile")
        loopback = f"admin off\nhttp_port {self.ports['80']}\ndefault_bind 127.0.0.1"
        file.write_text(file.read_text().replace("admin off", loopback))
        with (
            running(DOOR_GATEWAY, "fleet", "-c", self.on_free_ports(self.config)) as service,
            running(need("caddy"), "run", "--config", file, env={"HOME": self.root}) as caddy,
        ):
            yield service, caddy


def listeners(*processes):
    sockets = [each for process in processes for each in psutil.Process(process.pid).net_connections()]
    return {tuple(each.laddr) for each in sockets if each.status in (psutil.CONN_LISTEN, psutil.CONN_NONE)}


def test_a_store_joins_and_comes_back_after_the_broker_and_the_server_are_lost(tmp_path, monkeypatch):
    ports = {usual: free_port() for usual in ("80", "443", "1883", "8080", "8090", "9001")}
    first, second = Server(tmp_path / "first", ports), Server(tmp_path / "second", ports)
    printed = first.installer("--domain", "localhost", umask=0)
    assert "https://localhost/console/" in printed
    monkeypatch.chdir(first.root)
    recovery = json.loads(Path("door-recovery.jwk").read_text())["d"]
    site, store = Site(), tmp_path / "store/gateway.toml"
    bus = site.add_bus("bus")
    bus.add_board("main", "waveshare")
    door = site.add_door("front", "main", 1)

    with contextlib.ExitStack() as stack:
        link = stack.enter_context(Simulator(site)).serve_pty(bus, tmp_path / "port")
        with first.serving() as programs:
            with first.broker() as broker:
                ca = first.config.with_name("ca.crt").read_text()
                console = stack.enter_context(
                    contextlib.closing(Console("localhost", ports["443"], ca, printed))
                )
                assert listeners(broker, *programs) == {("127.0.0.1", port) for port in ports.values()}
                assert {
                    console.get(path).status_code for path in ("/metrics", "/%6detrics", "/chat/metrics")
                } == {404}
                assert "static/page.js" in console.get("/chat", follow_redirects=True).text
                assert console.get("/chat/v1/welcome").status_code == 401
                code = console.send_json("/v1/joins", gateway="store-17")["code"]
                subprocess.run([DOOR_GATEWAY, "join", code, "-c", store, "--link", link], check=True)
                stack.enter_context(running(DOOR_GATEWAY, "run", "-c", store))
                console.opens("store-17", door)
                assert first.troubles() == {"no_backup", "no_receiver", "recovery_key_here"}
                first.fleet("backup", backup := tmp_path / "backup.zip")

            console.wait("/healthz", broker=False)
            assert {"broker_lost", "logins_unknown", "no_way_to_broker"} < first.troubles()
            os.truncate(first.logins, 100)
            with first.broker():
                console.wait("/v1/gateways/store-17", online=True)

        assert {"no_certificate", "service_stopped"} < first.troubles()
        first.installer("--uninstall")
        assert not first.release.exists()
        assert first.config.exists()
        second.installer("--restore", backup)
        with second.broker(), second.serving():
            wait_for(lambda: not door.released, "the relock")
            console.wait("/healthz", broker=True)
            console.opens("store-17", door)

    assert not [each for each in second.config.parent.iterdir() if recovery in each.read_text()]
    assert "know it by that name" in second.installer("--domain", "doors.example.com", fails=True)
    second.config.write_text(second.config.read_text().replace("ca_file", "# ca_file"))
    subprocess.run(
        [sys.executable, second.release / "systemd/cloud/neighbours.py", "write", second.root], check=True
    )
    # Caddy only translates this file. Running it would ask a public CA.
    public = subprocess.check_output(
        ["caddy", "adapt", "--config", second.root / "etc/caddy/door-fleet/Caddyfile"]
    )
    assert json.loads(public)["apps"].keys() == {"http"}
    second.installer("--uninstall", "--purge")
    assert not list(second.root.rglob("*door-fleet*"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "--domain doors.example.com"),
        (["--domain"], "needs a value"),
        (["--purge"], "goes with --uninstall"),
        (["--restore", "/no/such.zip"], "is not a file"),
        (["--domain", "localhost", "--database", "mysql://db/doors"], "postgresql://"),
    ],
)
def test_a_wrong_request_changes_nothing(tmp_path, words, message):
    assert message in run_installer(ROOT / "systemd/install-cloud.sh", "--root", tmp_path, *words, fails=True)
    assert not list(tmp_path.iterdir())


def test_only_a_public_name_goes_to_a_public_ca():
    assert read_domain(" HTTPS://Doors.Example.com/ ") == ("doors.example.com", True)
    assert read_domain("fd00::1") == ("[fd00::1]", False)
    assert not any(
        read_domain(name)[1] for name in ("203.0.113.7", "server", "doors.local", "doors.home.arpa")
    )
    for name in ("doors.example.com:8443", "http://doors.example.com", "a b", "*.example.com", "10.0.0.256"):
        with pytest.raises(UserError, match="no port or path"):
            read_domain(name)


def test_the_scripts_pass_shellcheck():
    scripts = [ROOT / "systemd" / name for name in ("install-cloud.sh", "cloud/door-fleet")]
    subprocess.run([need("shellcheck"), "--external-sources", "--check-sourced", *scripts], check=True)


def test_both_languages_give_the_same_few_commands():
    english, chinese = (
        re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
        for page in ("going-live.md", "going-live.zh.md")
    )
    assert english == chinese != []
