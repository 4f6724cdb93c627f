"""The fixed messages. Every sentence that a customer reads about the door is here."""

import math
import re
from dataclasses import dataclass
from datetime import timedelta

from gateway.assistant.bookings import Booking, on_store_clock, utc_now
from gateway.assistant.text import Language, fold

# (English, Chinese)
_MESSAGES = {
    "confirmed": (
        "The door is unlocked. Open it now: it relocks in a few seconds.",
        "门已打开，请现在推门进入，几秒后会重新上锁。",
    ),
    "confirmed_by_relay": (
        "The lock's relay switched on, so the door should be unlocked. Try it now; "
        "if it holds, contact {support}.",
        "门锁继电器已动作，门应已解锁。请现在推门；如果推不开，请联系{support}。",
    ),
    "confirmed_with_alarm": (
        "The door should be unlocked, but it reports a fault. Try it now; if it holds, contact {support}.",
        "门应已解锁，但门禁报告了故障。请现在推门；如果推不开，请联系{support}。",
    ),
    "failed": (
        'Opening failed. Write "open the door" to try again, or contact {support}.',
        "开门失败。请发送“开门”重试，或联系{support}。",
    ),
    "failed_lock_did_not_release": (
        'Opening failed: the lock did not release. Take your weight off the door and write "open the door" '
        "to retry, or contact {support}.",
        "开门失败：门锁没有松开。请不要压着门，发送“开门”重试，或联系{support}。",
    ),
    "failed_device_unreachable": (
        "Opening failed: the lock's controller is silent. Try again in a minute, or contact {support}.",
        "开门失败：门锁控制器没有响应。请一分钟后重试，或联系{support}。",
    ),
    "failed_lockdown": (
        "Opening failed: the store has stopped all entry for now. Please contact {support}.",
        "开门失败：门店暂时停止入场。请联系{support}。",
    ),
    "unknown": (
        "The opening is not confirmed: I could not see what the lock did. "
        'If you are still outside, write "open the door" to try again, or contact {support}.',
        "开门结果未确认：无法确认门锁是否动作。如果您还在门外，请发送“开门”重试，或联系{support}。",
    ),
    "relocked": (
        'The door was unlocked for that message, and has locked again. To go in, write "open the door".',
        "那条消息已开过门，现在门已重新上锁。需要进门请发送“开门”。",
    ),
    "probably_relocked": (
        "The door was unlocked for that message, and has probably locked again. "
        'To go in, write "open the door".',
        "那条消息已开过门，现在门可能已重新上锁。需要进门请发送“开门”。",
    ),
    "already_handled": (
        "I was already working on your earlier request, so I sent no second command. Its result is above.",
        "您之前的请求已在处理，没有重复发送指令。结果见上一条回复。",
    ),
    "not_connected": (
        "I cannot reach the store, so nothing was sent to the door. Please try again, or contact {support}.",
        "暂时无法连接门店，没有发出开门指令。请重试，或联系{support}。",
    ),
    "pass": (
        "You can use this pass instead: hold the code in front of the scanner at the door. "
        "It is valid until {until} ({zone}).",
        "您可以改用这个通行码：请把二维码对准门口的扫码器。有效期至 {until}（{zone}）。",
    ),
    "pass_ended": (
        "The pass that came with this message is no longer valid.",
        "这条消息附带的通行码已失效。",
    ),
    "repeated": (
        "A command went to this door moments ago, so no new one was sent. Wait {seconds} s and ask again.",
        "刚刚已向这扇门发送过指令，本次没有再发送。请等 {seconds} 秒后再试。",
    ),
    "number_missing": (
        "Please send the phone number of your booking.",
        "请发送您预约时使用的手机号。",
    ),
    "number_not_yours": (
        "That is not the phone number of your account, so I sent no command. Please send your own number.",
        "这不是您账号绑定的手机号，无法为您开门。请发送您本人的手机号。",
    ),
    "ask_to_open": (
        'Do you want me to open the door now? Reply "yes" to confirm.',
        "需要现在为您开门吗？请回复“是”确认。",
    ),
    "ask_to_open_with_number": (
        "Do you want me to open the door now? If so, send your booking's phone number, or tap the button.",
        "需要现在为您开门吗？如果需要，请发送您预约时使用的手机号，或点击按钮。",
    ),
    "ask_to_open_which": (
        "Do you want me to open a door now? If so, tap its button.",
        "需要现在为您开门吗？如果需要，请点击那扇门的按钮。",
    ),
    "not_understood": (
        "I did not understand that. I can book, extend or cancel a seat, show the rules, and call a person.",
        "没能看懂这条消息。我可以预约、续时、取消座位，解答店内规则，或联系工作人员。",
    ),
    "not_agreed": ("Nothing was done, because it was not agreed to.", "未得到确认，没有执行任何操作。"),
    "cancelled": (
        'All right, I will do nothing, and your bookings stay as they are. To go in, write "open the door".',
        "好的，不会执行任何操作，您的预约保持不变。需要进门时请发送“开门”。",
    ),
    "unknown_customer": (
        "I cannot find your account. Please contact {support}.",
        "找不到您的账号，请联系{support}。",
    ),
    "too_early": (
        "Your booking has not started yet. You can go in from {start}, in {minutes} min.",
        "您的预约还没开始。{start} 起可以入场，还有 {minutes} 分钟。",
    ),
    "outside_hours": (
        "Your booking does not open the door at this hour. If that is wrong, contact {support}.",
        "现在不在您预约的可入场时段内。如有疑问，请联系{support}。",
    ),
    "booked_elsewhere": (
        "Your booking is at another store. Start this chat from that store's link, or contact {support}.",
        "您的预约在另一家门店。请从该门店的链接进入对话，或联系{support}。",
    ),
    "which_door": (
        "Which door shall I open? Your booking has: {doors}.",
        "要开哪一扇门？您的预约包含：{doors}。",
    ),
    "not_your_door": (
        "That door is not part of your booking, so I sent no command. Your booking has: {doors}.",
        "您的预约不包含那扇门，没有发出开门指令。您的预约包含：{doors}。",
    ),
    "entrance": ("Entrance", "大门"),
    "comma": (", ", "、"),
    "yes_bookSeat": ("Yes, book it", "确认预约"),
    "yes_cancelBooking": ("Yes, cancel it", "确认取消"),
    "yes_extendBooking": ("Yes, extend it", "确认续时"),
    "cancel_this": ("Cancel {start}", "取消 {start} 的预约"),
    "extend_this": ("Extend {start} by 1 hour", "{start} 的预约续时1小时"),
    "no_thanks": ("No, thanks", "不用了"),
    "cancelling": ("cancel", "取消"),  # what the rules are searched for
    "offer_cancel": (
        'Shall I cancel this booking: {booking}? Its doors will no longer open. Reply "yes" to cancel it.',
        "要取消这个预约吗：{booking}？取消后将无法再开门。请回复“是”确认取消。",
    ),
    "offer_extend": (
        'Shall I extend your booking ({booking}) by {length}, until {end}? Reply "yes" to extend it.',
        "要为您的预约（{booking}）续时 {length}，到 {end} 吗？请回复“是”确认续时。",
    ),
    "booking_cancelled": ("Cancelled: {booking}.", "已取消：{booking}。"),
    "extended": ("Extended: {booking}.", "已续时：{booking}。"),
    "declined": ("The booking system declined, so nothing is changed.", "预约系统未接受，预约没有变动。"),
    "change_unknown": (
        "The change is not confirmed: the booking system gave no clear answer, and may or may not have made "
        "it. You can ask {support}.",
        "本次操作未确认：预约系统没有明确答复，可能已生效，也可能没有。您可以咨询{support}。",
    ),
    "unsettled": (
        "Your earlier booking for that time was not confirmed. So that you never get two, I can only ask "
        "for that one again.",
        "您之前对该时段的预约还未确认。为避免重复预约，我只能重新提交那一次。",
    ),
    "ask_again": (
        'Reply "yes" and I will ask it again. It cannot happen twice.',
        "回复“是”，我会再提交一次，不会重复办理。",
    ),
    "offer_gone": (
        "That question is no longer open, so this tap changed nothing.",
        "那个问题已经结束，本次点击没有做任何更改。",
    ),
    "ask_staff": (
        "I cannot change this booking here, so it stays as it is. Please contact {support}.",
        "这个预约无法在对话中更改，目前保持不变。请联系{support}。",
    ),
    "which_booking": ("Which booking do you mean?\n{lines}", "您指的是哪一个预约？\n{lines}"),
    "no_such_booking": (
        "You have no such booking. You have:\n{lines}",
        "没有找到该预约。您的预约：\n{lines}",
    ),
    "long_enough": ("Your booking already lasts that long: {booking}.", "您的预约已包含该时段：{booking}。"),
    "seat_taken": (
        "Your seat is not free for that time, so your booking stays as it is.",
        "您的座位在该时段已被预约，无法续时，原预约保持不变。",
    ),
    "bad_extension": (
        'I can add from 10 minutes to 12 hours. Write it like "add 2 hours" or "extend until 6pm".',
        "每次可以续时 10 分钟至 12 小时。请这样写：“续2小时”或“续到下午6点”。",
    ),
    "contact": ("Please contact {support}.", "请联系{support}。"),
    "staff_told": ("I have also alerted the person on duty.", "我也已通知值班人员。"),
    "in_danger": (
        "If anyone is in danger, call the emergency services first.",
        "如有危险，请先拨打报警或急救电话。",
    ),
    "unclear_time": (
        'I could not read that time, so I booked nothing. Write it like "book tomorrow at 9am for 2 hours".',
        "没能看懂这个时间，尚未预约。请这样写：“预约明天上午9点，2小时”。",
    ),
    "bad_length": ("I can book from 1 to 12 whole hours.", "每次可以预约 1 至 12 个整小时。"),
    "greeting": (
        "Hello! Tap the button to open the door, or ask me about your booking or the house rules.",
        "您好！点击按钮即可开门，也可以向我咨询预约和店内规则。",
    ),
    "sign_in": (
        "This link has expired or is not valid. Please sign in again for a new one, or contact {support}.",
        "链接已过期或无效。请重新登录获取新链接，或联系{support}。",
    ),
    "no_booking": ("You have no booking for this time.", "您当前时段没有预约。"),
    "which_store": (
        "I cannot tell which store you mean. Start this chat from that store's link, or contact {support}.",
        "无法确定您在哪家门店。请从该门店的链接进入对话，或联系{support}。",
    ),
    "offer": (
        'Shall I book a seat at {store} for {hours} h, starting {start}? Reply "yes" to book it.',
        "要为您预约{store}的座位吗？{start}开始，共 {hours} 小时。请回复“是”确认预约。",
    ),
    "now": ("now", "现在"),
    "booked": ("Booked: {booking}.", "已预约：{booking}。"),
    "seat": ("{store}, seat {seat}", "{store} {seat} 号座位"),
    "labelled": ("{store}, {seat}", "{store} {seat}"),
    "booking": ("{place}, {start} to {end}", "{place}，{start} 至 {end}"),
    "endless_booking": ("{place}, from {start}, with no end", "{place}，{start} 起长期有效"),
    "time_left": (" ({length} left)", "（还剩 {length}）"),
    "hours": ("{count} h", "{count} 小时"),
    "minutes": ("{count} min", "{count} 分钟"),
    "bookings": ("Your bookings:\n{lines}", "您的预约：\n{lines}"),
    "no_bookings": (
        'You have no current or future booking. Write "book a seat" to make one.',
        "您没有当前或之后的预约。发送“预约座位”即可预约。",
    ),
    "already_booked": ("You already have a booking then: {booking}.", "该时段您已有预约：{booking}。"),
    "full": ("No seat is free then. Please try another time.", "该时段没有空位，请换个时间。"),
    "bad_time": (
        "I cannot book that time. Please give a date and time within the next 90 days.",
        "无法预约该时间。请提供 90 天以内的日期和时间。",
    ),
    "door_state": ("Right now {lock}{contact}.", "当前{lock}{contact}。"),
    "how_to_enter": ('To go in, write "open the door".', "需要进门请发送“开门”。"),
    "lock_locked": ("the lock is locked", "门锁处于锁定状态"),
    "lock_released": ("the lock is released", "门锁处于松开状态"),
    "lock_unknown": ("I cannot read the lock", "无法读取门锁状态"),
    "contact_closed": (" and the door is closed", "，门是关着的"),
    "contact_open": (" and the door stands open", "，门是开着的"),
    "contact_unknown": ("", ""),
    "no_rule": (
        "I am not sure which house rule answers that. Choose one, or ask {support}.",
        "不确定哪条店内规则能回答这个问题。请选择一项，或咨询{support}。",
    ),
    "no_rules": ("I cannot answer that. Please ask {support}.", "我无法回答这个问题，请咨询{support}。"),
    "help": (
        "I can book, extend or cancel a seat, show the rules, and call a person. "
        'To go in, write "open the door".',
        "我可以预约、续时、取消座位，解答店内规则，或联系工作人员。需要进门请发送“开门”。",
    ),
    "unavailable": (
        "Sorry, the assistant is not working just now, and no command went to the door. "
        "Please try again, or contact {support}.",
        "抱歉，助手暂时无法使用，没有发出开门指令。请重试，或联系{support}。",
    ),
    "broken": (
        "Sorry, something went wrong here, and nothing is confirmed. Please try again, or contact {support}.",
        "抱歉，系统出了问题，结果未确认。请重试，或联系{support}。",
    ),
    "too_long": (
        "That message is too long. Please keep it within {limit} characters.",
        "消息太长了，请控制在 {limit} 字以内。",
    ),
    "empty": ("That message is empty. Please write what you need.", "消息是空的，请输入您的需求。"),
    "too_many": (
        "Too many messages. Please wait a minute, or use a button.",
        "消息太频繁，请一分钟后再试，或使用按钮。",
    ),
    "id_reused": (
        "That message id was used for different text. Send it again with a new id.",
        "该消息编号已用于其他内容，请换一个编号重新发送。",
    ),
    "staff": ("the store's staff", "门店工作人员"),
}


