"""An OSDP reader written from the wire format. It shares no code with the gateway or with libosdp."""

from collections import deque

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

POLL, ID, CAP, LED, BUZ, CHLNG, SCRYPT = 0x60, 0x61, 0x62, 0x69, 0x6A, 0x76, 0x77
ACK, NAK, PDID, PDCAP, LSTATR, ISTATR, RAW, FMT, KEYPAD = 0x40, 0x41, 0x45, 0x46, 0x48, 0x49, 0x50, 0x51, 0x53
CCRYPT, RMAC_I, BUSY, MFGREP = 0x76, 0x78, 0x79, 0x90


def crc(data):
    value = 0x1D0F
    for byte in data:
        value ^= byte << 8
        for _ in range(8):
            value = (value << 1 ^ (0x1021 if value & 0x8000 else 0)) & 0xFFFF
    return value.to_bytes(2, "little")


def aes(key, block, back=False):
    cipher = Cipher(algorithms.AES(key), modes.ECB())
    return (cipher.decryptor() if back else cipher.encryptor()).update(block)


def xor(one, other):
    return bytes(a ^ b for a, b in zip(one, other, strict=True))


def blocks(data):
    return [data[start : start + 16] for start in range(0, len(data), 16)]


def pad(data):
    return (data + b"\x80").ljust(len(data) // 16 * 16 + 16, b"\0")


class Peer:
    """`send` gets its bytes. `reports` holds a code and its data for each of the next polls."""

    def __init__(self, send, key=None, *, poll_first=False, checksum_only=False, idle=(ACK, b"")):
        self.send, self.key, self.idle = send, key, idle
        self.poll_first, self.checksum_only = poll_first, checksum_only
        self.reports, self.obeyed = deque(), []
        self.answers = {}  # for a command's code, the reply to give instead
        self.busy = False
        self.restart()

    def restart(self):
        self.polled, self.sequence, self.last, self.secure = False, None, b"", False

    def receive(self, data):
        data = data.lstrip(b"\xff")
        assert (data[:2], int.from_bytes(data[2:4], "little")) == (b"\x53\0", len(data))
        sequence, has_crc = data[4] & 3, data[4] & 4
        assert data[-2:] == crc(data[:-2]) if has_crc else sum(data) % 256 == 0
        if has_crc and self.checksum_only:
            self.send(self.frame(sequence, NAK, b"\x01"))
        elif self.busy:
            self.send(self.frame(0, BUSY))
        elif sequence and sequence == self.sequence:
            self.send(self.last)
        elif sequence and (self.sequence is None or sequence != self.sequence % 3 + 1):
            self.send(self.frame(0, NAK, b"\x04"))
        elif answer := self.answer(sequence, data[: -2 if has_crc else -1]):
            self.sequence, self.last = sequence, answer
            self.send(answer)

    def answer(self, sequence, packet):
        block = packet[5 : 5 + packet[5]] if packet[4] & 8 else b""
        code, data = packet[5 + len(block)], packet[6 + len(block) :]
        self.polled |= code == POLL
        self.secure &= bool(sequence)
        if self.poll_first and not self.polled:
            return None
        if code in (CHLNG, SCRYPT):
            return self.handshake(sequence, block, data) if self.key else self.frame(sequence, NAK, b"\x05")
        if self.key and not self.secure and code not in (ID, CAP):
            return self.frame(sequence, NAK, b"\x06")
        if not self.secure:
            return self.frame(sequence, *self.obey(code, data))
        self.c_mac = self.mac(packet[:-4], self.r_mac)
        assert (packet[-4:], block) == (self.c_mac[:4], b"\x02\x17" if data[:-4] else b"\x02\x15")
        chain = [xor(self.r_mac, b"\xff" * 16), *blocks(data[:-4])]
        plain = b"".join(xor(aes(self.s_enc, each, True), chain[n]) for n, each in enumerate(chain[1:]))
        code, data = self.obey(code, plain.rstrip(b"\0")[:-1])
        chain = [xor(self.c_mac, b"\xff" * 16)]
        for each in blocks(pad(data)) if data else ():
            chain.append(aes(self.s_enc, xor(each, chain[-1])))
        return self.frame(sequence, code, b"".join(chain[1:]), b"\x02\x18" if data else b"\x02\x16", True)

    def obey(self, code, data):
        if code in self.answers:
            return self.answers[code]
        if code == POLL:
            return self.reports.popleft() if self.reports else self.idle
        self.obeyed.append((code, data))
        return {ID: (PDID, bytes(12)), CAP: (PDCAP, bytes([4, 4, 1, 5, 2, 1]))}.get(code, (ACK, b""))

    def handshake(self, sequence, block, data):
        if block == b"\x03\x11\x01":
            self.rnd_a, self.rnd_b = data, b"eight by"
            self.s_enc, self.s_mac1, self.s_mac2 = (
                aes(self.key, start + data[:6] + bytes(8)) for start in (b"\1\x82", b"\1\1", b"\1\2")
            )
            answer = bytes(8) + self.rnd_b + aes(self.s_enc, self.rnd_a + self.rnd_b)
            return self.frame(sequence, CCRYPT, answer, b"\x03\x12\x01")
        assert (block, data) == (b"\x03\x13\x01", aes(self.s_enc, self.rnd_b + self.rnd_a))
        self.secure, self.r_mac = True, aes(self.s_mac2, aes(self.s_mac1, data))
        return self.frame(sequence, RMAC_I, self.r_mac, b"\x03\x14\x01")

    def mac(self, data, value):
        *first, last = blocks(pad(data) if len(data) % 16 else data)
        for each in first:
            value = aes(self.s_mac1, xor(each, value))
        return aes(self.s_mac2, xor(last, value))

    def frame(self, sequence, code, data=b"", block=b"", signed=False):
        length = 6 + len(block) + len(data) + 4 * signed + (1 if self.checksum_only else 2)
        control = sequence | (0 if self.checksum_only else 4) | (8 if block else 0)
        packet = b"\x53\x80" + length.to_bytes(2, "little") + bytes([control, *block, code]) + data
        if signed:
            self.r_mac = self.mac(packet, self.c_mac)
            packet += self.r_mac[:4]
        return packet + (bytes([-sum(packet) & 255]) if self.checksum_only else crc(packet))
