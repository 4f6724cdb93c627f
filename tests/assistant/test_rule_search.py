from pathlib import Path

from gateway.assistant.tools.rules import Rules
from tests.assistant import rule_search

HERE = Path(rule_search.__file__).parent


def test_no_question_gets_a_wrong_rule():
    verdicts = rule_search.measure(HERE / "rules", HERE / "questions.txt")
    assert verdicts["wrong"] == []
    assert len(verdicts["none"]) <= len(verdicts["right"]) / 5


def test_each_heading_finds_its_whole_section(tmp_path):
    long = "\n\n".join(["Sort it. " * 40] * 3)
    (tmp_path / "a.md").write_text(
        f"No heading is here.\n\n## Rubbish\n{long}\n## Rules\nBe kind.\n## 饮食\n请到休息区。"
    )
    rules = Rules(tmp_path)
    assert rules.headings("zh") == ["饮食"]
    headings = rules.headings("en", "where is the bin")
    assert headings == ["Rubbish", "No heading is here.…", "Rules"]
    assert [len(rules.search(each)[0].text.splitlines()) for each in headings] == [3, 1, 1]
    rules.close()
