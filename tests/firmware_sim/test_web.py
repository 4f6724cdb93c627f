import contextlib
import re
import socket
import threading

import pytest
import uvicorn
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from firmware_sim import Simulator, Site, Wire
from firmware_sim.web import create_app
from tests.firmware_sim.page_checks import broken_words, smallest_control
from tests.support.browser import browser_page
from tests.support.programs import free_port
from tests.support.waiting import wait_for

JSON = {"content-type": "application/json"}
FORCE = '{"action": "force"}'
MARKUP = "<b>side</b>/1"


@pytest.fixture
def api(site):
    return TestClient(create_app(site, local_only=True), base_url="http://127.0.0.1")


def test_a_link_whose_port_was_taken_does_not_keep_a_fire_going(site, simulator, api):
    bus = site.buses["main"]
    port = int(simulator.serve_tcp(bus).rpartition(":")[2])
    bus.unplug()
    site.set_fire(True)
    with socket.create_server(("127.0.0.1", port)):
        reply = api.post("/api/site", json={"clear": True})
    assert (reply.status_code, api.get("/api/state").json()["fire"]) == (409, False)


def test_a_post_changes_only_what_it_names(site, api):
    api.post("/api/boards/main/relays/1", json={"fault": "welded", "shows": False})
    api.post("/api/boards/main/relays/1", json={"on": True})
    api.post("/api/boards/main/faults/late_reply", json={"count": 2, "only": "reads", "delay_s": 3})
    state = api.post("/api/doors/front", json={"action": "push"}).json()
    board = state["boards"]["main"]
    assert board["relays"]["1"] == {"on": True, "fault": "welded", "shows": False, "mode": "normal"}
    assert board["faults"] == {"late_reply": {"left": 2, "only": "reads", "delay_s": 3}}
    assert [change["kind"] for change in state["changes"]] == ["relay", "lock", "door"]


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("doors/front", FORCE, {"content-type": "text/plain"}, 415),
        ("doors/front", FORCE, {}, 415),
        ("doors/front", FORCE, JSON | {"host": "elsewhere.example"}, 403),
        pytest.param("doors/front", FORCE + " " * 5000, JSON, 413, id="large"),
        ("doors/front", "{", JSON, 422),
        ("doors/front", '{"action": "force", "jma": "locked"}', JSON, 422),
        ("doors/front", '{"\\ud800": 1}', JSON, 422),
        ("doors/bare", '{"action": "force", "chatter": true}', JSON, 422),
        ("doors/nowhere", FORCE, JSON, 404),
        ("boards/main", '{"power_cycle_s": NaN}', JSON, 422),
        ("boards/main/relays/9", '{"on": true}', JSON, 404),
        ("boards/main/faults/smoke", "{}", JSON, 422),
    ],
)
def test_a_refused_post_changes_nothing(site, api, path, body, headers, status):
    site.add_door("bare", "main", 2)
    response = api.post(f"/api/{path}", content=body, headers=headers)
    assert (response.status_code, type(response.json()["detail"]), site.changes) == (status, str, [])


def test_a_foreign_preflight_is_not_granted(api):
    asking = {"origin": "http://elsewhere.example", "access-control-request-method": "POST"}
    assert "access-control-allow-origin" not in api.options("/api/site", headers=asking).headers


@pytest.fixture(scope="module")
def page():
    expect.set_options(timeout=30_000)
    with browser_page() as page:
        yield page


def test_every_button_reaches_the_model(site, simulator, page):
    door, board, bus = site.doors["front"], site.boards["main"], site.buses["main"]
    page.goto(simulator.serve_page())

    def click(name, done):
        page.get_by_test_id(name).dispatch_event("click")
        wait_for(done, name)

    toggles = {
        "fire": lambda: site.fire,
        "door-front-exit": lambda: board.input(3),
        "door-front-override": lambda: board.input(4),
        "door-front-relay": lambda: board.relay(1),
        "door-front-welded": lambda: board.relay_fault(1)[0] == "welded",
        "door-front-dead": lambda: board.relay_fault(1)[0] == "dead",
        "door-front-hidden": lambda: not board.relay_fault(1)[1],
        "door-front-linkage": lambda: board.mode(1) == "linkage",
        "door-front-chatter": lambda: door.chattering,
        "board-main-relay-5": lambda: board.relay(5),
        "board-main-silent": lambda: board.silent,
        "board-main-silent-after-pulse": lambda: board.silent_after_next_pulse,
        "board-main-power-off": lambda: not board.powered,
        "board-main-unplug": lambda: not bus.plugged,
        "board-main-echo": lambda: bus.echo,
    }
    for jam in ("locked", "released", "after_release"):
        toggles[f"door-front-jam-{jam}"] = lambda jam=jam: door.jammed == jam
    for sensor, circuit in door.circuits.items():
        toggles[f"door-front-cut-{sensor}"] = lambda circuit=circuit: circuit.cut
    for fault in ("lost_request", "lost_reply", "late_reply", "corrupt_reply", "split_reply", "garbage"):
        toggles[f"board-main-{fault}"] = lambda fault=fault: fault in board.faults
    for name, is_on in toggles.items():
        click(name, is_on)
        click(name, lambda is_on=is_on: not is_on())

    click("board-main-lost_reply", lambda: board.faults)
    assert board.faults["lost_reply"].left is None
    click("clear", lambda: not board.faults)
    page.get_by_test_id("board-main-count").select_option(label="three times")
    page.get_by_test_id("board-main-only").select_option(label="writes only")
    click("board-main-lost_reply", lambda: board.faults)
    assert (board.faults["lost_reply"].left, board.faults["lost_reply"].only) == (3, "writes")
    click("door-front-force", lambda: door.is_open)
    click("door-front-close", lambda: not door.is_open)
    board.set_relay(5, True)
    click("board-main-power-cycle", lambda: not board.relay(5))


