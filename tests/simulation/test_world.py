"""The virtual world itself: it runs a real gateway, and its crashes clean nothing up."""

from tests.simulation.world import World

NO_TIMER = {"main": {"driver": "modbus", "link": "tcp://simulated"}}


def test_a_command_opens_the_door_and_reaches_the_broker():
    with World() as world:
        result = world.start().command()
        world.run(5)
        assert (result["outcome"], result["evidence"]) == ("confirmed", "lock")
        assert (world.door.releases, world.door.released) == (1, False)
        assert [event["event"] for event in world.events()] == ["started", "relocked"]


def test_a_crash_leaves_the_relay_on_until_relock_runs():
    with World(NO_TIMER) as world:
        world.start().command()
        world.crash(restart_s=None, relock=False)
        world.run(60)
        assert world.door.released
        world.start().command()
        world.crash(restart_s=None)
        world.run(2)
        assert not world.door.released


def test_a_crash_abandons_queued_disk_jobs():
    with World() as world:
        world.start()
        world.disk.latency_s = 1
        world.submit(token := world.sign())
        world.run(0.1)
        world.crash()
        world.disk.latency_s = 0.002
        world.wait(lambda: world.gateway)
        assert world.door.pulses == 0
        assert world.send(token)["outcome"] == "confirmed"


def test_a_stalled_process_does_nothing_until_it_resumes():
    with World(NO_TIMER) as world:
        world.start().command()
        world.stall(5)
        world.run(4.9)
        assert world.door.released
        world.run(0.5)
        assert not world.door.released
        world.stop()
