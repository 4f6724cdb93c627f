"""The table of actions, and the checks that every command passes before its handler."""

import pytest

from gateway.edge.commands.action_table import ActionRow, Scope, action_table
from gateway.edge.core.trust import TrustedKeys
from gateway.edge.journal.state_files import KEYS_FILE
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action
from tests.simulation.world import CLOUD_KEY, World

DOORS = {name: {"board": "main", "relay": n} for n, name in enumerate(["front", "locker-1", "locker-2"], 1)}
PUBLIC = CLOUD_KEY.public().to_jwk()


def trusting(world, **rights):
    key = PrivateKey.generate("other", **rights)
    KEYS_FILE.save(world.state_dir, TrustedKeys({each.kid: each.public() for each in (key, CLOUD_KEY)}, 1))
    return key


@pytest.fixture
def notes(monkeypatch):
    """A new action, `note`, made of a handler and one row."""
    written = []

    async def handle(job, text):
        async def apply():
            written.append(text)

        return await job.commit_and_apply(apply)

    row = ActionRow(lambda command: command.claims["text"], Scope.DOOR, handle, echoed="page")
    monkeypatch.setattr(
        "gateway.edge.gateway.action_table", lambda *parts: action_table(*parts) | {"note": row}
    )
    return written


def test_a_new_action_is_one_handler_and_one_row(notes):
    with World() as world:
        key = trusting(world, actions=["note"])
        assert "note" in world.start().status()["features"]
        assert world.command("note", text="a")["reason"] == "not_permitted"
        token = world.sign("note", key=key, text="b")
        assert world.send(token) == world.send(token)
        assert (world.send(token)["evidence"], notes) == ("stored", ["b"])


@pytest.mark.parametrize("page", ["p-1", 7])
def test_an_echoed_claim_is_compared_and_outlives_a_crash(notes, page):
    with World() as world:
        key = trusting(world, actions=["note"])
        world.start().run(1)
        world.disk.on_commit.append(lambda: world.time.after(0, world.crash))
        world.submit(token := world.sign("note", key=key, jti="one", text="a", page=page))
        world.wait(lambda: not world.alive)
        world.disk.on_commit.clear()
        world.wait(lambda: world.gateway)
        result = world.send(token)
        assert (result["reason"], result["page"]) == ("interrupted", page)
        other = world.command("note", key=key, jti="one", text="a", page="p-2")
        assert (other["reason"], other["page"], notes) == ("id_conflict", "p-2", [])


def test_an_action_without_a_row_does_nothing():
    with World() as world:
        key = trusting(world, actions=["later"])
        world.start().command("lockdown")
        assert world.command("later", key=key)["reason"] == "invalid_command"
        assert world.status()["doors"]["front"]["mode"] == "lockdown"


@pytest.mark.parametrize(
    ("claims", "named"),
    [
        ({"action": "unlock"}, "action must be one of"),
        ({"action": None}, "action must be one of"),
        ({"action": ["open"]}, "action must be a string"),
        ({"door": None}, "needs a door"),
        ({"door": 1}, "door must be a string"),
        ({"sub": "门" * 342}, "sub must be a string of at most 1024 bytes"),
        ({"nbf": "soon"}, "nbf must be a number"),
        ({"duration_s": 0.09}, "duration_s"),
        ({"duration_s": 31}, "max_pulse_s"),
        ({"action": "hold_open"}, "needs duration_s"),
        ({"action": "hold_open", "duration_s": 43201}, "duration_s"),
        ({"action": "set_keys", "keys_version": 1.5}, "keys_version"),
        ({"action": "set_keys", "keys_version": 1, "keys": []}, "at least one"),
        ({"action": "set_keys", "keys_version": 1, "keys": [CLOUD_KEY.to_jwk()]}, "private key"),
        (
            {"action": "set_keys", "keys_version": 1, "keys": [{**PUBLIC, "doors": ["a"]}]},
            "none could rotate",
        ),
        ({"action": "set_keys", "keys_version": 1, "keys": [{**PUBLIC, "doors": "a"}]}, "list of door ids"),
        (
            {"action": "set_keys", "keys_version": 1, "keys": [{**PUBLIC, "actions": ["set_keys", "opne"]}]},
            "does not know",
        ),
    ],
)
def test_a_wrong_claim_is_named(claims, named):
    with World() as world:
        result = world.start().command(**claims)
        assert (result["reason"], world.door.pulses) == ("invalid_command", 0)
        assert named in result["detail"]


def test_a_key_limited_to_doors_reaches_nothing_else():
    with World(doors=DOORS) as world:
        key = trusting(world, actions=list(Action), doors=["locker-*"])
        world.start()
        refused = [
            world.command("open", "front", key=key),
            world.command("open", "no-such-door", key=key),
            world.command("lockdown", None, key=key),
            world.command("resume", None, key=key),
            world.command("set_keys", "locker-1", key=key, keys=[PUBLIC], keys_version=2),
        ]
        assert {each["reason"] for each in refused} == {"not_permitted"}
        allowed = [("open", "locker-1"), ("lockdown", "locker-2"), ("status", None)]
        assert {world.command(*each, key=key)["outcome"] for each in allowed} == {"confirmed"}
        assert [door.releases for door in world.site.doors.values()] == [0, 1, 0]
        assert world.status()["keys"]["other"]["doors"] == ["locker-*"]


def test_nbf_is_honoured_under_either_clock():
    with World(gateway={"clock": "auto"}) as world:
        world.start().run(2)
        assert world.command(nbf=world.true_time() + 30)["reason"] == "not_yet_valid"
        world.synchronised = False
        world.run(2)
        claims = {"jti": "early", "nbf": world.true_time() + 30}
        assert world.command(**claims, nonce=world.command(**claims)["nonce"])["reason"] == "not_yet_valid"
        assert world.door.releases == 0


@pytest.mark.parametrize("drift_s", [20, -20])
def test_a_clock_that_has_drifted_since_its_last_sync_leads_to_a_challenge(drift_s):
    with World(gateway={"clock": "auto"}) as world:
        world.start().run(30)
        world.synchronised_s_ago, world.clock_error_s = 12 * 3600, drift_s
        world.run(2)
        nonce = world.command(jti="late")["nonce"]
        assert (world.command(jti="late", nonce=nonce)["outcome"], world.door.releases) == ("confirmed", 1)
