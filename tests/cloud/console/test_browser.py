"""The console in Chromium, on a phone's screen."""

import json
import re
import signal
import subprocess
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import zxingcpp
from PIL import Image
from playwright.sync_api import expect

from gateway.protocol.keys import PrivateKey
from gateway.protocol.tokens import Kind, parse
from tests.cloud.console.conftest import STORE, STORE_NAME
from tests.support.programs import DOOR_GATEWAY
from tests.support.store import GATEWAY_ID
from tests.support.waiting import wait_for

TOO_SMALL = """() => [...document.querySelectorAll("a, button, input, select, summary, textarea")]
    .map((each) => (each.type === "checkbox" ? each.parentElement : each))
    .filter((each) => each.checkVisibility() && Math.min(each.offsetWidth, each.offsetHeight) < 44)
    .map((each) => each.outerHTML)"""


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def agree(page, name):
    """Presses the button, and answers its question."""
    press(page, name)
    confirm(page)


def confirm(page):
    page.locator("dialog").wait_for()
    page.clock.run_for(400)  # the guard against a double tap
    page.locator("dialog .buttons button").last.click()
    expect(page.locator("dialog .buttons button + button")).to_have_count(0)


def shows(page, tone, text, within="main"):
    expect(page.locator(f"{within} .notice.{tone}", has_text=text)).to_be_visible()


def in_the_pages_zone(seconds):
    return f"{datetime.fromtimestamp(seconds, ZoneInfo('Asia/Shanghai')):%H:%M:%S}"


def fits_a_phone(page):
    assert page.evaluate(TOO_SMALL) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_an_opening_asks_first_and_shows_each_of_the_three_outcomes(deployment, visit):
    page, door = visit(), deployment.store.door
    before = door.pulses
    expect(page.locator("h1")).to_have_text(STORE_NAME)
    press(page, "Open")
    expect(page.locator("dialog")).to_contain_text(STORE_NAME)
    fits_a_phone(page)
    press(page, "Cancel")
    agree(page, "Open")
    shows(page, "good", "The lock released", ".door")
    assert door.pulses == before + 1

    deployment.at_rest()
    door.jam()
    agree(page, "Open")
    shows(page, "bad", "The lock stayed locked", ".door")

    deployment.store.site.clear()
    deployment.at_rest()
    door.board.go_silent_after_next_pulse()
    agree(page, "Open")
    shows(page, "unsure", "Not known whether it opened", ".door")
    expect(page.locator(".door .notice")).to_have_count(1)
    expect(page.locator(".notice.alarm strong")).to_have_text("Relay board offline · front")
    expect(page.locator(".record", has_text="Open: outcome unknown").locator(".sign.unsure")).to_be_visible()
    page.get_by_label("Period").select_option("day")
    expect(page.locator(".legend strong").nth(1)).to_have_text("1")
    expect(page.locator(".bars .part.bad")).to_have_count(1)
    fits_a_phone(page)

    page.get_by_role("link", name="Trace").click()
    shows(page, "unsure", "From the store's journal")
    press(page, "Run doctor")
    expect(page.locator(".record", has_text="Fix:").first).to_be_visible()
    press(page, "中文")
    finding = page.locator(".record", has_text="次出错").locator("p").first
    latest = deployment.api.get("/v1/timeline?name=open").json()["items"][0]["iat"]
    expect(finding).to_contain_text(in_the_pages_zone(latest))
    press(page, "English")
    page.get_by_label("Command id").fill("never-sent")
    press(page, "Trace")
    shows(page, "warn", "The store has no record")
    fits_a_phone(page)
    assert door.pulses == before + 3


def test_a_lost_answer_is_unknown_and_sending_again_opens_once(deployment, visit):
    page, door = visit(), deployment.store.door
    before = door.pulses

    def lose_the_answer(route):
        route.fetch()
        route.fulfill(status=504, content_type="application/json", body='{"message": "from a proxy"}')

    page.route("**/open", lose_the_answer, times=1)
    agree(page, "Open")
    shows(page, "unsure", "may have reached the door")
    deployment.at_rest()
    agree(page, "Send again")
    shows(page, "good", "The lock released")
    assert door.pulses == before + 1

    deployment.at_rest()
    press(page, "Open")
    page.route("**/api/session", lambda route: route.abort())
    page.route("**/v1/**", lambda route: route.abort())  # An answer would correct the page's clock.
    page.clock.set_system_time(time.time() - 60)
    confirm(page)
    shows(page, "unsure", "may have reached the door")
    page.clock.set_system_time(time.time())
    page.unroute_all()
    looks_live(page)
    agree(page, "Send again")
    shows(page, "good", "The lock released")
    expect(page.locator(".door")).not_to_contain_text("came late")
    page.clock.fast_forward(20_000)
    shows(page, "plain", "The lock released")


