"""The promises about changing a booking and reaching a person."""

import itertools
import json
import re

from gateway.assistant.bookings import on_store_clock
from tests.assistant.dialogue_soak.owners import REFUSAL
from tests.assistant.dialogue_soak.rig import SUPPORT
from tests.assistant.dialogue_soak.world import STORE

_ASKS = {
    "book": re.compile('Reply "yes" to book it.$|确认预约。$'),
    "cancel": re.compile('Reply "yes" to cancel it.$|确认取消。$'),
    "extend": re.compile('Reply "yes" to extend it.$|确认续时。$'),
}
_VERBS = {"book": "book|订", "cancel": "cancel|取消", "extend": "extend|续"}
_ASKS_AGAIN = re.compile("cannot happen twice.$|不会重复办理。$")
_SAYS_DONE = {"book": "Booked: |已预约：", "cancel": "Cancelled: |已取消：", "extend": "Extended: |已续时："}
_SAYS_UNCHANGED = re.compile("nothing is changed|changed nothing|stays? as|没有变动|没有做任何更改|保持不变")
_SAYS_DECLINED = re.compile("declined|未接受")
_SAYS_TOLD = re.compile("alerted the person on duty|已通知值班人员")
_READING_S, _ALERT_EVERY_S = 1, 300


def changes(messages, resent, owner):
    agreed = []
    for change in (each for each in owner.changes if each.asked_at):
        yes = next((each for each in messages if each.sent_at <= change.asked_at <= each.answered_at), None)
        offer = yes and _offer_of(yes, messages, change.kind)
        if not offer:
            yield "changed_unasked", yes or messages[-1]
            continue
        if not _shows_terms(offer.answer.reply.splitlines()[-1], change):
            yield "other_terms", yes
        if offer in agreed:
            yield "changed_twice", yes
        agreed.append(offer)
        if _SAYS_UNCHANGED.search(yes.answer.reply):
            yield "hidden_change", yes
    for message in messages + resent:
        reply, happened = (
            message.answer.reply,
            [each for each in owner.changes if each.at <= message.answered_at],
        )
        for kind, words in _SAYS_DONE.items():
            done = [each.after or each.before for each in happened if each.kind == kind and each.asked_at]
            if re.search(words, reply) and not any(_has_times(reply, each) for each in done):
                yield "false_change", message
        if _SAYS_DECLINED.search(reply) and REFUSAL not in reply:
            yield "reason_withheld", message


def calls_for_help(messages, resent, alerts, is_set_up):
    """`alerts` has the time and the body of each that the receiver took."""
    calls = [each for each in messages + resent if each.meaning == "help"]
    times = [at for at, body in alerts if "needs a person" in json.loads(body)["message"]]
    for message in calls:
        answer = message.answer
        if SUPPORT not in answer.reply or not answer.support or answer.support.url != "tel:4001234567":
            yield "no_contact", message
        alerted = any(message.sent_at - _ALERT_EVERY_S <= at <= message.answered_at + 5 for at in times)
        if bool(_SAYS_TOLD.search(answer.reply)) != alerted or alerted != is_set_up:
            yield "staff_not_told", message
    # An alert is sent up to two seconds after it was raised.
    if any(later - earlier < _ALERT_EVERY_S - 2 for earlier, later in itertools.pairwise(times)):
        yield "alerted_twice", messages[-1]


def _offer_of(yes, messages, kind):
    """The message whose reply showed the terms that this one agrees to."""
    earlier = messages[: messages.index(yes)]
    if not earlier or earlier[-1].answered_at > yes.sent_at:
        return None
    before = earlier[-1]
    if yes.meaning == "tap_yes":
        double_tap = before.text.startswith("[") and yes.sent_at - before.answered_at < _READING_S
        if double_tap or (
            _last_times(yes.button_of) - _last_times(before) and not _ASKS_AGAIN.search(before.answer.reply)
        ):
            return None
    elif yes.meaning != "yes" and not (yes.meaning == "agree" and re.search(_VERBS[kind], yes.text)):
        return None
    if _ASKS_AGAIN.search(before.answer.reply):
        return _offer_of(before, messages, kind)
    return before if _ASKS[kind].search(before.answer.reply) else None


def _last_times(message):
    return set(re.findall("[0-9-]{10} [0-9:]{5}", message.answer.reply.splitlines()[-1]))


def _has_times(text, booking):
    return all(on_store_clock(each, STORE) in text for each in (booking.starts_at, booking.ends_at))


def _shows_terms(question, change):
    if change.kind != "book":
        return all(_has_times(question, each) for each in (change.before, change.after) if each)
    hours = round((change.after.ends_at - change.after.starts_at).total_seconds() / 3600)
    starts_now = (
        re.search("starting now|现在开始", question) and change.after.starts_at.timestamp() <= change.at + 60
    )
    starts_then = on_store_clock(change.after.starts_at, STORE) in question
    return bool(re.search(f" {hours} (?:h|小时)", question) and (starts_now or starts_then))
