"""Floods and stalls: memory and the journal stay bounded, and the door still opens."""

import contextlib
import http.client
import socket
import ssl

import psutil
import pytest
from joserfc.util import urlsafe_b64encode

from gateway.edge.transports.https_server import MAX_CONNECTIONS
from gateway.protocol.keys import PrivateKey
from tests.support.certificates import Authority
from tests.support.mosquitto import Listener, Mosquitto
from tests.support.programs import DOOR_GATEWAY
from tests.support.store import Store
from tests.support.waiting import wait_for

MIB = 1 << 20
STALLS = [b"", b"POST /v1/comm", b"POST /v1/commands HTTP/1.1\r\nHost: x\r\nContent-Length: 900\r\n\r\nabc"]


def memory(store):
    return psutil.Process(store.process.pid).memory_info().rss


def with_tls(store, **more):
    authority = Authority(store.folder)
    server = authority.server()
    store.tables["https"].update(cert_file=server.cert_file, key_file=server.key_file, **more)
    return authority, ssl.create_default_context(cafile=authority.ca_file)


def post_tls(store, context, token):
    with contextlib.closing(
        http.client.HTTPSConnection("127.0.0.1", store.port, context=context, timeout=30)
    ) as https:
        https.request("POST", "/v1/commands", token)
        return https.getresponse().status


def closed(connection):
    connection.setblocking(False)
    try:
        return connection.recv(1) == b""
    except (BlockingIOError, ssl.SSLWantReadError):
        return False
    except OSError:
        return True


def test_stalled_connections_neither_block_a_command_nor_stay(tmp_path):
    with Store(tmp_path) as store, contextlib.ExitStack() as stack:
        _, context = with_tls(store)
        before = memory(store.start(command=[DOOR_GATEWAY]))
        stalled = []
        for number in range(MAX_CONNECTIONS + 100):
            connection = socket.create_connection(("127.0.0.1", store.port))
            if number % 4:
                connection = context.wrap_socket(connection, server_hostname="127.0.0.1")
                connection.sendall(STALLS[number % 3])
            stalled.append(stack.enter_context(connection))
        assert post_tls(store, context, store.sign()) == 200
        assert psutil.Process(store.process.pid).num_fds() < MAX_CONNECTIONS + 40
        assert memory(store) - before < 40 * MIB
        wait_for(lambda: all(map(closed, stalled)), "the gateway to drop them", 40)
        assert store.door.pulses == 1


def test_stalled_connections_do_not_hold_up_sigterm(tmp_path):
    with Store(tmp_path) as store, contextlib.ExitStack() as stack:
        store.start()
        for start in STALLS:
            stack.enter_context(socket.create_connection(("127.0.0.1", store.port))).sendall(start)
        store.status()
        assert store.stop() == 0


def test_client_certificates_can_be_demanded(tmp_path):
    with Store(tmp_path) as store:
        authority, context = with_tls(store)
        store.tables["https"]["client_ca_file"] = authority.ca_file
        store.start()
        with pytest.raises(OSError):  # noqa: PT011 (a TLS alert or a reset, whichever arrives first)
            post_tls(store, context, store.sign())
        context.load_cert_chain(*authority.client())
        assert (post_tls(store, context, store.sign()), store.door.pulses) == (200, 1)


@pytest.mark.parametrize(
    "start",
    [b"Content-Length: 5000000000\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\nffffff\r\n" + b"a" * 20_000],
)
def test_a_huge_body_is_refused_before_it_has_arrived(tmp_path, start):
    with Store(tmp_path) as store, socket.create_connection(("127.0.0.1", store.start().port), 20) as client:
        client.sendall(b"POST /v1/commands HTTP/1.1\r\nHost: x\r\n" + start)
        assert client.recv(99).startswith(b"HTTP/1.1 413")


def test_a_flood_of_forgeries_leaves_memory_journal_and_log_bounded(tmp_path):
    with (
        Mosquitto(tmp_path) as broker,
        Listener(broker, "+/+/+") as listener,
        Store(tmp_path, broker=broker) as store,
    ):
        store.start()
        listener.wait("+/+/status")
        _, body, signature = store.sign().split(".")

        def with_header(header):
            return f"{urlsafe_b64encode(header).decode()}.{body}.{signature}"

        forgeries = [
            store.sign(key=PrivateKey.generate("cloud-1")),
            with_header(b'{"alg":"none","kid":"cloud-1","typ":"door-command+jwt"}'),
            with_header(b'{"alg":"HS256","kid":"cloud-1","typ":"door-command+jwt"}'),
            with_header(b"[" * 4000),
            with_header(b'{"alg":NaN}'),
            "x" * 9000,
        ]
        before = memory(store)
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", store.port, timeout=30)
        ) as connection:
            for token in forgeries * 300:
                listener._client.publish("doors/store-17/commands", token)
                connection.request("POST", "/v1/commands", token)
                with connection.getresponse() as reply:
                    assert (reply.read() and reply.status) in (400, 401, 413)
        listener.publish("doors/store-17/commands", b"x" * 20 * MIB)
        assert store.door.pulses == 0
        listener.publish("doors/store-17/commands", store.sign())
        assert store.read(listener.wait("+/+/results")[0])["outcome"] == "confirmed"
        result = store.command()
        assert (result["outcome"], result["seq"] < 12) == ("confirmed", True)
        assert memory(store) - before < 8 * MIB
        assert len(store.log().splitlines()) < 20
