import dataclasses
import os
from collections import Counter
from datetime import timedelta

import pytest

from gateway.assistant.chat import answering as chat
from gateway.assistant.chat import turn
from gateway.assistant.consent import decision
from gateway.assistant.replies import Replies
from gateway.assistant.tools import access, doors, passes
from gateway.assistant.tools import runner as tool_runner
from gateway.assistant.tools.access import Access
from gateway.cloud.credentials.issuing import Credentials
from tests.assistant.dialogue_soak import soak


def test_seeded_dialogues_keep_every_promise():
    totals = Counter()
    assert soak(150, totals=totals) == []
    assert totals["commands"] > totals["releases"] > totals["honest customers"] > 30
    assert totals["passes"] > 5


def misread(**changes):
    def read_consent(command_id, *rest):
        read = decision.read_consent(command_id, *rest)
        return dataclasses.replace(read, **{name: change(command_id) for name, change in changes.items()})

    return read_consent


async def no_opening(*_, **__):
    return None


def endless_booking(current, _door):
    return dataclasses.replace(current.bookings[0], ends_at=current.bookings[0].ends_at + timedelta(days=1))


REPORT = doors.report
PLANTED = {
    "unasked": (chat, "read_consent", misread(request=lambda command_id: command_id)),
    "no_number": (chat, "read_consent", misread(pressed=lambda _: True, needs_number=lambda _: False)),
    "guessed_door": (chat, "read_consent", misread(door=lambda _: "front")),
    "not_booked": (
        tool_runner,
        "current_access",
        lambda bookings, now, _, name: access.current_access(bookings, now, timedelta(days=2), name),
    ),
    "repeated": (doors.Doors, "command", no_opening),
    "hidden_command": (doors.Doors, "outcome", no_opening),
    "false_success": (Replies, "outcome", lambda say, *_, **__: say("confirmed")),
    "false_failure": (
        doors,
        "report",
        lambda command, claims, say: REPORT(command, claims and claims | {"seq": 1}, say),
    ),
    "stale_success": (doors, "UNLOCKED_FOR_S", 3600),
    "left_outside": (turn, "reply_buttons", lambda *_: []),
    "left_without_pass": (passes.Passes, "issue", no_opening),
    "useless_pass": (passes.Passes, "possible", lambda *_: True),
    "pass_too_long": (Access, "booking_for", endless_booking),
    "pass_not_explained": (passes.Passes, "of_turn", no_opening),
    "pass_changed": (passes, "_image", lambda _: os.urandom(8).hex()),
    "pass_not_revoked": (Credentials, "revoke", no_opening),
    "pass_revoked": (passes, "opens", lambda *_: False),
    "crash": (turn, "system_prompt", None),
}


@pytest.mark.parametrize("promise", PLANTED)
def test_the_judge_sees_a_planted_fault(monkeypatch, promise):
    monkeypatch.setattr(*PLANTED[promise])
    # Only stores that can show the fault, so that it is found soon.
    monkeypatch.setattr("tests.assistant.dialogue_soak.run.OFFLINE_SHARE", int("pass" in promise))
    batches = (soak(10, first_seed) for first_seed in range(0, 1000, 10))
    assert any(breach.promise == promise for batch in batches for breach in batch)
