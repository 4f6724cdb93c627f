"""Passes, PINs and cards, from a reader's code to the simulated lock."""

import pytest
from joserfc.jwk import ECKey

from gateway.edge.journal import grants
from gateway.edge.journal.credential_report import credential_page
from gateway.protocol.codes import encrypt_code
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action
from tests.simulation.world import CLOUD_KEY, World
from tests.support.store import SENSORS

PIN, DAY = "20481357", 86400
FRONT = {
    "board": "main",
    "relay": 1,
    "pulse_s": 1,
    **{s: SENSORS[s] for s in ("lock_sensor", "door_contact")},
}
DOORS = {"front": FRONT, "side": {"board": "main", "relay": 2}, "back": {"board": "main", "relay": 3}}
READERS = {"entrance": {"doors": ["front", "side"], "digits": "pin"}}


@pytest.fixture
def world():
    with World(doors=DOORS, readers=READERS) as world:
        yield world.start()


def cause(claims):
    return claims.get("evidence") or claims["reason"]


def restart(world):
    world.crash()
    world.wait(lambda: world.gateway)


def rotate(world, *keys):
    version = world.status()["keys_version"] + 1
    jwks = [key.public().to_jwk() for key in (CLOUD_KEY, *keys)]
    assert cause(world.command("set_keys", None, keys=jwks, keys_version=version)) == "stored"


def test_a_pass_opens_while_the_broker_is_down_and_its_event_comes_later(world):
    world.broker.set_up(False)
    world.readers["entrance"].send("pass", world.issue_pass(jti="p-1", sub="ann"))
    world.run(5)
    assert (world.door.pulses, world.readers["entrance"].shown) == (1, ["confirmed"])
    world.broker.set_up(True)
    world.run(1)
    (event,) = world.events("presented")
    wanted = {"reader": "entrance", "via": "pass", "door": "front", "credential": "p-1", "sub": "ann"}
    assert event.items() >= {**wanted, "outcome": "confirmed", "evidence": "lock"}.items()


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        (lambda now: {"nbf": now - 60, "exp": now}, "expired"),
        (lambda now: {"nbf": now + 3}, "not_yet_valid"),
        (lambda now: {"iat": now + 6}, "not_yet_valid"),
        (lambda now: {"iat": now - 10}, "credentials_lost"),
        (lambda now: {"exp": now + 32 * DAY}, "invalid_command"),
        (lambda now: {"door": "back"}, "wrong_door"),
        (lambda now: {"door": "roof"}, "wrong_door"),
        (lambda now: {"aud": "store-18"}, "unknown_credential"),
        (lambda now: {"key": PrivateKey.generate("cloud-1", actions=["pass"])}, "unknown_credential"),
    ],
)
def test_a_bad_pass_opens_nothing(world, claims, reason):
    event = world.present(world.issue_pass(**claims(world.true_time())))
    assert (event["outcome"], event["reason"]) == ("failed", reason)
    assert sum(door.pulses for door in world.site.doors.values()) == 0


def test_a_new_pass_opens_though_the_clouds_clock_is_a_little_ahead(world):
    now = world.true_time() + 4
    assert cause(world.present(world.issue_pass(iat=now, nbf=now))) == "lock"


def test_a_pass_is_no_command_and_a_command_no_pass(world):
    assert world.send(world.issue_pass(action="open")) == {"refusal": "malformed"}
    assert cause(world.command("pass")) == "invalid_command"
    assert cause(world.present(world.sign())) == "unknown_credential"
    assert world.door.pulses == 0


@pytest.mark.parametrize("rights", [{"actions": ["open"]}, {"actions": ["pass"], "doors": ["side"]}])
def test_a_key_needs_the_action_and_the_door(world, rights):
    rotate(world, key := PrivateKey.generate("limited", **rights))
    assert cause(world.present(world.issue_pass(key=key))) == "not_permitted"


def test_uses_are_counted_across_restarts(world):
    token = world.issue_pass(uses=2)
    causes = []
    for _ in range(3):
        causes.append(cause(world.present(token)))
        restart(world)
    assert (causes, world.door.pulses) == (["lock", "lock", "used_up"], 2)


def test_a_crash_after_the_commit_reports_interrupted_and_keeps_the_use(world):
    token = world.issue_pass(jti="p-1", uses=1)
    world.readers["entrance"].send("pass", token)
    world.wait(lambda: world.door.pulses)
    restart(world)
    world.run(3)
    (event,) = world.events("presented")
    assert (event["outcome"], event["reason"], event["credential"]) == ("unknown", "interrupted", "p-1")
    assert cause(world.present(token)) == "used_up"


