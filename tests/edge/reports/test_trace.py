"""`trace` and `history` on bookings, credentials and outages, and on a phone's width."""

import csv
import io
import json

import pytest

from gateway.protocol.codes import encrypt_code
from tests.edge.hardware.readers.rig import PIN, add_reader
from tests.support.technician import fill_journal, run
from tests.support.waiting import wait_for

T = 1_772_400_000
PRESENTED = {"event": "presented", "reader": "entrance", "via": "pin", "door": "front", "credential": "pin-9"}
JAMMED = {"action": "open", "door": "front", "outcome": "failed", "reason": "lock_did_not_release"}
EXPIRED = {"action": "open", "door": "front", "outcome": "failed", "reason": "expired"}
LONG_ID = "0f8fad5b-d9cb-469f-a165-70867728950e"


@pytest.fixture
def store(make_store):
    store = make_store()
    unclean = {"last_stop": "unclean", "down_since": T + 20_000, "down_since_exact": False}
    fill_journal(
        store,
        {**JAMMED, "command_id": LONG_ID, "sub": "booking 7/ü", "iat": T, "detail": "read locked " * 9},
        {**JAMMED, "command_id": "other", "sub": "booking-8", "door": "a-long-name-for-a-door", "iat": T + 9},
        {"event": "link_lost", "cause": "it did not answer a ping", "iat": T + 1000},
        {**PRESENTED, "sub": "booking 7/ü", "outcome": "confirmed", "evidence": "lock", "iat": T + 2000},
        {**PRESENTED, "sub": "booking 7/ü", "outcome": "failed", "reason": "used_up", "iat": T + 3000},
        {"event": "link_restored", "cause": "refused", "down_s": 7200, "count": 1, "iat": T + 8200},
        {"event": "link_lost", "cause": "it hung up", "flapping": True, "iat": T + 10_000},
        {"event": "link_restored", "cause": "it hung up", "down_s": 30, "count": 9, "iat": T + 10_900},
        {"event": "started", **unclean, "clock_trusted": False, "iat": T + 30_000},
    )
    return store


def told(store, *words):
    return " ".join(run(store, "trace", *words).out.split())


def seqs(store, *flags):
    return [each["seq"] for each in json.loads(run(store, "history", "--json", *flags).out)]


def test_a_booking_is_found_by_its_sub(store):
    assert seqs(store, "--sub", "booking 7/ü") == [1, 4, 5]
    story = json.loads(run(store, "trace", "booking 7/ü", "--json").out)
    assert (story["matched"], story["result"]["seq"], len(story["attempts"])) == ("sub", 5, 3)
    assert f"{LONG_ID}: open front" in told(store, "booking 7/ü", "--around", T + 5)


def test_a_presentation_is_found_by_its_outcome_and_its_credential(store):
    assert seqs(store, "--outcome", "confirmed") == [4]
    assert seqs(store, "--outcome", "failed", "--door", "front") == [1, 5]
    assert "pin failed (used_up)" in run(store, "history").out
    rows = list(csv.DictReader(io.StringIO(run(store, "history", "--csv", "--event", "presented").out)))
    assert [(row["reader"], row["credential"]) for row in rows] == [("entrance", "pin-9")] * 2
    assert run(store, "trace", "pin-9").code == 0
    assert "at reader entrance, for door front failed (used_up) All its uses" in told(store, "pin-9")


def test_a_lock_that_did_not_release_may_be_on_another_relay(store):
    assert "relay number" in told(store, LONG_ID)


@pytest.mark.parametrize(
    ("after_s", "words"),
    [
        (500, "No outage is recorded"),
        (950, "may have been offline then"),
        (5000, "was offline then. The link to the broker was down"),
        (5000, "for 2 h 0 min (it did not answer a ping)"),
        (9000, "No outage is recorded"),
        (10_500, "may have been offline then. The link to the broker failed 9 times"),
        (25_000, "may have been offline then. The gateway was down"),
        (40_000, "No outage is recorded"),
    ],
)
def test_a_command_that_never_arrived_is_set_against_the_outages(store, after_s, words):
    assert words in told(store, "lost-1", "--around", T + after_s)


def test_without_a_time_the_latest_outages_are_listed(store):
    story = json.loads(run(store, "trace", "lost-1", "--json").out)
    assert [each["since"] - T for each in story["outages"]] == [1000, 10_000, 20_000]


def test_a_command_that_was_settled_after_an_outage_names_it(store):
    fill_journal(store, {**EXPIRED, "command_id": "settled", "iat": T + 31_000, "exp": T + 5000})
    assert "The store was offline then" in told(store, "settled")


@pytest.mark.parametrize("words", [["history"], ["history", "--limit", 2], ["trace", "pin-9"], ["check"]])
def test_it_fits_fifty_columns(store, words):
    lines = run(store, *words).out.replace(str(store.config), "").splitlines()
    assert len(lines) > 3
    assert [line for line in lines if len(line) > 50] == []


def test_a_real_presentation_is_told_without_its_code(make_store):
    store = make_store(door={"pulse_s": 1})
    device = add_reader(store, "entrance", "serial", digits="pin")
    store.start()
    wait_for(lambda: store.status()["readers"]["entrance"]["online"])
    code = encrypt_code(PIN, store.status()["enc_key"])
    store.command("grant", credential="pin-1", sub="booking-1", kind="pin", code=code)
    device.enter_pin(PIN)
    wait_for(lambda: seqs(store, "--event", "presented", "--sub", "booking-1"))
    texts = [run(store, *words).out for words in (["history"], ["trace", "pin-1"], ["doctor"])]
    assert "pin confirmed (lock)" in texts[0]
    assert "A pin was presented" in texts[1]
    assert "ok    reader entrance" in texts[2]
    assert PIN not in "".join(texts)
