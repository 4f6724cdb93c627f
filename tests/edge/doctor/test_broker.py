"""Each step to the broker, against mosquitto."""

import signal
import socket
import threading

import pytest

from gateway.edge.transports import mqtt_probe
from tests.support.certificates import Authority
from tests.support.mosquitto import Listener, Mosquitto
from tests.support.programs import ROOT, free_port
from tests.support.technician import examine, found
from tests.support.waiting import wait_for


def test_a_name_that_does_not_resolve(make_store, monkeypatch):
    resolve = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    store = make_store()
    store.tables["mqtt"] = {"url": "mqtts://broker.invalid"}
    assert "broker.invalid" in found(store)["broker_name"]


def test_a_closed_port(make_store):
    store = make_store()
    store.tables["mqtt"] = {"url": f"mqtts://127.0.0.1:{free_port()}"}
    assert list(found(store)) == ["broker_tcp"]


@pytest.mark.parametrize(
    ("flaw", "code"),
    [
        ({"expired": True}, "certificate_expired"),
        ({"not_yet_valid": True}, "certificate_not_yet_valid"),
        ({"hosts": ["other.example"]}, "broker_tls_name"),
        ({"self_signed": True}, "broker_tls_untrusted"),
    ],
)
def test_a_certificate_that_fails(make_store, tmp_path, flaw, code):
    authority = Authority(tmp_path)
    with Mosquitto(tmp_path, tls=authority.server(**flaw), authority=authority) as broker:
        assert list(found(make_store(broker=broker))) == [code]


def test_a_missing_client_certificate(make_store, tmp_path):
    with Mosquitto(tmp_path, client_certificates=True) as broker:
        store = make_store(broker=broker)
        (fault,) = found(store).values()
        assert "cert_file" in fault
        store.tables["mqtt"] |= broker.authority.client("store-17")._asdict()
        assert not found(store)


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_login_sends_only_an_empty_message_on_the_gateways_topics(make_store, tmp_path, version):
    with (
        Mosquitto(tmp_path, passwords={"store-17": "right"}) as broker,
        Listener(broker, username="store-17", password="right") as listener,
    ):
        store = make_store(broker=broker)
        store.tables["mqtt"] |= {"username": "store-17", "password_file": "password", "version": version}
        password = store.folder / "password"
        password.touch(0o600)
        password.write_text("wrong\n")
        assert list(found(store)) == ["broker_login"]
        password.write_text("right\n")
        assert not found(store)
        assert "plain_mqtt" in found(store, "warning")
        store.tables["mqtt"]["url"] = broker.url.replace("mqtt", "mqtts")
        assert list(found(store)) == ["broker_tls"]
        listener.publish("last", "word")
        assert listener.wait("#", 3) == ["", "", "word"]
    assert "door-gateway-store-17" not in broker.log_file.read_text()


def test_a_refused_subscription(make_store):
    """mosquitto grants any subscription and then withholds the messages, so this broker is scripted."""

    def serve():
        listener.accept()[0].close()  # the check of TCP
        with listener.accept()[0] as client:
            client.recv(1024)
            client.sendall(b"\x20\x02\x00\x00")
            client.sendall(b"\x90\x03" + client.recv(1024)[2:4] + b"\x80")
            client.recv(1024)

    store = make_store()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        store.tables["mqtt"] = {"url": f"mqtt://127.0.0.1:{listener.getsockname()[1]}", "version": "3.1.1"}
        threading.Thread(target=serve, daemon=True).start()
        assert "doors/store-17/commands" in found(store)["broker_subscription"]


def test_the_service_stays_on_a_broker_that_allows_one_connection_for_each_user(make_store, tmp_path):
    with Mosquitto(tmp_path, settings=["use_username_as_clientid true"], acl="pattern read #\n") as broker:
        store = make_store(broker=broker)
        store.tables["mqtt"]["username"] = "store-17"
        store.start()
        wait_for(lambda: "refuses what the gateway publishes" in store.log())
        assert "refuses what the gateway publishes" in found(store)["broker_service"]
        assert store.log().count(": connected") == 1
        assert "lost" not in store.log()
        store.stop()


EXAMPLE_ACL = (ROOT / "config/mosquitto-acl.example").read_text()


@pytest.mark.parametrize(
    ("access", "version", "level", "words"),
    [
        ("readwrite", "5", "ok", "commands can arrive"),
        ("readwrite", "3.1.1", "ok", "commands can arrive"),
        ("write", "5", "fault", "commands cannot arrive"),
        ("write", "3.1.1", "warning", "the ACL forbids reading or writing"),
        ("read", "5", "warning", "not proved that commands can arrive"),
    ],
)
def test_a_granted_subscription_is_not_taken_as_proof(
    make_store, tmp_path, monkeypatch, access, version, level, words
):
    if level != "ok" and access != "read":
        monkeypatch.setattr(mqtt_probe, "ARRIVAL_S", 1)
    with Mosquitto(tmp_path, acl=EXAMPLE_ACL.replace("pattern readwrite", f"pattern {access}")) as broker:
        store = make_store(broker=broker)
        store.tables["mqtt"] |= {"username": "store-17", "version": version}
        last = examine(store)[-1]
    assert (last.level, words in last.cause) == (level, True)
    assert level == "ok" or "ACL" in last.fix
    assert store.door.releases == 0


def test_the_running_service_makes_the_test_over_its_own_connection(make_store, tmp_path):
    def allow(access):
        (broker.folder / "acl").write_text(EXAMPLE_ACL.replace("pattern readwrite", f"pattern {access}"))
        reloads = broker.log_file.read_text().count("Reloading")
        broker._process.send_signal(signal.SIGHUP)
        wait_for(lambda: broker.log_file.read_text().count("Reloading") > reloads)

    with Mosquitto(tmp_path, acl=EXAMPLE_ACL) as broker, Listener(broker, username="cloud") as cloud:
        store = make_store(broker=broker)
        store.tables["mqtt"]["username"] = "store-17"
        store.start()
        cloud.wait("doors/store-17/status")
        assert "commands can arrive" in examine(store)[-1].cause
        allow("write")
        assert "ACL" in found(store)["broker_acl"]
        allow("read")
        assert "broker_delivery_unproven" in found(store, "warning")
        cloud.publish("doors/store-17/commands", store.sign("status", None))
        cloud.wait("doors/store-17/results")
        assert "a message arrived" in examine(store)[-1].cause
        assert (store.door.releases, store.log().count(": connected")) == (0, 1)
        assert "refused" not in store.log()
