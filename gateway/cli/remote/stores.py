"""Running one piece of work on each store that `--enrolment` names, side by side."""

import asyncio
import contextlib
import logging
import signal
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from gateway.cli.remote.connection import SendingConnection
from gateway.client import AsyncClient, Client, ConnectionChange, Notice, Status
from gateway.client.exchange import NO_ANSWER
from gateway.errors import UserError

T = TypeVar("T")
OFFLINE, NOT_SENT = "offline", "not_sent"
_AT_ONCE = 128
_CONNECTING_S = 2
# MQTT does not mark the last retained message, so a pause stands for it.
_PAUSE_S = 0.3
_PROBE_S = 2


@dataclass(frozen=True)
class NotDone:
    """Stands in for the answer of a store on which the work did not start, or raised an error."""

    reason: str  # OFFLINE, NOT_SENT, or NO_ANSWER if something may have been sent
    detail: str
    mistake: bool = False  # the user must change something; trying again does not help


def run_on_stores(
    connection: SendingConnection,
    work: Callable[[Client, str], T],
    statuses: Mapping[str, Status] | None = None,
    *,
    abort: bool = False,
) -> dict[str, T | NotDone]:
    """Calls `work(client, gateway)` for each store, on many threads. Returns the answers by gateway id.

    A store that is offline gets NotDone, and so does one for which `work` raises ValueError or UserError.
    If every store raises the same, it is raised as UserError. Ctrl-C closes the client, so that calls
    that still wait return `unknown`; with `abort`, it ends the command instead.
    `statuses` is what `read_statuses` gave, if the caller has it already.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gateways = list(connection.enrolments)

    def attempt(gateway: str) -> T | NotDone:
        try:
            return _offline(client, known.get(gateway)) or work(client, gateway)
        except (ValueError, UserError) as error:
            return NotDone(NOT_SENT, str(error), mistake=True)
        except RuntimeError:
            if not stopped:
                raise
            return NotDone(NOT_SENT, "stopped before this store was done")

    futures: dict[str, Future[T | NotDone]] = {}
    stopped = False
    # Before the other connection, because a broker may allow this login only one client id.
    known = {} if connection.wait else read_statuses(connection) if statuses is None else statuses
    with ThreadPoolExecutor(_AT_ONCE) as pool, connection.connect_signing() as client:
        try:
            for gateway in gateways:
                futures[gateway] = pool.submit(attempt, gateway)
            _wait(futures, shown=connection.many and sys.stderr.isatty())
        except KeyboardInterrupt:
            stopped = True
            if abort:
                raise
    # Only Ctrl-C leaves a store without a future, and its work may have begun.
    lost = NotDone(NO_ANSWER, "stopped while this store was starting")
    answers = {gateway: futures[gateway].result() if gateway in futures else lost for gateway in gateways}
    first, *others = answers.values()
    if isinstance(first, NotDone) and first.mistake and all(each == first for each in others):
        raise UserError(first.detail)
    return answers


def read_statuses(connection: SendingConnection) -> dict[str, Status]:
    """The statuses that the broker has kept. Any or all may be missing."""
    found: dict[str, Status] = {}
    if connection.url.strip().lower().startswith("http"):
        return found
    log = logging.getLogger("gateway.client")
    log.disabled = True  # The connection for commands reports the same troubles.
    try:
        with contextlib.suppress(TimeoutError, PermissionError, ValueError):
            asyncio.run(_collect(connection, found))
    finally:
        log.disabled = False
    return found


async def _collect(connection: SendingConnection, found: dict[str, Status]) -> None:
    loop = asyncio.get_running_loop()

    def wait_for(seconds: float) -> None:
        with contextlib.suppress(RuntimeError):  # The wait has ended already.
            deadline.reschedule(loop.time() + seconds)

    def on_notice(notice: Notice) -> None:
        if isinstance(notice, ConnectionChange):
            wait_for(_PAUSE_S if notice.connected else 0)

    async with (
        AsyncClient(**connection.client_arguments(), signer=None) as client,
        asyncio.timeout(_CONNECTING_S) as deadline,
    ):
        async for message in client.follow(
            client_id=connection.client_id, persistent=False, on_notice=on_notice
        ):
            if isinstance(message, Status):
                if message.gateway not in found:
                    wait_for(_PAUSE_S)
                found[message.gateway] = message
                if len(found) == len(connection.enrolments):
                    return


def _offline(client: Client, status: Status | None) -> NotDone | None:
    # The broker's copy may be out of date, and must not keep a lockdown from a store that can hear it.
    # Any signed answer shows that it can, even a refusal.
    if status is None or status.online or client.status(status.gateway, timeout_s=_PROBE_S).token:
        return None
    seen = "its last status is over 90 s old" if status.stale else "the broker lists it as offline"
    return NotDone(OFFLINE, f"{seen}, and it did not answer in {_PROBE_S} s; nothing was sent in this run")


def _wait(futures: Mapping[str, Future[T | NotDone]], *, shown: bool) -> None:
    columns = ("Stores", BarColumn(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not shown) as progress:
        gateways = {future: gateway for gateway, future in futures.items()}
        for future in progress.track(as_completed(gateways), len(gateways)):
            if shown and isinstance(answer := future.result(), NotDone) and answer.reason == OFFLINE:
                progress.console.out(f"{gateways[future]} seems to be offline", highlight=False)
