"""Each report, from the real service and its process for reports."""

import json
import time

import psutil
import pytest

from gateway.edge.reports.pages import PAGE_BYTES
from gateway.protocol.codes import encrypt_code
from gateway.protocol.keys import PrivateKey
from tests.support.programs import free_port
from tests.support.store import Store
from tests.support.technician import fill_journal
from tests.support.waiting import wait_for

EVENTS = 300
PASSWORD = "s3cr3t-Pa55"
LIMITED = PrivateKey.generate("front-only", actions=["inspect", "configure"], doors=["front"])


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("store")) as store:
        (store.folder / "password").write_text(PASSWORD)
        url = f"ws://127.0.0.1:{free_port()}/mqtt?token={PASSWORD}"
        store.tables["mqtt"] = {"url": url, "username": "login-name", "password_file": "password"}
        keys = [key.public().to_jwk() for key in (store.key, LIMITED)]
        (store.folder / "cloud.jwks").write_text(json.dumps({"keys": keys}))
        event = {"iss": "store-17", "event": "door_opened", "door": "front", "iat": time.time() - 3600}
        fill_journal(store, [event] * EVENTS)
        yield store.start()


def ask(store, report, query=None):
    def answer():
        result = store.command("inspect", None, report=report, query=query)
        return result.get("reason") != "rate_limited" and result

    return wait_for(answer)


def pages(store, report, **query):
    found = []
    while query is not None:
        result = ask(store, report, query)
        assert result.get("evidence") == "report", result
        query = result["report"]["next"]
        if not result["report"].get("pending"):
            found.append(result["report"])
    return found


def joined(store, report, name, **query):
    return [item for page in pages(store, report, **query) for item in page[name]]


def test_messages_are_the_signed_tokens_in_order(store):
    status = store.status()
    found = pages(store, "messages", epoch=status["epoch"], after_seq=10)
    seqs = [store.read(token)["seq"] for page in found for token in page["messages"]]
    assert seqs == list(range(11, seqs[-1] + 1))
    assert seqs[-1] >= status["seq"]
    assert len(found) > 2
    assert max(len(json.dumps(page)) for page in found) < 1.1 * PAGE_BYTES


def test_messages_of_another_epoch_start_at_the_beginning(store):
    first = pages(store, "messages", epoch="gone", after_seq=EVENTS)[0]
    assert (first["epoch"], store.read(first["messages"][0])["seq"]) == (store.status()["epoch"], 1)


def test_the_latest_so_many_span_pages(store):
    found = pages(store, "history", event="door_opened", since="2h", limit=EVENTS - 20)
    assert len(found) > 1
    assert [item["seq"] for page in found for item in page["items"]] == list(range(21, EVENTS + 1))


def test_history_and_trace_find_an_opening(store):
    opened = store.command(sub="booking-7")
    (item,) = joined(store, "history", "items", sub="booking-7", outcome=["confirmed"])
    (story,) = pages(store, "trace", command_id=opened["command_id"])
    assert item["seq"] == story["result"]["seq"] == opened["seq"]


def test_config_shows_remote_settings_apart_from_those_in_force(store):
    settings = {"doors": {"front": {"held_open_s": 45}}}
    assert store.command("configure", None, config_version=4, settings=settings)["outcome"] == "confirmed"
    (page,) = pages(store, "config")
    assert (page["config_version"], page["remote_settings"]) == (4, settings)
    assert page["config_hash"] == store.status()["config_hash"]
    front = page["settings"]["doors"]["front"]
    assert (front["held_open_s"], front["pulse_s"], front["lock_sensor"]["input"]) == (45, 1, 1)


def test_a_grant_is_listed_and_traced_without_its_code(store):
    code = encrypt_code("40417852", store.status()["enc_key"])
    granted = store.command("grant", credential="pin-1", sub="booking-9", kind="pin", code=code)
    (item,) = joined(store, "credentials", "items")
    assert (item["credential"], item["used"], item["revoked"]) == ("pin-1", 0, False)
    (story,) = pages(store, "trace", command_id="pin-1")
    assert (story["matched"], story["result"]["seq"]) == ("credential", granted["seq"])
    text = json.dumps([item, story, pages(store, "log")])
    assert "40417852" not in text
    assert code not in text


def test_no_report_holds_a_secret(store):
    reports = {name: pages(store, name) for name in ("config", "log", "credentials")}
    reports["doctor"] = pages(store, "doctor", details=True)
    assert "broker_tcp" in [each["code"] for each in reports["doctor"][0]["findings"]]
    assert reports["doctor"][-1]["state"]["boards"]["main"]["online"]
    assert any("is ready as store-17" in line for line in reports["log"][0]["lines"])
    for secret in (PASSWORD, "login-name", store.gateway_key.to_jwk()["d"]):
        assert secret not in json.dumps(reports)


@pytest.mark.parametrize(
    ("report", "query", "named"),
    [
        ("history", {"dor": "front"}, "query.dor"),
        ("history", {"since": "1/3/2026"}, "ambiguous"),
        ("history", {"outcome": "fine"}, "confirmed"),
        ("history", {"limit": 10**30}, "query.limit"),
        ("messages", {"after_seq": "7"}, "query.after_seq"),
        ("trace", {}, "query.command_id"),
        ("doctor", {"run": "gone"}, "query.run"),
    ],
)
def test_a_bad_query_is_named(store, report, query, named):
    while (result := ask(store, report, query)).get("report", {}).get("pending"):
        query = result["report"]["next"]
    assert result["reason"] == "invalid_command"
    assert named in result["detail"]


def test_a_key_for_some_doors_may_neither_inspect_nor_configure(store):
    claims = {"key": LIMITED, "report": "log", "config_version": 99, "settings": {}}
    assert {store.command(name, **claims)["reason"] for name in ("inspect", "configure")} == {"not_permitted"}


def test_the_process_for_reports_is_replaced_if_it_dies_and_ends_with_the_service(store):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    def reporter():
        pages(store, "log")
        (child,) = psutil.Process(store.process.pid).children()
        return child

    (first := reporter()).kill()
    wait_for(lambda: gone(first) and first.num_threads() == 1)
    second = reporter()
    store.kill()
    wait_for(lambda: gone(second))
    store.start()
