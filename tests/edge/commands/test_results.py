"""What a result says beside its verdict."""

from tests.simulation.world import World


def test_a_confirmation_by_the_relay_lists_the_alarm_that_casts_doubt_on_it():
    with World() as world:
        assert "alarms" not in world.start().command()
        world.run(10)
        world.door.jam("released")  # To the gateway, a reversed sensor on a jammed lock looks the same.
        world.run(10)
        result = world.command()
        assert (result["evidence"], result["alarms"]) == ("relay", ["uncommanded_release"])


def test_a_presentation_lists_that_alarm_too():
    with World(readers={"entrance": {"doors": ["front"]}}) as world:
        assert "alarms" not in world.start().present(world.issue_pass())
        world.door.jam("released")
        world.run(10)
        event = world.present(world.issue_pass())
        assert (event["evidence"], event["alarms"]) == ("relay", ["uncommanded_release"])
