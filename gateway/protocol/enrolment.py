"""What the cloud keeps about a store."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from gateway.protocol.keys import PublicKey, key_list

# Ids become MQTT topic levels and log words, so they hold no separator, wildcard or space.
NAME = re.compile(r"[\w.:-]{1,64}")
NAME_RULE = "1 to 64 letters, digits or . _ : -"


@dataclass(frozen=True, kw_only=True)
class Enrolment:
    """A gateway's id, its doors, and the public keys that may sign for it."""

    gateway: str
    doors: tuple[str, ...]
    keys: Mapping[str, PublicKey]

    @classmethod
    def from_dict(cls, record: object) -> Self:
        """Raises ValueError."""
        if not isinstance(record, Mapping):
            raise ValueError('an enrolment record is a JSON object with "gateway", "doors" and "keys"')
        gateway, doors = record.get("gateway"), record.get("doors")
        if not isinstance(gateway, str) or not NAME.fullmatch(gateway):
            raise ValueError(f'"gateway" must be the gateway\'s id: {NAME_RULE}')
        if not isinstance(doors, list) or not all(isinstance(door, str) for door in doors):
            raise ValueError('"doors" must be a list of door ids')
        return cls(gateway=gateway, doors=tuple(doors), keys=key_list(record.get("keys")))

    def to_dict(self) -> dict[str, Any]:
        keys = [key.to_jwk() for key in self.keys.values()]
        return {"gateway": self.gateway, "doors": list(self.doors), "keys": keys}
