"""The running gateway against mosquitto."""

import contextlib
import itertools
import json
import signal
import socket
import threading

import pytest

from gateway.protocol.keys import PrivateKey
from tests.support.certificates import Authority
from tests.support.mosquitto import Listener, Mosquitto
from tests.support.store import Store
from tests.support.technician import run
from tests.support.waiting import wait_for

COMMANDS = "doors/store-17/commands"


def heard(store, listener, leaf, **claims):
    messages = map(store.read, listener.messages(f"doors/store-17/{leaf}"))
    return [message for message in messages if message.items() >= claims.items()]


def hear(store, listener, leaf, count=1, **claims):
    wait_for(lambda: len(heard(store, listener, leaf, **claims)) >= count, f"{leaf} with {claims}")
    return heard(store, listener, leaf, **claims)[-1]


@contextlib.contextmanager
def online(folder, mqtt=(), **options):
    with (
        Mosquitto(folder) as broker,
        Listener(broker) as listener,
        Store(folder, broker=broker, **options) as store,
    ):
        store.tables["mqtt"].update(mqtt)
        hear(store.start(), listener, "status", online=True)
        yield broker, listener, store


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_an_entry_from_command_to_relock(tmp_path, version):
    with online(tmp_path, {"version": version}, door={"pulse_s": 2}) as (_, listener, store):
        listener.publish(COMMANDS, store.sign(jti="entry"))
        assert hear(store, listener, "results", command_id="entry")["evidence"] == "lock"
        store.door.force()
        hear(store, listener, "events", event="door_opened", command_id="entry")
        wait_for(
            lambda: any(s["doors"]["front"]["contact"] == "open" for s in heard(store, listener, "status"))
        )
        store.door.close()
        hear(store, listener, "events", event="door_closed")
        hear(store, listener, "events", event="relocked", command_id="entry")
        assert store.stop() == 0
        assert hear(store, listener, "status", online=False)["doors"]["front"]["lock"] == "unknown"
        stored = heard(store, listener, "events") + heard(store, listener, "results")
        assert sorted(each["seq"] for each in stored) == [1, 2, 3, 4, 5]
        assert (stored[0]["event"], store.door.pulses) == ("started", 1)


def test_a_lost_reply_and_copies_on_both_transports_give_one_pulse(tmp_path):
    with online(tmp_path, link="rtu+tcp", door={"pulse_s": 2}) as (_, listener, store):
        store.board.inject("lost_reply", 1, only="writes")
        token = store.sign(jti="once")
        listener.publish(COMMANDS, token)
        _, answer = store.post(token)
        listener.publish(COMMANDS, token)
        hear(store, listener, "results", count=2)
        assert set(listener.messages("+/+/results")) == {answer}
        assert store.read(answer)["outcome"] == "confirmed"
        assert [request.kind for request in store.board.requests].count("pulse") == 1


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_a_retained_command_releases_nothing_on_any_subscribe(tmp_path, version):
    with Mosquitto(tmp_path) as broker, Listener(broker) as listener, Store(tmp_path, broker=broker) as store:
        store.tables["mqtt"]["version"] = version
        listener.publish(COMMANDS, store.sign(lifetime=60), retain=True)
        for count in (1, 2):
            hear(store.start(), listener, "results", count, reason="retained")
            store.stop()
        assert store.door.pulses == 0


def test_mqtt_5_refuses_a_live_command_that_was_retained(tmp_path):
    with online(tmp_path) as (_, listener, store):
        listener.publish(COMMANDS, store.sign(), retain=True)
        assert (hear(store, listener, "results")["reason"], store.door.pulses) == ("retained", 0)


def test_what_was_stored_without_a_broker_arrives_after_a_crash(tmp_path):
    broker = Mosquitto(tmp_path)
    with Store(tmp_path, broker=broker) as store:
        store.start()
        results = [store.command(door="back") for _ in range(40)]
        store.kill()
        with broker, Listener(broker) as listener:
            hear(store.start(), listener, "results", 40)
            assert heard(store, listener, "results") == results
            hear(store, listener, "events", 2, event="started")
            store.kill()
            hear(store, listener, "status", online=False)


@pytest.mark.parametrize("order", list(itertools.permutations(["board", "broker", "gateway"])), ids="-".join)
def test_any_order_of_starting_releases_nothing(tmp_path, order):
    broker = Mosquitto(tmp_path)
    with Store(tmp_path, broker=broker, link="pty") as store, contextlib.ExitStack() as stack:
        store.bus.unplug()
        starts = {
            "board": store.bus.plug,
            "broker": lambda: stack.enter_context(broker),
            "gateway": store.start,
        }
        for part in order:
            starts[part]()
        with Listener(broker) as listener:
            wait_for(
                lambda: any(s["doors"]["front"]["lock"] == "locked" for s in heard(store, listener, "status"))
            )
            assert store.door.releases == 0
            listener.publish(COMMANDS, store.sign())
            assert hear(store, listener, "results")["outcome"] == "confirmed"


