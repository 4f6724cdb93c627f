"""The demo's page on a phone, against the demo's own process."""

import re
import signal
from types import SimpleNamespace

import httpx2
import pytest
from playwright.sync_api import expect

from tests.demo.processes import kept
from tests.firmware_sim.page_checks import broken_words, smallest_control
from tests.support.browser import browser_page
from tests.support.programs import free_port
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with kept(folder) as (process, addresses):
        yield SimpleNamespace(folder=folder, process=process, **addresses)


@pytest.fixture(scope="module")
def phone(demo):
    expect.set_options(timeout=30_000)
    with browser_page(360, 640) as page:
        page.goto(demo.page_url)
        yield page


@pytest.fixture
def page(demo, phone):
    """One page serves all the tests, since loading it is the slowest step. No test inherits a fault."""
    errors = []
    phone.on("pageerror", lambda error: errors.append(error))
    simulate(demo, "site", clear=True)
    simulate(demo, "doors/front", action="close")
    httpx2.put(f"{demo.page_url}api/broker", json={"running": True}, timeout=30)
    if phone.url != demo.page_url:
        phone.goto(demo.page_url)
    expect(phone.locator("#lock")).to_have_text("locked")
    expect(phone.locator("#alarms")).to_have_text("none")
    yield phone
    assert errors == []


def simulate(demo, path, **body):
    return httpx2.post(f"{demo.simulator_url}api/{path}", json=body, timeout=30).json()


