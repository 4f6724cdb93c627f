"""The English and Chinese phrases that `intent` looks for, as patterns over folded text.

A request must match a whole clause, so an unforeseen wording is asked about rather than acted on.
Reasons for doubt match anywhere.
"""

import re

from gateway.assistant.text import any_of


def _anywhere(english: str, chinese: str) -> re.Pattern[str]:
    # Not \b, which sees no boundary between a Latin letter and a Chinese character.
    return re.compile(f"(?<![a-z'])(?:{english})(?![a-z'])|{chinese}")


def _clause(before: str, core: str, after: str) -> re.Pattern[str]:
    # The bounds keep a message of nothing but filler from taking long to refuse.
    return re.compile(f"(?:{before} ?){{0,8}}{core}(?: ?{after}){{0,6}}")


def _misspelt(word: str, *other_words: str) -> str:
    """The word with one letter dropped, added, replaced or swapped, unless that makes another word."""
    forms = []
    for at in range(len(word)):
        head, tail = word[:at], word[at + 1 :]
        forms += [f"{head}[a-z]?{tail}", f"{head}[a-z]{word[at:]}", f"{head}{tail[:1]}{word[at]}{tail[1:]}"]
    return f"(?!{any_of(*other_words)}(?![a-z])){any_of(*forms, f'{word}{word[-1]}+')}"


# Stands for the name of a door that `door_names` has recognised.
DOOR_MARK = "此门"
_I_AM = "(?:i'?m|i am|we're|we are)"
_OPEN = any_of(
    _misspelt("open", "oven", "omen", "oxen", "pen"), _misspelt("unlock", "ulock", "unblock", "unclock")
)
_DOOR = "(?:(?:the|this|that|my|our|your|da|teh|th|te|hte|um|uh) ){0,3}"
_DOOR += "(?:(?:front|main|entrance|store|shop|study room|room|side|back|rear|street|outer|glass) )?"
_DOOR += any_of(
    "do+r+|doro|dore|doot|dooe|foor|dior|doir|dpor|dopr|ddoor|(?<=the )doors|entrance|gate|lock|door lock",
    DOOR_MARK,
)
_DOOR_ZH = "(?:这个|那个|这扇|个|我的|自习室的?|店里?的?|门店的?)?(?:大|前|正|房|侧|后|边|玻璃)?"
_DOOR_ZH = any_of(f"{_DOOR_ZH}(?:门锁|门禁|门儿?|锁|{DOOR_MARK})", "个?[们闷]")
_DURATION_ZH = "[0-9半一两二三四五六七八九十几个]{1,3}(?:分钟|小时)"
_ONCE = "(?:一下下?|下|一次|一回|一哈|哈)"

