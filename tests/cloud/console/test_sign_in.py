"""Signing in, sessions, roles and forged requests, without a browser."""

import asyncio
import time

import httpx2
import pytest
from pwdlib import PasswordHash
from pwdlib.hashers.argon2 import Argon2Hasher

from gateway.cloud.console import attempts, passwords, tables
from gateway.cloud.service import running
from gateway.cloud.web import create_app

SESSION, USERS = "/console/api/session", "/console/api/users"
OPEN = "/v1/gateways/store-1/doors/front/open"


@pytest.fixture(autouse=True)
def cheap_hashes(monkeypatch):
    monkeypatch.setattr(passwords, "_hasher", PasswordHash([Argon2Hasher(1, 8, 1)]))


class Browser(httpx2.AsyncClient):
    def __init__(self, app, address="192.0.2.1"):
        super().__init__(transport=httpx2.ASGITransport(app, client=(address, 1)), base_url="http://fleet")

    async def sign_in(self, name, password, **options):
        reply = await self.post(SESSION, json={"name": name, "password": password}, **options)
        if reply.is_success:
            self.headers["X-CSRF-Token"] = reply.json()["csrf_token"]
        return reply

    async def is_in(self):
        return (await self.get("/v1/me")).is_success

    async def open(self, **headers):
        return await self.post(OPEN, headers={"Idempotency-Key": str(time.time()), **headers})


async def add_user(rig, name="mei", role="operator"):
    return (await rig.post(USERS, {"name": name, "role": role})).json()["password"]


async def signed_in(rig, name="mei", role="operator"):
    browser = Browser(rig.app)
    assert (await browser.sign_in(name, await add_user(rig, name, role))).is_success
    return browser


async def test_a_user_opens_a_door_and_is_recorded(rig):
    store, browser = await rig.add_store(), await signed_in(rig)
    assert (await browser.open()).json()["outcome"] == "confirmed"
    assert store.releases == 1
    cookie = browser.cookies["door_console"]
    await browser.delete(SESSION)
    browser.cookies.set("door_console", cookie)
    assert not await browser.is_in()
    records = await rig.items("/v1/audit", caller="mei (console)")
    assert [each["action"] for each in records] == ["sign_out", "open", "sign_in"]


async def test_neither_password_nor_cookie_is_stored(rig, monkeypatch):
    monkeypatch.setattr(passwords, "_hasher", PasswordHash.recommended())
    password, browser = await add_user(rig), Browser(rig.app)
    await browser.sign_in(password, "typed into the wrong field")
    await browser.sign_in("mei", password)
    stored = b"".join(path.read_bytes() for path in rig.folder.glob("fleet.db*"))
    assert b"$argon2id$" in stored
    assert password.encode() not in stored
    assert browser.cookies["door_console"].encode() not in stored


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_the_cookie_is_hidden_from_scripts_and_secure_behind_a_proxy(rig, scheme):
    origin = {"Origin": f"{scheme}://fleet"}
    reply = await Browser(rig.app).sign_in("mei", await add_user(rig), headers=origin)
    flags = set(reply.headers["set-cookie"].split("; "))
    assert {"HttpOnly", "SameSite=strict"} <= flags
    assert ("Secure" in flags) == (scheme == "https")


async def test_names_and_passwords_as_phones_type_them(rig):
    password = await add_user(rig)
    full_width = "".join(chr(ord(each) + 0xFEE0) for each in password)
    assert (await Browser(rig.app).sign_in("Mei ", f"{full_width} ")).is_success
    assert (await rig.post(USERS, {"name": "MEI", "role": "admin"})).status_code == 409
    await signed_in(rig, "王芳")
    for name in ("", "..", "a/b", "two words", "x" * 65):
        assert (await rig.post(USERS, {"name": name, "role": "admin"})).status_code == 422


async def test_forged_and_late_requests_open_nothing(rig):
    store, browser, other = await rig.add_store(), await signed_in(rig), await signed_in(rig, "other")
    for headers, reason in [
        ({"X-CSRF-Token": ""}, "forged_request"),
        ({"X-CSRF-Token": other.headers["X-CSRF-Token"]}, "forged_request"),
        ({"Sec-Fetch-Site": "cross-site"}, "forged_request"),
        ({"Sec-Fetch-Site": "same-site"}, "forged_request"),
        ({"X-Not-After": str(int(time.time()) - 1)}, "too_late"),
        ({"X-Not-After": "soon"}, "too_late"),
    ]:
        assert (await browser.open(**headers)).json()["reason"] == reason
    assert (await browser.delete(SESSION, headers={"X-CSRF-Token": ""})).status_code == 403
    assert (await browser.get(SESSION, headers={"Sec-Fetch-Site": "same-site"})).status_code == 403
    assert store.acted == []


