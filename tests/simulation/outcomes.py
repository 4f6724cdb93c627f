"""Whether each stored outcome of an `open` or a `hold_open` is true of the simulated door."""

from collections import defaultdict

from tests.simulation.grants import WATCHED, first_pulse_s
from tests.simulation.record import RECOVERY_S, Breach
from tests.simulation.spans import Spans


def false_outcomes(record, grants, door):
    by_id = defaultdict(list)
    for grant in grants.by_door[door.name]:
        if grant.delivery:
            by_id[grant.id].append(grant)
    truth = _Truth(record, grants, door)
    for name, (at, result) in record.results.items():
        if result.get("door") != door.name or result["action"] not in ("open", "hold_open"):
            continue
        own = by_id.get(name)
        if result["outcome"] == "confirmed" and not (own and truth.confirms(result["evidence"], own)):
            yield Breach("no false confirmed", at, f"{door.name}: {name} by {result['evidence']}")
        if result.get("reason") in WATCHED and not (own and truth.fails(result["reason"], own)):
            yield Breach("no false failed", at, f"{door.name}: {name} {result['reason']}")
        if own and (what := truth.fair_weather(result, own)):
            yield Breach("a healthy door opens", at, f"{door.name}: {name} {what}")
    for start, end, name in truth.unreachable():
        yield Breach("a healthy door opens", end, f"{door.name}: {name} found no board since {start:.3f}")


class _Truth:
    def __init__(self, record, grants, door):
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
        modes = [(start, end) for start, end, *_ in grants.lockdowns[door.name]]
        self._resumes = Spans((start, end) for start, end, *_ in grants.resumes[door.name])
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
        for grant in own:
            pulse_s = first_pulse_s(door, grant)
            for place in grant.writes:
                start = door.writes[place].time
                if self._released_nothing(reason, start, min(start + pulse_s, grant.end), pulse_s):
                    return True
        return False

    def _released_nothing(self, reason, start, end, pulse_s):
        door = self._door
        if reason == "relay_did_not_switch":
            active = door.on.within(start, end)
            began = any(s >= start and not door.on.covers(s - 1e-6, s) for s, _ in active)
            if self._door.faults("hidden_welded_relay").touches(start, end):
                return True
        elif self._lock_lies.touches(start, end):
            return True
        else:
            active = door.released.within(start, end)
            began = door.released_by_relay.touches(start, end)
        # Reads come up to half a pulse apart, so a release that a fault cut shorter can hide between two.
        if began and not self._turns.touches(start, end + door.twin.travel_s):
            return False
        return all(e - s <= pulse_s / 2 for s, e in active)

    def fair_weather(self, result, own):
        """With no fault near, an open is confirmed and lasts its whole length."""
        door, grant = self._door, own[0]
        if self._trouble.touches(grant.start, grant.end + grant.seconds) or not door.has_readback:
            return None
        if door.options.get("second_flash") == "ignore" or grant.seconds < 0.5 + door.twin.travel_s:
            return None
        if grant.action == "hold_open" and self._resumes.touches(grant.start, grant.end + grant.seconds):
            return None
        if result["outcome"] != "confirmed":
            # With no relay to read, a lock that was released already shows nothing.
            unseen = not door.reads_relay and self._seen["lock"].touches(grant.start - 1.5, grant.end)
            return None if unseen else f"is {result['reason']}: {result['detail']}"
        if not grant.writes:
            return None
        start, end = (
            door.writes[grant.writes[-1]].time,
            door.writes[grant.writes[0]].time + grant.seconds - 1e-3,
        )
        return None if start >= end or door.on.covers(start, end) else "was cut short"

    def unreachable(self):
        for delivery, claims in self._record.sent:
            answer, door = delivery.answer, self._door
            if answer and answer.get("reason") == "device_unreachable" and claims["door"] == door.name:
                first = self._record.results[claims["jti"]][0] >= delivery.at
                if first and not self._trouble.touches(delivery.at, delivery.answered_at):
                    yield delivery.at, delivery.answered_at, claims["jti"]
