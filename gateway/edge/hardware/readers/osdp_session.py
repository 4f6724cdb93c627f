"""The conversation with one OSDP reader: one command at a time, sent again until it is answered.

A reader that gets the same sequence number again repeats its last reply, so a lost frame loses no card.
"""

import asyncio
import contextlib
from enum import IntEnum

from gateway.edge.hardware.readers.base import FreezeCheck, ReaderLost, cannot_open
from gateway.edge.hardware.readers.osdp_frames import Reply, SecureChannel, command, replies
from gateway.edge.hardware.wires import Wire

_POLL_EVERY_S = 0.05
# Waits are counted in steps, so that time in which the service did not run is not held against the reader.
_STEP_S = 0.1
_RESEND_STEPS = 3  # A reader must begin its reply within 0.2 s.
_GREETING_STEPS = 5
_SILENT_STEPS = 20
_BUSY_STEPS = 80  # The standard takes a reader as offline after 8 s.
_REFUSED_POLLS = 40
_MAX_HEARD = 2048  # The longest frame has 1440 bytes.

_POLL, _ID, _CAPABILITIES = b"\x60", b"\x61\x00", b"\x62\x00"
_LED, _BUZZER, _SET_KEY, _CHALLENGE, _PROOF = b"\x69", b"\x6a", b"\x75", b"\x76", b"\x77"
_HAS_LED, _HAS_BUZZER = 4, 5
_NAK_DAMAGED, _NAK_SEQUENCE, _NAK_SECURITY = b"\x01", b"\x04", (b"\x05", b"\x06")
# For each outcome: the colour (green, red or amber), for how many tenths of a second, and the beeps.
_SIGNALS = {"confirmed": (2, 30, 1), "failed": (1, 20, 3), "unknown": (3, 30, 2)}


class ReplyCode(IntEnum):
    ACK = 0x40
    NAK = 0x41
    CAPABILITIES = 0x46
    CARD_BITS = 0x50
    CARD_TEXT = 0x51
    KEYS = 0x53
    BUSY = 0x79


class KeyRefused(ReaderLost):
    """The reader answers, but not with the security that was asked for."""


class _NoAnswer(ReaderLost):
    pass


class _Restarted(ReaderLost):
    """The reader no longer shares our sequence number or our secure channel."""


