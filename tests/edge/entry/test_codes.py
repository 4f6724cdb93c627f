"""Grants that share a code or replace each other, and the key of their hashes."""

import pytest

from gateway.edge.journal.credential_report import credential_page
from gateway.edge.journal.state_files import CODE_KEY_FILE
from gateway.protocol.keys import PrivateKey
from tests.edge.entry.test_credentials import DOORS, PIN, READERS, cause, restart, rotate
from tests.simulation.world import World

OTHER_PIN = "11223344"


@pytest.fixture
def world():
    with World(doors=DOORS, readers=READERS) as world:
        yield world.start()


def keep_code(world, credential, replaces, kind="pin", **claims):
    return cause(world.command("grant", credential=credential, kind=kind, replaces=replaces, **claims))


def test_one_code_serves_grants_whose_times_never_overlap(world):
    now = world.true_time()

    def grant(name, start, end):
        return cause(world.grant(name, PIN, valid_from=start and now + start, valid_until=end and now + end))

    assert [grant("later", 40, 60), grant("first", None, 10), grant("last", 60, None)] == ["stored"] * 3
    assert {grant("x", 9, 20), grant("x", 20, 41), grant("x", 900, 901), grant("x", None, None)} == {
        "code_in_use"
    }
    seen = []
    for at in (0, 20, 45, 70):
        world.run(max(0, now + at - world.true_time()))
        event = world.present(PIN)
        seen.append(event["credential"] if event["outcome"] == "confirmed" else event["reason"])
    assert seen == ["first", "not_yet_valid", "later", "last"]


def test_a_replacement_ends_the_old_grant_only_if_it_is_stored(world):
    world.grant("old", PIN)
    world.grant("other", OTHER_PIN)
    assert cause(world.grant("new", OTHER_PIN, replaces="old")) == "code_in_use"
    assert world.present(PIN)["credential"] == "old"
    assert [cause(world.grant("new", PIN, replaces="old", uses=1)) for _ in range(2)] == ["stored"] * 2
    assert [cause(world.present(PIN)) for _ in range(2)] == ["lock", "used_up"]
    assert cause(world.grant("old", PIN)) == "revoked"
    assert cause(world.grant("restored", "55667788", replaces="never-held")) == "stored"


def test_a_replacement_without_a_code_keeps_it_but_revives_none(world):
    world.grant("old", PIN)
    assert keep_code(world, "new", "new") == "invalid_command"
    assert keep_code(world, "new", "odl") == keep_code(world, "new", "old", "card") == "unknown_credential"
    assert keep_code(world, "new", "old") == keep_code(world, "new", "old") == "stored"
    assert world.present(PIN).items() >= {"credential": "new", "outcome": "confirmed"}.items()
    world.command("revoke", credential="new")
    assert keep_code(world, "newer", "new") == cause(world.present(PIN)) == "revoked"


def test_replacing_needs_the_right_to_revoke(world):
    rotate(world, key := PrivateKey.generate("granter", actions=["grant"]))
    world.grant("old", PIN)
    assert keep_code(world, "new", "old", key=key) == "not_permitted"


@pytest.mark.parametrize("after_s", [0.0, 0.05, 0.12, 0.15, 0.22, 0.3])
def test_a_pin_that_is_typed_during_its_replacement_opens(world, after_s):
    world.grant("old", PIN)
    world.disk.latency_s = 0.1
    world.submit(world.sign("grant", credential="new", kind="pin", replaces="old"))
    world.run(after_s)
    assert (cause(world.present(PIN)), world.door.releases) == ("lock", 1)


def test_a_revocation_says_whether_it_matched_a_grant(world):
    world.grant("cleaner", PIN)
    asked = [("claener", None), ("cleaner", "side"), ("cleaner", None), ("cleaner", "front")]
    matched = [world.command("revoke", door, credential=name)["matched"] for name, door in asked]
    assert matched == [False, False, True, True]


def key_state(world):
    """Whether the alarm is raised, and the grants that the report shows as lost."""
    world.run(11)
    lost = [
        each["credential"] for each in credential_page(world.state_dir, None, 9)[0] if "code_lost" in each
    ]
    return "code_key_lost" in world.status()["alarms"], lost


@pytest.mark.parametrize("left", [None, "", "cut short"])
@pytest.mark.parametrize("granted_meanwhile", [False, True])
def test_a_lost_key_is_an_alarm_and_putting_it_back_mends_it(world, left, granted_meanwhile):
    world.grant("g-1", PIN)
    key = (file := world.state_dir / CODE_KEY_FILE.name).read_text()
    file.unlink() if left is None else file.write_text(left)
    restart(world)
    assert cause(world.present(PIN)) == "unknown_credential"
    if granted_meanwhile:
        world.grant("g-2", OTHER_PIN)
        assert cause(world.present(OTHER_PIN)) == "lock"
    assert key_state(world) == (True, ["g-1"])
    file.write_text(key)
    assert key_state(world) == ((True, ["g-2"]) if granted_meanwhile else (False, []))
    assert cause(world.present(PIN)) == "lock"


def test_grants_that_lost_their_key_can_be_sent_again(world):
    world.grant("g-1", PIN, uses=2)
    world.present(PIN)
    (world.state_dir / CODE_KEY_FILE.name).unlink()
    assert key_state(world) == (True, [])
    restart(world)
    assert cause(world.grant("g-1", PIN, uses=2)) == "stored"
    assert key_state(world) == (False, [])
    assert [cause(world.present(PIN)) for _ in range(2)] == ["lock", "used_up"]
