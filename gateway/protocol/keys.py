"""Keys as JWKs: making them, and refusing the ones that would not work or not be safe."""

import fnmatch
import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self, cast

from joserfc.errors import JoseError
from joserfc.jwk import ECKey, OKPKey
from joserfc.jws import JWSRegistry

from gateway.protocol import es256
from gateway.protocol.names import Action

Algorithm = Literal["ES256", "Ed25519"]
DEFAULT_ACTIONS = frozenset({Action.OPEN, Action.STATUS})
MAX_KEY_ID_CHARS = 256
_DOOR_PATTERN = re.compile(r"[\w.:*-]{1,64}")


class BadKey(ValueError):
    """A JWK or JWK set cannot be used. The message says why, and never holds key material."""


@dataclass(frozen=True, kw_only=True)
class _Key:
    kid: str
    alg: Algorithm
    actions: frozenset[str]  # may hold names from a later release, which allow nothing here
    doors: tuple[str, ...] | None = None  # ids and patterns; None means every door
    _key: ECKey | OKPKey = field(repr=False)


class PublicKey(_Key):
    @classmethod
    def from_jwk(cls, jwk: object) -> Self:
        jwk = _as_object(jwk)
        kid = _key_id(jwk.get("kid"))
        if "d" in jwk:
            raise BadKey(
                f"key {kid!r} is a private key; list only its public half (see `door-gateway keys public`)"
            )
        alg, key = _import(jwk, ("x", "y"))
        return cls(kid=kid, alg=alg, actions=_actions(jwk), doors=_doors(jwk), _key=key)

    def to_jwk(self) -> dict[str, Any]:
        jwk: dict[str, Any] = {**self._key.as_dict(private=False), "kid": self.kid}
        if self.actions != DEFAULT_ACTIONS:
            jwk["actions"] = sorted(self.actions)
        if self.doors is not None:
            jwk["doors"] = list(self.doors)
        return jwk

    @property
    def thumbprint(self) -> str:
        """RFC 7638. It stands for the key's material, whatever its name."""
        return self._key.thumbprint()

    @cached_property
    def x(self) -> str:
        """A store keeps this with what the key signed."""
        return str(self.to_jwk()["x"])

    def rights(self) -> dict[str, list[str]]:
        return _rights(sorted(self.actions), self.doors)

    def refusal(self, action: str, door: str | None) -> str | None:
        """Why it may not sign the action for that door, or with None for the whole gateway."""
        if action not in self.actions:
            return f"{action} is not among the actions of key {self.kid!r}"
        if self.doors is None or (door is None and action == Action.STATUS):
            return None
        if door is None:
            return f"key {self.kid!r} is limited to some doors, and this is for the whole gateway"
        if any(fnmatch.fnmatchcase(door, pattern) for pattern in self.doors):
            return None
        return f"this door is not among the doors of key {self.kid!r}"

    def allows(self, action: str, door: str | None) -> bool:
        return self.refusal(action, door) is None

    def verifies(self, alg: str, message: bytes, signature: bytes) -> bool:
        # The key decides the algorithm. The header only has to agree, under either name of Ed25519.
        if ("Ed25519" if alg == "EdDSA" else alg) != self.alg:
            return False
        if self.alg == "ES256":
            return es256.verifies(cast(Any, self._key.raw_value), message, signature)
        return JWSRegistry.algorithms[self.alg].verify(message, signature, self._key)


class PrivateKey(_Key):
    @classmethod
    def generate(
        cls,
        kid: str | None = None,
        alg: Algorithm = "ES256",
        actions: Iterable[str] = DEFAULT_ACTIONS,
        doors: Iterable[str] | None = None,
    ) -> Self:
        key = ECKey.generate_key("P-256") if alg == "ES256" else OKPKey.generate_key("Ed25519")
        return cls.from_jwk({**key.as_dict(private=True), "kid": kid, **_rights(actions, doors)})

    @classmethod
    def from_jwk(cls, jwk: object) -> Self:
        """A key without a `kid` is named by its thumbprint."""
        jwk = _as_object(jwk)
        if "d" not in jwk:
            raise BadKey('this is not a private JWK: it has no "d" (`door-gateway keys` makes one)')
        alg, key = _import(jwk, ("x", "y", "d"))
        kid = key.thumbprint() if jwk.get("kid") is None else _key_id(jwk["kid"])
        private = cls(kid=kid, alg=alg, actions=_actions(jwk), doors=_doors(jwk), _key=key)
        # joserfc takes an Ed25519 key's "x" on trust, and it is "x" that gateways are given.
        if not private.public().verifies(alg, b"", private.sign(b"")):
            raise BadKey("the key is damaged: its public and private halves do not match; export it again")
        return private

    def to_jwk(self) -> dict[str, Any]:
        return {**self.public().to_jwk(), "d": self._key.as_dict(private=True)["d"]}

    def public(self) -> PublicKey:
        jwk = {**self._key.as_dict(private=False), "kid": self.kid, **_rights(self.actions, self.doors)}
        return PublicKey.from_jwk(jwk)

    def sign(self, message: bytes) -> bytes:
        """The signature in JWS form: for ES256, `r` and `s` in 64 bytes."""
        if self.alg == "ES256":
            return es256.sign(cast(Any, self._key.raw_value), message)
        return JWSRegistry.algorithms[self.alg].sign(message, self._key)


