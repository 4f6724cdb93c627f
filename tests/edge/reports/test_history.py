"""history, trace, and times as people type them."""

import csv
import datetime
import io
import json
import time

import pytest

from gateway.common.typed_times import parse_time
from gateway.edge.journal import query
from tests.support.technician import fill_journal, run


def at(text):
    return datetime.datetime.fromisoformat(text).timestamp()


NOW = at("2026-03-02T09:00+01:00")
NIGHT = at("2026-03-01T23:00+01:00")


@pytest.fixture(autouse=True)
def central_european_time():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def result(command_id, iat, **claims):
    usual = {"action": "open", "door": "front", "outcome": "confirmed", "evidence": "lock"}
    return {"command_id": command_id, "iat": iat, **usual, **claims}


@pytest.fixture
def store(make_store):
    store = make_store()
    unreachable = {
        "outcome": "failed",
        "evidence": None,
        "reason": "device_unreachable",
        "detail": "no answer",
    }
    fill_journal(
        store,
        result("noon", NIGHT - 11 * 3600, timings_ms={"commit": 2.5, "total": 61.0}),
        {"event": "relocked", "door": "front", "command_id": "noon", "iat": NIGHT - 11 * 3600 + 3},
        {"event": "board_offline", "board": "main", "active": True, "iat": NIGHT - 3 * 3600},
        {"event": "refused", "reason": "unknown_key", "count": 2, "iat": NIGHT - 60},
        result("night", NIGHT, **unreachable),
        result("unsure", NIGHT + 60, door="back", clock_trusted=False),
        result("morning", NOW),
    )
    return store


def ids(store, *flags):
    return [
        each["command_id"]
        for each in json.loads(run(store, "history", "--json", *flags).out)
        if "outcome" in each
    ]


def test_filters(store, monkeypatch):
    monkeypatch.setattr(query, "_PAGE", 2)
    assert ids(store) == ["noon", "night", "unsure", "morning"]
    assert ids(store, "--door", "back") == ["unsure"]
    assert ids(store, "--outcome", "Failed") == ["night"]
    assert ids(store, "--since", "2026-03-01 10pm", "--until", "2026-03-01") == ["night", "unsure"]
    assert ids(store, "--since", "2026-03-01 23:01") == ["unsure", "morning"]
    assert ids(store, "--limit", 2) == ["unsure", "morning"]
    table = run(store, "history").out
    assert "23:00:00  front  open failed (device_unreachable)" in table
    assert "23:01:00? back" in table


@pytest.mark.parametrize(
    "flags",
    [("--outcome", "fine"), ("--since", "1/3/2026"), ("--json", "--csv"), ("--since", "1h", "--until", "2h")],
)
def test_bad_flags_are_named(store, flags):
    report = run(store, "history", *flags)
    assert (report.code, report.out) == (1, "")
    assert flags[0] in report.err


@pytest.mark.parametrize(
    "sub", ["=1+1", " @SUM(A1)", "-2", "+3", "\t=1", 'a",=1\r\n=2', "\x1b[2J\u202e[red]x"]
)
def test_a_customer_reference_stays_text(make_store, sub):
    store = make_store()
    fill_journal(store, result("a1", NOW, sub=sub))
    (row,) = csv.DictReader(io.StringIO(run(store, "history", "--csv").out))
    assert row["sub"].isprintable()
    assert row["sub"].lstrip()[0] not in "=+-@"
    for command in (["history"], ["trace", "a1"]):
        assert run(store, *command).out.replace("\n", "").isprintable()
    assert json.loads(run(store, "history", "--json").out)[0]["sub"] == sub


def test_without_a_journal_there_is_nothing_and_none_is_made(make_store):
    store = make_store()
    assert json.loads(run(store, "history", "--json").out) == []
    assert "never arrived" in run(store, "trace", "a1").out.replace("\n", " ")
    assert not store.state_dir.exists()


def test_trace_tells_stages_and_what_followed(store):
    report = run(store, "trace", "noon")
    assert report.code == 0
    for words in ("confirmed (lock)", "2.5 ms  commit", "+3.00 s   front: relocked", "by mqtt"):
        assert words in report.out
    assert "board_offline" not in report.out


def test_trace_shows_an_alarm_that_had_stood_for_hours(store):
    story = json.loads(run(store, "trace", "night", "--json").out)
    assert story["result"]["reason"] == "device_unreachable"
    assert [each["event"] for each in story["around"]] == ["board_offline", "refused"]


def test_trace_of_an_id_that_never_arrived(store):
    report = run(store, "trace", "lost-1")
    assert report.code == 1
    assert "never arrived" in report.out.replace("\n", " ")
    assert "unknown_key" in report.out
    assert "unknown_key" in run(store, "trace", "lost-1", "--around", "2026-03-01 23:05").out
    assert "unknown_key" not in run(store, "trace", "lost-1", "--around", "2026-03-01 12:00").out


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2026-03-01", "2026-03-01T00:00+01:00"),
        (" 2026/3/1  22:15 ", "2026-03-01T22:15+01:00"),
        ("2026-03-01T22:15:30.5Z", "2026-03-01T22:15:30.5+00:00"),
        ("2026-10-25 02:30+02:00", "2026-10-25T02:30+02:00"),
        ("2026-03-01 22:15 UTC", "2026-03-01T22:15+00:00"),
        ("22:15", "2026-03-01T22:15+01:00"),
        ("8:30", "2026-03-02T08:30+01:00"),
        ("12am", "2026-03-02T00:00+01:00"),
        ("Yesterday 10 PM", "2026-03-01T22:00+01:00"),
        ("today", "2026-03-02T00:00+01:00"),
        ("1h30m", "2026-03-02T07:30+01:00"),
        ("2 days ago", "2026-02-28T09:00+01:00"),
        (str(int(NIGHT)), "2026-03-01T23:00+01:00"),
    ],
)
def test_times(typed, meant):
    assert parse_time(typed, NOW) == at(meant)


@pytest.mark.parametrize(
    "typed", ["01/03/2026", "1.3.26", "3/1", "10", "2026-10-25 02:30", "2026-03-29 02:30"]
)
def test_ambiguous_times_are_refused(typed):
    with pytest.raises(ValueError, match="ambiguous"):
        parse_time(typed, NOW)


@pytest.mark.parametrize(
    "typed", ["", "soon", "2026-02-30", "25:00", "13pm", "0000-01-01", "2 months", "1" * 5000]
)
def test_other_bad_times_get_examples(typed):
    with pytest.raises(ValueError, match="such as"):
        parse_time(typed, NOW)
