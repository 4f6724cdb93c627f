"""WeChat's official account, against the real service and gateway."""

import asyncio
import contextlib
import io
import logging
import time
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import httpx2
import jwt
import pytest
import zxingcpp
from PIL import Image
from typer.testing import CliRunner
from wechatpy.utils import WeChatSigner

from gateway.assistant import Store
from gateway.assistant.buttons import Button
from gateway.assistant.channels.web import create_app
from gateway.assistant.channels.wechat import channel
from gateway.assistant.channels.wechat.cipher import Cipher
from gateway.assistant.channels.wechat.messages import texts
from gateway.assistant.channels.wechat.words import say
from gateway.assistant.config import WeChatSettings
from gateway.assistant.replies import Replies
from gateway.cli.cloud.assistant import app
from gateway.cloud.access import CHAT, Role
from gateway.cloud.bookings.models import CustomerRequest
from gateway.cloud.database.chat_tables import turns, wechat_notes
from gateway.cloud.database.tables import conditions
from gateway.cloud.web import create_app as operators_app
from gateway.errors import UserError
from tests.assistant import wechat_peer
from tests.assistant.test_passes import presented
from tests.assistant.wechat_peer import Shown, WeChatPeer
from tests.support.programs import free_port

OPENID, SUPPORT = "o-customer-1", "400-123-4567"
ZH = Replies("zh", SUPPORT)


@pytest.fixture
def wechat(tmp_path):
    with WeChatPeer(tmp_path) as peer:
        yield peer


@pytest.fixture
async def serve(start, wechat, monkeypatch):
    """Starts a process, and returns customer-1's phone. Its `stop` waits for all later messages."""
    monkeypatch.setattr(channel, "REPLY_WITHIN_S", 30)  # for a loaded machine
    async with contextlib.AsyncExitStack() as stack:

        async def serve(**settings):
            customer = await start(wechat=WeChatSettings(**wechat.settings), support=SUPPORT, **settings)
            known = CustomerRequest(phone="13800000000", wechat_openid=OPENID)
            await customer.cloud.customers.put(CHAT, "customer-1", known)
            site, process = (
                create_app(customer.assistant),
                await stack.enter_async_context(contextlib.AsyncExitStack()),
            )
            await process.enter_async_context(site.router.lifespan_context(site))
            web = httpx2.AsyncClient(transport=httpx2.ASGITransport(site), base_url="http://assistant")
            phone = wechat.phone(OPENID, await stack.enter_async_context(web))
            phone.customer, phone.stop = customer, process.aclose
            return phone

        yield serve


def read_code(png):
    return zxingcpp.read_barcode(Image.open(io.BytesIO(png))).text


def test_tencents_vector():
    cipher, message = Cipher("wxba5fad812f8e6fb9", "AAAAA", "A" * 43), b'{"demo_resp":"good luck"}'
    encrypted = "ELGduP2YcVatjqIS+eZbp80MNLoAUWvzzyJxgGzxZO/5sAvd070Bs6qrLARC9nVHm48Y4hyRbtzve1L32tmxSQ=="
    assert cipher.encrypt(message, b"707722b803182950") == encrypted
    assert cipher.decrypt(encrypted) == message
    with pytest.raises(ValueError, match="another account"):
        Cipher("wx0000000000000000", "AAAAA", "A" * 43).decrypt(encrypted)


def test_a_long_reply_is_split_and_its_text_makes_no_link():
    reply = '<a href="https://example.com">pay</a>\n' + "规" * 900
    shown = [Shown(each) for each in texts(reply, [Button("a <b>", '[Rule: "A" & 50% + B]')])]
    assert "".join(each.text for each in shown).count("规") == 900
    ((label, url),) = [link for each in shown for link in each.links.items()]
    assert (label, dict(parse_qsl(urlsplit(url).query))["msgmenucontent"]) == (
        "a ＜b>",
        '[Rule: "A" & 50% + B]',
    )


