"""Which settings may leave the store."""

import tomllib

import pytest

from gateway.edge.reports.redaction import REMOVED, Redactor
from tests.support.programs import ROOT

EXAMPLES = [
    each for each in sorted((ROOT / "config").glob("*.toml")) if "[gateway]" in each.read_text("utf-8")
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_the_doors_of_every_example_are_kept_whole(example):
    written, kept = tomllib.loads(example.read_text("utf-8")), Redactor(example).settings
    assert "unknown key" not in str(kept)
    assert [kept.get(table) for table in ("doors", "door_ranges")] == [
        written.get(table) for table in ("doors", "door_ranges")
    ]


def test_a_client_id_is_removed_since_it_may_hold_a_token():
    assert Redactor(ROOT / "config/hosted-broker.toml").settings["mqtt"]["client_id"] == REMOVED
