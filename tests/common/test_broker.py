import socket
import ssl
import subprocess
import sys

import pytest

from gateway.common.broker import Broker
from tests.support.certificates import Authority
from tests.support.mosquitto import Listener, Mosquitto
from tests.support.waiting import wait_for


@pytest.mark.parametrize(
    ("url", "host", "port", "tls"),
    [
        ("mqtt://broker.example.com", "broker.example.com", 1883, False),
        (" MQTTS://Broker.example.com/ ", "broker.example.com", 8883, True),
        ("ws://[::1]/mqtt", "::1", 80, False),
        ("wss://broker.example.com:8084/a/b?c=d", "broker.example.com", 8084, True),
    ],
)
def test_url_gives_host_port_and_tls(url, host, port, tls):
    broker = Broker(url)
    assert (broker.host, broker.port, broker.tls) == (host, port, tls)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "host:1883",
        "tcp://host",
        "mqtt://",
        "mqtt://host:0",
        "mqtt://host:x",
        "mqtt://[::1",
        "mqtt://a..b",
    ],
)
def test_bad_url_is_refused_with_an_example(url):
    with pytest.raises(ValueError, match="must look like mqtts://"):
        Broker(url)


@pytest.mark.parametrize("url", ["mqtt://user:secret@host", "user:secret@host", "mqtt://user:secret/x@host"])
def test_password_in_a_url_is_refused_and_not_repeated(url):
    with pytest.raises(ValueError, match="their own settings") as refusal:
        Broker(url)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"prefix": "doors/#"}, "prefix"),
        ({"prefix": "doors/"}, "prefix"),
        ({"version": "4"}, "version"),
        ({"password": "secret"}, "username"),
        ({"ca_file": "ca.crt"}, "mqtts://"),
        ({"key_file": "tls.key"}, "cert_file"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, remedy):
    with pytest.raises(ValueError, match=remedy):
        Broker("mqtt://host", **settings)


def test_password_stays_out_of_repr():
    assert "secret" not in repr(Broker("mqtt://host", username="user", password="secret"))


def test_unusable_tls_file_is_named(tmp_path):
    authority = Authority(tmp_path)
    one, other = authority.client(), authority.client()
    with pytest.raises(ValueError, match=r"absent\.crt: cannot be read"):
        Broker("mqtts://host", ca_file=tmp_path / "absent.crt").tls_context()
    with pytest.raises(ValueError, match="its own unencrypted key"):
        Broker("mqtts://host", cert_file=one.cert_file, key_file=other.key_file).tls_context()


def test_parsing_a_url_does_not_import_paho():
    code = (
        "import sys, gateway.common.broker as b; b.Broker('mqtt://host').port; print('paho' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize(
    ("version", "websockets", "tls"),
    [("5", False, False), ("3.1.1", False, True), ("5", True, True), ("3.1.1", True, False)],
)
def test_client_logs_in_and_publishes_without_delay(tmp_path, version, websockets, tls):
    login = {"username": "user", "password": "secret"}
    with (
        Mosquitto(tmp_path, tls=tls, websockets=websockets, passwords={"user": "secret"}) as server,
        Listener(server, **login) as listener,
    ):
        broker = Broker(server.url, version, "acme/doors", ca_file=server.ca_file, **login)
        client = broker.new_client("test")
        client.connect(broker.host, broker.port)
        client.loop_start()
        wait_for(client.is_connected)
        client.publish(broker.topic("store-17", "status"), "hello", qos=1)
        assert listener.wait("acme/doors/store-17/status") == ["hello"]
        with socket.fromfd(client.socket().fileno(), socket.AF_INET, socket.SOCK_STREAM) as stream:
            assert stream.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
        client.disconnect()
        client.loop_stop()


@pytest.mark.parametrize(
    "fault", [{"expired": True}, {"not_yet_valid": True}, {"self_signed": True}, {"hosts": ["other.example"]}]
)
def test_broker_with_a_bad_certificate_is_refused(tmp_path, fault):
    authority = Authority(tmp_path)
    with Mosquitto(tmp_path, tls=authority.server(**fault), authority=authority) as server:
        broker = Broker(server.url, ca_file=server.ca_file)
        with pytest.raises(ssl.SSLCertVerificationError):
            broker.new_client("test").connect(broker.host, broker.port)


def test_a_slow_clock_excuses_no_expired_authority(tmp_path):
    authority = Authority(tmp_path, valid_days=(-9, -1))
    with Mosquitto(tmp_path, tls=authority.server(not_yet_valid=True), authority=authority) as server:
        broker = Broker(server.url, ca_file=server.ca_file, clock_may_be_behind=True)
        with pytest.raises(ssl.SSLCertVerificationError, match="has expired"):
            broker.new_client("test").connect(broker.host, broker.port)
