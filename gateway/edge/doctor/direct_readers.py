"""Running readers without the service. Their codes open nothing."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial

from gateway.edge.config.model import Config
from gateway.edge.doctor.service_socket import Unreachable, in_use
from gateway.edge.hardware.readers import new_reader
from gateway.edge.hardware.readers.base import Code, Listener, Reader


@contextlib.asynccontextmanager
async def running_readers(
    config: Config, names: Iterable[str], take: Callable[[str, Code], None] = lambda *_: None
) -> AsyncIterator[dict[str, Reader]]:
    readers = {name: new_reader(config.readers[name]) for name in names}
    tasks = [
        asyncio.create_task(reader.run(Listener(partial(take, name), lambda *_: None)))
        for name, reader in readers.items()
    ]
    try:
        yield readers
    finally:
        with contextlib.suppress(Unreachable):
            if in_use(config.gateway.state_dir):
                for reader in readers.values():
                    reader.leave_to_service()
        for task in tasks:
            task.cancel()
        for task in tasks:
            with contextlib.suppress(asyncio.CancelledError):
                await task
