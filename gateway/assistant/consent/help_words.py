"""Whether a message calls for a person. A match opens nothing, so these lists may be generous. No I/O."""

import re

from gateway.assistant.buttons import read_press
from gateway.assistant.consent.intent import Kind, read_intent
from gateway.assistant.consent.phrases import anywhere
from gateway.assistant.text import fold

_HARMLESS = anywhere(
    "(?:fire|emergency) (?:exits?|escapes?|extinguishers?|drills?|doors?|safety)|i'?m afraid",
    "人工智能|烟灰缸|消防(?:通道|演习)|安全出口|不?怕(?:吵|冷|热)",
)
_DANGER = anywhere(
    "there'?s (?:smoke|gas)|smoke (?:in|coming|everywhere)|"
    "fire|flames?|(?:is|'s|smells?(?: of| like)?|see|of|much|black) (?:smoke|gas|burning)"
    "|gas leak|emergency|sos"
    "|ambulance|police|danger(?:ous)?|unsafe|scared|frightened|terrified|threat[a-z]*|attack[a-z]*|assault[a-z]*"
    "|harass[a-z]*|following me|knife|gun|fighting|robbe[a-z]+"
    "|break(?:ing)? in|intruder|bleeding|injured|hurt"
    "|faint(?:ed)?|collapsed|passed out|unconscious|seizure|chest pains?|(?:can'?t|cannot|not) breath[a-z]*"
    "|flood[a-z]*|electric shock|trapped|locked in(?:side)?"
    "|stuck in(?:side)?|(?:can'?t|cannot) (?:get out|exit)"
    "|let me out|(?:can'?t|cannot) leave(?! (?:my|a|the|it))|leave me alone|[a-z]*n(?:o|')t wak(?:e|ing) up"
    "|overdos[a-z]*"
    "|blood|sparks?|sparking|dizzy|(?:feel(?:ing)?|very|really) (?:sick|ill|unwell)|choking|stroke"
    "|call (?:911|999|11[029]|120)|alarm(?: is|'s)? (?:going|ringing|sounding|went)|stole|thief"
    "|drunk|banging",
    "着火|起火|失火|火灾|火警|火烛|冒烟|[浓有]烟|烧?焦味|烧焦|煤气|漏[气电水]|触电|地震|救命|救救|急救|救护车|报警"
    "|危险|害怕|好怕|好惊|跟踪|尾随|骚扰|威胁|打架|打人|抢劫|小偷|[拿持有]着?刀|受伤|流血|[晕昏摔]倒|昏迷|晕过去"
    "|不能呼吸|喘不[上过]|呼吸困难|心脏病|被困|困[在住喺]|[锁关][在喺](?:里|店里|屋里|入面)|出不[去来]|出唔到|放我出去"
    "|晕了|头晕|倒在|难受|不舒服|抽搐|火花|爆炸|醉汉|砸门|撬门|变态|被偷|偷东西|打(?:11[09]|120)|警报|出不了",
)
_SOMEONE = "human|person|some(?:one|body)|staff|agent|operator|manager|owner|support|employee|attendant|boss"
_PERSON = anywhere(
    f"(?:call|contact|phone|ring|reach|get(?: me)?|need|want|send|(?:talk|speak|chat|connect me) (?:to|with))"
    f"(?: (?:an?|the|your|real|live|actual|some|member of))* (?:{_SOMEONE})"
    "|(?:some|any)(?:one|body) (?:i can|to) (?:talk|speak|call)|complain[t]?"
    "|(?:real|live|actual) (?:human|person|agent)|customer (?:service|support|care)|on duty|live chat"
    "|(?:your|staff|support|contact) (?:phone )?number|who (?:can|do|should) i (?:call|contact)"
    "|(?:call|contact|reach) you|(?:some|any)(?:one|body) help"
    "|need (?:some )?(?:help|assistance)(?! (?:with|to))"
    rf"|^\W*(?:(?:please|pls) )?(?:{_SOMEONE}|help(?: me)?)(?:\W+(?:please|pls|help))*\W*$",
    "人工|真人|联系商家|投诉|求助|(?:找|转|联系|联络|呼叫|叫|搵|接|要)一?[下个]?(?:你们的?)?(?:客服|工作人员|店员|老板|店长|管理员|前台|职员|值班)"
    r"|(?:客服|老板|店长|店里|门店|前台|联系|你们)的?(?:电话|方式)|怎么联系|[来叫找派]个?人来?(?:帮|看|处理)|来个人"
    "|(?:客服|老板|店员|工作人员)在[吗不么]|有没?有(?:客服|店员|工作人员)|[跟和]人(?:说|讲|沟通)"
    r"|^\W*(?:客服|工作人员|管理员|店员|帮助|帮帮我|来人啊?)\W*$",
)
_SHUT = (
    "(?:won'?t|will not|doesn'?t|does not|didn'?t|did not|isn'?t|(?<!do )not|can'?t|cannot|can not) "
    "(?:open(?:ing|ed)?|unlock(?:ing|ed)?|work(?:ing)?(?=\\W*$)|budge|get in(?:side)?|enter)|jammed|stuck"
    "|nothing happen(?:ed|s)",
    "[推拉打][不唔][开动]|开[不唔][了开到]|进不[去了来]|入唔到|没有?打?开(?![空灯])|卡住|没有?反应",
)
_WILL_NOT_OPEN = anywhere(*_SHUT)
_STILL = anywhere(
    f"(?<!is it )(?<!is the door )still (?:{_SHUT[0]}|locked|shut|closed|outside|no luck)",
    f"(?:还是|仍然?|依然|依旧|一直|怎么[都也]|[还又都也仲]).{{0,2}}(?:{_SHUT[1]})|还是(?:不行|锁着)",
)


def read_help(message: str, *, has_tried: bool) -> str | None:
    """`danger`, `door`, `person` or None. `has_tried` says that the door was tried in this conversation."""
    if press := read_press(message):
        return "person" if press.action == "help" else None
    text = _HARMLESS.sub(",", re.sub(r"\s+", " ", fold(message)))
    if _DANGER.search(text):
        return "danger"
    shut = _STILL.search(text) or (has_tried and _WILL_NOT_OPEN.search(text))
    cause = "door" if shut else "person" if _PERSON.search(text) else None
    return cause if cause and read_intent(message) not in (Kind.REQUEST, Kind.STATUS, Kind.NO) else None