def key_list(jwks: object) -> dict[str, PublicKey]:
    """A list of public JWKs, by key id."""
    if not isinstance(jwks, list) or not jwks:
        raise BadKey('"keys" must be a list of at least one public JWK')
    keys: dict[str, PublicKey] = {}
    for jwk in jwks:
        key = PublicKey.from_jwk(jwk)
        if key.kid in keys:
            raise BadKey(f"two keys have the kid {key.kid!r}; give each its own")
        keys[key.kid] = key
    return keys


def key_set(document: object) -> dict[str, PublicKey]:
    """The keys of a JWK set. A lone JWK counts as a set of one."""
    document = _as_object(document)
    return key_list([document] if "kty" in document else document.get("keys"))


def set_hash(keys: Mapping[str, PublicKey]) -> str:
    """Equal for sets with the same names, material and rights, in any order."""
    listed = [
        [kid, key.thumbprint, sorted(key.actions), None if key.doors is None else sorted(key.doors)]
        for kid, key in sorted(keys.items())
    ]
    return hashlib.sha256(json.dumps(listed, separators=(",", ":")).encode()).hexdigest()[:32]


def _as_object(value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise BadKey('expected a JSON object: a JWK, or a set such as {"keys": [...]}')
    return value


def _key_id(kid: object) -> str:
    if not isinstance(kid, str) or not 0 < len(kid) <= MAX_KEY_ID_CHARS:
        raise BadKey(f'every key needs a "kid": a name of 1 to {MAX_KEY_ID_CHARS} characters')
    return kid


def _actions(jwk: Mapping[str, Any]) -> frozenset[str]:
    if "actions" not in jwk:
        return DEFAULT_ACTIONS
    actions = jwk["actions"]
    if not isinstance(actions, list) or not all(isinstance(action, str) for action in actions):
        raise BadKey(f'"actions" must be a list drawn from: {", ".join(Action)}')
    return frozenset(actions)


def _doors(jwk: Mapping[str, Any]) -> tuple[str, ...] | None:
    if "doors" not in jwk:
        return None
    doors = jwk["doors"]
    if not isinstance(doors, list) or not all(
        isinstance(d, str) and _DOOR_PATTERN.fullmatch(d) for d in doors
    ):
        raise BadKey('"doors" must be a list of door ids or patterns, such as ["front", "locker-*"]')
    return tuple(doors)


def _rights(actions: Iterable[str], doors: Iterable[str] | None) -> dict[str, list[str]]:
    return {"actions": list(actions)} | ({} if doors is None else {"doors": list(doors)})


def _import(jwk: Mapping[str, Any], numbers: tuple[str, ...]) -> tuple[Algorithm, ECKey | OKPKey]:
    # Only the numbers are passed on, so that a JWK's `alg` cannot refuse the other name of Ed25519.
    bare = {name: jwk[name] for name in ("kty", "crv", *numbers) if name in jwk}
    try:
        match bare:
            case {"kty": "EC", "crv": "P-256"}:
                return "ES256", ECKey.import_key(bare)
            case {"kty": "OKP", "crv": "Ed25519"}:
                return "Ed25519", OKPKey.import_key(bare)
    except (JoseError, ValueError, TypeError, KeyError):
        raise BadKey("a key's numbers are missing or damaged; export it again") from None
    raise BadKey('only P-256 ("kty": "EC") and Ed25519 ("kty": "OKP") keys are supported')
