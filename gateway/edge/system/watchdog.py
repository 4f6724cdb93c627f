"""Telling systemd that the gateway is ready, and that it is still making progress."""

import asyncio
import logging
import os
import socket
from collections.abc import Collection

from gateway.edge.hardware.boards.base import Driver
from gateway.edge.system.disk import Disk

log = logging.getLogger(__name__)

# A healthy turn may look up a name, connect, wait for a reply and then listen for a late one.
_TURN_S, _TIMEOUTS_PER_TURN = 6.0, 6


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender:
                sender.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)
        except OSError as error:
            log.debug("cannot notify systemd: %s", error)


async def feed_watchdog(disk: Disk, drivers: Collection[Driver]) -> None:
    """Stops feeding while the disk's thread or a link hangs. A board that is only silent is no hang.

    A worker that dies ends the service without the watchdog.
    """
    period_us = os.environ.get("WATCHDOG_USEC", "")
    if not period_us.isdecimal() or os.environ.get("WATCHDOG_PID", str(os.getpid())) != str(os.getpid()):
        return
    while True:
        await disk.run(lambda: None)
        if not _a_link_hangs(drivers):
            notify("WATCHDOG=1")
        await asyncio.sleep(int(period_us) / 1e6 / 4)


def _a_link_hangs(drivers: Collection[Driver]) -> bool:
    now = asyncio.get_running_loop().time()
    longest_s = _TURN_S + _TIMEOUTS_PER_TURN * max(driver.settings.timeout_s for driver in drivers)
    return any(driver.link.turns.held_s(now) > longest_s for driver in drivers)
