"""The one rule for a store whose release lacks what a command needs: say "upgrade this store".

A store refuses an action that it does not know, so most commands are simply sent, and an opening never
waits for a question. But a store ignores a claim that it does not know. A command that would then do harm
names a feature, and is sent only after a fresh status lists it.
"""

import dataclasses

from gateway.client.exchange import NO_ANSWER
from gateway.client.messages import Result, read_features
from gateway.protocol.names import Feature, Reason, Refusal
from gateway.protocol.tokens import Claims

_UPGRADE = "upgrade this store"
# How the releases so far refuse an action that they do not know, in a command or in a key.
_UNKNOWN_ACTION = ("action must be one of", '"actions" must be a list drawn', "a key has an action that")


def require(feature: str, gateway: str, status: Claims) -> None:
    if feature not in read_features(status):
        raise ValueError(f"the command was not sent, because {gateway} lacks {feature}; {_UPGRADE}")


def with_advice(result: Result) -> Result:
    if result.reason == Reason.INVALID_COMMAND and (result.detail or "").startswith(_UNKNOWN_ACTION):
        return dataclasses.replace(result, detail=f"{_UPGRADE}, which lacks an action: {result.detail}")
    return result


def with_key_set_advice(result: Result) -> Result:
    """Its sender may have no key with which to ask first. An older store refuses it, over MQTT in silence."""
    if result.reason in (NO_ANSWER, Refusal.MALFORMED):
        advice = f"If its status lacks {Feature.KEY_SETS}, {_UPGRADE}"
        return dataclasses.replace(result, detail=f"{result.detail}. {advice}".replace("?.", "?"))
    return result
