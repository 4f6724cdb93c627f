"""A short, seeded run of the fuzzing target, which raises on any finding."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import fuzz

TEXT = st.text() | st.sampled_from(["\x01" * 170, "é" * 512, "\U000e0001" * 256])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@pytest.mark.parametrize("parser", fuzz.PARSERS, ids=lambda parser: parser.__name__)
@given(data=st.data())
def test_a_spliced_input_is_taken_or_cleanly_refused(parser, data):
    seed = data.draw(st.sampled_from(fuzz.SEEDS[parser]))
    start = data.draw(st.integers(0, len(seed)))
    spliced = seed[:start] + data.draw(st.binary(max_size=8)) + seed[start + data.draw(st.integers(0, 8)) :]
    assert parser(spliced) is None


@given(st.dictionaries(st.sampled_from([*fuzz.CLAIMS, "sub", "duration_s", "keys", "keys_version"]), VALUES))
def test_any_signed_claims_get_an_answer_that_fits_a_token(changes):
    assert fuzz.signed_claims(json.dumps({**fuzz.CLAIMS, **changes}).encode()) is None
