"""What the newer actions send, and which answers they believe."""

import contextlib
import io
import time

import pytest
import zxingcpp
from joserfc.jwk import ECKey
from PIL import Image

from gateway.client import Client, commands, render_qr
from gateway.protocol.codes import decrypt_code
from gateway.protocol.passes import read_pass, verify_pass
from tests.client.impostor import CLOUD_KEY, Impostor, http_server, settling

GATEWAY = Impostor()
ENC_KEY = ECKey.generate_key("P-256")
HOURS = {"time_zone": "Asia/Shanghai", "weekly": [{"days": ["mon"], "from": "22:00", "to": "06:00"}]}
ECHOED = ("credential", "schedule_version", "config_version")


def honest(command):
    if command["action"] == "status":
        return {"status": {"features": ["grant"], "enc_key": ENC_KEY.as_dict(private=False)}}
    return {name: command[name] for name in ECHOED if name in command}


@contextlib.contextmanager
def gateway(answer=honest, **options):
    """Gives a client, and the commands that arrived, apart from `status`."""
    sent = []

    def respond(command):
        if command["action"] != "status":
            sent.append(command)
        claims = answer(command)
        return None if claims is None else (200, GATEWAY.result(command, **claims))

    with http_server(respond) as url, GATEWAY.client(url, Client, **options) as client:
        yield client, sent


def test_pass_is_issued_without_a_broker_and_its_picture_holds_the_token():
    with GATEWAY.client("mqtt://127.0.0.1:1", Client) as client:
        issued = client.issue_pass("store-17", "front", valid_until=time.time() + 60, uses=2, sub="顾客-1")
    (scanned,) = zxingcpp.read_barcodes(Image.open(io.BytesIO(render_qr(issued.token))))
    read = read_pass(verify_pass(scanned.bytes, "store-17", {"cloud": CLOUD_KEY.public()})[0])
    assert (read.id, read.door, read.uses, read.sub) == (issued.credential, "front", 2, "顾客-1")
    assert read.not_before == read.issued_at
    assert issued.token not in repr(issued)


def test_grant_makes_a_pin_that_only_the_gateway_can_read():
    with gateway() as (client, sent):
        result = client.grant("store-17", "front", uses=3, hours=HOURS)
    assert (result.outcome, len(result.code), result.credential) == ("confirmed", 8, sent[0]["credential"])
    assert (decrypt_code(sent[0]["code"], ENC_KEY), sent[0]["hours"]) == (result.code, HOURS)
    assert result.code not in repr(result)


def test_grant_to_a_silent_gateway_is_not_sent_but_keeps_its_pin():
    with gateway(lambda _: None, lifetime_s=0.2) as (client, sent):
        result = client.grant("store-17", "front", credential="staff-1")
    assert (result.outcome, result.credential, len(result.code), sent) == ("unknown", "staff-1", 8, [])


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda c: c.grant("store-17", "front", command_id="a", expires_at=time.time() + 9), "make_pin"),
        (lambda c: c.grant("store-17", "front", kind="card"), "number"),
        (lambda c: c.grant("store-17", "front", code="123"), "6 to 12"),
        (lambda c: c.grant("store-17", "front", valid_until=time.time() * 1000), "milliseconds"),
        (lambda c: c.revoke("store-17", credential="two words"), "credential"),
        (lambda c: c.set_schedule("store-17", "front", {}, schedule_version=1), "time_zone"),
        (lambda c: c.configure("store-17", {}, config_version=True), "config_version"),
        (lambda c: c.settle("store-17", None, action="revoke", command_id="a", expires_at=1), "credential"),
        (lambda c: c.issue_pass("store-17", "fornt", valid_until=time.time() + 9), "no door 'fornt'"),
    ],
)
def test_mistake_is_named_and_nothing_is_sent(call, named):
    with gateway() as (client, sent), pytest.raises(ValueError, match=named):
        call(client)
    assert sent == []


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ({"credential": "mine"}, "confirmed"),
        ({"credential": "another"}, "unknown"),
        ({"credential": "another", "outcome": "failed"}, "unknown"),
        ({}, "unknown"),
        ({"outcome": "failed", "reason": "invalid_command"}, "failed"),  # from an older gateway
    ],
)
def test_result_for_another_credential_is_not_believed(answer, outcome):
    patience = {"lifetime_s": 0.2, "settle_timeout_s": 0.2} if outcome == "unknown" else {}
    with gateway(lambda _: answer, **patience) as (client, _):
        assert client.revoke("store-17", credential="mine").outcome == outcome


def test_each_stored_action_can_be_settled_from_its_result():
    with gateway() as (client, sent):
        for first in [
            client.grant("store-17", "front"),
            client.revoke("store-17", credential="a"),
            client.set_schedule("store-17", "front", None, schedule_version=3),
            client.configure("store-17", {}, config_version=4),
        ]:
            described = {
                name: getattr(first, name) for name in ("command_id", "expires_at", "action", *ECHOED)
            }
            assert client.settle("store-17", first.door, **described).outcome == "confirmed"
            assert settling(sent[-1])
    assert next(each for each in sent if each["action"] == "set_schedule")["hours"] is None


def test_pages_follow_next_and_wait_out_the_rate_limit(monkeypatch):
    monkeypatch.setattr(commands, "_PAUSES_S", (0, 0))
    answers = iter(
        [
            {"report": {"items": [1], "next": {"before": 7}}},
            {"outcome": "failed", "reason": "rate_limited"},
            {"report": {"items": [], "pending": True, "next": {"before": 7}}},
            {"report": {"items": [2], "next": None}},
        ]
    )
    with gateway(lambda _: next(answers)) as (client, sent):
        pages = list(client.inspect_pages("store-17", "history"))
    assert [page.report["items"] for page in pages] == [[1], [2]]
    assert [each.get("query") for each in sent] == [None, *[{"before": 7}] * 3]
