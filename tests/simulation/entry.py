"""What each shown code allowed the gateway to write, and the promises about credentials."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import partial

from tests.simulation.hours import within
from tests.simulation.permits import Permit, denies
from tests.simulation.record import RECOVERY_S, Breach

REPEAT_S = 3
CODE_WAIT_S = 5
# The wait, the longest pulse and its readback.
EVENT_WITHIN_S = CODE_WAIT_S + 3 + 3
PASS_SKEW_S = 5


class Entry:
    def __init__(self, record, orders, desk, change):
        self.permits = defaultdict(list)  # by door
        self.outcomes = defaultdict(list)  # by door: when, the event, and the permits that it may be for
        self._record, self._orders, self._change = record, orders, change
        self._by_id, self._by_code = {each.id: each for each in desk.credentials}, defaultdict(list)
        for credential in desk.credentials:
            self._by_code[credential.text].append(credential)
        self._showings = list(_without_repeats(desk.showings))
        self._events = defaultdict(list)  # by credential
        self._answers = defaultdict(list)  # by showing, the events that may be its own
        self._own_event = {}  # by showing, where that is certain: when it was made, and its claims
        presented = [each for each in record.stored.values() if each[1].get("event") == "presented"]
        links = [link for each in sorted(presented, key=lambda each: each[0]) if (link := self._link(*each))]
        permits = {
            (each, c): self._permit(each, c) for each in self._showings for c in self._by_code[each.text]
        }
        for (_, credential), permit in permits.items():
            self.permits[credential.door].append(permit)
        for at, event, showings in links:
            own = [replace(permits[each, self._by_id[event["credential"]]], end=at) for each in showings]
            self.outcomes[event["door"]].append((at, event, own))

    def reported(self, credential):
        """How many writes its events own up to. A lost journal takes its undelivered events along."""
        lost = self._record.lost_at < math.inf
        return math.inf if lost else sum(not denies(each) for each in self._events[credential.id])

    def allowed(self, credential):
        """How many writes its uses allow."""
        failed = sum(each["outcome"] == "failed" and not denies(each) for each in self._events[credential.id])
        given_back = failed + 2 * (self._record.lost_at < math.inf)
        return math.inf if self._outlives_loss(credential) else _uses(credential) + given_back

    def breaches(self, unsure_of_time):
        record = self._record
        for name, credential in self._by_id.items():
            if sum(each["outcome"] == "confirmed" for each in self._events[name]) > self.allowed(credential):
                yield Breach("no use too many", credential.issued_at, f"{name}: {credential.terms}")
        trouble = (record.stalled | record.down).longer(3) | record.disk_trouble.longer(RECOVERY_S)
        # A pass must be newer than the journal, which has no date until the clock is right.
        dated_at = next((start for start, _ in record.clocks.known(trouble)), math.inf)
        trouble |= [(record.lost_at, math.inf)]
        # Grants that were lost on their way make honest customers look like guessers.
        shut = [
            (event["reader"], at, 60 if "count" in event else EVENT_WITHIN_S)
            for seen_at, event in record.stored.values()
            if event.get("reason") == "locked_out"
            for at in record.made_at(seen_at, event)
        ]
        shown = defaultdict(list)
        for each in self._showings:
            shown[each.text].append(each.at)
        for showing in self._showings:
            start, end, credentials = showing.at, showing.at + 3, self._by_code[showing.text]
            door, first = record.doors[credentials[0].door], credentials[0]
            troubles = (trouble, door.link_trouble, self._orders.maybe_locked_down[door.name])
            judged_by = end if showing in self._own_event else start + EVENT_WITHIN_S
            guessing = any(reader == showing.reader and 0 <= at - start <= s for reader, at, s in shut)
            excuses = ("busy", "rate_limited") if door.crowded else ()
            if (
                any(not denies(each) or each["reason"] in excuses for each in self._answers[showing])
                or any(each.touches(start, judged_by) for each in troubles)
                or (first.issued_at < dated_at if first.via == "pass" else guessing)
            ):
                continue
            rivals = sum(at <= end for at in shown[showing.text]) - 1
            knows_time = not unsure_of_time.touches(start - 3, end)
            for each in credentials:
                stored = each.via == "pass" or any(
                    o.confirmed_at < start for o in self._orders.of("grant", each.id)
                )
                if stored and self._surely_good(each, start, end, rivals, knows_time):
                    yield Breach("a good credential opens", start, f"{each.id}: {self._answers[showing]}")

    def _link(self, seen_at, event):
        """An event names no showing, so it is tied to those of its code that it may be for."""
        record = self._record
        self._events[event.get("credential")].append(event)
        if "credential" not in event or event.get("reason") == "interrupted" or "count" in event:
            return None
        times, place = (
            record.made_at(seen_at, event),
            (event["reader"], self._by_id[event["credential"]].text),
        )
        held_up = record.stalled | record.slow_disk
        showings = [
            each
            for each in self._showings
            if (each.reader, each.text) == place and each not in self._own_event
            if any(
                each.at <= at <= each.life.ended_at + 2e-3
                and (at < each.at + EVENT_WITHIN_S or held_up.touches(each.at, at))
                for at in times
            )
        ]
        for each in showings:
            self._answers[each].append(event)
        if len(showings) == 1:
            self._own_event[showings[0]] = max(times), event
        return max(times), event, showings

    def _permit(self, showing, credential):
        door = self._record.doors[credential.door]
        made_at, event = self._own_event.get(showing, (math.inf, None))
        start, end = showing.at, min(showing.at + CODE_WAIT_S + 1e-3, showing.life.ended_at, made_at)
        name, pulses_s = f"{showing.reader} at {start:.6f}", self._orders.pulses_s(door, start, end)
        permit = Permit(name, "credential", start, end, pulses_s, life=showing.life, credential=credential)
        return permit.sort_writes(door, partial(self._objection, credential, start, event))

    def _objection(self, credential, shown_at, event, at):
        """The promise that a write for this credential would break."""
        orders, terms = self._orders, credential.terms
        if credential.via != "pass" and not any(o.sent_at <= at for o in orders.of("grant", credential.id)):
            return "no release without a permit"
        if event and (denies(event) or event["credential"] != credential.id):
            return "every release has its event"
        # A use that was counted before its grant was replaced still opens.
        ended = any(each.confirmed_at < at for each in orders.of("revoke", credential.id))
        ended |= any(order.confirmed_at < shown_at for _, order in self._successors(credential))
        if ended and not self._outlives_loss(credential):
            return "nothing opens after its revocation"
        if True not in orders.trusts(credential.key, at, at):
            return "nothing opens after its key is withdrawn"
        if orders.locked_down[credential.door].touches(at, at):
            return "nothing opens in lockdown"
        if _is_timed(credential):
            if not (times := self._record.clocks.times(at, for_hours=terms.get("hours"))):
                return "nothing opens on an unknown time"
            skew_s = PASS_SKEW_S if credential.via == "pass" else 0
            if not any(self._in_time(credential, *each, skew_s) for each in times):
                return "nothing opens outside its time"
        return None

    def _surely_good(self, credential, start, end, rivals, knows_time):
        """Whether it opens, or else the grant that is taking its place does."""
        orders, times = self._orders, [self._record.world.start_of_time + at for at in (start, end)]
        in_time = knows_time and all(self._in_time(credential, at, at) for at in times)
        return (
            (in_time or not _is_timed(credential))
            and rivals < _uses(credential)
            and orders.trusts(credential.key, start, end) == {True}
            and all(each.sent_at > end for each in orders.of("revoke", credential.id))
            and all(
                order.sent_at > end or self._surely_good(successor, start, end, rivals, knows_time)
                for successor, order in self._successors(credential)
            )
        )

    def _successors(self, credential):
        for each in self._by_code[credential.text]:
            if each.terms.get("replaces") == credential.id:
                yield from ((each, order) for order in self._orders.of("grant", each.id))

    def _in_time(self, credential, earliest, latest, skew_s=0):
        terms = credential.terms
        if terms.get("hours") and not any(
            within(terms["hours"], self._change, t) for t in (earliest, latest)
        ):
            return False
        return terms.get("valid_from", 0) - skew_s <= latest and earliest < terms.get("valid_until", math.inf)

    def _outlives_loss(self, credential):
        """A pass from the last 5 s before a journal was lost counts as newer than its successor."""
        return credential.via == "pass" and 0 <= self._record.lost_at - credential.issued_at <= PASS_SKEW_S


def _uses(credential):
    return credential.terms["uses"] or math.inf


def _is_timed(credential):
    return "valid_until" in credential.terms or credential.terms.get("hours")


def _without_repeats(showings):
    """A new process cannot know that a code is a repeat."""
    last_at = defaultdict(lambda: -math.inf)
    for each in showings:
        place = each.reader, each.text, each.life
        if each.at - last_at[place] >= REPEAT_S:
            yield each
        last_at[place] = each.at
