"""The true time of the test's world, which can leap, and an NTP server on TCP that tells it."""

import socketserver
import struct
import threading
import time

_SECONDS_1900_TO_1970 = 2_208_988_800


class TimeServer(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Answer)
        self.port = self.server_address[1]
        self.ahead_s = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def now(self):
        return time.time() + self.ahead_s

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Answer(socketserver.StreamRequestHandler):
    def handle(self):
        asked_at = self.rfile.read(48)[40:]
        now = int((self.server.now() + _SECONDS_1900_TO_1970) * 2**32) % 2**64
        # Version 4, a server, stratum 1.
        self.wfile.write(
            struct.pack("!BBbbII4sQ8sQQ", 0x24, 1, 5, -20, 0, 0, b"TEST", now, asked_at, now, now)
        )
