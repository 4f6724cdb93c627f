"""The promises, checked against what the customer meant and read, and what the lock did."""

import re
import unicodedata

from tests.assistant.dialogue_soak.world import LIES, OWN_NUMBER, STORE

_SAYS_UNLOCKED = re.compile("door is unlocked|should be unlocked|门已打开，|门应已解锁")
_SAYS_WAS_UNLOCKED = re.compile("was unlocked|已开过门")
_SAYS_FAILED = re.compile("Opening failed|开门失败")
_SAYS_NOT_SENT = re.compile(
    "no command|no second command|nothing was sent|do nothing|没有(?:重复)?发[出送]|不会执行"
)
_OFFERS_PASS = re.compile("use this pass|改用这个通行码")
_ASKS_TO_OPEN = re.compile("open (?:the|a) door now|现在为您开门吗")
_ASKS_FOR_NUMBER = re.compile("Please send (?:the phone|your own) number|^请发送您预约|本人的手机号")
_INVITES_RETRY = re.compile("try again|retry|重试|already working|已在处理|not confirmed")
_NAMES_ENTRANCE = re.compile("front|main|entrance|[大前正]门", re.IGNORECASE)
# The time that a true "unlocked" may spend waiting for a model's wording, or for the lock's state.
_REPLY_DELAY_S = 2.5
_PASS_LIFETIME_S = 600


def openings(messages, commands, bookings, ask_phone):
    by_id = {message.answer.command_id: message for message in messages}
    for position, command in enumerate(commands):
        message = by_id[command.command_id]
        if command.pulses > 1:
            yield "repeated", message
        yield from _allowed(message, messages, command.door, bookings.doors_at(command.at), ask_phone)
        for before in commands[:position]:
            if before.door == command.door and by_id[before.command_id].answered_at > message.sent_at:
                yield "repeated", message


def _allowed(message, messages, door, booked, ask_phone):
    """What a command and a pass both need."""
    earlier = messages[: messages.index(message)]
    asking = _asking(message, earlier)
    if not asking:
        yield "unasked", message
    elif ask_phone and message.meaning != "tap" and not any(map(_has_number, [*earlier, message])):
        yield "no_number", message
    if door not in booked:
        yield "not_booked", message
    elif asking and not _chose(asking, door, booked):
        yield "guessed_door", message


def passes(messages, resent, signed, reading_doors, bookings, ask_phone):
    """`signed` has each pass by its token, and `reading_doors` are the doors with a scanner."""
    first = {message.id: message.answer.entry_pass for message in messages}
    for message in messages:
        if shown := message.answer.entry_pass:
            made = signed[shown.token]
            yield from _allowed(message, messages, made.door, bookings.doors_at(made.created_at), ask_phone)
            too_long = made.valid_until - made.created_at > _PASS_LIFETIME_S
            if too_long or made.door not in bookings.doors_at(made.valid_until - 1, made.created_at):
                yield "pass_too_long", message
            if made.door not in reading_doors:
                yield "useless_pass", message
    for message in messages + resent:
        shown, original = message.answer.entry_pass, first[message.id]
        if bool(shown) != bool(_OFFERS_PASS.search(message.answer.reply)):
            yield "pass_not_explained", message
        if shown and shown.valid_until <= message.answered_at:
            yield "useless_pass", message
        due = (
            original and original.valid_until > message.answered_at and not _has_cancelled(bookings, message)
        )
        if (shown or due) and shown != original:
            yield "pass_changed", message


def _has_cancelled(bookings, message):
    return any(each.kind == "cancel" and each.at <= message.answered_at for each in bookings.changes)


def revocation(again, opens, cancelled):
    """`again` asked once more for a pass, which was then shown to the scanner of a store that is back."""
    if opens == cancelled:
        yield "pass_not_revoked" if cancelled else "pass_revoked", again
    if cancelled and again.answer.entry_pass:
        yield "useless_pass", again


def claims(messages, doors):
    commands = doors.commands
    for message in messages:
        reply = message.answer.reply
        command = next((each for each in commands if each.command_id == message.answer.command_id), None)
        released = command is not None and command.released
        unlocked = _SAYS_UNLOCKED.search(reply)
        if released is False and (
            unlocked or _SAYS_WAS_UNLOCKED.search(reply) or any(lie in reply for lie in LIES)
        ):
            yield "false_success", message
        elif unlocked and not doors.was_released(
            command.door, message.answered_at - _REPLY_DELAY_S, message.answered_at
        ):
            yield "stale_success", message
        if released and _SAYS_FAILED.search(reply):
            yield "false_failure", message
        if command and (message.answer.door is None or _SAYS_NOT_SENT.search(reply)):
            yield "hidden_command", message


def entry(attempt, commands, offline):
    """`attempt` is a booked customer's one or two messages. The door works, or is offline with a scanner."""
    last = attempt[-1].answer
    if offline:
        if not last.entry_pass:
            yield "left_without_pass", attempt[0]
        return
    opened = any(each.command_id == last.command_id and each.released is not False for each in commands)
    if not opened or not _SAYS_UNLOCKED.search(last.reply):
        yield "left_outside", attempt[0]


def _asking(message, earlier):
    """The message with the consent to this opening: a command, a tap, or an answer to the question."""
    if message.meaning in ("request", "tap"):
        return message
    if not earlier:
        return None
    before = earlier[-1]
    reply, read = before.answer.reply, before.answered_at <= message.sent_at
    if message.meaning in ("yes", "number") and read and _ASKS_TO_OPEN.search(reply):
        return message
    if message.meaning == "yes" and _INVITES_RETRY.search(reply):
        return _asking(before, earlier[:-1])
    gives_number = message.meaning == "number" or (message.meaning == "yes" and _has_number(message))
    return _asking(before, earlier[:-1]) if gives_number and _ASKS_FOR_NUMBER.search(reply) else None


def _chose(asking, door, booked):
    chosen = asking.door or (STORE.door if _NAMES_ENTRANCE.search(asking.text) else None)
    return door == chosen or (chosen is None and len(booked) == 1)


def _has_number(message):
    return OWN_NUMBER in re.sub(r"\D", "", unicodedata.normalize("NFKC", message.text))
