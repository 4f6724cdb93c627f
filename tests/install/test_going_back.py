"""--rollback to the real last release."""

import json
import runpy

import pytest

from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action
from tests.install.last_release import unpack_last_release
from tests.install.scratch import run_installer
from tests.support.programs import ROOT


def write_keys(file, **rights):
    keys = [PrivateKey.generate("plain"), PrivateKey.generate("new kind", **rights)]
    document = {"format": 1, "keys_version": 1, "keys": [key.public().to_jwk() for key in keys]}
    file.write_text(json.dumps(document), "utf-8-sig")
    return keys[1].public()


def test_rollback_names_what_the_last_release_refuses_and_works_once_that_is_gone(root):
    root.init()
    unpack_last_release(root.opt / "releases/first")
    (root.opt / "previous").symlink_to("releases/first")
    configured, rotated = root.etc / "cloud.jwks", root.state / "trusted-keys.json"

    def refusal():
        before = root.data(), (root.opt / "current").readlink()
        said = run_installer(root.opt / "install.sh", "--root", root.path, "--rollback", fails=True)
        assert (root.data(), (root.opt / "current").readlink()) == before
        return said

    write_keys(configured)
    write_keys(rotated)
    config = root.config.read_text()
    root.config.write_text(config.replace("[boards.main]", "[boards.main]\nlater_s = 0.01"))
    said = refusal()
    assert "boards.main.later_s: unknown key" in said
    assert f"Remove it from {root.config}" in said

    root.config.write_text(config)
    root.installer("--rollback")
    assert (root.opt / "current").readlink().name == "first"


def test_rollback_keeps_new_keys_where_the_previous_release_knows_them(root):
    root.init()
    (root.opt / "previous").symlink_to((root.opt / "current").readlink())
    write_keys(root.state / "trusted-keys.json", actions=["open", list(Action)[-1]], doors=["front"])
    assert "Went back" in root.installer("--rollback")


@pytest.mark.parametrize("rights", [{}, {"doors": []}, {"actions": list(Action), "doors": ["front"]}])
def test_the_installer_and_the_gateway_agree_on_what_a_key_needs(tmp_path, rights):
    key_needs = runpy.run_path(str(ROOT / "systemd/installer/read_config.py"))["key_needs"]
    (tmp_path / "gateway.toml").write_text('[gateway]\nstate_dir = "state"\ntrusted_keys = "keys"')
    key = write_keys(tmp_path / "keys", **rights)
    assert {line.split()[0] for line in key_needs(tmp_path / "gateway.toml")} == key.needs
