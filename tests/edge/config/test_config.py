"""Each mistake names the file, the key and the remedy."""

import json
import re

import pytest

from gateway.edge.config.doors import DoorSettings
from gateway.edge.config.model import Config, GatewaySettings, load_config
from gateway.edge.config.site import load_site
from gateway.edge.config.transports import HttpsSettings, MqttSettings
from gateway.edge.hardware.board_settings import BoardSettings
from gateway.errors import UserError
from gateway.protocol.keys import PrivateKey
from tests.support.programs import ROOT
from tests.support.store import Store


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as store:
        yield store


def mistake(store):
    with pytest.raises(UserError) as raised:
        load_site(store.config)
    assert all(line.startswith(f"{store.config}: ") for line in str(raised.value).splitlines())
    return str(raised.value)


SECOND = {"driver": "waveshare", "link": "/dev/ttyUSB9"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"doors.front": {"pluse_s": 3}}, "doors.front.pluse_s: unknown key (did you mean pulse_s?)"),
        ({"door.side": {"relay": 2}}, "door: unknown key (did you mean doors?)"),
        (
            {"doors.side": {"board": "main", "relay": 1}},
            'relay 1 of board "main" already belongs to door "front"',
        ),
        (
            {"doors.front": {"lock_sensor": {"input": 1}}},
            "lock_sensor.released_when: missing; polarity has no default",
        ),
        ({"doors.front": {"door_contact": {"input": 2, "open_when": "high"}}}, "should be 'on' or 'off'"),
        ({"doors.front": {"door_contact": {"input": 2, "opn_when": "on"}}}, "did you mean open_when?"),
        ({"doors.front": {"door_contact": 2}}, "door_contact: must be a table"),
        (
            {"doors.front": {"door_contact": {"input": 1, "open_when": "on"}}},
            "is already doors.front.lock_sensor",
        ),
        ({"doors.front": {"board": "mian"}}, 'doors.front.board: no board "mian"; use one of: main'),
        ({"doors.front": {"relay": 0}}, "has no relay 0; use 1 to 32"),
        ({"doors.front": {"relay": 256}}, "has no relay 256; use 1 to 32"),
        ({"doors.front": {"relay": True}}, "doors.front.relay: should be a valid integer"),
        ({"doors.front": {"pulse_s": "3s"}}, "without quotes or a unit"),
        ({"doors.front": {"pulse_s": 0.25}}, "it can time 0.1 to 3276.7 s in steps of 0.1 s"),
        ({"doors.front": {"pulse_s": 9, "max_pulse_s": 5}}, "pulse_s: longer than max_pulse_s"),
        ({"doors.front": {"forced_alarm": True, "door_contact": None}}, "needs a door_contact"),
        ({"boards.main": {"driver": "wavshare"}}, "use one of: waveshare, modbus"),
        ({"boards.main": {"driver": "eletechsup"}}, 'board "main" has no inputs'),
        ({"boards.main": {"link": "http://board"}}, "boards.main.link: must be a serial port's path"),
        ({"boards.main": {"unit": 0}}, "boards.main.unit: should be greater than or equal to 1"),
        ({"boards.main": {"coil_base": 16}}, 'coil_base: does not apply to driver "waveshare"'),
        ({"boards.a": SECOND, "boards.b": SECOND}, 'boards.b.unit: 1 is already board "a"'),
        ({"boards.a": SECOND, "boards.b": {**SECOND, "unit": 2, "baud": 19200}}, "boards.b.baud: differs"),
        ({"gateway": {"id": "store/17"}}, "gateway.id: must be 1 to 64 letters"),
        (
            {"gateway": {"signing_key": "absent.jwk"}},
            "absent.jwk: cannot be read (No such file or directory)",
        ),
        ({"gateway": {"signing_key": "cloud.jwks"}}, "not a private JWK"),
        (
            {"gateway": {"trusted_keys": "cloud.jwk"}},
            "key 'cloud-1' is a private key; list only its public half",
        ),
        ({"gateway": {"trusted_keys": "gateway.toml"}}, "not JSON"),
        ({"https": {"listen": "0.0.0.0:8443"}}, "without a certificate it must be loopback"),
        ({"https": {"listen": 8443}}, 'such as "127.0.0.1:8443"'),
        ({"https": {"cert_file": "cloud.jwks"}}, "https.cert_file: must be a PEM certificate"),
        ({"mqtt": {"url": "broker.example.com"}}, "mqtt.url: the URL must look like"),
        ({"mqtt": {"url": "mqtts://broker.example.com", "ca_file": "absent"}}, "mqtt.ca_file: "),
        ({"mqtt": {"url": "mqtt://broker.example.com", "password_file": "x"}}, "mqtt.username: missing"),
    ],
)
def test_a_mistake_is_explained(store, changes, message):
    for table, keys in changes.items():
        store.tables[table] = {**(store.tables.get(table) or {}), **keys}
    store.write_config()
    assert message in mistake(store)


def test_the_gateway_signs_with_p256(store):
    (store.folder / "gateway.jwk").write_text(json.dumps(PrivateKey.generate(alg="Ed25519").to_jwk()))
    assert "the gateway signs with P-256" in mistake(store)


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda text: text.encode("utf-16"), "save it as UTF-8"),
        (lambda text: text.replace('"store-17"', "“store-17”").encode(), "left double quotation mark"),
        (lambda text: text.replace(" = ", " =\xa0").encode(), "no-break space"),
        (lambda text: f"```toml\n{text}```".encode(), "remove the ``` lines"),
        (lambda text: b"#" * (2 << 20), "larger than 1 MiB"),
        (lambda text: b"a = " + b"[" * 100_000, "not valid TOML"),
        (lambda text: b"", "gateway: missing; add a [gateway] table"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(store, save, message):
    store.config.write_bytes(save(store.config.read_text()))
    assert message in mistake(store)


def test_files_saved_on_windows_give_the_same_result(store):
    clean = load_site(store.config)
    for name in ("gateway.toml", "gateway.jwk", "cloud.jwks"):
        path = store.folder / name
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    saved = load_site(store.config)
    assert (saved.config, saved.key.to_jwk()) == (clean.config, clean.key.to_jwk())


def test_paths_are_relative_to_the_file(store, monkeypatch):
    store.tables["boards.main"]["link"] = "tty"
    store.write_config()
    monkeypatch.chdir("/")
    config = load_config(store.config)
    assert (config.gateway.state_dir, config.boards["main"].link) == (
        store.state_dir,
        str(store.folder / "tty"),
    )


def test_check_reports_without_a_traceback_and_touches_nothing(store):
    assert json.loads(store.cli("check", "--json").stdout)["doors"] == ["front"]
    store.tables["doors.front"]["pluse_s"] = 3
    store.write_config()
    for command in ("check", "run"):
        failed = store.cli(command)
        assert failed.returncode == 1
        assert failed.stderr == f"{store.config}: doors.front.pluse_s: unknown key (did you mean pulse_s?)\n"
    assert (store.board.reads, store.board.writes, store.state_dir.exists()) == (0, 0, False)


def test_the_reference_names_every_key():
    words = set(re.findall(r"\w+", "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))))
    for model in (Config, GatewaySettings, MqttSettings, HttpsSettings, BoardSettings, DoorSettings):
        assert set(model.model_fields) <= words
