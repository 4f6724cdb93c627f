"""A pulse of 1 s is sent at time 0. Each signal is then read every 0.25 s, first at 0.125 s."""

import pytest

from gateway.edge.core.readback import ReadbackCheck
from gateway.edge.core.samples import Sample, Sensor
from tests.edge.core.levels import level

PULSE = "11110"


def new_check(sensors, **changes):
    usual = {
        "sent_at": 0,
        "pulse_s": 1,
        "reads_relay": True,
        "witness": Sensor.LOCK,
        "lock_was_locked": True,
        "lock_was_released": False,
        "contact_was_closed": True,
        "someone_leaving": False,
        "lock_travel_s": 0.5,
    }
    return ReadbackCheck(sensors=frozenset(sensors), **usual | changes)


def judged(relay=None, lock=None, door=None, button=None, acknowledged=True, cut_at=None, **before):
    inputs = {Sensor.EXIT: button, Sensor.LOCK: lock, Sensor.CONTACT: door}
    inputs = {sensor: reads for sensor, reads in inputs.items() if reads}
    check = new_check(inputs, reads_relay=bool(relay), **before)
    check.written(acknowledged, 0)
    if cut_at:
        check.cut_short(cut_at)
    for index in range(20):
        now = 0.125 + index / 4
        sample = Sample({}, now, now)
        if index == 4:
            check.switched_off(now)
        if relay and level(relay, index) is not None:
            check.read_relay(level(relay, index), sample)
        for sensor, reads in inputs.items():
            if level(reads, index) is not None:
                check.read(sensor, level(reads, index), sample)
        if verdict := check.verdict(now):
            return f"{verdict.outcome} {verdict.evidence or verdict.reason}"
    return "no verdict"


RELEASED_BEFORE = {"lock_was_locked": False, "lock_was_released": True}
JAMMED = {"relay": PULSE, "lock": "0"}
BY_CONTACT = {**JAMMED, "witness": Sensor.CONTACT}
CASES = {
    "the lock moves": ({"relay": PULSE, "lock": "01"}, "confirmed lock"),
    "one good read is enough": ({"relay": "?", "lock": "??1?", "acknowledged": False}, "confirmed lock"),
    "a slow lock moves after the pulse": (
        {"relay": PULSE, "lock": "0000001", "lock_travel_s": 2},
        "confirmed lock",
    ),
    "only the relay can be read": ({"relay": PULSE}, "confirmed relay"),
    "the lock was released already": ({"relay": PULSE, "lock": "1", **RELEASED_BEFORE}, "confirmed relay"),
    "the door opens past a dead sensor": ({"relay": PULSE, "lock": "0", "door": "01"}, "confirmed door"),
    "only the door can be read": ({"door": "001"}, "confirmed door"),
    "the relay stays off": ({"relay": "0", "lock": "0"}, "failed relay_did_not_switch"),
    "the door opens by its handle": ({"relay": "0", "door": "01"}, "failed relay_did_not_switch"),
    "the lock is jammed": ({"relay": PULSE, "lock": "0"}, "failed lock_did_not_release"),
    "jammed, with no relay readback": ({"lock": "0"}, "failed lock_did_not_release"),
    "a cut wire reads the same": ({**JAMMED, "witness": None}, "unknown lock_did_not_release"),
    "the contact saw the door stay shut": ({**BY_CONTACT, "door": "0"}, "failed lock_did_not_release"),
    "the contact's last read is late": ({**BY_CONTACT, "door": "00000?0"}, "failed lock_did_not_release"),
    "the contact had a gap": ({**BY_CONTACT, "door": "0??0"}, "unknown lock_did_not_release"),
    "the contact fell silent": ({**BY_CONTACT, "door": "00?"}, "unknown lock_did_not_release"),
    "the door stood open": (
        {**BY_CONTACT, "door": "1", "contact_was_closed": False},
        "unknown lock_did_not_release",
    ),
    "nothing can be read": ({}, "unknown no_readback"),
    "nobody pushes the door": ({"door": "0"}, "unknown no_readback"),
    "the door was open already": ({"door": "1", "contact_was_closed": False}, "unknown no_readback"),
    "someone leaves meanwhile": ({"door": "01", "button": "10"}, "unknown no_readback"),
    "the board falls silent": ({"relay": "?", "lock": "?"}, "unknown readback_lost"),
    "a pulse could hide between relay reads": ({"relay": "0??0"}, "unknown readback_lost"),
    "a release could hide between lock reads": ({"relay": PULSE, "lock": "0??0"}, "unknown readback_lost"),
    "the write may still arrive": ({"relay": "0", "acknowledged": False}, "unknown readback_lost"),
    "the pulse was cut short": ({"relay": "0", "cut_at": 0.1}, "unknown readback_lost"),
    "the relay stays on, so the lock may yet move": ({"relay": "1", "lock": "0"}, "unknown readback_lost"),
    "a stuck sensor proves nothing": ({"lock": "1", **RELEASED_BEFORE}, "unknown readback_lost"),
}


@pytest.mark.parametrize(("reads", "expected"), CASES.values(), ids=CASES)
def test_verdict(reads, expected):
    assert judged(**reads) == expected


def test_a_read_that_was_asked_for_before_the_write_proves_nothing():
    check, early = new_check([Sensor.LOCK]), Sample({}, -0.01, 0.01)
    check.read_relay(True, early)
    check.read(Sensor.LOCK, True, early)
    assert check.verdict(0.01) is None


@pytest.mark.parametrize(("waited_s", "gives_up_at"), [(0, 3), (1.75, 2), (10, 1.25)])
def test_a_command_that_waited_gets_less_patience(waited_s, gives_up_at):
    check = new_check([], waited_s=waited_s)
    assert check.verdict(gives_up_at - 0.01) is None
    assert check.verdict(gives_up_at).outcome == "unknown"
