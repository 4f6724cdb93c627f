import json

import pytest
from typer.testing import CliRunner

from gateway.cli.keys import app
from gateway.client import load_enrolment, load_signer
from gateway.errors import UserError
from gateway.protocol.keys import key_set
from gateway.protocol.names import Action


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def keys(*words):
    return CliRunner().invoke(app, ["keys", *words], catch_exceptions=False)


@pytest.mark.parametrize("command", ["cloud", "gateway"])
def test_private_key_is_for_its_owner_alone_and_never_printed(tmp_path, command):
    for name, options in (("plain.jwk", []), ("json.jwk", ["--json"])):
        made = keys(command, name, *options)
        assert (tmp_path / name).stat().st_mode & 0o777 == 0o600
        assert load_signer(name).kid in made.output
        assert json.loads((tmp_path / name).read_text())["d"] not in made.output


@pytest.mark.parametrize("words", [["cloud"], ["gateway"], ["public", "other.jwk", "--out"]])
def test_nothing_is_overwritten(tmp_path, words):
    keys("cloud", "other.jwk")
    (tmp_path / "precious").write_text("keep")
    (tmp_path / "link").symlink_to("elsewhere")
    for name in ("precious", "link"):
        with pytest.raises(UserError, match=f"{name}: already exists"):
            keys(*words, name)
    assert (tmp_path / "precious").read_text() == "keep"
    assert not (tmp_path / "elsewhere").exists()


def test_public_merges_keys_and_sets_and_keeps_their_actions(tmp_path):
    keys("cloud", "a.jwk", "--kid", "a")
    keys(
        "cloud",
        "b.jwk",
        "--kid",
        "b",
        "--alg",
        "Ed25519",
        "--actions",
        "Open, hold-open",
        "--actions",
        "resume",
    )
    keys("cloud", "c.jwk", "--kid", "c", "--actions", "all")
    keys("public", "a.jwk", "b.jwk", "--out", "old.jwks")
    (tmp_path / "c.jwk").write_text((tmp_path / "c.jwk").read_text(), encoding="utf-8-sig", newline="\r\n")
    merged = key_set(json.loads(keys("public", "old.jwks", "a.jwk", "c.jwk").stdout))
    assert {kid: (key.alg, sorted(key.actions)) for kid, key in merged.items()} == {
        "a": ("ES256", ["open", "status"]),
        "b": ("Ed25519", ["hold_open", "open", "resume"]),
        "c": ("ES256", sorted(Action)),
    }
    assert merged["b"].verifies("EdDSA", b"message", load_signer("b.jwk").sign(b"message"))


def test_doors_reach_the_public_key():
    made = keys("cloud", "a.jwk", "--kid", "a", "--doors", "Front, locker-*，side", "--doors", "Front")
    assert "only for the doors Front, locker-*, side" in made.output
    assert key_set(json.loads(keys("public", "a.jwk").stdout))["a"].doors == ("Front", "locker-*", "side")


def test_successor_under_the_same_file_name_gets_another_kid(tmp_path):
    keys("cloud", "cloud.jwk")
    (tmp_path / "cloud.jwk").rename("old.jwk")
    keys("cloud", "cloud.jwk")
    assert load_signer("old.jwk").kid != load_signer("cloud.jwk").kid


@pytest.mark.parametrize(
    "option",
    [
        ["--actions", "unlock"],
        ["--actions", ""],
        ["--alg", "HS256"],
        ["--kid", ""],
        ["--doors", ""],
        ["--doors", "a/b"],
    ],
)
def test_bad_option_is_a_usage_error_and_writes_nothing(tmp_path, option):
    assert keys("cloud", "cloud.jwk", *option).exit_code == 2
    assert list(tmp_path.iterdir()) == []


def test_unusable_file_is_named(tmp_path):
    keys("cloud", "a.jwk", "--kid", "same")
    keys("cloud", "b.jwk", "--kid", "same")
    (tmp_path / "key.pem").write_text("-----BEGIN PUBLIC KEY-----")
    for words, named in [
        (["public", "a.jwk", "b.jwk"], "b.jwk: an earlier, different key has the kid 'same'"),
        (["public", "key.pem"], "key.pem: not JSON"),
        (["public", "absent.jwk"], "absent.jwk: cannot be read"),
        (["cloud", "absent/cloud.jwk"], "absent/cloud.jwk: cannot be created"),
    ]:
        with pytest.raises(UserError, match=named):
            keys(*words)


def test_enrolment_record_verifies_the_gateway_and_holds_no_secret(tmp_path):
    keys("gateway", "gateway.jwk")
    keys("cloud", "cloud.jwk")
    keys("public", "cloud.jwk", "--out", "cloud.jwks")
    (tmp_path / "gateway.toml").write_text(
        """
        [gateway]
        id = "store-17"
        state_dir = "state"
        signing_key = "gateway.jwk"
        trusted_keys = "cloud.jwks"
        [https]
        listen = "127.0.0.1:8443"
        [boards.main]
        driver = "waveshare"
        link = "tcp://127.0.0.1:5020"
        [doors.front]
        board = "main"
        relay = 1
        pulse_s = 3
        """
    )
    keys("enrolment", "--config", "gateway.toml", "--out", "store-17.json")
    enrolment, signer = load_enrolment("store-17.json"), load_signer("gateway.jwk")
    assert (enrolment.gateway, enrolment.doors) == ("store-17", ("front",))
    assert enrolment.keys[signer.kid].verifies("ES256", b"message", signer.sign(b"message"))
    assert '"d"' not in (tmp_path / "store-17.json").read_text()
