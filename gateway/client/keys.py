"""The cloud's signing key, and the records by which it knows gateways."""

import asyncio
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

from gateway.common.files import read_json
from gateway.protocol import tokens
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.key_sets import read_key_set
from gateway.protocol.keys import PrivateKey, key_list, key_set
from gateway.protocol.names import MAX_TOKEN_BYTES, MAX_VERSION, Kind

_SIGNATURE_BYTES = 64


class Signer(Protocol):
    """Holds a cloud key, or reaches the KMS that does."""

    @property
    def kid(self) -> str:
        """The name under which gateways trust the key."""

    @property
    def alg(self) -> str:
        """`ES256` or `Ed25519`."""

    def sign(self, message: bytes, /) -> bytes:
        """The 64-byte signature of the unhashed message. May block: it is called on a worker thread.

        For ES256 a KMS usually returns DER. Take it apart with cryptography's `decode_dss_signature`
        and return `r.to_bytes(32) + s.to_bytes(32)`.
        """


def load_signer(path: Path | str) -> Signer:
    """A private JWK file. Raises UserError."""
    return read_json(Path(path), PrivateKey.from_jwk)


def load_enrolment(path: Path | str) -> Enrolment:
    """An enrolment record's file. Raises UserError."""
    return read_json(Path(path), Enrolment.from_dict)


def sign(signer: Signer, kind: Kind, claims: tokens.Claims) -> str:
    """Blocks for as long as the signer does."""
    signed = tokens.signing_input(kind, claims, kid=signer.kid, alg=signer.alg)
    signature = signer.sign(signed)
    if len(signature) != _SIGNATURE_BYTES:
        raise ValueError(
            f"the signer returned {len(signature)} bytes, not {_SIGNATURE_BYTES}; "
            "turn a DER signature into r and s of 32 bytes each"
        )
    token = tokens.assemble(signed, signature)
    if len(token) > MAX_TOKEN_BYTES:
        raise ValueError(f"the token takes {len(token)} bytes, and may take {MAX_TOKEN_BYTES}")
    return token


def key_claims(keys: Mapping[str, Any] | Iterable[Mapping[str, Any]], keys_version: int) -> tokens.Claims:
    if type(keys_version) is not int or not 1 <= keys_version < 2 * MAX_VERSION:
        raise ValueError(
            "the keys' version must be a whole number above the gateway's current one, and below 2^53"
        )
    # Parsed first, so that a private key given by mistake never leaves this process.
    parsed = key_set(keys) if isinstance(keys, Mapping) else key_list(list(keys))
    return {"keys": [key.to_jwk() for key in parsed.values()], "keys_version": keys_version}


def sign_key_set(
    signer: Signer, keys: Mapping[str, Any] | Iterable[Mapping[str, Any]], *, keys_version: int
) -> str:
    """A token that replaces the keys of any store that lets the signer `set_keys`. Raises ValueError."""
    token = sign(signer, Kind.KEYS, {"iat": int(time.time()), **key_claims(keys, keys_version)})
    read_key_set(token)  # A set that every store would refuse must not wait in a safe.
    return token


async def sign_command(signer: Signer, claims: tokens.Claims) -> str:
    if isinstance(signer, PrivateKey):
        return sign(signer, Kind.COMMAND, claims)  # Quicker than the trip to a thread.
    return await asyncio.to_thread(sign, signer, Kind.COMMAND, claims)