async def test_a_form_on_another_site_cannot_sign_anybody_in(rig):
    body = f'{{"name": "mei", "password": "{await add_user(rig)}"}}'
    for headers in ({"Content-Type": "text/plain"}, {}):
        reply = await Browser(rig.app).post(SESSION, content=body, headers=headers)
        assert reply.is_client_error
        assert "set-cookie" not in reply.headers


async def test_roles(rig):
    store = await rig.add_store()
    viewer, operator = await signed_in(rig, "v", "viewer"), await signed_in(rig, "o")
    admin = await signed_in(rig, "a", "admin")
    assert (await viewer.open()).status_code == 403
    assert store.acted == []
    for browser, status in ((operator, 403), (Browser(rig.app), 401)):
        assert (await browser.get(USERS)).status_code == status
        assert (await browser.post(USERS, json={"name": "x", "role": "admin"})).status_code == status
        assert (await browser.post(f"{USERS}/a/password")).status_code == status
        assert (await browser.post(f"{USERS}/o/role", json={"role": "admin"})).status_code == status
        assert (await browser.delete(f"{USERS}/a")).status_code == status
    assert (await admin.delete(f"{USERS}/A")).json()["reason"] == "own_user"
    assert (await admin.post(f"{USERS}/a/role", json={"role": "viewer"})).json()["reason"] == "own_user"


async def test_changes_to_a_user_hold_at_once_in_another_process(either_database, rig):
    async with running(rig.fleet.config) as second:
        browser = Browser(create_app(second))
        await browser.sign_in("mei", old := await add_user(rig))
        await rig.post(f"{USERS}/mei/role", {"role": "viewer"})
        assert (await browser.get("/v1/me")).json()["role"] == "viewer"
        new = (await rig.post(f"{USERS}/mei/password")).json()["password"]
        assert not await browser.is_in()
        assert (await browser.sign_in("mei", old)).status_code == 403
        assert (await browser.sign_in("mei", new)).is_success
        await rig.http.delete(f"{USERS}/mei")
        assert not await browser.is_in()
        await add_user(rig)
        assert not await browser.is_in()


async def test_a_password_change_signs_out_the_other_devices(rig):
    password, phone, laptop = await add_user(rig), Browser(rig.app), Browser(rig.app)
    for browser in (phone, laptop):
        await browser.sign_in("mei", password)

    def change(present, new):
        return phone.post("/console/api/password", json={"password": present, "new_password": new})

    assert (await change("wrong", "a long new password")).json()["reason"] == "wrong_password"
    assert (await change(password, "short       ")).json()["reason"] == "short_password"
    phone.headers["X-CSRF-Token"] = (await change(password, "a long new password")).json()["csrf_token"]
    assert (await phone.is_in(), await laptop.is_in()) == (True, False)
    assert (await laptop.sign_in("mei", "a long new password")).is_success


async def test_a_session_runs_out(rig):
    browser = await signed_in(rig)
    await rig.fleet.database.change(tables.sessions.update().values(expires_at=time.time()))
    assert not await browser.is_in()


async def test_wrong_passwords_sent_at_once_cannot_pass_the_limit(either_database, rig):
    password, stranger = await add_user(rig), Browser(rig.app, "192.0.2.66")
    for name in ("mei", "nobody"):
        replies = await asyncio.gather(*(stranger.sign_in(name, f"wrong-{n}") for n in range(12)))
        assert sorted(each.status_code for each in replies) == [403] * 5 + [429] * 7
    assert (await stranger.sign_in("mei", password)).status_code == 429
    assert (await Browser(rig.app).sign_in("mei", password)).is_success
    assert len(await rig.items("/v1/audit", action="wrong_password")) == 5
    await rig.fleet.database.change(tables.attempts.update().values(expires_at=time.time()))
    assert (await stranger.sign_in("mei", password)).is_success


async def test_the_limits_for_many_names_and_for_many_addresses(rig, monkeypatch):
    monkeypatch.setattr(attempts, "FOR_AN_ADDRESS", 2)
    monkeypatch.setattr(attempts, "FOR_A_NAME", 2)
    password, browser = await add_user(rig), Browser(rig.app)
    assert [(await browser.sign_in("mei", password)).status_code for _ in range(3)] == [200] * 3
    assert [(await browser.sign_in(name, "x")).status_code for name in "abc"] == [403, 403, 429]
    others = [Browser(rig.app, f"192.0.2.{n}") for n in (7, 8, 9)]
    assert [(await each.sign_in("mei", "x")).status_code for each in others] == [403, 403, 429]
    new = (await rig.post(f"{USERS}/mei/password")).json()["password"]
    assert (await others[0].sign_in("mei", new)).is_success


async def test_a_body_that_is_not_text_is_refused(rig):
    for body in ('{"name": "a\\u0000", "password": "x"}', '{"name": "a", "password": "\\ud800"}'):
        reply = await Browser(rig.app).post(
            SESSION, content=body, headers={"Content-Type": "application/json"}
        )
        assert reply.status_code == 422
