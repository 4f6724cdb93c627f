"""Running readers without the service. Their codes open nothing."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial
from types import SimpleNamespace

from gateway.edge.hardware.readers import new_reader
from gateway.edge.hardware.readers.base import Code, Reader
from gateway.edge.hardware.readers.settings import ReaderSettings


@contextlib.asynccontextmanager
async def running_readers(
    tables: Mapping[str, ReaderSettings], take: Callable[[str, Code], None] = lambda *_: None
) -> AsyncIterator[dict[str, Reader]]:
    readers = {name: new_reader(settings) for name, settings in tables.items()}
    tasks = [
        asyncio.create_task(reader.run(SimpleNamespace(code=partial(take, name), online=lambda *_: None)))
        for name, reader in readers.items()
    ]
    try:
        yield readers
    finally:
        for task in tasks:
            task.cancel()
        for task in tasks:
            with contextlib.suppress(asyncio.CancelledError):
                await task