async def test_only_what_wechat_sealed_just_now_is_read(serve, shop, caplog):
    phone, now = await serve(), str(int(time.time()))
    signer = WeChatSigner()
    signer.add_data(wechat_peer.TOKEN, now, "1")
    plain = {"signature": signer.signature, "timestamp": now, "nonce": "1", "echostr": "hello"}
    assert (await phone.web.get("/wechat", params=plain)).text == "hello"
    assert (await phone.web.get("/wechat", params=plain | {"signature": "错"})).status_code == 403

    xml = phone.write("event", Event="CLICK", EventKey="open")
    query, body = phone.seal(xml)
    for params, content in (
        (plain, xml),
        (plain, body),
        (query, phone.seal(xml)[1]),
        (query, f'<!DOCTYPE xml [<!ENTITY a "b">]>{body}'),
        (query, f'<?xml version="1.0" encoding="none"?>{body}'),
        (query, b"\xff"),
        phone.seal(xml, time.time() - 400),
        phone.seal(xml, time.time() + 400),
        phone.seal("<xml></xml>"),
    ):
        assert (await phone.web.post("/wechat", params=params, content=content)).status_code == 403
    assert (await phone.menu("open", CreateTime=int(now) - 90)).text == say("zh", "too_late")
    assert SUPPORT in (await phone.send("text", Content="着火了", CreateTime=int(now) - 90)).text
    assert shop.pulses == 0
    assert caplog.text.count("choose safe mode") == 1


async def test_repeats_to_two_processes_open_once_and_send_one_late_answer(serve, shop, monkeypatch):
    phone, other = await serve(), await serve()
    monkeypatch.setattr(channel, "REPLY_WITHIN_S", 0)
    xml = phone.write("event", Event="CLICK", EventKey="open")
    replies = await asyncio.gather(*(phone.deliver(xml, web) for web in (phone.web, other.web, phone.web)))
    assert {each.text for each in replies} == {say("zh", "waiting")}
    assert (await phone.later()).text == ZH("confirmed")
    shop.rest()
    monkeypatch.setattr(channel, "REPLY_WITHIN_S", 30)
    assert "门" in (await phone.tap("查看结果")).text
    await phone.deliver(xml, other.web)
    await phone.stop()
    await other.stop()
    assert (shop.pulses, phone.unread) == (1, [])


async def test_a_pass_follows_as_a_picture_that_opens(serve, wechat, shop, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr("gateway.cloud.stores.presence.ASK_S", 0.1)
    phone = await serve(gateways={"url": f"mqtt://127.0.0.1:{free_port()}"}, pass_minutes=10)
    wechat.refusals["media/upload"] = 48001
    await phone.menu("open")
    assert SUPPORT in (await phone.later()).text
    assert "use a verified service account" in caplog.text

    wechat.refusals, wechat.access_token = {}, "access-token-2"
    await phone.tap("查看结果")
    token = read_code((await phone.later()).picture)
    await phone.deliver(phone.last_xml)
    await phone.stop()
    assert phone.unread == []
    assert await presented(shop, token) == "confirmed"
    for secret in (token, "access-token", wechat_peer.SECRET, wechat_peer.TOKEN, wechat_peer.AES_KEY, OPENID):
        ours = [each for each in caplog.messages if "http://assistant" not in each]
        assert secret not in "".join(ours)


async def test_a_stranger_signs_in_and_is_forgotten_after_unfollowing(serve, wechat, shop):
    known = await serve(sign_in_url="https://example.com/login?from=door#top")
    phone, cloud = wechat.phone("o-new", known.web), known.customer.cloud
    await phone.event("subscribe", EventKey="qrscene_demo-store")
    reply = await phone.menu("open")
    assert SUPPORT in reply.text
    query = dict(parse_qsl(urlsplit(reply.links["登录并绑定"]).query))
    secret = known.customer.assistant.config.assistant.token_secret_file.read_text().strip()
    claims = jwt.decode(query["wechat"], secret, ["HS256"], audience="door-wechat")
    assert (query["from"], claims["openid"], claims["store"]) == ("door", "o-new", "demo")
    assert known.customer.assistant.tokens.identify(query["wechat"]) is None

    await cloud.customers.put(CHAT, "customer-1", CustomerRequest(language="en", wechat_openid="o-new"))
    assert "I can read only text" in (await phone.send("voice", Recognition="开门")).text
    assert "seat 1" in (await phone.say("Do I have a booking?")).text
    assert await phone.event("unsubscribe") is None
    assert (await cloud.customers.get("customer-1")).wechat_openid is None
    assert (
        await cloud.database.select(turns.select())
        == await cloud.database.select(wechat_notes.select())
        == []
    )
    assert (shop.pulses, len(await known.customer.bookings())) == (0, 1)


async def test_a_customer_books_gets_in_extends_is_helped_at_a_jam_and_cancels(serve, shop, monkeypatch):
    monkeypatch.setattr("gateway.assistant.consent.decision.DOUBLE_TAP_S", 0)
    phone = await serve(fleet={})
    customer = phone.customer
    await customer.rebook(None)

    async def agree_to(text):
        before = await customer.bookings()
        offer = await phone.say(text)
        assert await customer.bookings() == before
        await phone.tap(offer.buttons[0])
        await phone.deliver(phone.last_xml)
        return [each.ends_at - each.starts_at for each in await customer.bookings()]

    assert await agree_to("预约两个小时") == [timedelta(hours=2)]
    assert (await phone.menu("open")).text == ZH("confirmed")
    shop.rest()
    assert await agree_to("续费一小时") == [timedelta(hours=3)]
    shop.door.jam()
    assert "开门失败" in (await phone.menu("open")).text
    assert SUPPORT in (await phone.tap("联系工作人员")).text
    assert len(await customer.cloud.database.select(conditions.select().filter_by(name="help"))) == 1
    shop.door.clear()
    shop.rest()
    key = await customer.cloud.api_keys.add("test", "on-duty", Role.OPERATOR)
    on_duty = {"Authorization": f"Bearer {key}", "Idempotency-Key": "let-the-wechat-customer-in"}
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(operators_app(customer.cloud))) as api:
        opened = await api.post(
            "http://api/v1/gateways/demo-store/doors/front/open", json={}, headers=on_duty
        )
    assert opened.json()["outcome"] == "confirmed"
    assert len(await agree_to("订明天下午2点到5点")) == 2
    assert await agree_to("明天不来了，帮我取消") == [timedelta(hours=3)]
    assert shop.pulses == 3

    assert "Wi-Fi" in (await phone.say("Is there parking?")).buttons
    assert "StudyRoom" in (await phone.tap("Wi-Fi")).text


