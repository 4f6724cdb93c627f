import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.protocol.enrolment import Enrolment
from gateway.protocol.keys import BadKey, PrivateKey, PublicKey, key_set
from tests.protocol.test_commands import ED25519, P256, any_json, encoded

both = pytest.mark.parametrize("key", [P256, ED25519], ids=lambda key: key.alg)


@both
def test_key_survives_export_and_its_public_half_holds_no_secret(key):
    again, public = PrivateKey.from_jwk(key.to_jwk()), PublicKey.from_jwk(key.public().to_jwk())
    assert public.verifies(key.alg, b"message", again.sign(b"message"))
    assert (public.kid, public.actions) == (key.kid, key.actions)
    assert key.to_jwk()["d"] not in f"{key!r} {public!r} {public.to_jwk()}"


@both
def test_private_key_whose_halves_do_not_match_is_refused(key):
    with pytest.raises(BadKey, match="damaged"):
        PrivateKey.from_jwk({**key.to_jwk(), "d": PrivateKey.generate(alg=key.alg).to_jwk()["d"]})


def test_point_off_the_curve_is_refused():
    with pytest.raises(BadKey, match="damaged"):
        PublicKey.from_jwk({**P256.public().to_jwk(), "y": encoded(b"\1" * 32).decode()})


def test_alg_in_a_jwk_does_not_refuse_the_other_name_of_ed25519():
    key = PublicKey.from_jwk({**ED25519.public().to_jwk(), "alg": "Ed25519"})
    assert key.verifies("EdDSA", b"message", ED25519.sign(b"message"))


def test_empty_actions_stay_empty():
    key = PublicKey.from_jwk({**P256.public().to_jwk(), "actions": []})
    assert PublicKey.from_jwk(key.to_jwk()).actions == frozenset()


@pytest.mark.parametrize(
    ("document", "named"),
    [
        ({"keys": [P256.to_jwk()]}, "private key"),
        ({"keys": [P256.public().to_jwk()] * 2}, "two keys"),
        ({"keys": []}, "at least one"),
        ({"kty": "oct", "k": "c2VjcmV0", "kid": "shared"}, "only P-256"),
        ({**P256.public().to_jwk(), "crv": "P-384"}, "only P-256"),
        ({**P256.public().to_jwk(), "kid": ""}, "kid"),
        ({**P256.public().to_jwk(), "actions": "open"}, "actions"),
        ([], "JSON object"),
    ],
)
def test_unusable_key_set_is_explained_without_its_secrets(document, named):
    with pytest.raises(BadKey, match=named) as refusal:
        key_set(document)
    assert P256.to_jwk()["d"] not in str(refusal.value)


@both
@pytest.mark.parametrize("name", ["kty", "crv", "x", "y", "d", "kid", "actions"])
def test_any_value_in_a_jwk_is_refused_or_leaves_the_key_as_it_was(key, name):
    signature = key.sign(b"message")

    @given(any_json)
    def check(value):
        for load, jwk in ((PublicKey.from_jwk, key.public().to_jwk()), (PrivateKey.from_jwk, key.to_jwk())):
            try:
                loaded = load({**jwk, name: value})
            except BadKey:
                continue
            public = loaded.public() if isinstance(loaded, PrivateKey) else loaded
            assert PublicKey.from_jwk(public.to_jwk()).verifies(key.alg, b"message", signature)

    check()


RECORD = {"gateway": "store-17", "doors": ["front"], "keys": [P256.public().to_jwk()]}


def test_enrolment_record_survives_export():
    assert Enrolment.from_dict(RECORD).to_dict() == RECORD


@pytest.mark.parametrize("gateway", ["", "a/b", "+", "#", "a b", "a\n", "x" * 65])
def test_gateway_id_cannot_reach_into_other_topics(gateway):
    with pytest.raises(ValueError, match="gateway"):
        Enrolment.from_dict({**RECORD, "gateway": gateway})


@given(st.sampled_from(list(RECORD)), any_json)
def test_any_value_in_an_enrolment_record_is_refused_or_kept(name, value):
    try:
        enrolment = Enrolment.from_dict({**RECORD, name: value})
    except ValueError:
        return
    assert enrolment.to_dict()[name] == value