_COURTESY = any_of(
    "please*|pls+|plz|kindly|thanks(?: a lot| so much| in advance)?|thank you(?: very much| so much)?|thx|ty",
    "thank(?:s| you) for|mate|sir|cheers|oh|u[mh]+|erm|well",
    "(?:麻烦|劳驾|劳烦|辛苦|拜托|谢谢|多谢|感谢|唔该)[你您]?了?|吧|呀|啊|哦|噢|哈|呗|嘛|哟|呐|哇|那",
)
_MANNERS = any_of(
    _COURTESY,
    "hi|hello|hey|there|yo|good (?:morning|afternoon|evening)|excuse me|sorry|so|and|but",
    "你好|您好|哈喽|嗨|喂|在吗|在不在|老板娘?|客服|管理员|师傅|小助手|助手|亲|不好意思|打扰(?:一下|了)",
    "请问|请|烦请|你|您|了|啦|喽|咯|那个|哎|呃|额|就是|诶",
)
_AGREEMENT = any_of(
    "yes+|yeah?|yep|yup|y|ok|okay|sure|confirm(?:ed)?|i confirm|correct|right|that'?s right|of course|i do",
    "go ahead|do it|please do|absolutely|definitely|alright",
    "是的?|对的?|好的?|好滴|嗯|恩|行|可以|要的?|需要|确认|确定|没错|没问题|当然|同意|系",
)
_CANNOT_ENTER = any_of(
    f"(?:{_DOOR}(?: is|'s)|it'?s|it is) (?:still )?(?:locked|closed|shut|stuck)",
    f"(?:{_DOOR}|it) (?:still )?(?:won'?t|didn'?t|did not|doesn'?t|does not|will not|isn'?t|is not) "
    "(?:open|unlock|work)(?:ing)?",
    f"(?:i )?(?:can'?t|cannot|can not|couldn'?t) (?:get (?:back )?in(?:side)?|open (?:{_DOOR}|it))",
    "(?:i )?(?:don'?t have|do not have|forgot|lost|have no)(?: my| a| the)? (?:key ?card|card|keys?)",
    "我?(?:进不去|进不来|进不了门?)|我?被?(?:锁|关)在?(?:门外|外面)了?",
    "门?(?:怎么|为什么)?(?:还是|还|又)?(?:打不开|开不了|推不开|没有?打?开|没反应)|(?:怎么|为什么|咋)还不开门?",
    "(?<![把将])门(?:锁|关)(?:着|了|上了|住了)|我?(?:没带|没有|忘带|忘了带)(?:门禁卡|门卡|卡|钥匙)",
)
_ARRIVAL = any_of(
    f"{_I_AM} (?:right |standing |waiting |stuck )?(?:here|back|outside|downstairs|locked out"
    f"|(?:at|outside|in front of) {_DOOR})(?: now)?",
    "i(?:'ve| have)?(?: just)? arrived|it'?s me",
    "(?:我们?)?(?:已经|现在|刚)?"
    "(?:到(?:店|门口|楼下|店门口)?了|到门口|在(?:店?门口|门外|外面|楼下)|回来了|来了)",
    _CANNOT_ENTER,
)
_MY_NUMBER = any_of(
    "(?:here'?s |here is )?(?:my |the )?(?:booking )?(?:phone|mobile|tel|number)(?: number| no)?(?: is)?",
    "it'?s|it is|this is|with|using|for",
    "(?:我的?)?(?:预约的?)?(?:手机|电话|号码)(?:号码?)?(?:是|为)?|我是|用",
)
_BOOKED = "i have a (?:booking|reservation)|我有预约|我(?:已经)?预约了"
_INSISTING = "i (?:said|told you to)|我都?说了?"
# A number ends its clause, so what introduces one never leads up to a verb: "it's open" asks for nothing.
_LEAD_IN = any_of(_MANNERS, _AGREEMENT, _ARRIVAL, _BOOKED)
_FILLER = any_of(_LEAD_IN, _MY_NUMBER)

_ASKING = any_of(
    "(?:can|could|would|will) (?:you|u|ya|someone|somebody)(?: mind| be able to| be so kind as to)?",
    "(?:i|we)(?: need| want| would like|'?d like)(?: you)? to|need to|want to|i wanna|do you mind",
    "is it possible to|would it be possible to|(?:i was wondering|i wonder) if you (?:could|can|would)",
    "help(?: me)?(?: to)?|go ahead and|just|now|quick(?:ly)?|hurry(?: up)?|possibly|actually|then",
    "能不能|可不可以|能否|可否|是否可以|能够?|方便|帮(?:个忙|帮忙|帮我|忙|我们|我|下忙?)?|给我们?"
    "|替我|为我|给",
    "我们?(?:想要?|要|需要)|想|快点?儿?|赶紧|赶快|马上|立刻|立即|现在|再次?|重新|先|直接|就|来"
    "|申请|请求|求|该|别(?:磨蹭|愣着)|(?<![能以够否])远程",
    _INSISTING,
)
_AFTERWARDS = any_of(
    _FILLER,
    "for (?:me|us)|(?:right )?now|right away|again|once more|one more time|up|asap|quick(?:ly)?|real quick",
    "immediately|(?:will|would|can|could) you|if you (?:can|could|would|don'?t mind)|if possible",
    "(?:and )?let (?:me|us) in|so (?:that )?(?:i|we) can (?:get|come|go) in(?:side)?",
    "(?:to|of|at) the (?:store|shop|room|study room|building)|so (?:that )?i can (?:study|enter|work)",
    f"{_ONCE}|吗|么|好不好?|行不行?|可以不|快点?|让我们?进[去来]?|我们?[要想]?进[去来]",
)
_BEFORE = any_of(_ASKING, _LEAD_IN)

