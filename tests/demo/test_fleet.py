import os
import pty
import re
import signal

import httpx2
import psutil

from tests.demo.processes import gone
from tests.support.programs import DOOR_GATEWAY, running
from tests.support.waiting import wait_for


def test_on_a_terminal_it_serves_the_chat_and_the_console_until_ctrl_c():
    ours, theirs = pty.openpty()
    with (
        running(DOOR_GATEWAY, "demo", "--no-showcase", stdout=theirs) as process,
        os.fdopen(ours) as terminal,
        httpx2.Client(timeout=30) as browser,
    ):
        os.close(theirs)
        shown = ""
        while "Ctrl-C" not in shown:
            shown += terminal.readline()
        page = re.search(r"the door at (\S+)", shown)[1]
        login = browser.get(f"{page}api/state").json()["console"]
        assert "{url} (name: {name}, password: {password})".format_map(login) in shown
        browser.base_url = login.pop("url").removesuffix("console/")
        browser.headers["X-CSRF-Token"] = browser.post("console/api/session", json=login).json()["csrf_token"]

        def attention():
            stores = browser.get("v1/gateways?order=attention").json()["items"]
            return [(store["gateway"], store["attention"]) for store in stores]

        wanted = [("demo-laundry", ["alarm"]), ("demo-gym", []), ("demo-store", [])]
        wait_for(lambda: attention() == wanted, timeout=60)

        customer = {"Authorization": f"Bearer {browser.get(f'{page}api/token').json()['token']}"}
        assert browser.post(f"{page}chat/v1/help", json={"id": "1"}, headers=customer).json()["support"]
        (call,) = [each for each in browser.get("v1/alerts").json()["items"] if each["name"] == "help"]
        door = f"v1/gateways/{call['gateway']}/doors/{call['details']['door']}"
        assert browser.post(f"{door}/open", headers={"Idempotency-Key": "1"}).json()["outcome"] == "confirmed"

        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert children
    assert gone(children)