@pytest.fixture
def host_app(site):
    """Another app's page, with the simulator under a prefix in a narrow frame."""
    app = FastAPI()
    app.get("/")(lambda: HTMLResponse('<iframe src="tools/sim" width="480" height="850"></iframe>'))
    app.mount("/tools/sim", create_app(site))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield url, server
        server.should_exit = True
        thread.join()


def test_the_page_follows_the_door_inside_another_app(site, host_app, page):
    url, server = host_app
    page.goto(url)
    find = page.frame_locator("iframe").get_by_test_id

    def shows(name, text):
        expect(find(name)).to_contain_text(text, timeout=20_000)

    find("door-front-push").click()
    shows("notice", "front is locked")
    site.boards["main"].set_relay(1, True)
    shows("door-front-sensor-lock_sensor", "released")
    find("door-front-push").click()
    shows("door-front-contact", "open")
    shows("changes", "front: released by relay")

    side = site.add_door(MARKUP, "main", 2)
    shows(f"door-{MARKUP}", MARKUP)
    find(f"door-{MARKUP}-force").click()
    wait_for(lambda: side.is_open)
    assert page.frames[1].evaluate("document.documentElement.scrollWidth <= innerWidth")

    server.should_exit = True
    shows("connection", "offline")


def test_clearing_all_faults_ends_fire_held_switches_linkage_mode_and_outside_switching(site, api):
    board = site.boards["main"]
    api.post("/api/boards/main/relays/2", json={"mode": "linkage"})  # its input, the shut door, is on
    api.post("/api/boards/main/relays/5", json={"on": True})
    board.set_relay(1, True)  # as by the gateway
    assert [board.relay(number) for number in (1, 2, 5)] == [True, True, True]
    api.post("/api/doors/front", json={"exit": True, "override": True})
    api.post("/api/site", json={"fire": True})
    state = api.post("/api/site", json={"clear": True}).json()
    assert not any((state["fire"], state["doors"]["front"]["exit"], state["doors"]["front"]["override"]))
    assert (board.mode(2), [board.relay(number) for number in (1, 2, 5)]) == ("normal", [True, False, False])


def test_on_from_outside_is_not_pressed_by_a_normal_opening(site, simulator, page):
    page.goto(simulator.serve_page())
    board, outside = site.boards["main"], page.get_by_test_id("door-front-relay")
    outside.click()
    expect(outside).to_have_attribute("aria-pressed", "true")
    board.set_relay(1, False)
    expect(page.get_by_test_id("door-front-lock")).to_have_text("locked")
    board.set_relay(1, True)
    expect(page.get_by_test_id("door-front-lock")).to_have_text("released")
    expect(outside).to_have_attribute("aria-pressed", "false")


def test_a_board_that_loses_requests_is_not_called_answering(site, simulator, page):
    page.goto(simulator.serve_page())
    expect(page.get_by_test_id("board-main-health")).to_have_text("answering")
    site.boards["main"].inject("lost_request")
    expect(page.get_by_test_id("board-main-health")).to_have_text("losing requests")