REQUEST = _clause(
    _BEFORE,
    any_of(
        f"(?:(?:re-?)?{_OPEN}|release)(?:ing)?(?: up| ?{_ONCE})? ?(?:{_DOOR}|{_DOOR_ZH})",
        f"{_DOOR} (?:open|unlock) (?:please|pls)|kai ?(?:(?:yi ?)?xia ?)?men|[凯楷揩]门",
        "get the door|能(?:帮我)?开(?:一?下|个)?门不",
        "(?:let|letting|buzz) (?:me|us) (?:back )?in(?:side|to the (?:store|shop|room|study room|building))?",
        f"(?:(?:i|we) (?:need|want|would like)|i'd like|get|can i (?:get"
        f"|have)) {_DOOR} (?:open(?:ed)?|unlocked)",
        "(?:(?:can|could|may) (?:i|we)|(?:i |we )?(?:need|want|would like) to|(?:i|we)'d like to) "
        "(?:please )?(?:(?:come|get|go) in(?:side)?|enter)",
        f"(?:打开|开一?开|开启|解锁|解开|开|解){_ONCE}?{_DOOR_ZH}|(?:开门){{2,6}}",
        f"[把将]{_DOOR_ZH}(?:给我|帮我|帮忙|给)?(?:打开|开开|解锁|解开|开启|开)",
        f"{_DOOR_ZH}(?:(?:麻烦|请|帮我|帮忙|给我){{1,2}}(?:打开|解锁|开开?)|(?:打开|解锁|开){_ONCE})",
        "[让放给]我们?进(?:去|来|门)?|我们?[要想]进(?:去|来|门|店|自习室)",
    ),
    _AFTERWARDS,
)
# No object: a request only if nothing but the door can be meant.
BARE_REQUEST = _clause(
    _BEFORE, "(?:(?:open|unlock)(?:ing)?(?: it)?|(?:打开|解锁|开开|开)(?!了))", _AFTERWARDS
)
AGAIN = _clause(
    _BEFORE, "(?:try(?: it)? (?:again|once more)|retry|one more time|again|重试|再试试?|再来)", _AFTERWARDS
)
# Few words may stand beside a yes: 你好 greets, 好了 means "it is fine now" and 要手机号 asks.
YES = _clause(
    any_of(_COURTESY, _AGREEMENT),
    _AGREEMENT,
    any_of(_COURTESY, _AGREEMENT, _ARRIVAL, "now|现在|my (?:phone )?number is"),
)
ONLY_DOOR_NAME = _clause(any_of(_MANNERS, _AGREEMENT, "the|my|我的"), DOOR_MARK, any_of(_MANNERS, "one"))
# A yes to the offer of a seat, and to nothing else.
BOOK_IT = _clause(
    _BEFORE, "(?:(?:book|reserve)(?: it)?|(?:预[约订]|订|约)(?!了))", any_of(_MANNERS, _ONCE, "for me")
)
FILLER = _clause(_FILLER, _FILLER, _FILLER)
ARRIVAL = re.compile(_ARRIVAL)
# "Open the door?" and "开门吗" may be an echo or ask about opening hours, unless marked as a plea.
POLITE_REQUEST = _anywhere(
    "can|could|would|will|may|mind|possible|please|pls|plz|me|us",
    "能|可|帮|请(?!问)|麻烦|给|方便|[好行][吗么不嘛?]|劳|让|放",
)

