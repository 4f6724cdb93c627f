"""--rollback to the real last release."""

import json

from gateway.protocol.keys import PrivateKey
from tests.install.last_release import unpack_last_release
from tests.install.scratch import run_installer


def write_keys(file, **rights):
    keys = [PrivateKey.generate("plain"), PrivateKey.generate("new kind", **rights)]
    document = {"format": 1, "keys_version": 1, "keys": [key.public().to_jwk() for key in keys]}
    file.write_text(json.dumps(document), "utf-8-sig")


def test_rollback_names_what_the_last_release_refuses_and_works_once_that_is_gone(root):
    root.init()
    unpack_last_release(root.opt / "releases/last")
    (root.opt / "previous").symlink_to("releases/last")
    configured, rotated = root.etc / "cloud.jwks", root.state / "trusted-keys.json"

    def refusal():
        before = root.data(), (root.opt / "current").readlink()
        said = run_installer(root.opt / "install.sh", "--root", root.path, "--rollback", fails=True)
        assert (root.data(), (root.opt / "current").readlink()) == before
        return said

    write_keys(configured, actions=["open", "pass"])
    write_keys(rotated, doors=["locker-*"])
    config = root.config.read_text()
    root.config.write_text(config.replace("[boards.main]", "[boards.main]\nlater_s = 0.01"))
    said = refusal()
    assert "boards.main.later_s: unknown key" in said
    assert f"Remove it from {root.config}" in said

    root.config.write_text(config + '\n[readers.entrance]\ndriver = "osdp"\n')
    assert 'no extra "osdp"' in refusal()

    root.config.write_text(config)
    root.installer("--rollback")
    assert (root.opt / "current").readlink().name == "last"
