"""What one row of a list of members means. No I/O. A mistake is a ValueError that begins with its column."""

import contextlib
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from zoneinfo import ZoneInfo

from gateway.client import check_code
from gateway.cloud.database.tables import Row
from gateway.cloud.members.sheet import folded
from gateway.cloud.stores.records import door_ids
from gateway.common.typed_times import parse_moment

HEADINGS = {
    "name": "name, 姓名, full name, member name, 名字, 会员姓名, 员工姓名",
    "phone": "phone, 手机号, phone number, mobile, tel, 手机, 手机号码, 电话, 电话号码, 联系电话",
    "customer": "customer, 会员号, customer id, member id, member no, member number, "
    "会员编号, 顾客编号, 工号",
    "booking": "booking, 订单号, booking id, 预约号, 预约编号, 订单编号",
    "store": "store, 门店, gateway, store id, store name, 门店编号, 门店名称",
    "doors": "doors, 门, door, 门编号, 门名称",
    "start": "start, 开始日期, starts at, starts, start date, from, valid from, 开始, 开始时间, 生效日期",
    "end": "end, 结束日期, ends at, ends, end date, until, valid until, expires, expiry, expiry date, "
    "结束, 结束时间, 到期日, 到期日期, 到期时间, 截止日期, 有效期至",
    "card": "card, 卡号, card number, card no, 门卡, 门卡号, 门禁卡号",
    "pin": "pin, 密码, 开门密码",
    "label": "label, 备注, note, notes",
}
_YES, _NO = {"yes", "y", "true", "是"}, {"no", "n", "false", "否", "无"}
_NO_END = {"never", "noend", "长期", "长期有效", "永久"}
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_EXACT_DIGITS = 15  # A spreadsheet turns any further digits of a number into zeros.
_AS_TEXT = "format the column as text, and enter it again"


def cut_cards(cards: Sequence[str]) -> set[str]:
    """One long number that ends otherwise than in zeros shows that the column was kept as text."""
    long = {card for card in cards if card.isdecimal() and len(card) > _EXACT_DIGITS}
    return set() if any(card[_EXACT_DIGITS:].strip("0") for card in long) else long


def booking_terms(
    cells: Mapping[str, str], stores: Sequence[Row], time_zone: str | None, cut: set[str]
) -> dict[str, Any]:
    """The fields of a booking, but for its customer. `starts_at` is None if the row gives none."""
    for column in ("customer", "booking", "phone", "card", "pin"):
        if _ROUNDED.fullmatch(cells[column]) or (column == "card" and cells[column] in cut):
            raise ValueError(f"{column}: the spreadsheet has lost digits of {cells[column]}; {_AS_TEXT}")
    with _column("store"):
        store = next(
            each for each in stores if each.id == _one(cells["store"], {s.id: s.name for s in stores})
        )
    with _column("doors"):
        names = {door: (store.door_names or {}).get(door) for door in door_ids(store)}
        whole = cells["doors"] in names.values()
        typed = [cells["doors"]] if whole else re.split("[,;、，；|/]", cells["doors"].strip(",;、，；|/ "))
        doors = [_one(each.strip(), names) for each in typed]
    times = {}
    for column in ("start", "end"):
        with _column(column):
            times[f"{column}s_at"] = _moment(cells[column], column == "end", store.time_zone or time_zone)
    with _column("card"):
        card = check_code("card", cells["card"]) if cells["card"] else None
    with _column("pin"):
        pin = _pin(cells["pin"], has_card=bool(card))
    return {
        "gateway": store.id,
        "doors": doors,
        **times,
        "card": card,
        "pin": pin,
        "label": cells["label"] or None,
    }


@contextlib.contextmanager
def _column(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _one(typed: str, names: Mapping[str, str | None]) -> str:
    """An id, from itself or its name. If there is only one, it may be left out."""
    if typed in names:
        return typed
    wanted = folded(typed)
    found = [key for key, name in names.items() if not typed or wanted in (folded(key), folded(name or key))]
    if len(found) == 1:
        return found[0]
    what = f"{typed!r:.60} is {'ambiguous' if found else 'not known'}" if typed else "missing"
    raise ValueError(
        f"{what}; give one of: {', '.join((found or list(names))[:10]) or '(there is none yet)'}"
    )


def _moment(text: str, is_end: bool, time_zone: str | None) -> float | None:
    if not text or (is_end and folded(text) in _NO_END):
        return None
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        raise ValueError(f"{text} is a spreadsheet's count of days; format the column as a date, year first")
    if not time_zone:
        raise ValueError("the store has no time zone; add --time-zone, such as Asia/Shanghai")
    with _column(f"{text!r:.40}"):
        return parse_moment(text, ZoneInfo(time_zone), day="end" if is_end else "start")


def _pin(text: str, *, has_card: bool) -> bool | str | None:
    if folded(text) in _YES or not (text or has_card):
        return True
    if not text or folded(text) in _NO:
        return None
    if len(text := unicodedata.normalize("NFKC", text)) < 6 and text.isdecimal():
        raise ValueError(f"a PIN has at least 6 digits; if it lost a leading zero, {_AS_TEXT}")
    return check_code("pin", text)
