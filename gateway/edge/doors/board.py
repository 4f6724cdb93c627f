"""Polling one board, noticing its absence, and repeating switch-offs."""

import asyncio
import contextlib
import logging
import math
from collections import defaultdict, deque
from collections.abc import Collection
from typing import Protocol

from gateway.edge.core.samples import Sample
from gateway.edge.events.recorder import Recorder
from gateway.edge.hardware.boards.base import Channel, Driver
from gateway.edge.hardware.errors import BoardError, Rejected
from gateway.edge.hardware.late_replies import LATEST_REPLY_S
from gateway.edge.hardware.link import Exchange
from gateway.edge.hardware.repeats import Repeats
from gateway.edge.hardware.turns import Priority
from gateway.edge.hardware.wires import endpoint
from gateway.edge.system.tasks import Tasks, Wakeup
from gateway.protocol.names import Alarm

log = logging.getLogger(__name__)

# A reading as recent as this stands for the state just before a write.
JUST_READ_S = 0.25
_SILENCE_S = 1.5
_MIN_WAIT_BEFORE_OFFLINE_S = 0.35
_RETRY_S = 0.1
# Any slower, and a silent board would not be offline within 2 s.
_SLOWEST_S = 1.0
_OFFLINE_POLL_S = 0.5
# Each try holds a shared bus for a whole timeout.
_OFFLINE_POLL_SHARED_S = 2.0
# The neighbours have a shared bus for this long between tries that commands ask for.
_PROBE_REST_SHARED_S = 0.6
_MAX_READS_TO_AGREE = 24


# What one read covers: all relays, all inputs, or on a locker board the latch of that number.
ReadKind = Channel | int


class Watcher(Protocol):
    # How soon it wants the next read. While this is None it is told only of changes.
    read_within_s: float | None

    def observe(self, board: "Board", kind: ReadKind, sample: Sample | None) -> None:
        """None: it cannot be read."""


class Switch(Protocol):
    def reconnected(self) -> None: ...

    async def send_off_if_due(self) -> bool:
        """Returns False if it was sent and got no answer."""


