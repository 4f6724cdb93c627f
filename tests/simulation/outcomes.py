"""Whether each stored outcome of an `open`, a `hold_open` or a shown code is true of the simulated door."""

from collections import defaultdict
from itertools import product

from tests.simulation.permits import WATCHED, denies
from tests.simulation.record import RECOVERY_S, Breach
from tests.simulation.spans import Spans


def false_outcomes(record, orders, entry, door):
    by_id = defaultdict(list)
    for permit in sorted(door.permits, key=lambda each: each.start):
        by_id[permit.id].append(permit)
    truth = _Truth(record, orders, door)
    outcomes = [
        (at, result, by_id.get(name))
        for name, (at, result) in record.results.items()
        if result.get("door") == door.name and result["action"] in ("open", "hold_open")
    ]
    for at, result, own in outcomes + [each for each in entry.outcomes[door.name] if not denies(each[1])]:
        name = result.get("command_id") or result["credential"]
        if result["outcome"] == "confirmed" and not (own and truth.confirms(result["evidence"], own)):
            yield Breach("no false confirmed", at, f"{door.name}: {name} by {result['evidence']}")
        watched = result["outcome"] == "failed" and result["reason"] in WATCHED
        if watched and not (own and truth.fails(result["reason"], own)):
            yield Breach("no false failed", at, f"{door.name}: {name} {result['reason']}")
        if own and (len(own) == 1 or not own[0].credential) and (what := truth.fair_weather(result, own)):
            yield Breach("a healthy door opens", at, f"{door.name}: {name} {what}")
    for start, end, name in truth.unreachable():
        yield Breach("a healthy door opens", end, f"{door.name}: {name} found no board since {start:.3f}")


class _Truth:
    def __init__(self, record, orders, door):
        self._record, self._door = record, door
        # Evidence is a sensor's word, or the firmware's. Where that word is false, so may the outcome be.
        self._lock_lies = door.faults("cut_lock_sensor")
        self._seen = {
            "relay": door.reads_on,
            "lock": door.released | self._lock_lies | (door.open if door.twin.lock == "maglock" else ()),
            "door": door.open | door.faults("cut_door_contact", "chatter"),
        }
        self._meddling = door.relay_trouble | door.faults("jam")
        self._turns = Spans((at, at) for span in self._each_meddling() for at in span)
        modes = [(each.start, each.end) for each in orders.lockdowns[door.name]]
        self._resumes = Spans((each.start, each.end) for each in orders.resumes[door.name])
        self._trouble = (
            door.link_trouble
            | (self._meddling | self._lock_lies | record.stalled | record.down | Spans(modes)).longer(2)
            | record.faults.spans("disk_error", "slow_disk", "journal_loss").longer(RECOVERY_S)
        )

    def _each_meddling(self):
        places = (self._door.name, self._door.settings.board, self._door.board.link)
        kinds = ("jam", "power_cut", "unplug", "dead_relay", "hidden_dead_relay", "other_master")
        return [(s, e) for s, e, kind, place in self._record.faults.log if kind in kinds and place in places]

    def confirms(self, evidence, own):
        door = self._door
        start, end = own[0].start, max(each.end for each in own)
        if heard := [door.writes[each.writes[0]].time for each in own if each.writes]:
            start = start if door.link_trouble.touches(start, end) else min(heard)
        elif not door.link_trouble.touches(start, end):
            return False
        return self._seen[evidence].touches(start, end)

    def fails(self, reason, own):
        """The board heard a write that may be this id's, and that write released nothing."""
        door = self._door
        for permit in own:
            for pulse_s, place in product(permit.first_pulses_s(), permit.writes):
                start = door.writes[place].time
                if self._released_nothing(reason, start, min(start + pulse_s, permit.end), pulse_s):
                    return True
        return False

    def _released_nothing(self, reason, start, end, pulse_s):
        door = self._door
        if reason == "relay_did_not_switch":
            active = door.on.within(start, end)
            began = any(s >= start and not door.on.covers(s - 1e-6, s) for s, _ in active)
            if self._door.faults("hidden_welded_relay").touches(start, end):
                return True
        elif self._lock_lies.touches(start, end) and self._stayed_shut(start, end, pulse_s):
            return True
        else:
            active = door.released.within(start, end)
            began = door.released_by_relay.touches(start, end)
        # Reads come up to half a pulse apart, so a release that a fault cut shorter can hide between two.
        if began and not self._turns.touches(start, end + door.twin.travel_s):
            return False
        return all(e - s <= pulse_s / 2 for s, e in active)

    def _stayed_shut(self, start, end, pulse_s):
        """A contact shows this only if a cut wire would read as open. Nobody passes between two reads."""
        contact = self._door.settings.inputs().get("door_contact")
        opened = any(e - s > pulse_s / 2 for s, e in self._door.open.within(start, end))
        return contact and not contact.true_level and not opened

    def fair_weather(self, result, own):
        """With no fault near, an open is confirmed and lasts its whole length."""
        door, permit = self._door, own[0]
        if self._trouble.touches(permit.start, permit.end + permit.seconds) or not door.has_readback:
            return None
        if door.options.get("second_flash") == "ignore" or permit.seconds < 0.5 + door.twin.travel_s:
            return None
        if permit.action == "hold_open" and self._resumes.touches(permit.start, permit.end + permit.seconds):
            return None
        if result["outcome"] != "confirmed":
            # With no relay to read, a lock that was released already shows nothing.
            unseen = not door.reads_relay and self._seen["lock"].touches(permit.start - 1.5, permit.end)
            return None if unseen else f"is {result['reason']}: {result['detail']}"
        if not permit.writes:
            return None
        start, end = (
            door.writes[permit.writes[-1]].time,
            door.writes[permit.writes[0]].time + (permit.duration_s or permit.pulses_s[0]) - 1e-3,
        )
        return None if start >= end or door.on.covers(start, end) else "was cut short"

    def unreachable(self):
        for delivery, claims in self._record.sent:
            answer, door = delivery.answer, self._door
            if answer and answer.get("reason") == "device_unreachable" and claims.get("door") == door.name:
                first = self._record.results[claims["jti"]][0] >= delivery.at
                if first and not self._trouble.touches(delivery.at, delivery.answered_at):
                    yield delivery.at, delivery.answered_at, claims["jti"]