def test_a_use_that_let_nobody_in_is_always_given_back(world):
    token = world.issue_pass(uses=1)
    world.bus.unplug()
    assert {cause(world.present(token)) for _ in range(5)} == {"device_unreachable"}
    world.bus.plug()
    world.run(5)
    world.door.jam()
    assert {cause(world.present(token)) for _ in range(5)} == {"lock_did_not_release"}
    world.door.jam(None)
    assert [cause(world.present(token)) for _ in range(2)] == ["lock", "used_up"]


def test_a_cut_lock_sensor_without_a_witness_spends_the_use():
    with World(sensors=["lock_sensor"], readers={"entrance": {"doors": ["front"]}}) as world:
        world.start().door.cut_wire("lock_sensor")
        token = world.issue_pass(uses=1)
        first, second = world.present(token), world.present(token)
        assert (first["outcome"], cause(first), cause(second)) == (
            "unknown",
            "lock_did_not_release",
            "used_up",
        )
        assert world.door.releases == 1


@pytest.mark.parametrize("fault", ["error", "full", "lying"])
def test_a_failing_disk_opens_nothing_and_costs_no_use(world, fault):
    token = world.issue_pass(uses=1)
    world.run(2)
    world.disk.fail(fault)
    world.readers["entrance"].send("pass", token)
    world.run(5)
    world.disk.fail(None)
    world.run(5)
    assert ([cause(each) for each in world.events("presented")], world.door.pulses) == (
        ["journal_unavailable"],
        0,
    )
    assert cause(world.present(token)) == "lock"


def test_lockdown_refuses_and_costs_no_use(world):
    token = world.issue_pass(uses=1)
    world.command("lockdown")
    assert cause(world.present(token)) == "lockdown"
    world.command("resume")
    assert cause(world.present(token)) == "lock"


def test_a_code_from_before_a_freeze_opens_nothing_later(world):
    world.readers["entrance"].send("pass", world.issue_pass())
    world.run(0.001)
    world.stall(30)
    world.run(40)
    assert ([cause(each) for each in world.events("presented")], world.door.pulses) == (["busy"], 0)


def test_a_revocation_stops_a_use_that_waits_for_the_board(world):
    world.bus.unplug()
    world.run(0.5)
    world.disk.latency_s = 0.1
    world.readers["entrance"].send("pass", world.issue_pass(jti="p-1"))
    assert cause(world.command("revoke", None, credential="p-1")) == "stored"
    world.bus.plug()
    world.run(10)
    assert world.door.pulses == 0


def test_a_grant_never_changes(world):
    first = world.grant("g-1", PIN, sub="ann", uses=2)
    assert (cause(first), first["credential"]) == ("stored", "g-1")
    assert world.present(PIN).items() >= {"via": "pin", "credential": "g-1", "sub": "ann"}.items()
    assert cause(world.grant("g-1", PIN, sub="ann", uses=2)) == "stored"
    assert cause(world.grant("g-1", PIN, sub="ann", uses=3)) == "credential_exists"
    assert cause(world.grant("g-1", "11223344", sub="ann", uses=2)) == "credential_exists"
    assert cause(world.grant("g-2", PIN)) == "code_in_use"
    restart(world)
    assert [cause(world.present(PIN)) for _ in range(2)] == ["lock", "used_up"]
    assert cause(world.grant("g-2", PIN)) == "stored"
    assert world.present(PIN)["credential"] == "g-2"


def test_an_expired_grant_frees_its_code(world):
    world.grant("g-1", PIN, valid_until=world.true_time() + 5)
    world.run(5)
    assert cause(world.present(PIN)) == "expired"
    assert cause(world.grant("g-2", PIN)) == "stored"
    assert cause(world.present(PIN)) == "lock"


def test_a_card_is_not_a_pin(world):
    world.grant("g-1", "0020481357", kind="card")
    assert cause(world.present(PIN, "pin")) == "unknown_credential"
    assert world.present(PIN, "card").items() >= {"via": "card", "outcome": "confirmed"}.items()


def test_a_credential_is_known_by_door_and_id(world):
    for door in ("side", "front", "back"):
        assert cause(world.grant("g-1", PIN, door)) == "stored"
    assert world.present(PIN)["door"] == "front"
    world.command("revoke", "front", credential="g-1")
    assert world.present(PIN).items() >= {"door": "side", "outcome": "confirmed"}.items()
    assert world.command("revoke", None, credential="g-1")["credential"] == "g-1"
    assert cause(world.present(PIN)) == "revoked"
    assert cause(world.grant("g-1", PIN)) == "revoked"
    world.grant("g-2", "11223344", "back")
    assert cause(world.present("11223344")) == "wrong_door"


