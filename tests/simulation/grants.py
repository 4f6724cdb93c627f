"""What the contract allowed the gateway to write, worked out from the tokens that it was sent."""

import math
from collections import defaultdict
from dataclasses import dataclass

from tests.simulation.spans import Spans
from tests.simulation.world import START_OF_TIME, Delivery
from tests.support.store import GATEWAY_ID

WATCHED = ("relay_did_not_switch", "lock_did_not_release")
HOLD_LINK_S = 10
EXIT_WAIT_S = 2.5


@dataclass(slots=True, eq=False)
class Grant:
    """Leave for one write, given by a token or by a press of a releasing exit button."""

    id: str
    action: str
    start: float
    end: float  # no write can be for it after this
    seconds: float
    writes: list  # the places of the writes that may be for it
    delivery: Delivery | None = None


class Grants:
    def __init__(self, record):
        self.by_door = {name: [] for name in record.doors}
        self.lockdowns = defaultdict(list)  # by door: from when it was sent until its answer, and the outcome
        self.resumes = defaultdict(list)
        self.first_sent = {}
        self._record = record
        self._challenges = {
            each.answer["nonce"]: each for each, _ in record.sent if each.answer and "nonce" in each.answer
        }
        ours = [(each, claims) for each, claims in record.sent if self.is_ours(each, claims)]
        for delivery, claims in ours:
            self.first_sent.setdefault(claims["jti"], delivery.at)
            if claims["action"] in ("lockdown", "resume"):
                self._note_mode(delivery, claims)
        self.locked_down = {name: self._surely_locked_down(name) for name in record.doors}
        for delivery, claims in ours:
            if grant := self._grant(delivery, claims, first=self.first_sent[claims["jti"]] == delivery.at):
                self.by_door[claims["door"]].append(grant)
        for door in record.doors.values():
            if (button := door.settings.exit_button) and button.releases:
                self.by_door[door.name] += (self._exit(door, *press) for press in door.pressed)

    def is_ours(self, delivery, claims):
        return delivery.token not in self._record.world.forged and claims["aud"] == GATEWAY_ID

    def _ends_at(self, delivery, claims):
        """A token acts before its answer, before its id's result, and in the process that took it."""
        result_at, _ = self._record.results.get(claims["jti"], (math.inf, None))
        return min(delivery.answered_at or math.inf, delivery.life.ended_at, result_at)

    def _note_mode(self, delivery, claims):
        if delivery.at <= (end := self._ends_at(delivery, claims)):
            _, result = self._record.results.get(claims["jti"], (None, {}))
            sure = result.get("outcome") == "confirmed" and result.get("door") == claims.get("door")
            sure &= self._record.results.get(claims["jti"], (None,))[0] == end
            modes = self.lockdowns if claims["action"] == "lockdown" else self.resumes
            for door in [claims["door"]] if "door" in claims else self._record.doors:
                modes[door].append((delivery.at, end, sure, claims["jti"]))

    def _surely_locked_down(self, door):
        """From a confirmed lockdown until any resume that might have run after it."""
        first_sent = self.first_sent
        return Spans(
            (end, min((s for s, e, *_ in self.resumes[door] if e >= first_sent[name]), default=math.inf))
            for _, end, sure, name in self.lockdowns[door]
            if sure
        )

    def _grant(self, delivery, claims, first):
        action, door = claims["action"], self._record.doors.get(claims.get("door"))
        if action not in ("open", "hold_open") or door is None or delivery.retained:
            return None
        seconds = claims.get("duration_s", door.settings.pulse_s)
        too_long = action == "open" and seconds > door.settings.max_pulse_s
        if too_long or not 0 < claims["exp"] - claims["iat"] <= 60.001:
            return None
        _, result = self._record.results.get(claims["jti"], (None, None))
        if _denies(result) or _denies(delivery.answer):
            return None
        if (end := self._ends_at(delivery, claims)) < delivery.at:
            return None
        locked_down = self.locked_down[door.name]
        writes = [
            place
            for place in door.writes_between(delivery.at, end)
            if self._fresh(delivery, claims, first, at := door.writes[place].time)
            and not locked_down.touches(at, at)
        ]
        return Grant(claims["jti"], action, delivery.at, end, seconds, writes, delivery)

    def _fresh(self, delivery, claims, first, at):
        record, iat, exp = self._record, claims["iat"], claims["exp"]
        challenge = self._challenges.get(claims.get("nonce"))
        if challenge and challenge.life is delivery.life and at < challenge.answered_at + exp - iat:
            return True
        if at < record.faults.trusted_from:
            return False
        # A step of the clock may bring a deadline forward, but never put it off. A repeat of an id may
        # have waited for the first, and so have met any of the clock's readings since.
        on_arrival = record.clock_errors(delivery.at, delivery.at + 1e-3 if first else at)
        now = START_OF_TIME + at - 1e-6
        in_time = any(iat - 5.001 <= now + error < exp for error in on_arrival)
        return in_time and now + record.clock_errors(at, at)[0] < exp

    def _exit(self, door, pressed_at, let_go_at):
        troubled = (door.link_trouble | self._record.stalled).touches(pressed_at, let_go_at + EXIT_WAIT_S)
        end = let_go_at + EXIT_WAIT_S + (6 if troubled else 0)
        writes = list(door.writes_between(pressed_at, end))
        return Grant(f"exit {door.name} {pressed_at}", "exit", pressed_at, end, door.settings.pulse_s, writes)


def first_pulse_s(door, grant):
    hold_s = min(grant.seconds, HOLD_LINK_S, max(door.settings.pulse_s, 2))
    return hold_s if grant.action == "hold_open" else grant.seconds


def _denies(answer):
    """Whether an answer says that nothing was written."""
    if answer is None:
        return False
    reason = answer.get("reason")
    return reason in ("nonce_required", "journal_lost") or (
        answer["outcome"] == "failed" and reason not in WATCHED
    )


def unmatched(candidates):
    """Give each write an id of its own from its candidates. Returns the writes that can have none."""
    owners = {}

    def place(write, tried):
        ids = candidates[write]
        chosen = next((name for name in ids if name not in owners), None)
        for name in ids if chosen is None else ():
            if name not in tried:
                tried.add(name)
                if place(owners[name], tried):
                    chosen = name
                    break
        if chosen is not None:
            owners[chosen] = write
        return chosen is not None

    return [write for write in candidates if not place(write, set())]
