"""Each command on a folder of stores, of which one is offline for the first run."""

import json

import pytest

from gateway.protocol import tokens
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action, Kind
from tests.cli.chain import chain
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    with chain(tmp_path_factory.mktemp("chain"), "north", "south") as running:
        (running.folder / "stores" / "._north.json").write_bytes(b"\x00\x05\x16\x07")
        yield running


def releases(shops):
    wait_for(lambda: not any(store.door.released for store in shops.stores.values()))
    return [store.door.releases for store in shops.stores.values()]


def test_running_configure_again_finishes_the_offline_store(shops):
    shops.run("configure", "front.held_open_s=45", "--enrolment", "stores/north.json")
    north, south = releases(shops)
    with shops.offline("south"):
        table = shops.run("configure", "front.pulse_s=1.5")
        code, first = shops.results("open", "front")
    assert table.returncode == 4
    assert [line.split()[:3] for line in table.stdout.splitlines()[1:3]] == [
        ["north", "confirmed", "stored,"],
        ["south", "not", "sent"],
    ]
    assert (code, first["south"]["outcome"], first["south"]["reason"]) == (4, "unknown", "offline")

    code, second = shops.results("configure", "front.pulse_s=1.5")
    assert (code, [(each["evidence"], each["config_version"]) for each in second.values()]) == (
        0,
        [("report", 2), ("stored", 1)],
    )
    reports = shops.results("inspect", "config")[1]
    assert [each["report"]["remote_settings"]["doors"]["front"] for each in reports.values()] == [
        {"held_open_s": 45, "pulse_s": 1.5},
        {"pulse_s": 1.5},
    ]

    assert releases(shops) == [north + 1, south]


def test_each_run_is_a_new_command_even_if_a_store_stays_silent(shops):
    door, hold = shops.stores["north"].door, ("hold-open", "front", "--duration", "600")
    with shops.offline("south"):
        first = shops.results(*hold)[1]["north"]
        shops.run("resume", "--enrolment", "stores/north.json")
        wait_for(lambda: not door.released)
        second = shops.results(*hold)[1]["north"]
        assert (second["outcome"], door.released) == ("confirmed", True)
    assert second["command_id"] != first["command_id"]
    shops.run("resume")


def test_store_that_the_broker_wrongly_lists_as_offline_is_still_locked_down(shops):
    will = tokens.sign(Kind.STATUS, {"iss": "south", "online": False}, shops.stores["south"].gateway_key)
    shops.listener.publish("doors/south/status", will, retain=True)
    wait_for(lambda: will in shops.listener.messages("doors/south/status"))
    assert [shops.run("lockdown").returncode, shops.run("resume").returncode] == [0, 0]


def test_rotation_that_removes_its_own_key_is_finished_by_the_same_command(shops):
    successor = PrivateKey.generate("next", actions=list(Action))
    (shops.folder / "next.jwks").write_text(json.dumps(successor.public().to_jwk()))
    words = ["set-keys", "next.jwks", "--keys-version", "1"]
    with shops.offline("south"):
        first = shops.run(*words)
    assert (first.returncode, "all passes that cloud-1 signed will stop" in first.stderr) == (4, True)
    code, second = shops.results(*words)
    assert (code, [each["evidence"] for each in second.values()]) == (0, ["status", "stored"])
    (shops.folder / "cloud.jwk").write_text(json.dumps(successor.to_jwk()))


def test_a_signed_set_needs_no_key_and_other_material_at_its_version_is_never_done(shops):
    keys = [PrivateKey.generate("next", actions=list(Action)) for _ in range(2)]
    for name, key in zip(("one", "other"), keys, strict=True):
        (shops.folder / f"{name}.jwks").write_text(json.dumps(key.public().to_jwk()))
    token = shops.run("keys", "sign-set", "one.jwks", "--keys-version", "7", "--key", "cloud.jwk").stdout
    (shops.folder / "set.jwt").write_text(token)
    (shops.folder / "cloud.jwk").unlink()
    for evidence in ("stored", "status"):
        code, results = shops.results("deliver-keys", "set.jwt")
        assert (code, [each["evidence"] for each in results.values()]) == (0, [evidence] * 2)
    (shops.folder / "cloud.jwk").write_text(json.dumps(keys[0].to_jwk()))
    assert shops.results("set-keys", "other.jwks", "--keys-version", "7")[0] == 3


def test_a_long_hold_warns_unless_the_door_has_continuous_duty(shops):
    said = [shops.run("hold-open", door, "--duration", "43200").stderr for door in ("front", "back")]
    assert ["burn out" in each for each in said] == [False, True]
