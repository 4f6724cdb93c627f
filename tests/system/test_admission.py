"""What the running gateway answers to each kind of token, and that a refusal releases nothing."""

import json
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from gateway.protocol.keys import PrivateKey
from tests.support.store import GATEWAY_ID, Store
from tests.support.waiting import wait_for

OPEN_ONLY = PrivateKey.generate("open-only", "Ed25519")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("store"), door={"pulse_s": 0.3}) as store:
        keys = [store.key.public().to_jwk(), OPEN_ONLY.public().to_jwk()]
        (store.folder / "cloud.jwks").write_text(json.dumps({"keys": keys}))
        yield store.start()


@pytest.fixture
def store(running):
    wait_for(lambda: not running.door.released and running.status()["doors"]["front"]["lock"] == "locked")
    running.board.drain_requests()
    return running


def pulses(store):
    return [request.length_s for request in store.board.requests if request.kind == "pulse"]


def test_open_is_confirmed_by_the_lock_and_stored(store):
    status, token = store.post(
        f"\r\n {store.sign(jti='order-1', sub='顾客-1', aud=[GATEWAY_ID], extra={})} \n"
    )
    result = store.read(token)
    assert status == 200
    assert (
        result.items()
        >= {"iss": GATEWAY_ID, "command_id": "order-1", "sub": "顾客-1", "door": "front"}.items()
    )
    assert (result["outcome"], result["evidence"]) == ("confirmed", "lock")
    assert set(result["timings_ms"]) == {"verify", "commit", "write", "readback", "total"}
    assert (result["epoch"], result["seq"] > 0) == (store.status()["epoch"], True)
    assert pulses(store) == [pytest.approx(0.3)]
    wait_for(lambda: "order-1" in store.log())
    assert token not in store.log()


def test_copies_at_once_later_and_settled_get_one_result_and_one_pulse(store):
    exp = time.time() + 30
    token = store.sign(jti="copied", exp=exp)
    with ThreadPoolExecutor(8) as pool:
        answers = set(pool.map(store.post, [token] * 8))
    answers |= {store.post(token), store.post(store.sign(jti="copied", iat=exp, exp=exp))}
    assert [status for status, _ in answers] == [200]
    assert len(pulses(store)) == 1


def test_conflict_judges_that_token_alone(store):
    first = store.command(jti="shared", sub="a")
    for other in ({"sub": "b"}, {"door": "back", "sub": "a"}, {"action": "status", "sub": "a"}):
        result = store.command(jti="shared", **other)
        assert (result["outcome"], result["reason"], result.get("seq")) == ("failed", "id_conflict", None)
    assert store.command(jti="shared", sub="a") == first


def test_a_settled_id_never_opens(store):
    exp = time.time() + 30
    settled = store.command(jti="settled", iat=exp, exp=exp)
    assert (settled["outcome"], settled["reason"]) == ("failed", "expired")
    assert store.command(jti="settled", exp=exp) == settled
    assert pulses(store) == []


def test_an_id_from_before_the_journal_is_not_denied(store):
    status, token = store.post(store.sign(iat=time.time() - 3610, exp=time.time() - 3600))
    assert (status, store.read(token)["reason"]) == (504, "journal_lost")


def test_commands_from_several_signers_each_run_once(store):
    tokens = [store.sign(key=key, iat=time.time() - age) for key in (store.key, OPEN_ONLY) for age in (0, 9)]
    assert [store.send(token)["outcome"] for token in tokens * 2] == ["confirmed"] * 8
    assert len(pulses(store)) == 4


