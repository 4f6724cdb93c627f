"""Judging whether a store's status still holds. No I/O: the time is passed in."""

from collections import OrderedDict
from dataclasses import replace

from gateway.client import messages
from gateway.client.messages import Status
from gateway.client.request import within
from gateway.protocol import tokens

# A gateway sends its status every 30 s.
STALE_AFTER_S = 90.0


class Presence:
    """`now` is the monotonic clock, and `arrived_at` is seconds since 1970."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[object, int]] = {}
        # The online stores, the longest silent first: when each was heard, its token, and its `as_of`.
        self._online: OrderedDict[str, tuple[float, str, float | None]] = OrderedDict()

    def judge(self, status: Status, arrived_at: float, now: float) -> Status | None:
        """None for a status that is older than one already seen."""
        # The will was signed at connect, so it may rightly be old, and its `iat` is not when the store left.
        if status.online and status.seq is not None:
            # From one run of the gateway to the next, `seq` goes back if a card's image was restored.
            run = status.epoch, status.claims.get("run")
            latest_run, seq = self._latest.get(status.gateway, (None, 0))
            if run == latest_run and status.seq < seq:
                return None
            self._latest[status.gateway] = (run, status.seq)
        signed_at = status.claims.get("iat")
        dated = status.online and status.claims.get("clock_trusted") is True and within(signed_at, 0, 2**35)
        as_of = arrived_at if not status.retained else signed_at if dated else None
        self._online.pop(status.gateway, None)
        if as_of is not None and arrived_at - as_of > STALE_AFTER_S:
            return replace(status, online=False, stale=True, as_of=as_of)
        if status.online:
            self._online[status.gateway] = (now, status.token, as_of)
        return replace(status, as_of=as_of)

    def next_silent(self, now: float, listening_since: float) -> Status | None:
        """The last status of a store that fell silent without a will, marked as stale. Once for each."""
        if not self._online:
            return None
        gateway, (heard_at, token, as_of) = next(iter(self._online.items()))
        if now < max(heard_at, listening_since) + STALE_AFTER_S:
            return None
        del self._online[gateway]
        status = messages.read_status(tokens.stored_claims(token), token.encode(), retained=False)
        return replace(status, online=False, stale=True, as_of=as_of)

    def forget(self, gateway: str) -> None:
        self._latest.pop(gateway, None)
        self._online.pop(gateway, None)
