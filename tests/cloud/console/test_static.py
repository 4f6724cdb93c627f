"""The page's files."""

import re
from pathlib import Path

from gateway.cloud import console
from gateway.edge import doctor
from gateway.edge.core.entry_time import RtcProblem
from gateway.protocol.names import Action, Alarm, EventName, Mode, ModeReason, Reason, Refusal, Via

STATIC = Path(console.__file__).with_name("static")
_TEXT = r'"((?:[^"\\]|\\.)*)"'
ENTRIES = [
    entry
    for path in STATIC.glob("words/*.js")
    for entry in re.findall(
        rf'^  "?([\w.]+)"?: \[\s*{_TEXT},\s*{_TEXT},?\s*\]', path.read_text(), re.MULTILINE
    )
]
WORDS = {key: pair for key, *pair in ENTRIES}


def test_every_name_of_the_protocol_has_words():
    kinds = {
        "action": set(Action) - {Action.PASS},
        "alarm": Alarm,
        "event": EventName,
        "mode": Mode,
        "modeReason": ModeReason,
        "reason": [*Reason, *Refusal],
        "via": Via,
    }
    assert {f"{kind}.{name}" for kind, names in kinds.items() for name in names} - WORDS.keys() == set()


def test_every_text_is_in_both_languages():
    used = {key for path in STATIC.rglob("*.js") for key in re.findall(r'\bt\("([\w.]+)"', path.read_text())}
    assert used - WORDS.keys() == set()
    assert len(ENTRIES) == len(WORDS)
    for key, (english, chinese) in WORDS.items():
        assert set(re.findall(r"\{\d\}", english)) == set(re.findall(r"\{\d\}", chinese)), key
        assert re.search("[\u4e00-\u9fff]", chinese) or key == "otherLanguage", key


def test_every_finding_of_doctor_has_chinese():
    source = "".join(path.read_text() for path in Path(doctor.__file__).parent.glob("*.py"))
    codes = set(re.findall(r'\.(?:note|warning|fault)\(\s*"(\w+)"', source))
    codes |= {f"rtc_{each.name.lower()}" for each in RtcProblem}
    chinese = set(re.findall(r"^  (\w+): \[", (STATIC / "store/findings-zh.js").read_text(), re.MULTILINE))
    assert len(codes) > 60
    assert codes - chinese - set(Alarm) == set()
    assert {f"advice.{name}" for name in Alarm} <= WORDS.keys()


async def test_the_page_may_load_nothing_from_elsewhere_and_cannot_be_framed(rig):
    reply = await rig.client_for(None).get("/", follow_redirects=True)
    assert reply.url.path == "/console/"
    policy = dict(each.split(" ", 1) for each in reply.headers["content-security-policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert set(" ".join(policy.values()).split()) == {"'none'", "'self'", "'script'", "blob:"}
