import json
import re
from types import SimpleNamespace

import paho.mqtt.client as mqtt
import psutil
import pytest

from gateway.client import Client, load_enrolment, load_signer
from gateway.demo.serving import listen
from gateway.demo.showcase import describe, describe_outage
from tests.assistant.scripted import ScriptedModel, calls, says
from tests.demo.processes import demo, gone, kept
from tests.support.mosquitto import Listener
from tests.support.programs import free_port
from tests.support.waiting import wait_for


def test_the_showcase_gives_each_outcome_and_exits():
    done = demo("--json")
    assert (done.returncode, done.stderr) == (0, "")
    steps = json.loads(done.stdout)["showcase"]
    assert [(step["outcome"], step["new_pulses"]) for step in steps] == [
        ("confirmed", 1),
        ("confirmed", 0),
        ("failed", 1),
        ("unknown", 1),
    ]
    assert steps[0]["door"] == steps[1]["door"]
    assert re.search(r"failed +lock_did_not_release +\d+ ms +1 pulse", describe(steps[2]))
    outage = json.loads(done.stdout)["outage"]
    assert (outage["new_pulses"], outage["event"]["via"], outage["event"]["outcome"]) == (
        1,
        "pass",
        "confirmed",
    )
    assert re.search(r"Start the broker +confirmed +lock", describe_outage(outage))


def test_the_page_keeps_its_port_from_run_to_run_unless_that_is_taken():
    port = free_port()
    for _ in range(2):
        with listen(port, or_any=True) as first, listen(port, or_any=True) as second:
            assert first.getsockname()[1] == port != second.getsockname()[1]


def test_a_script_gets_one_json_line_for_each_turn():
    texts = ["帮我开一下门", "13800000000", "13800000000", "x" * 5000, "let me in"]
    with ScriptedModel() as model:
        model.play(says("openai", "The door is open"), calls("openai"))
        flags = ["--model-api", "openai", "--model", "m", "--model-url", model.url, "--tools", "mcp"]
        done = demo("--json", *flags, *(f"--say={text}" for text in texts))
    assert (done.returncode, done.stderr) == (0, "")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["pulses"] for line in lines] == [0, 1, 1, 1, 2]
    outcomes = [line["door"] and line["door"]["outcome"] for line in lines]
    assert outcomes == [None, "confirmed", None, None, "confirmed"]


@pytest.fixture(scope="module")
def restarted(tmp_path_factory):
    """A kept folder's second run, after the first was killed: the addresses of both."""
    folder = tmp_path_factory.mktemp("kept")
    with kept(folder) as (process, first):
        keys = load_signer(first["cloud_key"]), [load_enrolment(first["enrolment"])]
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        wait_for(lambda: gone(children), "the gateway to stop")
    key = folder / "cloud.jwk"  # becomes as a release with fewer actions wrote it
    key.write_text(json.dumps(json.loads(key.read_text()) | {"actions": ["open", "status"]}))
    with kept(folder) as (process, second):
        yield SimpleNamespace(folder=folder, first=first, second=second, keys=keys)
        process.terminate()
        assert process.wait(30) == 0
    assert not (folder / "demo.json").exists()


def test_a_folder_with_a_real_configuration_is_left_alone(tmp_path):
    (tmp_path / "gateway.toml").write_text("mine")
    assert "not the demo's" in demo("--dir", str(tmp_path)).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("flags", [("--model-url", "localhost:1"), ("--model-api", "openai")])
def test_a_model_that_cannot_work_is_named(flags):
    done = demo("--say", "hi", *flags)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("--model")


def test_a_kept_folder_serves_a_backend_across_restarts(restarted):
    first, (signer, gateways) = restarted.first, restarted.keys
    assert restarted.second == first
    assert "in use" in demo("--dir", str(restarted.folder)).stderr
    for url in (first["mqtt_url"], first["http_url"]):
        with Client(url, signer=signer, gateways=gateways, mqtt_version="3.1.1") as client:
            assert client.open(first["gateway"], first["door"]).outcome == "confirmed"
            assert client.revoke(first["gateway"], credential="old").outcome == "confirmed"


def test_the_broker_keeps_messages_for_a_client_that_is_away(restarted):
    """Or events would come only when their loss is noticed, many seconds later."""
    port, got = int(restarted.first["mqtt_url"].rpartition(":")[2]), []
    away = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "away", clean_session=False)
    away.on_connect = lambda *_: got or away.subscribe("news", qos=1)
    away.on_subscribe = lambda *_: got.append("subscribed") or away.disconnect()
    away.message_callback_add("news", lambda _, __, message: got.append((message.payload, message.retain)))
    away.connect("127.0.0.1", port)
    away.loop_forever()
    with Listener(SimpleNamespace(port=port, version="3.1.1", websockets=False, tls=False), "news") as other:
        other.publish("news", "meanwhile")
        other.wait("news")
    away.reconnect()
    wait_for(lambda: away.loop(0.05) == 0 and len(got) > 1)
    away.disconnect()
    assert got == ["subscribed", (b"meanwhile", False)]
