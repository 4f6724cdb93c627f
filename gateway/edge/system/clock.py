"""The wall clock, and whether to believe it."""

import asyncio
import contextlib
import errno
import functools
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from gateway.edge.core.freshness import Now
from gateway.protocol.names import MAX_CLOCK_SKEW_S

# A Pi's crystal drifts by up to a few seconds a day, and a command has little more than that to spare.
TRUSTED_FOR_S = 12 * 3600

_TIMESYNCD_MARK = Path("/run/systemd/timesync/synchronized")
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
# Unlike /dev/rtc, these can be read by every user, and under the unit's sandbox.
_HARDWARE_CLOCKS = Path("/sys/class/rtc")
_HARDWARE_TIMEOUT_S = 1.0


def since_synchronised_s() -> float | None:
    """The time since the last synchronisation in this boot. None if the system knows of none."""
    marked_s = None
    # timesyncd touches its mark each time.
    with contextlib.suppress(OSError):
        # A mark from the future means that somebody has set the clock back since.
        if (age_s := time.time() - _TIMESYNCD_MARK.stat().st_mtime) > -MAX_CLOCK_SKEW_S:
            marked_s = max(0, age_s)
    if marked_s is not None and marked_s < TRUSTED_FOR_S:
        return marked_s
    # chrony and ntpd tell only the kernel. Asking it loads ctypes, which most stores never need.
    from gateway.edge.system.kernel_clock import kernel_since_synchronised_s

    kernel_s = kernel_since_synchronised_s()
    return marked_s if kernel_s is None else kernel_s


def hardware_clocks() -> dict[str, float]:
    """What each hardware clock says, by its driver's name. It blocks, since the chip may be on a slow bus."""
    readings = {}
    for folder in sorted(_HARDWARE_CLOCKS.glob("rtc*")):
        with contextlib.suppress(OSError):
            name = (folder / "name").read_text().strip()
            try:
                # A chip can give one wild reading. It counts whole seconds, so half of one has passed.
                readings[name] = sorted(int((folder / "since_epoch").read_text()) for _ in range(3))[1] + 0.5
            except OSError as error:
                if error.errno == errno.EINVAL:  # the chip itself says that it has lost the time
                    readings[name] = 0
    return readings


async def _read_hardware() -> dict[str, float]:
    with contextlib.suppress(TimeoutError):
        return await asyncio.wait_for(asyncio.to_thread(hardware_clocks), _HARDWARE_TIMEOUT_S)
    return {}


def system_uptime() -> tuple[str, float]:
    """The id of this boot, and the seconds since it. Without Linux, each process counts as a boot."""
    boot, began_at = _boot()
    return boot, time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)) - began_at


def boot_id() -> str:
    """Empty without Linux."""
    try:
        return _BOOT_ID.read_text().strip()
    except OSError:
        return ""


@functools.cache
def _boot() -> tuple[str, float]:
    if boot := boot_id():
        return boot, 0
    return str(time.time_ns()), time.clock_gettime(time.CLOCK_MONOTONIC)


class Clock:
    def __init__(
        self,
        setting: str,
        wall: Callable[[], float] = time.time,
        since_synchronised: Callable[[], float | None] = since_synchronised_s,
        uptime: Callable[[], tuple[str, float]] = system_uptime,
        read_hardware: Callable[[], Awaitable[dict[str, float]]] = _read_hardware,
    ) -> None:
        self.read_hardware = read_hardware
        self.wall = wall
        self.uptime = uptime
        self.setting = setting
        self.since_synchronised_s = 0.0 if setting == "trusted" else None  # as of the last refresh
        self.trusted = setting == "trusted"
        self._cloud_offset_s: float | None = None  # from the monotonic clock
        self._since_synchronised = since_synchronised
        self.refresh()

    def refresh(self) -> None:
        if self.setting == "auto":
            age_s = self.since_synchronised_s = self._since_synchronised()
            self.trusted = age_s is not None and age_s < TRUSTED_FOR_S

    @property
    def cloud_time(self) -> float | None:
        """The earliest that any answered challenge says it is now. One token can claim any time."""
        offset_s = self._cloud_offset_s
        return None if offset_s is None else asyncio.get_running_loop().time() + offset_s

    def note_cloud_time(self, issued_at: float) -> None:
        offset_s = issued_at - asyncio.get_running_loop().time()
        if self._cloud_offset_s is None or offset_s < self._cloud_offset_s:
            self._cloud_offset_s = offset_s

    def now(self) -> Now:
        return Now(asyncio.get_running_loop().time(), self.wall(), self.trusted)
