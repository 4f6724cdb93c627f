"""Polling a board at rest: the same frames go out again, and their replies are only compared.

Nothing is judged here. When a reply differs or is missing, the board's driver makes that read in the usual
way, and the link gives it the exchanges that have already happened. So no reading is lost or delayed.
"""

import asyncio
from collections.abc import Callable

from gateway.edge.hardware.boards.base import Driver
from gateway.edge.hardware.errors import NoAnswer
from gateway.edge.hardware.link import Exchange
from gateway.edge.hardware.polling_loop import NEVER, new_timer

_BETWEEN_ROUNDS = -1


class Repeats:
    """For a round of `count` reads. `unchanged` gets a read's place and times, and may refuse it."""

    def __init__(self, driver: Driver, count: int, unchanged: Callable[[int, float, float], bool]) -> None:
        self.outdated = True  # whether anything else may have changed what the driver would do
        self.started_at = self.asked_at = 0.0  # the present round, and its present read
        self._driver, self._link, self._turns = driver, driver.link, driver.link.turns
        self._timeout_s, self._unchanged = driver.settings.timeout_s, unchanged
        self._timer = new_timer(self._on_time)
        self._reads: list[list[Exchange]] = [[] for _ in range(count)]  # the last, by place in the round
        self._before = self._reads.copy()
        self._every_s = 0.0
        self._place = _BETWEEN_ROUNDS
        self._sent = 0  # frames of the present read
        self._awaited: bytes | None = None
        self._has_turn = False
        self._ended: asyncio.Future[None] | None = None
        self._taker, self._listener = self._begin_read, self._hear
        self._link.on_trouble.append(self._trouble)

    def note(self, place: int, exchanges: list[Exchange]) -> None:
        """The driver has made this read. It has no exchanges if it gave no sample."""
        self.outdated, self._before[place], self._reads[place] = True, self._reads[place], exchanges

    def possible(self, now: float) -> bool:
        if not self._link.stays_open or not self._driver.repeats_its_reads(now):
            return False
        # A driver that is still finding out how to read a board sends other frames each time.
        before, last = (
            [[each.frame[2:] for each in read] for read in reads] for reads in (self._before, self._reads)
        )
        return before == last and all(read and all(each.repeatable for each in read) for read in self._reads)

    async def run(self, first_at: float, every_s: float) -> int | None:
        """Returns the place of the read that the caller must now make. It has the link's turn for that.

        Returns None if it was stopped between rounds.
        """
        self.outdated, self._every_s, self._place = False, every_s, _BETWEEN_ROUNDS
        self._ended = asyncio.get_running_loop().create_future()
        self._timer.at = first_at
        try:
            await self._ended
            return self._place if self._has_turn else None
        except asyncio.CancelledError:
            if self._has_turn:
                self._link.close()
                self._link.take_as_made([])
                self._turns.pass_on()
            raise
        finally:
            self._ended, self._has_turn, self._timer.at = None, False, NEVER

    def stop(self) -> None:
        self.outdated = True
        if self._place == _BETWEEN_ROUNDS:
            self._end()

    def _on_time(self, now: float) -> None:
        if self._place == _BETWEEN_ROUNDS:
            self.started_at, self._place = now, 0
            self._turns.queue_poll(self._taker)
        elif self._awaited is None:
            self._send(now)
        else:
            self._hand_over()

    def _begin_read(self, now: float) -> bool:
        if self._ended is None:
            return False
        self._has_turn, self._link.listener = True, self._listener
        self.asked_at, self._sent = now, 0
        self._send(now)
        return True

    def _send(self, now: float) -> None:
        link = self._link
        if self.outdated:
            self._hand_over()
        elif now < self._turns.quiet_at:
            self._timer.at = self._turns.quiet_at
        else:
            exchange = self._reads[self._place][self._sent]
            if link.numbered:
                number = link.next_number().to_bytes(2)
                exchange.frame, exchange.reply = number + exchange.frame[2:], number + exchange.reply[2:]
            self._sent += 1
            link.heard, self._awaited, exchange.sent_at = b"", exchange.reply, now
            self._timer.at = now + self._timeout_s
            try:
                link.send(exchange.frame)
            except NoAnswer:
                return  # The link has reported that as trouble.

    def _hear(self, heard: bytes, now: float) -> None:
        if heard != self._awaited:
            if self._awaited is None or not self._awaited.startswith(heard):
                self._hand_over()
            return
        self._awaited, self._timer.at = None, NEVER
        if self._sent < len(self._reads[self._place]):
            self._send(now)
        elif self.outdated or not self._unchanged(self._place, self.asked_at, now):
            self._hand_over()
        else:
            self._has_turn, self._link.listener = False, None
            if self._place + 1 < len(self._reads):
                self._place += 1
            elif now >= self.started_at + self._every_s:
                self.started_at, self._place = now, 0
            else:
                self._place, self._timer.at = _BETWEEN_ROUNDS, self.started_at + self._every_s
            self._turns.pass_on(None if self._place == _BETWEEN_ROUNDS else self._taker)

    def _trouble(self) -> None:
        self.outdated = True
        if self._link.listener is self._listener:
            self._hand_over()

    def _hand_over(self) -> None:
        self._link.listener = self._awaited = None
        self._link.take_as_made(self._reads[self._place][: self._sent])
        self._end()

    def _end(self) -> None:
        if self._ended and not self._ended.done():
            self._timer.at = NEVER
            self._ended.set_result(None)
