"""Reading what a message asks about bookings, with no model. No I/O."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from gateway.assistant import phones
from gateway.assistant.consent.phrases import NUMBER_MARK, anywhere
from gateway.assistant.text import fold

ASKS_FOR_LIST = re.compile(
    r"my (?:booking|reservation)|bookings|reservations"
    r"|(?:do i have|have i got) (?:an?|any) (?:book|reserv|seat)"
    r"|(?:am|did|have) i (?:book|reserv)|(?:which|what|where)(?: is|'s)? my seat"
    r"|我的预[约订]|查.{0,4}预[约订]|有没?有?预[约订]吗|有没有预[约订]|预[约订]了[吗没]|我的座位(?:是|在|号)"
)
ASKS_TO_BOOK = re.compile(
    r"(?<!to )\b(?:book|reserve)\b(?! ?(?:shel|club))(?<!a book)|(?:want|like|need) to (?:book|reserve)"
    r"|(?:预约|预订|订|约).{0,14}(?:座|位|小时|点)|[要想我]预[约订](?!了)|^预[约订]$"
)
ASKS_TO_CANCEL = anywhere("cancel", "取消|退订")
ABOUT_RULES = anywhere(
    "refund[a-z]*|cancell?ation|policy|rules?|prices?|costs?|fees?|how much|money back|how (?:do|can|to)",
    "退款|退钱|退费|规则|规定|政策|价格|收费|多少钱|(?:怎么|如何|怎样)(?:预|取消|退)",
)

_NUMBER_WORDS = {
    word: number
    for words in (
        "one two three four five six seven eight nine ten eleven twelve",
        "一 二 三 四 五 六 七 八 九 十 十一 十二",
    )
    for number, word in enumerate(words.split(), 1)
} | {"an": 1, "两": 2}
_NUMBER = f"(?<![0-9.:十])([0-9]{{1,2}}|{'|'.join(sorted(_NUMBER_WORDS, key=len, reverse=True))})"
_LENGTH = re.compile(
    rf"(?:for |make it |改成)?(?<!in ){_NUMBER} ?(?:h\b|hours?|hrs?|个?小时|个钟头?)(?![后半])"
)
_DAY = re.compile(
    r"(?:for |on )?(20[0-9]{2}-[0-9]{2}-[0-9]{2}|(?:the )?day after tomorrow|tomorrow|today|tonight"
    r"|(?<!大)[今明后][天晚早])"
)
_DAYS_AHEAD = {"after": 2, "后": 2, "tomorrow": 1, "明": 1}
_CLOCK = (
    re.compile(rf"{_NUMBER} ?点钟?(半|[0-5][0-9])?分?"),
    re.compile(rf"(?:at |from |for )?{_NUMBER}(?:[:.]([0-5][0-9]))?(?= ?[ap]\.?m\b)"),
    re.compile(rf"(?:at |from |for )?{_NUMBER}:([0-5][0-9])"),
    re.compile(rf"(?:at|from) {_NUMBER}()(?![0-9a-z])(?: o'clock)?"),
)
_MORNING = re.compile(r"(?<![a-z])(?<!i )a\.?m\b|(?:this |in the )?morning|早上|上午|凌晨|(?<=[今明])早")
_LATE = re.compile(
    r"(?<![a-z])p\.?m\b|(?:this |in the )?(?:afternoon|evening)|(?:to)?night|下午|傍晚|晚上|(?<=[今明])晚"
)
_OTHER_TIME = re.compile(
    r"[0-9]|half|noon|week|month|day\b|later|next|soon|minute|\bin .*hour|after|until"
    r"|[半月号日天点刻周]|小时|分钟|中午|礼拜|星期|[待一过]会|[稍以之]后|晚些"
)


@dataclass(frozen=True, kw_only=True)
class BookingTime:
    """The length and the start that a message gives."""

    hours: int | None = None
    starts_at: str | None = None  # on the store's clock
    unclear: bool = False  # it gives a time that could not be read
    rest: str  # the folded message without them

    @property
    def given(self) -> dict[str, int | str]:
        parts: dict[str, int | str | None] = {"hours": self.hours, "starts_at": self.starts_at}
        return {name: value for name, value in parts.items() if value is not None}


def read_booking_time(message: str, store_now: datetime | None) -> BookingTime:
    text = phones.remove(re.sub(r"(?<=[0-9]{2})t(?=[0-9]{2}:)", " ", fold(message)), NUMBER_MARK)
    morning, late = bool(_MORNING.search(text)), bool(_LATE.search(text))
    length, rest = _take(text, _LENGTH)
    day, rest = _take(rest, _DAY)
    clock, rest = _take(rest, *_CLOCK)
    rest = _LATE.sub("", _MORNING.sub("", rest))
    start = _start(day and day[1], clock, morning, late, store_now) if clock and store_now else None
    unread = (day or clock or morning or late) and not start
    return BookingTime(
        hours=_number(length[1]) if length else None,
        starts_at=start.isoformat(timespec="minutes") if start else None,
        unclear=bool(unread or _OTHER_TIME.search(rest)),
        rest=rest.strip(),
    )


def _take(text: str, *patterns: re.Pattern[str]) -> tuple[re.Match[str] | None, str]:
    for pattern in patterns:
        if match := pattern.search(text):
            return match, text[: match.start()] + text[match.end() :]
    return None, text


def _number(word: str) -> int:
    return _NUMBER_WORDS.get(word) or int(word)


def _start(
    day: str | None, clock: re.Match[str], morning: bool, late: bool, now: datetime
) -> datetime | None:
    """The first such time that is still to come. The customer sees it in the offer, before any booking."""
    hour, minute = _number(clock[1]), 30 if clock[2] == "半" else int(clock[2] or 0)
    if hour > 23 or (
        hour == 12 and (morning or late) and not re.search(r"^ ?pm", clock.string[clock.end() :])
    ):
        return None  # "12 at night" may be either end of the day
    hours = [hour] if morning or hour >= 12 else [hour + 12] if late else [hour, hour + 12]
    if day is None:
        days = [now.date(), now.date() + timedelta(days=1)]
    elif day[0].isdigit():
        try:
            days = [date.fromisoformat(day)]
        except ValueError:
            return None
    else:
        ahead = next((days for word, days in _DAYS_AHEAD.items() if word in day), 0)
        days = [now.date() + timedelta(days=ahead)]
    moments = [datetime.combine(each, time(hour, minute)) for each in days for hour in hours]
    return next((each for each in moments if each >= now.replace(tzinfo=None)), moments[-1])
