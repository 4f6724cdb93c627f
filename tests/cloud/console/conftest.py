"""For the browser tests: the real gateway on a simulated lock, and the real fleet service, as processes."""

import contextlib
import json
import uuid
from dataclasses import dataclass

import httpx2
import pytest
from playwright.sync_api import expect

from tests.cloud.process import FleetProcess
from tests.cloud.rig import new_key
from tests.support import forked
from tests.support.browser import browser_page
from tests.support.mosquitto import Mosquitto
from tests.support.store import GATEWAY_ID, Store
from tests.support.waiting import wait_for

STORE = f"/v1/gateways/{GATEWAY_ID}"
STORE_NAME = "<img src=x onerror=alert(1)> 静安店"

expect.set_options(timeout=30_000)


@dataclass
class Deployment:
    broker: Mosquitto
    store: Store
    fleet: FleetProcess
    api: httpx2.Client

    def cli(self, *words):
        return forked.run("fleet", *words, "--config", self.fleet.config)

    def add_user(self, role):
        name = f"{role}-{uuid.uuid4().hex[:6]}"
        return name, self.api.post("/console/api/users", json={"name": name, "role": role}).json()["password"]

    def at_rest(self):
        def rests():
            with contextlib.suppress(httpx2.TransportError):
                store = self.api.get(STORE).json()
                usual = {"lock": "locked", "contact": "closed", "mode": "normal", "alarms": []}
                return not store["stale"] and usual.items() <= store["doors"]["front"].items()

        wait_for(
            lambda: not self.store.door.released and not self.store.board.relay(1) and rests(), timeout=60
        )


@pytest.fixture(scope="module")
def make_store():
    return Store


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, make_store):
    folder, key = tmp_path_factory.mktemp("console"), new_key()
    with contextlib.ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(tmp_path_factory.mktemp("broker")))
        store = stack.enter_context(
            make_store(folder / "store", broker=broker, door={"continuous_duty": True})
        )
        trusted = [each.public().to_jwk() for each in (store.key, key)]
        (store.folder / "cloud.jwks").write_text(json.dumps({"keys": trusted}))
        fleet = stack.enter_context(FleetProcess(folder, key, {}, {"url": broker.url}))
        store.start()
        api = stack.enter_context(httpx2.Client(base_url=fleet.url, timeout=30))
        deployment = Deployment(broker, store, fleet, api)
        api_key = deployment.cli("add-key", "tests", "--role", "admin").stdout.strip()
        api.headers["Authorization"] = f"Bearer {api_key}"
        wait_for(lambda: "serving on" in fleet.log(), timeout=60)
        assert api.post("/v1/gateways", json=store.enrolment.to_dict() | {"name": STORE_NAME}).is_success
        yield deployment
        assert "Traceback" not in fleet.log(), fleet.log()


@pytest.fixture(scope="module")
def browser():
    with browser_page() as first:
        yield first.context.browser


@pytest.fixture
def visit(deployment, browser):
    """Signs in on a phone. A script's error, or a request to another host, fails the test."""
    trouble = []

    def visit(role="operator", at=f"store/{GATEWAY_ID}", *, user=None, locale="en-GB"):
        page = phones.enter_context(
            browser.new_context(
                viewport={"width": 360, "height": 740}, locale=locale, timezone_id="Asia/Shanghai"
            )
        ).new_page()
        page.on("pageerror", trouble.append)
        page.on("dialog", trouble.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and trouble.append(line.text))
        page.on(
            "request", lambda request: deployment.fleet.url not in request.url and trouble.append(request.url)
        )
        page.clock.install()  # It runs as usual, but a test may skip a wait.
        page.goto(f"{deployment.fleet.url}/console/#at={at}")
        page.user, password = user or deployment.add_user(role)
        page.locator("[autocomplete=username]").fill(page.user)
        page.locator("[type=password]").fill(password)
        page.keyboard.press("Enter")
        return page

    deployment.store.site.clear()
    deployment.at_rest()
    with contextlib.ExitStack() as phones:
        yield visit
    assert trouble == []
