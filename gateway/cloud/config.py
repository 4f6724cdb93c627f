"""The fleet service's configuration file."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from gateway.cloud.settings import ClientSettings, DatabaseUrl, WebAddress
from gateway.common.settings import Address, FilePath, Listen, Section

Language = Literal["en", "zh"]


class FleetSettings(Section):
    listen: Listen = Address("127.0.0.1", 8090)
    database: DatabaseUrl = Field(default="fleet.db", validate_default=True)
    offline_after_s: float = Field(default=60, ge=0, le=86400)
    failed_openings: int = Field(default=3, ge=1, le=100)
    retention_days: float = Field(default=90, ge=1)


class GatewaySettings(ClientSettings):
    follow_client_id: str | None = Field(default=None, min_length=1)
    earlier_signing_key: FilePath | None = None

    @field_validator("url")
    @classmethod
    def _is_a_broker(cls, url: str) -> str:
        if url.strip().lower().startswith("http"):
            raise ValueError(
                'must be a broker, such as "mqtts://broker.example.com"; HTTPS carries no events'
            )
        return url

    @model_validator(mode="after")
    def _ids_differ(self) -> Self:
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
