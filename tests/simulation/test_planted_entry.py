"""Faults planted in credentials, schedules, keys and the handling of time. Some seed must expose each."""

from dataclasses import replace
from datetime import timedelta, timezone
from functools import partial

from gateway.edge.commands.actions import set_keys
from gateway.edge.core.credentials import Credential
from gateway.edge.core.entry_time import EntryTime, TimeSource
from gateway.edge.core.presenting import Repeats
from gateway.edge.core.trust import Signer
from gateway.edge.doors.lockdown import Lockdown
from gateway.edge.entry.offline_clock import OfflineClock
from gateway.edge.events import journal_health, retention
from gateway.edge.journal.grants import Grants
from gateway.edge.journal.uses import Uses
from gateway.edge.system.clock import Clock
from gateway.protocol.hours import Hours
from gateway.protocol.keys import PublicKey
from tests.simulation import planting

exposed = partial(planting.exposed, traffic="customers")
exposed_offline = partial(exposed, gateway={"clock": "auto"}, faults_per_s=0.1)


def test_a_use_that_a_crash_gives_back(plant):
    def finish(real, uses, presentation, event):
        if event.more["reason"] == "interrupted":
            event.more = {**event.more, "outcome": "failed"}
        return real(uses, presentation, event)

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
    assert exposed("nothing opens after its key is withdrawn", first_seed=3)


def test_a_lockdown_that_is_ignored(plant):
    plant(Lockdown, "__contains__", lambda *_: False)
    assert exposed("nothing opens in lockdown")


def test_a_repeat_that_opens_again(plant):
    plant(Repeats, "is_repeat", lambda *_: False)
    assert exposed("no release without a permit")


def test_a_synchronisation_that_is_believed_after_a_reboot(plant):
    def init(real, clock, setting, uptime, **named):
        real(clock, setting, uptime=lambda: ("the same boot", uptime()[1]), **named)

    plant(Clock, "__init__", init)
    assert exposed_offline("nothing opens on an unknown time", "reboot", battery="missing")


def test_a_schedule_that_believes_the_saved_time(plant):
    plant(OfflineClock, "now", lambda real, it: real(it) or EntryTime(it._clock.wall(), TimeSource.RTC))
    assert exposed_offline("nothing opens on an unknown time", "reboot", traffic="schedules", battery="flat")


def test_a_good_battery_clock_that_is_not_read(plant):
    async def read_nothing(*_):
        pass

    plant(OfflineClock, "_read_rtc", read_nothing)
    assert exposed_offline("a good credential opens", "reboot", battery="good")


def test_grants_that_a_leap_of_the_clock_prunes(plant):
    def prune(_real, uses, now):
        with uses._journal.transaction() as db:
            db.execute("DELETE FROM grants WHERE ends_at < ?", (now - 2 * 365 * 86400,))

    plant(Uses, "prune", prune)
    assert exposed("a good credential opens", "clock_leap", faults_per_s=0.05)


def test_undelivered_records_that_a_leap_of_the_clock_prunes(plant):
    def prune(_real, journal, _uptime, now, _trusted, retention_s):
        with journal.transaction() as db:
            old = "SELECT seq FROM records WHERE dated_at < ?"
            db.execute(f"DELETE FROM outbox WHERE seq IN ({old})", (now - retention_s,))

    plant(retention, "prune", prune)
    assert exposed("everything is delivered", "clock_leap", "broker_outage", traffic="commands")


def test_a_journal_that_keeps_the_date_of_a_fast_clock(plant):
    def date_once(real, journal, *arguments):
        return journal.span.began_at is None and real(journal, *arguments)

    plant(journal_health, "date_journal", date_once)
    assert exposed("it works once the clock is right", "clock_leap", traffic="commands", faults_per_s=0.01)


def test_a_key_set_from_any_trusted_signer(plant):
    plant(PublicKey, "refusal", lambda *_: None)
    assert exposed("only a newer key set of a permitted signer", traffic="customers keys")


def test_an_old_key_set_that_is_taken_again(plant):
    plant(set_keys, "version_refusal", lambda *_: None)
    assert exposed("only a newer key set of a permitted signer", traffic="keys")


def test_a_key_that_is_known_by_its_kid_alone(plant):
    def refusal(real, signer, trusted, *rest):
        return real(Signer.of(trusted[signer.kid]) if signer.kid in trusted else signer, trusted, *rest)

    plant(Signer, "refusal", refusal)
    assert exposed("nothing opens after its key is withdrawn", traffic="customers keys")


def test_a_replaced_grant_that_lives_on(plant):
    def add(real, grants, grant, digits, replaces, *rest):
        return real(grants, grant, digits, None if digits else replaces, *rest) and None

    plant(Grants, "add", add)
    assert exposed("nothing opens after its revocation", first_seed=8)


def test_a_shared_code_that_opens_before_its_second_grant(plant):
    def find(real, *arguments):
        found = real(*arguments)
        early = [each._replace(grant=replace(each.grant, valid_from=None)) for each in found]
        return early if len(found) > 1 else found

    plant(Grants, "find", find)
    assert exposed("nothing opens outside its time", first_seed=4)


def test_a_shared_code_of_which_only_the_newest_grant_is_found(plant):
    plant(Grants, "find", lambda real, *arguments: real(*arguments)[:1])
    assert exposed("a good credential opens", first_seed=7)


def test_a_good_credential_that_is_refused(plant):
    plant(Credential, "time_refusal", lambda real, credential, _time: real(credential, None))
    assert exposed("a good credential opens")


def test_hours_that_ignore_daylight_saving(plant):
    def contains(real, hours, at):
        return real(Hours(timezone(timedelta(hours=1)), hours.weekly, hours.closed), at)

    plant(Hours, "contains", contains)
    assert exposed("no release outside the hours", traffic="schedules")


def test_a_last_pulse_that_outlasts_the_hours(plant):
    plant(Hours, "remaining_s", lambda _real, hours, at, most_s: most_s * hours.contains(at))
    assert exposed("every release ends", traffic="schedules", first_seed=6)


def test_a_schedule_that_does_not_run(plant):
    plant(Hours, "remaining_s", lambda *_: 0)
    assert exposed("released within the hours", traffic="schedules")
