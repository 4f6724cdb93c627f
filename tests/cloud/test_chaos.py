import pytest

from tests.cloud.chaos import Run


@pytest.mark.timeout(400)
async def test_killing_each_part_in_turn_loses_and_doubles_nothing(tmp_path):
    run = await Run(stores=5, callers=2, seed=1, absent_during=["database"]).play(tmp_path, rounds=1)
    assert run.broken == []
    assert run.counts["openings confirmed"] > 0
    assert run.counts["alerts and all-clears"] > 2
