"""A cable with boards on it, and a master's connection to it: bytes in, delayed bytes out."""

from collections.abc import Callable
from typing import Any, Literal

from firmware_sim.board import Board
from firmware_sim.boards import KINDS
from firmware_sim.checks import one_of, seconds, within
from firmware_sim.framing import split_mbap, split_rtu, with_crc, with_mbap
from firmware_sim.timeline import Timeline

Framing = Literal["rtu", "mbap"]
Chunk = tuple[float, bytes]

BITS_PER_BYTE = 10  # 8N1
FRAME_GAP_BYTES = 3.5
# Far longer than the standard's gap, because a busy host may stall in the middle of a frame.
STALE_FRAGMENT_S = 0.05


class Bus:
    def __init__(
        self, timeline: Timeline, site_boards: dict[str, Board], name: str, baud: int, wire_time: bool
    ) -> None:
        within("baud", baud, 50, 4_000_000)
        self.name = name
        self.baud = baud
        self.wire_time = wire_time
        self.boards: list[Board] = []
        self.echo = False
        self.hang_up_s: float | None = None
        self.warm_up_s = 0.0
        self.plugged = True
        self.plug_watchers: list[Callable[[bool], None]] = []
        self._timeline = timeline
        self._site_boards = site_boards
        self._modbus = False
        self._unplugs = 0
        self._busy_until = -float("inf")

    def add_board(
        self,
        name: str,
        kind: str,
        unit: int | None = None,
        relays: int | None = None,
        inputs: int = 8,
        **options: Any,
    ) -> Board:
        one_of("kind", kind, KINDS)
        with self._timeline:
            if name in self._site_boards:
                raise ValueError(f"there is already a board {name!r}")
            board = KINDS[kind](
                self._timeline, name, self.baud, unit=unit, relays=relays, inputs=inputs, **options
            )
            if self.boards and not (board.protocol and board.protocol == self.boards[0].protocol):
                raise ValueError(
                    f"only Modbus boards can share a bus, or only locker boards; give board {name!r} its own"
                )
            self._modbus = board.protocol == "Modbus"
            self.boards.append(board)
            self._site_boards[name] = board
            return board

    def connect(self, framing: Framing = "rtu") -> "Connection":
        """Framing rtu is the bytes of the serial line, whatever its protocol; mbap is Modbus TCP."""
        self.check_framing(framing)
        with self._timeline:
            if not self.plugged:
                raise ConnectionRefusedError(f"bus {self.name!r} is unplugged")
            return Connection(self, framing)

    def check_framing(self, framing: Framing) -> None:
        one_of("framing", framing, ("rtu", "mbap"))
        if framing == "mbap" and self.boards and not self._modbus:
            raise ValueError(f"a {self.boards[0].kind} board does not speak Modbus TCP")

    def set_echo(self, echo: bool) -> None:
        """Hand the master its own bytes back, as some RS-485 adapters do. Not on Modbus TCP."""
        self.echo = echo

    def set_network_quirks(self, *, hang_up_s: float | None = None, warm_up_s: float = 0.0) -> None:
        """End each connection so long after its first reply, or ignore it for so long after it is made."""
        seconds("hang_up_s", hang_up_s or 0)
        seconds("warm_up_s", warm_up_s)
        self.hang_up_s, self.warm_up_s = hang_up_s, warm_up_s

    def unplug(self) -> None:
        self._set_plugged(False)

    def plug(self) -> None:
        self._set_plugged(True)

    def _set_plugged(self, plugged: bool) -> None:
        with self._timeline:
            if plugged == self.plugged:
                return
            self.plugged = plugged
            self._unplugs += not plugged
            for board in self.boards:
                if board.usb_powered:
                    board.set_power(plugged)
        # An observer holds the lock that the servers need, so it cannot wait for them.
        wait = not self._timeline.entered()
        for watcher in list(self.plug_watchers):
            watcher(wait)


