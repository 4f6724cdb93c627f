from tests.benchmarks.figures import Plan
from tests.benchmarks.journals import count_rows, fill_with_commands
from tests.benchmarks.latency import race
from tests.benchmarks.rig import Rig


def test_gateway_and_floor_release_once_for_each_timed_command(tmp_path):
    # A long pulse, so that readback sees it on a loaded machine.
    with Rig(tmp_path, Plan(warm_up_rounds=0, pulse_s=1)) as rig:
        gateway, floor = rig.store(), rig.store()
        fill_with_commands(gateway, 100)
        timed = race(2, gateway.run_gateway(), floor.run_floor())

        assert [[each.result["outcome"] for each in side] for side in timed] == [["confirmed"] * 2] * 2
        assert (gateway.releases, floor.releases) == (2, 2)
        assert count_rows(gateway, "commands") == 102
