"""The published vectors, against this project and against PyJWT."""

import json

import jwt
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

from gateway.client.messages import verify
from gateway.client.request import Request
from gateway.protocol import tokens
from gateway.protocol.commands import verify_command
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.keys import PrivateKey, key_set
from gateway.protocol.names import (
    Action,
    Alarm,
    EventName,
    Evidence,
    Kind,
    Mode,
    ModeReason,
    Outcome,
    Reason,
    Refusal,
)
from tests.support.programs import ROOT

VECTORS = json.loads((ROOT / "docs/test-vectors.json").read_text())
TRUSTED = key_set(VECTORS["trusted_keys"])
ENROLMENT = Enrolment.from_dict(VECTORS["enrolment"])
REQUEST = Request(
    gateway="store-17",
    command_id="order-1042",
    expires_at=1800000010,
    action=Action.OPEN,
    door="front",
    sub="customer-1",
)


def each(group):
    return pytest.mark.parametrize("vector", VECTORS[group], ids=lambda vector: vector["name"])


def accepted(token):
    try:
        return REQUEST.answered_by(verify(token.encode(), Kind.RESULT, ENROLMENT))
    except tokens.TokenRejected:
        return False


@each("commands")
def test_command_verifies(vector):
    command, claims = verify_command(vector["token"].encode(), "store-17", TRUSTED), vector["claims"]
    assert (command.id, *command.subject) == ("order-1042", "open", "front", "customer-1")
    assert (command.issued_at, command.expires_at) == (claims["iat"], claims["exp"])
    assert (command.nonce, command.flaw) == (claims.get("nonce"), None)
    assert command.settling == (vector["name"] == "settle")


@each("refused_commands")
def test_command_is_refused(vector):
    with pytest.raises(tokens.TokenRejected) as refusal:
        verify_command(vector["token"].encode(), "store-17", TRUSTED)
    assert refusal.value.reason == vector["reason"]


@each("results")
def test_result_is_accepted(vector):
    assert accepted(vector["token"])


@each("rejected_results")
def test_result_is_rejected(vector):
    assert not accepted(vector["token"])


@each("signatures")
def test_der_becomes_jws_as_documented(vector):
    der, message = bytes.fromhex(vector["der"]), vector["message"].encode()
    jwt.PyJWK(TRUSTED["test-es256"].to_jwk()).key.verify(der, message, ec.ECDSA(hashes.SHA256()))
    r, s = decode_dss_signature(der)
    assert (r.to_bytes(32) + s.to_bytes(32)).hex() == vector["jws"]
    assert TRUSTED["test-es256"].verifies("ES256", message, bytes.fromhex(vector["jws"]))


def test_client_signs_the_first_vector_byte_for_byte():
    key = PrivateKey.from_jwk(VECTORS["signing_key"])
    assert tokens.sign(Kind.COMMAND, REQUEST.claims(1800000000), key) == VECTORS["commands"][0]["token"]


def test_pyjwt_reads_the_vectors():
    keys = jwt.PyJWKSet(VECTORS["trusted_keys"]["keys"] + VECTORS["enrolment"]["keys"])
    unchecked = {"verify_exp": False, "verify_iat": False, "verify_aud": False}
    # PyJWT knows Ed25519 only as EdDSA, which leaves out the first.
    for vector in VECTORS["commands"][1:] + VECTORS["results"]:
        key = keys[jwt.get_unverified_header(vector["token"])["kid"]]
        assert jwt.decode(vector["token"], key, ["ES256", "EdDSA"], unchecked) == vector["claims"]


@pytest.mark.parametrize(("ours", "theirs"), [("ES256", "ES256"), ("Ed25519", "EdDSA")])
def test_command_made_by_pyjwt_verifies(ours, theirs):
    key = PrivateKey.generate("cloud", ours)
    header = {"kid": "cloud", "typ": "door-command+jwt"}
    token = jwt.encode(VECTORS["commands"][0]["claims"], jwt.PyJWK(key.to_jwk()).key, theirs, header)
    assert verify_command(token.encode(), "store-17", {"cloud": key.public()}).id == "order-1042"


def test_protocol_page_shows_the_first_vector_and_every_word():
    pages = ("protocol.md", "offline-entry.md", "troubleshooting.md")
    page = "".join((ROOT / "docs" / name).read_text() for name in pages)
    assert VECTORS["commands"][0]["token"] in page.replace("\n", "")
    vocabulary = [Kind, Action, Outcome, Evidence, Refusal, Reason, EventName, Alarm, Mode, ModeReason]
    assert [word for words in vocabulary for word in words if f"`{word}`" not in page] == []
