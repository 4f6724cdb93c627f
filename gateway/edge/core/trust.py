"""The keys that the gateway trusts, and whether what one of them signed still counts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from gateway.protocol.keys import PublicKey


@dataclass
class TrustedKeys:
    """The parts of a gateway share one of these. `set_keys` replaces both fields."""

    keys: Mapping[str, PublicKey]
    version: int = 0


class Signer(NamedTuple):
    """The key that signed something stored. A later key that reuses its `kid` is another signer."""

    kid: str
    x: str

    @classmethod
    def of(cls, key: PublicKey) -> Self:
        return cls(key.kid, key.to_jwk()["x"])

    def refusal(self, trusted: Mapping[str, PublicKey], action: str, door: str) -> str | None:
        key = trusted.get(self.kid)
        if key is None or Signer.of(key) != self:
            return f"key {self.kid!r}, which signed it, is no longer trusted"
        return key.refusal(action, door)
