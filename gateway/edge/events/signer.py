"""Signing the gateway's messages."""

from functools import cached_property

from joserfc.jwk import ECKey

from gateway.edge.core.messages import Stamp
from gateway.edge.system.clock import Clock
from gateway.protocol import tokens
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Kind
from gateway.protocol.tokens import Claims


class MessageSigner:
    def __init__(self, gateway_id: str, key: PrivateKey, clock: Clock) -> None:
        self.gateway_id = gateway_id
        self._key = key
        self._clock = clock

    @cached_property
    def enc_key(self) -> ECKey:
        """Codes are encrypted for this key. It comes from the signing key, so it needs no file."""
        secret = self._key.to_jwk()["d"]
        return ECKey.derive_key(secret, "P-256", kdf_options={"info": b"door-gateway enc_key"})

    def stamp(self) -> Stamp:
        return Stamp(self.gateway_id, round(self._clock.wall(), 3), self._clock.trusted)

    def sign(self, kind: Kind, claims: Claims) -> str:
        return tokens.sign(kind, claims, self._key)
