"""doctor: the broker, a step at a time. Its own login has no will, and sends only an empty test message."""

import asyncio
import secrets
import socket
import ssl
import time
from collections.abc import Iterator

from cryptography import x509
from paho.mqtt.reasoncodes import ReasonCode

from gateway.common.broker import EXPIRED, Broker
from gateway.common.mqtt import MqttConnection
from gateway.common.mqtt_failures import NAME_ERRORS, Refused
from gateway.edge.config.transports import MqttSettings
from gateway.edge.doctor.check_files import check_certificate
from gateway.edge.doctor.findings import About, Finding
from gateway.edge.doctor.time_text import zoned_date
from gateway.edge.transports.mqtt import MAX_PACKET_BYTES, NO_QOS, NO_RETAIN
from gateway.edge.transports.mqtt_probe import DeliveryProbe, ProbeReport

STEP_S = 5.0
BROKER = About("broker")


def check_reach(broker: Broker) -> Iterator[Finding]:
    """The name, the port and TLS. It blocks."""
    if not broker.tls:
        yield BROKER.warning(
            "plain_mqtt",
            "plain MQTT, without TLS: the network can read the password, though not forge a command",
            "use an mqtts:// or wss:// url",
        )
    try:
        socket.getaddrinfo(broker.host, broker.port, type=socket.SOCK_STREAM)
    except OSError as error:
        fix = "check the spelling in mqtt.url, then this machine's network and DNS"
        yield BROKER.fault("broker_name", f"the name {broker.host} does not resolve ({error.strerror})", fix)
        return
    try:
        connection = socket.create_connection((broker.host, broker.port), STEP_S)
    except OSError as error:
        cause = f"no TCP connection to {broker.host} port {broker.port} ({error.strerror or error})"
        fix = "check that the broker runs, the port in mqtt.url, and that the store's firewall lets it out"
        yield BROKER.fault("broker_tcp", cause, fix)
        return
    with connection:
        if broker.tls:
            yield from _handshake(broker, connection)


def _handshake(broker: Broker, connection: socket.socket) -> Iterator[Finding]:
    try:
        with broker.tls_context().wrap_socket(connection, server_hostname=broker.host) as secure:
            certificate = x509.load_der_x509_certificate(secure.getpeercert(binary_form=True) or b"")
    except ssl.SSLCertVerificationError as error:
        cause = f"TLS: {error.verify_message}"
        if error.verify_code == EXPIRED:
            now = zoned_date(time.time())
            fix = f"if this machine's clock, {now}, is right, renew the broker's certificate"
            yield BROKER.fault("certificate_expired", cause, fix)
        elif error.verify_code in NAME_ERRORS:
            yield BROKER.fault("broker_tls_name", cause, "use in mqtt.url a name that is on its certificate")
        else:
            fix = "set mqtt.ca_file to the authority that signed the broker's certificate"
            yield BROKER.fault("broker_tls_untrusted", f"{cause}, so its certificate is not trusted", fix)
        return
    except (OSError, ValueError) as error:
        fix = "check that this port speaks TLS (usually 8883), and whether it wants mqtt.cert_file"
        yield BROKER.fault("broker_tls", f"the TLS handshake failed ({error})", fix)
        return
    yield from check_certificate(BROKER, certificate, "renew the broker's certificate")


async def check_login(broker: Broker, settings: MqttSettings, topic: str) -> list[Finding]:
    """Logs in, subscribes to `topic`, and tests whether a message arrives there."""
    answer: asyncio.Future[ReasonCode | Exception | None] = asyncio.get_running_loop().create_future()

    def settle(outcome: ReasonCode | Exception | None) -> None:
        if not answer.done():
            answer.set_result(outcome)

    def lost(_cause: str) -> None:
        settle(connection.error)
        probe.note_disconnect()

    connection: MqttConnection = MqttConnection(
        broker,
        # A broker that demands an id may refuse any other.
        client_id=settings.client_id or f"door-doctor-{secrets.token_hex(4)}",
        keepalive_s=settings.keepalive_s,
        max_packet_bytes=MAX_PACKET_BYTES,
        on_message=lambda delivery: probe.note_delivery(delivery) if delivery.topic == topic else None,
        on_up=lambda: logins.append(True),
        on_subscription=lambda _topic, code: settle(code),
        on_down=lost,
    )
    logins: list[bool] = []
    probe: DeliveryProbe = DeliveryProbe(connection, topic, broker.version)
    connection.subscribe(topic)
    connection.start()
    try:
        await asyncio.wait([answer], timeout=STEP_S)
        outcome = answer.result() if answer.done() else None
        if not logins:
            return [_login_fault(broker, outcome)]
        if not isinstance(outcome, ReasonCode) or outcome.is_failure:
            cause = f"the subscription to {topic} was refused ({outcome or 'no answer'})"
            fix = "let this user read that topic in the broker's ACL, and check mqtt.prefix"
            return [BROKER.fault("broker_subscription", cause, fix)]
        report = await probe.run(may_send=settings.test_delivery)
        if (
            outcome.value == 0
            and report["qos"]
            and report["test"] == "forbidden"
            and not connection.connected
        ):
            cause = "it grants only QoS 0, and hangs up on a message at QoS 1"
            return [BROKER.fault("broker_qos", cause, 'allow QoS 1 on the broker, or set version = "5"')]
        return [
            BROKER.ok(f"{broker.host} grants login and subscription"),
            *judge_probe(report, settings, topic),
        ]
    finally:
        await connection.close()


def _login_fault(broker: Broker, outcome: object) -> Finding:
    if isinstance(outcome, Refused):
        return BROKER.fault("broker_login", outcome.cause, outcome.advice)
    wants = "a client certificate (cert_file)" if broker.tls else "TLS (mqtts://)"
    fix = f'check the port, and whether the broker wants {wants}, WebSockets or version = "3.1.1"'
    return BROKER.fault("broker_no_login", "it took the connection, but did not answer the login", fix)


def judge_probe(report: ProbeReport, settings: MqttSettings, topic: str) -> Iterator[Finding]:
    if not report["qos"]:
        yield BROKER.warning("broker_qos", NO_QOS, "allow QoS 1 on the broker")
    if settings.retain and not report["retain"]:
        fix = "allow retained messages on the broker, or accept this with retain = false under [mqtt]"
        yield BROKER.warning("broker_retain", NO_RETAIN, fix)
    test, age_s = report["test"], report["last_command_s"]
    if test == "arrived":
        yield BROKER.ok(f"commands can arrive: an empty test message on {topic} came back")
    elif test == "withheld":
        cause = f"commands cannot arrive: it took a test message on {topic}, and did not deliver it"
        yield BROKER.fault("broker_acl", cause, "let this user read that topic in the broker's ACL")
    elif age_s is not None:
        yield BROKER.ok(f"a message arrived on {topic} {age_s} s ago")
    elif not settings.test_delivery:
        yield BROKER.ok(f"this user may read {topic}, and only the cloud may write there")
    else:
        why = (
            f"the broker does not let this user publish a test message on {topic}"
            if test == "forbidden"
            else f"a test message on {topic} did not come back, so the ACL forbids reading or writing it"
        )
        yield BROKER.warning(
            "broker_delivery_unproven",
            f"it is not proved that commands can arrive: {why}",
            "let this user read and write that topic in the broker's ACL; or send any command from the "
            "cloud while the service runs, then run doctor again",
        )
