import socket
import threading

import pytest
import uvicorn
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from firmware_sim.web import create_app
from tests.support.browser import browser_page
from tests.support.waiting import wait_for

JSON = {"content-type": "application/json"}
FORCE = '{"action": "force"}'
MARKUP = "<b>side</b>/1"


@pytest.fixture
def api(site):
    return TestClient(create_app(site, local_only=True), base_url="http://127.0.0.1")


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
