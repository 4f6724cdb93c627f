"""The service's configuration file, when it has an assistant."""

from typing import Literal, Self

from pydantic import Field, JsonValue, model_validator

from gateway.assistant.text import Language
from gateway.cloud import config as cloud
from gateway.cloud.config import DatabaseUrl, WebAddress
from gateway.common.settings import Address, FilePath, Listen, Section

ModelApi = Literal["openai", "anthropic", "json"]
_OWN_REQUEST_FIELDS = {
    "model",
    "messages",
    "system",
    "tools",
    "stream",
    "max_tokens",
    "max_completion_tokens",
}


class AssistantSettings(Section):
    token_secret_file: FilePath = Field(
        description="name a file with the secret that signs customers' tokens"
    )
    listen: Listen = Address("127.0.0.1", 8080)
    public_url: WebAddress | None = None
    database: DatabaseUrl = Field(default="assistant.db", validate_default=True)
    bookings: str | None = Field(default=None, pattern=r"^[\w.]+:\w+$")
    booking_url: WebAddress | None = None
    booking_secret_file: FilePath | None = None
    rules_dir: FilePath | None = None
    language: Language = "zh"
    support: str | None = None
    sign_in_url: WebAddress | None = None
    ask_phone: bool = True
    early_entry_minutes: float = Field(default=0, ge=0, le=120)
    pass_minutes: float = Field(default=10, ge=0, le=120)
    replies: Literal["fixed", "model"] = "fixed"
    free_text: bool = False
    tools: Literal["direct", "mcp"] = "direct"
    max_message_chars: int = Field(default=1000, ge=20, le=4000)
    max_messages_per_minute: int = Field(default=20, ge=1)
    retention_days: float = Field(default=90, ge=1)

    @model_validator(mode="after")
    def _one_owner(self) -> Self:
        if (self.booking_url is None) != (self.booking_secret_file is None):
            raise ValueError("set booking_url and booking_secret_file together")
        if self.booking_url and self.bookings:
            raise ValueError("set booking_url or bookings, not both: the bookings have one owner")
        return self


class ModelSettings(Section):
    api: ModelApi = "json"
    name: str | None = None
    url: WebAddress | None = None
    key_env: str | None = None
    key_file: FilePath | None = None
    timeout_s: float = Field(default=15, gt=0, le=300)
    max_tokens: int = Field(default=1024, ge=16, le=16000)
    token_limit_name: Literal["max_tokens", "max_completion_tokens"] | None = None
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)

    @property
    def is_stand_in(self) -> bool:
        return self.api == "json" and self.url is None and self.name is None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.api != "json" and self.url is None and self.name is None:
            raise ValueError(f"the {self.api} API needs a model's name, or the URL of your own server")
        if self.key_env and self.key_file:
            raise ValueError("set key_env or key_file, not both")
        if self.api == "anthropic" and self.token_limit_name == "max_completion_tokens":
            raise ValueError("the anthropic API knows only max_tokens; remove token_limit_name")
        if taken := sorted(self.extra_body.keys() & _OWN_REQUEST_FIELDS):
            raise ValueError(f"extra_body cannot set {', '.join(taken)}, which the assistant sets itself")
        return self


class McpSettings(Section):
    public_url: WebAddress | None = None
    server_url: WebAddress | None = None
    repeat_window_s: float = Field(default=15, ge=1, le=3600)


class WeChatSettings(Section):
    app_id: str = Field(pattern=r"^\w+$", description="give the official account's AppID")
    secret_file: FilePath = Field(description="name a file with the account's AppSecret")
    token_file: FilePath = Field(description="name a file with the Token of the account's server settings")
    aes_key_file: FilePath = Field(description="name a file with the account's EncodingAESKey")
    api_url: WebAddress = "https://api.weixin.qq.com"


class Config(cloud.Config):
    assistant: AssistantSettings = Field(description="add an [assistant] table with token_secret_file")
    model: ModelSettings = ModelSettings()
    mcp: McpSettings = McpSettings()
    wechat: WeChatSettings | None = None

    @property
    def has_fleet(self) -> bool:
        return "fleet" in self.model_fields_set

    @property
    def database(self) -> str:
        return self.fleet.database if self.has_fleet else self.assistant.database

    @property
    def retention_days(self) -> tuple[float, float]:
        ours = self.assistant.retention_days
        return ours, self.fleet.retention_days if self.has_fleet else ours