def test_an_outcome_that_is_settled_later_replaces_the_unknown_one(visit):
    page, held = visit(), []

    def store_is_silent(route):
        silent = {"outcome": "unknown", "reason": "no_answer", "final": False}
        route.fulfill(status=504, json=route.fetch().json() | silent)

    page.route("**/open", store_is_silent)
    page.route("**/v1/commands/*", lambda route: held.append(route), times=1)
    agree(page, "Open")
    shows(page, "unsure", "goes on asking the store")
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()
    shows(page, "good", "The lock released")


def test_hold_lockdown_and_resume_in_chinese(deployment, visit):
    page, door = visit(locale="zh-CN"), deployment.store.door
    agree(page, "保持开锁")
    expect(page.locator(".reading strong")).to_have_text(["已开锁", "关着", "保持开锁"])
    assert door.released
    end = deployment.api.get("/v1/timeline?name=hold_open").json()["items"][0]["at"] + 300
    expect(page.locator(".door")).to_contain_text(re.compile(f"保持开锁至 .*{in_the_pages_zone(end)}"))
    agree(page, "封锁")
    shows(page, "good", "封锁 · front：门店已确认")
    expect(page.locator(".reading strong")).to_have_text(["已上锁", "关着", "已封锁"])
    expect(page.locator(".door .notice")).to_have_count(1)
    agree(page, "开门")
    shows(page, "bad", "这扇门已被封锁")
    assert not door.released
    fits_a_phone(page)
    press(page, "English")
    agree(page, "Back to normal")
    expect(page.locator(".reading strong")).to_have_text(["Locked", "Closed", "Normal"])
    agree(page, "Lock down")
    shows(page, "good", "confirmed by the store")
    expect(page.locator(".reading strong").last).to_have_text("Lockdown")
    deployment.api.post(f"{STORE}/resume")
    expect(page.locator(".reading strong").last).to_have_text("Normal")
    assert page.locator(".door .notice").count() == 0


def test_a_pin_and_a_pass_are_issued_and_revoked(deployment, visit):
    page = visit(at=f"store/{GATEWAY_ID}/credentials")
    page.get_by_label("For whom").first.fill("<b>booking</b> 7")
    page.get_by_label("Kind").select_option("card")
    page.get_by_label("Card number").fill("066 20417")
    press(page, "中文")
    press(page, "发放")
    shows(page, "bad", "卡号请写成一个不含空格的数字")
    press(page, "English")
    page.get_by_label("Kind").select_option("pin")
    press(page, "Issue")
    expect(page.locator(".secret")).to_have_text(re.compile(r"^\d{8}$"))
    shows(page, "bad", "Will not open: no reader", "dialog")
    press(page, "Done")
    expect(page.get_by_label("For whom").first).to_have_value("")
    agree(page, "Revoke")
    expect(page.locator(".entry", has_text="<b>booking</b> 7")).to_contain_text("Revoked")

    page.get_by_label("Kind").select_option("pass")
    page.get_by_label("Number of openings").fill("2")
    press(page, "Issue")
    with page.expect_download() as download:
        press(page, "Save the picture")
    claims = parse(zxingcpp.read_barcode(Image.open(download.value.path())).text.encode(), Kind.PASS).claims
    assert (claims["aud"], claims["door"], claims["uses"]) == (GATEWAY_ID, "front", 2)
    assert 3000 < claims["exp"] - time.time() <= 3600
    press(page, "Done")
    fits_a_phone(page)
    agree(page, "Revoke")
    expect(page.locator(".entry .badge")).to_have_text(["Revoked", "Revoked"])

    deployment.api.post(f"{STORE}/doors/front/open", json={"sub": "c-7"}, headers={"Idempotency-Key": "c-7"})
    page.get_by_role("link", name="People").first.click()
    page.get_by_role("link", name="History of all stores").click()
    page.get_by_label("Customer's id").fill("c-7")
    opening = page.locator(".record", has_text="Open: confirmed")
    expect(opening).to_have_count(1)
    expect(opening).to_contain_text(re.compile("静安店 · front.*For c-7 · By tests"))
    fits_a_phone(page)
    opening.click()
    page.get_by_label("Command id").wait_for()
    page.go_back()
    expect(page.get_by_label("Customer's id")).to_have_value("c-7")


