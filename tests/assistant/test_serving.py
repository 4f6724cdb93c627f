"""`door-gateway assistant` as an operator runs it: its commands, chat API, page and MCP server."""

import asyncio
import itertools
import json
import subprocess
import time
from types import SimpleNamespace

import httpx2
import jwt
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.oauth import BearerAuth
from mcp.types import ElicitResult
from typer.testing import CliRunner

from gateway.assistant import Door
from gateway.assistant.channels import web
from gateway.assistant.config import Config
from gateway.assistant.replies import Replies
from gateway.assistant.tokens import Identity
from gateway.assistant.tools.mcp_server import TURN_META
from gateway.assistant.tools.rules import Rules
from gateway.cli.cloud.assistant import app
from gateway.cloud.serving import WebServer, listen
from gateway.common.settings import Address, load_settings
from gateway.errors import UserError
from tests.assistant.conftest import LOCKER
from tests.support.browser import browser_page
from tests.support.programs import DOOR_GATEWAY, ROOT, free_port, listening, running
from tests.support.waiting import wait_for

EN = Replies("en")
STORE = "add-store s1 --gateway demo-store --door front --time-zone Asia/Shanghai"


@pytest.fixture(scope="module")
def served(_shop):
    port, config = free_port(), _shop.folder / "served.toml"
    url = f"http://127.0.0.1:{port}"
    text = (_shop.folder / "assistant.toml").read_text()
    text = text.replace("[assistant]", f'[assistant]\nlisten = "127.0.0.1:{port}"\nlanguage = "en"')
    config.write_text(f'{text}\n[mcp]\npublic_url = "{url}/mcp"\nrepeat_window_s = 600\n')

    def command(words):
        arguments = ["assistant", *words.split(), "--config", str(config)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout.strip()

    count = iter(range(10, 99))

    def new_customer():
        number = next(count)
        command(f"add-customer customer-{number} --phone +86-138-0000-00{number}")
        command(f"add-booking customer-{number} --store s1")
        return SimpleNamespace(
            id=f"customer-{number}", token=command(f"token customer-{number}"), tel=f"138000000{number}"
        )

    command(STORE)
    with running(DOOR_GATEWAY, "assistant", "--config", config, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: listening(port), "the assistant")
        assert "not a language model" in httpx2.get(f"{url}/healthz", timeout=60).json()["model"]
        yield SimpleNamespace(url=url, config=config, command=command, new_customer=new_customer)
        process.terminate()
        log = process.communicate(timeout=30)[1]
    assert process.returncode == 0
    assert "138000000" not in log
    assert "Traceback" not in log


def post(served, token, **body):
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    return httpx2.post(f"{served.url}/v1/chat", content=json.dumps(body), headers=headers, timeout=60)


def test_the_api_opens_for_a_token_from_the_operators_login(served, shop):
    customer, secret = served.new_customer(), (shop.folder / "token.secret").read_text()
    claims = {"sub": customer.id, "aud": "door-assistant", "exp": time.time() + 600}
    message = {"id": "1", "text": f"open the door {customer.tel}"}
    for wrong in ({"exp": 1}, {"exp": None}, {"aud": "other"}, {"sub": ""}):
        assert post(served, jwt.encode(claims | wrong, secret), **message).status_code == 401
    for token in ("x", jwt.encode(claims, "x" * 64), jwt.encode(claims, None, "none")):
        assert post(served, token, **message).status_code == 401
    assert shop.pulses == 0
    answer = post(served, jwt.encode(claims, secret), **message).json()
    assert (answer["reply"], shop.pulses) == (EN("confirmed"), 1)
    assert "confirmed: lock" in served.command(f"audit {answer['command_id']}")


def test_the_button_opens_once_with_no_number_and_answers_as_the_chat_does(served, customer, shop):
    def press(token=customer.token, **body):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx2.post(f"{served.url}/v1/open", json=body, headers=headers, timeout=60)

    assert [press("wrong", id="1").status_code, press().status_code] == [401, 422]
    assert (press(id="0", door="back").json()["door"], shop.pulses) == (None, 0)
    first = press(id="1").json()
    assert (first["reply"], first["buttons"], first["refusal"]) == (EN("confirmed"), [], None)
    assert (press(id="1").json()["door"], shop.pulses) == (first["door"], 1)
    assert post(served, customer.token, id="1", text="hello").status_code == 409
    assert "confirmed: lock" in served.command(f"audit {first['command_id']}")


def test_bookings_are_listed_with_their_doors(served, customer):
    added = served.command(
        f"add-booking {customer.id} --store s1 --start 2999-01-01T09:00 --door front --door {LOCKER}=Mine"
    )
    lines = served.command(f"list-bookings --customer {customer.id}").splitlines()
    assert len(lines) == 2
    assert lines[1].startswith(added.split()[1].rstrip(":"))
    assert lines[1].endswith(f"2999-01-01 09:00 to 2999-01-01 11:00, opens front, {LOCKER}")
    listed = served.command(f"list-bookings --customer {customer.id} --json").splitlines()
    assert json.loads(listed[0])["doors"] == ["front"]
    assert served.command("list-bookings --store elsewhere") == "no bookings"
    with pytest.raises(UserError, match="no enrolment record"):
        served.command(f"add-booking {customer.id} --store s1 --door roof")


def test_bad_messages_are_refused(served):
    token = served.new_customer().token
    texts = {"x" * 1001: 413, "x" * 70_000: 413, " ": 422, None: 422, "nul \0 and \ud800": 200}
    assert [post(served, token, id="1", text=text).status_code for text in texts] == list(texts.values())
    assert post(served, token, text="no id").status_code == 422
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    for body, words in (('{"id": "2", "text": "a", "text": "b"}', "twice"), ("[" * 9000, "16 deep")):
        reply = httpx2.post(f"{served.url}/v1/chat", content=body, headers=headers)
        assert (reply.status_code, words in reply.json()["detail"]) == (422, True)
    assert post(served, "wrong", id="3", text="x" * 70_000).status_code == 401


def test_the_page_signs_in_from_its_link_and_keeps_text_as_text(served, customer):
    with browser_page() as page:
        page.goto(f"{served.url}/#token={customer.token}")
        page.fill("#text", "<img src=x> my bookings")
        page.press("#text", "Enter")
        assert "seat" in page.locator(".desk:not(.waiting)").inner_text()
        assert page.locator(".customer").inner_text() == "<img src=x> my bookings"
        assert "token" not in page.url


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (STORE, "--replace"),
        (STORE.replace("front", "roof"), "no enrolment record"),
        (STORE.replace("Asia/Shanghai", "Beijing"), "not a time zone"),
        ("add-customer c --phone 138", "7 to 15 digits"),
        ("add-booking nobody --store s1", "no customer"),
        ("add-booking nobody --store s1 --hours nan", "--hours"),
        ("cancel-booking none", "no booking"),
        ("token nobody", "no customer"),
    ],
)
def test_an_operators_mistake_is_named(served, words, complaint):
    with pytest.raises(UserError, match=complaint):
        served.command(words)


