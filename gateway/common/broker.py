"""Where an MQTT broker is and how to log in. Shared by the gateway, its diagnostics and the cloud client."""

from __future__ import annotations

import socket
import ssl
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import SplitResult, urlsplit

from gateway.protocol.names import TOPIC_PREFIX

if TYPE_CHECKING:
    from paho.mqtt.client import Client

_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
# OpenSSL's X509_V_ERR_CERT_HAS_EXPIRED and X509_V_FLAG_NO_CHECK_TIME.
EXPIRED, _NO_CHECK_TIME = 10, 0x200000


@dataclass(frozen=True)
class Broker:
    """Raises ValueError, naming the setting and the remedy. Reads no file until TLS is needed."""

    url: str
    version: Literal["5", "3.1.1"] = "5"
    prefix: str = TOPIC_PREFIX
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    ca_file: Path | str | None = None
    cert_file: Path | str | None = None
    key_file: Path | str | None = None
    clock_may_be_behind: bool = False

    def __post_init__(self) -> None:
        parts = self._parts
        if not self._websockets and (parts.path not in ("", "/") or parts.query):
            raise ValueError("an mqtt:// or mqtts:// URL has no path; topics are set with prefix")
        if self.version not in ("5", "3.1.1"):
            raise ValueError('the MQTT version must be "5" or "3.1.1"')
        levels = self.prefix.split("/")
        if not all(levels) or not self.prefix.isprintable() or set("+#") & set(self.prefix):
            raise ValueError('prefix must be topic levels such as "acme/doors", with no +, # or empty level')
        if self.password is not None and self.username is None:
            raise ValueError("a password needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file, the certificate that goes with the key")
        if (self.ca_file or self.cert_file) and not self.tls:
            raise ValueError("certificates are set but the URL has no TLS; use mqtts:// or wss://")

    @property
    def host(self) -> str:
        return self._parts.hostname or ""

    @property
    def port(self) -> int:
        return self._parts.port or _DEFAULT_PORTS[self._parts.scheme]

    @property
    def tls(self) -> bool:
        return self._parts.scheme in ("mqtts", "wss")

    def topic(self, gateway_id: str, leaf: str) -> str:
        return f"{self.prefix}/{gateway_id}/{leaf}"

    def tls_context(self) -> ssl.SSLContext:
        """Raises ValueError for a file that cannot be used."""
        context = client_tls_context(self.ca_file, self.cert_file, self.key_file)
        return allow_slow_clock(context) if self.clock_may_be_behind else context

    def new_client(self, client_id: str, *, persistent: bool = False) -> Client:
        """A paho client, not yet connected. Raises ValueError for a TLS file that cannot be used.

        MQTT 5 asks for a persistent session when connecting, so there the caller must also pass
        `clean_start=False` and a session expiry to `connect`.
        """
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

        modern = self.version == "5"
        client = Client(
            CallbackAPIVersion.VERSION2,
            client_id=client_id,
            clean_session=None if modern else not persistent,
            protocol=MQTTProtocolVersion.MQTTv5 if modern else MQTTProtocolVersion.MQTTv311,
            transport="websockets" if self._websockets else "tcp",
            reconnect_on_failure=False,  # Otherwise paho falls back to MQTT 3.1, in a blocking call.
        )
        if self._websockets:
            path, query = self._parts.path or "/mqtt", self._parts.query
            client.ws_set_options(path=f"{path}?{query}" if query else path)
        if self.tls:
            client.tls_set_context(self.tls_context())
        if self.username is not None:
            client.username_pw_set(self.username, self.password)
        client.on_socket_open = _prepare_websocket if self._websockets else _send_at_once
        return client

    @property
    def _parts(self) -> SplitResult:
        return split_url(self.url, tuple(_DEFAULT_PORTS), example="mqtts://broker.example.com:8883")

    @property
    def _websockets(self) -> bool:
        return self._parts.scheme in ("ws", "wss")


def split_url(url: str, schemes: tuple[str, ...], *, example: str) -> SplitResult:
    """Raises ValueError, which never quotes the URL: it may hold a password."""
    if "@" in url:
        raise ValueError("the URL may not hold a user name or password; give them in their own settings")
    try:
        parts = urlsplit(url.strip())
        host = (parts.hostname or "").encode("idna").decode()
        usable = parts.port != 0 and host and host.isprintable() and " " not in url.strip()
    except ValueError:
        usable = False
    if not usable or parts.scheme not in schemes:
        starts = ", ".join(f"{scheme}://" for scheme in schemes)
        raise ValueError(f"the URL must look like {example}: one of {starts} then a host and a port")
    return parts


def client_tls_context(
    ca_file: Path | str | None, cert_file: Path | str | None, key_file: Path | str | None
) -> ssl.SSLContext:
    """Always verifies the server: against `ca_file` alone if given, else the system's authorities."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise ValueError(f"{ca_file}: {_cause(error, 'a CA certificate in PEM form')}") from None
    # Python 3.13 turns this on, and then refuses a CA without key usage, such as mosquitto's manual makes.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if cert_file:
        try:
            # Without a password, OpenSSL would stop to ask for one on the terminal.
            context.load_cert_chain(cert_file, key_file, password="")
        except OSError as error:
            files = f"{cert_file}, {key_file}" if key_file else cert_file
            wanted = "a certificate with its own unencrypted key, in PEM form"
            raise ValueError(f"{files}: {_cause(error, wanted)}") from None
    return context


def allow_slow_clock(context: ssl.SSLContext, not_before: float = 0) -> ssl.SSLContext:
    """Takes a certificate that seems not yet valid, but none that has expired, by the clock or `not_before`.

    A Pi's clock stands still while it is off. Without NTP, it would never catch up with renewed certificates.
    """

    class Checked(ssl.SSLSocket):
        def do_handshake(self, block: bool = False) -> None:
            super().do_handshake(block)
            # Only Python 3.13 gives the chain a public name.
            chain = self._sslobj.get_verified_chain()  # type: ignore[attr-defined]
            ends_at = min(ssl.cert_time_to_seconds(each.get_info()["notAfter"]) for each in chain)
            if ends_at < max(time.time(), not_before):
                self.close()
                error = ssl.SSLCertVerificationError("certificate has expired")
                error.verify_code, error.verify_message = EXPIRED, error.args[0]
                raise error

    context.verify_flags |= _NO_CHECK_TIME
    context.sslsocket_class = Checked
    return context


def _cause(error: OSError, wanted: str) -> str:
    if isinstance(error, ssl.SSLError):
        return f"must be {wanted}"
    return f"cannot be read ({error.strerror}); check the path and its permissions"


def _send_at_once(_client: Client, _userdata: Any, stream: Any) -> None:
    # Nagle's algorithm would hold a message for some 40 ms behind the acknowledgement before it.
    # paho's WebSocket wrapper has no setsockopt, so reach the socket by its descriptor.
    with socket.fromfd(stream.fileno(), socket.AF_INET, socket.SOCK_STREAM) as duplicate:
        duplicate.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _prepare_websocket(client: Client, userdata: Any, stream: Any) -> None:
    _send_at_once(client, userdata, stream)
    send_frame = stream.send

    # When part of a frame is written, which TLS does past 16 KiB, the wrapper returns 0 and paho forgets
    # the packet. So write on, until the frame is out or the full socket raises, which paho handles.
    def send(data: bytes) -> int:
        while not (written := send_frame(data)):
            pass
        return int(written)

    stream.send = send
