"""The service's side: the socket, watching through it, and metrics."""

import asyncio
import contextlib
import json
import socket
import subprocess
import sys
import time
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from gateway.edge.config.site import load_site
from gateway.edge.service import assembled
from gateway.edge.transports.local import socket_path
from gateway.edge.transports.streams import MAX_CLIENTS
from gateway.edge.transports.technician_api import MAX_NEWS, TechnicianApi
from tests.support.programs import DOOR_GATEWAY, free_port, running
from tests.support.store import Store
from tests.support.technician import found, run
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("socket") / ("long" * 30), door={"pulse_s": 0.3}) as store:
        store.tables["metrics"] = {"listen": f"127.0.0.1:{free_port()}"}
        store.state_dir.mkdir()
        (store.state_dir / "gateway.sock").write_text("stale")
        yield store.start()


def connect(store):
    client = socket.socket(socket.AF_UNIX)
    with socket_path(store.state_dir) as path:
        client.connect(str(path))
    client.settimeout(20)
    return client


def exchange(store, data):
    with connect(store) as client, contextlib.suppress(ConnectionError):
        client.sendall(data)
        return client.makefile("rb").readline()
    return b""


def test_a_stale_socket_on_a_long_path_is_replaced_for_owner_and_group(store):
    path = store.state_dir / "gateway.sock"
    assert path.is_socket()
    assert path.stat().st_mode & 0o777 == 0o660
    assert "service: running" in run(store, "watch", "--once").out


def test_bad_and_stale_requests_release_nothing(store):
    pulses = store.door.pulses
    for request in (
        {"ask": "test", "door": "front"},
        {"ask": "test", "door": "front", "by": time.monotonic() - 1},
        {"ask": "test", "door": ["front"], "by": time.monotonic() + 60},
        {"ask": "inputs", "board": "main", "numbers": [0, {}]},
        {"ask": "unit", "board": "main", "unit": 0},
        [],
    ):
        assert "error" in json.loads(exchange(store, json.dumps(request).encode() + b"\n"))
    assert b"error" in exchange(store, b"\xff\n")
    assert b"error" in exchange(store, b"[" * 4000 + b"\n")
    assert exchange(store, b"x" * 100_000) == b""
    assert store.door.pulses == pulses


def test_silent_clients_keep_nobody_out_and_watchers_are_limited(store):
    with contextlib.ExitStack() as clients:
        for _ in range(MAX_CLIENTS * 2):
            clients.enter_context(connect(store))
        assert b"doors" in exchange(store, b'{"ask": "snapshot"}\n')
    with contextlib.ExitStack() as clients:

        def is_served():
            watcher = clients.enter_context(connect(store))
            with contextlib.suppress(ConnectionError):
                watcher.sendall(b'{"ask": "watch", "frames": true}\n')
                return watcher.recv(1)
            return False

        # An earlier test's watcher keeps its place until the service next writes to it.
        for _ in range(MAX_CLIENTS):
            wait_for(is_served)
        assert exchange(store, b'{"ask": "snapshot"}\n') == b""
        assert store.status()["online"]
    wait_for(lambda: exchange(store, b'{"ask": "snapshot"}\n'))


async def test_a_watcher_that_does_not_read_loses_news_instead_of_piling_it_up(make_store):
    site = load_site(make_store().config)
    async with assembled(site) as gateway:
        taps = gateway.boards["main"].driver.link.taps
        async with contextlib.aclosing(
            TechnicianApi(gateway, site.path, {}).answers({"ask": "watch", "frames": True})
        ) as news:
            await anext(news)
            for _ in range(10_000):
                taps[0]("sent", b"frame")
            message = await asyncio.wait_for(anext(news), 20)
        assert (len(message["news"]), message["missed"]) == (MAX_NEWS, 10_000 - MAX_NEWS)
        assert taps == []


def test_metrics(store):
    assert store.command()["outcome"] == "confirmed"
    store.command(door='no "such" door')
    store.post("junk")
    text = urllib.request.urlopen(f"http://{store.tables['metrics']['listen']}/metrics").read().decode()
    samples = {
        (each.name.removeprefix("door_gateway_"), *sorted(each.labels.values())): each.value
        for family in text_string_to_metric_families(text)
        for each in family.samples
    }
    assert samples["results_total", "confirmed", "front", "lock", "open"] == 1
    assert samples["results_total", "", "failed", "open", "unknown_door"] == 1
    assert samples["stage_seconds_count", "readback"] == 1
    assert samples["refused_total", "malformed"] == 1
    assert samples["board_online", "main"] == 1
    assert samples["alarm_active", "forced_open", "front"] == samples["outbox_depth",] == 0
    assert ("bus_errors_total", "main") in samples


def test_the_door_opens_without_a_socket_or_a_metrics_port(make_store):
    store = make_store()
    (store.state_dir / "gateway.sock").mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        store.tables["metrics"] = {"listen": f"127.0.0.1:{taken.getsockname()[1]}"}
        assert store.start().command()["outcome"] == "confirmed"
        assert "cannot be made" in store.log()
        store.stop()
        (store.state_dir / "gateway.sock").rmdir()
        assert found(store.start())["listen"].startswith("metrics")


def test_the_service_imports_no_metrics_or_diagnosis_unasked():
    names = {"prometheus_client", "rich", "gateway.edge.doctor", "gateway.edge.reports", "gateway.technician"}
    heavy = f"{names} & set(sys.modules)"
    subprocess.run(
        [sys.executable, "-c", f"import sys, gateway.edge.service; assert not {heavy}"], check=True
    )


def test_watch_hands_the_port_to_a_service_that_starts_and_takes_it_back(make_store):
    store = make_store(link="pty")
    screen = store.folder / "screen"
    with (
        screen.open("w") as out,
        running(DOOR_GATEWAY, "watch", "--frames", "--config", store.config, stdout=out) as watch,
    ):
        wait_for(lambda: "main > 01 01" in screen.read_text())
        assert store.board.writes == 0
        store.start()
        wait_for(lambda: "service: running" in screen.read_text())
        wait_for(lambda: store.status()["doors"]["front"]["lock"] == "locked")
        assert store.command()["outcome"] == "confirmed"
        wait_for(lambda: "front: open confirmed" in screen.read_text())
        store.kill()
        store.door.force()
        wait_for(lambda: "door open" in screen.read_text())
    assert watch.returncode == 0