class Session:
    """It can connect again after `close`. Every coroutine raises ReaderLost."""

    def __init__(self, wire: Wire, link: str, address: int, baud: int) -> None:
        self._wire, self._link, self._address, self._baud = wire, link, address, baud
        self.frozen = False  # whether the service has been frozen since the caller last cleared this
        self._key: bytes | None = None
        self._channel: SecureChannel | None = None
        self._parts: set[int] = set()
        self._signals: list[bytes] = []
        self._sequence = self._busy_steps = self._refused_polls = 0
        self._has_crc, self._lost = True, False
        self._heard = b""  # since the last good frame
        self._replies: list[Reply] = []
        self._replied = asyncio.Event()

    async def connect(self, key: bytes | None) -> None:
        self._key, self._signals, self._freeze = key, [], FreezeCheck()
        self._has_crc, self._lost, self._busy_steps, self._refused_polls = True, False, 0, 0
        try:
            await self._wire.open(self._receive, self._lose)
        except OSError as error:
            raise cannot_open(self._link, error) from None
        await self._greet()

    async def poll(self) -> Reply:
        """The reader's next report. Light and sound that wait are sent first."""
        await asyncio.sleep(_POLL_EVERY_S)
        while True:
            message = self._signals.pop(0) if self._signals else _POLL
            try:
                reply = await self._ask(message)
            except _Restarted:
                await self._greet()
                reply = await self._ask(message := _POLL)
            # A reader may refuse light or sound, and still read cards.
            if message == _POLL or reply.code not in (ReplyCode.ACK, ReplyCode.NAK):
                break
        if reply.code != ReplyCode.NAK:
            self._busy_steps = self._refused_polls = 0
        elif (refused := self._refused_polls + 1) < _REFUSED_POLLS:
            self._refused_polls = refused
        else:
            raise ReaderLost(f"the reader refuses every poll, with NAK {reply.data[:1].hex()}; restart it")
        return reply

    def show(self, outcome: str) -> None:
        """Only the newest outcome matters, so a flood does not queue up."""
        colour, tenths, beeps = _SIGNALS[outcome]
        signals = {
            _HAS_LED: _LED + bytes([0, 0, 2, tenths, 0, colour, 0, tenths, 0]) + bytes(5),
            _HAS_BUZZER: _BUZZER + bytes([0, 2, 1, 1, beeps]),
        }
        # Some readers fall silent when they are told to use a part that they lack.
        self._signals = [message for part, message in signals.items() if part in self._parts]

    async def replace_key(self, key: bytes) -> None:
        await self._ask(_SET_KEY + bytes([1, len(key)]) + key)

    def close(self) -> None:
        self._wire.close()

    async def _greet(self) -> None:
        self._channel, self._sequence = None, 0
        # A poll comes second, because a reader may answer it with a card, and nothing is encrypted yet.
        try:
            identified = (await self._exchange(_ID, _GREETING_STEPS)).code != ReplyCode.NAK
        except _NoAnswer:
            identified = False
        if not identified:  # Some readers give no id until they have been polled.
            self._sequence = 0
            await self._exchange(_POLL, _SILENT_STEPS - _GREETING_STEPS)
            await self._exchange(_ID)
        found = await self._exchange(_CAPABILITIES)
        listed = zip(found.data[::3], found.data[1::3], strict=False)
        known = found.code == ReplyCode.CAPABILITIES
        self._parts = {part for part, level in listed if level} if known else {_HAS_LED, _HAS_BUZZER}
        if self._key:
            channel = self._channel = SecureChannel(self._key)
            try:
                proof = channel.proof((await self._exchange(_CHALLENGE + channel.challenge)).data)
                channel.open((await self._exchange(_PROOF + proof)).data)
            except ValueError:
                raise KeyRefused(
                    "the reader answers, but does not have this key; if the reader is new, run `door-gateway "
                    "readers set-key`. If it has no secure channel, replace key_file with secure = false"
                ) from None

    async def _ask(self, message: bytes) -> Reply:
        reply = await self._exchange(message)
        refusal = reply.data[:1] if reply.code == ReplyCode.NAK else None
        if self._channel and (reply.security or refusal is None):
            try:
                return reply._replace(data=self._channel.unseal(reply))
            except ValueError:
                raise _Restarted("the secure channel keeps breaking; check the cable") from None
        if refusal in _NAK_SECURITY and not self._channel and message == _POLL:
            raise KeyRefused("the reader demands its secure channel; replace secure = false with key_file")
        if refusal == _NAK_SEQUENCE or (refusal in _NAK_SECURITY and self._channel):
            raise _Restarted("the reader keeps ending the connection; check its power and the cable")
        return reply

    async def _exchange(self, message: bytes, patience: int = _SILENT_STEPS) -> Reply:
        sequence, self._sequence = self._sequence, self._sequence % 3 + 1
        frame = command(self._address, sequence, self._has_crc, message, self._channel)
        await asyncio.sleep(self._wire.gap_s)  # The reader must first let go of the line.
        self._heard, self._replies, steps, resend_in, answered = b"", [], 0, 0, False
        while steps < patience:
            if not resend_in:
                self._send(frame)
                resend_in = _RESEND_STEPS
            before, came = self._heard, await self._step()
            # A long reply may still be coming.
            steps, resend_in = steps + 1, (resend_in if self._heard == before else _RESEND_STEPS) - 1
            for reply in came:
                answered = True
                if reply.code == ReplyCode.BUSY:
                    steps, resend_in, self._busy_steps = 0, 1, self._busy_steps + 1
                elif (reply.code, reply.data[:1], reply.security) == (ReplyCode.NAK, _NAK_DAMAGED, None):
                    resend_in = 1
                    if not sequence and not reply.has_crc:  # An old reader knows only the checksum.
                        self._has_crc, frame = False, command(self._address, 0, False, message, None)
                # A reader that has lost count refuses with the sequence number 0.
                elif reply.sequence == sequence or (reply.code == ReplyCode.NAK and not reply.sequence):
                    return reply
            if self._busy_steps > _BUSY_STEPS:
                raise ReaderLost("the reader has been busy for 8 s; restart it")
        where = f"address {self._address} at {self._baud} baud"
        if answered or self._heard.replace(frame, b"").strip(b"\0\xff"):
            raise _NoAnswer(f"bytes come, but no good reply from {where}; check baud, and wires A and B")
        raise _NoAnswer(
            f"no answer from {where}; check the reader's power, address and baud, and whether wires A and B "
            "are swapped"
        )

    async def _step(self) -> list[Reply]:
        """Wait until a frame has come, for at most one step."""
        self._replied.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_STEP_S):
                await self._replied.wait()
        self.frozen |= self._freeze.was_frozen()
        if self._lost:
            raise ReaderLost(f"{self._link} was disconnected")
        came, self._replies = self._replies, []
        return came

    def _send(self, frame: bytes) -> None:
        try:
            self._wire.write(frame)
        except OSError:
            self._lose()

    def _receive(self, data: bytes) -> None:
        self._heard = (self._heard + data)[-_MAX_HEARD:]
        if found := list(replies(self._heard, self._address)):
            self._replies += found
            self._heard = self._heard.rpartition(found[-1].frame)[2][1 + found[-1].has_crc :]
            self._replied.set()

    def _lose(self) -> None:
        self._lost = True
        self._wire.close()
