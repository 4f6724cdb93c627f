"""The client for threads: an `AsyncClient` on an event loop of its own, reached through anyio's portal."""

import asyncio
import contextlib
import functools
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from anyio.from_thread import BlockingPortal

from gateway.client.asynchronous import AsyncClient
from gateway.client.messages import Event, Result, Status
from gateway.client.subscription import AsyncSubscription

P = ParamSpec("P")
T = TypeVar("T")


class _Closed(RuntimeError):
    pass


def _takes_arguments_of(
    method: Callable[Concatenate[AsyncClient, P], object],
) -> Callable[[Callable[..., T]], Callable[Concatenate["Client", P], T]]:
    return functools.wraps(method)


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Awaitable[T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(method)
    def call(self: "Client", /, *arguments: P.args, **options: P.kwargs) -> T:
        return self._call(lambda: method(self._client, *arguments, **options))

    return call


class Client:
    """Takes what `AsyncClient` takes, and has its methods. Any number of threads may share one.

    The `on_notice` of `follow` runs on the client's thread, and cannot call the client.
    """

    @_takes_arguments_of(AsyncClient.__init__)
    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._client = AsyncClient(*arguments, **options)
        started = Future[BlockingPortal]()

        async def serve() -> None:
            # The client closes first, which ends the calls for which the portal then waits.
            async with BlockingPortal() as portal, self._client:
                started.set_result(portal)
                await portal.sleep_until_stopped()

        def run() -> None:
            # `asyncio.run` would wait for a signer that hangs, and `start_blocking_portal` hangs at the
            # exit of a program that never closed its client.
            try:
                with contextlib.closing(asyncio.new_event_loop()) as loop:
                    loop.run_until_complete(serve())
            except Exception as error:
                if started.done():
                    raise
                started.set_exception(error)

        self._lock, self._closed = threading.Lock(), False
        self._thread = threading.Thread(target=run, name="door-client", daemon=True)
        self._thread.start()
        self._portal = started.result()

    add_gateway = _blocking(AsyncClient.add_gateway)
    remove_gateway = _blocking(AsyncClient.remove_gateway)
    open = _blocking(AsyncClient.open)
    status = _blocking(AsyncClient.status)
    hold_open = _blocking(AsyncClient.hold_open)
    lockdown = _blocking(AsyncClient.lockdown)
    resume = _blocking(AsyncClient.resume)
    set_keys = _blocking(AsyncClient.set_keys)
    deliver_key_set = _blocking(AsyncClient.deliver_key_set)
    settle = _blocking(AsyncClient.settle)
    issue_pass = _blocking(AsyncClient.issue_pass)
    grant = _blocking(AsyncClient.grant)
    revoke = _blocking(AsyncClient.revoke)
    set_schedule = _blocking(AsyncClient.set_schedule)
    inspect = _blocking(AsyncClient.inspect)
    configure = _blocking(AsyncClient.configure)

    @property
    def connected(self) -> bool | None:
        """See `AsyncClient.connected`."""
        return self._client.connected

    def inspect_pages(
        self, gateway: str, report: str, query: Mapping[str, Any] | None = None
    ) -> Iterator[Result]:
        """See `AsyncClient.inspect_pages`."""
        pages = self._client.inspect_pages(gateway, report, query)
        while page := self._call(lambda: anext(pages, None)):
            yield page

    @_takes_arguments_of(AsyncClient.follow)
    def follow(self, *gateways: str, **options: Any) -> "Subscription":
        async def subscribe() -> AsyncSubscription:
            return self._client.follow(*gateways, **options)

        return Subscription(self._call(subscribe), self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Calls still waiting return `unknown`, and subscriptions end."""
        with contextlib.suppress(_Closed), self._while_open():
            self._closed = True
            self._portal.call(self._portal.stop)
        self._thread.join()

    def _call(self, work: Callable[[], Awaitable[T]]) -> T:
        with self._while_open():
            future = self._portal.start_task_soon(work)
        try:
            return future.result()
        finally:
            future.cancel()  # After Ctrl-C, stop sending.

    @contextlib.contextmanager
    def _while_open(self) -> Iterator[None]:
        """Work that reached the loop as it ended would never be answered."""
        if threading.current_thread() is self._thread:
            raise RuntimeError("on_notice cannot call the client; pass the notice to a thread of your own")
        with self._lock:
            if self._closed:
                raise _Closed("the client is closed")
            yield


class Subscription:
    """An `AsyncSubscription` for `with` and `for`. Made by `Client.follow`."""

    def __init__(self, subscription: AsyncSubscription, client: Client) -> None:
        self._subscription, self._call = subscription, client._call

    def __enter__(self) -> Self:
        self._call(self._subscription.__aenter__)
        return self

    def __exit__(self, *error: Any) -> None:
        with contextlib.suppress(_Closed):
            self._call(lambda: self._subscription.__aexit__(*error))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event | Status | Result:
        with contextlib.suppress(_Closed):
            if message := self._call(lambda: anext(self._subscription, None)):
                return message
        raise StopIteration

    def close(self) -> None:
        """Ends the iteration, from any thread. The message last taken stays unacknowledged."""
        with contextlib.suppress(_Closed):
            self._call(self._subscription.close)
