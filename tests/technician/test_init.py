import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from gateway.cli.site.setup import app
from gateway.client import load_enrolment, load_signer
from gateway.common.files import read_json, read_secret
from gateway.common.text import PHONE_COLUMNS
from gateway.edge.config.model import load_config
from gateway.edge.hardware.boards import DRIVERS
from gateway.errors import UserError
from gateway.protocol.keys import PrivateKey, key_set
from gateway.technician.init.template import table
from tests.support.certificates import Authority
from tests.support.programs import DOOR_GATEWAY

DOOR_ACTIONS = {"open", "status", "hold_open", "lockdown", "resume"}
CONFIG = Path("site/gateway.toml")
FLAGS = ("--id", "store-17", "--link", "./port")
FOR_READERS, FOR_DIAGNOSIS = {"pass", "grant", "revoke", "set_schedule"}, {"inspect", "configure"}
BROKER = "mqtts://127.0.0.1:8883"


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOOR_GATEWAY_CONFIG", str(CONFIG))


def init(*words, answers=None):
    typed = None if answers is None else "".join(f"{answer}\n" for answer in answers)
    return CliRunner().invoke(app, list(map(str, words)), input=typed, catch_exceptions=False)


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def trusted():
    return read_json(load_config(CONFIG).gateway.trusted_keys, key_set)


def public_file(name, kid, actions=("open",)):
    Path(name).write_text(json.dumps(PrivateKey.generate(kid, actions=actions).public().to_jwk()))
    return name


def assert_passes_check():
    check = subprocess.run([DOOR_GATEWAY, "check"], capture_output=True, text=True)
    assert check.returncode == 0, check.stdout + check.stderr


def test_two_flags_give_a_gateway_and_what_its_cloud_needs(tmp_path):
    printed = init(*FLAGS).output
    assert_passes_check()
    config, record = load_config(CONFIG), load_enrolment("handover/store-17.json")
    own, cloud, recovery = map(
        load_signer, (config.gateway.signing_key, "handover/cloud.jwk", "handover/recovery.jwk")
    )
    assert config.boards["main"].link == str(tmp_path / "port")
    assert (record.gateway, record.doors, list(record.keys)) == ("store-17", ("front",), [own.kid])
    assert {kid: key.actions for kid, key in trusted().items()} == {
        cloud.kid: {"open", "status", "hold_open", "lockdown", "resume"},
        recovery.kid: {"set_keys", "status"},
    }
    kept = printed + "".join(path.read_text() for path in CONFIG.parent.iterdir())
    assert cloud.to_jwk()["d"] not in kept
    assert recovery.to_jwk()["d"] not in kept
    assert {path.stat().st_mode & 0o777 for path in Path().rglob("*.jwk")} == {0o600}
    assert max(map(len, printed.splitlines())) <= PHONE_COLUMNS


def test_questions_are_asked_again_until_the_answer_is_usable():
    keys, password = public_file("cloud.jwks", "prod"), ' p"a\\ss #密码'
    ca = Authority("ca").ca_file
    result = init(
        answers=[
            *("store 17", " 门店-17 "),
            *("wavshare", "Modbus"),
            *("192.0.2.1:502", '"./port"'),
            *("0", "７"),
            "",
            "side.door",
            *("two", "2"),
            *("broker", BROKER),
            *("", password),
            *(keys, ca),
            *("missing.jwks", keys),
            *("ttyACM0", ""),
        ]
    )
    assert result.exit_code == 0, result.output
    assert_passes_check()
    config = load_config(CONFIG)
    board = config.boards["main"]
    assert (config.gateway.id, board.driver, board.unit, board.baud) == ("门店-17", "modbus", 7, 9600)
    assert config.doors["side.door"].relay == 2
    assert (config.mqtt.url, config.mqtt.username, config.https) == (BROKER, "门店-17", None)
    assert read_secret(config.mqtt.password_file) == password
    assert password not in result.output + CONFIG.read_text()
    assert result.output.index("Broker user") < result.output.index("Broker password")
    assert "prod" in trusted()
    assert not Path("handover/cloud.jwk").exists()


