"""A few seeds keep every promise, and each planted fault breaks the promise that it should."""

from datetime import timedelta, timezone

import pytest

from gateway.edge.core.credentials import Credential
from gateway.edge.core.presenting import Repeats
from gateway.edge.core.trust import Signer
from gateway.edge.doors.lockdown import Lockdown
from gateway.edge.journal.grants import Grants
from gateway.edge.journal.uses import Uses
from gateway.edge.system.clock import Clock
from gateway.protocol.hours import Hours
from tests.simulation.entry.run import run_entry


def exposed(promise, *kinds):
    part = {"doors": ()} if promise.endswith("the hours") else {"schedule": False}
    reports = (run_entry(seed, kinds=kinds, driver="waveshare", **part) for seed in range(40))
    return any(breach.promise == promise for report in reports for breach in report.breaches)


@pytest.mark.parametrize("seed", range(3))
def test_every_promise_holds(seed):
    report = run_entry(seed)
    assert not report.breaches, "\n".join(map(str, report.breaches))
    assert report.writes


def test_a_use_that_a_crash_gives_back(plant):
    def finish(real, uses, presentation, event, written):
        if event.more["reason"] == "interrupted":
            event.more, written = {**event.more, "outcome": "failed"}, False
        return real(uses, presentation, event, written)

    plant(Uses, "finish", finish)
    assert exposed("no use too many", "crash_at_pulse")


def test_an_interrupted_use_without_an_event(plant):
    plant(Uses, "unfinished", lambda *_: {})
    assert exposed("every release has its event", "crash_at_pulse")


def test_a_revocation_that_is_not_stored(plant):
    plant(Grants, "revoke", lambda *_: None)
    assert exposed("nothing opens after its revocation")


def test_a_grant_that_outlives_its_key(plant):
    plant(Signer, "refusal", lambda *_: None)
    assert exposed("nothing opens after its key is withdrawn")


def test_a_lockdown_that_is_ignored(plant):
    plant(Lockdown, "__contains__", lambda *_: False)
    assert exposed("nothing opens in lockdown")


def test_a_repeat_that_opens_again(plant):
    plant(Repeats, "is_repeat", lambda *_: False)
    assert exposed("one release per presentation")


def test_a_synchronisation_that_is_believed_after_a_reboot(plant):
    def init(real, clock, setting, uptime, **named):
        real(clock, setting, uptime=lambda: ("the same boot", uptime()[1]), **named)

    plant(Clock, "__init__", init)
    assert exposed("nothing opens outside its time", "reboot")


def test_a_good_credential_that_is_refused(plant):
    plant(Credential, "time_refusal", lambda real, credential, _time: real(credential, None))
    assert exposed("a good credential opens")


def test_hours_that_ignore_daylight_saving(plant):
    def contains(real, hours, at):
        return real(Hours(timezone(timedelta(hours=1)), hours.weekly, hours.closed), at)

    plant(Hours, "contains", contains)
    assert exposed("no release outside the hours")


def test_a_last_pulse_that_outlasts_the_hours(plant):
    plant(Hours, "remaining_s", lambda _real, hours, at, most_s: most_s * hours.contains(at))
    assert exposed("no release outside the hours")


def test_a_schedule_that_does_not_run(plant):
    plant(Hours, "remaining_s", lambda *_: 0)
    assert exposed("released within the hours")
