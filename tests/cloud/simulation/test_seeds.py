"""A quick, fixed set of seeds. `python -m tests.cloud.simulation --seed N` shows any of them step by step."""

import pytest

from tests.cloud.simulation.run import run


@pytest.mark.parametrize("seed", [2])
def test_every_promise_holds_and_the_page_is_true(seed):
    report = run(seed)
    assert report.breaches == []
    assert report.figures["revoked codes tried"]
    assert not report.figures["pages with an alert out"]


def test_a_journal_that_went_back_and_grew_again_behind_an_older_database_loses_no_record():
    """Seeds 22 and 27, cut down."""
    report = run(0, f"grant grant take_backup roll_back {'other_grants ' * 6} restore_database calm")
    assert report.breaches == []