class Connection:
    """One master's end. Set `baud` to the master's own rate; with wire time a wrong one is not heard."""

    def __init__(self, bus: Bus, framing: Framing) -> None:
        self.baud = bus.baud
        self._bus = bus
        self._timeline = bus._timeline
        self._mbap = framing == "mbap"
        self._unplugs = bus._unplugs
        self._rest = b""
        self._rest_at = 0.0
        self._made_at = self._timeline.now
        self._answered = False

    @property
    def closed(self) -> bool:
        """Unplugging ends a connection for good."""
        return self._unplugs != self._bus._unplugs

    @property
    def hanging_up(self) -> bool:
        """Whether it has had its one reply. Its server closes it `hang_up_s` after sending that."""
        return self._answered and self._bus.hang_up_s is not None

    def receive(self, data: bytes) -> list[Chunk]:
        """Take the master's bytes. Returns what comes back, each piece with its delay from now."""
        bus = self._bus
        with self._timeline:
            if self._unplugs != bus._unplugs:
                raise ConnectionResetError(f"bus {bus.name!r} was unplugged")
            if self.hanging_up or self._timeline.now < self._made_at + bus.warm_up_s:
                return []
            chunks = [(0.0, bytes(data))] if bus.echo and not self._mbap else []
            for transaction, request in self._split(data):
                chunks += self._exchange(transaction, request)
            # A report of a change follows the reply with no gap.
            if events := self.unasked():
                chunks.append((max((delay_s for delay_s, _ in chunks), default=0.0), events))
            return chunks if len(chunks) < 2 else _in_order(chunks)

    def unasked(self) -> bytes:
        """What the boards send without a request. If nobody takes it here, it follows the next reply."""
        with self._timeline:
            return b"" if self._bus._modbus else b"".join(board.unasked() for board in self._bus.boards)

    def _split(self, data: bytes) -> list[tuple[bytes, bytes]]:
        bus, now = self._bus, self._timeline.now
        if self._mbap:
            pairs, self._rest = split_mbap(self._rest + data)
            return pairs
        if bus._modbus:
            stale = now - self._rest_at > STALE_FRAGMENT_S
            requests, self._rest = split_rtu((b"" if stale else self._rest) + data)
            self._rest_at = now
        elif bus.boards:
            requests, self._rest = bus.boards[0].split(self._rest + data)
        else:
            return []
        return [(b"", request) for request in requests]

    def _exchange(self, transaction: bytes, request: bytes) -> list[Chunk]:
        bus = self._bus
        baud = self.baud if bus.wire_time else None
        boards = [board for board in bus.boards if board.addressed(request)]
        replies = []
        for board in boards:
            if not board.listens(baud) or self._timeline.now < board.deaf_until:
                continue
            write = board.is_write(request)
            if board.faults and board.faults.take("lost_request", write):
                continue
            board.writes += write
            board.reads += not write
            reply = board.answer(request)
            if reply and not board.silent:
                replies.append((board, write, reply))
        if not replies:
            self._occupy(len(request), 0, 0.0)
            return []
        board, write, reply = replies[0]
        delay_s = self._occupy(len(request), len(reply), board.reply_delay_s(request))
        self._answered = True
        if board.deaf_s:
            board.deaf_until = self._timeline.now + delay_s + board.deaf_s
        if self._mbap:
            reply = with_mbap(transaction, reply)
        elif bus._modbus:
            reply = with_crc(reply)
        if len(replies) > 1:  # Boards with the same unit id talk over each other.
            return [(delay_s, self._corrupt(reply))]
        return self._spoil(board, write, delay_s, reply) if board.faults else [(delay_s, reply)]

    def _occupy(self, request_size: int, reply_size: int, latency_s: float) -> float:
        """Book the wire for an exchange. Returns the time until its last byte."""
        bus, now = self._bus, self._timeline.now
        if not bus.wire_time:
            return latency_s
        size: float = request_size + reply_size
        if bus._modbus:
            size += 2 + FRAME_GAP_BYTES + (2 if reply_size else 0)
        bus._busy_until = (
            max(now, bus._busy_until) + latency_s + size * BITS_PER_BYTE / (self.baud or bus.baud)
        )
        return bus._busy_until - now

    def _spoil(self, board: Board, write: bool, delay_s: float, reply: bytes) -> list[Chunk]:
        faults, random = board.faults, self._timeline.random
        if faults.take("lost_reply", write):
            return []
        if late := faults.take("late_reply", write):
            delay_s += late.delay_s
        if faults.take("corrupt_reply", write):
            reply = self._corrupt(reply)
        if faults.take("garbage", write):
            # Never 0 or 1, which in a protocol without a checksum would be a reading.
            reply = bytes(random.randrange(2, 256) for _ in range(random.randint(1, 6))) + reply
        if len(reply) > 1 and (split := faults.take("split_reply", write)):
            cut = random.randrange(1, len(reply))
            return [(delay_s, reply[:cut]), (delay_s + split.delay_s, reply[cut:])]
        return [(delay_s, reply)]

    def _corrupt(self, reply: bytes) -> bytes:
        """Damage that a careful master can detect, even where there is no checksum."""
        damaged, random = bytearray(reply), self._timeline.random
        if self._mbap:
            damaged[7] ^= 0x40  # the function code
        else:
            damaged[random.randrange(len(reply))] ^= 1 << random.randrange(8) if self._bus._modbus else 0x80
        return bytes(damaged)


def _in_order(chunks: list[Chunk]) -> list[Chunk]:
    """Sort by delay and join ties, since event loops do not keep equal timers in order."""
    joined: dict[float, bytes] = {}
    for delay_s, data in chunks:
        joined[delay_s] = joined.get(delay_s, b"") + data
    return sorted(joined.items())