# Phrases that hold a word of doubt and mean none.
HARMLESS = _anywhere(
    any_of(
        _CANNOT_ENTER,
        "if you (?:can|could|would|don'?t mind)|if possible|no problem|(?:phone|tel|mobile|my) no|once more",
        "no (?:rush|hurry|worries)|why (?:don'?t|won'?t) you|can'?t wait|no one(?: is|'s)? (?:here|around)",
        "(?:can|could|will|would) some(?:one|body)",
        _INSISTING,
        "(?:booking|booked|reservation)(?: is)?(?: (?:at|for|from|until|to|tonight) ?[0-9:]*(?: ?[ap]m)?)+",
    ),
    any_of(
        _CANNOT_ENTER,
        f"等了{_DURATION_ZH}",
        "^能[^,]{1,6}门不|等不及|不好意思|对不起|能不能|可不可以|好不好|行不行|在不在|没问题|没错|等了|等着",
        "等[很好太]久|在等|别(?:磨蹭|愣着)|没电|不知道密码|(?:没有?人在?|等你|(?:可以|行|好)不)(?=$|[,.!? ])",
        _INSISTING,
        "(?:预约|预订|订|约)(?:了|的是)[^,.;!? 开]{1,12}的(?:座位|位置|位子)?",
    ),
)
CANCEL = _anywhere(
    any_of(
        "(?:don'?t|do not|never|not|no need|no longer|shouldn'?t|mustn'?t)(?: [a-z']+){0,4} "
        "(?:open|unlock|let)[a-z]*",
        "never ?mind|nvm|cancel|forget (?:it|that|about it)|no need|not (?:now|yet|any ?more)|stop|abort",
        "changed my mind|no thanks|no thank you|kidding|joking|scratch that|don'?t bother|ignore that",
        "(?:keep|leave) (?:it|the door) (?:locked|closed|shut)|already (?:in|inside)|(?:i'?m"
        "|i am) (?:in$|inside)",
        "^(?:please )?(?:no|nope|nah|n|don'?t|do not)(?=$|[,.! ]+(?:$|please|thank))",
    ),
    "(?:别|不要|不用|不必|不需要?|无需|无须|不准|不许|不想|勿|甭|禁止|没让|没叫)[^,.;!?]{0,6}[开解]"
    "|不 ?开了|先不|暂时?不"
    "|算了|不用了?|不要了|不需要|不必了|取消|撤销|撤回|停止|不进去?了|不去了|开玩笑|发错"
    "|已经进[来去]了|进[来去]了$|^(?:不|不了|不要|否|别)[.! ]*$",
)
ABOUT_RULES = _anywhere(
    "refund[a-z]*|cancell?ation|policy|rules?|prices?|costs?|fees?|how much|money back|how (?:do|can|to)",
    "退款|退钱|退费|规则|规定|政策|价格|收费|多少钱|(?:怎么|如何|怎样)(?:预|取消|退)",
)
# Beside one of these topics, "cancel" is about a booking, not about the door.
CANCELLING = _anywhere("cancel", "取消")
CANCELLING_TOPIC = _anywhere(
    "booking|reservation|seat|refund[a-z]*|money|fees?|policy|how|(?:can|could|may|if) i",
    "预[约订]|座位|订单|退|规则|政策|怎么|如何|[能以]取消",
)
NEGATION = _anywhere(
    "no|not|nope|nah|never|[a-z]+n't|dont|cant|wont|cannot|without|nothing|neither|hold on|hang on|wait|jk"
    "|wrong|mistake|maybe|rather|instead|skip|disregard|scrap|w?h?oo+ps|accident[a-z]*",
    "不|别|没|勿|甭|莫|无需|才怪|错了|手滑|慢着|且慢|逗你|也许|可能|[❌🚫⛔👎🙅]",
)
NO_LONGER_NEEDED = _anywhere(
    "(?:it|door)(?:'?s| is)(?: now| already)? (?:open|unlocked)|already open(?:ed)?"
    "|some(?:one|body)(?: else| just)* (?:opened|let)|(?:got|made it) in(?:side)?|(?:i'?m|i am) in now",
    "(?<![不没])开[好着]?了|已经?打?开|有人[给帮]我开",
)
DEFERRED = _anywhere(
    "if|when|whenever|once|after|before|until|till|unless|later|tomorrow|tonight|soon|next|provided"
    "|as long as|in case|suppose|imagine|pretend|assuming|every|on my way|i'll be|i will be"
    "|(?:mon|tues|wednes|thurs|fri|satur|sun)day|min(?:ute)?s? (?:from now|away|out|first)"
    "|eta|(?:almost|nearly) there|(?:leaving|at) home|weekends?|holidays?|at (?:night|dawn)"
    "|(?:^|(?<=[,.] )|(?<=[,.]))[a-z0-9]+ ?(?:min(?:ute)?s?|hours?)(?=$|[,.!])"
    "|in (?:five|ten|[0-9]+)(?=$|[,.!])"
    "|in (?:[a-z0-9]+ ){0,3}[0-9]*(?:min(?:ute)?s?|sec(?:ond)?s?|hours?|bit|while|moment)"
    "|(?:at|around|by) (?:[0-9][0-9:]*|noon|midnight|one|two|three|four|five|six|seven|eight|nine|ten)"
    "|[0-9]+ ?[ap]m|[0-9]+:[0-9]{2}|(?:this|in the) (?:morning|afternoon|evening)|o'clock",
    "如果|要是|假如|假设|万一|若|除非|只要|的话|等|待会|一会|过会|稍后|晚点|晚些|回头|明天|明早|明晚|后天"
    "|今晚|(?:早上|上午|中午|下午|晚上)(?!好)|下次|下周|以后|之后|(?:分钟|小时|秒钟?|到|了)后|到时|时候"
    "|[0-9两二三四五六七八九十] ?点|(?:到|到店|门口|楼下|来)了?[, ]*(?:再|就)|每天|在路上|快到"
    "|分钟[就才]?能?到|过[^,.]{1,3}分钟"
    "|(?:周|星期)[一二三四五六日天末]|春节|过年|国庆|假[日期]|半夜|夜里|凌晨"
    f"|(?:^|(?<=[,。 ])|还[有要]){_DURATION_ZH}",
)
REPORTED = _anywhere(
    "said|says?|saying|told|tells|asked|asks|wrote|writes?|typed?|texted|reads|heard|shouted|yelled|quote"
    "|translate|means?|meaning|phrase|example|repeat|spell|sign|yesterday|earlier|last (?:time|night|week)",
    "说|告诉|写着|写的|发的|喊|听到|问我|翻译|意思|这句|例如|比如|昨天|上次|输入"
    "|[\"“”「」『』《》`]|(?<![a-z])'[^']+'(?![a-z])",
)
# Shaped like a request, but tells of an opening: "thanks for opening the door", "开门了".
NARRATED = _anywhere(
    "thanks? (?:you )?for|^(?!.*mind).*(?:opening|unlocking|letting)",
    "(?:谢谢|感谢|多谢)(?:[你您](?:刚才)?(?:帮|给|为|开)|刚才|帮)"
    "|^(?!.*(?:可以|能|该|请|麻烦|帮|要|快|劳|拜托)).*(?:开[门锁]?|解锁)好?[了啦咯喽](?!.*开)",
)
CLOSING = _anywhere(
    f"(?:lock|close|shut|relock) (?:{_DOOR}|it|up)|(?:(?<=[,.] )|(?<=mean )|(?<=meant ))(?:lock|close)$",
    f"(?<!解)[关锁](?:上|好|{_ONCE})?(?:大)?门|上锁|锁上|关上|关闭|[锁关]着吧"
    "|门(?:给我)?(?:关|锁(?!(?:给我|帮我|帮忙)?[打解]?开))",
)
HOW_TO = _anywhere("how|why|who|where", "怎么|怎样|如何|咋|为什么|为啥|谁|方法|流程|步骤|方式|密码|记录")
QUESTION = _anywhere(
    "what|what's|when|where|which|who|why|how|tell me|explain"
    "|(?:^|(?<=[,.!] ))(?:is|are|was|do|does|did|can|could|may|should|will|would|has|have)",
    r"\?|吗|呢|么|几|多少|多久|哪|啥|是否|是不是|有没有|能不能|可不可以|如何|介绍|请问",
)
HOURS = _anywhere(
    "(?:what time|when) (?:do|does|are|is) (?:you|the (?:store|shop|room|study room)) (?:open|close)"
    "|(?:opening|business|open) (?:hours|times?)|are you open",
    "(?:几点|什么时候|什么时间|啥时候)钟?(?:开门|关门|营业|开|关)|(?:营业|开门|关门|开放)时间"
    "|(?:周末|今天|明天|节假日)开门吗",
)
STATUS = _anywhere(
    f"(?:is|was|has|did|whether|if) (?:{_DOOR}|it) (?:is )?(?:still |been |already |now |really )?"
    "(?:open|unlock|lock|close|shut|work)[a-z]*|(?:did|have) you (?:already )?(?:open|unlock)[a-z]*"
    r"|(?:door|lock)(?:'s)? (?:status|state)|(?:status|state) of the (?:door|lock)|door (?:is )?open ?\?",
    r"[开关锁](?:好|上|门)?(?:了|着)的?(?:吗|么|没|嘛|\?)|开没开|关没关|锁没锁|门(?:现在)?(?:是不是|是否|有没有|是)[^,.]{0,3}[开关锁]"
    "|(?:门|锁)[^,.]{0,5}状态|(?:好|成功)了(?:吗|没)",
)
ABOUT_DOOR = _anywhere(
    "[a-z]*doors?|gates?|entrance|entry|(?:un|re)?lock(?:s|ed|ing)?|(?:re)?open[a-z]*|enter"
    "|outside|access"
    "|buzz[a-z]*|admit|(?:let|get|come|go|got)(?:ting)?(?: [a-z]+)? in(?:to|side)?|sesame|kai ?men",
    "门(?!店)|锁|进[去来入不店]|入场|打开|开(?:一?下|开|了|吧|不)|[🚪🔓🔑]",
)
DOOR_NAMED = _anywhere("door|entrance|gate", "门|进不")
OTHER_THING = _anywhere(
    "windows?|lockers?|lights?|fridge|cabinet|drawer|app|link|account|toilet|bathroom|air[a-z]*",
    "窗|柜|灯|空调|冰箱|发票|暖气|风扇|电源|厕所|卫生间|门票|链接|网页|小程序|二维码",
)
GREETING = re.compile(
    r"(?:hi|hello|hey|good (?:morning|afternoon|evening|night)|thanks|thank you|(?:good)?bye"
    r"|你好|您好|嗨|早上好|晚上好|早|谢谢|多谢|再见|拜拜)(?: there|你|您|呀|啊|啦)?\W*"
)
# A question with no subject of its own, such as "well?", could be about the door.
VAGUE = re.compile(
    r"(?:\W|\b(?:so|well|and|now|then|ready|done|ok|okay|all|set|good|is|it|that|are|we|you|can|i|go|to|yet|what"
    r"|next|happened)\b|[好行了吗么呢没嘛啊那我你]|可以|现在|然后|怎么样|搞定|弄|能)*"
)
# Asks for something to be done, in words that may mean the door.
ASKS_FOR_ACTION = _anywhere(
    "(?:can|could|would|will) (?:you|u)(?! (?:please )?(?:tell|explain))|help|stuck|out here|waiting"
    "|(?:i|we)(?: [a-z]+)? (?:get|go|come|head|walk|pass|reach|proceed|sit)|any(?:one|body)"
    "|handle|knob|budge|jammed|push|pull",
    "帮|麻烦|给我|弄|外面|在外|[上过下][去来]|入座|有人|把手|推|拉|卡住",
)
