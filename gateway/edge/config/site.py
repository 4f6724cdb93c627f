"""Everything that a gateway reads from disk before it starts. `check` and `run` both begin here."""

import contextlib
import json
import ssl
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic_core import to_json

from gateway.common.broker import Broker
from gateway.common.files import read_json, read_secret, read_text
from gateway.edge.config.model import Config, load_config
from gateway.edge.config.transports import HttpsSettings, MqttSettings
from gateway.edge.core.trust import TrustedKeys
from gateway.edge.journal.state_files import KEYS_FILE, LOCKDOWN_FILE, Lockdowns
from gateway.errors import UserError
from gateway.protocol.keys import PrivateKey, key_set

# What a store's next Pi gets back: these tables, and these keys of [gateway].
WIRING_TABLES = ("boards", "doors", "door_ranges", "readers")
WIRING_KEYS = ("fire_input", "offline_clock", "retention_days")
MAX_DOORS = 1200
MAX_STATUS_BYTES = 256 * 1024  # Clients drop a larger token.
# Base64 adds a third. The rest is for the other claims, and for the result that may carry the status.
_MAX_LISTED_BYTES = 190_000
_DOOR_STATE_BYTES = 120
_CONTINUOUS_DUTY_BYTES = 60  # the flag, and a schedule's version
_READER_STATE_BYTES = 60


@dataclass(frozen=True)
class Site:
    path: Path
    config: Config
    key: PrivateKey
    configured_keys: TrustedKeys
    broker: Broker | None
    tls: ssl.SSLContext | None
    wiring: str

    def stored_controls(self) -> tuple[TrustedKeys, Lockdowns]:
        """The keys in force, and the lockdowns. Raises UserError."""
        state_dir = self.config.gateway.state_dir
        return KEYS_FILE.load(state_dir) or self.configured_keys, LOCKDOWN_FILE.load(state_dir) or {}


def load_site(path: Path) -> Site:
    """Raises UserError."""
    config = load_config(path)
    with _naming_key(path, "gateway.signing_key"):
        key = read_json(config.gateway.signing_key, PrivateKey.from_jwk)
        if key.alg != "ES256":
            raise ValueError("the gateway signs with P-256; make a key with `door-gateway keys gateway`")
    with _naming_key(path, "gateway.trusted_keys"):
        trusted = TrustedKeys(read_json(config.gateway.trusted_keys, key_set))
    _check_status_size(path, config, trusted)
    broker = load_broker(path, config.mqtt) if config.mqtt else None
    tls = _server_tls(path, config.https) if config.https else None
    return Site(path, config, key, trusted, broker, tls, wiring_text(read_text(path)))


def wiring_text(config_text: str) -> str:
    """As JSON. It holds no secret."""
    tables = tomllib.loads(config_text)
    own = {key: value for key, value in tables["gateway"].items() if key in WIRING_KEYS}
    wiring = {name: tables[name] for name in WIRING_TABLES if name in tables}
    return json.dumps({"gateway": own, **wiring}, separators=(",", ":"))


def load_broker(path: Path, mqtt: MqttSettings) -> Broker:
    with _naming_key(path, "mqtt.password_file"):
        password = read_secret(mqtt.password_file) if mqtt.password_file else None
    with _naming_key(path, "mqtt.url"):
        Broker(mqtt.url)
    _check_readable(path, "mqtt", mqtt, ("ca_file", "cert_file", "key_file"))
    with _naming_key(path, "mqtt"):
        broker = Broker(
            mqtt.url,
            mqtt.version,
            mqtt.prefix,
            mqtt.username,
            password,
            mqtt.ca_file,
            mqtt.cert_file,
            mqtt.key_file,
            clock_may_be_behind=True,
        )
        if mqtt.ca_file or mqtt.cert_file:
            broker.tls_context()
    return broker


def _check_status_size(path: Path, config: Config, trusted: TrustedKeys) -> None:
    """The status lists every door and every key id in one message."""
    if len(config.doors) > MAX_DOORS:
        raise UserError(
            f"{path}: doors: there are {len(config.doors):,}, and the limit is {MAX_DOORS:,}; "
            "divide them between gateways"
        )
    door_bytes = sum(len(name) + _DOOR_STATE_BYTES for name in config.doors)
    door_bytes += sum(_CONTINUOUS_DUTY_BYTES for door in config.doors.values() if door.continuous_duty)
    door_bytes += sum(len(name) + _READER_STATE_BYTES for name in config.readers)
    key_bytes = len(to_json(list(trusted.keys)))
    if door_bytes + key_bytes > _MAX_LISTED_BYTES:
        raise UserError(
            f"{path}: {'doors' if door_bytes > key_bytes else 'gateway.trusted_keys'}: the status would need "
            f"{door_bytes:,} bytes for doors and {key_bytes:,} for key ids, and the limit for both is "
            f"{_MAX_LISTED_BYTES:,}; use fewer doors or keys, or shorter ids"
        )


def _server_tls(path: Path, https: HttpsSettings) -> ssl.SSLContext | None:
    if not https.cert_file:
        return None
    _check_readable(path, "https", https, ("cert_file", "key_file", "client_ca_file"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with _naming_key(
        path, "https.cert_file", "must be a PEM certificate, with its own unencrypted key as key_file"
    ):
        context.load_cert_chain(https.cert_file, https.key_file, password="")
    if https.client_ca_file:
        with _naming_key(path, "https.client_ca_file", "must be a CA certificate in PEM form"):
            context.load_verify_locations(https.client_ca_file)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def _check_readable(
    path: Path, table: str, settings: MqttSettings | HttpsSettings, keys: tuple[str, ...]
) -> None:
    for key in keys:
        if file := getattr(settings, key):
            with _naming_key(path, f"{table}.{key}"):
                read_text(file)


@contextlib.contextmanager
def _naming_key(path: Path, key: str, remedy: str | None = None) -> Iterator[None]:
    try:
        yield
    except (UserError, ValueError, OSError) as error:
        raise UserError(f"{path}: {key}: {remedy or error}") from None