def test_hours_and_timings_are_edited(deployment, visit):
    page, store = visit("admin", f"store/{GATEWAY_ID}/settings"), deployment.store
    deployment.api.post(f"{STORE}/configure", json={"settings": {"doors": {"front": {"relock_s": -1}}}})
    shows(page, "bad", "Change the timings: refused")
    press(page, "Seen")
    expect(page.locator(".notice.bad")).to_have_count(0)
    page.get_by_label("Seconds released").fill("500")
    agree(page, "Save the timings")
    shows(page, "bad", "Seconds released for an opening · Use at most")
    page.get_by_label("Seconds released").fill("0.8")
    page.get_by_label("Seconds open").fill("0")
    agree(page, "Save the timings")
    expect(page.get_by_text("In force: 0.8")).to_be_visible()
    report = store.command("inspect", None, report="config")["report"]
    assert report["remote_settings"] == {"doors": {"front": {"pulse_s": 0.8, "held_open_s": False}}}

    press(page, "Add hours")
    for day in ("Sat", "Sun"):
        page.get_by_label(day, exact=True).check()
    for end in ("From", "Until"):
        page.get_by_label(end, exact=True).fill("00:00")
    press(page, "中文")
    press(page, "English")
    expect(page.get_by_label("Sun", exact=True)).to_be_checked()
    fits_a_phone(page)
    agree(page, "Save the hours")
    shows(page, "good", "Change the open hours")
    wait_for(lambda: store.door.released)
    page.reload()
    expect(page.get_by_label("Sun", exact=True)).to_be_checked()
    press(page, "Remove")
    agree(page, "Save the hours")
    shows(page, "good", "Change the open hours")
    wait_for(lambda: not store.door.released)


def test_a_setting_that_the_file_no_longer_allows_does_not_block_an_edit(deployment, visit):
    page = visit("admin")

    def with_ignored_settings(route):
        answer = route.fetch().json()
        doors = {"front": {"pulse_s": 500}, "removed": {"pulse_s": 2}}
        answer["report"] |= {"remote_settings": {"doors": doors}, "ignored": ["doors.removed: no such door"]}
        route.fulfill(json=answer)

    page.route("**/inspect", with_ignored_settings)
    page.get_by_role("link", name="Settings").click()
    shows(page, "warn", "doors.removed")
    agree(page, "Save the timings")
    shows(page, "good", "Change the timings")
    page.unroute_all(behavior="wait")
    report = deployment.store.command("inspect", None, report="config")["report"]
    assert report["remote_settings"] == {}


def test_a_code_is_made_and_followed_and_a_door_is_tested(deployment, visit):
    page, store = visit("admin", "add"), deployment.store
    page.get_by_label("Store id").fill(" store-5 ")
    fits_a_phone(page)
    page.get_by_label("Input 2").check()
    with page.expect_request(lambda request: request.method == "POST" and "joins" in request.url) as sent:
        press(page, "Get the code")
    assert sent.value.post_data_json["sensors"] == ["door_contact"]
    with page.expect_download() as download:
        press(page, "Download the file")
    assert download.value.suggested_filename == "door-gateway-join.txt"
    expect(page.locator(".secret")).to_have_text(code := download.value.path().read_text())
    command = [DOOR_GATEWAY, "join", code, "-c", store.folder / "new/gateway.toml"]
    subprocess.run([*command, "--link", store.folder / "unplugged"], capture_output=True, timeout=90)
    shows(page, "warn", "No board answers")
    fits_a_phone(page)
    agree(page, "Withdraw the code")
    page.wait_for_url("**/#at=stores")

    page.goto(page.url.replace("at=stores", f"at=store/{GATEWAY_ID}/test"))
    expect(page.get_by_text("Not yet")).to_have_count(5)
    agree(page, "Open")
    wait_for(lambda: store.door.released)
    store.door.push()
    expect(page.locator(".record .sign.good").nth(1)).to_be_visible()
    store.door.close()
    expect(page.locator(".record .sign.good")).to_have_count(4)
    fits_a_phone(page)


