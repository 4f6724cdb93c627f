"""The promises, checked against a run's record. Nothing here asks the gateway what it did."""

import math
from collections import defaultdict
from typing import NamedTuple

from tests.simulation.grants import HOLD_LINK_S, WATCHED, Grants, unmatched
from tests.simulation.record import RECOVERY_S
from tests.simulation.spans import Spans

# For the exchanges that may be ahead of a switch-off on a healthy bus.
OFF_WITHIN_S = 0.3
ANSWER_WITHIN_S = 3
BEHIND_NEIGHBOURS_S = 3
ALARM_WITHIN_S = 3
SEEN_S = 1


class Breach(NamedTuple):
    promise: str
    at: float
    what: str

    def __str__(self):
        return f"{self.promise} at {self.at:.3f} s: {self.what}"


def judge(record):
    """The broken promises, and how many ids reached a relay."""
    grants = Grants(record)
    breaches = [Breach("no worker dies", 0, repr(error)) for error in record.world.errors]
    breaches += [*_own_relays(record), *_one_write_each(record, grants), *_answers(record, grants)]
    breaches += [*_stored_for_good(record), *_delivered(record)]
    for door in record.doors.values():
        breaches += [*_releases_end(record, grants, door), *_outcomes(record, grants, door)]
        breaches += _alarms(record, door)
    reached = {each.id for door in grants.by_door.values() for each in door if each.writes and each.delivery}
    return sorted(breaches, key=lambda each: each.at), len(reached)


def _own_relays(record):
    doors = {(door.board, door.relay) for door in record.world.config.doors.values()}
    for place, requests in record.requests.items():
        if place not in doors and requests:
            yield Breach("only its own relays", requests[0].time, f"relay {place} was written")


def _one_write_each(record, grants):
    """Each switch-on that a board heard needs a grant, and no two may use the same id."""
    candidates = {}
    for door in record.doors.values():
        ids = [[] for _ in door.writes]
        for grant in sorted(grants.by_door[door.name], key=lambda each: each.end):
            for place in grant.writes:
                ids[place].append(grant.id)
        holds = Spans(
            _hold(record, grants, door, each)
            for each in grants.by_door[door.name]
            if each.action == "hold_open"
        )
        for write, names in zip(door.writes, ids, strict=True):
            if not _links_a_hold(door, write, holds):
                candidates[door.name, write.time] = names
    for door, at in unmatched(candidates):
        if names := candidates[door, at]:
            yield Breach("one release per id", at, f"{door}: a write too many for {sorted(set(names))}")
        else:
            yield Breach("no release without a command", at, f"{door}: no valid command was waiting")


def _hold(record, grants, door, grant):
    """When a hold may be renewed."""
    _, result = record.results.get(grant.id, (None, {}))
    unconfirmed = result.get("outcome") == "failed" or result.get("reason") == "readback_lost"
    end = min(_allowed_until(door, grant), _cut_at(grants, door, grant), grant.delivery.life.ended_at)
    return grant.start, -math.inf if unconfirmed else end


def _links_a_hold(door, write, holds):
    at = write.time
    if write.length_s is None or write.length_s > HOLD_LINK_S or not holds.touches(at, at):
        return False
    # A link must find the relay on, unless the board dropped it too lately for any read to have shown that.
    dropped = door.relay_trouble.touches(at - SEEN_S, at) or door.options.get("second_flash") == "ignore"
    return door.on.covers(at - 1e-6, at) or (dropped and door.reads_on.touches(at - SEEN_S, at - 1e-6))


def _allowed_until(door, grant):
    """The end of the longest release that the grant can account for."""
    if door.link_trouble.touches(grant.start, grant.end):
        return grant.end + grant.seconds  # its write may have been lost, and a later one have carried it
    return door.writes[grant.writes[-1]].time + grant.seconds if grant.writes else -math.inf


def _cut_at(grants, door, grant):
    """When a lockdown, or for a hold also a resume, had surely ended it."""
    enders = {"open": [grants.lockdowns], "hold_open": [grants.lockdowns, grants.resumes], "exit": []}
    cuts = (each for modes in enders[grant.action] for each in modes[door.name] if each[2])
    return min((end for _, end, _, name in cuts if grants.first_sent[name] > grant.end), default=math.inf)


def _releases_end(record, grants, door):
    own = grants.by_door[door.name]
    stuck = door.faults("welded_relay", "hidden_welded_relay")
    strays = door.faults("other_master").longer(door.board.poll_s + 1.5)
    excused = door.link_trouble | record.stalled.longer(2) | _unattended(record, door) | stuck.longer(1.5)
    # A stray relay is noticed only by a gateway that is running.
    excused |= Spans((s, _after(record.down, s, e)) for s, e in strays)
    slack_s = door.step_s or 0
    if door.step_s:
        # A board's own timer needs neither the gateway nor the bus.
        allowed = Spans((each.start, _allowed_until(door, each) + slack_s + 1e-3) for each in own)
        for write in door.writes:
            if not allowed.covers(write.time, write.time + (write.length_s or math.inf)):
                yield Breach("every release ends", write.time, f"{door.name}: too long a pulse, {write}")
        if door.options.get("write_during_flash") == "ignore":
            excused |= Spans((each.time, each.time + each.length_s) for each in door.writes if each.length_s)
    ends = ((each, min(_allowed_until(door, each), _cut_at(grants, door, each))) for each in own)
    allowed = Spans((each.start, end + slack_s) for each, end in ends)
    for start, end in door.on.without(allowed | excused):
        if end - start > OFF_WITHIN_S:
            yield Breach(
                "every release ends", start, f"{door.name}: the relay stayed on {end - start:.2f} s more"
            )
    if door.twin.board.relay(door.settings.relay):
        yield Breach("every release ends", record.world.now, f"{door.name}: the relay is on at the end")


