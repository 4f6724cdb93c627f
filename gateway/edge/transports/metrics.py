"""`GET /metrics` for Prometheus. A command only leaves a note here; counting and rendering come later."""

import asyncio
import contextlib
import logging
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from gateway import __version__
from gateway.common.listening import listen_on
from gateway.common.settings import Address
from gateway.edge.core.messages import Event, Result
from gateway.edge.gateway import Gateway
from gateway.edge.journal.journal import JournalError, Record
from gateway.edge.transports.streams import Send, StreamServer
from gateway.edge.transports.technician_api import Transport
from gateway.protocol.names import READER_ALARMS, Alarm, EventName, Refusal

log = logging.getLogger(__name__)

_NAMESPACE = "door_gateway"
_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_COUNT_AFTER_S = 0.05
_DISK_TIMEOUT_S = 1.0
_SHARED_ALARMS = (
    Alarm.CLOCK_UNKNOWN,
    Alarm.FIRE,
    Alarm.JOURNAL_FAULT,
    Alarm.LISTEN_FAILED,
    Alarm.SETTING_IGNORED,
    Alarm.CODE_KEY_LOST,
)


class MetricsTransport(StreamServer):
    def __init__(self, gateway: Gateway, address: Address, transports: Mapping[str, Transport]) -> None:
        super().__init__(partial(listen_on, address), b"\r\n\r\n")
        self._gateway, self._transports = gateway, transports
        self._notes: list[Result | Event] = []
        self._state: list[Metric] = []
        self._depth: asyncio.Task[int | None] | None = None
        self._registry = registry = CollectorRegistry()
        counter = partial(Counter, namespace=_NAMESPACE, registry=registry)
        self._results = counter("results", "Answers to commands.", ("action", "door", "outcome", "cause"))
        self._events = counter("events", "Events, and alarms raised.", ("event",))
        self._presented = counter(
            "presented", "Codes shown to a reader.", ("reader", "via", "outcome", "cause")
        )
        self._stages = Histogram(
            "stage_seconds",
            "Time in each stage of a command that was written to a board.",
            ("stage",),
            namespace=_NAMESPACE,
            buckets=_BUCKETS_S,
            registry=registry,
        )
        ProcessCollector(registry=registry)
        registry.register(self)
        gateway.storage.on_record.append(self._stored)
        gateway.results.on_unstored.append(self._note)

    def collect(self) -> Iterable[Metric]:
        return self._state

    def _note_problem(self, problem: str | None) -> None:
        if problem:
            log.error("metrics.listen: %s; free the port or choose another", problem)

    def _stored(self, record: Record) -> None:
        if record.message:
            self._note(record.message)

    def _note(self, message: Result | Event) -> None:
        if not self._notes:
            asyncio.get_running_loop().call_later(_COUNT_AFTER_S, self._count)
        self._notes.append(message)

    def _count(self) -> None:
        notes, self._notes = self._notes, []
        for message in notes:
            if isinstance(message, Result):
                self._count_result(message)
            elif message.active is not False:
                self._events.labels(message.name).inc()
                if message.event is EventName.PRESENTED:
                    self._count_presented(message.more)

    def _count_presented(self, claims: Mapping[str, Any]) -> None:
        cause = claims.get("evidence") or claims.get("reason")
        labels = claims["reader"], claims["via"], claims["outcome"], cause
        self._presented.labels(*labels).inc(claims.get("count", 1))

    def _count_result(self, result: Result) -> None:
        # Senders choose these two, and every new label would stay in memory.
        action = result.action if result.action in self._gateway.dispatcher.actions else ""
        door = result.door if result.door in self._gateway.doors else ""
        verdict = result.verdict
        self._results.labels(action, door, verdict.outcome, verdict.evidence or verdict.reason).inc()
        if result.timings_ms and "write" in result.timings_ms:
            for stage, ms in result.timings_ms.items():
                self._stages.labels(stage).observe(ms / 1000)

    async def _answer(self, request: bytes, send: Send) -> None:
        status, body = "404 Not Found", b"Use GET /metrics\n"
        if request.startswith((b"GET /metrics ", b"GET /metrics?", b"GET / ")):
            depth = await self._outbox_depth()
            self._count()
            self._state = list(self._measure(depth))
            status, body = "200 OK", await asyncio.to_thread(generate_latest, self._registry)
        head = f"HTTP/1.1 {status}\r\nContent-Type: {CONTENT_TYPE_PLAIN_0_0_4}\r\nContent-Length: {len(body)}"
        await send(f"{head}\r\nConnection: close\r\n\r\n".encode() + body)

    async def _outbox_depth(self) -> int | None:
        """However many ask, at most one count waits for the disk."""

        async def count() -> int | None:
            with contextlib.suppress(JournalError):
                return await self._gateway.storage.call(self._gateway.journal.outbox_depth)
            return None

        if self._depth is None or self._depth.done():
            self._depth = self._gateway.tasks.spawn(count())
        done, _ = await asyncio.wait([self._depth], timeout=_DISK_TIMEOUT_S)
        return done.pop().result() if done else None

    def _measure(self, depth: int | None) -> Iterator[Metric]:
        gateway = self._gateway
        boards, refused = gateway.boards.items(), gateway.dispatcher.rejected.counts
        shared = [(alarm, "") for alarm in _SHARED_ALARMS] + [(Alarm.BOARD_OFFLINE, n) for n, _ in boards]
        shared.append((Alarm.SCHEDULE_IGNORED, ""))  # a door can have it too
        readers = [(name, worker.reader) for name, worker in gateway.entry.readers.items()]
        shared += [(alarm, name) for name, _ in readers for alarm in sorted(READER_ALARMS)]
        alarms = {key: key in gateway.recorder.alarms for key in shared} | {
            (alarm, name): alarm in door.supervisor.alarms
            for name, door in gateway.doors.items()
            for alarm in Alarm
            if alarm not in (*_SHARED_ALARMS, *READER_ALARMS, Alarm.BOARD_OFFLINE)
        }
        yield _family("info", "The version that runs.", {(__version__,): 1}, "version")
        yield _family("alarm_active", "1 while an alarm is raised.", alarms, "alarm", "place")
        yield _family("clock_trusted", "1 while the clock is believed.", {(): gateway.clock.trusted})
        yield _family(
            "board_online", "1 while it answers.", {(n,): bool(b.online) for n, b in boards}, "board"
        )
        if readers:
            online = {(name,): bool(reader.online) for name, reader in readers}
            yield _family("reader_online", "1 while it is connected.", online, "reader")
            noise = {(name,): reader.ignored for name, reader in readers}
            yield _family("reader_ignored_total", "Input that was not a code.", noise, "reader")
        yield _family("bus_reads_total", "Reads of a board.", {(n,): b.exchanges for n, b in boards}, "board")
        yield _family("bus_errors_total", "Failed exchanges.", {(n,): b.errors for n, b in boards}, "board")
        yield _family("refused_total", "Rejected tokens.", {(r,): refused[r] for r in Refusal}, "reason")
        yield _family("journal_errors_total", "Failed journal operations.", {(): gateway.storage.errors})
        yield _family(
            "events_dropped_total", "Events lost while the journal failed.", {(): gateway.recorder.dropped}
        )
        if depth is not None:
            yield _family("outbox_depth", "Records that the broker has yet to take.", {(): depth})
        if mqtt := self._transports.get("mqtt"):
            yield _family("mqtt_connected", "1 while subscribed.", {(): getattr(mqtt, "subscribed", False)})


def _family(name: str, meaning: str, values: Mapping[Any, float], *labels: str) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"{_NAMESPACE}_{name}", meaning, labels=labels)
    for key, value in values.items():
        family.add_metric([str(part) for part in key], float(value))
    return family
