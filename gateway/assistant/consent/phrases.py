"""The phrases that `intent` knows, in English, Mandarin and Cantonese, as patterns over folded text.

Whatever can open or book must be the whole message. So no list of doubtful words is needed: any other word
makes the assistant ask. The patterns that match anywhere only choose a reply.
"""

import re

from gateway.assistant.text import any_of


def _whole(*forms: str) -> re.Pattern[str]:
    # The spaces are for the reader: `intent` removes those of a message.
    return re.compile(any_of(*forms).replace(" ", ""))


def anywhere(english: str, chinese: str) -> re.Pattern[str]:
    # Not \b, which sees no boundary between a Latin letter and a Chinese character.
    return re.compile(f"(?<![a-z'])(?:{english})(?![a-z'])|{chinese}")


# These stand for a door's name and for a phone number.
DOOR_MARK, NUMBER_MARK = "此门", "\0"
_HELLO = (
    "hi|hello|hey|good (morning|afternoon|evening)|[你您]好[呀啊]?|哈[喽啰罗]|嗨|喂|(早上|下午|晚上)好|早晨"
)
_HELLO = rf"({_HELLO}|there|excuse me|sorry|在吗|老板|师傅|客服|亲|[不唔]好意思|请问|u[mh]+|[嗯呃]|那个)\??"
_PLEASE = "(please+|pls|plz|kindly|(麻烦|劳驾|拜托|唔该|烦?请)[你您]?)"
_THANKS = "((thanks|thank you)(a lot|so much|very much)?|thx|ty|cheers"
_THANKS += "|(谢谢?|多谢|感谢|麻烦|辛苦|唔该)[你您]?[了啦晒]?)"
_NUMBER = "(it's|it is|here's|here is|this is|for|(my|the)? (phone|mobile|tel)? (number|no(?<=[el]no))? (is)?"
_NUMBER += f"|(我[的嘅]?)?(手机|电话)?(号码?)?[是系]?){NUMBER_MARK}"
_YES = "(yes+|yeah?|yep|yup|y|ok|okay|sure|of course|confirm|go ahead|do it|please do|[👍👌]"
_YES += "|[是对好要]的?|嗯|行|可以|需要|确[认定]|没错|当然|系)"
_ONCE = "(一?[下吓]|一次|个)?"
_DOOR = f"(the|this|my)? ((front|main|side|back)? (door|gate|entrance)|{DOOR_MARK})"
_DOOR = f"({_DOOR}|(这个|[道度]|自习室的?|店)?([大前正侧后]?门[锁禁]?|{DOOR_MARK}))"
_OPEN = any_of(
    f"(open|unlock) (up)? {_DOOR}|open up|unlock|(let|buzz) (me|us) in|(?<=mind)(open|unlock)ing {_DOOR}",
    f"(打开|开一?开|开启|解锁|开){_ONCE}{_DOOR}|[开解]{_ONCE}锁|[让放俾畀]我们?(进[去来]|入[去嚟])",
    f"[把将]{_DOOR}(帮我|给我)?(打开|解锁|解开|开){_ONCE}|{_DOOR}打?开一?下",
)
_BEFORE = f"({_HELLO}|{_PLEASE}|{_NUMBER}|yes|ok|okay|[是好]的"
_BEFORE += "|([你您]|现在)?(帮[我忙手]|给我)|快[点啲]?|赶紧|再|我要)"
_AFTER = f"({_PLEASE}|{_THANKS}|{_NUMBER}|for (me|us)|(right)? now|again"
_AFTER += r"|[吧呀啊呗哦喔噢哈吖]|(好吗|好不好|可以吗)\??)"
# Only these make a question a request: "open the door?" may be an echo, and 可以开门吗 may ask about a rule.
_CAN_YOU = "((can|could|would|will) (you|u) (mind)?"
_CAN_YOU += "|[你您]?(能不能|可[不唔]可以|能否?|可以)(?=[帮给麻请]|开[一下个]))"

