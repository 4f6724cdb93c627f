"""A Linux input device as a stream of characters. A keyboard sends keys, not text: this is the US layout."""

import asyncio
import contextlib
import errno
import os
import string
from collections.abc import Callable, Iterable
from pathlib import Path

from evdev import InputDevice, InputEvent
from evdev.ecodes import EV_KEY, EV_SYN, SYN_DROPPED, ecodes
from evdev.eventio import EventIO

from gateway.edge.hardware.wires import Receiver

_INPUTS = Path("/sys/class/input")
_UP, _DOWN = 0, 1
_SPOILED = b"\xff"  # no code holds this byte
_FORGET_MODIFIERS_S = 1.0


def _keys(*names: str) -> set[int]:
    return {ecodes[f"KEY_{name}"] for name in names}


_SHIFT, _CONTROL = _keys("LEFTSHIFT", "RIGHTSHIFT"), _keys("LEFTCTRL", "RIGHTCTRL")
_CAPS_LOCK = ecodes["KEY_CAPSLOCK"]
# Some keypads press Num Lock around each digit. Their keys are always read as digits.
_NUM_LOCK = ecodes["KEY_NUMLOCK"]
# A key's character, and then its character with Shift if that differs.
_CHARACTERS = {
    ecodes[f"KEY_{name}"]: characters.encode()
    for name, characters in {
        **{letter: letter.lower() + letter for letter in string.ascii_uppercase},
        **{digit: digit + shifted for digit, shifted in zip(string.digits, ")!@#$%^&*(", strict=True)},
        **{f"{pad}{digit}": digit for pad in ("KP", "NUMERIC_") for digit in string.digits},
        **dict.fromkeys(("ENTER", "KPENTER", "NUMERIC_POUND"), "\r"),
        **dict.fromkeys(("KPASTERISK", "NUMERIC_STAR", "BACKSPACE", "DELETE", "ESC"), "*"),
        "MINUS": "-_",
        "DOT": ".>",
        "SEMICOLON": ";:",
        "COMMA": ",<",
        "KPMINUS": "-",
        "KPDOT": ".",
        "TAB": "\t",
        "SPACE": " ",
    }.items()
}


class Keys:
    """Turns key events into characters. No I/O."""

    def __init__(self) -> None:
        self._held: set[int] = set()  # Caps Lock counts as held while it is on
        self._last_at = 0.0

    def text(self, events: Iterable[InputEvent], now: float) -> bytes:
        # Otherwise one stray Caps Lock would spoil every later pass.
        if now - self._last_at > _FORGET_MODIFIERS_S:
            self._held.clear()
        self._last_at = now
        return b"".join(map(self._character, events))

    def _character(self, event: InputEvent) -> bytes:
        key = event.code
        if (event.type, key) == (EV_SYN, SYN_DROPPED):
            self._held.clear()
            return _SPOILED  # The kernel's buffer overflowed, so keys are missing.
        if event.type != EV_KEY or key == _NUM_LOCK:
            return b""
        if key in _SHIFT or key in _CONTROL:
            (self._held.discard if event.value == _UP else self._held.add)(key)
            return b""
        if event.value != _DOWN:
            return b""  # A key that is held repeats, but the person meant one digit.
        if key == _CAPS_LOCK:
            self._held ^= {key}
            return b""
        characters = _CHARACTERS.get(key, _SPOILED)
        shifted = bool(self._held & _SHIFT)
        if characters.isalpha():
            if self._held & _CONTROL:
                return bytes([characters[0] & 0x1F])  # Some scanners type LF as Ctrl+J.
            shifted ^= _CAPS_LOCK in self._held
        return characters[-1:] if shifted else characters[:1]


class _Pipe(EventIO):
    """A named pipe of key events, as the simulator makes. It has nothing to grab."""

    def __init__(self, path: str) -> None:
        self.fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)

    def close(self) -> None:
        os.close(self.fd)


def _open(path: str) -> EventIO:
    if Path(path).is_fifo():
        return _Pipe(path)
    try:
        device = InputDevice(path, readonly=True)
    except OSError as error:
        if error.errno in (errno.ENOTTY, errno.EINVAL):
            advice = "it is not an input device; use the path in /dev/input/by-id that ends in -event-kbd"
            raise OSError(error.errno, advice) from None
        raise
    try:
        # Otherwise a PIN would also be typed at the console's login prompt, which logs it as a user's name.
        device.grab()
    except OSError:
        device.close()
        raise
    return device


def _set_muted(path: str, muted: bool) -> bool:
    """Returns whether that was a change. Only root can make it; for the service, its unit does."""
    switch = _INPUTS / Path(path).resolve().name / "device/inhibited"
    with contextlib.suppress(OSError):
        if switch.read_text().strip() != str(int(muted)):
            return bool(switch.write_text(str(int(muted))))
    return False


class KeyboardWire:
    gap_s = 0.0
    queues = False

    def __init__(self, path: str, may_mute: Callable[[], bool]) -> None:
        self._path, self._may_mute = path, may_mute
        self._device: EventIO | None = None
        self._was_muted = False  # as it is while the service is stopped, when a technician's command reads it

    async def open(self, receive: Receiver, lost: Callable[[], None]) -> None:
        loop, keys = asyncio.get_running_loop(), Keys()
        # Opening a failing USB device can block for seconds.
        device = self._device = await asyncio.to_thread(_open, self._path)
        self._was_muted = await asyncio.to_thread(_set_muted, self._path, False)

        def readable() -> None:
            try:
                events = list(device.read())
            except BlockingIOError:
                return
            except OSError:
                events = []
            if not events:
                lost()
            else:
                receive(keys.text(events, loop.time()))

        loop.add_reader(device.fileno(), readable)

    def write(self, data: bytes) -> None:
        raise OSError(errno.EBADF, "a keyboard takes no data")

    def close(self) -> None:
        if device := self._device:
            self._device = None
            asyncio.get_running_loop().remove_reader(device.fileno())
            if self._was_muted and self._may_mute():
                _set_muted(self._path, True)
            with contextlib.suppress(OSError):
                device.close()
