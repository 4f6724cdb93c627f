"""What a question about the house rules is about. A customer seldom uses the rule's own words."""

import re
from pathlib import Path

import rjieba

from gateway.assistant.text import HAN, fold

_IGNORED = re.compile(
    "three|four|five|six|eight|ten|half|minutes?|borrow|throw|wear|ask|see|look|try|wondering|question|actually"
    "|有人|别人|一下子|扣钱|弄|需不需要|要不要|会不会|问问|想问|咨询|应该|怎样|行不行|好不好|自己"
    "|a|an|the|is|are|am|was|were|be|been|being|do|does|did|can|could|may|might|will|would|should|must|i|me"
    "|my|we|us|our|you|your|it|its|s|t|m|d|ll|ve|re|he|she|they|them|his|her|their|to|of|in|on|at|for|and"
    "|or|but|not|no|there|here|this|that|these|those|what|whats|which|how|where|when|why|who|have|has|had"
    "|any|about|please|tell|with|if|get|got|so|from|by|allowed|allow|permitted|hi|hello|hey|thanks?|ok|okay"
    "|yes|good|fine|possible|don|doesn|isn|can't|some|someone|somewhere|something|anywhere|anything|just"
    "|also|too|very|really|still|up|out|into|inside|as|than|then|while|during|until|till|before|after|per"
    "|one|two|own|go|going|come|coming|make|put|find|give|offer|provide|provided|accept|happens?|works?|guys"
    "|way|much|many|long|old|now|today|tonight|tomorrow|next|around|along|kind|sort|u|pls|only|other"
    "|another|all|each|let|keep|leave|stay|buy|order|请问|可不可以|可以?|不?能|能不能|能否|是否|没?有"
    "|有没有|是不是|什么|怎么[样办]?|如何|多[少久]|你们|我们|这[里儿边]|一下|[你您]好|谢谢|在?哪[里儿]?"
    "|好的|提供|允许|支持|东西|地方|里面|进[去来]|[今明]天|时候|的话|不行|办法"
)
# These fit almost any rule, so they count only in a question that has no other words.
_WEAK = re.compile(
    "rules?|policy|house|store|shop|study|room|seats?|desks?|book|booking|time|hours?|days?|night|morning"
    "|evening|yesterday|whole|hourly|daily|running|play|full|bring|take|use|need|want|like|free|near"
    "|available|know|place|area|people|person|pay|stuff|things?|规[则定]|政策|店[里内]|门店|自习室?|学习"
    "|座位|位[置子]|预[约订定]|时间|小时|免费|需要|知道|使用|携带|[一全]天|[早晚]上"
)
# jieba's tags for nouns, verbs, names and idioms. Other kinds of word name no subject.
_MEANINGFUL = ("n", "v", "l", "i", "j", "b")


def _topics(lines: str) -> dict[str, re.Pattern[str]]:
    def pattern(line: str) -> re.Pattern[str]:
        english, chinese = re.split(rf"\|(?=[^|a-z]*[{HAN}])", line, maxsplit=1)
        return re.compile(f"(?<![a-z])(?:{english})(?:e?s|ed|ing)?(?![a-z])|{chinese}")

    return {line: pattern(line) for line in lines.splitlines() if not line.startswith("#")}


SUBJECTS, ASPECTS = map(_topics, Path(__file__).with_name("rule_topics.txt").read_text("utf-8").split("\n\n"))


def normal(text: str) -> str:
    return re.sub("wi[- ]fi", "wifi", fold(text))


def topics(text: str) -> tuple[set[str], str]:
    """The topics of a text in its normal form, and the text without their words."""
    found: set[str] = set()
    for kind in (SUBJECTS, ASPECTS):
        spans = [(*match.span(), name) for name, pattern in kind.items() for match in pattern.finditer(text)]
        for start, end, name in spans:
            # 电动车停哪 is about bicycles, and "heat up" is not about the heating.
            if not any(a <= start < b and b - a > end - start for a, b, _ in spans):
                found.add(name)
        for start, end, _ in spans:
            text = f"{text[:start]}{' ' * (end - start)}{text[end:]}"
    return found, text


def words(text: str) -> tuple[list[str], list[str]]:
    """The words that may name a subject, and those that fit almost any rule."""
    found = re.findall(f"[^\\W\\d_{HAN}]+", text)
    for run in re.findall(f"[{HAN}]+", text):
        # A verb of one character is part of too many words.
        found += [
            word
            for word, tag in rjieba.tag(run)
            if tag.startswith(_MEANINGFUL if len(word) > 1 else "n") and word not in "人事时点"
        ]
    found = [word for word in dict.fromkeys(found) if not _IGNORED.fullmatch(word)]
    return [word for word in found if not _WEAK.fullmatch(word)], list(filter(_WEAK.fullmatch, found))
