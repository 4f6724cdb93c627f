"""The last check on a model's own words, with `free_text`. No turn about the door shows any."""

import re
import unicodedata

from gateway.assistant.text import HAN, Language, any_of, fold

MAX_PROSE_CHARS = 1500

_HOURS = re.compile(
    r"(?:we(?:'re| are)?|(?:store|shop|room) (?:is )?) ?opens? "
    r"(?=(?:from|at|until|between) [0-9]|daily|every day|24)|opening (?:hours|times)"
    r"|(?<=[点时0-9])半? ?[开关]门(?!了|成功)|[开关]门时间|门店|开放|开始|离开|开水|开心|进行"
)
# The subject is barred, not just the claim: "step inside" and "all set" say that it opened, too.
_DOOR_TALK = re.compile(
    any_of(
        r"door|lock(?!er)|open|latch|\bgate|entr[ay]|\benter|inside|indoors|releas|access|admit|buzz|relay|ajar",
        r"\b(?:push|pull|handle|knob|done|granted|success\w*|succeeded|worked|proceed|through|ahead|bolt)\b",
        r"\b(?:come|go|step|walk|head|get|let|welcome|you're|you are|hop|make)(?: [\w']+){0,3} in(?:to)?\b",
        r"in you (?:go|come)|all set|good to go|free to go|way is|is clear|taken care|try (?:it )?now|sorted",
        r"\b(?:booked|reserved|confirmed|cancell?ed|extended)\b",
        "[门锁开进推拉🚪🔓✅]|入内|入场|入座|里[面边]请|放行|通行|成功|搞定|好了|好啦|可以了|完成|已为|已帮|已经?(?:处理|预[约订]|执行|解|取消|延|续)",
    )
)
_DENIAL = re.compile(r"fail|\b(?:not|cannot|unable)\b|n't|失败|无法|未能|没能|不能|没有|打不开")
_ENGLISH = re.compile(
    r"\b(?:the|is|are|we|you|your|i|it|to|of|and|for|at|from|can|how|what|hi|hello|yes|thanks|our|with)\b"
)


def safe_to_show(text: str, language: Language, *, door_confirmed: bool = False) -> bool:
    folded = fold(text)
    if not folded.strip() or len(text) > MAX_PROSE_CHARS:
        return False
    if door_confirmed:
        return not _DENIAL.search(folded)
    # Words that these patterns cannot read, in another language or in look-alike letters, are not shown.
    unreadable = any(unicodedata.category(each)[0] in "LM" for each in re.sub(f"[a-z{HAN}]", "", folded))
    if len(re.findall("[a-z]+", folded)) > 2 and not re.search(f"[{HAN}]", folded):
        unreadable = unreadable or not _ENGLISH.search(folded)
    if unreadable or (language == "en" and re.search(f"[{HAN}]", folded)):
        return False
    return not _DOOR_TALK.search(_HOURS.sub(" ", re.sub(r"[*_`~]", "", folded)))
