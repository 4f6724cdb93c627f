"""OSDP's frames and its secure channel, as the controller sees them. No I/O.

A frame is 0x53, the address, the length, a control byte, an optional security block, a code, its data, an
optional MAC and a check. Numbers have their low byte first.
"""

import hmac
import secrets
from binascii import crc_hqx
from collections.abc import Iterator
from typing import NamedTuple

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

FACTORY_KEY = bytes(range(0x30, 0x40))  # published in the standard

_MARK, _START = b"\xff", 0x53  # The mark lets the line settle before the frame starts.
_FROM_READER = 0x80
_SEQUENCE, _HAS_CRC, _HAS_SECURITY = 0x03, 0x04, 0x08
_CHALLENGE, _PROOF, _SIGNED, _SIGNED_REPLY, _ENCRYPTED, _ENCRYPTED_REPLY = 0x11, 0x13, 0x15, 0x16, 0x17, 0x18
_BLOCK, _MAC_BYTES = 16, 4


class Reply(NamedTuple):
    sequence: int
    has_crc: bool
    security: int | None  # the type of its security block
    code: int
    data: bytes  # with the MAC, if it has one
    frame: bytes  # without its check


def _check(frame: bytes, has_crc: bool) -> bytes:
    return crc_hqx(frame, 0x1D0F).to_bytes(2, "little") if has_crc else bytes([-sum(frame) % 256])


def replies(heard: bytes, address: int) -> Iterator[Reply]:
    """Each good frame from this reader. Noise is passed over, and so is an echo of our own commands."""
    head, start = bytes([_START, address | _FROM_READER]), -1
    while 0 <= (start := heard.find(head, start + 1)) <= len(heard) - 7:
        length, control = int.from_bytes(heard[start + 2 : start + 4], "little"), heard[start + 4]
        has_crc, secured = bool(control & _HAS_CRC), control & _HAS_SECURITY
        code_at, check_at = 5 + (heard[start + 5] if secured else 0), length - 1 - has_crc
        if code_at < check_at and start + length <= len(heard):
            frame = heard[start : start + check_at]
            if heard[start + check_at : start + length] == _check(frame, has_crc):
                security = heard[start + 6] if secured else None
                yield Reply(
                    control & _SEQUENCE, has_crc, security, frame[code_at], frame[code_at + 1 :], frame
                )


def command(
    address: int, sequence: int, has_crc: bool, message: bytes, channel: "SecureChannel | None"
) -> bytes:
    """`message` is a code and its data."""
    block, message = channel.seal(message) if channel else (b"", message)
    signer = channel if channel and channel.is_open else None
    length = 5 + len(block) + len(message) + _MAC_BYTES * bool(signer) + 1 + has_crc
    control = sequence | _HAS_CRC * has_crc | _HAS_SECURITY * bool(block)
    frame = bytes([_START, address, *length.to_bytes(2, "little"), control]) + block + message
    frame += signer.sign(frame) if signer else b""
    return _MARK + frame + _check(frame, has_crc)


class SecureChannel:
    """Send `challenge`, then `proof` of the answer, and give the answer to that to `open`.

    Each MAC starts from the other side's last one, so no frame is good twice. Methods raise ValueError if the
    reader's frame was not made with this key.
    """

    def __init__(self, key: bytes) -> None:
        self.is_open = False
        self.challenge = secrets.token_bytes(8)
        self._cipher_key, self._mac_key, self._last_mac_key = (
            _encrypt(key, bytes([1, purpose]) + self.challenge[:6] + bytes(8)) for purpose in (0x82, 1, 2)
        )
        self._is_own_key = key != FACTORY_KEY
        self._our_mac = self._their_mac = b""

    def proof(self, answer: bytes) -> bytes:
        random, their_proof = answer[8:16], answer[16:]
        if len(answer) != 2 * _BLOCK:
            raise ValueError("no answer to the challenge")
        _expect(their_proof, _encrypt(self._cipher_key, self.challenge + random))
        proof = _encrypt(self._cipher_key, random + self.challenge)
        self._their_mac = _encrypt(self._last_mac_key, _encrypt(self._mac_key, proof))
        return proof

    def open(self, answer: bytes) -> None:
        _expect(answer, self._their_mac)
        self.is_open = True

    def seal(self, message: bytes) -> tuple[bytes, bytes]:
        """The security block, and the message as it is sent."""
        if not self.is_open:
            return bytes([3, _PROOF if self._their_mac else _CHALLENGE, self._is_own_key]), message
        if len(message) == 1:
            return bytes([2, _SIGNED]), message
        data = _encrypt(self._cipher_key, _padded(message[1:]), _inverted(self._their_mac))
        return bytes([2, _ENCRYPTED]), message[:1] + data

    def sign(self, frame: bytes) -> bytes:
        self._our_mac = self._mac(frame, self._their_mac)
        return self._our_mac[:_MAC_BYTES]

    def unseal(self, reply: Reply) -> bytes:
        """The reply's data."""
        if reply.security not in (_SIGNED_REPLY, _ENCRYPTED_REPLY):
            raise ValueError("a reply outside the secure channel")
        mac = self._mac(reply.frame[:-_MAC_BYTES], self._our_mac)
        _expect(reply.data[-_MAC_BYTES:], mac[:_MAC_BYTES])
        self._their_mac, data = mac, reply.data[:-_MAC_BYTES]
        if reply.security == _SIGNED_REPLY:
            return data
        cipher = Cipher(algorithms.AES(self._cipher_key), modes.CBC(_inverted(self._our_mac))).decryptor()
        return (cipher.update(data) + cipher.finalize()).rstrip(b"\0").removesuffix(b"\x80")

    def _mac(self, frame: bytes, start: bytes) -> bytes:
        frame = _padded(frame) if len(frame) % _BLOCK else frame
        chained = _encrypt(self._mac_key, frame[:-_BLOCK], start)[-_BLOCK:] or start
        return _encrypt(self._last_mac_key, frame[-_BLOCK:], chained)


def _encrypt(key: bytes, blocks: bytes, start: bytes = bytes(_BLOCK)) -> bytes:
    return Cipher(algorithms.AES(key), modes.CBC(start)).encryptor().update(blocks)


def _padded(data: bytes) -> bytes:
    return data + b"\x80" + bytes(-(len(data) + 1) % _BLOCK)


def _inverted(block: bytes) -> bytes:
    return bytes(byte ^ 0xFF for byte in block)


def _expect(found: bytes, wanted: bytes) -> None:
    if not hmac.compare_digest(found, wanted):
        raise ValueError("not made with this key")
