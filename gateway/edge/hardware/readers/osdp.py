"""Card readers and keypads that speak OSDP on RS-485."""

import asyncio
import re
from pathlib import Path
from typing import Literal, NoReturn, Self

from pydantic import Field, model_validator

from gateway.common.files import read_secret
from gateway.common.settings import FilePath
from gateway.edge.hardware.board_settings import SerialSettings
from gateway.edge.hardware.readers.base import Code, Listener, Reader, ReaderLost
from gateway.edge.hardware.readers.cards import CardFormat
from gateway.edge.hardware.readers.decoder import Decoder
from gateway.edge.hardware.readers.osdp_frames import FACTORY_KEY, Reply
from gateway.edge.hardware.readers.osdp_session import ReplyCode, Session
from gateway.edge.hardware.readers.settings import ReaderSettings
from gateway.edge.hardware.wires import SerialWire, Wire
from gateway.errors import UserError

KEY_BYTES = 16
# A reader keeps cards and keys until it is polled, and then gives one for each poll. So an empty answer
# means that it has no old ones. Some readers never give one, and report their inputs instead.
_EMPTY_ANSWERS, _OTHER_ANSWERS = 2, 10
_PAUSE_S = 0.1
# Some readers count a start, an end and a checksum among a card's characters, but do not send them.
_UNSENT_CHARACTERS = 3


class OsdpSettings(ReaderSettings):
    """`digits` has no effect: the reader says whether a number came from its keypad or from a card."""

    passes: Literal[False] = False  # OSDP carries at most 64 bytes
    address: int = Field(default=0, ge=0, le=126)
    baud: Literal[9600, 19200, 38400, 57600, 115200, 230400] = 9600
    secure: bool = True
    key_file: FilePath | None = None
    raw_cards: bool = False
    card_format: Literal["decimal", "hex"] = "decimal"  # of a card that comes as characters

    @model_validator(mode="after")
    def _has_key(self) -> Self:
        if self.secure and not self.key_file:
            raise ValueError(
                'the secure channel needs a key; add key_file = "reader.key", and then run '
                "`door-gateway readers set-key` to make it"
            )
        if self.key_file and not self.secure:
            raise ValueError("with secure = false, key_file is not used; remove one of them")
        return self

    def kinds(self) -> set[str]:
        return {"pin", "card"}

    def session(self, wire: Wire | None = None) -> Session:
        wire = wire or SerialWire(SerialSettings(driver=self.driver, link=self.link, baud=self.baud))
        return Session(wire, self.link, self.address, self.baud)


def read_key(path: Path) -> bytes:
    """Raises UserError."""
    digits = re.sub(r"[\s:-]", "", read_secret(path))
    if not re.fullmatch(f"[0-9A-Fa-f]{{{2 * KEY_BYTES}}}", digits):
        raise UserError(f"{path}: a reader's key must be {2 * KEY_BYTES} hexadecimal digits")
    if (key := bytes.fromhex(digits)) == FACTORY_KEY:
        raise UserError(f"{path}: this is the factory's key, which everyone knows; delete the file")
    return key


class OsdpReader(Reader):
    settings_model = OsdpSettings
    settings: OsdpSettings

    def __init__(self, settings: OsdpSettings, wire: Wire | None = None) -> None:
        super().__init__(settings)
        self._session = settings.session(wire)
        self._format = CardFormat(settings.card_format, settings.reverse_bytes)
        self._keypad = Decoder(self._refuse, digits="pin", passes=False, pause_s=_PAUSE_S)

    def show(self, outcome: str) -> None:
        self._session.show(outcome)

    def close(self) -> None:
        self._session.close()

    async def _read(self, listener: Listener) -> NoReturn:
        await self._session.connect(self._key())
        await self._discard()
        self._report(listener, True)
        while True:
            reply = await self._session.poll()
            if self._session.frozen:
                await self._discard()
                continue
            for code in self._codes(reply, asyncio.get_running_loop().time()):
                listener.code(code)

    async def _discard(self) -> None:
        """Drop what the reader kept while nobody polled it."""
        self._keypad.drop(b"", 0)
        empty = other = 0
        while empty < _EMPTY_ANSWERS and other < _OTHER_ANSWERS:
            self._session.frozen = False
            code = (await self._session.poll()).code
            if self._session.frozen or code in (ReplyCode.CARD_BITS, ReplyCode.CARD_TEXT, ReplyCode.KEYS):
                empty = other = 0
            elif code != ReplyCode.NAK:
                empty, other = empty + (code == ReplyCode.ACK), other + 1

    def _codes(self, reply: Reply, now: float) -> list[Code]:
        if reply.code == ReplyCode.KEYS:
            keys = reply.data[2:]  # after the reader's number and the count
            return self._keypad.press(keys, now) if len(keys) == 1 else self._keypad.feed(keys, now)
        if reply.code not in (ReplyCode.CARD_BITS, ReplyCode.CARD_TEXT):
            return self._keypad.silence(now)
        self._keypad.drop(b"", now)
        try:
            return [Code("card", str(self._card(reply)), now)]
        except ValueError as error:
            self._refuse(str(error))
            return []

    def _card(self, reply: Reply) -> int:
        """The data has the reader's number, a format or a direction, a count, and the card."""
        if reply.code == ReplyCode.CARD_BITS:
            bits = int.from_bytes(reply.data[2:4], "little")
            return self._format.from_bits(reply.data[4:], bits, self.settings.raw_cards)
        count, text = int.from_bytes(reply.data[2:3]), reply.data[3:]
        if not 0 <= count - len(text) <= _UNSENT_CHARACTERS:
            raise ValueError("a card whose characters do not match their count; set the reader to send bits")
        return self._format.from_text(text.strip(b"\0\x02\x03\r\n "))

    def _key(self) -> bytes | None:
        try:
            return read_key(self.settings.key_file) if self.settings.key_file else None
        except UserError as error:
            raise ReaderLost(f"{error}; `door-gateway readers set-key` makes a key") from None

    def _refuse(self, why: str) -> None:
        self._ignore(why)
        self.show("failed")
