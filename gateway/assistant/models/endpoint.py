"""Where a model is, the one key that may go there, and what its refusals mean."""

import os
import re
import ssl
from urllib.parse import urlsplit

import httpx2

from gateway.assistant.config import ModelSettings
from gateway.assistant.models.base import Unavailable
from gateway.common.files import read_secret
from gateway.common.settings import Address
from gateway.errors import UserError

# The SDKs insist on a key, even for a server that needs none.
NO_KEY = "none"
_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_HEADERS |= {"anthropic-version", "x-stainless-raw-response"}  # the SDKs read the second one back
# By a word in the server's error, and then by its status. The first that fits is given.
_ADVICE_BY_WORD = {
    r"max_tokens.*max_completion_tokens|unsupported.*max_tokens|max_tokens.*(?:unsupported|not supported)": (
        'set token_limit_name = "max_completion_tokens"'
    ),
    "max_completion_tokens": 'set token_limit_name = "max_tokens"',
    "max_tokens": "lower max_tokens",
    "tool": 'if this server has no tool calls, set api = "json"',
}
_ADVICE_BY_STATUS = {
    401: "check key_env or key_file",
    403: "check key_env or key_file, and that the key may use this model",
    404: "check name, and url, which usually ends in /v1",
    429: "check the account's quota and rate limit",
}
# Each server has its own field. It is known by its host, or by the port that it listens on by default.
_NO_THINKING = (
    ("OpenAI and Ollama", r"openai|azure|ollama|:11434", 'reasoning_effort = "none"'),
    ("DeepSeek and Claude", r"deepseek|anthropic", 'thinking = { type = "disabled" }'),
    ("Alibaba Cloud", r"aliyuncs", "enable_thinking = false"),
    ("vLLM", r"vllm", "chat_template_kwargs = { enable_thinking = false }"),
)


def how_to_stop_thinking(settings: ModelSettings) -> str:
    server = urlsplit(settings.url).netloc if settings.url else settings.api.replace("json", "openai")
    for _, pattern, field in _NO_THINKING:
        if re.search(pattern, server):
            return f"extra_body = {{ {field} }}"
    return "extra_body: " + ", ".join(f"{{ {field} }} for {name}" for name, _, field in _NO_THINKING)


def refusal(status: int, body: object, key: str | None, settings: ModelSettings) -> Unavailable:
    """Names the error's code and the setting to change. The server's sentences may echo a key."""
    error = body.get("error", body) if isinstance(body, dict) else {}
    fields = (
        [str(error.get(name) or "") for name in ("code", "type", "param")] if isinstance(error, dict) else []
    )
    codes = [each for each in fields if re.fullmatch(r"[\w.-]{1,64}", each) and not (key and key in each)]
    words = str(body)[:2000].lower() if status in (400, 422) else ""
    advice = _advice(words, settings) or _ADVICE_BY_STATUS.get(status)
    message = f"HTTP {status} ({', '.join(codes)})" if codes else f"HTTP {status}"
    return Unavailable(f"{message}; under [model], {advice}" if advice else message)


def _advice(words: str, settings: ModelSettings) -> str | None:
    if "tools with reasoning" in words:  # OpenAI takes tools on this route only without reasoning.
        return 'set extra_body = { reasoning_effort = "none" }'
    if "enable_thinking must" in words:
        return "set extra_body = { enable_thinking = false }"
    thinking = f"to turn thinking off, set {how_to_stop_thinking(settings)}"
    for name in settings.extra_body:
        if re.search(rf"\b{re.escape(name.lower())}\b", words):
            refused = f"change {name} in extra_body, which this server refuses"
            return f"{refused}; {thinking}" if re.search("think|reason|template", name) else refused
    if re.search("thinking|reasoning", words) and "_tokens" not in words:
        return thinking
    return next((each for word, each in _ADVICE_BY_WORD.items() if re.search(word, words)), None)


def api_key(settings: ModelSettings, vendor_variable: str) -> str:
    """The vendor's usual variable counts only when no URL is set: its key is for the vendor alone."""
    if settings.key_file:
        key, place = read_secret(settings.key_file).strip(), str(settings.key_file)
    elif variable := settings.key_env or (None if settings.url else vendor_variable):
        key, place = os.environ.get(variable, "").strip(), f"the variable {variable}"
    else:
        return NO_KEY
    if not key or not key.isascii() or not key.isprintable():
        raise UserError(
            f"{place} holds no API key; put one there, or give the URL of a server that needs none"
        )
    return key


def http_client(settings: ModelSettings, key: str) -> httpx2.AsyncClient | None:
    """For a URL of the user's own. The SDKs add headers from the environment, which were not meant for it."""
    if settings.url is None:
        return None

    async def only_our_headers(request: httpx2.Request) -> None:
        for name in set(request.headers) - _HEADERS:
            del request.headers[name]
        request.headers["authorization"] = f"Bearer {key}"

    url = urlsplit(settings.url)
    local = Address(url.hostname or "", 0).loopback
    # Loading the trusted certificates is slow, and plain HTTP on this machine has no use for them.
    verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if local and url.scheme == "http" else True
    return httpx2.AsyncClient(event_hooks={"request": [only_our_headers]}, trust_env=not local, verify=verify)
