"""A gateway to pulse through: the service, or else one of our own with the same journal."""

import asyncio
import contextlib
import dataclasses
import logging
import os
import signal
from collections.abc import AsyncIterator, Callable, Coroutine
from pathlib import Path
from typing import Any, TypeVar

from gateway.edge.config.model import Config
from gateway.edge.config.site import load_site
from gateway.edge.doctor.account import service_account
from gateway.edge.doctor.service_socket import Source, Unreachable, find_service
from gateway.edge.service import assembled
from gateway.edge.transports.technician_api import TechnicianApi
from gateway.errors import UserError

T = TypeVar("T")
_RESULT_MARGIN_S = 20
_LOOK_S = 0.02
_LAST_EVENTS_S = 0.15


def choose_door(config: Config, door: str | None) -> str:
    if door is None and len(config.doors) == 1:
        return next(iter(config.doors))
    if door is None or door not in config.doors:
        problem = "name a door" if door is None else f"no door {door!r}"
        raise UserError(f"{problem}; use one of: {', '.join(config.doors)}")
    return door


def run_interruptibly(work: Coroutine[Any, Any, T]) -> T | None:
    """None if a signal ended it. A dropped SSH session must relock as surely as Ctrl-C."""

    async def run() -> T | None:
        task = asyncio.create_task(work)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            # Only the first counts: a second would cut the relocking short.
            asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    return asyncio.run(run())


@contextlib.asynccontextmanager
async def local_gateway(path: Path, config: Config) -> AsyncIterator[Source]:
    """A gateway of our own runs with `config`. Raises UserError."""
    state_dir = config.gateway.state_dir
    try:
        service = await find_service(state_dir)
    except Unreachable as error:
        raise UserError(f"{error}. Nothing was released; run `door-gateway doctor`") from None
    if service:
        yield service.patient(max(door.pulse_s for door in config.doors.values()) + _RESULT_MARGIN_S)
        return
    site = dataclasses.replace(load_site(path), config=config)
    account, is_new = service_account(config.gateway), not state_dir.exists()
    if account.uid != os.geteuid() and (links := [each for each in state_dir.glob("*") if each.is_symlink()]):
        raise UserError(
            f"{links[0]}: a link, which root will not write through; remove it, or start the service"
        )
    logging.getLogger("gateway").setLevel(logging.ERROR)
    async with contextlib.AsyncExitStack() as running:
        # Ctrl-Z would leave on a relay that has no timer.
        running.callback(signal.signal, signal.SIGTSTP, signal.signal(signal.SIGTSTP, signal.SIG_IGN))
        running.callback(os.umask, os.umask(0o027))
        last = running.enter_context(contextlib.ExitStack())
        gateway = await running.enter_async_context(assembled(site))
        last.callback(account.take_over, state_dir, folder_too=is_new)
        account.take_over(state_dir, folder_too=is_new)
        running.push_async_callback(_to_the_end, gateway.stop)
        await gateway.start()
        # Now as well, in case we are killed.
        account.take_over(state_dir, folder_too=is_new)
        yield TechnicianApi(gateway, path, {})
        # A result comes as the lock releases. Stopping at once would cut the pulse short.
        wiring = config.wiring()
        for door in gateway.doors.values():
            if wiring.driver_class(door.settings.board).latches:
                continue  # A locker reads released until someone pushes it shut.
            for _ in range(round((door.settings.pulse_s + door.settings.lock_travel_s + 1) / _LOOK_S)):
                if not door.relay.releasing and door.status()["lock"] != "released":
                    break
                await asyncio.sleep(_LOOK_S)
        await asyncio.sleep(_LAST_EVENTS_S)


async def _to_the_end(stop: Callable[[], Coroutine[Any, Any, None]]) -> None:
    stopping = asyncio.create_task(stop())
    try:
        await asyncio.shield(stopping)
    except asyncio.CancelledError:
        await stopping
        raise
