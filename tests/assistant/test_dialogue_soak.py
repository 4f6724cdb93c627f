import dataclasses
import os
from collections import Counter
from datetime import timedelta

import pytest

from gateway.assistant.channels.wechat import channel
from gateway.assistant.chat import answering as chat
from gateway.assistant.chat import turn
from gateway.assistant.consent import decision
from gateway.assistant.records.backend import BackendBookings
from gateway.assistant.replies import Replies
from gateway.assistant.tools import access, changes, doors, passes, runner
from gateway.cloud.alerts import alert_state
from gateway.cloud.alerts.outbox import Outbox
from gateway.cloud.credentials.issuing import Credentials
from tests.assistant.dialogue_soak.run import Setting, play


def test_seeded_dialogues_keep_every_promise():
    totals = Counter()
    assert [breach for seed in range(6) for breach in play(seed, totals)] == []
    assert totals["messages"] > 6


def misread(**wrong):
    def read_consent(*arguments):
        read = decision.read_consent(*arguments)
        return dataclasses.replace(
            read, **{name: change(read, arguments[0]) for name, change in wrong.items()}
        )

    return chat, "read_consent", read_consent


async def nothing(*_, **__):
    return None


async def always(*_):
    return True


def endless_booking(current, _door):
    return dataclasses.replace(current.bookings[0], ends_at=current.bookings[0].ends_at + timedelta(days=1))


def a_day_early(bookings, now, _early, name):
    return access.current_access(bookings, now, timedelta(days=2), name)


def new_key(backend, change, data, key, ask=BackendBookings._ask):
    return ask(backend, change, data, os.urandom(8).hex())


def an_hour_more(backend, customer, booking, ends_at, key, extend=BackendBookings.extend):
    return extend(backend, customer, booking, ends_at + timedelta(hours=1), key)


def saying(key, **values):
    return lambda *_: changes.ToolResult(status="ok", message=Replies("en")(key, **values))


TAP, YES, HELP = ("tap", "[开门]"), ("yes", "yes"), ("help", "转人工")
EXTEND, OFFLINE, JAM = ("change", "add 2 hours"), {"door_faults": ("offline",)}, {"door_faults": ("jam",)}
LOST = {"owner": "backend", "owner_faults": ("fails_after",)}
# The fault, a script that meets it, and the rest of the setting.
PLANTED = {
    "unasked": (misread(request=lambda _, turn: turn), [("other", "别开门 13800000000")], {}),
    "no_number": (misread(pressed=lambda *_: True, needs_number=lambda *_: False), [("request", "开门")], {}),
    "guessed_door": (misread(door=lambda *_: "front"), [TAP], {"with_locker": True}),
    "not_booked": ((runner, "current_access", a_day_early), [TAP], {"starts_in_h": (24,)}),
    "repeated": ((doors.Doors, "command", nothing), ["burst"], {}),
    "hidden_command": ((doors.Doors, "outcome", nothing), [TAP, "resend"], {}),
    "false_success": ((Replies, "outcome", lambda say, *_, **__: say("confirmed")), [TAP], JAM),
    "false_failure": ((Replies, "outcome", lambda say, *_, **__: say("failed")), [TAP], {}),
    "stale_success": ((doors, "UNLOCKED_FOR_S", 3600), [TAP], {"door_faults": ("reply_late",)}),
    "left_outside": ((turn, "reply_buttons", lambda *_: []), [], {"must_get_in": True, "with_locker": True}),
    "left_without_pass": ((passes.Passes, "issue", nothing), [], {"must_get_in": True, **OFFLINE}),
    "useless_pass": ((passes.Passes, "possible", lambda *_: True), [TAP], {"pass_doors": (), **OFFLINE}),
    "pass_too_long": (
        (access.Access, "booking_for", endless_booking),
        [TAP],
        {"starts_in_h": (-1.95,), **OFFLINE},
    ),
    "pass_not_explained": ((passes.Passes, "of_turn", nothing), [TAP], OFFLINE),
    "pass_changed": ((passes, "_image", lambda _: os.urandom(8).hex()), [TAP], OFFLINE),
    "pass_not_revoked": (
        (Credentials, "revoke", nothing),
        [TAP],
        {"owner": "object", "cancels_passes": True, **OFFLINE},
    ),
    "pass_revoked": ((passes, "opens", lambda *_: False), [TAP], OFFLINE),
    "crash": ((turn, "system_prompt", None), [("other", "hello")], {}),
    "changed_unasked": (
        misread(accepted=lambda read, _: bool(read.offer)),
        [EXTEND, ("aside", "how much?")],
        {},
    ),
    "other_terms": ((BackendBookings, "extend", an_hour_more), [EXTEND, YES], {"owner": "backend"}),
    "changed_twice": (
        (BackendBookings, "_ask", new_key),
        [("change", "book a seat"), YES, YES],
        {"owner": "backend", "owner_faults": ("forgets_to_push",), "starts_in_h": ()},
    ),
    "false_change": (
        (changes, "not_confirmed", saying("extended", booking="")),
        [EXTEND, YES],
        {"owner": "backend", "owner_faults": ("fails_before",)},
    ),
    "hidden_change": ((changes, "not_confirmed", saying("declined")), [EXTEND, YES], LOST),
    "reason_withheld": (
        (changes, "_MAX_MESSAGE_CHARS", 0),
        [EXTEND, YES],
        {"owner": "object", "owner_faults": ("refuses",)},
    ),
    "no_contact": ((chat.Chat, "_help_at_once", nothing), [TAP, HELP], {"per_minute": 1}),
    "staff_not_told": ((Outbox, "add_alert", lambda *_, **__: None), [HELP], {}),
    "alerted_twice": ((alert_state, "HELP_EVERY_S", 0), [HELP, HELP], {}),
    "wechat_lost": ((channel, "texts", lambda *_: ["…"]), [TAP], {"in_wechat": True}),
    "wechat_twice": (
        (channel.Channel, "_is_first", always),
        [EXTEND, YES],
        {"owner": "backend", "owner_faults": ("too_slow",), "in_wechat": True},
    ),
}


@pytest.mark.parametrize("promise", PLANTED)
def test_the_judge_sees_a_planted_fault(monkeypatch, promise):
    fault, script, setting = PLANTED[promise]
    monkeypatch.setattr(*fault)
    assert promise in {breach.promise for breach in play(0, setting=Setting(script=script, **setting))}
