"""A signed set of keys. It does not expire and anybody may deliver it, so only its version stops a replay."""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple

from gateway.protocol import tokens
from gateway.protocol.commands import Command, InvalidClaims, verify_command
from gateway.protocol.keys import BadKey, PublicKey, key_list
from gateway.protocol.names import Action, Kind, Refusal
from gateway.protocol.tokens import Token, TokenRejected


class KeySet(NamedTuple):
    id: str  # the `command_id` of its result
    version: int
    keys: dict[str, PublicKey]

    @classmethod
    def of(cls, command: Command) -> "KeySet":
        """Raises InvalidClaims."""
        if (version := command.integer("keys_version")) is None:
            raise InvalidClaims("set_keys needs keys_version, an integer")
        try:
            keys = key_list(command.claims.get("keys"))
        except BadKey as error:
            raise InvalidClaims(str(error)) from None
        if all(key.refusal(Action.SET_KEYS, None) for key in keys.values()):
            raise InvalidClaims(
                "no key in the new set has set_keys among its actions and every door, "
                "so none could rotate again"
            )
        return cls(command.id, version, keys)


def read_key_set(text: str) -> KeySet:
    """What a token says. Only a store can check its signature. Raises ValueError."""
    try:
        return KeySet.of(_as_command(tokens.parse(text.encode(), Kind.KEYS), None))
    except TokenRejected as error:
        raise ValueError(f"not a token from `door-gateway keys sign-set`: {error.detail}") from None


def verify_command_or_key_set(data: bytes, gateway_id: str, trusted: Mapping[str, PublicKey]) -> Command:
    """Raises TokenRejected."""
    try:
        return verify_command(data, gateway_id, trusted)
    except TokenRejected as refusal:
        try:
            token = tokens.parse(data, Kind.KEYS)
        except TokenRejected:
            raise refusal from None
    key = token.verify(trusted)
    if token.claims.get("aud") not in (None, gateway_id, [gateway_id]):
        raise TokenRejected(Refusal.WRONG_GATEWAY, "aud must be absent, or this gateway's id")
    return _as_command(token, key)


def _as_command(token: Token, key: PublicKey | None) -> Command:
    name = f"keys-{hashlib.sha256(token.signed).hexdigest()[:32]}"
    return Command(id=name, action=Action.SET_KEYS.value, key=key, is_key_set=True, claims=token.claims)
