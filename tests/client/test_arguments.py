import inspect
import math
import subprocess
import sys
import time

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gateway.client import AsyncClient, Client
from gateway.client.request import Request, identify
from gateway.protocol.names import Action
from tests.client.impostor import CLOUD_KEY, Impostor, http_server

GATEWAY = Impostor()


@given(now=st.floats(1e9, 5e9), lifetime_s=st.floats(0.1, 60), later_s=st.floats(-5, 100))
@example(now=2**31 - 30.0000001, lifetime_s=60, later_s=0)
def test_lifetime_never_passes_sixty_seconds_and_expiry_never_moves(now, lifetime_s, later_s):
    for chosen in (None, now + lifetime_s):
        command_id, expires_at = identify(None, chosen, now, lifetime_s)
        request = Request(gateway="a", command_id=command_id, expires_at=expires_at, action=Action.STATUS)
        claims = request.claims(now + later_s)
        assert claims["exp"] == expires_at
        assert 0 <= claims["exp"] - claims["iat"] <= 60
        assert (claims["iat"] == claims["exp"]) == (now + later_s >= expires_at)


MANY_KEYS = [{**CLOUD_KEY.public().to_jwk(), "kid": f"key-{number}"} for number in range(60)]


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda c: c.open("store-99", "front"), "no enrolment record"),
        (lambda c: c.open("store-17", None), "needs a door"),
        (lambda c: c.open("store-17", "front", command_id="again"), "needs the expiry"),
        (lambda c: c.open("store-17", "front", command_id="a b", expires_at=1), "1 to 128"),
        (lambda c: c.open("store-17", "front", expires_at=time.time() * 1000), "milliseconds"),
        (lambda c: c.open("store-17", "front", expires_at=math.nan), "expiry"),
        (lambda c: c.open("store-17", "front", duration_s=math.inf), "duration"),
        (lambda c: c.open("store-17", "front", sub=1042), "sub must be text"),
        (lambda c: c.open("store-17", "front", sub='"' * 513), "1024 bytes"),
        (lambda c: c.open("store-17", "\udcff"), "door must be text"),
        (lambda c: c.settle("store-17", "front", command_id="a", expires_at=None), "expiry"),
        (lambda c: c.set_keys("store-17", [CLOUD_KEY.to_jwk()], keys_version=1), "private key"),
        (lambda c: c.set_keys("store-17", {"keys": MANY_KEYS}, keys_version=1), "may take 8192"),
        (lambda c: c.set_keys("store-17", MANY_KEYS[:1], keys_version=True), "whole number"),
        (lambda c: c.follow(), "only over MQTT"),
    ],
)
def test_mistake_is_named_and_nothing_is_sent(call, named):
    seen = []
    with (
        http_server(seen.append) as url,
        GATEWAY.client(url, Client) as client,
        pytest.raises(ValueError, match=named),
    ):
        call(client)
    assert seen == []


@pytest.mark.parametrize(
    ("url", "options", "named"),
    [
        ("broker.example.com", {}, "must look like"),
        ("http://store.example.com", {}, "use https"),
        ("http://127.0.0.1.example.com", {}, "use https"),
        ("https://user:secret@store.example.com", {}, "own settings"),
        ({"store-18": "https://store.example.com"}, {}, "no URL was given for: store-17"),
        ("https://a.example", {"gateways": [GATEWAY.enrolment, Impostor("b").enrolment]}, "by gateway id"),
        ("mqtt://a.example", {"gateways": [GATEWAY.enrolment, Impostor().enrolment]}, "two enrolment"),
        ("mqtts://a.example", {"ca_file": "absent.crt"}, "absent.crt"),
        ("mqtt://a.example", {"lifetime_s": 61}, "lifetime"),
        ("mqtt://a.example", {"keepalive_s": 0}, "keepalive"),
        ("mqtt://a.example", {"subscriptions": "all"}, "auto"),
    ],
)
def test_unusable_connection_is_refused_before_connecting(url, options, named):
    with pytest.raises(ValueError, match=named):
        GATEWAY.client(url, **options)


def test_blocking_client_matches_the_asynchronous_one():
    def public(kind):
        return {name for name in dir(kind) if not name.startswith("_")}

    assert public(Client) == public(AsyncClient)
    assert inspect.signature(Client) == inspect.signature(AsyncClient)


def test_a_misspelt_keyword_is_refused_and_a_client_left_open_does_not_hold_up_the_exit():
    with Impostor().client("http://127.0.0.1:1", Client) as client, pytest.raises(TypeError, match="exp'"):
        client.open("store-17", "front", exp=1)
    program = "from gateway.client import Client; client = Client({}, signer=None, gateways=[])"
    subprocess.run([sys.executable, "-c", program], check=True)
