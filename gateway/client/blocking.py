"""The client for threads: an `AsyncClient` on an event loop of its own."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Mapping
from pathlib import Path
from types import TracebackType
from typing import Any, Concatenate, Literal, ParamSpec, Self, TypeVar

from gateway.client.asynchronous import (
    DEFAULT_KEEPALIVE_S,
    DEFAULT_LIFETIME_S,
    DEFAULT_SETTLE_TIMEOUT_S,
    AsyncClient,
)
from gateway.client.keys import Signer
from gateway.client.messages import Event, Result, Status
from gateway.client.notices import Notice
from gateway.client.subscription import AsyncSubscription
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.names import TOPIC_PREFIX

P = ParamSpec("P")
T = TypeVar("T")


class _LoopThread:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._lock = threading.Lock()
        self.stopped = False
        self._thread = threading.Thread(target=self._loop.run_forever, name="door-client", daemon=True)
        self._thread.start()

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        async def call() -> T:
            return await work()

        self._refuse_own_thread()
        with self._lock:
            if self.stopped:
                raise RuntimeError("the client is closed")
            future = asyncio.run_coroutine_threadsafe(call(), self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # After Ctrl-C, stop sending.

    def stop(self, last_work: Callable[[], Awaitable[None]]) -> None:
        async def finish() -> None:
            await last_work()
            # Other threads are waiting for these.
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

        self._refuse_own_thread()
        with self._lock:
            if self.stopped:
                return
            self.stopped = True
        asyncio.run_coroutine_threadsafe(finish(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _refuse_own_thread(self) -> None:
        if threading.current_thread() is self._thread:
            raise RuntimeError("on_notice cannot call the client; pass the notice to a thread of your own")


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    def call(self: "Client", /, *arguments: P.args, **options: P.kwargs) -> T:
        return self._thread.run(lambda: method(self._client, *arguments, **options))

    call.__name__, call.__doc__ = method.__name__, method.__doc__
    return call


class Client:
    """Takes what `AsyncClient` takes, and has its methods. Any number of threads may share one."""

    def __init__(
        self,
        url: str | Mapping[str, str],
        *,
        signer: Signer | None,
        gateways: Iterable[Enrolment],
        username: str | None = None,
        password: str | None = None,
        ca_file: Path | str | None = None,
        cert_file: Path | str | None = None,
        key_file: Path | str | None = None,
        mqtt_version: Literal["5", "3.1.1"] = "5",
        prefix: str = TOPIC_PREFIX,
        client_id: str | None = None,
        keepalive_s: int = DEFAULT_KEEPALIVE_S,
        subscriptions: Literal["auto", "named"] = "auto",
        lifetime_s: float = DEFAULT_LIFETIME_S,
        settle_timeout_s: float = DEFAULT_SETTLE_TIMEOUT_S,
    ) -> None:
        self._client = AsyncClient(
            url,
            signer=signer,
            gateways=gateways,
            username=username,
            password=password,
            ca_file=ca_file,
            cert_file=cert_file,
            key_file=key_file,
            mqtt_version=mqtt_version,
            prefix=prefix,
            client_id=client_id,
            keepalive_s=keepalive_s,
            subscriptions=subscriptions,
            lifetime_s=lifetime_s,
            settle_timeout_s=settle_timeout_s,
        )
        self._thread = _LoopThread()
        self._thread.run(self._client.__aenter__)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Calls still waiting return `unknown`, and subscriptions end."""
        self._thread.stop(self._client.close)

    add_gateway = _blocking(AsyncClient.add_gateway)
    remove_gateway = _blocking(AsyncClient.remove_gateway)
    open = _blocking(AsyncClient.open)
    status = _blocking(AsyncClient.status)
    hold_open = _blocking(AsyncClient.hold_open)
    lockdown = _blocking(AsyncClient.lockdown)
    resume = _blocking(AsyncClient.resume)
    set_keys = _blocking(AsyncClient.set_keys)
    settle = _blocking(AsyncClient.settle)
    issue_pass = _blocking(AsyncClient.issue_pass)
    grant = _blocking(AsyncClient.grant)
    revoke = _blocking(AsyncClient.revoke)
    set_schedule = _blocking(AsyncClient.set_schedule)
    inspect = _blocking(AsyncClient.inspect)
    configure = _blocking(AsyncClient.configure)

    def inspect_pages(
        self, gateway: str, report: str, query: Mapping[str, Any] | None = None
    ) -> Iterator[Result]:
        """See `AsyncClient.inspect_pages`."""
        pages = self._client.inspect_pages(gateway, report, query)
        while page := self._thread.run(lambda: anext(pages, None)):
            yield page

    def follow(
        self,
        *gateways: str,
        client_id: str | None = None,
        status: bool = True,
        results: bool = False,
        persistent: bool = True,
        on_notice: Callable[[Notice], object] | None = None,
    ) -> "Subscription":
        """See `AsyncClient.follow`. `on_notice` runs on the client's thread, and cannot call the client."""

        async def subscribe() -> AsyncSubscription:
            return self._client.follow(
                *gateways,
                client_id=client_id,
                status=status,
                results=results,
                persistent=persistent,
                on_notice=on_notice,
            )

        return Subscription(self._thread.run(subscribe), self._thread)


class Subscription:
    """An `AsyncSubscription` for `with` and `for`. Made by `Client.follow`."""

    def __init__(self, subscription: AsyncSubscription, thread: _LoopThread) -> None:
        self._subscription = subscription
        self._thread = thread

    def __enter__(self) -> Self:
        self._thread.run(self._subscription.__aenter__)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._unless_closed(lambda: self._subscription.__aexit__(kind, error, trace))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event | Status | Result:
        message = self._unless_closed(lambda: anext(self._subscription, None))
        if message is None:
            raise StopIteration
        return message

    def close(self) -> None:
        """Ends the iteration, from any thread. The message last taken stays unacknowledged."""
        self._unless_closed(self._subscription.close)

    def _unless_closed(self, work: Callable[[], Awaitable[T]]) -> T | None:
        try:
            return self._thread.run(work)
        except RuntimeError:
            if self._thread.stopped:
                return None
            raise