@pytest.mark.parametrize("websockets", [False, True], ids=["mqtts", "wss"])
def test_tls_with_a_client_certificate(tmp_path, websockets):
    with Mosquitto(tmp_path, client_certificates=True, websockets=websockets) as broker:
        own = broker.authority.client("store-17")
        with (
            Listener(broker, certificate=broker.authority.client("cloud")) as listener,
            Store(tmp_path, broker=broker) as store,
        ):
            store.tables["mqtt"].update(cert_file=own.cert_file, key_file=own.key_file)
            hear(store.start(), listener, "status", online=True)
            for _ in range(10):
                listener.publish(COMMANDS, store.sign())
            hear(store, listener, "results", 10, outcome="confirmed")


def test_a_wrong_password_is_explained_and_never_logged(tmp_path):
    with (
        Mosquitto(tmp_path, passwords={"store-17": "right"}) as broker,
        Store(tmp_path, broker=broker) as store,
    ):
        (tmp_path / "password").write_text("wrong-secret\r\n")
        store.tables["mqtt"].update(username="store-17", password_file="password")
        store.start()
        wait_for(lambda: "login refused" in store.log())
        assert "wrong-secret" not in store.log()
        assert store.command()["outcome"] == "confirmed"


def test_a_store_whose_clock_is_behind_its_brokers_certificate_comes_online(tmp_path):
    authority = Authority(tmp_path)
    with (
        Mosquitto(tmp_path, tls=authority.server(not_yet_valid=True), authority=authority) as broker,
        Store(tmp_path, broker=broker) as store,
    ):
        store.start()
        wait_for(lambda: f"{broker.port}: connected" in store.log())


def test_an_event_that_the_broker_denies_is_kept_until_it_is_allowed(tmp_path):
    acl = "topic read #\ntopic write doors/+/status\n"
    with (
        Mosquitto(tmp_path, acl=acl) as broker,
        Listener(broker) as listener,
        Store(tmp_path, broker=broker) as store,
    ):
        store.start()
        wait_for(lambda: "check the broker's ACL" in store.log())
        assert heard(store, listener, "events") == []
        (broker.folder / "acl").write_text("topic readwrite #\n")
        broker._process.send_signal(signal.SIGHUP)
        hear(store, listener, "events", event="started")


def test_forgeries_are_reported_once_and_get_no_result(tmp_path):
    with online(tmp_path) as (_, listener, store):
        forger = PrivateKey.generate("cloud-1")
        for token in [
            "x" * 9000,
            *(store.sign(jti="real", key=forger) for _ in range(20)),
            store.sign(jti="real"),
        ]:
            listener.publish(COMMANDS, token)
        assert hear(store, listener, "results")["outcome"] == "confirmed"
        assert [each["reason"] for each in heard(store, listener, "events", event="refused")] == [
            "too_large",
            "bad_signature",
        ]


@contextlib.contextmanager
def relay_to(port):
    """A TCP relay. Calling `drop` makes its connections swallow everything, as a dead NAT entry does."""
    live, sockets = set(), []

    def carry(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(4096):
                if source in live:
                    sink.sendall(data)

    def serve():
        with contextlib.suppress(OSError):
            while True:
                pair = server.accept()[0], socket.create_connection(("127.0.0.1", port))
                live.update(pair)
                sockets.extend(pair)
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=carry, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield server.getsockname()[1], live.clear
        finally:
            for each in (server, *sockets):
                with contextlib.suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)
                each.close()


def test_a_silently_dropped_link_is_noticed_and_the_event_arrives(tmp_path):
    with (
        Mosquitto(tmp_path) as broker,
        Listener(broker) as listener,
        relay_to(broker.port) as (port, drop),
        Store(tmp_path, broker=broker) as store,
    ):
        store.tables["mqtt"].update(url=f"mqtt://127.0.0.1:{port}", keepalive_s=1)
        hear(store.start(), listener, "status", online=True)
        drop()
        store.door.force()
        hear(store, listener, "events", event="forced_open", active=True)
        wait_for(lambda: heard(store, listener, "status")[-1]["online"])


def test_an_outage_is_reported_when_the_broker_returns(tmp_path):
    with online(tmp_path) as (broker, _, store):
        broker.stop()
        wait_for(lambda: "link_lost" in store.log())
        broker.start()
        wait_for(lambda: "link_restored" in run(store, "history").out)
        lost, restored = json.loads(run(store, "history", "--event", "link_lost,link_restored", "--json").out)
        assert lost["cause"] == restored["cause"] != ""
        assert restored["down_s"] == pytest.approx(restored["iat"] - lost["iat"], abs=0.5)
