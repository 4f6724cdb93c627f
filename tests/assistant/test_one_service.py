"""The chat and the operator's API share one key, one list of stores and one database."""

import asyncio
import contextlib
import json
import logging
import re
import subprocess
import sys

import httpx2
import pytest

from gateway.assistant.tokens import Identity, Tokens
from gateway.cloud.access import Role
from gateway.cloud.database.tables import gateways, wishes
from gateway.cloud.web import create_app
from gateway.demo import folder
from gateway.protocol.keys import PrivateKey
from tests.cloud.rig import Api, eventually
from tests.support.programs import DOOR_GATEWAY, free_port, listening, running
from tests.support.waiting import wait_for

PRESS = "[Open the door]"
STORE = "/v1/gateways/demo-store"


@pytest.fixture
async def operator():
    async with contextlib.AsyncExitStack() as stack:

        async def operator(customer):
            api, key = Api(), await customer.cloud.api_keys.add("test", f"key-{free_port()}", Role.ADMIN)
            transport = httpx2.ASGITransport(create_app(customer.cloud))
            http = httpx2.AsyncClient(
                transport=transport, base_url="http://api", headers={"Authorization": f"Bearer {key}"}
            )
            api.http = await stack.enter_async_context(http)
            return api

        yield operator


@pytest.mark.parametrize("over", ["mqtt", "https"])
async def test_an_opening_in_the_chat_is_in_the_api(start, shop, operator, over):
    direct = {"url": f"http://127.0.0.1:{shop.demo.ports.gateway}"} if over == "https" else {}
    customer = await start(fleet={}, gateways=direct)
    api = await operator(customer)
    await api.shows(STORE, online=True)
    name = (await customer.say(PRESS)).command_id
    assert ((await api.get(f"/v1/commands/{name}"))["outcome"], shop.pulses) == ("confirmed", 1)
    (event,) = await eventually(lambda: api.items("/v1/events", command_id=name, name="open"))
    assert event["outcome"] == "confirmed"
    assert [
        (each["action"], each["details"]["door"]) for each in await api.items("/v1/audit", caller="(chat)")
    ] == [("open", "front")]
    assert {"intent", "open", "readback", "reply"} < {
        each["action"] for each in await api.items("/v1/audit", command_id=name)
    }


async def test_the_operator_sees_the_chats_pass_and_can_revoke_it(start, operator, monkeypatch):
    monkeypatch.setattr("gateway.cloud.stores.presence.ASK_S", 0.1)
    customer = await start(fleet={}, gateways={"url": f"mqtt://127.0.0.1:{free_port()}"}, pass_minutes=10)
    api, given = await operator(customer), (await customer.say(PRESS, message_id="m")).entry_pass
    (listed,) = await api.items("/v1/credentials")
    assert (listed["kind"], listed["valid_until"], listed["state"]) == ("pass", given.valid_until, "stored")
    await api.http.delete(f"/v1/credentials/{listed['credential']}")
    assert (await customer.say(PRESS, message_id="m")).entry_pass is None


def old_record(shop, path):
    record = json.loads((shop.folder / "enrolment.json").read_text())
    folder.write_json(path, record | {"keys": [PrivateKey.generate("old-pi").public().to_jwk()]})
    return record


async def test_a_replaced_pi_is_reached_at_once_and_its_old_file_does_not_return(
    start, shop, operator, tmp_path
):
    record = old_record(shop, old := tmp_path / "old.json")
    customer = await start(fleet={}, gateways={"enrolments": [old]})
    assert (await (await operator(customer)).post("/v1/gateways", record)).status_code == 200
    assert customer.cloud.stores.enrolments["demo-store"].pass_doors == ("front",)
    assert (await customer.say(PRESS)).door["outcome"] == "confirmed"
    await customer.stop()
    assert (await (await start(gateways={"enrolments": [old]})).say(PRESS)).door["outcome"] == "confirmed"
    assert shop.pulses == 2


async def test_an_old_file_that_is_listed_late_does_not_replace_a_store_that_answers(
    start, shop, operator, tmp_path
):
    record = old_record(shop, old := tmp_path / "old.json")
    api = await operator(await start(fleet={}, gateways={"enrolments": []}))
    await api.post("/v1/gateways", record)
    await api.shows(STORE, online=True)
    assert (await (await start(gateways={"enrolments": [old]})).say(PRESS)).door["outcome"] == "confirmed"


async def test_a_changed_file_is_loaded_without_a_restart(start, shop, tmp_path, monkeypatch):
    monkeypatch.setattr("gateway.cloud.service.READ_FILES_EVERY_S", 0.05)
    record = old_record(shop, path := tmp_path / "store.json")
    customer = await start(gateways={"enrolments": [path]})
    folder.write_json(path, record)

    async def loaded():
        return "old-pi" not in customer.cloud.stores.enrolments["demo-store"].keys

    await eventually(loaded)
    assert (await customer.say(PRESS)).door["outcome"] == "confirmed"