def test_hours_limit_a_grant(world):
    # The simulation starts on a Friday, at 16:00 in Shanghai.
    weekly = [{"days": ["fri"], "from": "15:00", "to": "16:01"}]
    world.grant("g-1", PIN, hours={"time_zone": "Asia/Shanghai", "weekly": weekly})
    assert cause(world.present(PIN)) == "lock"
    world.run(60)
    assert cause(world.present(PIN)) == "outside_hours"


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        ({"code": PIN}, "undecryptable"),
        ({"code": encrypt_code(PIN, ECKey.generate_key("P-256").as_dict())}, "undecryptable"),
        ({"digits": "12345"}, "invalid_command"),
        ({"code": None}, "invalid_command"),
        ({"kind": "pass"}, "invalid_command"),
        ({"kind": ["pin"]}, "invalid_command"),
        ({"credential": 7}, "invalid_command"),
        ({"uses": 0}, "invalid_command"),
        ({"valid_from": 20, "valid_until": 10}, "invalid_command"),
        ({"hours": {}}, "invalid_command"),
        ({"door": "roof"}, "unknown_door"),
    ],
)
def test_a_bad_grant_stores_nothing(world, claims, reason):
    code = encrypt_code(claims.get("digits", PIN), world.status()["enc_key"])
    result = world.command("grant", **{"credential": "g-1", "kind": "pin", "code": code, **claims})
    assert (cause(result), credential_page(world.state_dir, None, 9)) == (reason, ([], None))
    assert PIN not in result["detail"]


def test_a_grant_ends_with_its_key_and_revives_under_a_new_one(world):
    old, same_name = (PrivateKey.generate("desk", actions=list(Action)) for _ in range(2))
    rotate(world, old)
    world.grant("g-1", PIN, key=old, uses=2)
    token = world.issue_pass(key=old)
    assert cause(world.present(PIN)) == "lock"
    rotate(world, same_name)
    assert (cause(world.present(PIN)), cause(world.present(token))) == ("not_permitted", "unknown_credential")
    assert cause(world.grant("g-1", PIN, uses=2)) == "stored"
    assert [cause(world.present(PIN)) for _ in range(2)] == ["lock", "used_up"]


def test_a_full_gateway_refuses_grants_until_one_ends(world, monkeypatch):
    monkeypatch.setattr(grants, "MAX_LIVE_GRANTS", 3)
    causes = [cause(world.grant(f"g-{n}", f"1000000{n}")) for n in (1, 2, 3, 4, 3)]
    assert causes == ["stored", "stored", "stored", "credentials_full", "stored"]
    world.command("revoke", credential="g-1")
    assert cause(world.grant("g-4", "10000004")) == "stored"


def test_a_lost_journal_refuses_older_passes_but_not_those_issued_since(world):
    old = world.issue_pass(jti="p-1")
    world.grant("g-1", PIN)
    world.command("revoke", credential="p-1")
    world.run(10)
    world.stop()
    world.lose_journal()
    reissued = world.start().issue_pass()
    assert cause(world.present(reissued)) == "credentials_lost"
    world.run(70)
    causes = [cause(world.present(each)) for each in (old, PIN, reissued)]
    assert causes == ["credentials_lost", "unknown_credential", "lock"]


def test_revocations_and_counts_are_kept_for_two_years(world):
    token = world.issue_pass(jti="p-1", uses=1)
    world.grant("kept", PIN, uses=2)
    world.grant("ended", "11223344")
    world.command("revoke", None, credential="ended")
    assert [cause(world.present(each)) for each in (token, PIN)] == ["lock", "lock"]

    def listed_after(days, error_days=0):
        world.stop()
        world.run(days * DAY)
        world.clock_error_s = error_days * DAY
        world.start().run(2)
        return [(item["credential"], item["used"]) for item in credential_page(world.state_dir, None, 9)[0]]

    everything = [("ended", 0), ("ended", 0), ("kept", 1), ("p-1", 1)]
    assert listed_after(0, 800) == listed_after(1) == listed_after(728) == listed_after(0, 800) == everything
    assert listed_after(4) == [("kept", 1)]
    # The clock goes back, and the pass is within its time again.
    listed_after(0, -733)
    assert cause(world.present(token)) == "credentials_lost"


def test_the_report_is_paged_and_shows_no_code(world):
    world.grant("a", PIN, sub="ann", uses=2)
    world.command("revoke", None, credential="b")
    world.present(world.issue_pass(jti="c"))
    first, after = credential_page(world.state_dir, None, 2)
    grant = {"kind": "pin", "sub": "ann", "uses": 2, "key_id": "cloud-1"}
    assert first == [
        {"credential": "a", "door": "front", "used": 0, "revoked": False, **grant},
        {"credential": "b", "door": None, "used": 0, "revoked": True},
    ]
    last = {"credential": "c", "door": "front", "used": 1, "revoked": False}
    assert credential_page(world.state_dir, after, 2) == ([last], None)