def test_files_are_copied_beside_the_config_and_secrets_kept_tight():
    authority = Authority("home")
    client, server = authority.client(), authority.server()
    Path("home/password").write_bytes(b"\xef\xbb\xbfsecret\r\n")
    init(
        *FLAGS,
        *("--door", "front", "--door", "back", "--pulse", "1.5", "--board-setting", "parity=E"),
        *("--board-setting", "timeout_s=0.5", "--broker", BROKER, "--password-file", "home/password"),
        *("--ca-file", authority.ca_file, "--cert-file", client.cert_file, "--key-file", client.key_file),
        *("--listen", "127.0.0.1:8443", "--tls-cert", server.cert_file, "--tls-key", server.key_file),
        *("--cloud-keys", public_file("home/a", "a"), "--cloud-keys", public_file("home/b", "b")),
        *("--recovery-key", public_file("home/r", "r", ["set_keys"])),
    )
    Path("home").rename("gone")
    assert_passes_check()
    config = load_config(CONFIG)
    assert {name: (door.relay, door.pulse_s) for name, door in config.doors.items()} == {
        "front": (1, 1.5),
        "back": (2, 1.5),
    }
    assert (config.boards["main"].parity, config.boards["main"].timeout_s) == ("E", 0.5)
    assert read_secret(config.mqtt.password_file) == "secret"
    for secret in (config.mqtt.password_file, config.mqtt.key_file, config.https.key_file):
        assert secret.stat().st_mode & 0o777 == 0o600
    assert list(trusted()) == ["a", "b", "r"]
    assert [path.name for path in Path("handover").iterdir()] == ["store-17.json"]


def test_gpio_is_given_no_default_pin_or_polarity():
    gpio = ("--id", "store-17", "--driver", "gpio")
    with pytest.raises(UserError, match="BCM number"):
        init(*gpio, "--link", "pinctrl-rp1")
    with pytest.raises(UserError, match="polarity has no default"):
        init(*gpio, "--link", "pinctrl-rp1", "--relay", "17")
    init(*gpio, answers=["pinctrl-rp1", "", "LOW", "", "", "17", "", "", "", ""])
    config = load_config(CONFIG)
    assert (config.boards["main"].relay_on_when, config.doors["front"].relay) == ("low", 17)


@pytest.mark.parametrize("driver", sorted(DRIVERS.keys() - {"gpio", "locker8a"}))
def test_every_other_driver_needs_only_a_link(driver):
    init(*FLAGS, "--driver", driver)
    assert load_config(CONFIG).boards["main"].driver == driver


def test_a_locker_board_is_given_no_default_polarity_or_locks():
    locker = (*FLAGS, "--driver", "locker8a")
    with pytest.raises(UserError, match="--lockers: missing"):
        init(*locker, "--board-setting", "open_when=11")
    with pytest.raises(UserError, match="polarity has no default"):
        init(*locker, "--lockers", "1-24")
    init(
        "--id",
        "store-17",
        "--driver",
        "locker8a",
        answers=["./port", "33", "2", "", "", "11", "all", "1-3, 7", "", "", "", ""],
    )
    config = load_config(CONFIG)
    assert (config.boards["main"].unit, config.boards["main"].open_when) == (2, "11")
    enrolled = json.loads(Path("handover/store-17.json").read_text())["doors"]
    assert list(config.doors) == enrolled == ["locker-1", "locker-2", "locker-3", "locker-7"]


@pytest.mark.parametrize(
    ("words", "answers", "actions"),
    [
        ([*FLAGS, "--reader", "./scanner", "--digits", "pin"], None, FOR_READERS),
        ([*FLAGS, "--remote-diagnosis"], None, FOR_DIAGNOSIS),
        (
            ["--link", "./port"],
            ["store-17", *[""] * 7, "./scanner", "", "PIN", "y"],
            FOR_READERS | FOR_DIAGNOSIS,
        ),
        (["--link", "./port"], ["store-17", *[""] * 9], set()),
    ],
)
def test_the_cloud_key_gains_only_the_later_actions_that_were_asked_for(words, answers, actions):
    assert init(*words, answers=answers).exit_code == 0
    assert load_signer("handover/cloud.jwk").actions == DOOR_ACTIONS | actions
    readers = [(each.driver, each.doors, each.digits) for each in load_config(CONFIG).readers.values()]
    pass_doors = load_enrolment("handover/store-17.json").pass_doors
    assert (readers, pass_doors) == (
        ([("serial", ["front"], "pin")], ("front",)) if "pass" in actions else ([], ())
    )


def test_commented_lines_are_valid_once_uncommented():
    init(*FLAGS)
    text = CONFIG.read_text()
    for start in ("lock_sensor", "door_contact", "exit_button", "[metrics]"):
        text = text.replace(f"# {start}", start)
    CONFIG.write_text(text)
    config = load_config(CONFIG)
    assert len(config.doors["front"].inputs()) == 3
    assert config.metrics


