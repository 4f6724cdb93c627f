"""What `doctor` says of a door's sensors, its alarms and its latest openings."""

import time

import pytest

from gateway.edge.doctor.check_doors import check_alarms
from gateway.edge.doctor.check_openings import RECENT_DAYS
from gateway.protocol.names import Alarm
from tests.support.technician import examine, fill_journal, found, run


def test_swapped_sensors_lead_to_commission_and_never_to_a_reversed_polarity(make_store):
    store = make_store()
    door = store.tables["doors.front"]
    door["lock_sensor"] = door["lock_sensor"] | {"input": 2}
    door["door_contact"] = door["door_contact"] | {"input": 1}
    faults = found(store)
    assert faults.keys() == {"lock_released", "door_open"}
    for text in faults.values():
        assert "may be swapped: run `door-gateway commission front`" in text
        assert "_when" not in text


def test_a_cut_wire_is_not_hidden_by_advice_to_reverse_its_polarity(make_store):
    store = make_store()
    store.door.cut_wire("door_contact")
    text = found(store)["door_open"]
    assert "may be cut" in text
    assert "_when" not in text


@pytest.mark.parametrize("contact", [False, True])
def test_a_door_without_a_witness_is_named(make_store, contact):
    store = make_store(sensors=["lock_sensor", *["door_contact"] * contact])
    assert ("no_witness" in found(store, "note")) != contact


def test_two_openings_that_a_jammed_lock_failed_are_named_until_one_works(make_store):
    # A pause of half a pulse between two reads would rightly make the outcome `unknown`.
    store = make_store(door={"lock_travel_s": 0.2, "pulse_s": 2}).start()
    store.door.jam()
    assert [store.command()["reason"] for _ in range(2)] == ["lock_did_not_release"] * 2
    text = found(store)["openings_failed"]
    assert "2 lock_did_not_release" in text
    assert "wired to relay 1" in text
    store.door.jam(None)
    assert run(store, "test", "front", "-y").code == 0
    assert "has opened since" in found(store, "note")["openings_failed"]


@pytest.mark.parametrize(
    ("reasons", "days_ago", "levels"),
    [
        (["lock_did_not_release"], 0, ["warning"]),
        (["device_unreachable"] * 3, 0, ["warning"]),
        (["relay_did_not_switch", "expired", "relay_did_not_switch"], 0, ["fault"]),
        (["lock_did_not_release"] * 2, RECENT_DAYS + 1, []),
        (["lockdown", "expired"], 0, []),
    ],
)
@pytest.mark.parametrize("kind", [{"action": "open"}, {"event": "presented"}])
def test_only_recent_failures_of_the_hardware_count(make_store, kind, reasons, days_ago, levels):
    store, at = make_store(), time.time() - days_ago * 86400
    common = {"door": "front", "outcome": "failed", "iat": at, **kind}
    fill_journal(store, *({"command_id": f"c{n}", "reason": why, **common} for n, why in enumerate(reasons)))
    assert [each.level for each in examine(store) if each.code == "openings_failed"] == levels


def test_every_alarm_has_advice_and_an_unknown_one_is_a_fault_too():
    *known, unknown = check_alarms({"alarms": [[name, "side"] for name in (*Alarm, "flood")]})
    assert (unknown.level, unknown.code) == ("fault", "flood")
    assert unknown.fix not in [each.fix for each in known]