REQUEST = _whole(
    f"({_BEFORE}{{0,6}} {_OPEN} {_AFTER}{{0,5}}){{1,3}}",
    f"{_BEFORE}{{0,4}} {_CAN_YOU} {_BEFORE}{{0,3}} {_OPEN} ({_AFTER}|[吗?]){{0,6}}",
    f"{_BEFORE}{{0,4}} {_PLEASE} {_BEFORE}{{0,3}} {_OPEN} ({_AFTER}|[啦?]){{0,6}}",
    f"({_PLEASE}|{_NUMBER})? open ({_PLEASE}|{_NUMBER})?",
)
# These count only after our question, or after an opening that was not confirmed.
_IT = "(open (it)?|unlock it|try again|retry|打?开|重试|再试试?)"
OPEN_IT = _whole(f"({_YES}[呀啊]?|{_BEFORE}|现在){{0,4}} ({_IT}{_ONCE}|{_OPEN}) {_AFTER}{{0,4}}")
_HERE = "(i'?m|i am) (here|outside|at the door)|我?(到了|[在喺]门口)"
NUMBER = _whole(f"({_HELLO})? {_NUMBER} ({_PLEASE}|{_THANKS})?")
YES = _whole(f"({_NUMBER})? ({_YES}|please|麻烦[你您]?了|唔该) ({_YES}|{_AFTER}|{_HERE}){{0,5}}")
OK_THANKS = re.compile(rf"(ok|okay|[👍👌]|好的?|嗯+|行)\W*{_THANKS}")
ONLY_DOOR_NAME = _whole(f"({_YES}|{_BEFORE}|the|my|我的){{0,3}} {DOOR_MARK} (one)? {_AFTER}{{0,3}}")
BOOK_IT = _whole(f"({_YES}|{_BEFORE}){{0,4}} ((book|reserve) (it)?|预?[约订]){_ONCE} {_AFTER}{{0,3}}")
_BOOKING = "(it|that|(my|the) booking)?"
# A bare "cancel" or 取消 may as well mean no.
CANCEL_IT = _whole(
    f"({_YES}|{_BEFORE}){{0,3}} (({_YES}) (please)? (cancel {_BOOKING}"
    f"|取消(预[约订])?)|cancel it|取消吧) {_AFTER}{{0,3}}"
)
EXTEND_IT = _whole(f"({_YES}|{_BEFORE}){{0,4}} (extend {_BOOKING}|续[时费]?|延长){_ONCE} {_AFTER}{{0,3}}")
NO = _whole(
    "(no|nope|nah|not (now|yet)|no need|never mind|cancel (that)?|(i'?m|i am) in(side)?"
    f"|(please)? (don'?t|do not) ({_OPEN}|open (it)?|(cancel|extend|book) {_BOOKING})?"
    "|keep it|算了|取消|我?(已经)?进来了"
    f"|(先|暂时|请)?(别|不[用要]?|不需要|唔[好使])(开门?|取消|续[时费]?"
    f"|预?[约订])?[了啦喇]?){{1,3}} {_THANKS}?"
)
STATUS = _whole(
    rf"({_HELLO})? ((is|was) ({_DOOR}|it) (still)? (open|unlocked|locked|closed)|did it (work|open)"
    rf"|{_DOOR}(是不是|系咪)?[开关锁][了着咗](吗|没|未)|{_DOOR}开没开|开门了吗)\?? ({_NUMBER})?"
)
SMALL_TALK = _whole(f"({_HELLO}|{_THANKS}|{_YES}|great|(good)? bye|good night|再见|拜拜){{1,3}}")

HOURS = anywhere(
    "(?:what time|when) (?:do|does|are|is) (?:you|the (?:store|shop|room|study room)) (?:open|close)"
    "|(?:opening|business|open) (?:hours|times?)|are you open",
    "(?:几点|什么时候|什么时间|啥时候)钟?(?:开门|关门|营业|开|关)|(?:营业|开门|关门|开放)时间"
    "|(?:周末|今天|明天|节假日)开门吗",
)
DOOR_NAMED = anywhere("doors?|entrance|gate", "门(?!店)")
MAY_WANT_IN = anywhere(
    "doors?|entrance|gate|entry|enter|access|(?:un)?lock(?:ed)?|open[a-z]*|outside|buzz|any(?:one|body)|stuck"
    "|(?:let|get|come|go)(?:ting)?(?: [a-z]+)? in(?:to|side)?|(?:'m|am|are|'re) here|i'?m here|arrived",
    "门(?!店)|锁|进|入[去嚟场唔不]|开(?:一?下|开|不|唔)|打开|外面|出面|楼下|到[了咗啦店]|有冇?人|[🚪🔓🔑]",
)
PLEA = anywhere("please|pls|plz|help", "请|帮|麻烦|唔该")
QUESTION = anywhere(
    "what|what's|when|where|which|who|why|how|tell me"
    "|(?:^|(?<=[,.!] ))(?:is|are|was|do|does|did|can|could|may|should|will|would|has|have)",
    r"(?<![ -~])\?|[吗呢么几哪啥]|多[少久]|是否|是不是|有没有|能不能|可[不唔]可以|有冇|如何|请问",
)
