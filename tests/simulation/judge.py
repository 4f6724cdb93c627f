"""The promises, checked against a run's record. Nothing here asks the gateway what it did."""

import math
from collections import defaultdict

from tests.simulation.entry import Entry
from tests.simulation.orders import Orders
from tests.simulation.outcomes import false_outcomes
from tests.simulation.permits import HOLD_LINK_S, WATCHED, command_permits, unmatched
from tests.simulation.record import RECOVERY_S, Breach
from tests.simulation.schedules import Schedule
from tests.simulation.spans import Spans
from tests.simulation.world import CLOUD_KEY

# For the exchanges that may be ahead of a switch-off on a healthy bus.
OFF_WITHIN_S = 0.3
ANSWER_WITHIN_S = 3
BEHIND_NEIGHBOURS_S = 3
ALARM_WITHIN_S = 3
SEEN_S = 1


def judge(record, desk, change):
    """The broken promises. Each door of the record is given its `permits` and its `schedule`."""
    orders = Orders(record)
    entry, permits = Entry(record, orders, desk, change), command_permits(record, orders)
    for name, door in record.doors.items():
        door.permits = sorted(permits[name] + entry.permits[name], key=lambda each: each.end)
        door.schedule = Schedule(record, orders, door, change)
    unsure_of_time = record.clocks.unsure(record.stalled | record.down | record.disk_trouble)
    breaches = [Breach("no worker dies", 0, repr(error)) for error in record.world.errors]
    breaches += [*_own_relays(record), *_one_write_each(record, orders, entry), *_answers(record, orders)]
    breaches += [*_stored_for_good(record), *_delivered(record), *_key_sets(record, orders)]
    breaches += [*_works_again(record), *entry.breaches(unsure_of_time)]
    for door in record.doors.values():
        breaches += [*_releases_end(record, orders, door), *false_outcomes(record, orders, entry, door)]
        breaches += [*_alarms(record, door), *door.schedule.breaches(unsure_of_time)]
    return sorted(breaches, key=lambda each: each.at)


def _own_relays(record):
    doors = {(door.board, door.relay) for door in record.world.config.doors.values()}
    for place, requests in record.requests.items():
        if place not in doors and requests:
            yield Breach("only its own relays", requests[0].time, f"relay {place} was written")


def _one_write_each(record, orders, entry):
    """Each switch-on that a board heard needs a permit of its own, a running hold or a schedule."""
    candidates = {}
    for door in record.doors.values():
        permits = [[] for _ in door.writes]
        for permit in door.permits:
            for place in permit.writes:
                permits[place].append(permit)
        holds = Spans(
            _hold(record, orders, door, each) for each in door.permits if each.action == "hold_open"
        )
        for place, write in enumerate(door.writes):
            scheduled = door.schedule.may_release.touches(write.time, write.time)
            if not scheduled and not _links_a_hold(door, write, holds):
                candidates[door, place] = permits[place]

    def shares(permit, count):
        """The writes of one credential compete for so many shares."""
        if not permit.credential or (most := count(permit.credential)) == math.inf:
            return [permit.id]
        return [f"{permit.credential.id}/{number}" for number in range(most)]

    for promise, count in (
        ("one release per id", lambda _: math.inf),
        ("no use too many", entry.allowed),
        ("every release has its event", entry.reported),
    ):
        ids = {write: [n for each in own for n in shares(each, count)] for write, own in candidates.items()}
        for door, place in unmatched(ids):
            at, own = door.writes[place].time, candidates.pop((door, place))
            barred = {each.barred[place] for each in door.permits if place in each.barred}
            broken = {promise if own else None, door.schedule.objection(at), *barred} - {None}
            for each in sorted(broken) or ["no release without a permit"]:
                yield Breach(each, at, f"{door.name}: a write too many for {sorted({p.id for p in own})}")


def _hold(record, orders, door, permit):
    """When a hold may be renewed."""
    _, result = record.results.get(permit.id, (None, {}))
    unconfirmed = result.get("outcome") == "failed" or result.get("reason") in ("readback_lost", *WATCHED)
    end = min(_allowed_until(door, permit), _cut_at(orders, door, permit), permit.life.ended_at)
    return permit.start, -math.inf if unconfirmed else end


def _links_a_hold(door, write, holds):
    at = write.time
    if write.length_s is None or write.length_s > HOLD_LINK_S or not holds.touches(at, at):
        return False
    # A link must find the relay on, unless the board dropped it too lately for any read to have shown that.
    dropped = door.relay_trouble.touches(at - SEEN_S, at) or door.options.get("second_flash") == "ignore"
    return door.on.covers(at - 1e-6, at) or (dropped and door.reads_on.touches(at - SEEN_S, at - 1e-6))


def _allowed_until(door, permit):
    """The end of the longest release that the permit can account for."""
    if door.link_trouble.touches(permit.start, permit.end):
        return permit.end + permit.seconds  # its write may have been lost, and a later one have carried it
    return door.writes[permit.writes[-1]].time + permit.seconds if permit.writes else -math.inf


def _cut_at(orders, door, permit):
    """When a lockdown, or for a hold also a resume, had surely ended it."""
    enders = [] if permit.action == "exit" else orders.lockdowns[door.name]
    if permit.action == "hold_open":
        enders = enders + orders.resumes[door.name]
    return min((each.end for each in enders if each.sure and each.first_sent > permit.end), default=math.inf)


