"""doctor: the system clock, and whether the store would know the time after a power cut."""

import contextlib
import json
import time
from collections.abc import Iterator

from gateway.edge.config.model import Config, GatewaySettings
from gateway.edge.core.entry_time import MEMORY_NAME, RtcProblem, TimeMemory, Uptime, judge_rtc, judge_time
from gateway.edge.doctor.findings import About, Finding
from gateway.edge.doctor.time_text import zoned_date
from gateway.edge.journal.query import JournalReader
from gateway.edge.journal.state_files import SCHEDULES_FILE
from gateway.edge.system import clock
from gateway.errors import UserError

SET_THE_CLOCK = "run `sudo timedatectl set-ntp true`, and let UDP port 123 through the store's router"
_CLOCK = About("clock")
_SYNCHRONISE = "let the service run once with a synchronised clock"
_BATTERY = f"fit a new battery (a Pi 5 does not charge one by default), and {_SYNCHRONISE}"
_FIXES = {
    RtcProblem.MISSING: "fit a battery clock, such as a DS3231, and enable its overlay in config.txt",
    RtcProblem.LOST_TIME: _BATTERY,
    RtcProblem.AHEAD: _BATTERY,
    RtcProblem.DIFFERS: f"keep it in UTC with `sudo timedatectl set-local-rtc 0`, and {_SYNCHRONISE}",
    RtcProblem.UNPROVEN: _SYNCHRONISE,
}
_WITHOUT_TIME = "After a restart without a network, passes, timed codes and schedules do not work"


def check_clock(config: Config) -> Iterator[Finding]:
    settings, now = config.gateway, zoned_date(time.time())
    system = clock.Clock(settings.clock, since_synchronised=clock.since_synchronised_s)
    if settings.clock != "auto":
        risk = (
            f"if its time, {now}, falls behind, expired commands can open the door"
            if system.trusted
            else "every command takes a second round trip, and in a new journal no pass works"
        )
        fix = 'set clock = "auto" under [gateway]'
        yield _CLOCK.warning("clock_forced", f'forced to "{settings.clock}": {risk}', fix)
    elif system.trusted:
        yield _CLOCK.ok(f"synchronised, {now}")
    elif (age_s := system.since_synchronised_s) is not None:
        cause = f"last synchronised {age_s / 3600:.0f} h ago; it says {now}. Commands need a challenge first"
        yield _CLOCK.fault("clock_unsynchronised", cause, SET_THE_CLOCK)
    else:
        cause = f"not synchronised; it says {now}. Commands need a challenge first, and TLS may fail"
        yield _CLOCK.fault("clock_unsynchronised", cause, SET_THE_CLOCK)
    if settings.clock != "trusted" and (config.readers or _has_schedule(settings)):
        yield _hardware_clock(settings, system)


def _hardware_clock(settings: GatewaySettings, system: clock.Clock) -> Finding:
    """Judged as the service does, from what it has stored."""
    about, setting, uptime = About("hardware clock"), settings.offline_clock, Uptime(*system.uptime())
    if setting not in ("auto", "rtc"):
        return about.note("offline_clock", f'not used, since offline_clock is "{setting}"')
    memory = TimeMemory(uptime)
    with contextlib.suppress(UserError):
        query = "SELECT value FROM entry_state WHERE name = ?"
        for (stored,) in JournalReader(settings.state_dir).rows(query, MEMORY_NAME):
            memory = TimeMemory.from_stored(json.loads(stored), settings.clock).at(uptime)
    _, memory = judge_time(memory, system.wall(), system.since_synchronised_s, system.trusted, setting)
    problem, memory = judge_rtc(memory, clock.hardware_clocks(), system.trusted, setting)
    # A synchronised system sets it again, which would hide a flat battery until the next power cut.
    if memory.flat and problem is None:
        problem = RtcProblem.LOST_TIME
    if problem is None:
        return about.ok("has the right time")
    return about.warning(f"rtc_{problem.name.lower()}", f"{problem.value}. {_WITHOUT_TIME}", _FIXES[problem])


def _has_schedule(settings: GatewaySettings) -> bool:
    with contextlib.suppress(UserError):
        return any(each.hours for each in (SCHEDULES_FILE.load(settings.state_dir) or {}).values())
    return False
