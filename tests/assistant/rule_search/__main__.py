"""Measures the rule search: python -m tests.assistant.rule_search RULES_FOLDER QUESTIONS_FILE

Each line of the file is `question | heading`. Give several headings if any of them answers the question,
and `-` if no rule does. Lines that begin with # are skipped.
"""

import sys
from pathlib import Path

from tests.assistant.rule_search import measure

if len(sys.argv) != 3:
    sys.exit(__doc__)
verdicts = measure(Path(sys.argv[1]), Path(sys.argv[2]))
for verdict in ("wrong", "none"):
    for line in verdicts[verdict]:
        print(f"{verdict}: {line}")
print(", ".join(f"{verdict}: {len(lines)}" for verdict, lines in verdicts.items()))
