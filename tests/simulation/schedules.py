"""When a door's schedule may release it, and when it must."""

from tests.simulation.clocks import NOTICED_S
from tests.simulation.hours import within
from tests.simulation.permits import HOLD_LINK_S
from tests.simulation.record import RECOVERY_S, Breach
from tests.simulation.spans import Spans

# For the schedule's next look at the clock. The switch-off then has its usual time.
ENDS_WITHIN_S = 0.4
LONGEST_RETRY_S = 60


class Schedule:
    def __init__(self, record, orders, door, change):
        self._record, self._orders, self._door, self._change = record, orders, door, change
        self._turns = self._each_turn() if orders.of("set_schedule", door.name) else []
        self._may = Spans.where(self._allows, self._turns)
        self.may_release = self._may.longer(ENDS_WITHIN_S)

    def objection(self, at):
        """The promise that a write for the schedule would break, if the door has one."""
        if self._hours(at):
            known = self._record.clocks.times(at, for_hours=True)
            return "no release outside the hours" if known else "nothing opens on an unknown time"
        return None

    def pulses(self):
        """The longest that each write may run. The board times it, whatever becomes of the gateway."""
        for write in self._door.writes if self._turns else ():
            for start, end in self._may.within(write.time - ENDS_WITHIN_S, write.time):
                at = max(start, end - 1e-6)
                ends = [write.time + HOLD_LINK_S, *(t for t in self._minutes if 0 < t - at < HOLD_LINK_S + 1)]
                yield write.time, min([t for t in ends if not self._allows(at, t - at + 2e-3)] + ends[:1])

    def breaches(self, unsure_of_time):
        record, door = self._record, self._door
        if not self._turns or door.options.get("second_flash") == "ignore":
            return
        trouble = (record.stalled | record.down | unsure_of_time).longer(3) | record.disk_trouble.longer(
            RECOVERY_S
        )
        trouble |= door.link_trouble | door.relay_trouble | door.faults("jam", "cut_lock_sensor")
        excused = trouble.longer(LONGEST_RETRY_S + 3) | self._orders.maybe_locked_down[door.name].longer(3)
        must = Spans((start + 3, end - 3) for start, end in Spans.where(self._demands, self._turns))
        for start, end in () if door.crowded else must.without(excused | door.on):
            yield Breach("released within the hours", start, f"{door.name}: locked for {end - start:.2f} s")

    def _each_turn(self):
        record, orders, end = self._record, self._orders, self._record.world.now
        clocks, origin = record.clocks, record.world.start_of_time
        firsts = {-(origin + error) % 60 for _, error in clocks.log}
        self._minutes = sorted(first + 60 * n for first in firsts for n in range(int(end // 60) + 2))
        turns = [0, end, *self._minutes, *(at + s for at, _ in clocks.log for s in (0, NOTICED_S))]
        turns += (at for span in orders.locked_down[self._door.name] for at in span)
        for order in orders.of("set_schedule", self._door.name) + orders.of("set_keys"):
            turns += order.sent_at, order.confirmed_at
        return [at for at in turns if 0 <= at <= end]

    def _hours(self, at):
        """Each set of hours that the gateway may have gone by."""
        orders, door = self._orders, self._door
        schedules = (
            orders.in_force("set_schedule", at, at, door.name) if door.settings.continuous_duty else ()
        )
        return [
            o.claims["hours"]
            for o in schedules
            if "hours" in o.claims and True in orders.trusts(o.key, at, at)
        ]

    def _allows(self, at, ahead_s=0):
        return not self._orders.locked_down[self._door.name].touches(at, at) and any(
            within(hours, self._change, time) and within(hours, self._change, time + ahead_s)
            for hours in self._hours(at)
            for times in self._record.clocks.times(at, for_hours=True)
            for time in times
        )

    def _demands(self, at):
        now = self._record.world.start_of_time + at
        return all(
            "hours" in each.claims
            and self._orders.trusts(each.key, at, at) == {True}
            and within(each.claims["hours"], self._change, now)
            for each in self._orders.in_force("set_schedule", at, at, self._door.name)
        )