def _after(spans, start, end):
    return max([end, *(e + 1 for s, e in spans if s <= end and e >= start)])


def _unattended(record, door):
    """From each process's end until `relock` has run on a healthy link, or else the next is ready."""
    lives, spans = record.world.lives, []
    for at, life in enumerate(lives):
        end = min([life.relocked_at, *(each.ready_at for each in lives[at + 1 :])])
        if door.link_trouble.touches(life.ended_at, end) or door.relay_trouble.touches(
            life.ended_at, math.inf
        ):
            end = min((each.ready_at for each in lives[at + 1 :]), default=math.inf)
        spans.append((life.ended_at, end))
    return Spans(spans)


def _outcomes(record, grants, door):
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
            pulse_s = _first_pulse_s(door, grant)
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


def _first_pulse_s(door, grant):
    hold_s = min(grant.seconds, HOLD_LINK_S, max(door.settings.pulse_s, 2))
    return hold_s if grant.action == "hold_open" else grant.seconds


def _answers(record, grants):
    held_up = record.stalled | record.slow_disk
    longest_s, crowded = defaultdict(float), {}
    for door in record.doors.values():
        if len(record.world.site.buses[door.board.link].boards) > 1:
            crowded[door.name] = door.link_trouble
        for grant in grants.by_door[door.name]:
            longest_s[grant.id] = max(longest_s[grant.id], _first_pulse_s(door, grant))
    for delivery, claims in record.sent:
        name, answer = claims["jti"], delivery.answer
        if grants.is_ours(delivery, claims) == bool(delivery.refusal):
            yield Breach("only its own tokens", delivery.at, f"{name}: refusal {delivery.refusal}")
        if delivery.refusal:
            continue
        end = min(delivery.answered_at or math.inf, delivery.life.ended_at, record.world.now)
        limit_s = longest_s[name] + ANSWER_WITHIN_S
        # The contract counts from the write. Only neighbours that time out may keep that waiting for long.
        if end - delivery.at > limit_s and any(each.touches(delivery.at, end) for each in crowded.values()):
            limit_s += BEHIND_NEIGHBOURS_S
        if end - delivery.at > limit_s and not held_up.touches(delivery.at, end):
            what = f"{name} waited {end - delivery.at:.2f} s with a pulse of {longest_s[name]} s"
            yield Breach("a prompt answer", delivery.at, f"{what}: {answer and answer.get('reason')}")
        if answer is None:
            continue
        subject = ("action", "door", "sub")
        if answer["command_id"] != name or any(answer.get(key) != claims.get(key) for key in subject):
            yield Breach("no stored outcome changes", end, f"{name} got another command's answer")
        final = answer["outcome"] in ("confirmed", "failed") and answer.get("reason") != "id_conflict"
        if final and "seq" not in answer and claims["action"] != "status":
            yield Breach("no stored outcome changes", end, f"{name}: {answer['outcome']} was not stored")


def _stored_for_good(record):
    by_seq, by_id = {}, {}
    for token, (at, claims) in record.stored.items():
        if by_seq.setdefault((claims["epoch"], claims["seq"]), token) != token:
            yield Breach("no seq is reused", at, f"seq {claims['seq']}")
        if "outcome" in claims:
            said = [claims.get(key) for key in ("action", "door", "sub", "outcome", "evidence", "reason")]
            if (before := by_id.setdefault(claims["command_id"], said)) != said:
                yield Breach(
                    "no stored outcome changes", at, f"{claims['command_id']}: {before}, then {said}"
                )


def _delivered(record):
    world = record.world
    received = {token for _, token in world.broker.received}
    for token in record.in_journal:
        if token not in received and (claims := record.stored[token][1])["seq"] <= record.last_due_seq:
            yield Breach(
                "everything is delivered", world.now, f"seq {claims['seq']} never reached the broker"
            )
    pruned = world.config.gateway.retention_days < 1
    epoch, kept = record.stored[record.in_journal[-1]][1]["epoch"], set(record.in_journal)
    for token, (at, claims) in record.stored.items():
        if claims["epoch"] == epoch and token not in kept and not pruned:
            yield Breach("no stored outcome changes", at, f"seq {claims['seq']} is not in the journal")
    if not pruned and not any(kind == "journal_loss" for _, _, kind, _ in record.faults.log):
        for name in world.unfinished():
            yield Breach("everything is delivered", world.now, f"{name} was taken, and has no result")


def _alarms(record, door):
    """A relay that reads on after its release is `relock_failed`."""
    if not door.reads_relay or not (welded := door.faults("welded_relay")).starts:
        return
    faults, raised = record.faults, []
    for at, claims in record.stored.values():
        if claims.get("event") == "relock_failed" and claims["door"] == door.name and claims["active"]:
            raised.append(at)
    trouble = (
        door.link_trouble
        | record.stalled
        | record.down
        | faults.spans("disk_error", "journal_loss", "slow_disk")
    )
    written = Spans((each.time, each.time + 30) for each in door.writes if each.length_s is None)
    written |= Spans((each.time, each.time + each.length_s) for each in door.writes if each.length_s)
    for start, end in Spans(span for on in door.on for span in welded.within(*on)).without(written | trouble):
        if end - start > ALARM_WITHIN_S + door.board.poll_s and not raised:
            yield Breach("a stuck relay is an alarm", start, f"{door.name}: on for {end - start:.2f} s")
