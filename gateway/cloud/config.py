"""The service's configuration file. `gateway.assistant.config` adds the assistant's tables to it."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PlainValidator, ValidationInfo, model_validator

from gateway.client.asynchronous import DEFAULT_KEEPALIVE_S
from gateway.common.files import read_secret
from gateway.common.settings import Address, FilePath, Listen, Section


def _web_address(url: str) -> str:
    parts = urlsplit(url := url.strip())
    if (
        parts.scheme not in ("http", "https")
        or not parts.hostname
        or parts.port == 0
        or not url.isprintable()
    ):
        raise ValueError('must be a URL such as "http://127.0.0.1:8000/v1"')
    return url


def _broker_address(url: str) -> str:
    parts = urlsplit(url := url.strip())
    if parts.scheme not in ("mqtt", "mqtts", "ws", "wss") or not parts.hostname or "@" in url:
        raise ValueError('must be a URL such as "wss://doors.example.com/mqtt"')
    return url


def _beside_the_file(value: object, info: ValidationInfo) -> str:
    return database_url(value, Path((info.context or {}).get("folder", ".")))


def database_url(value: object, folder: Path) -> str:
    """Raises ValueError."""
    if isinstance(value, str) and value and "\0" not in value:
        scheme, separator, rest = value.partition("://")
        if not separator:
            return f"sqlite:///{folder / value}"
        if scheme in ("postgres", "postgresql", "postgresql+psycopg"):
            return f"postgresql+psycopg://{rest}"
    raise ValueError('must be the path of a SQLite file, or a URL such as "postgresql://user@host/name"')


WebAddress = Annotated[str, AfterValidator(_web_address)]
DatabaseUrl = Annotated[str, PlainValidator(_beside_the_file)]
Language = Literal["en", "zh"]


class FleetSettings(Section):
    listen: Listen = Address("127.0.0.1", 8090)
    database: DatabaseUrl = Field(default="fleet.db", validate_default=True)
    public_url: Annotated[WebAddress, AfterValidator(lambda url: url.rstrip("/"))] | None = None
    ca_file: FilePath | None = None
    offline_after_s: float = Field(default=60, ge=0, le=86400)
    failed_openings: int = Field(default=3, ge=1, le=100)
    repeat_after_s: float = Field(default=600, ge=0, le=86400)
    watchdog_url: WebAddress | None = None
    retention_days: float = Field(default=90, ge=1)


class GatewaySettings(Section):
    url: str = Field(description='give the broker\'s URL, such as "mqtts://broker.example.com:8883"')
    signing_key: FilePath = Field(description="name the cloud's private JWK (`door-gateway keys` makes one)")
    version: Literal["5", "3.1.1"] = "5"
    prefix: str = "doors"
    username: str | None = None
    password_file: FilePath | None = None
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    client_id: str | None = Field(default=None, min_length=1)
    keepalive_s: int = Field(default=DEFAULT_KEEPALIVE_S, ge=1, le=65535)
    subscriptions: Literal["auto", "named"] = "auto"
    follow_client_id: str | None = Field(default=None, min_length=1)
    earlier_signing_key: FilePath | None = None
    enrolments: list[FilePath] = Field(default_factory=list)
    store_url: Annotated[str, AfterValidator(_broker_address)] | None = None
    recovery_keys: FilePath | None = None
    logins: Literal["mosquitto"] | None = None

    def login(self) -> dict[str, Any]:
        """The service's own, at the broker. Raises UserError."""
        password = read_secret(self.password_file) if self.password_file else None
        files = {"ca_file": self.ca_file, "cert_file": self.cert_file, "key_file": self.key_file}
        return {"username": self.username, "password": password, **files}

    @property
    def has_broker(self) -> bool:
        return not self.url.strip().lower().startswith("http")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.has_broker and len(self.enrolments) != 1:
            raise ValueError("an HTTPS URL reaches one gateway, so list exactly one file in enrolments")
        if self.logins and not (self.has_broker and self.username):
            raise ValueError("logins needs a broker's url, and its admin as username")
        if self.client_id and self.client_id == self.follow_client_id:
            raise ValueError("client_id and follow_client_id name two connections, so they must differ")
        return self


class WebhookSettings(Section):
    url: WebAddress = Field(description="give the address that receives the webhooks")
    secret_file: FilePath = Field(description="name a file with the signing secret, which begins with whsec_")


class AlertSettings(Section):
    url: str | None = None
    url_file: FilePath | None = None
    language: Language = "en"
    stores: list[str] | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _one_url(self) -> Self:
        if (self.url is None) == (self.url_file is None):
            raise ValueError("set either url or url_file")
        return self


class Config(Section):
    fleet: FleetSettings = Field(default={}, validate_default=True)
    gateways: GatewaySettings = Field(description="add a [gateways] table with url and signing_key")
    webhooks: list[WebhookSettings] = Field(default_factory=list)
    alerts: list[AlertSettings] = Field(default_factory=list)

    @property
    def has_fleet(self) -> bool:
        """Whether the operator's API and console are served."""
        return True

    @property
    def database(self) -> str:
        return self.fleet.database

    @property
    def retention_days(self) -> tuple[float, float]:
        """For what the chat made, and for all else."""
        return self.fleet.retention_days, self.fleet.retention_days
