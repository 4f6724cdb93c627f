"""What the service needs beyond a gateway's virtual time: threads, clocks, chance and HTTP."""

import asyncio
import contextlib
import contextvars
import random
import sys
from unittest import mock

import httpx2
from sqlalchemy.exc import OperationalError

from tests.cloud.receiver import Receiver
from tests.simulation.loop import Loop
from tests.simulation.world import START_OF_TIME

_THREAD_S = 0.0005


class Process(Loop):
    """Work for a thread runs a moment later, in one piece. Once it is `cut_off`, all such work fails."""

    cut_off = False

    def call_soon(self, callback, *args, context=None):
        return super().call_soon((context or contextvars.copy_context()).run, callback, *args)

    def get_task_factory(self):
        return None

    def run_in_executor(self, _executor, function, *arguments):
        done = self.create_future()

        def work():
            if done.cancelled():
                return
            try:
                if self.cut_off:
                    raise OperationalError(None, None, OSError("the process was killed"))
                done.set_result(function(*arguments))
            except Exception as error:
                done.set_exception(error)

        self.call_later(_THREAD_S, work)
        return done

    async def call(self, work):
        """Runs a coroutine here, for a caller in another process."""
        ended, task = asyncio.Event(), self.create_task(work)
        task.add_done_callback(lambda _: ended.set())
        try:
            await ended.wait()
        finally:
            task.cancel()
        if task.cancelled():
            raise httpx2.ReadError("the process ended")
        return task.result()

    def cancel_all(self):
        for task in list(self._tasks):
            task.cancel()

    @property
    def idle(self):
        return not self._tasks


async def _in_a_thread(function, *arguments, **_):
    return await asyncio.get_running_loop().run_in_executor(None, function, *arguments)


async def _post_to_receiver(_transport, request):
    receiver = Receiver.listening[request.url.netloc.decode()]
    await asyncio.sleep(0.01)
    status, _ = receiver.take(request.url.path, dict(request.headers), await request.aread())
    if status is None:
        await asyncio.Future()
    return httpx2.Response(status, stream=httpx2.ByteStream(b""))


@contextlib.contextmanager
def on_virtual_time(time, process, chance):
    """`chance` also makes the ids, so that a seed repeats. `process` closes abandoned generators."""
    hooks, state = sys.get_asyncgen_hooks(), random.getstate()
    sys.set_asyncgen_hooks(None, lambda generator: process.create_task(generator.aclose()))
    random.seed(chance.random())
    try:
        with (
            mock.patch.multiple("time", time=lambda: START_OF_TIME + time.now, monotonic=lambda: time.now),
            mock.patch("os.urandom", chance.randbytes),
            mock.patch("random._urandom", chance.randbytes),
            mock.patch("anyio.to_thread.run_sync", _in_a_thread),
            mock.patch.object(httpx2.AsyncHTTPTransport, "handle_async_request", _post_to_receiver),
        ):
            yield
    finally:
        sys.set_asyncgen_hooks(*hooks)
        random.setstate(state)
