"""Files that people write."""

import pytest

from gateway.common.files import read_json
from gateway.errors import UserError


@pytest.mark.parametrize(
    "text", ['{"closed": ["2027-01-01"], "closed": []}', '{"weekly": [{"closed": 1, "clos\\u0065d": 1}]}']
)
def test_a_repeated_key_is_refused_at_any_depth(text, tmp_path):
    (path := tmp_path / "hours.json").write_text(text)
    with pytest.raises(UserError, match=r"hours\.json: the key 'closed' appears twice"):
        read_json(path, dict)