@pytest.mark.parametrize(
    ("claims", "reason", "words"),
    [
        (lambda now: {"iat": now - 5, "exp": now}, "expired", "ago"),
        (lambda now: {"iat": now + 40, "exp": now + 50}, "not_yet_valid", "ahead"),
        (lambda now: {"exp": now + 90}, "invalid_command", "the most is 60"),
        (lambda now: {"iat": now * 1000, "exp": now * 1000 + 10_000}, "invalid_command", "milliseconds"),
        (lambda now: {"exp": None}, "invalid_command", "must be numbers"),
        (lambda now: {"exp": str(now + 10)}, "invalid_command", "must be numbers"),
        (lambda now: {"iat": True}, "invalid_command", "must be numbers"),
        (lambda now: {"exp": float("nan")}, "invalid_command", "must be numbers"),
        (lambda now: {"action": "unlock"}, "invalid_command", "action must be"),
        (lambda now: {"action": ["open"]}, "invalid_command", "action must be"),
        (lambda now: {"door": None}, "invalid_command", "needs a door"),
        (lambda now: {"duration_s": 31}, "invalid_command", "max_pulse_s"),
        (lambda now: {"duration_s": 0}, "invalid_command", "duration_s"),
        (lambda now: {"action": "hold_open"}, "invalid_command", "duration_s"),
        (lambda now: {"action": "hold_open", "duration_s": 43_201}, "invalid_command", "duration_s"),
        (lambda now: {"action": "lockdown", "key": OPEN_ONLY}, "not_permitted", "open-only"),
        (lambda now: {"door": "back'; --\n"}, "unknown_door", "no such door"),
    ],
)
def test_a_refusal_is_stored_and_releases_nothing(store, claims, reason, words):
    token = store.sign(**claims(time.time()))
    status, answer = store.post(token)
    result = store.read(answer)
    assert (status, result["outcome"], result["reason"], "seq" in result) == (409, "failed", reason, True)
    assert words in result["detail"]
    assert store.post(token) == (409, answer)
    assert pulses(store) == []


@pytest.mark.parametrize(
    ("spoil", "status", "reason"),
    [
        (lambda store, jti: "", 400, "malformed"),
        (lambda store, jti: b"\xff.\xfe.\x00", 400, "malformed"),
        (lambda store, jti: store.sign(jti=jti + " "), 400, "malformed"),
        (lambda store, jti: store.sign(jti=jti, pad="x" * 6200), 413, "too_large"),
        (lambda store, jti: store.sign(jti=jti, pad="x" * 20_000), 413, "too_large"),
        (lambda store, jti: store.sign(jti=jti, key=PrivateKey.generate("stranger")), 401, "unknown_key"),
        (lambda store, jti: store.sign(jti=jti, key=PrivateKey.generate("cloud-1")), 401, "bad_signature"),
        (lambda store, jti: store.sign(jti=jti, aud=[GATEWAY_ID, "store-18"]), 401, "wrong_gateway"),
    ],
)
def test_a_token_that_is_not_ours_cannot_spoil_an_id(store, spoil, status, reason):
    jti = f"id-{time.monotonic_ns()}"
    code, body = store.post(spoil(store, jti))
    assert (code, json.loads(body)["reason"]) == (status, reason)
    assert pulses(store) == []
    assert store.command(jti=jti)["outcome"] == "confirmed"


def test_status_is_not_stored(store):
    result = store.command("status", None, jti="look")
    assert (result["evidence"], result.get("seq")) == ("status", None)
    assert result["status"]["doors"] == {
        "front": {"lock": "locked", "contact": "closed", "mode": "normal", "alarms": []}
    }
    assert store.command(jti="look")["outcome"] == "confirmed"


def test_health_and_the_openapi_document(store):
    with urllib.request.urlopen(f"{store.url}/healthz") as reply:
        assert json.load(reply) == {"ok": True}
    with urllib.request.urlopen(f"{store.url}/openapi.json") as reply:
        operation = json.load(reply)["paths"]["/v1/commands"]["post"]
    assert set(operation["responses"]) == {"200", "400", "401", "409", "413", "428", "504"}
    assert "application/jose" in operation["requestBody"]["content"]


def test_an_untrusted_clock_challenges_and_ignores_its_own_time(tmp_path):
    with Store(tmp_path, gateway={"clock": "untrusted"}) as store:
        store.start()
        store.clock = lambda: time.time() + 7 * 86400
        claims = {"jti": "night", "exp": store.clock() + 50}
        status, token = store.post(store.sign(**claims))
        old = store.read(token)
        assert (status, old["reason"], old["clock_trusted"], old.get("seq")) == (
            428,
            "nonce_required",
            False,
            None,
        )
        assert store.command(jti="another", nonce=old["nonce"])["outcome"] == "pending"

        store.stop()
        store.start()
        new = store.command(**claims, nonce=old["nonce"])
        assert (new["outcome"], store.door.pulses) == ("pending", 0)
        assert store.command(**claims, nonce=new["nonce"])["outcome"] == "confirmed"

        nonce = store.command(jti="slow")["nonce"]
        assert store.command(jti="slow", nonce=nonce, lifetime=1e-5)["reason"] == "expired"
        assert store.command(iat=claims["exp"], exp=claims["exp"])["reason"] == "journal_lost"
        assert store.door.pulses == 1
