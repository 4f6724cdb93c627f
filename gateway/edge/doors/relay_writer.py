"""Every write to one door's relay.

Each write is decided while holding the link's turn, with no await before the frame goes out. So a request
that expired or was locked down in the queue is never written, and an off never overtakes a newer pulse.
"""

import asyncio
from typing import Protocol

from gateway.edge.core.relay import Relay, ReleaseReason
from gateway.edge.core.verdict import Verdict
from gateway.edge.doors.board import Board
from gateway.edge.doors.request import AnyRequest
from gateway.edge.hardware.errors import BoardError, NothingSent, Rejected
from gateway.edge.hardware.turns import Priority
from gateway.edge.system.tasks import Tasks
from gateway.protocol.names import Reason

_RECHECK_EVERY_S = 0.25


class WriteListener(Protocol):
    def refusal(self, request: AnyRequest) -> Verdict | None: ...

    def sending(self, batch: list[AnyRequest], now: float) -> list[tuple[ReleaseReason, float]]:
        """Returns each request's reason and the length of its pulse."""

    def written(self, batch: list[AnyRequest], answered: bool, now: float) -> None: ...

    def switched_off(self, delivered: bool, now: float) -> None: ...


class RelayWriter:
    def __init__(self, board: Board, number: int, tasks: Tasks, door: WriteListener) -> None:
        self.relay = Relay(board.driver.timer, board.driver.reads_relays)
        self.no_pulse_in_flight = asyncio.Event()
        self.no_pulse_in_flight.set()
        self._last_batch: list[AnyRequest] = []
        self._board, self._link, self._number = board, board.driver.link, number
        self._tasks = tasks
        self._door = door
        self._loop = asyncio.get_running_loop()
        self._waiting: list[AnyRequest] = []
        self._recheck: asyncio.TimerHandle | None = None
        self._writing = self._renewing = False
        board.switches.append(self)

    async def write(self, request: AnyRequest) -> Verdict | None:
        """Returns the refusal if nothing was sent. Requests that wait for the link share one frame."""
        now = request.queued_at = self._loop.time()
        self._waiting.append(request)
        self._board.waiting += 1
        if not self._writing and self._can_write_at_once(now):
            await self._write_next()
        elif not self._writing:
            self._writing = True
            self._tasks.spawn(self._write_waiting())
        if self._waiting and not self._recheck:
            self._recheck = self._tasks.call_at(now + _RECHECK_EVERY_S, self._refuse_stale)
        return await request.written

    def renew_if_due(self, now: float) -> None:
        if self.relay.renewal_due(now):
            self.relay.put_off_renewal(now)
            if not self._renewing:
                self._renewing = True
                self._tasks.spawn(self._renew())

    def reconnected(self) -> None:
        self.relay.reconnected()

    async def send_off_if_due(self) -> bool:
        if not self.relay.off_due(self._loop.time()):
            return True
        delivered = answered = False
        try:
            async with self._link.turn(Priority.OFF):
                self._board.note_reconnection()
                if not self.relay.off_due(self._loop.time()):
                    return True
                await self._board.driver.switch_off(self._number)
                delivered = answered = True
        except BoardError as error:
            self._board.note_error(error)
            answered = isinstance(error, Rejected)
        self.relay.switched_off(delivered, self._loop.time())
        self._door.switched_off(delivered, self._loop.time())
        return answered

    async def _write_waiting(self) -> None:
        while self._waiting:
            tried_at = self._waiting[-1].queued_at
            try:
                if await self._board.ensure_online(self._waiting[0].queued_at, self._number):
                    await self._write_next()
                    continue
                tried_at = self._board.missed_at
            except NothingSent as error:
                self._board.note_error(error)
            self._refuse_unreachable(tried_at)
        self._writing = False

    async def _write_next(self) -> None:
        async with self._link.turn(self._priority()):
            self._board.note_reconnection()
            # It may have gone offline during the wait. A write could then only end as unknown.
            if self._board.online and (batch := self._take(len(self._waiting))):
                now, self._last_batch = self._loop.time(), batch
                await self._switch_on(self.relay.release(self._door.sending(batch, now), now), batch)

    async def _renew(self) -> None:
        try:
            async with self._link.turn(Priority.PULSE):
                if (length_s := self.relay.renew(self._loop.time())) is not None:
                    await self._switch_on(length_s, [])
        except NothingSent as error:
            self._board.note_error(error)
        self._renewing = False

    async def _switch_on(self, length_s: float, batch: list[AnyRequest]) -> None:
        acknowledged = answered = False
        rejection = None
        self.no_pulse_in_flight.clear()
        try:
            acknowledged = answered = await self._board.driver.switch_on(self._number, length_s)
            if acknowledged:
                self._board.note_pulse(None)
        except BoardError as error:
            self._board.note_pulse(error)
            if isinstance(error, Rejected):
                answered, rejection = True, str(error)
        now = self._loop.time()
        self.relay.written(acknowledged, now)
        for request in batch:
            request.rejection = rejection
            _end_wait(request, None)
        self.no_pulse_in_flight.set()
        self._door.written(batch, answered, now)

    def _can_write_at_once(self, now: float) -> bool:
        """A write that takes turns with the reads has to wait, and the link may be lost meanwhile."""
        ready = self._link.ready(now) and self._board.is_ready(now, self._number)
        return ready and self._priority() is Priority.PULSE

    def _priority(self) -> Priority:
        """While a release waits for its readback, writes that extend it take turns with the reads."""
        undecided = any(not each.decided.done() for each in self._last_batch)
        return Priority.POLL if undecided and self.relay.releasing else Priority.PULSE

    def _take(self, count: int) -> list[AnyRequest]:
        """The oldest requests, less those that may no longer act."""
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        self._board.waiting -= count
        for request in taken:
            if verdict := self._door.refusal(request):
                _end_wait(request, verdict)
        return [request for request in taken if not request.written.done()]

    def _refuse_unreachable(self, tried_at: float) -> None:
        detail = f'nothing was sent to board "{self._board.name}": {self._board.last_error}'
        for request in self._take(sum(each.queued_at <= tried_at for each in self._waiting)):
            _end_wait(request, Verdict.failed(Reason.DEVICE_UNREACHABLE, detail))

    def _refuse_stale(self) -> None:
        """A request that may no longer act does not wait for the link to be told so."""
        if self._board.online is False:
            self._refuse_unreachable(self._board.missed_at)
        self._waiting = self._take(len(self._waiting))
        self._board.waiting += len(self._waiting)
        again_at = self._loop.time() + _RECHECK_EVERY_S
        self._recheck = self._tasks.call_at(again_at, self._refuse_stale) if self._waiting else None


def _end_wait(request: AnyRequest, refusal: Verdict | None) -> None:
    if not request.written.done():
        request.written.set_result(refusal)
