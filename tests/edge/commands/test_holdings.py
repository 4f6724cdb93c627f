"""The digest, the report `holdings`, and the ids of lockdowns."""

import contextlib
import functools
import operator
import sqlite3

import pytest

from gateway.edge.journal.state_files import CODE_KEY_FILE, LOCKDOWN_FILE
from gateway.protocol.holdings import BUCKETS, fingerprint
from tests.edge.entry.test_credentials import DOORS, PIN, READERS, cause
from tests.simulation.world import World


@pytest.fixture
def world():
    with World(doors=DOORS, readers=READERS) as world:
        yield world.start()


def ask(world, **query):
    return world.command("inspect", None, report="holdings", query=query)["report"]


def listed(world):
    """All items, after checking that both kinds of sum fit them."""
    items, query = [], {"buckets": list(range(BUCKETS))}
    while query:
        page = ask(world, **query)
        items, query = items + page["items"], page["next"]
    buckets = [int(each, 16) for each in ask(world, sums=True)["sums"].values()]
    for parts in (map(fingerprint, items), buckets):
        assert f"{functools.reduce(operator.xor, parts, 0):x}" == ask(world)["sum"]
    return items


def test_each_change_moves_the_digest_and_neither_an_opening_nor_a_restart_does(world):
    world.run(2)
    digests = [world.status()["digest"]]
    for change in (
        lambda: world.grant("a", PIN, uses=5),
        lambda: world.command("grant", credential="b", kind="pin", replaces="a"),
        lambda: world.command("revoke", None, credential="other"),
        lambda: world.command("lockdown"),
        lambda: world.command("resume"),
        lambda: world.command("set_schedule", schedule_version=1),
        lambda: world.command("configure", None, config_version=1, settings={}),
    ):
        assert cause(change()) == "stored"
        digests.append(world.status()["digest"])
    assert len(set(digests)) == len(digests)
    assert world.present(PIN)["outcome"] == world.command()["outcome"] == "confirmed"
    world.stop()
    assert world.start().status()["digest"] == digests[-1]
    assert {(each["credential"], each.get("revoked")) for each in listed(world)} == {
        ("a", True),
        ("b", None),
        ("other", True),
    }


def test_a_lost_key_shows_in_the_items(world):
    world.grant("a", PIN)
    world.stop()
    (world.state_dir / CODE_KEY_FILE.name).unlink()
    world.start().run(2)
    assert listed(world)[0]["code_lost"] is True
    world.grant("a", PIN)
    assert "code_lost" not in listed(world)[0]


@pytest.mark.parametrize("was_summed", [False, True])
def test_what_an_earlier_release_stored_is_summed_after_the_start(world, was_summed):
    if was_summed:
        world.grant("a", PIN)
    world.stop()
    with contextlib.closing(sqlite3.connect(world.state_dir / "journal.sqlite")) as db, db:
        db.executemany("INSERT INTO revocations VALUES (?, 'front', NULL)", [(n,) for n in range(900)])
        if not was_summed:
            db.execute("DELETE FROM unsummed")
    assert ask(world.start())["sum"] is None
    world.run(3)
    assert len(listed(world)) == 900 + was_summed


@pytest.mark.parametrize("query", [{"buckets": [BUCKETS]}, {"buckets": "1"}, {"schedule": []}, {"x": 1}])
def test_a_bad_query_is_refused(world, query):
    assert cause(world.command("inspect", None, report="holdings", query=query)) == "invalid_command"


def test_a_resume_ends_only_the_lockdowns_that_it_names(world):
    world.command("lockdown", None, lockdown_id="known")
    world.command("lockdown", "front")
    world.stop()
    known, other = world.start().status()["lockdowns"]
    assert cause(world.command("resume", None, ends=[known])) == "lockdown"
    assert ask(world)["lockdowns"] == {"known": [], other: ["front"]}
    assert cause(world.command()) == "lockdown"
    assert cause(world.command("resume", None, ends=[other])) == "stored"
    assert world.command()["outcome"] == "confirmed"


def test_a_lockdown_of_an_earlier_release_has_an_id_and_the_ids_stay_few(world):
    world.stop()
    LOCKDOWN_FILE.write(world.state_dir, '{"format": 1, "doors": ["front"]}')
    assert world.start().status()["lockdowns"] == ["unnamed"]
    for _ in range(105):
        world.command("lockdown")
    assert len(world.status()["lockdowns"]) == 100
