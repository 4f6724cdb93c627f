"""Modbus framing. Inside the simulator a message is the unit id followed by the PDU."""

import functools

MAX_FRAME = 256


def _crc_entry(value: int) -> int:
    for _ in range(8):
        value = (value >> 1) ^ 0xA001 if value & 1 else value >> 1
    return value


CRC_TABLE = [_crc_entry(byte) for byte in range(256)]


@functools.lru_cache(maxsize=4096)  # Polls repeat the same few frames for ever.
def with_crc(message: bytes) -> bytes:
    crc = 0xFFFF
    for byte in message:
        crc = (crc >> 8) ^ CRC_TABLE[(crc ^ byte) & 0xFF]
    return message + crc.to_bytes(2, "little")


def split_rtu(data: bytes) -> tuple[list[bytes], bytes]:
    """Messages with a good CRC, and the unfinished rest.

    Ptys and sockets lose the silence between frames, so lengths come from the function code.
    """
    messages: list[bytes] = []
    while len(data) >= 4:
        if 1 <= data[1] <= 6:
            length = 8
        elif data[1] in (15, 16):
            length = 9 + (data[6] if len(data) > 6 else 0)
        else:
            length = min(len(data), MAX_FRAME)
        if len(data) < length:
            break
        if with_crc(message := data[: length - 2]) != data[:length]:
            # Firmware drops everything up to the next silence.
            return messages, b""
        messages.append(message)
        data = data[length:]
    return messages, data


def split_mbap(data: bytes) -> tuple[list[tuple[bytes, bytes]], bytes]:
    """Pairs of transaction id and message, and the unfinished rest."""
    messages: list[tuple[bytes, bytes]] = []
    while len(data) >= 6:
        length = int.from_bytes(data[4:6])
        if data[2:4] != b"\0\0" or not 2 <= length <= MAX_FRAME - 2:
            return messages, b""
        if len(data) < 6 + length:
            break
        messages.append((data[:2], data[6 : 6 + length]))
        data = data[6 + length :]
    return messages, data


def with_mbap(transaction: bytes, message: bytes) -> bytes:
    return transaction + len(message).to_bytes(4) + message