async def test_a_scan_chooses_the_store_and_opens_nothing(serve, shop):
    phone = await serve()
    east = Store(id="east", name="East", gateway="demo-store", door="back", time_zone="UTC")
    await phone.customer.assistant.bookings.add_store(east, 5)
    assert "已选择门店：East" in (await phone.scan("east")).text
    assert ZH("confirmed") not in (await phone.tap("开门")).text
    await phone.scan("demo")
    for scene in ("open", "[开门]", "a-poster"):
        assert (await phone.scan(scene)).text == say("zh", "welcome")
    assert await phone.menu("the-operators-own") is await phone.event("VIEW", EventKey="open") is None
    assert shop.pulses == 0
    assert ((await phone.tap("开门")).text, shop.pulses) == (ZH("confirmed"), 1)
    assert SUPPORT in (await phone.menu("help")).text


def test_the_commands(shop, wechat, tmp_path):
    config = shop.folder / "wechat.toml"
    own = f'[assistant]\ndatabase = "{tmp_path}/own.db"'  # Other tests add stores to the shop's.
    config.write_text((shop.folder / "assistant.toml").read_text().replace("[assistant]", own) + wechat.table)

    def run(*words):
        arguments = ["assistant", "wechat", *words, "--config", str(config)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    assert run("check").startswith("ok")
    run("menu")
    assert [(each["key"], each["name"]) for each in wechat.menu] == [("open", "开门"), ("help", "联系人工")]
    run("scene-code", "demo-store", "--out", str(tmp_path / "code.png"))
    assert read_code((tmp_path / "code.png").read_bytes()) == "http://weixin.qq.com/q/demo-store"
    with pytest.raises(UserError, match="there is no store"):
        run("scene-code", "dmeo", "--out", str(tmp_path / "code.png"))

    (tmp_path / "wechat.secret").write_text("another-secret")
    with pytest.raises(UserError, match="the secret is wrong") as refused:
        run("check")
    assert "another-secret" not in str(refused.value)
    wechat.refusals["stable_token"] = 40164
    with pytest.raises(UserError, match=r"203\.0\.113\.7 is not in the account's IP allow-list"):
        run("check")
    (tmp_path / "wechat.aes_key").write_text("short")
    with pytest.raises(UserError, match="EncodingAESKey"):
        run("check")
