"""A technician provokes and clears each alarm of the real gateway with the simulator's buttons."""

from firmware_sim import Wire
from tests.support.browser import browser_page
from tests.support.store import Store
from tests.support.waiting import wait_for

# The alarm, the buttons that raise it, and those that clear it.
STEPS = [
    ("forced_open", ["door-front-force"], ["door-front-close"]),
    ("held_open", ["door-front-force"], ["door-front-close"]),
    ("relock_failed", ["door-front-welded", "door-front-relay"], ["door-front-welded"]),
    ("board_offline", ["board-main-silent"], ["board-main-silent"]),
    ("uncommanded_release", ["door-front-jam-released"], ["door-front-jam-released"]),
    ("fire", ["fire"], ["fire"]),
    ("sensor_fault", ["door-front-chatter"], ["door-front-chatter"]),
]


def test_each_alarm_is_raised_and_cleared_from_the_page(tmp_path):
    fire = {"fire_input": {"board": "main", "input": 8, "active_when": "off"}}
    with Store(tmp_path, gateway=fire, door={"held_open_s": 1}) as store, browser_page() as page:
        store.site.add_fire_input(Wire(8, "off", store.board))
        store.start()
        page.goto(store.simulator.serve_page())

        def press(buttons):
            for button in buttons:
                with page.expect_response(lambda response: response.request.method == "POST"):
                    page.get_by_test_id(button).click()

        for alarm, raise_it, clear_it in STEPS:
            press(raise_it)
            wait_for(lambda alarm=alarm: alarm in store.alarms(), alarm)
            press(clear_it)
            wait_for(lambda: store.alarms() == [], f"{alarm} to clear")
