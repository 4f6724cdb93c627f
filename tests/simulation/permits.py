"""What the contract allowed the gateway to write, for commands and for the exit button."""

from dataclasses import dataclass, field

# These failures follow a write. Any other says that nothing was written.
WATCHED = ("relay_did_not_switch", "lock_did_not_release")
HOLD_LINK_S = 10
EXIT_WAIT_S = 2.5


@dataclass(slots=True, eq=False)
class Permit:
    """Leave for one write, given by a token, a shown credential or a press of a releasing exit button."""

    id: str
    action: str
    start: float
    end: float  # no write can be for it after this
    pulses_s: list  # each `pulse_s` that the door may have had, the shortest first
    duration_s: float | None = None
    life: object = None
    credential: object = None
    writes: list = field(default_factory=list)  # the places of the writes that may be for it
    barred: dict = field(
        default_factory=dict
    )  # by place, the promise that forbids each other write in its time

    @property
    def seconds(self):
        return self.duration_s or self.pulses_s[-1]

    def first_pulses_s(self):
        if self.action == "hold_open":
            return [min(self.duration_s, HOLD_LINK_S, max(each, 2)) for each in self.pulses_s]
        return [self.duration_s] if self.duration_s else self.pulses_s

    def sort_writes(self, door, objection):
        for place in door.writes_between(self.start, self.end):
            if promise := objection(door.writes[place].time):
                self.barred[place] = promise
            else:
                self.writes.append(place)
        return self


def command_permits(record, orders):
    """By door."""
    permits = {name: list(_exit_permits(record, orders, door)) for name, door in record.doors.items()}
    challenges = {each.answer["nonce"]: each for each, _ in record.sent if "nonce" in (each.answer or ())}
    for delivery, claims in record.sent:
        door = record.doors.get(claims.get("door"))
        if door and claims["action"] in ("open", "hold_open") and _may_act(record, orders, delivery, claims):
            challenge = challenges.get(claims.get("nonce"))
            permits[door.name].append(_permit(record, orders, door, delivery, claims, challenge))
    return permits


def _may_act(record, orders, delivery, claims):
    _, result = record.results.get(claims["jti"], (None, None))
    longest_s = record.doors[claims["door"]].settings.max_pulse_s
    return (
        not (delivery.retained or delivery.refusal or denies(result) or denies(delivery.answer))
        and True in orders.is_ours(delivery, claims)
        and (claims["action"] == "hold_open" or claims.get("duration_s", 0) <= longest_s)
        and 0 < claims["exp"] - claims["iat"] <= 60.001
        and orders.acts_until(delivery, claims) >= delivery.at
    )


def _permit(record, orders, door, delivery, claims, challenge):
    name, iat, exp, clocks = claims["jti"], claims["iat"], claims["exp"], record.clocks
    start, end = delivery.at, orders.acts_until(delivery, claims)

    def fresh(at):
        if challenge and challenge.life is delivery.life and at < challenge.answered_at + exp - iat:
            return True
        # A step of the clock may bring a deadline forward, but never put it off. A repeat of an id may
        # have waited for the first, and so have met any of the clock's readings since.
        on_arrival = clocks.errors(start, start + 1e-3 if orders.first_sent[name] == start else at)
        now = record.world.start_of_time + at - 1e-6
        in_time = any(iat - 5.001 <= now + error < exp for error in on_arrival)
        return in_time and now + clocks.errors(at, at)[0] < exp and not clocks.unsynchronised.covers(at, at)

    def objection(at):
        if orders.locked_down[door.name].touches(at, at):
            return "nothing opens in lockdown"
        return None if fresh(at) else "no release without a permit"

    pulses_s = orders.pulses_s(door, start, end)
    permit = Permit(name, claims["action"], start, end, pulses_s, claims.get("duration_s"), delivery.life)
    return permit.sort_writes(door, objection)


def _exit_permits(record, orders, door):
    button = door.settings.exit_button
    for start, let_go_at in door.pressed if button and button.releases else ():
        troubled = (door.link_trouble | record.stalled).touches(start, let_go_at + EXIT_WAIT_S)
        end = let_go_at + EXIT_WAIT_S + (6 if troubled else 0)
        permit = Permit(f"exit {door.name} {start}", "exit", start, end, orders.pulses_s(door, start, end))
        yield permit.sort_writes(door, lambda _: None)


def denies(answer):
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
