import contextlib
import json
import re

import sqlalchemy as sa
from fastapi.openapi.models import OpenAPI

from gateway import __version__
from gateway.cloud.access import Caller, Role
from gateway.cloud.config import database_url
from gateway.cloud.database import tables
from gateway.cloud.database.connection import Database
from tests.support.programs import ROOT

OPEN_TO_ALL = {"get /healthz"}
FOR_ADMINS = {"add_gateway", "add_join", "withdraw_join", "remove_gateway", "set_schedule", "configure"}
FOR_ADMINS |= {"add_key", "list_keys", "withdraw_key", "list_audit_records", "put_key_set", "get_key_set"}


def operations(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield method, path, operation["operationId"]


async def test_every_route_needs_a_key_and_its_role(rig):
    keys = {None: None, "wrong": "dgk_0"}
    keys |= {role: await rig.fleet.api_keys.add("test", f"a-{role}", role) for role in Role}
    for method, path, name in operations(await rig.get("/openapi.json")):
        if f"{method} {path}" in OPEN_TO_ALL:
            continue
        reads = method == "get" and name != "get_qr_code"
        needed = Role.ADMIN if name in FOR_ADMINS else Role.VIEWER if reads else Role.OPERATOR
        for role, key in keys.items():
            async with rig.client_for(key) as http:
                reply = await http.request(method, re.sub(r"{\w+}", "1", path))
            refusal = 401 if role not in list(Role) else None if role.includes(needed) else 403
            assert (reply.status_code if reply.status_code in (401, 403) else None) == refusal, (name, role)


async def test_a_withdrawn_key_stops_at_once_and_both_changes_are_recorded(rig):
    key = (await rig.post("/v1/keys", {"name": "夜班", "role": "viewer"})).json()["key"]
    assert (await rig.post("/v1/keys", {"name": "夜班", "role": "admin"})).status_code == 409
    assert [each["name"] for each in await rig.items("/v1/keys", limit=1)] == ["admin", "夜班"]
    async with rig.client_for(key) as http:
        assert (await http.get("/v1/me")).json() == {"name": "夜班", "role": "viewer"}
        assert (await rig.http.delete("/v1/keys/夜班")).status_code == 204
        assert (await http.get("/v1/me")).status_code == 401
    records = await rig.items("/v1/audit", caller="admin")
    assert [(each["action"], each["details"]["name"]) for each in records] == [
        ("withdraw_key", "夜班"),
        ("add_key", "夜班"),
    ]
    assert not any(key.encode() in file.read_bytes() for file in rig.folder.glob("fleet.db*"))


async def test_another_way_in_can_be_added(rig):
    async def by_cookie(request):
        return Caller("user:wei", Role.VIEWER) if request.cookies.get("session") else None

    rig.app.state.authenticators.append(by_cookie)
    async with rig.client_for(None) as http:
        assert (await http.get("/v1/me", headers={"Cookie": "session=1"})).json()["name"] == "user:wei"


async def pieces(count, read=None):
    """A body of so many KiB that does not state its length."""
    for _ in range(count):
        if read is not None:
            read.append(1)
        yield b" " * 1024


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


async def test_no_body_is_read_before_the_key_is_checked(rig):
    read = []
    async with rig.client_for("dgk_0") as http:
        for path in ("/v1/gateways", "/console/api/users", "/console/api/password"):
            assert (await http.post(path, content=pieces(9, read))).status_code == 401
    assert not read


async def test_metrics_need_a_key_only_through_a_proxy(rig):
    async with rig.client_for(None) as http:
        assert (await http.get("/metrics")).status_code == 200
        for name in ("X-Forwarded-For", "Forwarded", "Via"):
            assert (await http.get("/metrics", headers={name: "127.0.0.1"})).status_code == 401
            assert (await rig.http.get("/metrics", headers={name: "127.0.0.1"})).status_code == 200


async def test_json_of_any_depth_from_an_earlier_release_breaks_no_list(rig, either_database):
    await rig.add_store()
    wish = (await rig.post("/v1/gateways/store-1/configure", {"settings": {"a": nested(14)}})).json()
    assert wish["content"] == {"settings": {"a": nested(14)}}
    deep = {"settings": {"pulse_s": nested(300)}}
    await rig.fleet.database.change(tables.wishes.update().values(content=deep))
    await rig.fleet.database.change(tables.audit.update().values(details=deep))
    for path in ("/v1/audit", "/v1/wishes", f"/v1/wishes/{wish['id']}"):
        assert "…" in str(await rig.get(path))


async def test_no_statement_is_prepared_because_a_pooler_would_lose_it(postgresql):
    postgresql.empty()
    with contextlib.closing(Database(database_url(postgresql.url, ROOT))) as database:
        prepared = sa.text("SELECT count(*) FROM pg_prepared_statements")
        assert await database.run(lambda each: {each.scalar(prepared) for _ in range(20)}) == {0}


async def test_mistakes_are_problems_that_name_the_cause(rig, either_database):
    store = await rig.add_store()
    grant = {"gateway": "store-1", "door": "front", "kind": "pin"}
    opening, as_json = "/v1/gateways/store-1/doors/front/open", {"Content-Type": "application/json"}
    configure = "/v1/gateways/store-1/configure"
    for method, path, options, status, words in [
        ("GET", "/v1/nothing", {}, 404, "Not Found"),
        ("PUT", "/v1/gateways", {}, 405, "Not Allowed"),
        ("GET", "/v1/gateways/store-2", {}, 404, "no gateway 'store-2'"),
        ("GET", "/v1/gateways?after=x", {}, 422, "after must be"),
        ("GET", "/v1/gateways?q=%00", {}, 422, "query.q"),
        ("GET", "/v1/events?after=" + "9" * 30, {}, 422, "after must be"),
        ("GET", "/v1/events?since=1800000000000", {}, 422, "query.since"),
        ("GET", "/v1/events/counts?time_zone=Mars", {}, 422, "time_zone"),
        ("GET", "/v1/events/counts?time_zone=Asia", {}, 422, "time_zone"),
        ("GET", "/v1/events/counts?since=0", {}, 422, "400 days"),
        ("GET", "/v1/wishes/9999999999999", {}, 404, "no wish"),
        ("POST", "/v1/gateways/store-2/doors/front/open", {}, 404, "no gateway"),
        ("POST", "/v1/gateways/store-1/doors/back/lockdown", {}, 404, "no door 'back'"),
        ("POST", opening, {"json": {"sub": "a\0b"}}, 422, "body.sub"),
        ("POST", opening, {"content": b'{"sub": "\\ud800"}', "headers": as_json}, 422, "body.sub"),
        ("POST", opening, {"content": b'{"\\ud800": 1}', "headers": as_json}, 422, "body"),
        ("POST", opening, {"content": b'{"duration_s": NaN}', "headers": as_json}, 422, "duration_s"),
        ("POST", opening, {"content": b'{"sub": "a", "sub": "b"}', "headers": as_json}, 422, "'sub' appears"),
        ("POST", opening, {"content": b"{", "headers": as_json}, 422, "JSON"),
        ("POST", opening, {"data": {"sub": "a"}}, 415, "Content-Type: application/json"),
        ("POST", opening, {"content": b" " * (2 << 20)}, 413, "1 MiB"),
        ("POST", opening, {"content": pieces(2000)}, 413, "1 MiB"),
        ("POST", "/console/api/session", {"content": b" " * 20_000}, 413, "16 KiB"),
        ("POST", opening, {"json": {"duration_s": 500}}, 422, "body.duration_s: must be at most 120"),
        ("POST", opening, {"content": b"[" * 500_000, "headers": as_json}, 422, "at most 16 deep"),
        ("POST", configure, {"json": {"settings": {"pulse_s": nested(15)}}}, 422, "at most 16 deep"),
        ("POST", "/v1/gateways", {"json": store.enrolment | {"doors": [1] * 20_000}}, 422, "20,000 values"),
        (
            "POST",
            "/v1/gateways",
            {"json": store.enrolment | {"keys": [store.key.to_jwk()]}},
            422,
            "private key",
        ),
        ("POST", "/v1/grants", {"json": grant | {"code": "12345"}}, 422, "6 to 12 digits"),
        ("POST", "/v1/grants", {"json": grant | {"valid_untill": 5}}, 422, "valid_untill"),
        ("POST", "/v1/grants", {"json": grant | {"kind": "card"}}, 422, "its number"),
        ("POST", "/v1/grants", {"json": grant | {"hours": {"weekly": []}}}, 422, "time_zone"),
        (
            "POST",
            "/v1/passes",
            {"json": {"gateway": "store-1", "door": "front", "valid_until": 9e9}},
            422,
            "31 days",
        ),
        ("POST", configure, {"json": {"settings": {"a": "b" * 9000}}}, 422, "at most"),
    ]:
        headers = {"Idempotency-Key": "k", **options.pop("headers", {})}
        reply = await rig.http.request(method, path, headers=headers, **options)
        assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json"), (
            path
        )
        assert words in reply.json()["detail"], reply.text
    assert not store.acted
    assert await rig.items("/v1/credentials") == []


