"""The gateway's clocks: what is done to them, and what the gateway may then take for the time."""

import math
from bisect import bisect_right

from tests.simulation.spans import Spans

DAY_S = 86400
# The gateway learns of a synchronisation within a second.
NOTICED_S = 1.1
# A battery clock that is behind the latest known time by no more than this is taken to show that time.
RTC_SLACK_S = 60
# A "wrong" one runs, but was never set.
BATTERIES = ("good", "good", "flat", "missing", "wrong")


class Clocks:
    def __init__(self, world, battery):
        self.log = [(-math.inf, 0.0)]  # from when, and by how much the system clock is wrong
        self.unsynchronised = Spans()
        self._world, self._settings = world, world.config.gateway
        # With "rtc", the operator vouches for the battery clock.
        self.battery = "good" if (battery, self._settings.offline_clock) == ("wrong", "rtc") else battery
        world.battery_clock.state = "good" if battery == "wrong" else battery
        world.battery_clock.error_s = 3 * 3600 * (self.battery == "wrong")
        if battery == "flat":
            world.battery_clock.cut_power(0)
            world.time.at(0, self._set_battery_clock)

    def set_error(self, seconds):
        self._world.clock_error_s = seconds
        self.log.append((self._world.now, seconds))

    def boot(self, error_s, until):
        """The system starts with the time that it last saved, and the network puts that right later."""
        world = self._world
        if self._settings.clock != "trusted":
            until = until if self._settings.clock == "auto" else math.inf
            self.unsynchronised |= [(world.now, until)]
            world.synchronised = False
            self.set_error(error_s)
            world.time.at(until, self._synchronise)

    def _synchronise(self):
        self._world.synchronised = True
        self.set_error(0.0)
        self._set_battery_clock()

    def _set_battery_clock(self):
        if self.battery == "flat" and self._world.synchronised:
            self._world.battery_clock.error_s = 0.0

    # For the judge

    def errors(self, start, end):
        """Each error that the system clock had in that time."""
        first = bisect_right(self.log, (start, math.inf)) - 1
        return [error for _, error in self.log[first : bisect_right(self.log, (end, math.inf))]]

    def wrong(self):
        ends = [*(at for at, _ in self.log[1:]), math.inf]
        return Spans((at, end) for (at, error), end in zip(self.log, ends, strict=True) if error)

    def times(self, at, for_hours):
        """The stretches in which the gateway may take the time to lie. There are none if it cannot know."""
        now, setting, times = self._world.start_of_time + at, self._settings.offline_clock, []
        if not self.unsynchronised.covers(at, at):
            times += [(now + error - 1e-3, now + error) for error in self.errors(at - 1e-3, at)]
        if self.unsynchronised.touches(at - NOTICED_S, at):
            if setting == "last_known" and not for_hours:
                times.append((-math.inf, math.inf))
            # A flat one is right until the next power cut, once the network has set it.
            runs = self.battery == "good" or (self.battery == "flat" and times)
            seen_to_agree = not self.unsynchronised.covers(0, at)
            if runs and (setting == "rtc" or (setting == "auto" and seen_to_agree)):
                ahead_s = max(each for each in self.errors(-1, at) if each <= 2 * RTC_SLACK_S)
                times.append((now - 1e-3, now + ahead_s))
        return times

    def unsure(self, trouble):
        """When the gateway need not know the true time. A good battery bridges a reboot in fair weather."""
        bridged = self.battery == "good" and self._settings.offline_clock in ("auto", "rtc")
        calm = [start + 5 for start, end in self.known(trouble) if end - start > 5]
        wrong = Spans(self.wrong().without(self.unsynchronised.longer(1e-3)))
        proven_at = calm[0] if bridged and calm else math.inf
        return wrong | ((s, e) for s, e in self.unsynchronised if s < proven_at or wrong.touches(0, e))

    def known(self, trouble):
        """When a running gateway had a right and synchronised clock."""
        return Spans([(0, self._world.now)]).without((trouble | self.wrong() | self.unsynchronised).longer(3))
