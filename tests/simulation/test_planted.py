"""The judge can fail. Each test plants a fault in the gateway, and some seed must expose it."""

import asyncio

from gateway.edge.commands.results import Results
from gateway.edge.core.freshness import Deadline
from gateway.edge.core.readback import ReadbackCheck
from gateway.edge.core.relay import Relay
from gateway.edge.core.samples import Sample, Sensor
from gateway.edge.core.supervisor import Supervisor
from gateway.edge.core.verdict import Verdict
from gateway.edge.doors import settings
from gateway.edge.doors.lockdown import Lockdown
from gateway.edge.events.outbox import Outbox
from gateway.edge.hardware.boards.waveshare import Waveshare
from gateway.edge.hardware.errors import NoAnswer
from gateway.edge.hardware.late_replies import LateReplies
from gateway.edge.journal.journal import Journal
from gateway.protocol.names import Reason
from tests.simulation.planting import exposed


def test_a_retried_pulse(plant):
    async def switch_on(real, *arguments):
        try:
            return await real(*arguments)
        except NoAnswer:
            return await real(*arguments)

    plant(Waveshare, "switch_on", switch_on)
    assert exposed("one release per id", "lost_reply")


def test_a_late_commit(plant):
    def reserve_id(real, journal, entry, forgets, refusal=None):
        # The id gets its row only together with its result.
        return real(journal, entry, forgets, refusal) if refusal else journal.look_up(entry.id, forgets)

    plant(Journal, "reserve_id", reserve_id)
    assert exposed("one release per id", "crash_at_pulse")


def test_a_trusted_echo(plant):
    def written(real, check, acknowledged, now):
        real(check, acknowledged, now)
        if acknowledged:
            check.read_relay(True, Sample({}, now, now))

    plant(ReadbackCheck, "written", written)
    assert exposed("no false confirmed", "dead_relay")


def test_a_believed_late_reply(plant):
    plant(LateReplies, "owed", lambda *_: 0)
    assert exposed("no false confirmed", "late_reply", "dead_relay", pace="busy", faults_per_s=2)


def test_a_skipped_off(plant):
    def switched_off(real, relay, delivered, now):
        # An off that got no answer is taken as done, and a relay that still reads on is let be.
        real(relay, True, now)

    plant(Relay, "switched_off", switched_off)
    plant(Relay, "read", lambda real, relay, on, sample: real(relay, on and relay.releasing, sample))
    assert exposed("every release ends", "silence", driver="modbus")


def test_silence_taken_for_failure(plant):
    def verdict(real, check, now):
        said = real(check, now)
        if said and said.reason == "readback_lost":
            return Verdict.failed(Reason.RELAY_DID_NOT_SWITCH, "no answer")
        return said

    plant(ReadbackCheck, "verdict", verdict)
    assert exposed("no false failed", "silence_after_pulse")


def test_a_cut_wire_taken_for_a_jam(plant):
    def verdict(real, check, now):
        check.witness = Sensor.LOCK
        return real(check, now)

    plant(ReadbackCheck, "verdict", verdict)
    assert exposed("no false failed", "cut_wire", door={"lock_sensor": {"input": 1, "released_when": "on"}})


def test_a_setting_that_is_not_applied(plant):
    plant(settings, "judge", lambda real, config, _wanted: real(config, {}))
    assert exposed("a healthy door opens", traffic="commands settings")


def test_a_deadline_that_is_not_checked_again(plant):
    plant(Deadline, "passed", lambda *_: False)
    assert exposed("no release without a permit", "slow_disk")


def test_a_lockdown_that_a_restart_forgets(plant):
    def build(real, lockdown, _doors, storage):
        real(lockdown, frozenset(), storage)

    plant(Lockdown, "__init__", build)
    assert exposed("nothing opens in lockdown", "crash", first_seed=5)


def test_a_pulse_that_is_too_long(plant):
    plant(Waveshare, "switch_on", lambda real, driver, relay, seconds: real(driver, relay, seconds + 0.5))
    assert exposed("every release ends", "echo")


def test_a_denied_message_that_is_forgotten(plant):
    plant(Outbox, "acknowledged", lambda real, outbox, record, _taken: real(outbox, record, True))
    assert exposed("everything is delivered", "broker_denial")


def test_a_result_that_is_stored_again(plant):
    def find(real, journal, db, command_id):
        known = real(journal, db, command_id)
        return known and known._replace(result=None)

    plant(Journal, "find", find)
    assert exposed("no stored outcome changes", "echo")


def test_a_missing_alarm(plant):
    def advance(real, *arguments):
        return [notice for notice in real(*arguments) if notice.event != "relock_failed"]

    plant(Supervisor, "advance", advance)
    assert exposed("a stuck relay is an alarm", "welded_relay")


def test_a_slow_answer(plant):
    async def store(real, *arguments):
        await asyncio.sleep(4)
        return await real(*arguments)

    plant(Results, "store", store)
    assert exposed("a prompt answer", "echo")