def tap(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def switch(page, name):
    with page.expect_response(lambda response: response.request.method != "GET"):
        page.click(f"#{name}")


def pulses(demo):
    return simulate(demo, "site")["doors"]["front"]["pulses"]


def test_an_opening_is_seen_on_a_phone_with_its_steps(demo, page):
    before = pulses(demo)
    simulate(demo, "doors/front", jam="after_release")  # so that a slow machine cannot miss the release
    tap(page, "帮我开一下门")
    tap(page, "13800000000")
    expect(page.locator("#lock")).to_have_text("released")
    expect(page.locator("#scene")).to_be_in_viewport(ratio=1)
    expect(page.locator(".bubble.confirmed")).to_contain_text("门已打开")
    expect(page.locator("#steps b")).to_have_text(["intent", "proposal", "checks", "command", "readback"])
    expect(page.locator("#steps .confirmed .ms")).to_contain_text("ms")
    simulate(demo, "doors/front", jam=None)
    expect(page.locator("#lock")).to_have_text("locked")
    switch(page, "jam")
    page.fill("#text", "open the door <i>please</i>")
    page.press("#text", "Enter")
    expect(page.locator("#log")).to_contain_text("Do you want me to open the door now?")
    tap(page, "13800000000")
    expect(page.locator(".bubble.failed")).to_contain_text("did not release")
    expect(page.locator("#pulses")).to_have_text(str(before + 2))
    expect(page.locator("#relay")).to_have_text("off")
    assert page.locator("#log i").count() == 0
    assert smallest_control(page) >= 44
    for width in (1200, 1050, 901, 320, 360):
        page.set_viewport_size({"width": width, "height": 640})
        assert broken_words(page) == [], width
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_pushing_a_locked_door_says_so(page):
    tap(page, "Push the door")
    expect(page.locator("#notice")).to_contain_text("locked, so it did not open")


def test_each_switch_leads_to_the_alarm_that_its_label_names(demo, page):
    names = ["reader", "force", "fire", "power"]
    simulate(demo, "doors/front", override=True)  # Forcing the door has to wait until this is forgotten.
    simulate(demo, "doors/front", override=False)
    alarms = [page.locator(f"#{name} + small").text_content() for name in names]
    for name, alarm in zip(names, alarms, strict=True):
        switch(page, name)
        expect(page.locator("#alarms")).to_contain_text(alarm)
    assert broken_words(page) == []
    expect(page.locator("#alarms")).to_be_in_viewport()
    page.get_by_role("link", name="Full simulator").click()
    expect(page.get_by_test_id("alarms")).to_contain_text("board_offline")
    page.goto(demo.page_url)
    for name in names:
        expect(page.locator(f"#{name}")).to_be_checked()
        switch(page, name)
    expect(page.locator("#alarms")).to_have_text("none")


def test_leaving_shows_the_release_and_raises_no_alarm(page):
    page.evaluate(
        """new MutationObserver(() => { window.sawRelease ||= scene.className.trim() === "released"; })
            .observe(scene, { attributes: true })"""
    )
    tap(page, "Leave by the exit button")
    expect(page.locator("#events")).to_contain_text(re.compile("door_opened.*exit_pressed"))
    assert page.evaluate("sawRelease")
    tap(page, "Close the door")
    expect(page.locator("#events")).to_contain_text(re.compile("door_closed.*exit_pressed"))
    assert "raised" not in page.text_content("#events").partition("exit_pressed")[0]


def test_with_the_broker_stopped_the_chats_pass_opens_and_its_event_comes_later(demo, page):
    before = pulses(demo)
    tap(page, "Scan the chat's pass")
    expect(page.locator("#notice")).to_contain_text("no pass")
    switch(page, "broker")
    expect(page.locator("#alarms")).to_contain_text("not known")
    tap(page, "Open the door")
    expect(page.locator(".pass")).to_be_visible()
    page.reload()
    tap(page, "Scan the chat's pass")
    expect(page.locator("#pulses")).to_have_text(str(before + 1))
    simulate(demo, "readers/entrance", plugged=False)
    wait_for(lambda: "reader_offline" in (demo.folder / "gateway.log").read_text().rpartition("presented")[2])
    assert "presented" not in page.text_content("#events")
    switch(page, "broker")
    newest_first = "reader_offline: raised.*presented: pass, confirmed"  # though the alarm arrives first
    expect(page.locator("#events")).to_contain_text(re.compile(newest_first))


def test_a_refused_code_is_explained(demo, page):
    simulate(demo, "readers/entrance", pin="111111")
    expect(page.locator("#notice")).to_contain_text("the pin got “failed”: unknown_credential")


def test_an_unknown_opening_offers_the_retry_and_not_the_door(page):
    switch(page, "lose")
    tap(page, "Open the door")
    expect(page.locator(".bubble.unknown").last).to_contain_text("try again")
    expect(page.locator(".bubble.unknown").last).not_to_contain_text(
        re.compile("try the door", re.IGNORECASE)
    )
    expect(page.locator("#buttons button").first).to_be_enabled()
    expect(page.locator("#alarms")).to_contain_text("board_offline")


def test_a_hung_demo_leaves_no_green_lamp_or_open_door(demo, page):
    simulate(demo, "doors/front", override=True, action="force")
    expect(page.locator("#scene")).to_have_class("released open")
    demo.process.send_signal(signal.SIGSTOP)
    try:
        expect(page.locator("#lost")).to_be_visible()
        expect(page.locator("#door dd")).to_have_text(["?"] * 5)
        expect(page.locator("#lamp")).to_be_hidden()
        expect(page.locator("#leaf")).to_be_hidden()
    finally:
        demo.process.send_signal(signal.SIGCONT)
    simulate(demo, "doors/front", override=False, action="close")
    expect(page.locator("#contact")).to_have_text("closed")
    tap(page, "Type the PIN 48151623")
    expect(page.locator("#events")).to_contain_text("presented: pin, confirmed")


def test_a_demo_that_stops_mid_opening_is_not_known_and_its_next_run_starts_afresh(demo, page):
    """The last test here, because it ends the demo that the others share."""
    tap(page, "Is the door open?")
    expect(page.locator("#stages")).to_have_text("No command to open was sent.")
    simulate(demo, "doors/front", jam="after_release")
    page.route("**/v1/chat", lambda route: route.fetch(), times=1)  # it arrives, and its reply is held up
    tap(page, "Open the door")
    expect(page.locator("#lock")).to_have_text("released")
    assert "No command" not in page.text_content("#stages")
    demo.process.kill()
    expect(page.locator("#stages")).to_contain_text("not known whether a command was sent")
    expect(page.locator("#scene")).to_have_class("unknown")

    (demo.folder / "token.secret").unlink()  # as in a run without --dir
    with kept(demo.folder, "--model", "stopped-model", "--model-url", f"http://127.0.0.1:{free_port()}/v1"):
        expect(page.locator("#model")).to_contain_text("stopped-model")
        expect(page.locator(".bubble")).to_have_count(0)
        tap(page, "Can you open the door?")
        tap(page, "13800000000")
        expect(page.locator(".bubble.confirmed")).to_be_visible()
        assert pulses(demo) == 1
