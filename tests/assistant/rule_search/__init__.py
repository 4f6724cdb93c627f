"""The rules and questions here are model-written and model-labelled, and the search was tuned on them."""

import contextlib

from gateway.assistant.tools.rules import Rules


def measure(folder, questions):
    """The questions by verdict. `none` means that a rule answers the question, and none was shown."""
    verdicts = {"right": [], "wrong": [], "none": [], "rightly none": []}
    with contextlib.closing(Rules(folder)) as rules:
        known = {each.split(" › ")[-1] for language in ("en", "zh") for each in rules.headings(language)}
        for line in questions.read_text(encoding="utf-8-sig").splitlines():
            if not line.strip() or line.startswith("#"):
                continue
            question, *labels = (part.strip() for part in line.split("|"))
            if not labels or set(labels) - known - {"-"}:
                raise SystemExit(f"{line}: after each |, write one of the rules' headings, or -")
            shown = [each.heading.split(" › ")[-1] for each in rules.search(question)]
            if shown:
                verdicts["right" if shown[0] in labels else "wrong"].append(f"{line} (shown: {shown[0]})")
            else:
                verdicts["rightly none" if "-" in labels else "none"].append(line)
    return verdicts
