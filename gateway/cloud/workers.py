"""Loops that run in the background, and outlive any failure."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from typing import Any, NoReturn

from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError

from gateway.cloud.problems import Problem
from gateway.errors import UserError

log = logging.getLogger(__name__)

DATABASE_DOWN = (OperationalError, InterfaceError)
POLL_S = 0.5
_STORES_AT_ONCE = 32
_COMPLAIN_EVERY_S = 30
_complained_at: dict[str, float] = {}


def complain(about: str, text: str) -> None:
    """Logs a failure that goes on, without filling the log."""
    now = time.monotonic()
    if about not in _complained_at or now - _complained_at[about] > _COMPLAIN_EVERY_S:
        _complained_at[about] = now
        log.warning("%s", text)


@contextlib.contextmanager
def logging_failures(what: str) -> Iterator[None]:
    try:
        yield
    except DATABASE_DOWN as error:
        complain_of_database(error)
    except Problem as problem:  # The store was removed meanwhile.
        log.info("%s ended: %s", what, problem.detail)
    except UserError as error:
        complain(what, str(error))
    except Exception:
        log.exception("%s failed", what)


def complain_of_database(error: DBAPIError) -> None:
    complain("database", f"the database fails, and the service keeps trying: {error.orig}")


async def until_stored(work: Callable[[], Awaitable[object]]) -> None:
    """Waits for a database that is down. `work` must be safe to repeat: a failed commit may have held."""
    while True:
        try:
            await work()
            return
        except DATABASE_DOWN as error:
            complain_of_database(error)
            await asyncio.sleep(POLL_S)


async def repeat(work: Callable[[], Awaitable[object]], every_s: float | None = None) -> NoReturn:
    while True:
        with logging_failures(work.__qualname__):
            await work()
        await asyncio.sleep(every_s or POLL_S)


async def run_together(*works: Coroutine[Any, Any, object]) -> None:
    async with asyncio.TaskGroup() as tasks:
        for work in works:
            tasks.create_task(work)


@contextlib.asynccontextmanager
async def in_background(work: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def for_each_store(
    find: Callable[[], Awaitable[list[str]]],
    do_next: Callable[[str], Awaitable[bool]],
    every_s: float | None = None,
) -> NoReturn:
    """Calls `do_next` for each store that `find` names, until it returns False.

    A store has one task at most, so one that does not answer holds up no other.
    """
    busy: set[str] = set()
    turns = asyncio.Semaphore(_STORES_AT_ONCE)

    async def work(gateway: str) -> None:
        with logging_failures(do_next.__qualname__):
            more = True
            while more:
                async with turns:
                    more = await do_next(gateway)
        busy.remove(gateway)

    async def start_new() -> None:
        for gateway in set(await find()) - busy:
            busy.add(gateway)
            tasks.create_task(work(gateway))

    async with asyncio.TaskGroup() as tasks:
        await repeat(start_new, every_s)