async def test_the_openapi_document_is_whole_and_has_the_manuals_routes(rig):
    reply = await rig.http.get("/openapi.json")
    document = reply.json()
    OpenAPI.model_validate(document)
    assert (
        set(re.findall(r'"#/components/schemas/([^"]+)"', reply.text))
        <= document["components"]["schemas"].keys()
    )
    names = [name for *_, name in operations(document)]
    assert len(names) == len(set(names))
    manual = (ROOT / "docs/api.md").read_text()
    named = set(re.findall(r"`((?:GET|POST|PUT|DELETE) /v1/[^`?]+)", manual))
    assert set() < named <= {f"{method.upper()} {path}" for method, path, _ in operations(document)}


async def test_stores_that_need_attention_come_first_and_can_be_searched(rig, either_database):
    stores = {name: rig.new_store(name) for name in ("a-calm", "b-new", "c-locked", "d-alarm", "e-gone")}
    for name, store in stores.items():
        await rig.post(
            "/v1/gateways", store.enrolment | {"name": "100% 徐汇店" if name == "a-calm" else None}
        )
        if name != "b-new":
            await store.switch_on()
    await stores["c-locked"].order("lockdown")
    await stores["d-alarm"].force()
    for name in stores.keys() - {"b-new"}:
        await rig.shows(f"/v1/gateways/{name}", online=True, stale=False, version=__version__)
    await rig.shows("/v1/gateways/d-alarm", attention=["alarm"])
    stores["e-gone"].disconnect()
    gone = await rig.shows("/v1/gateways/e-gone", online=False)
    assert gone["doors"]["front"]["lock"] == "unknown"

    ranked = await rig.items("/v1/gateways", order="attention", limit=2)
    assert [each["attention"] for each in ranked] == [
        ["offline"],
        ["alarm"],
        ["lockdown"],
        ["never_seen"],
        [],
    ]
    assert [each["gateway"] for each in await rig.items("/v1/gateways", limit=2)] == list(stores)
    for query in ({"q": "徐汇"}, {"q": "%"}, {"q": "CALM"}, {"attention": False}):
        assert [each["gateway"] for each in await rig.items("/v1/gateways", **query)] == ["a-calm"]

    await stores["a-calm"].order("hold_open", "front", duration_s=60)
    await rig.shows("/v1/gateways/a-calm", attention=["hold_open"])

    assert (await rig.post("/v1/gateways", stores["a-calm"].enrolment)).json()["name"] == "100% 徐汇店"
    assert (await rig.http.delete("/v1/gateways/a-calm")).status_code == 204
    assert (await rig.open("a-calm")).status_code == 404
    assert "a-calm" not in rig.fleet.stores.enrolments
    assert "door_fleet_stores 4.0" in (await rig.http.get("/metrics")).text
