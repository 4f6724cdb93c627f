"""The promises, checked against a run's record. Nothing here asks the gateway what it did."""

import math
from collections import defaultdict

from tests.simulation.grants import HOLD_LINK_S, Grants, first_pulse_s, unmatched
from tests.simulation.outcomes import false_outcomes
from tests.simulation.record import Breach
from tests.simulation.spans import Spans

# For the exchanges that may be ahead of a switch-off on a healthy bus.
OFF_WITHIN_S = 0.3
ANSWER_WITHIN_S = 3
BEHIND_NEIGHBOURS_S = 3
ALARM_WITHIN_S = 3
SEEN_S = 1


def judge(record):
    """The broken promises, and how many ids reached a relay."""
    grants = Grants(record)
    breaches = [Breach("no worker dies", 0, repr(error)) for error in record.world.errors]
    breaches += [*_own_relays(record), *_one_write_each(record, grants), *_answers(record, grants)]
    breaches += [*_stored_for_good(record), *_delivered(record)]
    for door in record.doors.values():
        breaches += [*_releases_end(record, grants, door), *false_outcomes(record, grants, door)]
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
    # What another master does to a dead relay shows only once that is mended, and then at the next poll.
    strays = door.faults("other_master")
    strays |= [(end, end) for start, end in door.faults("dead_relay") if strays.touches(start, end)]
    strays = strays.longer(door.board.poll_s + 1.5)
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
        if door.link_trouble.touches(life.ended_at, end) or door.relay_trouble.touches(life.ended_at, end):
            end = min((each.ready_at for each in lives[at + 1 :]), default=math.inf)
        spans.append((life.ended_at, end))
    return Spans(spans)


def _answers(record, grants):
    held_up = record.stalled | record.slow_disk
    longest_s, crowded = defaultdict(float), {}
    for door in record.doors.values():
        if len(record.world.site.buses[door.board.link].boards) > 1:
            crowded[door.name] = door.link_trouble
        for grant in grants.by_door[door.name]:
            longest_s[grant.id] = max(longest_s[grant.id], first_pulse_s(door, grant))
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
