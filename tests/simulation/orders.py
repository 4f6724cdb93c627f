"""What the store may have held at each moment, and what it surely held, from the tokens that it was sent."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from tests.simulation.spans import Spans
from tests.simulation.world import CLOUD_KEY
from tests.support.store import GATEWAY_ID

VERSIONS = {"set_keys": "keys_version", "configure": "config_version", "set_schedule": "schedule_version"}


@dataclass(slots=True, eq=False)
class Order:
    """A command that stores something. It may have acted once sent, and surely has once confirmed."""

    claims: dict
    key: object
    sent_at: float
    confirmed_at: float = math.inf
    version: int = 0


class Mode(NamedTuple):
    """One token of a lockdown or a resume. It can act between `start` and `end`."""

    start: float
    end: float
    sure: bool
    first_sent: float


AT_FIRST = Order({"keys": [CLOUD_KEY.public().to_jwk()], "settings": {}}, CLOUD_KEY, -math.inf, -math.inf)


class Orders:
    def __init__(self, record):
        self.lockdowns, self.resumes = defaultdict(list), defaultdict(list)  # by door
        self.first_sent = {}
        self._record = record
        self._stored = defaultdict(dict)  # by action and door or credential, then by id
        for delivery, claims in record.sent:
            if not delivery.refusal:
                self.first_sent.setdefault(claims["jti"], delivery.at)
                if claims["action"] in ("lockdown", "resume"):
                    self._note_mode(delivery, claims)
                elif claims["action"] in ("grant", "revoke", *VERSIONS):
                    self._note_order(delivery, claims)
        self.locked_down = {door: self._surely_locked_down(door) for door in record.doors}
        self.maybe_locked_down = {door: self._maybe_locked_down(door) for door in record.doors}

    def of(self, action, subject=None):
        """The subject is a credential or a schedule's door. An order that `failed` did nothing."""
        return list(self._stored[action, subject].values())

    def in_force(self, action, start, end, door=None):
        """Each version that the gateway may have had in that time."""
        sent = [AT_FIRST, *(each for each in self._stored[action, door].values() if each.sent_at <= end)]
        lowest = max(each.version for each in sent if each.confirmed_at < start)
        return [each for each in sent if each.version >= lowest]

    def trusts(self, key, start, end):
        """The answers that may be true in that time. A key is its material, whatever its `kid`."""
        if key is CLOUD_KEY:
            return {True}
        x = key.public().to_jwk()["x"]
        sets = self.in_force("set_keys", start, end)
        return {any(jwk["x"] == x for jwk in each.claims["keys"]) for each in sets}

    def is_ours(self, delivery, claims):
        """The answers that may be true."""
        ours = claims.get("aud", GATEWAY_ID) == GATEWAY_ID
        return self.trusts(delivery.key, delivery.at, delivery.at) if ours else {False}

    def pulses_s(self, door, start, end):
        """Each `pulse_s` that the door may have had in that time, the shortest first."""
        tables = (each.claims["settings"].get("doors", {}) for each in self.in_force("configure", start, end))
        return sorted({each.get(door.name, {}).get("pulse_s", door.settings.pulse_s) for each in tables})

    def acts_until(self, delivery, claims):
        """A token acts before its answer, before its id's result, and in the process that took it."""
        result_at, _ = self._record.results.get(claims["jti"], (math.inf, None))
        return min(delivery.answered_at or math.inf, delivery.life.ended_at, result_at)

    def _note_order(self, delivery, claims):
        name, action = claims["jti"], claims["action"]
        at, result = self._record.results.get(name, (delivery.answered_at, delivery.answer or {}))
        permitted = delivery.key is CLOUD_KEY or action in delivery.key.public().actions
        if permitted and result.get("outcome") != "failed" and claims.get("exp", math.inf) > claims["iat"]:
            new = Order(claims, delivery.key, delivery.at, version=claims.get(VERSIONS.get(action), 0))
            order = self._stored[action, claims.get("credential", claims.get("door"))].setdefault(name, new)
            if result.get("outcome") == "confirmed":
                order.confirmed_at = min(order.confirmed_at, at)

    def _note_mode(self, delivery, claims):
        if delivery.at <= (end := self.acts_until(delivery, claims)):
            at, result = self._record.results.get(claims["jti"], (None, {}))
            sure = at == end and result["outcome"] == "confirmed" and result.get("door") == claims.get("door")
            modes = self.lockdowns if claims["action"] == "lockdown" else self.resumes
            for door in [claims["door"]] if "door" in claims else self._record.doors:
                modes[door].append(Mode(delivery.at, end, sure, self.first_sent[claims["jti"]]))

    def _surely_locked_down(self, door):
        """From a confirmed lockdown until any resume that might have run after it."""
        resumes = self.resumes[door]
        return Spans(
            (each.end, min((r.start for r in resumes if r.end >= each.first_sent), default=math.inf))
            for each in self.lockdowns[door]
            if each.sure
        )

    def _maybe_locked_down(self, door):
        resumes = [each for each in self.resumes[door] if each.sure]
        return Spans(
            (each.start, min((r.end for r in resumes if r.first_sent > each.end), default=math.inf))
            for each in self.lockdowns[door]
        )