@dataclass(frozen=True)
class Contact:
    """How to reach the staff. `url` is null if `text` holds no phone number, web address or email address."""

    text: str
    url: str | None


def contact_of(support: str | None) -> Contact | None:
    if not support:
        return None
    web = re.search(r"https?://[!-~]+(?<![.,)])", support)
    mail = re.search(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+", support, re.ASCII)
    # A number is never part of an address, of a WeChat id or of the hours, such as 9:00-18:00.
    rest = fold(re.sub(r"https?://[!-~]+|[!-~]+@[!-~]+", ",", support))
    rest = re.sub(r"[0-9]{1,2}:[0-9]{2}|\(0\)|[ (]+[0-9]{1,2}(?= ?(?:[/点小]|h|[ap]m))", "", rest)
    for number in re.findall(r"(?<![a-z_0-9])(?<!qq )(?<!qq:)\+?[0-9][0-9 ().-]{5,}", rest):
        if 7 <= len((digits := re.sub(r"[^+0-9]", "", number)).lstrip("+")) <= 15:
            return Contact(support, f"tel:{digits}")
    return Contact(support, web[0] if web else f"mailto:{mail[0]}" if mail else None)


class Replies:
    def __init__(self, language: Language, support: str | None = None) -> None:
        self._column = 0 if language == "en" else 1
        staff = _MESSAGES["staff"][self._column]
        self._support = f"{staff} ({support})" if support else staff

    def __call__(self, key: str, **values: object) -> str:
        return _MESSAGES[key][self._column].format(support=self._support, **values)

    def booking(self, booking: Booking) -> str:
        place, seat = booking.store.name, booking.seat
        if seat:  # a pushed booking's label may be any words
            place = self(
                "seat" if re.fullmatch("[A-Z]?[0-9-]*", str(seat)) else "labelled", store=place, seat=seat
            )
        start = on_store_clock(booking.starts_at, booking.store)
        if booking.ends_at is None:
            return self("endless_booking", place=place, start=start)
        return self("booking", place=place, start=start, end=on_store_clock(booking.ends_at, booking.store))

    def time_left(self, booking: Booking) -> str:
        now = utc_now()
        if booking.ends_at is None or not booking.starts_at <= now < booking.ends_at:
            return ""
        return self("time_left", length=self.length(booking.ends_at - now))

    def length(self, length: timedelta) -> str:
        parts = zip(("hours", "minutes"), divmod(math.ceil(length.total_seconds() / 60), 60), strict=True)
        return " ".join(self(unit, count=count) for unit, count in parts if count)

    def outcome(self, outcome: str, cause: str | None, *, alarms: bool = False) -> str:
        """`cause` is the result's evidence or reason, and `alarms` says whether the door had any."""
        if outcome == "confirmed" and alarms:
            return self("confirmed_with_alarm")
        if outcome == "confirmed":
            return self("confirmed_by_relay" if cause == "relay" else "confirmed")
        if outcome == "failed":
            return self(f"failed_{cause}" if f"failed_{cause}" in _MESSAGES else "failed")
        return self("unknown")
