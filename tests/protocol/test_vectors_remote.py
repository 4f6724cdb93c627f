"""The published vectors for reports and remote settings, against this project and against PyJWT."""

import json

import jwt
import pytest

from gateway.client.messages import verify
from gateway.client.request import Request
from gateway.protocol import tokens
from gateway.protocol.commands import verify_command
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.holdings import bucket_of, fingerprint
from gateway.protocol.keys import PrivateKey, key_set
from gateway.protocol.names import Action, Kind, Report
from tests.support.actions import ACTIONS
from tests.support.programs import ROOT

VECTORS = json.loads((ROOT / "docs/test-vectors-remote.json").read_text())
ENROLMENT = Enrolment.from_dict(VECTORS["enrolment"])


def request_of(vector):
    claims = vector["claims"]
    extra = {name: claims[name] for name in list(claims)[5:]}
    action = Action(claims["action"])
    return Request(
        gateway="store-17", command_id=claims["jti"], expires_at=claims["exp"], action=action, extra=extra
    )


def result_of(vector):
    return verify(vector["token"].encode(), Kind.RESULT, ENROLMENT)


@pytest.mark.parametrize(
    ("command", "result"), list(zip(VECTORS["commands"], VECTORS["results"], strict=True))
)
def test_the_client_signs_it_the_gateway_reads_it_and_its_result_is_accepted(command, result):
    request, key = request_of(command), PrivateKey.from_jwk(VECTORS["signing_key"])
    assert tokens.sign(Kind.COMMAND, request.claims(1800000000), key) == command["token"]
    read = verify_command(command["token"].encode(), "store-17", key_set(VECTORS["trusted_keys"]))
    assert list(ACTIONS[read.action].read_claims(read)) == list(request.extra.values())
    assert request.answered_by(result_of(result))


def test_the_result_of_another_version_is_ignored():
    assert not request_of(VECTORS["commands"][1]).answered_by(result_of(VECTORS["rejected_results"][0]))


def test_pyjwt_reads_what_the_gateway_signed():
    key = jwt.PyJWK(VECTORS["enrolment"]["keys"][0])
    for vector in VECTORS["results"] + VECTORS["events"]:
        assert jwt.decode(vector["token"], key, ["ES256"], {"verify_iat": False}) == vector["claims"]


def test_items_have_the_published_buckets_and_fingerprints():
    for vector in VECTORS["holdings"]["items"]:
        assert bucket_of(vector["item"]["credential"]) == vector["bucket"]
        assert f"{fingerprint(vector['item']):x}" == vector["fingerprint"]


def test_the_page_names_every_report():
    page = (ROOT / "docs/protocol.md").read_text()
    assert [name for name in Report if f"\n| `{name}` |" not in page] == []
