"""The published vectors for entry without the network, against this project and against PyJWT."""

import json
from datetime import datetime

import jwt
import pytest
from joserfc.jwk import ECKey

from gateway.edge.core.credentials import Credential
from gateway.edge.core.entry_time import EntryTime, TimeSource
from gateway.protocol import tokens
from gateway.protocol.codes import decrypt_code
from gateway.protocol.commands import InvalidClaims, verify_command
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.hours import Hours
from gateway.protocol.keys import key_set
from gateway.protocol.names import Kind
from gateway.protocol.passes import read_pass, verify_pass
from tests.support.actions import ACTIONS
from tests.support.programs import ROOT

VECTORS = json.loads((ROOT / "docs/test-vectors-entry.json").read_text())
TRUSTED = key_set(VECTORS["trusted_keys"])


def each(*groups):
    vectors = [vector for group in groups for vector in VECTORS[group]]
    return pytest.mark.parametrize("vector", vectors, ids=lambda vector: vector["name"])


def reason(token):
    try:
        claims, key = verify_pass(token.encode(), "store-17", TRUSTED)
        shown = Credential.from_pass(read_pass(claims), key)
    except tokens.TokenRejected:
        return "unknown_credential"
    except InvalidClaims:
        return "invalid_command"
    refusal = shown.time_refusal(EntryTime(VECTORS["now"], TimeSource.SYNCHRONISED))
    return refusal and refusal.reason


@each("passes", "refused_passes")
def test_pass_is_judged_as_published(vector):
    assert reason(vector["token"]) == vector.get("reason")


@each("commands")
def test_command_is_read(vector):
    command = verify_command(vector["token"].encode(), "store-17", TRUSTED)
    assert command.key.allows(command.action, command.door)
    assert ACTIONS[command.action].read_claims(command)


@each("codes")
def test_code_decrypts(vector):
    assert decrypt_code(vector["code"], ECKey.import_key(VECTORS["enc_private_key"])) == vector["digits"]


@each("events")
def test_event_verifies(vector):
    enrolment = Enrolment.from_dict(VECTORS["enrolment"])
    assert tokens.parse(vector["token"].encode(), Kind.EVENT).verify(enrolment.keys)
    keys = jwt.PyJWKSet(VECTORS["enrolment"]["keys"]).keys
    assert jwt.decode(vector["token"], keys[0], ["ES256"], {"verify_iat": False}) == vector["claims"]


@each("hours")
def test_hours_hold_the_published_times(vector):
    hours = Hours.from_claim(vector["hours"])
    times = vector["inside"] + vector["outside"]
    assert [at for at in times if hours.contains(datetime.fromisoformat(at).timestamp())] == vector["inside"]