def test_the_example_configuration_loads():
    config = load_settings(ROOT / "config/assistant.toml", Config)
    assert config.model.is_stand_in
    assert Rules(config.assistant.rules_dir).search("refund")


def host(server, token=None, *, answer=True, asked=None, **options):
    async def ask_the_user(context, question):
        (asked if asked is not None else []).append(question.message)
        if answer is None:
            return ElicitResult(action="decline")
        return ElicitResult(action="accept", content={"confirm": answer})

    auth = token and BearerAuth(token)
    return Client(server, auth=auth, elicitation_callback=ask_the_user, read_timeout_seconds=60, **options)


async def call(client, name="openDoor", **arguments):
    return (await client.call_tool(name, arguments)).structured_content


@pytest.fixture
def customer(served):
    return served.new_customer()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_mcp_host_gets_the_checks_a_confirmation_and_a_repeat_window(served, customer, shop, mode):
    url, asked = f"{served.url}/mcp", []
    for answer in (None, False):
        async with host(url, customer.token, answer=answer, mode=mode) as client:
            assert (await call(client, tel=customer.tel))["reason"] == "not_agreed"
    async with host(url, customer.token, asked=asked, mode=mode) as client:
        tools = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        assert set(tools) == {"openDoor", "getDoorStatus", "listBookings", "searchRules"} | {
            "bookSeat",
            "cancelBooking",
            "extendBooking",
        }
        assert list(tools["openDoor"]["properties"]) == ["tel"]
        assert (await call(client, tel="13900000000"))["reason"] == "number_not_yours"
        posing = await client.call_tool("openDoor", {"tel": customer.tel}, meta={TURN_META: customer.token})
        assert (posing.is_error, asked, shop.pulses) == (True, [], 0)
        results = await asyncio.gather(*(call(client, tel=customer.tel) for _ in range(3)))
        assert sorted(each["status"] for each in results) == ["confirmed", "repeated", "repeated"]
        assert (await call(client, tel=customer.tel))["data"] == {"earlier_outcome": "confirmed"}
        tomorrow = time.strftime("%Y-%m-%dT%H:%M", time.gmtime(time.time() + 2 * 86400))
        assert (await call(client, "bookSeat", starts_at=tomorrow))["reason"] == "booked"
        assert "Shall I book" in asked[-1]
        assert (await call(client, "cancelBooking"))["reason"] == "which_booking"
        later = (await call(client, "listBookings"))["data"]["ids"][-1]
        assert (await call(client, "extendBooking", booking=later, hours=0.5))["reason"] == "extended"
        assert "by 30 min" in asked[-1]
        assert (await call(client, "cancelBooking", booking=later))["reason"] == "booking_cancelled"
        assert later not in (await call(client, "listBookings"))["data"]["ids"]
    assert shop.pulses == 1


