"""A wrong clock destroys nothing, and a journal that it dated works again once it is right."""

import pytest

from tests.edge.entry.test_credentials import DAY, PIN, cause
from tests.simulation.world import World


def store(error_s=0):
    world = World(gateway={"clock": "auto"}, readers={"entrance": {"doors": ["front"]}})
    world.clock_error_s = error_s
    return world


def start_again(world, after_s=0, error_s=0):
    world.stop()
    world.run(after_s)
    world.clock_error_s = error_s
    world.start().run(2)


def answering(world, **claims):
    """As a cloud does: a challenge is answered with the same id and exp."""
    claims = {"jti": f"at-{world.now}", "exp": world.true_time() + 10, **claims}
    result = world.command(**claims)
    return world.command(**claims, nonce=result["nonce"]) if "nonce" in result else result


@pytest.mark.parametrize("error_days", [100, 800, -800])
def test_a_start_with_a_wrong_clock_loses_nothing(error_days):
    with store() as world:
        world.start().grant("month", PIN, valid_until=world.true_time() + 30 * DAY)
        world.command("revoke", None, credential="ended")
        ended, once = world.issue_pass(jti="ended"), world.issue_pass(uses=1)
        assert cause(world.present(once)) == "lock"
        before = world.stored()
        for error_s in (error_days * DAY, error_days * DAY, 0):
            start_again(world, error_s=error_s)
        assert world.stored()[: len(before)] == before
        assert [cause(world.present(each)) for each in (PIN, ended, once)] == ["lock", "revoked", "used_up"]


def test_a_revocation_that_a_slow_clock_dated_is_not_old():
    with store() as world:
        start_again(world.start(), 800 * DAY)
        world.clock_error_s = -790 * DAY
        slow = world.true_time() + world.clock_error_s
        assert cause(world.command("revoke", None, credential="ended", iat=slow, exp=slow + 9)) == "stored"
        start_again(world)
        assert cause(world.present(world.issue_pass(jti="ended"))) == "revoked"


def test_an_old_record_stays_until_it_is_delivered():
    with store() as world:
        world.broker.set_up(False)
        world.start().command()
        before = world.stored()
        for after_s in (DAY, 91 * DAY):
            start_again(world, after_s)
        assert world.stored()[: len(before)] == before
        world.broker.set_up(True)
        world.run(5)
        start_again(world)
        assert set(before) <= {token for _, token in world.broker.received} - set(world.stored())


def test_a_fast_clock_does_not_forget_an_id_that_is_still_ahead():
    with store() as world:
        ahead = world.start().true_time() + 200 * DAY
        assert cause(world.command(iat=ahead, exp=ahead + 9)) == "not_yet_valid"
        for after_s, error_s in ((DAY, 0), (91 * DAY, 800 * DAY), (0, 0)):
            start_again(world, after_s, error_s)
        assert cause(world.command()) == "lock"


@pytest.mark.parametrize("restarts", [False, True])
def test_a_first_journal_that_a_fast_clock_dated_works_once_it_is_right(restarts):
    with store(DAY) as world:
        earlier = world.sign(iat=world.true_time() - 20, exp=world.true_time() - 20)
        world.start().run(20)
        token = world.issue_pass()
        world.command("lockdown", iat=world.true_time() + DAY, exp=world.true_time() + DAY + 9)
        world.run(20)
        world.clock_error_s = 0
        start_again(world) if restarts else world.run(1.1)
        assert world.command("resume")["outcome"] == "confirmed"
        causes = [cause(each) for each in (world.present(token), world.command(), world.send(earlier))]
        assert causes == ["lock", "lock", "journal_lost"]


def test_the_date_comes_back_after_a_slow_clock():
    with store() as world:
        earlier = world.sign(iat=world.true_time() - 20, exp=world.true_time() - 20)
        start_again(world.start(), error_s=-DAY)
        start_again(world)
        assert cause(world.send(earlier)) == "journal_lost"


@pytest.mark.parametrize(("dated_by_s", "then_s"), [(DAY, 0), (0, -80), (DAY, -80)])
def test_after_a_loss_only_the_cloud_can_move_the_date_back(dated_by_s, then_s):
    with store() as world:
        ran = {"jti": "ran", "exp": world.start().true_time() + 60}
        world.send(token := world.sign(**ran))
        world.stop()
        world.lose_journal()
        world.clock_error_s = dated_by_s
        world.start().run(70)
        for world.clock_error_s in (then_s, 0):
            world.run(1.1)
            assert world.send(token)["outcome"] in ("pending", "unknown")
            assert cause(world.command(**ran, iat=ran["exp"])) == "journal_lost"
        assert world.door.pulses == 1
        assert cause(answering(world)) == "lock"
        assert cause(world.command(**ran, iat=ran["exp"])) == "journal_lost"
        assert [cause(world.present(world.issue_pass())), cause(world.command())] == ["lock", "lock"]
