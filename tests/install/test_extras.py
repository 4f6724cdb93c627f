"""The readers' drivers, which a store installs only if it needs them."""

from tests.install.scratch import Root, later_version, write_wheel

EXTRAS = "".join(
    f"Provides-Extra: {extra}\nRequires-Dist: for-{extra}; extra == '{extra}'\n"
    for extra in ("keyboard", "osdp")
)


def extras(root):
    return sorted(path.name.split("-")[0] for path in root.opt.glob("current/lib/*/site-packages/for_*"))


def test_extras_come_when_asked_for_or_configured_and_stay_until_dropped(tmp_path):
    root = Root(tmp_path / "root")
    wheels = later_version(tmp_path / "next", "99", check_passes=True, metadata=EXTRAS)
    write_wheel(wheels, "for_osdp", "1")
    root.installer("--wheels", wheels, "--extras", "osdp")
    assert extras(root) == ["for_osdp"]

    root.config.write_text(
        '\ufeff[gateway]\r\nstate_dir = "state"\r\ntrusted_keys = "keys"\r\n'
        '[readers]\r\nkeypad = { driver = "keyboard" }\r\nentrance = { driver = "osdp" }\r\n'
    )
    (root.etc / "keys").write_text('{"keys": []}')
    said = root.installer("--wheels", wheels, fails=True)
    assert '"keyboard" has no wheel' in said
    assert "--make-wheels offline --extras keyboard" in said
    assert extras(root) == ["for_osdp"]

    write_wheel(wheels, "for_keyboard", "1")
    root.installer("--wheels", wheels)
    assert extras(root) == ["for_keyboard"]
    assert 'no extra "keyboard"' in root.installer("--rollback", fails=True)
    root.config.write_text(root.config.read_text().replace("keyboard", "serial"))
    root.installer("--wheels", wheels, "--extras", "none")
    assert extras(root) == []


def test_a_restore_names_the_extra_that_the_new_pi_lacks(root, new_root):
    root.init()
    root.config.write_text(root.config.read_text() + '\n[readers.entrance]\ndriver = "keyboard"\n')
    assert 'needs the extra "keyboard"' in new_root("spare").installer("--restore", root.path, fails=True)


def test_a_folder_of_wheels_has_the_extras_that_need_no_compiler(wheels):
    assert len(list(wheels.glob("libosdp-*.whl"))) == 1
