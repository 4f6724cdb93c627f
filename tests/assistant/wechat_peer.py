"""A stand-in for WeChat's servers and its users' phones. wechatpy does its signing and encrypting.

with WeChatPeer(folder) as wechat:      # writes the three secret files there
    ...                                 # add `wechat.table` to the service's file, and start it
    phone = wechat.phone("openid-1", httpx2.AsyncClient(base_url=THE_ASSISTANT))
    reply = await phone.menu("open")    # or say(text), tap(label), scan(scene), event(name), send(kind)
    reply.text, reply.buttons           # `await phone.later()` gives the next customer-service message
"""

import asyncio
import email
import itertools
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import wechatpy
import xmltodict
from wechatpy.crypto import WeChatCrypto

APP_ID, ACCOUNT = "wx0123456789abcdef", "gh_account"
SECRET, TOKEN = "the-app-secret", "theServersToken"
AES_KEY = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFG"
_LINK = re.compile(r'<a href="([^"]*)">(.*?)</a>')
_ids = itertools.count(time.time_ns())  # a gateway may outlive a test, and remembers ids


class Shown:
    """A message as the phone shows it."""

    def __init__(self, content="", picture=None):
        assert len(content.encode()) <= 2048
        self.text, self.picture = _LINK.sub("", content).strip(), picture
        self.links = {label: url for url, label in _LINK.findall(content)}
        self.buttons = [label for label, url in self.links.items() if url.startswith("weixin://bizmsgmenu?")]


class Phone:
    def __init__(self, peer, openid, web):
        self._peer, self.openid, self.web = peer, openid, web
        self._crypto = WeChatCrypto(TOKEN, AES_KEY, APP_ID)
        self.shown, self.last_xml, self._read, self._event_at = [], None, 0, 0

    async def say(self, text, **fields):
        return await self.send("text", Content=text, **fields)

    async def tap(self, label):
        """Taps the newest button with this label."""
        url = next(each.links[label] for each in reversed(self.shown) if label in each.buttons)
        query = dict(parse_qsl(urlsplit(url).query))
        return await self.say(query["msgmenucontent"], bizmsgmenuid=query["msgmenuid"])

    async def menu(self, key, **fields):
        return await self.event("CLICK", EventKey=key, **fields)

    async def scan(self, scene):
        return await self.event("SCAN", EventKey=scene)

    async def event(self, name, **fields):
        # Two events of one second would be a repeat.
        self._event_at = max(self._event_at + 1, int(time.time()))
        return await self.send("event", **{"Event": name, "CreateTime": self._event_at, **fields})

    async def send(self, kind, **fields):
        """Returns the passive reply, or None."""
        return await self.deliver(self.write(kind, **fields))

    def write(self, kind, **fields):
        usual = {"ToUserName": ACCOUNT, "FromUserName": self.openid, "CreateTime": int(time.time())}
        usual |= {"MsgType": kind} | ({} if kind == "event" else {"MsgId": next(_ids)})
        self._peer.quota[self.openid] = 3 if kind == "event" or "bizmsgmenuid" in fields else 5
        self.last_xml = xmltodict.unparse({"xml": usual | fields}, full_document=False)
        return self.last_xml

    def seal(self, xml, timestamp=None):
        """The query and the body of WeChat's request."""
        body = self._crypto.encrypt_message(xml, str(next(_ids)), str(int(timestamp or time.time())))
        sealed = xmltodict.parse(body)["xml"]
        query = {"msg_signature": sealed["MsgSignature"], "timestamp": sealed["TimeStamp"]}
        query |= {"nonce": sealed["Nonce"], "encrypt_type": "aes", "openid": self.openid}
        return query, f"<xml><ToUserName>{ACCOUNT}</ToUserName><Encrypt>{sealed['Encrypt']}</Encrypt></xml>"

    async def deliver(self, xml, web=None):
        """With `last_xml` this is WeChat's repeat, which may go to another process's `web`."""
        query, body = self.seal(xml)
        response = await (web or self.web).post("/wechat", params=query, content=body, timeout=60)
        assert response.status_code == 200
        if response.text == "success":
            return None
        sealed = xmltodict.parse(response.text)["xml"]
        opened = self._crypto.decrypt_message(
            response.text, sealed["MsgSignature"], sealed["TimeStamp"], sealed["Nonce"]
        )
        reply = wechatpy.parse_message(opened)
        assert (reply.type, reply.source, reply.target) == ("text", ACCOUNT, self.openid)
        self.shown.append(Shown(reply.content))
        return self.shown[-1]

    @property
    def unread(self):
        return [each for openid, each in self._peer.sent if openid == self.openid][self._read :]

    async def later(self):
        async with asyncio.timeout(60):
            while not self.unread:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        self.shown.append(self.unread[0])
        self._read += 1
        return self.shown[-1]


class WeChatPeer(ThreadingHTTPServer):
    """`refusals` maps a path, such as "media/upload", to the errcode that it answers with."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.settings = {"app_id": APP_ID, "api_url": f"http://127.0.0.1:{self.server_port}"}
        for name, secret in (("secret", SECRET), ("token", TOKEN), ("aes_key", AES_KEY)):
            (folder / f"wechat.{name}").write_text(f"{secret}\n")
            self.settings[f"{name}_file"] = str(folder / f"wechat.{name}")
        self.table = "\n[wechat]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in self.settings.items())
        self.access_token, self.menu = "access-token-1", None
        self.sent, self.pictures, self.quota, self.refusals = [], [], {}, {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def phone(self, openid, web):
        return Phone(self, openid, web)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, path, query, body):
        if path in self.refusals:
            message = "invalid ip 203.0.113.7 ipv6 ::ffff:203.0.113.7, not in whitelist"
            return {"errcode": self.refusals[path], "errmsg": message}
        if path == "stable_token":
            if body != {"grant_type": "client_credential", "appid": APP_ID, "secret": SECRET}:
                return {"errcode": 40125 if body["appid"] == APP_ID else 40013, "errmsg": str(body)}
            return {"access_token": self.access_token, "expires_in": 7200}
        if query.get("access_token") != self.access_token:
            return {"errcode": 40001}
        if path == "media/upload" and query["type"] == "image":
            self.pictures.append(body)
            return {"type": "image", "media_id": str(len(self.pictures) - 1)}
        if path == "qrcode/create" and body["action_name"] == "QR_LIMIT_STR_SCENE":
            return {
                "ticket": "t",
                "url": f"http://weixin.qq.com/q/{body['action_info']['scene']['scene_str']}",
            }
        if path == "menu/create":
            self.menu = body["button"]
            return {"errcode": 0}
        return self._send(body) if path == "message/custom/send" else {"errcode": 40066}

    def _send(self, body):
        openid, content = body["touser"], body[body["msgtype"]]
        if not self.quota.get(openid):
            return {"errcode": 45047}
        self.quota[openid] -= 1
        picture = self.pictures[int(content["media_id"])] if "media_id" in content else None
        self.sent.append((openid, Shown(content.get("content", ""), picture)))
        return {"errcode": 0}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        url, kind = urlsplit(self.path), self.headers["content-type"]
        body = self.rfile.read(int(self.headers["content-length"]))
        if kind.startswith("multipart/"):
            form = email.message_from_bytes(f"content-type: {kind}\r\n\r\n".encode() + body)
            body = form.get_payload(0).get_payload(decode=True)
        else:
            assert not re.search(rb"\\u[4-9]", body), "WeChat shows such escapes as they are"
            body = json.loads(body)
        answer = self.server.answer(url.path.removeprefix("/cgi-bin/"), dict(parse_qsl(url.query)), body)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass
