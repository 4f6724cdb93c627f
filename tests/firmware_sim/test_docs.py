import re

import firmware_sim
from tests.support.programs import ROOT

MANUAL = (ROOT / "docs/simulator.md").read_text(encoding="utf-8")


def test_the_examples_run():
    examples = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})


def test_every_public_class_is_listed():
    assert [name for name in firmware_sim.__all__ if f"| `{name}" not in MANUAL] == []
