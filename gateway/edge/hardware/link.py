"""A connection to one board or to a bus of boards: frames out, replies in."""

import asyncio
import errno
import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

from gateway.edge.hardware.errors import BoardError, LinkLost, NoAnswer, NothingSent
from gateway.edge.hardware.polling_loop import NEVER, Timer, new_timer
from gateway.edge.hardware.turns import Priority, Turns
from gateway.edge.hardware.wires import Wire

T = TypeVar("T")
Tap = Callable[[Literal["sent", "received"], bytes], None]
_MAX_REPLY_BYTES = 1024
# A board that hangs up this soon after its first reply is taken to serve one request on each connection.
_HANG_UP_S = 0.1
# That is believed until it has kept so many connections open in a row.
_HANG_UPS_AWAITED = 3


@dataclass(slots=True)
class Exchange:
    frame: bytes
    reply: bytes
    sent_at: float
    repeatable: bool = False  # for the driver to say


class Link:
    def __init__(self, wire: Wire) -> None:
        self.turns = Turns()
        self.taps: list[Tap] = []
        self.openings = 0
        self.heard = b""  # since the last `ask` began
        self.echoes = False  # whether the adapter was last seen to hand our own frames back
        self.gap_s = 0.0  # the longest silence that a board on this link needs between frames
        self.warm_up_s = 0.0  # and after the link is opened
        self.numbered = False  # whether frames and replies start with `next_number`
        self.answered: list[Exchange] = []  # in the present turn
        self.listener: Callable[[bytes, float], None] | None = None  # gets `heard` in place of `ask`
        self.on_trouble: list[Callable[[], None]] = []  # called when it closes, or an `ask` fails
        self._made: list[Exchange] = []
        self._number = 0
        self._time: Callable[[], float] = time.monotonic
        self._wire = wire
        self._open = False
        self._first_heard_at: float | None = None  # on this connection
        self._hang_ups_awaited = 0
        self._closed: asyncio.Future[None] | None = None
        self._asking: tuple[Callable[[bytes], Any], asyncio.Future[Any]] | None = None
        self._asked = b"", 0.0  # the frame and its timeout

    def turn(self, priority: Priority | None) -> "_Turn":
        """For `async with`: the link is open and quiet, so a frame can go out at once. Raises NothingSent.

        None goes on with a turn that has been taken for a read.
        """
        return _Turn(self, priority)

    def next_number(self) -> int:
        self._number += 1
        return (self._number - 1) % 0xFFFF + 1

    def take_as_made(self, exchanges: list[Exchange]) -> None:
        """The next calls of `ask` have these frames, which went out already. The last may be unanswered."""
        self._made = exchanges
        self._number -= len(exchanges) * self.numbered

    @property
    def stays_open(self) -> bool:
        return self._open and not self._hang_ups_awaited

    def ready(self, now: float) -> bool:
        """Whether a turn that is no poll would begin without any wait."""
        return self._open and not self._about_to_hang_up() and self.turns.free(now)

    def take_if_ready(self, priority: Priority) -> bool:
        return self.stays_open and self.turns.take_if_free(priority)

    async def read(self, exchange: Callable[[], Awaitable[T]]) -> T:
        """Run an exchange that changes nothing, during a turn. Never use this for a write.

        It may follow another exchange. If the board hangs up on it, it is repeated on a new connection.
        """
        if not self._made and (self.turns.quiet_at or not self.stays_open):
            await self.prepare()
        worked_before = self._first_heard_at is not None or bool(self._made)
        try:
            return await exchange()
        except LinkLost:
            if not (self._wire.queues and worked_before):
                raise
        await self.prepare()
        return await exchange()

    def send(self, frame: bytes) -> None:
        """Write a frame that gets no reply."""
        try:
            self._wire.write(frame)
        except OSError as error:
            self.close()
            raise NoAnswer(f"the write failed: {_words(error)}") from error
        self._note("sent", frame)

    async def ask(self, frame: bytes, find_reply: Callable[[bytes], T | None], timeout_s: float) -> T:
        """Write a frame once. `find_reply` is given all that has arrived since, until it finds the reply."""
        loop = asyncio.get_running_loop()
        reply: asyncio.Future[T] = asyncio.Future(loop=loop)
        if self._made:
            made = self._made.pop(0)
            assert made.frame == frame
            self._asking, sent_at = (find_reply, reply), made.sent_at
            self._find_reply(made.reply if self._made else self.heard)
            if not self._open and not reply.done():
                reply.set_exception(LinkLost("the link was lost"))
        else:
            self.heard, sent_at = b"", loop.time()
            self.send(frame)
            self._asking = find_reply, reply
        self._asked, self._timeout.at = (frame, timeout_s), sent_at + timeout_s
        try:
            found = await reply
        except BaseException:
            self._made = []
            self._report_trouble()
            # Nobody is left to watch what the frame does, so it must not be delivered later.
            if self._wire.queues and reply.cancelled():
                self.close()
            raise
        finally:
            self._asking, self._timeout.at = None, NEVER
        self.answered.append(Exchange(frame, made.reply if self._made else self.heard, sent_at))
        return found

    def close(self) -> None:
        self._open = False
        self._first_heard_at = None
        self._wire.close()
        if self._closed and not self._closed.done():
            self._closed.set_result(None)
        if self._asking and not self._asking[1].done():
            self._asking[1].set_exception(LinkLost("the link was lost"))
        self._report_trouble()

    async def prepare(self) -> None:
        """Returns without giving way to other tasks if the link is open and quiet. Raises NothingSent."""
        loop = asyncio.get_running_loop()
        if (pause := self.turns.quiet_at - loop.time()) > 0:
            await asyncio.sleep(pause)
        if self._about_to_hang_up():
            # A pulse on this connection would be lost. Some boards take no new one before the old one ends.
            self._hang_ups_awaited -= 1
            self._closed = loop.create_future()
            await asyncio.wait([self._closed], timeout=_HANG_UP_S)
            self.close()
        if self._open:
            return
        try:
            await self._wire.open(self._receive, self._lost)
        except OSError as error:
            raise NothingSent(f"cannot open the link: {_words(error)}") from error
        self._open, self._time = True, loop.time
        self.openings += 1
        if self.warm_up_s:
            self.turns.quiet_at = loop.time() + self.warm_up_s
            await asyncio.sleep(self.warm_up_s)
            if not self._open:
                raise NothingSent("cannot open the link: it was closed again during warm_up_s")

    def _about_to_hang_up(self) -> bool:
        return self._hang_ups_awaited > 0 and self._first_heard_at is not None

    def _lost(self) -> None:
        heard_at, now = self._first_heard_at, asyncio.get_running_loop().time()
        if self._wire.queues and heard_at is not None and now - heard_at < _HANG_UP_S:
            self._hang_ups_awaited = _HANG_UPS_AWAITED
        self.close()

    def _report_trouble(self) -> None:
        for listener in self.on_trouble:
            listener()

    def _receive(self, data: bytes) -> None:
        now = self._note("received", data)
        self.heard = (self.heard + data)[-_MAX_REPLY_BYTES:] if self.heard else data
        if self.listener is not None:
            self.listener(self.heard, now)
        elif self._asking and not self._asking[1].done():
            if self._first_heard_at is None:
                self._first_heard_at = now
            self._find_reply(self.heard)

    def _find_reply(self, heard: bytes) -> None:
        assert self._asking
        find_reply, reply = self._asking
        try:
            if (found := find_reply(heard)) is not None:
                reply.set_result(found)
        except BoardError as error:
            reply.set_exception(error)

    @cached_property
    def _timeout(self) -> Timer:
        return new_timer(self._time_out)

    def _time_out(self, _now: float) -> None:
        if self._asking and not (reply := self._asking[1]).done():
            frame, timeout_s = self._asked
            what = "a garbled answer" if self.heard.removeprefix(frame) else "no answer"
            reply.set_exception(NoAnswer(f"{what} within {timeout_s:g} s"))
            if self._wire.queues:
                self.close()

    def _note(self, direction: Literal["sent", "received"], data: bytes) -> float:
        """Returns the time."""
        now, gap_s = self._time(), self._wire.gap_s if self._wire.gap_s > self.gap_s else self.gap_s
        if gap_s > 0.0 and now + gap_s > self.turns.quiet_at:
            self.turns.quiet_at = now + gap_s
        if self.taps:
            for tap in self.taps:
                tap(direction, data)
        return now


class _Turn:
    """A class, because a generator would cost each opening a tenth of a millisecond."""

    def __init__(self, link: Link, priority: Priority | None) -> None:
        self._link, self._priority = link, priority

    async def __aenter__(self) -> None:
        link = self._link
        if self._priority is None or link.take_if_ready(self._priority):
            return
        await link.turns.take(self._priority)
        try:
            await link.prepare()
        except BaseException:
            link.turns.pass_on()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._link.answered = []
        self._link.turns.pass_on()


def _words(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return "no answer to the connection"
    # Libraries wrap these in sentences of their own, which repeat the path or the address.
    if error.errno in (errno.ENOENT, errno.EACCES, errno.ECONNREFUSED, errno.EHOSTUNREACH):
        return os.strerror(error.errno).lower()
    return error.strerror or str(error)
