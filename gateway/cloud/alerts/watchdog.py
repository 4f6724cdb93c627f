"""Telling an outside watchdog that the service is well, so that somebody hears when it is not."""

import asyncio
import time
from collections.abc import Sequence

import requests

from gateway.cloud.alerts.sender import AlertSender
from gateway.cloud.database.connection import Database
from gateway.cloud.stores.records import is_following
from gateway.cloud.workers import POLL_S, complain, logging_failures

PING_EVERY_S = 30.0
REFUSING_FOR_S = 300.0


async def watch(url: str | None, database: Database, senders: Sequence[AlertSender]) -> None:
    while url:
        pause_s = 2 * POLL_S
        with logging_failures("pinging the watchdog"):
            long_ago = time.monotonic() - REFUSING_FOR_S
            if any(each.refusing_since and each.refusing_since < long_ago for each in senders):
                complain("watchdog", "the watchdog is not pinged while a receiver refuses alerts")
            # This needs a fresh lease, so it also shows that the database can be written.
            elif await database.read(is_following):
                pause_s = PING_EVERY_S
                if failure := await asyncio.to_thread(ping, url):
                    complain("watchdog", f"the watchdog was not pinged: {failure}")
        await asyncio.sleep(pause_s)


def ping(url: str) -> str | None:
    """Returns why it failed. That never quotes the URL, which is a secret."""
    try:
        with requests.get(url, timeout=5, stream=True) as reply:
            return None if reply.ok else f"it answered with status {reply.status_code}"
    except requests.RequestException as error:
        return f"it could not be reached ({type(error).__name__})"