def _releases_end(record, orders, door):
    own = door.permits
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
        allowed = Spans(
            [*((each.start, _allowed_until(door, each)) for each in own), *door.schedule.pulses()]
        )
        allowed = allowed.longer(slack_s + 1e-3)
        for write in door.writes:
            if not allowed.covers(write.time, write.time + (write.length_s or math.inf)):
                yield Breach("every release ends", write.time, f"{door.name}: too long a pulse, {write}")
        if door.options.get("write_during_flash") == "ignore":
            excused |= Spans((each.time, each.time + each.length_s) for each in door.writes if each.length_s)
    ends = ((each, min(_allowed_until(door, each), _cut_at(orders, door, each))) for each in own)
    allowed = Spans((each.start, end + slack_s) for each, end in ends) | door.schedule.may_release.longer(
        slack_s
    )
    for start, end in door.on.without(allowed | excused):
        if min(end, record.world.now) - start > OFF_WITHIN_S:
            yield Breach(
                "every release ends", start, f"{door.name}: the relay stayed on {end - start:.2f} s more"
            )
    now = record.world.now
    if door.twin.board.relay(door.settings.relay) and not door.schedule.may_release.touches(now - 11, now):
        yield Breach("every release ends", now, f"{door.name}: the relay is on at the end")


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


def _answers(record, orders):
    held_up = record.stalled | record.slow_disk
    longest_s, crowded = defaultdict(float), {}
    for door in record.doors.values():
        if len(record.world.site.buses[door.board.link].boards) > 1:
            crowded[door.name] = door.link_trouble
        for permit in door.permits:
            longest_s[permit.id] = max(longest_s[permit.id], permit.first_pulses_s()[-1])
    for delivery, claims in record.sent:
        name, answer = claims["jti"], delivery.answer
        if (not delivery.refusal) not in orders.is_ours(delivery, claims):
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
        if final and "seq" not in answer and claims["action"] != "status" and "exp" in claims:
            yield Breach("no stored outcome changes", end, f"{name}: {answer['outcome']} was not stored")


def _key_sets(record, orders):
    """Only the cloud's key may set keys."""
    for delivery, claims in record.sent:
        if "exp" in claims or not (answer := delivery.answer):
            continue
        versions = [each.version for each in orders.in_force("set_keys", delivery.at, delivery.answered_at)]
        permitted, version = delivery.key is CLOUD_KEY, claims["keys_version"]
        if answer["outcome"] == "confirmed" and not (permitted and version >= min(versions)):
            yield Breach("only a newer key set of a permitted signer", delivery.at, f"version {version}")
        if answer["outcome"] == "failed" and permitted and version >= max(versions):
            yield Breach("a good key set is taken", delivery.at, f"version {version}: {answer['reason']}")


def _works_again(record):
    """While the clock is right, a journal that was never lost answers for each command that is in time."""
    trouble = (record.clocks.wrong() | record.clocks.unsynchronised | record.stalled).longer(3)
    trouble |= record.disk_trouble.longer(RECOVERY_S) | [(record.lost_at, math.inf)]
    for delivery, claims in record.sent:
        if delivery.answer and delivery.answer.get("reason") == "journal_lost":
            start, end = delivery.at, delivery.answered_at
            issued_at, expires_at = (claims[each] - record.world.start_of_time for each in ("iat", "exp"))
            if expires_at > end and not trouble.touches(min(start, issued_at), end):
                yield Breach("it works once the clock is right", start, delivery.answer["detail"])


def _stored_for_good(record):
    by_seq, by_id = {}, {}
    for token, (at, claims) in record.stored.items():
        if by_seq.setdefault((claims["epoch"], claims["seq"]), token) != token:
            yield Breach("no seq is reused", at, f"seq {claims['seq']}")
        if "event" not in claims:
            said = [claims.get(key) for key in ("action", "door", "sub", "outcome", "evidence", "reason")]
            if (before := by_id.setdefault(claims["command_id"], said)) != said:
                yield Breach(
                    "no stored outcome changes", at, f"{claims['command_id']}: {before}, then {said}"
                )


def _delivered(record):
    world = record.world
    pruned = world.config.gateway.retention_days < 1
    epoch, kept = record.stored[record.in_journal[-1]][1]["epoch"], set(record.in_journal)
    received = [record.stored[token][1] for _, token in world.broker.received]
    seqs = {each["seq"] for each in received if each["epoch"] == epoch}
    for seq in sorted(set(range(1, record.last_due_seq + 1)) - seqs):
        yield Breach("everything is delivered", world.now, f"seq {seq} never reached the broker")
    for token, (at, claims) in record.stored.items():
        if claims["epoch"] == epoch and token not in kept and not pruned:
            yield Breach("no stored outcome changes", at, f"seq {claims['seq']} is not in the journal")
    if not pruned and record.lost_at == math.inf:
        for name in world.unfinished():
            yield Breach("everything is delivered", world.now, f"{name} was taken, and has no result")


def _alarms(record, door):
    """A relay that reads on after its release is `relock_failed`."""
    if not door.reads_relay or not (welded := door.faults("welded_relay")).starts:
        return
    raised = []
    for at, claims in record.stored.values():
        if claims.get("event") == "relock_failed" and claims["door"] == door.name and claims["active"]:
            raised.append(at)
    trouble = door.link_trouble | record.stalled | record.down | record.disk_trouble
    written = Spans((each.time, each.time + 30) for each in door.writes if each.length_s is None)
    written |= Spans((each.time, each.time + each.length_s) for each in door.writes if each.length_s)
    for start, end in Spans(span for on in door.on for span in welded.within(*on)).without(written | trouble):
        if end - start > ALARM_WITHIN_S + door.board.poll_s and not raised:
            yield Breach("a stuck relay is an alarm", start, f"{door.name}: on for {end - start:.2f} s")
