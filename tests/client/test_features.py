"""A store that lacks what a command needs is told to upgrade, and is sent nothing that it would misread."""

import contextlib

import pytest

from gateway.client import Client
from gateway.protocol.keys import PrivateKey
from tests.client.impostor import CLOUD_KEY, Impostor, http_server, settling

GATEWAY = Impostor()
LIMITED = [PrivateKey.generate("lockers", doors=["locker-*"]).public().to_jwk()]


@contextlib.contextmanager
def gateway_that_answers_status_with(answer, **options):
    """Gives a client, and the `set_keys` commands that arrived."""
    sent = []

    def respond(command):
        if command["action"] == "status":
            return answer and (200, GATEWAY.result(command, **answer))
        sent.append(command)
        return 200, GATEWAY.result(command)

    with http_server(respond) as url, GATEWAY.client(url, Client, **options) as client:
        yield client, sent


@pytest.mark.parametrize(
    ("keys", "answer", "named"),
    [
        (LIMITED, {"status": {}}, "lacks key_doors; upgrade this store"),
        (LIMITED, {"outcome": "failed", "reason": "not_permitted"}, "status_signer"),
    ],
)
def test_keys_stay_here_unless_the_status_lists_what_they_need(keys, answer, named):
    with gateway_that_answers_status_with(answer) as (client, sent), pytest.raises(ValueError, match=named):
        client.set_keys("store-17", keys, keys_version=1)
    assert sent == []


def test_keys_go_once_a_status_under_another_key_lists_the_feature():
    class Counting:
        kid, alg, count = "cloud", "ES256", 0

        def sign(self, message):
            self.count += 1
            return CLOUD_KEY.sign(message)

    with gateway_that_answers_status_with({"status": {"features": ["key_doors"]}}) as (client, sent):
        result = client.set_keys("store-17", LIMITED, keys_version=1, status_signer=(other := Counting()))
    assert (result.outcome, sent[0]["keys"], other.count) == ("confirmed", LIMITED, 1)


def test_silent_gateway_gives_unknown_and_gets_no_keys():
    with gateway_that_answers_status_with(None, lifetime_s=0.2) as (client, sent):
        result = client.set_keys("store-17", LIMITED, keys_version=1)
    assert (result.outcome, result.action, sent) == ("unknown", "set_keys", [])
    assert "not sent" in result.detail


def test_plain_keys_and_settling_need_no_status():
    with gateway_that_answers_status_with(None) as (client, sent):
        client.set_keys("store-17", [CLOUD_KEY.public().to_jwk()], keys_version=1)
        client.set_keys("store-17", LIMITED, keys_version=1, command_id="old", expires_at=1000)
    assert (settling(sent[0]), settling(sent[-1])) == (False, True)


def test_a_grant_needs_its_feature_and_an_opening_asks_nothing_first():
    with gateway_that_answers_status_with({"status": {}}) as (client, sent):
        with pytest.raises(ValueError, match="lacks grant; upgrade this store"):
            client.grant("store-17", "front")
        assert sent == []
    with gateway_that_answers_status_with({"status": {"features": ["grant"]}}) as (client, sent):
        with pytest.raises(ValueError, match="lacks replace_grant; upgrade this store"):
            client.grant("store-17", "front", code="20481357", replaces="old")
        assert sent == []
    with gateway_that_answers_status_with(None) as (client, sent):
        assert client.open("store-17", "front").outcome == "confirmed"


@pytest.mark.parametrize(
    ("detail", "advised"),
    [
        ("action must be one of: open, status", True),
        ('"actions" must be a list drawn from: open, status', True),
        ("a key has an action that this gateway does not know; status lists its features", True),
        ("keys_version must be above the current 1", False),
    ],
)
def test_a_refusal_of_an_unknown_action_says_to_upgrade(detail, advised):
    def respond(command):
        return 200, GATEWAY.result(command, outcome="failed", reason="invalid_command", detail=detail)

    with http_server(respond) as url, GATEWAY.client(url, Client) as client:
        result = client.revoke("store-17", credential="a")
    assert (result.outcome, "upgrade this store" in result.detail) == ("failed", advised)
