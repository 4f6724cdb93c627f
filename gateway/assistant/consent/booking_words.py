"""Reading what a message asks about bookings, with no model. No I/O."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from gateway.assistant import phones
from gateway.assistant.calls import Call
from gateway.assistant.consent.phrases import NUMBER_MARK, anywhere
from gateway.assistant.text import fold

_ASKS_FOR_LIST = re.compile(
    r"my (?:booking|reservation)|bookings|reservations"
    r"|(?:do i have|have i got) (?:an?|any) (?:book|reserv|seat)"
    r"|(?:am|did|have) i (?:book|reserv)|(?:which|what|where)(?: is|'s)? my seat"
    r"|我的预[约订]|查.{0,4}预[约订]|有没?有?预[约订]吗|有没有预[约订]|预[约订]了[吗没]|我的座位(?:是|在|号)"
)
_ASKS_ABOUT_OWN = anywhere(
    "(?:time|long|hours?|minutes?)(?: (?:do|have) i(?: have| got)?| is| are)? (?:left|remaining)"
    "|remaining time"
    "|how (?:long|much longer|much time) (?:do i have|have i got|can i (?:still )?stay)|my seat number"
    "|(?:when|what time) (?:does|do|is|will) (?:my (?:[a-z]+ )?(?:end"
    "|finish|expire|up|over|start)|i have to leave)"
    "|(?:which|what) seat (?:is mine|am i|do i|did i)|where (?:do|should) i sit",
    "[还仲]?剩余?下?(?:多[久少长]|几|时[间长])|还有多(?:久|长时间|少时间|少分钟)|还能[坐用待学]多久|(?:几点|什么时候)(?:到期|结束)"
    "|我.{0,4}(?:几号|哪个|哪一个|多少号)(?:座|位)|我坐(?:哪|几号)|座位号|我.{0,3}[订约]到几点",
)
_ASKS_TO_BOOK = re.compile(
    r"(?<!to )\b(?:book|reserve)\b(?! ?(?:shel|club))(?<!a book)|(?:want|like|need) to (?:book|reserve)"
    r"|(?:预约|预订|订|约).{0,14}(?:座|位|小时|点|[0-9]:[0-9])|[要想我]预[约订](?!了)|^预[约订]$|(?:怎么|如何)预[约订]"
    r"|有没?有?空?(?<!车)(?:座位?|位[子置]?)[吗么]|有没有空?[座位]"
    r"|any (?:free )?seats?|seats? (?:available|free)"
)
_ASKS_TO_CANCEL = anywhere(
    "cancel|call off|scrap|(?:can'?t|cannot|won'?t) (?:make it|come)(?! in)|(?:not|won'?t be) coming"
    "|(?:delete|remove) (?:my|the) (?:booking|reservation)",
    "取消(?!开门)|退订|退掉|的退了|退了吧|的不要了|不来了|来不了|不去了|去不了",
)
_KEEPS = anywhere(
    "(?:don'?t|not|never)(?: (?:want|need|mean) to)? cancel", "(?<![能要取])(?:别|不[要用想]?)取消"
)
_ASKS_TO_EXTEND = anywhere(
    "extend|extension(?! (?:cord|lead|cable))|renew|prolong"
    "|stay (?:a (?:bit|little) )?longer|stay (?:until|till)|(?<!one )more time"
    "|(?:more|another|extra|add(?: [a-z0-9.]+){1,2}) (?:half (?:an )?"
    "|[a-z0-9.]+ )?(?:h|hours?|hrs?|min(?:ute)?s?)"
    "|add [0-9.]+h",
    "(?<![继手连陆持后])续|延[长时到]|加[时钟]|(?:加|[再多][坐待学用来]).{0,4}(?:小时|分钟|钟头|会)",
)
ABOUT_RULES = anywhere(
    "refund[a-z]*|cancell?ation|policy|rules?|prices?|costs?|fees?|how much|money back|how (?:do|can|to)",
    "退款|退钱|退费|规则|规定|政策|价格|收费|多少钱|(?:怎么|如何|怎样)(?:预|取消|退|续)",
)

_NUMBER_WORDS = {
    word: number
    for words in (
        "one two three four five six seven eight nine ten eleven twelve",
        "一 二 三 四 五 六 七 八 九 十 十一 十二",
    )
    for number, word in enumerate(words.split(), 1)
} | {"an": 1, "两": 2, "俩": 2}
_NUMBER = f"(?<![0-9.:十])([0-9]{{1,2}}|{'|'.join(sorted(_NUMBER_WORDS, key=len, reverse=True))})"
_LENGTH = re.compile(
    rf"(?:for |make it |改成)?(?<!in )(?<!half ){_NUMBER} ?(?:more "
    rf"|extra )?(?:h\b|hours?|hrs?|个?小时|个钟头?)"
    "(?![后半]| and a half)"
)
# Only an extension may be part of an hour.
_PART = re.compile(
    rf"(?:{_NUMBER}(?:个半|\.5| (?:hours? )?and a half)|half(?: an)?|半个?)(?: ?(?:hours?|h\b|小时|钟头?))?"
)
_MINUTES = re.compile(r"(?<![0-9.:])([0-9]{1,3}) ?(?:more )?(?:min(?:ute)?s?|分钟)")
_TIME_OF_DAY = rf"{_NUMBER}(?:[:.]([0-5][0-9])| ?点钟?(半|[0-5][0-9])?分?| o'clock)?"
_END = re.compile(
    rf" ?(?:\b(?:to|until|till)\b|[-–—~到至]) ?(?:(?:[上中下]午|[早晚]上|凌晨|傍晚)?{_TIME_OF_DAY}"
    r"(?: ?[ap]\.?m\b\.?)?(?![0-9a-z]| ?(?:h\b|hour|小时|个))|(noon|midnight))"
)
_WEEKDAYS = ("mon|一", "tue|二", "wed|三", "thu|四", "fri|五", "sat|六", "sun|[日天]")
_WEEKDAY = (
    r"(?<![a-z])(?:(?:this|next|last|every) (?:week,? (?:on )?)?)?"
    r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)days?|mon|tues?|wed|thur?s?|fri|sat|sun)(?![a-z])"
    r"(?: (?:of )?(?:next week|after next|week))?"
    r"|(?:(?<!一)下+|[这本上每])?个?(?:周|星期|礼拜)[一二三四五六日天](?:[早晚](?!上))?"
)
# People disagree on which day "next Friday" is, and "sat" and "sun" are words too.
_UNSURE_DAY = re.compile(r"next|last|every|week|days|^s(?:at|un)$|下下|[上每]")
_DAY = re.compile(
    r"(?:for |on )?(20[0-9]{2}-[0-9]{2}-[0-9]{2}|(?:the )?day after tomorrow|tomorrow|tmrw?|today|tonight"
    rf"|大?后[天晚早]|[今明][天晚早]|{_WEEKDAY})"
)
_DAYS_AHEAD = {"大后": 3, "after": 2, "后": 2, "tomorrow": 1, "tmr": 1, "明": 1}
_CLOCK = (
    re.compile(rf"{_NUMBER} ?点钟?(半|[0-5][0-9])?分?"),
    re.compile(rf"(?:at |from |for )?{_NUMBER}(?:[:.]([0-5][0-9]))?(?= ?[ap]\.?m\b)"),
    re.compile(rf"(?:at |from |for )?{_NUMBER}:([0-5][0-9])"),
    re.compile(rf"(?:at|from) {_NUMBER}()(?![0-9a-z])(?: o'clock)?"),
)
_OF_DAY = "(?<=[今明后一二三四五六日天])"
_MORNING = re.compile(rf"(?<![a-z])(?<!i )a\.?m\b|(?:this |in the )?morning|早上|上午|凌晨|{_OF_DAY}早")
_LATE = re.compile(
    rf"(?<![a-z])p\.?m\b|(?:this |in the )?(?:afternoon|evening)|(?:to)?night|[中下]午|傍晚|晚上|{_OF_DAY}晚"
)
_OTHER_TIME = re.compile(
    r"[0-9]|half|noon|week|month|day\b|later|next|soon|minute|\bin .*hour|after|until"
    r"|\b(?:jan|feb|mar|apr|jun|jul|aug|sep|oct|nov|dec)(?:[ry]?uary|ch|il|[ey]|ust|t|t?[eo]m?ber)?\b"
    r"|christmas|new year|元旦|[春过][节年]|国庆"
    r"|[半月号日天点刻周]|小时|分钟|中午|礼拜|星期|[待一过]会|[稍以之]后|晚些"
)


@dataclass(frozen=True, kw_only=True)
class BookingTime:
    """The length and the start that a message gives."""

    hours: float | None = None
    starts_at: str | None = None  # on the store's clock
    unclear: bool = False  # it gives a time that could not be read
    rest: str  # the folded message without them

    @property
    def given(self) -> dict[str, Any]:
        parts = {"hours": self.hours, "starts_at": self.starts_at}
        return {name: value for name, value in parts.items() if value is not None}


def read_request(text: str, store_now: datetime | None) -> tuple[Call, bool] | None:
    """The tool that a folded message asks for, and whether it gives a time that could not be read."""
    if _ASKS_TO_CANCEL.search(text):
        days = [store_now and _date(each, store_now) for each in _DAY.findall(text)]
        if not all(days) or _KEEPS.search(text):
            return Call(tool="listBookings"), False  # its buttons let them choose
        return Call(tool="cancelBooking", arguments=read_day(text, store_now)), False
    if _ASKS_TO_EXTEND.search(text) and not _ASKS_ABOUT_OWN.search(text):
        arguments = read_extension(text, store_now)
        return Call(tool="extendBooking", arguments=arguments or {}), arguments is None
    if _ASKS_ABOUT_OWN.search(text) or (_ASKS_FOR_LIST.search(text) and not ABOUT_RULES.search(text)):
        return Call(tool="listBookings"), False
    wanted = read_booking_time(text, store_now)
    only_a_span = wanted.starts_at and wanted.hours and not re.search(r"\w", wanted.rest)
    if only_a_span or _ASKS_TO_BOOK.search(text):
        return Call(tool="bookSeat", arguments=wanted.given), wanted.unclear
    return None


def read_day(text: str, store_now: datetime | None) -> dict[str, Any]:
    """A message with two days, as in "not today, tomorrow", chooses neither."""
    named = {store_now and _date(each, store_now) for each in _DAY.findall(text)}
    return {"day": day.isoformat()} if len(named) == 1 and (day := named.pop()) else {}


def read_extension(text: str, store_now: datetime | None) -> dict[str, Any] | None:
    """The arguments of `extendBooking`, or None if it gives a time that could not be read."""
    day, rest = _take(phones.remove(text, NUMBER_MARK), _DAY)
    end, rest = _take(rest, _END)
    if day and not read_day(text, store_now):
        return None
    if end:
        if not store_now or (on := _date(day[1], store_now) if day else store_now.date()) is None:
            return None
        after = max(store_now.replace(tzinfo=None), datetime.combine(on, time(0)))
        return {"ends_at": _end_after(after, end).isoformat(timespec="minutes")} if _is_clock(end) else None
    part, rest = _take(rest, _PART)
    length, rest = _take(rest, _LENGTH)
    minutes, rest = _take(rest, _MINUTES)
    hours = sum(_number(each[1]) for each in (part, length) if each and each[1])
    hours_given = hours + (0.5 if part else 0) + (int(minutes[1]) / 60 if minutes else 0)
    if re.search("[0-9]|until|till|week|month|days?\\b|[周月天点]|分钟|minute", rest):
        return None
    return read_day(text, store_now) | ({"hours": hours_given} if part or length or minutes else {})


def read_booking_time(message: str, store_now: datetime | None) -> BookingTime:
    text = phones.remove(re.sub(r"(?<=[0-9]{2})t(?=[0-9]{2}:)", " ", fold(message)), NUMBER_MARK)
    day, rest = _take(re.sub(r"between (.{1,12}) and ", r"from \1 to ", text), _DAY)
    end = _END.search(rest)
    if end and _is_clock(end):  # "9 to 11" begins at 9
        before = re.sub(rf"(?<!at )(?<!from )(?<![a-z]){_NUMBER}$", r"at \1", rest[: end.start()])
        rest = before + rest[end.end() :]
    morning, late = (bool(each.search(f"{day and day[0]} {rest}")) for each in (_MORNING, _LATE))
    length, rest = _take(rest, _LENGTH)
    clock, rest = _take(rest, *_CLOCK)
    rest = _LATE.sub("", _MORNING.sub("", rest))
    start, hours = None, float(_number(length[1])) if length else None
    if clock and store_now:
        start = _start(day and day[1], clock, morning, late, store_now)
        if start and end and not (morning or late) and _number(clock[1]) < 12 and len(_end_hours(end)) == 1:
            # In "2 to 5pm", the end says which 2 is meant.
            starts = filter(
                None, (_start(day and day[1], clock, am, not am, store_now) for am in (True, False))
            )
            start = min(starts, key=lambda each: _end_after(each, end) - each)
    if start and end and not length:
        hours = (_end_after(start, end) - start) / timedelta(hours=1)
    unread = ((day or clock or morning or late or end) and not start) or (end and length)
    return BookingTime(
        hours=hours,
        starts_at=start.isoformat(timespec="minutes") if start else None,
        unclear=bool(unread or _OTHER_TIME.search(rest) or _DAY.search(rest)),
        rest=rest.strip(),
    )


def _is_clock(end: re.Match[str]) -> bool:
    return bool(end[4]) or (end[1] != "an" and _number(end[1]) <= 24)


def _end_hours(end: re.Match[str]) -> list[int]:
    if end[4]:
        return [12 if end[4] == "noon" else 0]
    hour = _number(end[1])
    if hour > 12 or hour == 0:
        return [hour % 24]
    if hour < 12 and (_MORNING.search(end[0]) or _LATE.search(end[0])):
        return [hour if _MORNING.search(end[0]) else hour + 12]
    return [hour % 12, hour % 12 + 12]


def _end_after(start: datetime, end: re.Match[str]) -> datetime:
    minute = 30 if end[3] == "半" else int(end[2] or end[3] or 0)
    moments = [datetime.combine(start.date(), time(hour, minute)) for hour in _end_hours(end)]
    return min(each if each > start else each + timedelta(days=1) for each in moments)


def _date(day: str, now: datetime) -> date | None:
    if re.fullmatch(_WEEKDAY, day):
        ahead = next(n for n, name in enumerate(_WEEKDAYS) if re.search(name, day)) - now.weekday()
        ahead = ahead + 7 if day[0] == "下" else ahead if day[0] in "这本" else ahead % 7
        return None if _UNSURE_DAY.search(day) else now.date() + timedelta(days=ahead)
    if not day[0].isdigit():
        return now.date() + timedelta(days=next((n for word, n in _DAYS_AHEAD.items() if word in day), 0))
    try:
        return date.fromisoformat(day)
    except ValueError:
        return None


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
    is_noon = re.search("^ ?pm", clock.string[clock.end() :]) or re.search("[中下]午", clock.string)
    if hour > 23 or (hour == 12 and (morning or late) and not is_noon):
        return None  # "12 at night" may be either end of the day
    morning = morning or (hour == 11 and "中午" in clock.string)
    hours = [hour] if morning or hour >= 12 else [hour + 12] if late else [hour, hour + 12]
    if day is None:
        days = [now.date(), now.date() + timedelta(days=1)]
    elif named := _date(day, now):
        days = [named]
        hours = hours[::-1] if hour < 7 else hours  # "tomorrow at 2" is seldom at night
    else:
        return None
    moments = [datetime.combine(each, time(hour, minute)) for each in days for hour in hours]
    return next((each for each in moments if each >= now.replace(tzinfo=None)), moments[-1])
