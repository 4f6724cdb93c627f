"""Following what gateways report."""

import asyncio
import contextlib
import dataclasses
import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import Self

from gateway.client import messages
from gateway.client.backfill import Backfill, InspectPages
from gateway.client.gaps import GapFinder
from gateway.client.inbox import Arrival, Inbox, SetAside
from gateway.client.link import Link, LinkSettings
from gateway.client.messages import Event, Result, Status
from gateway.client.notices import ConnectionChange, Notice, Unverified
from gateway.client.presence import Presence
from gateway.common.mqtt import Delivery
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.names import Kind, Refusal
from gateway.protocol.tokens import TokenRejected

log = logging.getLogger("gateway.client")

_KINDS = {"events": Kind.EVENT, "status": Kind.STATUS, "results": Kind.RESULT}
# A broker queues nothing at QoS 0, so heartbeats cannot crowd alarms out of a session's queue.
_QOS = {"events": 1, "results": 1, "status": 0}
_NO_KEY = "they can be fetched only with a key that may inspect"
_MAX_FETCHED_UNREAD = 1000
_REMEMBERED = 50_000
_SUBSCRIBING_S = 5
_CHECK_EVERY_S = 0.5


class AsyncSubscription:
    """Verified messages, in order of arrival. Made by `AsyncClient.follow`.

    A message is acknowledged once the caller is done with it: on asking for the next, or on leaving
    the `async with` block without an exception. It has a connection of its own, because a broker stops
    delivering to a slow reader and commands must not wait for that.
    """

    def __init__(
        self,
        settings: LinkSettings,
        enrolments: Mapping[str, Enrolment],
        named: Iterable[str],
        *,
        status: bool,
        results: bool,
        client_id: str | None,
        persistent: bool,
        on_notice: Callable[[Notice], object] | None,
        on_close: Callable[["AsyncSubscription"], None],
        inspect_pages: InspectPages | None,
        may_inspect: bool,
        find_gaps: bool,
    ) -> None:
        """`enrolments` is the client's own mapping, which changes. With none `named`, all are followed.

        `inspect_pages` fills gaps. `may_inspect` is true if the key is known to be allowed that.
        """
        self._settings = settings
        self._enrolments = enrolments
        self._named = frozenset(named)
        self._stores = set(self._named or enrolments)
        self._with_status, self._with_results = status, results
        self._client_id, self._persistent = client_id, persistent
        self._on_notice, self._on_close = on_notice, on_close
        self._link: Link | None = None
        self._closed = False
        self._connected: bool | None = None
        self._connected_at = 0.0
        self._inbox, self._set_aside = Inbox(), SetAside()
        self._gaps, self._presence = GapFinder(), Presence()
        self._backfill = inspect_pages and Backfill(inspect_pages, enrolments, self._fetched, self._notify)
        self._may_inspect, self._find_gaps = may_inspect, find_gaps
        self._taken: Arrival | None = None
        self._changed = asyncio.Event()
        self._seen: OrderedDict[tuple[object, ...], None] = OrderedDict()

    async def __aenter__(self) -> Self:
        """Waits a few seconds for the broker to grant the subscriptions, and goes on trying after that."""
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_SUBSCRIBING_S):
                    while not self._closed and not (link := self._start()).ready:
                        await self._wait(link)
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self._acknowledge()
        await self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event | Status | Result:
        """Raises PermissionError if the broker refuses a subscription."""
        while True:
            if not self._closed:
                self._acknowledge()
            await asyncio.sleep(0)  # So that a long backlog does not hold up commands on this event loop.
            if self._closed:
                raise StopAsyncIteration
            link = self._start()
            if arrival := self._inbox.take():
                self._taken = arrival
                if message := self._read(arrival):
                    return message
            elif stale := self._check_for_silence(link):
                return stale
            else:
                await self._wait(link)

    async def close(self) -> None:
        """Ends the iteration. The message last taken stays unacknowledged."""
        self._closed = True
        self._changed.set()
        if self._backfill:
            self._backfill.close()
        try:
            if self._link:
                await self._link.close()
        finally:
            self._on_close(self)

    def _enrolled(self, gateway: str) -> None:
        """The client has a new or changed record for this gateway."""
        if self._closed or (self._named and gateway not in self._named):
            return
        if gateway in self._stores:
            self._inbox.put_back(self._set_aside.take(gateway))
            self._changed.set()
        self._stores.add(gateway)
        if self._link:
            self._link.add(gateway)

    def _removed(self, gateway: str) -> None:
        if self._closed or gateway not in self._stores:
            return
        self._stores.remove(gateway)
        self._gaps.forget(gateway)
        self._presence.forget(gateway)
        if self._backfill:
            self._backfill.forget(gateway)
        for arrival in self._set_aside.take(gateway):
            arrival.acknowledge()
        if self._link:
            self._link.remove(gateway)

    def _start(self) -> Link:
        if self._link is None:
            wanted = {"events": True, "results": self._with_results, "status": self._with_status}
            # Finding gaps takes both: results share `seq` with events, and a status names the latest.
            finding_gaps = self._find_gaps and (self._on_notice is not None or self._may_inspect)
            leaves = {leaf: qos for leaf, qos in _QOS.items() if wanted[leaf] or finding_gaps}
            self._link = Link(
                self._settings,
                self._stores,
                leaves,
                optional=[leaf for leaf in leaves if not wanted[leaf]],
                client_id=self._client_id,
                persistent=self._persistent,
                on_message=self._arrive,
                on_change=self._link_changed,
            )
        return self._link

    async def _wait(self, link: Link) -> None:
        if link.refused:
            raise PermissionError(link.trouble)
        self._changed.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CHECK_EVERY_S):
                await self._changed.wait()

    def _link_changed(self) -> None:
        assert self._link is not None
        self._changed.set()
        if self._link.ready != self._connected:
            self._connected, self._connected_at = self._link.ready, time.monotonic()
            self._notify(ConnectionChange(connected=self._connected, detail=self._link.trouble))

    def _arrive(self, gateway: str, leaf: str, delivery: Delivery) -> None:
        arrival = Arrival(
            gateway=gateway,
            kind=_KINDS[leaf],
            topic=delivery.topic,
            payload=delivery.payload,
            retained=delivery.retained,
            arrived_at=time.time(),
            send_acknowledgement=delivery.acknowledge,
        )
        self._inbox.put(arrival)
        self._changed.set()

    async def _fetched(self, records: list[Event | Result]) -> None:
        while len(self._inbox) >= _MAX_FETCHED_UNREAD:  # noqa: ASYNC110
            await asyncio.sleep(_CHECK_EVERY_S)
        for record in records:
            leaf = "events" if isinstance(record, Event) else "results"
            topic, token = self._settings.broker.topic(record.gateway, leaf), (record.token or "").encode()
            self._arrive(record.gateway, leaf, Delivery(topic, token, False, acknowledge=lambda: None))

    def _acknowledge(self) -> None:
        if self._taken:
            self._taken.acknowledge()
            self._taken = None

    def _check_for_silence(self, link: Link) -> Status | None:
        """Only while connected, and with all read: otherwise the silence may be our own."""
        if not link.ready:
            return None
        now = time.monotonic()
        for gap in self._gaps.overdue(now, self._connected_at) if "results" in link.leaves else ():
            if self._backfill:
                self._backfill.fill(gap)
            else:
                self._notify(dataclasses.replace(gap, detail=_NO_KEY))
        return self._presence.next_silent(now, self._connected_at)

    def _read(self, arrival: Arrival) -> Event | Status | Result | None:
        # Gateways retain only their status, so any other retained message is somebody's replay.
        if arrival.gateway not in self._stores or (arrival.retained and arrival.kind != Kind.STATUS):
            return None
        try:
            claims = messages.verify(arrival.payload, arrival.kind, self._enrolments[arrival.gateway])
        except TokenRejected as error:
            self._reject(arrival, error)
            return None
        if not arrival.retained:
            self._set_aside.acknowledge_excess()
        now = time.monotonic()
        finding_gaps = self._find_gaps and self._link is not None and "results" in self._link.leaves
        if arrival.kind == Kind.STATUS:
            status = messages.read_status(claims, arrival.payload, arrival.retained)
            # Records from just before we began look like a gap after a retained status. If they can be
            # fetched that does no harm, and a loss in our first seconds is found too.
            counts = status.online and (self._may_inspect or not status.retained)
            if finding_gaps and counts and status.seq is not None:
                self._gaps.announced(status.gateway, status.epoch, status.seq, now)
            if self._backfill and status.online:
                self._backfill.resume(status.gateway)
            return self._presence.judge(status, arrival.arrived_at, now) if self._with_status else None
        read = messages.read_event if arrival.kind == Kind.EVENT else messages.read_result
        message = read(claims, arrival.payload)
        if message.seq is None:
            return message if arrival.kind == Kind.EVENT else None
        # After an old image was put back, a store uses a number again for another record.
        if self._repeated((message.gateway, message.epoch, message.seq, str(claims.get("iat")))):
            return None
        if finding_gaps:
            self._gaps.arrived(message.gateway, message.epoch, message.seq, now)
        return message if arrival.kind == Kind.EVENT or self._with_results else None

    def _reject(self, arrival: Arrival, error: TokenRejected) -> None:
        if arrival.kind != Kind.STATUS and error.reason in (Refusal.UNKNOWN_KEY, Refusal.BAD_SIGNATURE):
            self._taken = None
            self._set_aside.keep(arrival)
            if not self._persistent:
                self._set_aside.acknowledge_excess(keep=0)  # The broker would not send it again.
            elif len(self._stores) > 1 or error.reason != Refusal.UNKNOWN_KEY:
                self._set_aside.acknowledge_excess()
            # Otherwise our only store seems to have a new key, and all of its messages can wait for us.
        self._notify(
            Unverified(
                gateway=arrival.gateway,
                topic=arrival.topic,
                reason=error.reason.value,
                detail=error.detail,
                payload=arrival.payload,
            )
        )

    def _repeated(self, key: tuple[object, ...]) -> bool:
        # Not a high-water mark: results and events may overtake each other.
        if key in self._seen:
            return True
        self._seen[key] = None
        if len(self._seen) > _REMEMBERED:
            self._seen.popitem(last=False)
        return False

    def _notify(self, notice: Notice) -> None:
        if not isinstance(notice, ConnectionChange):  # The link logs its own trouble.
            log.warning("%s", notice)
        if self._on_notice:
            try:
                self._on_notice(notice)
            except Exception:
                log.exception("on_notice raised an exception")
