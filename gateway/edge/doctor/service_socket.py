"""Asking the running service, over its socket."""

import asyncio
import contextlib
import fcntl
import json
import os
import time
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Protocol

from gateway.edge.transports.local import SOCKET_FILE, socket_path
from gateway.edge.transports.technician_api import FORMAT, Message
from gateway.errors import UserError

ANSWER_S = 5.0
_STARTING_S = 4.0
_MAX_ANSWER_BYTES = 8 << 20


class Unreachable(UserError):
    """The service may be running, so its boards must be left alone."""


class Source(Protocol):
    def answers(self, request: Message) -> AsyncGenerator[Message]: ...


class Service:
    def __init__(self, state_dir: Path, patience_s: float | None = None) -> None:
        self._state_dir = state_dir
        self._patience_s = patience_s or ANSWER_S

    def patient(self, seconds: float) -> "Service":
        return type(self)(self._state_dir, seconds)

    async def answers(self, request: Message) -> AsyncGenerator[Message]:
        """Raises Unreachable, also when the answers end."""
        try:
            with socket_path(self._state_dir) as path:
                reader, writer = await asyncio.open_unix_connection(path, limit=_MAX_ANSWER_BYTES)
            with contextlib.closing(writer):
                writer.write(json.dumps(request).encode() + b"\n")
                while True:
                    async with asyncio.timeout(self._patience_s):
                        line = await reader.readuntil()
                    yield json.loads(line)
        except TimeoutError:
            raise Unreachable(f"the service gave no answer in {self._patience_s:g} s") from None
        except (OSError, EOFError, ValueError) as error:
            raise Unreachable("the service hung up: it stopped, or has too many watchers") from error


class ServiceWithoutTrials(Service):
    """A trial of other settings keeps a link busy, and so could delay an opening."""

    def answers(self, request: Message) -> AsyncGenerator[Message]:
        if request["ask"] in ("unit", "quirks"):
            raise Unreachable("other settings are tried only on site")
        return super().answers(request)


async def ask(source: Source, ask: str, **details: object) -> Message:
    async with contextlib.aclosing(source.answers({"ask": ask, **details})) as answers:
        return checked(await anext(answers))


async def pulse(source: Source, door: str) -> Message:
    return await ask(source, "test", door=door, by=time.monotonic() + ANSWER_S)


def checked(answer: Message) -> Message:
    if "error" in answer:
        raise UserError(answer["error"])
    if answer.get("format", FORMAT) != FORMAT:
        raise Unreachable("the service is another version of door-gateway")
    return answer


async def find_service(state_dir: Path) -> Service | None:
    """None if no gateway runs on this folder, whatever socket was left in it. Raises Unreachable."""
    loop = asyncio.get_running_loop()
    give_up_at = loop.time() + _STARTING_S
    while in_use(state_dir):
        service = Service(state_dir)
        try:
            await ask(service, "snapshot")
        except Unreachable as error:
            if isinstance(error.__cause__, PermissionError):
                raise Unreachable(f"this user may not use {state_dir / SOCKET_FILE}; try with sudo") from None
            if loop.time() < give_up_at:
                await asyncio.sleep(0.1)
            elif isinstance(error.__cause__, FileNotFoundError | ConnectionRefusedError):
                raise Unreachable(
                    f"a door-gateway is using {state_dir} but has no socket there: it is a `test` or a "
                    "`commission`, or the service on a disk that it cannot write"
                ) from None
            else:
                raise
        else:
            return service
    return None


def in_use(state_dir: Path) -> bool:
    """Holds a lock for the length of one system call. Raises Unreachable."""
    try:
        folder = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    except PermissionError:
        raise Unreachable(f"this user may not look into {state_dir}; try with sudo") from None
    except OSError:
        return False
    try:
        fcntl.flock(folder, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(folder)
    return False