class Board:
    _first_readback = Priority.READBACK

    def __init__(
        self, name: str, driver: Driver, recorder: Recorder, tasks: Tasks, *, shares_bus: bool
    ) -> None:
        self.name = name
        self.driver = driver
        self.online: bool | None = None  # None until it has answered, or had its time to
        self.samples: dict[ReadKind, Sample] = {}
        self.unreadable: dict[ReadKind, str] = {}
        self.problems: dict[int, str] = {}  # with its own settings, by relay
        self.last_error: str | None = None
        self.exchanges = self.errors = self.rounds = 0
        self.waiting = 0  # commands that have not been written yet
        self.missed_at = -math.inf  # when the last read that got no answer was sent
        self.tried = asyncio.Event()
        self.switches: deque[Switch] = deque()
        self.watchers: defaultdict[ReadKind, list[Watcher]] = defaultdict(list)
        self._recorder = recorder
        self._tasks = tasks
        self._loop = asyncio.get_running_loop()
        self._offline_poll_s = _OFFLINE_POLL_SHARED_S if shares_bus else _OFFLINE_POLL_S
        self._probe_rest_s = _PROBE_REST_SHARED_S if shares_bus else 0
        self._probe_at = -math.inf
        self._probing = asyncio.Lock()
        self._reads = self._all_reads()
        self._wakeup = Wakeup()
        self._readbacks: set[ReadKind] = set()  # those waiting for the link
        self._poll_at = -math.inf
        self._answered_at = self._loop.time()
        self._failing_since: dict[ReadKind, float] = {}
        self._silence: asyncio.TimerHandle | None = None
        numbered = endpoint(driver.settings.link).kind == "tcp"
        self._old_replies_until = -math.inf if numbered else self._loop.time() + LATEST_REPLY_S
        self._read_once: dict[ReadKind, Sample] = {}
        self._inspected = False
        self._openings = 1
        self._repeats = Repeats(driver, len(self._reads), self._read_unchanged)
        self._resting: list[tuple[Sample, list[Watcher]]] = []  # by place in the round

    def read_for_input(self, number: int) -> ReadKind:
        return Channel.INPUTS

    def levels(self, channel: Channel) -> dict[int, bool]:
        """As last read."""
        relays = channel is Channel.RELAYS
        samples = [each for kind, each in self.samples.items() if (kind is Channel.RELAYS) == relays]
        return {number: on for sample in samples for number, on in sample.levels.items()}

    def poll_now(self, first: ReadKind | None = None) -> None:
        """A read given as `first` goes ahead of every waiting poll, this board's included."""
        if self.online and first and first in self._reads:
            if first not in self._readbacks:
                self._readbacks.add(first)
                self._tasks.spawn(self._read_back(first))
        elif self.online is not False:
            self._wakeup.wake()
            self._repeats.stop()

    async def read_if_free(
        self, kind: ReadKind, by: float, watcher: Watcher, inputs: Collection[int]
    ) -> None:
        """Make one read, if it needs no wait for the link and is sure to be over by then.

        Where reading all inputs takes more requests than reading the watcher's, only it gets the reading.
        """
        now, driver = self._loop.time(), self.driver
        in_time = now + driver.settings.timeout_s < by
        if not (in_time and self.online and kind in self._reads and driver.link.ready(now)):
            return
        read = kind is Channel.INPUTS and now > self._old_replies_until and driver.shorter_read(inputs, now)
        if not read:
            await self._read(kind, Priority.READBACK, tries=1)
            return
        try:
            async with driver.link.turn(Priority.READBACK):
                self.exchanges += 1
                sample = await read()
        except BoardError as error:
            self.note_pulse(error)
            return
        if sample:
            watcher.observe(self, kind, sample)

    async def run(self) -> None:
        begun = None
        while True:
            started_at = self._loop.time() if begun is None else self._repeats.started_at
            if self.online or begun is not None:
                await self._poll(begun)
            # An absent board gets one frame at a time. It may hear a switch-off though we hear nothing.
            elif self.rounds % 2 or await self._send_offs():
                await self.probe(Priority.POLL)
            self.rounds += 1
            self.tried.set()
            pause_s = self._pause_s(self._loop.time() - started_at)
            if self._at_rest():
                self._poll_at = math.inf
                self._resting = [(self.samples[kind], self.watchers[kind]) for kind in self.driver.channels]
                begun = await self._repeats.run(self._loop.time() + pause_s, self._pause_s(0))
                if begun is None:
                    await self._wakeup.sleep()
            else:
                self._poll_at, begun = self._loop.time() + pause_s, None
                await self._wakeup.sleep(pause_s)

    def is_ready(self, since: float, relay: int) -> bool:
        """Whether `ensure_online` would have nothing to do."""
        return bool(self.online)

    async def ensure_online(self, since: float, relay: int) -> bool:
        """Whether a command may be written. If not, a read sent after `since` got no answer.

        One read serves every door that waits, so that commands for an absent board cannot fill its bus.
        """
        if not self.online:
            async with self._probing:
                if not self.online and self.missed_at < since and self._probe_at > self._loop.time():
                    await asyncio.sleep(self._probe_at - self._loop.time())
                if not self.online and self.missed_at < since and not await self.probe(Priority.PULSE):
                    self._probe_at = self._loop.time() + self._probe_rest_s
        return bool(self.online)

    async def probe(self, priority: Priority) -> bool:
        """Read an absent board. Returns whether it answered."""
        first, *others = (kind for kind, _ in self._reads_of_a_round())
        if not await self._read(first, priority):
            return False
        for kind in others:
            await self._read(kind, priority)
        if not self.online:
            self.online, self._inspected = True, False
            self._recorder.alarm(Alarm.BOARD_OFFLINE, False, board=self.name)
            self.notify_watchers()
            self.poll_now()
        return True

    async def inspect(self) -> None:
        # Boards without settings refuse this or stay silent, which says nothing about their health.
        with contextlib.suppress(BoardError):
            async with self.driver.link.turn(Priority.POLL):
                problems = await self.driver.inspect()
            for problem in sorted(set(problems.values()) - set(self.problems.values())):
                log.warning("board %s: %s", self.name, problem)
            self.problems = problems

    def notify_watchers(self) -> None:
        """Show every watcher the latest readings, changed or not."""
        for kind, watchers in self.watchers.items():
            for watcher in watchers:
                watcher.observe(self, kind, self.samples.get(kind))

    def note_error(self, error: BoardError) -> None:
        self.errors += 1
        if str(error) != self.last_error:
            log.debug("board %s: %s", self.name, error)
        self.last_error = str(error)

    def note_pulse(self, error: BoardError | None) -> None:
        """Pulses go ahead of reads, so they may be the first to show that the board has gone."""
        if error:
            self.note_error(error)
        if error is None or isinstance(error, Rejected):
            self._heard()
        else:
            self._not_heard()

    def note_reconnection(self) -> None:
        """Call with the link's turn."""
        if self._openings != self.driver.link.openings:
            self._openings = self.driver.link.openings
            for switch in self.switches:
                switch.reconnected()

    def _all_reads(self) -> list[ReadKind | None]:
        """None stands for a board with nothing to read."""
        return [*self.driver.channels] or [None]

    def _reads_of_a_round(self) -> list[tuple[ReadKind | None, Priority]]:
        return [(kind, Priority.POLL) for kind in self._reads]

    def _at_rest(self) -> bool:
        return (
            bool(self.online and self._inspected and not self._silence and not self._wakeup.woken)
            and all(each.read_within_s is None for watchers in self.watchers.values() for each in watchers)
            and self._repeats.possible(self._loop.time())
        )

    def _read_unchanged(self, place: int, asked_at: float, at: float) -> bool:
        """Returns False, and leaves the reading, if a watcher wants to see it."""
        sample, watchers = self._resting[place]
        for watcher in watchers:
            if watcher.read_within_s is not None:
                return False
        self.exchanges += 1
        sample.asked_at, sample.at, self._answered_at = asked_at, at, at
        return True

    async def _poll(self, begun: int | None) -> None:
        """`begun` is the place in the round at which repeats ended."""
        if begun is None:
            await self._send_offs()
        for place, (kind, priority) in list(enumerate(self._reads_of_a_round()))[begun:]:
            await self._read(kind, priority, begun=place == begun)
            if not self.online:
                return
        if not self._inspected and not self._silence:
            self._inspected = True
            await self.inspect()

    async def _read_back(self, kind: ReadKind) -> None:
        try:
            await self._read(kind, self._first_readback)
        finally:
            self._readbacks.discard(kind)
        self.plan_poll()

    def plan_poll(self) -> None:
        """No poll follows a readback at once, as it would compete with the result for the interpreter."""
        if (due_at := self._loop.time() + self._pause_s(0)) < self._poll_at:
            self._poll_at = due_at
            self._tasks.call_at(due_at, self.poll_now)

    async def _send_offs(self) -> bool:
        for _ in range(len(self.switches)):
            # In rotation, so that one relay which never answers cannot keep the others waiting.
            self.switches.rotate(-1)
            if not await self.switches[-1].send_off_if_due():
                return False
        return True

    async def _read(
        self, kind: ReadKind | None, priority: Priority, tries: int = _MAX_READS_TO_AGREE, begun: bool = False
    ) -> bool:
        """Returns whether the board answered. One with nothing to read counts as there if its link opens."""
        answered = False
        sample = None
        asked_at = self._loop.time()
        exchanges: list[Exchange] = []
        try:
            for _ in range(tries):
                async with self.driver.link.turn(None if begun else priority):
                    self.note_reconnection()
                    self.exchanges += 1
                    asked_at, begun = self._repeats.asked_at if begun else self._loop.time(), False
                    exchanges = self.driver.link.answered
                    if kind:
                        sample = await self.driver.read(kind)
                answered = True
                self._heard()
                if not kind or (sample := self._confirm_early_change(kind, sample)):
                    break
        except Rejected as error:
            answered = True
            self._heard()
            self.note_error(error)
        except BoardError as error:
            self.note_error(error)
            if not answered:
                self.missed_at = max(self.missed_at, asked_at)
            self._not_heard()
        if kind:
            self._repeats.note(self._reads.index(kind), exchanges if sample else [])
            self._note(kind, sample)
        return answered

    def _confirm_early_change(self, kind: ReadKind, sample: Sample | None) -> Sample | None:
        """No driver can count what the last process left unanswered, so an early change is read twice."""
        if sample is None or sample.asked_at > self._old_replies_until:
            return sample
        known, first = self.samples.get(kind), self._read_once.pop(kind, None)
        if known is None or known.levels == sample.levels:
            return sample
        if first and first.levels == sample.levels:
            return Sample(sample.levels, first.asked_at, sample.at)
        self._read_once[kind] = sample
        return None

    def _heard(self) -> None:
        self._answered_at = self._loop.time()
        if self._silence:
            self._silence.cancel()
            self._silence = None

    def _not_heard(self) -> None:
        if self._silence is None and self.online is not False:
            deadline = max(self._answered_at + _SILENCE_S, self._loop.time() + _MIN_WAIT_BEFORE_OFFLINE_S)
            self._silence = self._tasks.call_at(deadline, self._go_offline)

    def _note(self, kind: ReadKind, sample: Sample | None) -> None:
        if sample is None:
            if not self.online:
                return
            now = self._loop.time()
            if now - self._failing_since.setdefault(kind, now) >= _SILENCE_S and kind not in self.unreadable:
                self.samples.pop(kind, None)
                self.unreadable[kind] = self.last_error or "its replies keep changing"
                self.notify_watchers()
            return
        before = self.samples.get(kind)
        self.samples[kind] = sample
        self._failing_since.pop(kind, None)
        self.unreadable.pop(kind, None)
        changed = before is None or before.levels != sample.levels
        for watcher in self.watchers[kind]:
            if changed or watcher.read_within_s is not None:
                watcher.observe(self, kind, sample)

    def _go_offline(self) -> None:
        self._silence = None
        self.online, self._repeats.outdated = False, True
        self.samples.clear()
        self.unreadable.clear()
        self._failing_since.clear()
        self._recorder.alarm(Alarm.BOARD_OFFLINE, True, board=self.name, detail=self.last_error)
        self.notify_watchers()

    def _pause_s(self, round_s: float) -> float:
        if self.online is False:
            return self._offline_poll_s
        every_s = min(
            self.driver.settings.poll_s, _RETRY_S if self._silence or not self.online else _SLOWEST_S
        )
        for watchers in self.watchers.values():
            for watcher in watchers:
                if watcher.read_within_s is not None and watcher.read_within_s < every_s:
                    every_s = watcher.read_within_s
        return max(0, every_s - round_s)
