"""A fuzzing target for the parsers written here. `make fuzz` runs it under atheris.

The first byte picks the parser. Each may refuse its input in its own way; anything else is a finding.
"""

import contextlib
import functools
import json
import re
import sys
import tempfile
from pathlib import Path

if __name__ == "__main__":
    import atheris

    instrumented = atheris.instrument_imports(include=["gateway", "firmware_sim"])
else:
    instrumented = contextlib.nullcontext()

with instrumented:
    from evdev import InputEvent
    from joserfc.util import urlsafe_b64encode

    from firmware_sim import Site
    from firmware_sim.readers.keyboard import EVENT
    from gateway.edge.config.model import load_config
    from gateway.edge.core.freshness import Nonces, Now, judge_freshness
    from gateway.edge.hardware.readers.cards import CardFormat
    from gateway.edge.hardware.readers.decoder import Decoder
    from gateway.edge.hardware.readers.key_events import Keys
    from gateway.errors import UserError
    from gateway.protocol import tokens
    from gateway.protocol.codes import check_code
    from gateway.protocol.commands import InvalidClaims, verify_command
    from gateway.protocol.enrolment import Enrolment
    from gateway.protocol.keys import PrivateKey
    from gateway.protocol.names import MAX_TOKEN_BYTES, Action, Kind
    from tests.support.actions import ACTIONS
    from tests.support.programs import ROOT

KEY = PrivateKey.generate("cloud-1", "Ed25519", list(Action))
PUBLIC = KEY.public()
HEADER = urlsafe_b64encode(json.dumps({"alg": KEY.alg, "kid": KEY.kid, "typ": Kind.COMMAND}).encode())
CLAIMS = {
    "jti": "id",
    "aud": "store-17",
    "iat": 1,
    "exp": 9,
    "action": "open",
    "door": "front",
    "nonce": "1.a",
}


def token(data):
    try:
        command = verify_command(data, "store-17", {KEY.kid: PUBLIC})
    except tokens.TokenRejected:
        return
    for trusted in (True, False):
        judge_freshness(command, Now(0, 5, trusted), Nonces(b"secret"))
    detail = command.key.refusal(command.action or "", command.door) if command.action in ACTIONS else None
    try:
        if command.action in ACTIONS and not command.flaw:
            ACTIONS[command.action].read_claims(command)
    except InvalidClaims as error:
        detail = str(error)
    echo = {"command_id": command.id, "subject": command.subject, "detail": detail}
    assert len(tokens.sign(Kind.RESULT, echo, KEY)) < MAX_TOKEN_BYTES - 500, (
        "its result would not fit a token"
    )


def signed_claims(data):
    """Reaches what lies behind the signature."""
    signed = HEADER + b"." + urlsafe_b64encode(data)
    token(tokens.assemble(signed, KEY.sign(signed)).encode())


def keys(data):
    for build in (Enrolment.from_dict, PrivateKey.from_jwk):
        with contextlib.suppress(ValueError, RecursionError):
            build(json.loads(data))


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory()


def config(data):
    (path := Path(_folder().name, "gateway.toml")).write_bytes(data)
    with contextlib.suppress(UserError):
        load_config(path)


def board_bytes(data):
    for kind in ("waveshare", "lc", "eletechsup", "lcus", "numato"):
        bus = Site(clock=float).add_bus("bus")
        bus.add_board("main", kind)
        bus.connect().receive(data)


def reader_bytes(data):
    """The byte 0xFE stands for a pause. Only what was sent is reported, and the next good code is read."""
    sent = data.replace(b"\xfe", b"").decode("latin-1")
    for digits in ("pin", "card"):
        decoder, codes, now = Decoder(len, digits=digits, passes=True, pause_s=0.1), [], 0
        for burst in data.split(b"\xfe"):
            codes += decoder.feed(burst, now) + decoder.silence(now := now + 0.2)
        for code in codes:
            assert code.text in sent
            if code.kind == "pass":
                assert re.fullmatch(r"[\w-]+\.[\w-]+\.[\w-]+", code.text, re.ASCII)
            else:
                assert check_code(code.kind, code.text) == code.text
        decoder.silence(now + 2)
        (code,) = decoder.feed(b"4815162342\r", now + 20)
        assert (code.kind, code.text) == (digits, "4815162342")


def key_events(data):
    whole = data[: len(data) - len(data) % EVENT.size]
    reader_bytes(Keys().text([InputEvent(*fields) for fields in EVENT.iter_unpack(whole)], 0))


def osdp_card(data):
    """The first byte is the number of bits."""
    for raw in (True, False):
        try:
            number = str(CardFormat().from_bits(data[1:65], int.from_bytes(data[:1]), raw))
        except ValueError:
            continue
        assert check_code("card", number) == number


SEEDS = {
    reader_bytes: [
        tokens.sign(Kind.PASS, CLAIMS, KEY).encode() + b"\r\n",
        b"12\xfe*1\xfe2\xfe3456#0004211337",
    ],
    key_events: [b"".join(EVENT.pack(0, 0, 1, key, 1) for key in (2, 3, 4, 79, 80, 81, 28, 42, 18, 58))],
    osdp_card: [bytes.fromhex("1A 80 80 00 80"), bytes([136]) + b"\xff" * 17],
    token: [tokens.sign(Kind.COMMAND, CLAIMS, KEY).encode()],
    signed_claims: [
        json.dumps(CLAIMS).encode(),
        json.dumps({**CLAIMS, "action": "set_keys", "keys_version": 1, "keys": [PUBLIC.to_jwk()]}).encode(),
    ],
    keys: [
        json.dumps({"gateway": "store-17", "doors": [], "keys": [PUBLIC.to_jwk()], **KEY.to_jwk()}).encode()
    ],
    config: [
        (ROOT / "config" / f"{name}.toml").read_bytes() for name in ("waveshare", "gpio", "lcus", "readers")
    ],
    board_bytes: [bytes.fromhex("01 05 02 00 00 07 8D B0"), b"relay on 0\r", bytes.fromhex("A0 01 01 A2")],
}
PARSERS = list(SEEDS)


def fuzz(data):
    if data:
        PARSERS[data[0] % len(PARSERS)](data[1:])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, parser in enumerate(PARSERS):
            for index, seed in enumerate(SEEDS[parser]):
                Path(corpus, f"{number}-{index}").write_bytes(bytes([number]) + seed)
        atheris.Setup([*sys.argv, corpus], fuzz)
        atheris.Fuzz()