async def test_an_assistant_alone_reaches_only_the_stores_whose_files_are_listed(start, shop, tmp_path):
    await (await start()).stop()
    record = json.loads((shop.folder / "enrolment.json").read_text())
    folder.write_json(other := tmp_path / "other.json", record | {"gateway": "other-store"})
    answer = await (await start(gateways={"enrolments": [other]})).say(PRESS)
    assert (answer.door, shop.pulses) == (None, 0)


async def test_a_store_that_does_not_trust_the_key_gives_no_pass(start, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("gateway.cloud.commands.sending.LIFETIME_S", 0.2)
    key = PrivateKey.generate("stranger", actions=["open", "status", "pass"])
    folder.write_json(path := tmp_path / "stranger.jwk", key.to_jwk())
    customer = await start(gateways={"signing_key": path}, pass_minutes=10)
    customer.cloud.client._settle_timeout_s = 0.2
    await eventually(lambda: customer.cloud.database.select(gateways.select().where(gateways.c.online)))
    assert (await customer.say(PRESS)).entry_pass is None
    assert "does not trust the signing_key" in caplog.text


async def test_an_assistant_alone_leaves_lockdowns_to_others(start, shop):
    customer = await start()
    await asyncio.to_thread(shop.lock_down)
    try:
        checked = gateways.select().where(gateways.c.in_lockdown, gateways.c.check_at.is_(None))
        await eventually(lambda: customer.cloud.database.select(checked))
        assert await customer.cloud.database.select(wishes.select().filter_by(action="lockdown")) == []
    finally:
        await asyncio.to_thread(shop.resume)


async def test_the_start_says_what_the_key_cannot_do(start, shop, tmp_path, caplog):
    key = json.loads((shop.folder / "cloud.jwk").read_text())
    folder.write_json(plain := tmp_path / "plain.jwk", key | {"actions": ["open", "status"]})
    caplog.set_level(logging.WARNING)
    await start(gateways={"signing_key": plain})
    assert ("lack pass, so nobody gets a pass" in caplog.text, "lockdown" in caplog.text) == (True, False)
    await start(fleet={}, gateways={"signing_key": plain})
    assert "lack lockdown" in caplog.text


def test_one_process_serves_both_and_a_customer_reaches_no_route_of_the_operator(shop, tmp_path):
    chat, api, config = free_port(), free_port(), shop.folder / "both.toml"
    text = (
        (shop.folder / "assistant.toml")
        .read_text()
        .replace("[assistant]", f'[assistant]\nlisten = "127.0.0.1:{chat}"')
    )
    config.write_text(f'{text}\n[fleet]\nlisten = "127.0.0.1:{api}"\ndatabase = "{tmp_path}/db"\n')
    with running(DOOR_GATEWAY, "fleet", "--config", config, stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: listening(api), "the service")
        token = Tokens.from_file(shop.folder / "token.secret").issue(Identity("customer-1"), 600)
        with httpx2.Client(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http:
            assert http.get(f"http://127.0.0.1:{chat}/v1/welcome").status_code == 200
            routes = http.get(f"http://127.0.0.1:{api}/openapi.json").json()["paths"]
            del routes["/healthz"]
            for route, method in ((name, each) for name in routes for each in routes[name]):
                path = re.sub(r"{\w+}", "1", route)
                statuses = [
                    http.request(method, f"http://127.0.0.1:{port}{path}").status_code for port in (api, chat)
                ]
                assert statuses == [401, 404], path
        process.terminate()
        assert process.wait(30) == 0


def test_a_fleet_without_an_assistant_loads_none_of_its_libraries(shop, tmp_path):
    port, config = free_port(), shop.folder / "only-fleet.toml"
    table = (shop.folder / "assistant.toml").read_text().partition("[gateways]")[2]
    config.write_text(f'[fleet]\nlisten = "127.0.0.1:{port}"\ndatabase = "{tmp_path}/db"\n[gateways]{table}')
    command = [sys.executable, "-X", "importtime", "-m", "gateway", "assistant", "--config", config]
    with (tmp_path / "log").open("w") as log, running(*command, stderr=log):
        wait_for(lambda: listening(port), "the service")
        assert httpx2.get(f"http://127.0.0.1:{port}/healthz", timeout=60).status_code == 200
    loaded = set(re.findall(r"\| +([\w.]+)$", (tmp_path / "log").read_text(), re.M))
    assert "sqlalchemy" in loaded
    assert loaded.isdisjoint({"gateway.assistant", "anthropic", "mcp", "openai", "opencc", "rjieba"})
