"""Signed key sets, and the rule that every version follows."""

import json

import pytest

from gateway.client import sign_key_set
from gateway.protocol import tokens
from gateway.protocol.key_sets import read_key_set, verify_command_or_key_set
from gateway.protocol.keys import PrivateKey, key_set, set_hash
from gateway.protocol.names import Action, Kind
from tests.edge.entry.test_credentials import PIN, READERS, cause, restart, rotate
from tests.simulation.world import CLOUD_KEY, World
from tests.support.programs import ROOT

PUBLIC = CLOUD_KEY.public().to_jwk()
OPENER = PrivateKey.generate("opener")


def signed(version, *keys, signer=CLOUD_KEY):
    return sign_key_set(signer, [PUBLIC, *(key.public().to_jwk() for key in keys)], keys_version=version)


def test_a_set_is_taken_at_any_age_under_any_clock_and_journalled_once():
    with World(gateway={"clock": "untrusted"}) as world:
        world.clock_error_s = 900 * 86400
        token = signed(2, OPENER)
        retained = world.start().submit(token, "mqtt", retained=True)
        world.wait(lambda: retained.answer)
        assert (cause(retained.answer), retained.answer["command_id"]) == ("stored", read_key_set(token).id)
        restart(world)
        before = world.stored()
        assert [cause(world.send(each)) for each in (token, signed(2), signed(1))] == [
            "stored",
            "stale_version",
            "stale_version",
        ]
        assert world.stored() == before
        world.run(1)
        assert [each["key_ids"] for each in world.events("keys_changed")] == [["cloud-1", "opener"]]


def test_only_a_key_that_may_set_keys_signs_one_and_a_refusal_is_not_for_good():
    with World() as world:
        world.start()
        token = signed(5, signer=OPENER)
        assert world.send(token) == {"refusal": "unknown_key"}
        rotate(world, OPENER)
        assert cause(world.send(token)) == "not_permitted"
        elsewhere = tokens.sign(Kind.KEYS, {"aud": "other", "keys": [PUBLIC], "keys_version": 9}, CLOUD_KEY)
        assert world.send(elsewhere) == {"refusal": "wrong_gateway"}
        rotate(world, PrivateKey.from_jwk({**OPENER.to_jwk(), "actions": ["set_keys"]}))
        assert (cause(world.send(token)), world.status()["keys_version"]) == ("stored", 5)


def test_a_set_cannot_open_and_cannot_leave_nobody_to_rotate():
    with World() as world:
        claims = {"action": "open", "door": "front", "keys": [OPENER.public().to_jwk()], "keys_version": 1}
        assert cause(world.start().send(tokens.sign(Kind.KEYS, claims, CLOUD_KEY))) == "invalid_command"
        assert world.door.pulses == 0
    with pytest.raises(ValueError, match="none could rotate"):
        sign_key_set(CLOUD_KEY, claims["keys"], keys_version=1)


def test_a_signer_that_a_rotation_has_just_removed_cannot_rotate():
    successor = PrivateKey.generate(CLOUD_KEY.kid, actions=list(Action))
    with World() as world:
        world.start().disk.latency_s = 0.1
        world.submit(sign_key_set(CLOUD_KEY, [successor.public().to_jwk()], keys_version=1))
        assert cause(world.send(signed(2))) == "not_permitted"


def test_new_material_under_an_old_name_is_a_new_key():
    old, new = (PrivateKey.generate("desk", actions=["grant"]) for _ in range(2))
    with World(readers={"entrance": {**READERS["entrance"], "doors": ["front"]}}) as world:
        world.start().send(signed(1, old))
        world.grant("g-1", PIN, key=old)
        before = world.status()
        world.send(signed(2, new))
        after = world.status()
        assert before["keys_hash"] != after["keys_hash"] == set_hash(read_key_set(signed(2, new)).keys)
        assert after["keys"]["desk"]["thumbprint"] == new.public().thumbprint
        assert cause(world.present(PIN)) == "not_permitted"


@pytest.mark.parametrize(
    ("action", "claim", "more"),
    [
        ("set_keys", "keys_version", {"keys": [PUBLIC]}),
        ("configure", "config_version", {"settings": {}}),
        ("set_schedule", "schedule_version", {}),
    ],
)
def test_a_later_version_can_always_follow(action, claim, more):
    with World() as world:
        world.start()
        tried = (2**53, 2**53 - 1, 2**52, 2**52 + 2, 2**52 + 1)
        causes = [cause(world.command(action, **{claim: version}, **more)) for version in tried]
        assert causes == ["invalid_command", "invalid_command", "stored", "invalid_command", "stored"]


def test_the_published_set():
    vector = json.loads((ROOT / "docs/test-vectors-remote.json").read_text())["key_set"]
    trusted = key_set({"keys": vector["claims"]["keys"]})
    command = verify_command_or_key_set(vector["token"].encode(), "store-17", trusted)
    assert (command.id, command.claims, set_hash(trusted)) == (
        vector["command_id"],
        vector["claims"],
        vector["keys_hash"],
    )