@given(name=st.text(), value=st.text())
def test_text_stays_text_in_toml(name, value):
    if (name + value).isprintable():
        assert tomllib.loads(table(("doors", name), {"key": value})) == {"doors": {name: {"key": value}}}
    else:
        with pytest.raises(UserError, match="cannot be shown"):
            table(("doors", name), {"key": value})


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--id", "../store"], "gateway.id: must be"),
        (["--id", 'a"\nclock = "trusted'], "cannot be shown"),
        (["--door", "front]\\"], "doors.*must be"),
        (["--door", "a", "--door", "a"], "twice"),
        (["--relay", "1", "--relay", "2"], "one for each"),
        (["--relay", "0"], "no relay 0"),
        (["--unit", "0"], "unit"),
        (["--pulse", "nan"], "pulse_s"),
        (["--driver", "other"], "use one of"),
        (["--link", "COM3"], "whole path"),
        (["--board-setting", "partiy=E"], "did you mean parity"),
        (["--broker", "mqtt://user:word@127.0.0.1"], "may not hold"),
        (["--broker", "mqtt://127.0.0.1", "--ca-file", "junk"], "no TLS"),
        (["--broker", BROKER, "--ca-file", "junk"], "^junk: must be a CA"),
        (["--broker", BROKER, "--password-file", "missing"], "missing: cannot be read"),
        (["--username", "store"], "need --broker"),
        (["--listen", "0.0.0.0:8443"], "must be loopback"),
        (["--listen", "127.0.0.1:8443", "--tls-cert", "junk"], "^junk: must be a certificate"),
        (["--cloud-keys", "junk"], "not JSON"),
        (["--cloud-keys", "private"], "private key"),
        (["--cloud-keys", "first", "--cloud-keys", "second"], "different key"),
        (["--recovery-key", "first"], "may set_keys"),
        (["--config", "site/cloud.jwks"], "another file"),
        (["--config", "junk/gateway.toml"], "cannot be written"),
        (["--config", "site/" + "n" * 300], "cannot be written"),
        (["--digits", "pin"], "--reader: missing"),
        (["--reader", "./port"], "link of its own"),
        (["--reader", "./scanner", "--digits", "face"], "use one of"),
        (["--remote-diagnosis", "--cloud-keys", "first"], "makes no cloud key"),
        (["--handover", "junk"], "already exists"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_nothing(words, cause):
    Path("junk").write_text("junk")
    Path("private").write_text(json.dumps(PrivateKey.generate("p").to_jwk()))
    public_file("first", "same"), public_file("second", "same")
    before = everything()
    with pytest.raises(UserError, match=cause):
        init(*FLAGS, *words)
    assert everything() == before


def test_answers_that_run_out_leave_nothing():
    result = init(answers=["store-17"])
    assert (result.exit_code, everything()) == (1, {})
    assert "--id and --link" in result.output


@pytest.mark.parametrize(
    "name",
    [CONFIG, "site/gateway.jwk", "site/cloud.jwks", "site/state/trusted-keys.json", "handover/recovery.jwk"],
)
def test_nothing_is_overwritten_or_overruled(name):
    Path(name).parent.mkdir(parents=True)
    Path(name).write_text("precious")
    before = everything()
    with pytest.raises(UserError, match="move it away"):
        init(*FLAGS)
    assert everything() == before


def test_under_sudo_the_service_gets_its_files_and_the_installer_the_handover(tmp_path, monkeypatch):
    # Only root can give files away; anyone else must end up owning them all.
    me = (os.geteuid(), os.getegid())
    service, person = ((61001, 61002), (61003, 61004)) if me[0] == 0 else (me, me)
    monkeypatch.setenv("SUDO_UID", "61003")
    monkeypatch.setenv("SUDO_GID", "61004")
    state, etc = tmp_path / "var/lib/door-gateway", tmp_path / "etc/door-gateway"
    state.mkdir(parents=True)
    os.chown(state, *service)
    with pytest.raises(UserError, match="can write only to"):
        init(*FLAGS, "--config", etc / "gateway.toml", "--state-dir", "elsewhere")
    umask = os.umask(0o077)
    try:
        printed = init(*FLAGS, "--config", etc / "gateway.toml").output
    finally:
        os.umask(umask)

    def rights(path):
        return path.stat().st_uid, path.stat().st_gid, path.stat().st_mode & 0o777

    assert load_config(etc / "gateway.toml").gateway.state_dir == state
    assert rights(etc / "gateway.jwk") == (*service, 0o600)
    assert rights(etc / "gateway.toml") == rights(etc / "cloud.jwks") == (me[0], service[1], 0o640)
    assert rights(Path("handover")) == (*person, 0o700)
    assert rights(Path("handover/recovery.jwk")) == (*person, 0o600)
    assert list(state.iterdir()) == []
    assert "systemctl start" in printed
