"""The keys that the gateway trusts, and whether what one of them signed still counts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from gateway.protocol.keys import PublicKey, set_hash


@dataclass
class TrustedKeys:
    """The parts of a gateway share one of these. `set_keys` replaces its content."""

    keys: Mapping[str, PublicKey]
    version: int = 0
    hash: str = field(init=False)

    def __post_init__(self) -> None:
        self.replace(self.keys, self.version)

    def replace(self, keys: Mapping[str, PublicKey], version: int) -> None:
        self.keys, self.version, self.hash = keys, version, set_hash(keys)


class Signer(NamedTuple):
    """The key that signed something stored. A later key that reuses its `kid` is another signer."""

    kid: str
    x: str

    @classmethod
    def of(cls, key: PublicKey) -> Self:
        return cls(key.kid, key.to_jwk()["x"])

    def refusal(self, trusted: Mapping[str, PublicKey], action: str, door: str | None) -> str | None:
        key = trusted.get(self.kid)
        if key is None or Signer.of(key) != self:
            return f"key {self.kid!r}, which signed it, is no longer trusted"
        return key.refusal(action, door)
