"""The `[mqtt]`, `[https]` and `[metrics]` tables."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from gateway.common.settings import Address, FilePath, Listen, Section
from gateway.protocol.names import TOPIC_PREFIX

_MAX_CLIENT_ID_CHARS = 256


class MqttSettings(Section):
    url: str = Field(description='give the broker, such as url = "mqtts://broker.example.com:8883"')
    version: Annotated[Literal["5", "3.1.1"], BeforeValidator(str)] = "5"
    prefix: str = TOPIC_PREFIX
    username: str | None = None
    password_file: FilePath | None = None
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    keepalive_s: int = Field(default=15, ge=1, le=3600)
    client_id: str | None = None
    will: bool = True
    retain: bool = True
    test_delivery: bool = True


class HttpsSettings(Section):
    listen: Listen = Field(description='give an address and a port, such as listen = "0.0.0.0:8443"')
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    client_ca_file: FilePath | None = None


class MetricsSettings(Section):
    listen: Listen = Address("127.0.0.1", 9464)


def transport_mistakes(mqtt: MqttSettings | None, https: HttpsSettings | None) -> Iterator[str]:
    if https:
        if not https.cert_file and not https.listen.loopback:
            yield (
                'https.listen: without a certificate it must be loopback; use "127.0.0.1:PORT", '
                "or add cert_file and key_file"
            )
        if not https.cert_file and (https.key_file or https.client_ca_file):
            yield "https.cert_file: missing; key_file and client_ca_file need the server's certificate"
    if mqtt:
        if (name := mqtt.client_id) is not None and not (
            0 < len(name) <= _MAX_CLIENT_ID_CHARS and name.isprintable() and name == name.strip()
        ):
            yield (
                f"mqtt.client_id: must be 1 to {_MAX_CLIENT_ID_CHARS} printable characters, "
                "with no space at either end"
            )
        if mqtt.password_file and not mqtt.username:
            yield "mqtt.username: missing; a password_file needs a username"
        if mqtt.key_file and not mqtt.cert_file:
            yield "mqtt.cert_file: missing; a key_file needs its certificate"