async def test_a_host_without_a_token_or_a_way_to_ask_opens_nothing(served, customer, shop):
    async with httpx2.AsyncClient() as web:
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert (await web.post(f"{served.url}/mcp", json={}, headers=headers)).status_code == 401
    async with Client(f"{served.url}/mcp", auth=BearerAuth(customer.token)) as client:
        with pytest.raises(Exception, match=r"(?i)elicit"):
            await client.call_tool("openDoor", {"tel": customer.tel})
    assert shop.pulses == 0


async def test_a_401_points_to_no_metadata_and_only_the_own_origin_is_accepted(served, customer):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    headers = {"Authorization": f"Bearer {customer.token}", "Accept": "application/json, text/event-stream"}
    async with httpx2.AsyncClient(timeout=60) as web:
        assert "metadata" not in (await web.post(f"{served.url}/mcp", json=body)).headers["www-authenticate"]
        for origin, status in ((served.url, 200), ("https://other.example.com", 403)):
            answer = await web.post(f"{served.url}/mcp", json=body, headers=headers | {"Origin": origin})
            assert answer.status_code == status


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_mcp_behind_workers_that_take_turns(start, shop, mode):
    port = free_port()
    url = f"http://127.0.0.1:{port}/mcp"
    workers = [(await start(mcp={"public_url": url})).assistant for _ in range(2)]
    apps = [web.create_app(each) for each in workers]
    turns = itertools.cycle(apps)

    async def balancer(scope, receive, send):
        if scope["type"] == "http":
            await next(turns)(scope, receive, send)

    server = WebServer(balancer, grace_s=1)
    async with apps[0].router.lifespan_context(apps[0]), apps[1].router.lifespan_context(apps[1]):
        with listen(Address("127.0.0.1", port)) as listener:
            serving = asyncio.create_task(server.serve([listener]))
            try:
                async with host(
                    url, workers[0].tokens.issue(Identity("customer-1"), 600), mode=mode
                ) as client:
                    assert [(await call(client, "listBookings"))["status"] for _ in range(3)] == ["ok"] * 3
                    if mode == "auto":
                        assert ((await call(client, tel="13800000000"))["status"], shop.pulses) == (
                            "confirmed",
                            1,
                        )
            finally:
                server.should_exit = True
                await serving


async def test_an_mcp_host_asks_its_user_which_door(start, shop):
    async def choose(context, question):
        assert question.requested_schema["properties"]["door"]["enum"] == ["front", LOCKER]
        return ElicitResult(action="accept", content={"confirm": True, "door": LOCKER})

    customer = await start(ask_phone=False)
    await customer.rebook(doors=(Door(id="front"), Door(id=LOCKER)))
    server = customer.assistant.mcp_server(customer.assistant.tokens.issue(customer.identity, 600))
    async with Client(server, elicitation_callback=choose) as client:
        assert (await call(client))["status"] == "confirmed"
    assert (shop.pulses, shop.locker_pulses) == (0, 1)


async def test_mcp_on_stdio(served, customer, shop):
    server = StdioServerParameters(
        command=DOOR_GATEWAY,
        args=["assistant", "mcp", "--config", str(served.config)],
        env={"DOOR_ASSISTANT_TOKEN": customer.token},
    )
    async with host(server) as client:
        assert ((await call(client, tel=customer.tel))["status"], shop.pulses) == ("confirmed", 1)


async def test_the_chat_through_a_remote_mcp_server(served, customer, start, shop):
    database = load_settings(served.config, Config).assistant.database
    chat = await start(tools="mcp", mcp={"server_url": f"{served.url}/mcp"}, database=database)
    chat.identity = chat.assistant.tokens.identify(customer.token)
    assert ((await chat.say("let me in", customer.tel)).reply, shop.pulses) == (EN("confirmed"), 1)


async def test_an_mcp_server_that_is_down_sends_nothing(start, shop):
    chat = await start(tools="mcp", mcp={"server_url": f"http://127.0.0.1:{free_port()}/mcp"})
    assert ((await chat.say("let me in 13800000000")).reply, shop.pulses) == (EN("unavailable"), 0)
