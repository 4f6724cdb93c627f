"""Reports that need more than one page, made in this process."""

import json

from gateway.edge.journal.state_files import SETTINGS_FILE, StoredSettings
from gateway.edge.reports import pages
from gateway.edge.reports.maker import ReportMaker, ServiceState
from gateway.protocol.names import Report
from tests.support.technician import fill_journal, found, run

NOTHING = ServiceState(StoredSettings(0, {}), [], "", [])


def all_pages(maker, report, state=NOTHING, query=None):
    page = maker.page(report, query or {}, state)
    assert len(json.dumps(page)) < 40_000
    return [page, *(all_pages(maker, report, state, page["next"]) if page["next"] else ())]


def maker_of(store):
    store.write_config()
    return ReportMaker(store.config, store.config.read_text())


def test_the_settings_of_many_doors_span_pages_and_ignore_a_later_edit(make_store):
    store = make_store()
    for n in range(8):
        store.tables[f"boards.b{n}"] = {"driver": "waveshare", "link": store.link, "unit": n + 2}
        store.tables[f"door_ranges.r{n}"] = {"board": f"b{n}", "relays": "1-32", "id": f"door-{n}-{{n}}"}
    maker = maker_of(store)
    store.config.write_text("half an edit")
    state = NOTHING._replace(stored=StoredSettings(1, {"doors": {"door-7-32": {"pulse_s": 9}}}))
    config = all_pages(maker, Report.CONFIG, state)
    pulses = [door["pulse_s"] for page in config for door in page["settings"]["doors"].values()]
    assert (len(config) > 2, pulses) == (True, [0.3, *[3] * 255, 9])


def test_the_log_spans_pages_without_a_sub(make_store):
    log = [(n, 0.0, f"INFO presented {n:0200} sub=a b") for n in range(50, 350)]
    found = all_pages(maker_of(make_store()), Report.LOG, NOTHING._replace(log=log))
    lines = [line.split(" ", 3)[3] for page in found for line in page["lines"]]
    assert (len(found) > 1, lines) == (True, [f"{n:0200} sub=(removed)" for n in range(50, 350)])


def test_the_pages_of_doctor_come_from_one_run(make_store, monkeypatch):
    store = make_store().start()
    maker = maker_of(store)
    (whole,) = all_pages(maker, Report.DOCTOR)
    monkeypatch.setattr(pages, "PAGE_BYTES", 400)
    first = maker.page(Report.DOCTOR, {}, NOTHING)
    store.stop()
    parts = [first, *all_pages(maker, Report.DOCTOR, query=first["next"])]
    assert [each["subject"] for page in parts for each in page["findings"]] == [
        each["subject"] for each in whole["findings"]
    ]


def test_a_remote_doctor_does_not_keep_the_bus_busy_with_other_units(make_store):
    store = make_store(link="rtu+tcp")
    store.tables["boards.main"] |= {"unit": 2, "timeout_s": 0.2}
    (page,) = all_pages(maker_of(store.start()), Report.DOCTOR)
    assert [each["code"] for each in page["findings"] if each["level"] == "fault"] == ["board_silent"]


def test_a_story_fits_a_page_whatever_its_records_hold(make_store):
    store = make_store()
    result = {"action": "open", "door": "d" * 1024, "sub": "s" * 1024, "outcome": "failed", "iat": 1e9}
    refused = {"event": "refused", "detail": "x" * 1000, "iat": 1e9}
    fill_journal(store, [refused] * 30, *({**result, "command_id": f"id-{n}"} for n in range(30)))
    (story,) = all_pages(maker_of(store), Report.TRACE, query={"command_id": "s" * 1024})
    assert story["result"]["command_id"] == "id-29"


def test_doctor_and_check_name_a_remote_setting_that_is_ignored(make_store):
    store = make_store()
    store.state_dir.mkdir()
    SETTINGS_FILE.save(store.state_dir, StoredSettings(1, {"doors": {"front": {"pulse_s": 99}}}))
    assert "doors.front.pulse_s" in found(store, "warning")["setting_ignored"]
    assert "doors.front.pulse_s" in run(store, "check").out
