"""An OSDP reader with a keypad, a light and a buzzer. The protocol is libosdp's peripheral side."""

import osdp
from osdp import commands, events

from firmware_sim.checks import within
from firmware_sim.readers.base import Reader
from firmware_sim.timeline import Timeline

_CARD = b"C"  # marks a card on its way from `_card` to `_emit`; keys are never letters
_MAX_KEYS = 64
_CAPABILITIES = [
    (osdp.Capability.CardDataFormat, 1, 1),
    (osdp.Capability.LEDControl, 4, 1),
    (osdp.Capability.AudibleControl, 2, 1),
]


class _Line(osdp.Channel):
    def __init__(self, reader: Reader) -> None:
        self.heard = b""
        self._reader = reader

    def read(self, max_bytes: int) -> bytes:
        data, self.heard = self.heard[:max_bytes], self.heard[max_bytes:]
        return data

    def write(self, buf: bytes) -> int:
        self._reader.send(buf)
        return len(buf)

    def flush(self) -> None:
        self.heard = b""


class OsdpReader(Reader):
    """Without a `key` it is new: it talks without encryption, and accepts a key from anyone.

    It keeps cards and keys until it is polled, however long that takes, as some real readers do.
    """

    kind = "osdp"
    scans = False
    options = ("address", "key")
    fault_kinds = ("noise", "half", "repeats")
    card_formats = ("decimal",)  # It sends bits.

    def __init__(self, timeline: Timeline, name: str, address: int = 0, key: str | None = None) -> None:
        within("address", address, 0, 126)
        if key is not None and (len(key) != 32 or key.lower().strip("0123456789abcdef")):
            raise ValueError("key must be 32 hexadecimal digits")
        super().__init__(timeline, name)
        self.address, self.key = address, key
        self._light, self._light_until = "off", 0.0
        self._power_on()

    @property
    def light(self) -> str:
        with self._timeline:
            return self._light if self._timeline.now < self._light_until else "off"

    @property
    def secure(self) -> bool:
        """Whether the secure channel is up."""
        return self._device.is_sc_active()

    def receive(self, data: bytes) -> None:
        with self._timeline:
            self._line_in.heard += data
            for _ in range(len(data) + 1):
                self._device.ctx.refresh()
                if not self._line_in.heard:
                    break
            while command := self._device.get_command(timeout=0):
                self._obey(command)

    def plug(self) -> None:
        with self._timeline:
            if not self.plugged:
                self._power_on()
        super().plug()

    def _power_on(self) -> None:
        self._line_in = _Line(self)
        info = osdp.PDInfo(
            self.address,
            self._line_in,
            bytes.fromhex(self.key) if self.key else None,
            flags=[osdp.LibFlag.EnforceSecure if self.key else osdp.LibFlag.InstallMode],
        )
        capabilities = osdp.PDCapabilities([*_CAPABILITIES])
        self._device = osdp.PeripheralDevice(info, capabilities, osdp.LogLevel.Emergency)

    def _obey(self, command: commands.Command) -> None:
        if isinstance(command, commands.Keyset):
            self.key = command.data.hex()
        elif isinstance(command, commands.Buzzer):
            self.beeps += command.rep_count
        elif isinstance(command, commands.LED) and command.temporary:
            self._light = command.temporary.on_color.name.lower()
            self._light_until = self._timeline.now + command.temporary.timer_count / 10

    def _keys(self, keys: str) -> bytes:
        return super()._keys(keys).replace(b"*", b"\x7f")

    def _card(self, uid: bytes) -> bytes:
        """The 26-bit or 34-bit Wiegand format if the number fits, and otherwise whole bytes."""
        width = 8 * len(uid if self.reverse_bytes else uid.removeprefix(b"\0"))
        bits = f"{int.from_bytes(uid):0{width}b}"
        if width <= 32:
            bits = f"{bits[: width // 2].count('1') % 2}{bits}{1 - bits[width // 2 :].count('1') % 2}"
        return _CARD + bits.encode()

    def _emit(self, code: bytes) -> None:
        if not self.plugged:
            return
        if code.startswith(_CARD):
            bits = code.removeprefix(_CARD)
            data = (int(bits, 2) << -len(bits) % 8).to_bytes((len(bits) + 7) // 8)
            self._device.submit_event(events.CardRead(data=data, bits=len(bits)))
        else:
            for start in range(0, len(code), _MAX_KEYS):
                self._device.submit_event(events.KeyPress(data=code[start : start + _MAX_KEYS]))
