"""What a person can do at any reader, and what can go wrong."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial, reduce
from operator import xor
from typing import ClassVar, Literal, get_args

from firmware_sim.checks import one_of, seconds
from firmware_sim.timeline import Timeline

ReaderFault = Literal["noise", "half", "doubled", "endless", "repeats", "split"]
READER_FAULTS: tuple[ReaderFault, ...] = get_args(ReaderFault)
CardFormat = Literal["decimal", "hex", "rdm6300"]
REPEATS, REPEAT_S = 4, 0.5
_SPLIT_S = 0.3
_EM4100_VERSION = b"\x0a"  # the byte before the number
_NOISE_BYTES = 64
_ENDLESS_BYTES = 20_000


class Reader(ABC):
    """One device with a keypad, a card field and, if `scans`, a scanner. Safe to use from any thread.

    Without a `Simulator`, append a function to `outputs` to get its bytes.
    """

    kind: ClassVar[str]
    scans: ClassVar[bool] = True
    options: ClassVar[tuple[str, ...]]
    fault_kinds: ClassVar[tuple[ReaderFault, ...]] = READER_FAULTS
    card_formats: ClassVar[tuple[CardFormat, ...]] = get_args(CardFormat)

    def __init__(self, timeline: Timeline, name: str) -> None:
        self.name = name
        self.plugged = True
        self.faults: dict[ReaderFault, int | None] = {}  # how many more codes each one spoils
        self.card_format: CardFormat = "decimal"
        self.reverse_bytes = False
        self.beeps = 0
        self.outputs: list[Callable[[bytes], None]] = []
        self.plug_watchers: list[Callable[[bool], None]] = []
        self._timeline = timeline

    @property
    def light(self) -> str | None:
        """The colour that it shows now, or None if the gateway cannot set one."""
        return None

    def scan(self, text: str) -> None:
        """Hold a QR code, such as a pass, in front of it."""
        if not self.scans:
            raise ValueError(f"a reader of kind {self.kind} cannot scan a pass")
        self._present(self._line(text.strip()))

    def enter_pin(self, pin: str, gap_s: float = 0) -> None:
        """Type a PIN and Enter. With `gap_s` it returns at once, and the keys follow one by one."""
        _check_digits("a PIN", pin)
        if gap_s:
            self.press(pin + "#", gap_s)
        else:
            self._present(self._keys(pin + "#"))

    def present_card(self, number: int | str) -> None:
        _check_digits("a card's number", str(number))
        size = max(4, (int(number).bit_length() + 7) // 8)
        self._present(self._card(int(number).to_bytes(size, "little" if self.reverse_bytes else "big")))

    def set_card_format(self, card_format: CardFormat | None, reverse_bytes: bool | None = None) -> None:
        """How it sends a card. None leaves a choice as it is."""
        if card_format is not None:
            one_of("card_format", card_format, self.card_formats)
            self.card_format = card_format
        if reverse_bytes is not None:
            self.reverse_bytes = reverse_bytes

    def press(self, keys: str, gap_s: float = 0) -> None:
        """Press keys of the keypad: digits, `#` for Enter and `*` to start again. No fault applies."""
        seconds("gap_s", gap_s)
        if keys.strip("0123456789*#"):
            raise ValueError("the keypad has only the digits, * and #")
        with self._timeline:
            for index, key in enumerate(keys):
                self._later(index * gap_s, self._keys(key))

    def send(self, data: bytes) -> None:
        """Put these bytes on the line, as they are."""
        with self._timeline:
            if self.plugged and data:
                for output in self.outputs:
                    output(data)

    def receive(self, data: bytes) -> None:  # noqa: B027
        """Bytes from the gateway. Most readers do not listen."""

    def inject(self, fault: ReaderFault, count: int | None = 1) -> None:
        """Spoil the next `count` codes, or with None all of them until `clear`."""
        one_of("fault", fault, self.fault_kinds)
        if count is not None and count < 1:
            raise ValueError(f"count must be 1 or more, not {count}")
        with self._timeline:
            self.faults[fault] = count

    def clear(self, fault: ReaderFault | None = None) -> None:
        with self._timeline:
            self.faults = {kind: left for kind, left in self.faults.items() if fault not in (kind, None)}

    def plug(self) -> None:
        self._set_plugged(True)

    def unplug(self) -> None:
        self._set_plugged(False)

    def _set_plugged(self, plugged: bool) -> None:
        with self._timeline:
            self.plugged = plugged
        for watcher in list(self.plug_watchers):
            watcher(not self._timeline.entered())

    def _present(self, code: bytes) -> None:
        with self._timeline:
            body = code.rstrip(b"\r\n\t")
            if self._strikes("noise"):
                self.send(self._timeline.random.randbytes(_NOISE_BYTES))
            elif self._strikes("half"):
                self._later(0, body[: len(body) // 2])
            elif self._strikes("doubled"):
                self._later(0, body + code)
            elif self._strikes("endless"):
                self._later(0, body * (_ENDLESS_BYTES // max(len(body), 1) + 1))
            elif self._strikes("split"):
                self._later(0, code[: len(code) // 2])
                self._later(_SPLIT_S, code[len(code) // 2 :])
            else:
                for index in range(REPEATS if self._strikes("repeats") else 1):
                    self._later(index * REPEAT_S, code)

    def _strikes(self, fault: ReaderFault) -> bool:
        if fault not in self.faults:
            return False
        if (left := self.faults.pop(fault)) != 1:
            self.faults[fault] = left and left - 1
        return True

    def _later(self, delay_s: float, code: bytes) -> None:
        if delay_s:
            self._timeline.after(delay_s, partial(self._emit, code))
        else:
            self._emit(code)

    def _line(self, text: str) -> bytes:
        return text.encode()

    def _keys(self, keys: str) -> bytes:
        return keys.replace("#", "\r").encode()

    def _card(self, uid: bytes) -> bytes:
        if self.card_format != "rdm6300":
            return self._line(
                uid.hex().upper() if self.card_format == "hex" else f"{int.from_bytes(uid):010}"
            )
        if len(uid) > 4:
            raise ValueError("an RDM6300 reads only cards of four bytes")
        data = _EM4100_VERSION + uid
        return f"\x02{data.hex().upper()}{reduce(xor, data):02X}\x03".encode()

    @abstractmethod
    def _emit(self, code: bytes) -> None:
        """Send a code, or a part of one, in this reader's own form."""


def _check_digits(what: str, text: str) -> None:
    if not (text.isascii() and text.isdigit() and len(text) <= 64):
        raise ValueError(f"{what} must be 1 to 64 of the digits 0 to 9")