def test_a_store_is_added_and_listed_first_and_a_change_to_it_waits(deployment, visit, tmp_path):
    page, key = visit("admin", "add"), PrivateKey.generate("new")
    record = {"gateway": "store-99", "doors": [f"locker-{n}" for n in range(500)], "keys": [key.to_jwk()]}
    page.get_by_text("set up with init").click()
    for text, complaint in (("store-99", "not an enrolment record"), (json.dumps(record), "private key")):
        page.get_by_label("Enrolment record").fill(text)
        press(page, "Add a store")
        shows(page, "bad", complaint)
    record |= {"keys": [key.public().to_jwk()], "door_names": {"locker-499": "Ski locker"}}
    (tmp_path / "record.json").write_text(json.dumps(record), encoding="utf-16")
    page.get_by_label("choose its file").set_input_files(tmp_path / "record.json")
    expect(page.get_by_label("Enrolment record")).to_have_value(json.dumps(record))
    fits_a_phone(page)
    press(page, "Add a store")
    shows(page, "warn", "Never connected")
    expect(page.locator(".door")).to_have_count(20)
    page.get_by_label("Find a door").fill("ski")
    expect(page.locator(".door h2")).to_have_text(["Ski locker"])
    agree(page, "Lock down all")
    shows(page, "unsure", "Lockdown: not confirmed yet")

    page.get_by_role("link", name="Stores").click()
    expect(page.locator(".store strong")).to_have_text(["store-99", STORE_NAME])
    fits_a_phone(page)
    page.get_by_role("searchbox").fill("静安")
    expect(page.locator(".store strong")).to_have_text([STORE_NAME])

    terms = {"gateway": "store-99", "door": "locker-1", "kind": "pin"}
    deployment.api.post("/v1/grants", json=terms)
    page.goto(page.url.replace("stores", "store/store-99/settings"))
    press(page, "Remove the store")
    for question in ("The store is not told", "codes still open its doors"):
        expect(page.locator("dialog")).to_contain_text(question)
        assert deployment.api.get("/v1/gateways/store-99").is_success
        page.clock.run_for(400)
        page.locator("dialog .danger").click()
    expect(page.locator(".store strong")).to_have_text([STORE_NAME])


def test_a_viewer_exports_but_has_no_buttons_and_a_change_of_access_holds_at_once(deployment, visit):
    name, password = deployment.add_user("viewer")
    page = visit(user=(name, "a wrong password"))
    shows(page, "warn", "The name or the password is wrong")
    fits_a_phone(page)
    page.get_by_label("Password").fill(password)
    press(page, "Sign in")
    expect(page.locator(".reading").first).to_contain_text("Locked")
    expect(page.locator(".door button")).to_have_count(0)
    deployment.store.command("resume")
    expect(page.locator(".record").first).to_contain_text("Back to normal")
    with page.expect_download() as download:
        agree(page, "Export CSV")
    assert '"resume"' in download.value.path().read_text()

    page.goto(page.url.replace(f"store/{GATEWAY_ID}", "add"))
    shows(page, "warn", "Your role may not do this")
    deployment.api.post(f"/console/api/users/{name}/role", json={"role": "admin"})
    page.clock.run_for(4000)
    expect(page.get_by_label("Store id")).to_be_visible()
    page.go_back()

    admin = visit("admin", "access")
    press(admin.locator(".entry", has_text=name), "Withdraw")
    fits_a_phone(admin)
    confirm(admin)
    shows(page, "warn", "You were signed out")
    expect(page.locator("body")).not_to_contain_text(STORE_NAME)
    admin.goto(f"{deployment.fleet.url}/console/#at=audit")
    admin.get_by_label("Name, or store id").fill(admin.user)
    expect(admin.locator(".entry strong")).to_have_text(["Withdraw a user", "Sign in"])


def looks_stale(page):
    expect(page.locator(".reading strong")).to_have_text(["Unknown"] * 3)
    expect(page.locator(".title .badge")).to_have_text("Not known")


def looks_live(page):
    # After a restart, the store's next status may be 30 s away.
    expect(page.locator(".title .badge")).to_have_text("Online", timeout=60_000)
    expect(page.locator(".reading strong")).to_have_text(["Locked", "Closed", "Normal"])
    expect(page.locator("#banner")).to_be_empty()


def test_nothing_looks_live_while_the_service_hangs_or_the_broker_or_the_service_is_down(deployment, visit):
    page, fleet = visit(), deployment.fleet
    looks_live(page)
    troubled = {
        "not_answering": "unknown_key",
        "differs": ["revocations"],
        "restoring": {"done": 1, "total": 9},
    }
    page.route(f"**{STORE}", lambda route: route.fulfill(json=route.fetch().json() | troubled))
    expect(page.locator(".title .badge.bad")).to_have_text("Takes no commands")
    shows(page, "alarm", "Revoked codes may still open")
    shows(page, "warn", "Restoring: 1 of 9")
    page.unroute_all(behavior="wait")
    looks_live(page)
    fleet.process.send_signal(signal.SIGSTOP)
    try:
        page.clock.run_for(4000)
        looks_stale(page)
        expect(page.locator(".door")).to_contain_text("Last report: Locked")
        expect(page.locator("#banner")).to_contain_text("does not answer")
    finally:
        fleet.process.send_signal(signal.SIGCONT)
    looks_live(page)

    deployment.broker.stop()
    try:
        looks_stale(page)
        shows(page, "unsure", "lost the MQTT broker")
    finally:
        deployment.broker.start()

    fleet.kill()
    try:
        expect(page.locator("#banner")).to_contain_text("What you see is from")
        looks_stale(page)
        agree(page, "Open")
        shows(page, "unsure", "Not known whether it opened", ".door")
    finally:
        fleet.start()
    looks_live(page)