def test_the_keypad_the_card_and_the_scanner_send_their_bytes(site, simulator, page):
    reader, sent = site.add_reader("entrance"), bytearray()
    reader.outputs.append(sent.extend)
    page.goto(simulator.serve_page())

    def find(name):
        return page.get_by_test_id(f"reader-entrance-{name}")

    for key in ("9", "clear", "4", "0", "enter"):
        find(f"key-{key}").click()
    for field, text in (("card", " 42 "), ("scan", "a.b.c"), ("pin", "123456")):
        find(f"{field}-text").fill(text)
        find(f"{field}-text").press("Enter")
    wait_for(lambda: sent == b"9*40\r0000000042\ra.b.c\r123456\r")
    expect(page.get_by_test_id("notice")).to_contain_text("No lock has released")
    for choice in ("hex", "reverse"):
        find(choice).click()
    wait_for(lambda: (reader.card_format, reader.reverse_bytes) == ("hex", True))
    find("card-text").fill("43")
    find("card").evaluate("(button) => [button.click(), button.click()]")
    expect(page.get_by_test_id("notice")).to_contain_text("Not sent: within 3 s")
    wait_for(lambda: sent.endswith(b"123456\r2B000000\r"))  # once: a repeat would start the 3 s again
    page.evaluate("Date.now = () => 0")  # so that slow clicks stay within the 3 s
    for key in ("7", "enter"):
        find(f"key-{key}").click()
    expect(page.get_by_test_id("notice")).to_contain_text(re.compile("Presented|No lock"))
    for key in ("7", "enter"):
        find(f"key-{key}").click()
    expect(page.get_by_test_id("notice")).to_contain_text("Not sent: within 3 s")
    wait_for(lambda: sent.endswith(b"7\r7"))
    find("card-text").fill("4x")
    find("card").click()
    expect(page.get_by_test_id("notice")).to_contain_text("digits 0 to 9")
    for fault in reader.fault_kinds:
        find(fault).click()
    wait_for(lambda: set(reader.faults) == set(reader.fault_kinds))
    expect(find("health")).to_have_text("spoiling codes")
    find("unplug").click()
    find("scan-text").fill("d.e.f")
    find("scan").click()
    expect(page.get_by_test_id("notice")).to_contain_text("unplugged, so it sent nothing")


@pytest.fixture
def phone(page):
    with contextlib.closing(page.context.browser.new_page(viewport={"width": 360, "height": 640})) as phone:
        yield phone


def test_on_a_phone_a_release_is_on_screen_and_buttons_fit_a_finger(site, simulator, phone):
    site.add_reader("entrance")
    phone.goto(simulator.serve_page())
    phone.get_by_test_id("board-main-relay-1").click()
    expect(phone.get_by_test_id("door-front-tile")).to_contain_text("released")
    expect(phone.get_by_test_id("door-front-tile")).to_be_in_viewport(ratio=1)
    assert (smallest_control(phone) >= 44, broken_words(phone)) == (True, [])
    phone.get_by_test_id("door-front-force").click()
    expect(phone.get_by_test_id("notice")).to_contain_text("this is no alarm")
    expect(phone.locator("#no-gateway code")).to_have_text("door-gateway watch -c gateway.toml")


def test_many_doors_get_an_overview_on_a_short_page(site, simulator, phone):
    bus = site.add_bus("lockers")
    for unit in (1, 2, 3):
        board = bus.add_board(f"bank-{unit}", "locker8a", unit=unit)
        for relay in board.relay_numbers:
            site.add_door(f"locker-{unit}-{relay}", board, relay)
    phone.goto(simulator.serve_page())
    find = phone.get_by_test_id
    find("board-bank-2-tile").click()
    expect(find("board-bank-2")).to_contain_text("locker8a, unit 2")
    find("board-bank-2-relay-7").click()
    expect(find("notice")).to_contain_text("locker-2-7: released")
    expect(find("door-locker-2-7-tile")).to_contain_text("open")
    find("door-locker-2-7-tile").click()
    expect(find("door-locker-2-7-contact")).to_have_text("open")
    site.doors["locker-3-20"].jam()
    phone.reload()
    expect(find("door-locker-2-7-contact")).to_be_visible()
    assert broken_words(phone) == []
    for words, found in (("JAM", "locker-3-20lockedjammed"), (" 1-17", "locker-1-17locked")):
        find("doors-search").fill(words)
        expect(phone.locator("#doors .tile:visible")).to_have_text([found])
    assert phone.evaluate("document.documentElement.scrollHeight") < 3000
    assert phone.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_hung_simulator_leaves_no_open_door_on_screen(site, simulator, page):
    site.doors["front"].force()
    page.goto(simulator.serve_page())
    contact = page.get_by_test_id("door-front-contact")
    expect(contact).to_have_text("open")
    with site.frozen():  # every request now waits
        expect(page.get_by_test_id("lost")).to_be_visible()
        expect(contact).to_be_hidden()
        expect(page.get_by_test_id("door-front-tile")).to_be_hidden()
    expect(contact).to_be_visible()


def test_after_a_restart_the_page_shows_the_new_wiring(page):
    port = free_port()
    for number in (1, 5):
        site = Site()
        site.add_door("front", site.add_bus("a").add_board("main", "waveshare"), 1, lock_sensor=Wire(number))
        with Simulator(site) as simulator:
            url = simulator.serve_page(port)
            if page.url != url:
                page.goto(url)
            expect(page.get_by_test_id("door-front").get_by_text(f"input {number}")).to_be_visible()
        expect(page.get_by_test_id("door-front")).to_be_hidden()
