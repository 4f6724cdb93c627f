"""`/wechat`: only what WeChat signed, encrypted and sent just now gets through to the channel."""

import logging
import secrets
import time
from collections.abc import Mapping

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse, Response

from gateway.assistant.channels.wechat.api import Api
from gateway.assistant.channels.wechat.channel import Channel
from gateway.assistant.channels.wechat.cipher import Cipher
from gateway.assistant.channels.wechat.messages import Incoming, fields_of, read_message, to_xml
from gateway.assistant.config import WeChatSettings
from gateway.assistant.service import Assistant

log = logging.getLogger(__name__)
MAX_AGE_S = 300
# Anyone can send a bad request, and must not fill the log with it.
_WARN_EVERY_S = 60


class _Refused(Exception):
    """Its message tells the operator what to check."""


def router(assistant: Assistant, settings: WeChatSettings) -> APIRouter:
    """Raises UserError."""
    cipher, channel = Cipher.from_settings(settings), Channel(assistant, Api(settings))
    routes = APIRouter(include_in_schema=False, lifespan=lambda _: channel.running())
    warned_at: dict[str, float] = {}

    def refuse(cause: str) -> Response:
        if time.monotonic() > warned_at.get(cause, -_WARN_EVERY_S) + _WARN_EVERY_S:
            warned_at[cause] = time.monotonic()
            log.warning("a request to /wechat was refused: %s", cause)
        return PlainTextResponse("refused", 403)

    @routes.get("/wechat")
    async def prove_address(request: Request) -> Response:
        try:
            _check(cipher, request.query_params, "signature")
        except _Refused as error:
            return refuse(str(error))
        return PlainTextResponse(request.query_params.get("echostr", ""))

    @routes.post("/wechat")
    async def receive(request: Request) -> Response:
        try:
            message = _read(cipher, request.query_params, await request.body())
        except _Refused as error:
            return refuse(str(error))
        text = await channel.reply(message)
        if text is None:
            return PlainTextResponse("success")
        return Response(_sealed(cipher, message, text), media_type="application/xml")

    return routes


def _check(cipher: Cipher, query: Mapping[str, str], signature: str, *signed: str) -> None:
    timestamp = query.get("timestamp", "")
    if not cipher.is_signed(query.get(signature, ""), timestamp, query.get("nonce", ""), *signed):
        raise _Refused("its signature is wrong; if WeChat sent it, check token_file")
    if not timestamp.isdecimal() or abs(time.time() - float(timestamp)) > MAX_AGE_S:
        raise _Refused("it is too old; if WeChat sent it, check this machine's clock")


def _read(cipher: Cipher, query: Mapping[str, str], body: bytes) -> Incoming:
    try:
        encrypted = fields_of(body)["Encrypt"]
    except (ValueError, KeyError):
        # Plain mode does not sign the body, so anyone who saw one URL could write as any customer.
        raise _Refused(
            "it is not encrypted; if WeChat sent it, choose safe mode (安全模式) and XML"
        ) from None
    _check(cipher, query, "msg_signature", encrypted)
    try:
        return read_message(cipher.decrypt(encrypted))
    except (ValueError, KeyError):
        raise _Refused("it cannot be read; check aes_key_file and app_id") from None


def _sealed(cipher: Cipher, message: Incoming, text: str) -> str:
    now, nonce = int(time.time()), secrets.token_hex(8)
    reply = to_xml(
        ToUserName=message.openid, FromUserName=message.account, CreateTime=now, MsgType="text", Content=text
    )
    encrypted = cipher.encrypt(reply.encode())
    signature = cipher.sign(str(now), nonce, encrypted)
    return to_xml(Encrypt=encrypted, MsgSignature=signature, TimeStamp=now, Nonce=nonce)
