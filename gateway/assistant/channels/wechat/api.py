"""Calling WeChat's servers."""

import logging
import re
import time
from typing import Any
from urllib.parse import urlsplit

import httpx2

from gateway.assistant.config import WeChatSettings
from gateway.common.files import read_secret
from gateway.common.settings import Address
from gateway.errors import UserError

TIMEOUT_S = 10
_BUSY, _TOKEN_ENDED = -1, (40001, 40014, 42001)
_WRONG_SECRET = "the secret is wrong; put the account's AppSecret into secret_file under [wechat]"
_ADVICE = {
    40001: _WRONG_SECRET,
    40125: _WRONG_SECRET,
    40013: "app_id under [wechat] is not the AppID of an account",
    40164: "{address} is not in the account's IP allow-list (IP白名单); add it there",
    45009: "the account has used up today's calls",
    45015: "it is too long since the customer's last message",
    45047: "the customer has had as many messages as WeChat allows",
    48001: "the account may not do this; use a verified service account (已认证的服务号)",
}

# WeChat takes the access token only in the URL, which httpx2 logs.
logging.getLogger("httpx2").addFilter(lambda record: "access_token=" not in record.getMessage())


class WeChatError(UserError):
    """Its message holds no secret."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


class Api:
    """Every call raises WeChatError."""

    def __init__(self, settings: WeChatSettings) -> None:
        self._app_id, self._secret = settings.app_id, read_secret(settings.secret_file).strip()
        if not self._secret:
            raise UserError(f"{settings.secret_file}: needs the account's AppSecret")
        local = Address(urlsplit(settings.api_url).hostname or "", 0).loopback
        self._http = httpx2.AsyncClient(base_url=settings.api_url, timeout=TIMEOUT_S, trust_env=not local)
        self._token, self._renew_at = "", 0.0

    async def token(self) -> str:
        """WeChat gives every process the same one, so they need not share it."""
        if time.monotonic() >= self._renew_at:
            login = {"grant_type": "client_credential", "appid": self._app_id, "secret": self._secret}
            answer = await self._post("stable_token", json=login)
            self._token = _field(answer, "access_token")
            self._renew_at = time.monotonic() + int(answer.get("expires_in", 0)) - 60
        return self._token

    async def send_text(self, openid: str, text: str) -> None:
        await self._send(openid, "text", content=text)

    async def send_picture(self, openid: str, png: bytes) -> None:
        stored = await self._call("media/upload", {"type": "image"}, files={"media": ("pass.png", png)})
        await self._send(openid, "image", media_id=_field(stored, "media_id"))

    async def set_menu(self, labels: dict[str, str]) -> None:
        buttons = [{"type": "click", "name": label, "key": key} for key, label in labels.items()]
        await self._call("menu/create", json={"button": buttons})

    async def scene_code(self, scene: str) -> str:
        """The text of a QR code that never expires."""
        wanted = {"action_name": "QR_LIMIT_STR_SCENE", "action_info": {"scene": {"scene_str": scene}}}
        return _field(await self._call("qrcode/create", json=wanted), "url")

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _send(self, openid: str, kind: str, **content: str) -> None:
        await self._call("message/custom/send", json={"touser": openid, "msgtype": kind, kind: content})

    async def _call(self, path: str, query: dict[str, str] | None = None, **body: Any) -> dict[str, Any]:
        """Tries again only after a refusal, since a call with no answer may have used up a quota."""

        async def call() -> dict[str, Any]:
            return await self._post(
                path, params={"access_token": await self.token(), **(query or {})}, **body
            )

        try:
            return await call()
        except WeChatError as error:
            if error.code not in (_BUSY, *_TOKEN_ENDED):
                raise
        self._renew_at = 0
        return await call()

    async def _post(self, path: str, **request: Any) -> dict[str, Any]:
        try:
            response = await self._http.post(f"cgi-bin/{path}", **request)
            answer = response.json() if response.is_success else None
        except (httpx2.HTTPError, ValueError) as error:
            raise _no_answer(type(error).__name__) from None
        if not isinstance(answer, dict) or not isinstance(code := answer.get("errcode", 0), int):
            raise _no_answer(f"HTTP {response.status_code}")
        if code:
            # The server's sentence may repeat a secret, so only the address is taken from it.
            seen = re.search(r"invalid ip ([\da-f.:]+)", str(answer.get("errmsg")))
            advice = _ADVICE.get(code, "look that code up in WeChat's documentation")
            advice = advice.format(address=seen[1] if seen else "this machine's address")
            raise WeChatError(f"WeChat refused {path} with error {code}: {advice}", code)
        return answer


def _field(answer: dict[str, Any], name: str) -> str:
    if not isinstance(value := answer.get(name), str):
        raise _no_answer(f"no {name}")
    return value


def _no_answer(cause: str) -> WeChatError:
    return WeChatError(
        f"WeChat gave no usable answer ({cause}); check the network, and api_url under [wechat]"
    )
